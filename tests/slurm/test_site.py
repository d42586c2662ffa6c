"""What sites put between us and Slurm."""

import pytest
from support.cluster import until
from support.jobs import Jobs, ending

import pydrmaa_slurm as drmaa


def test_a_refusal_on_stdout_comes_back_at_once_in_the_sites_words(slurm, wrap):
    wrap("sbatch", "echo '== Computing Centre, 2027 =='; echo 'Name a project with -A'; exit 1")
    with pytest.raises(drmaa.DeniedByDrmException, match="Name a project with -A"):
        slurm.submit()
    assert len(wrap.calls("sbatch")) == 1


def test_a_job_is_kept_if_the_wrapper_fails_after_submitting_it(slurm, wrap):
    wrap("sbatch", "real >/dev/null; echo 'The usage log is full'; exit 1")
    assert (ending(slurm.run("exit 3")), len(wrap.calls("sbatch"))) == (3, 1)


def test_slurms_words_survive_a_long_banner_in_the_stock_package(cluster, stock, wrap):
    wrap("sbatch", "printf 'Welcome %s\\n' \"$(printf 'é%.0s' {1..2000})\" >&2; real")
    with Jobs(stock, "slurm") as jobs, pytest.raises(stock.DeniedByDrmException) as raised:
        jobs.submit(native="-p nowhere")
    assert ("Welcome" in str(raised.value), "Invalid partition name" in str(raised.value)) == (True, True)


def test_a_job_that_slurm_held_on_a_requeue_can_be_released(real, cluster):
    job = real.start()
    cluster.run("scontrol", "requeuehold", job)
    until(lambda: cluster.field(job, "State") == "PENDING")
    real.control(job, "release")
    assert real.status(job) == "queued_active"

"""-M, with a second controller."""

from pathlib import Path

import pytest
from support.jobs import ending

pytestmark = pytest.mark.cluster("recorded")


@pytest.fixture(autouse=True)
def remote(clusters):
    clusters("remote").await_idle()  # sbatch cannot choose between clusters whose nodes are yet to report
    yield clusters("remote")
    clusters("remote").cancel_all()


def test_ids_of_another_cluster_work_in_every_call(slurm):
    local, job = slurm.hold(), slurm.start("until [ -e go ]; do sleep 0.1; done; exit 3", "-M remote")
    after = slurm.submit("echo $SLURM_CLUSTER_NAME", f"-M remote -d afternotok:{job} -o after")
    tasks = slurm.bulk(range(1, 3), "exit $SLURM_ARRAY_TASK_ID", "--clusters=remote --hold")
    array = tasks[0].replace("_1", "")
    assert job.endswith(".remote")
    assert tasks[1] == array.replace(".", "_2.")
    slurm.reopen()
    steps = [(job, "suspend", "user_suspended"), (job, "resume", "running"), (after, "hold", "user_on_hold")]
    for target, action, state in (*steps, (after, "release", "queued_active"), (tasks[0], "terminate", "failed")):
        slurm.control(target, action)
        assert slurm.status(target) == state
    slurm.control(array, "release")
    Path("go").touch()
    slurm.session.synchronize([job, after, array], 60)
    assert [ending(slurm.wait(each)) for each in (job, after, *tasks)] == [3, 0, "aborted", 2]
    assert (Path("after").read_text(), slurm.status(local)) == ("remote\n", "user_on_hold")


def test_one_clusters_outage_does_not_hold_up_the_other(slurm, remote):
    far = slurm.hold(native="-M remote")
    with remote.outage():
        assert (ending(slurm.run("exit 2")), slurm.status(far)) == (2, "user_on_hold")


@pytest.mark.parametrize("choice", ["remote", "recorded,remote", "all"])
def test_a_lost_reply_is_found_on_the_cluster_that_took_the_job(slurm, wrap, choice):
    wrap("sbatch", "real > answer; exit 1")
    job = slurm.submit(native=f"-M {choice}")
    assert (job, len(wrap.calls("sbatch"))) == (Path("answer").read_text().strip().replace(";", "."), 1)


def test_an_unknown_cluster(slurm):
    with pytest.raises(slurm.drmaa.DeniedByDrmException, match="nowhere"):
        slurm.submit(native="-M nowhere")
    with pytest.raises(slurm.drmaa.InvalidJobException):
        slurm.wait("1.nowhere")


@pytest.mark.parametrize("reply", ["", ">/dev/null; exit 1"], ids=["with a reply", "without one"])
def test_a_job_that_the_site_sends_to_another_cluster_is_followed_there(slurm, wrap, reply):
    wrap("sbatch", f'arguments=(--clusters=remote "$@"); real {reply}')
    job = slurm.submit("sleep 1; exit 7")
    assert (job.endswith(".remote"), ending(slurm.wait(job)), len(wrap.calls("sbatch"))) == (True, 7, 1)


def test_a_job_that_the_site_sends_to_the_local_cluster_keeps_a_plain_id(slurm, wrap):
    wrap("sbatch", 'arguments=(--clusters=recorded "$@"); real')
    assert slurm.hold().isdecimal()

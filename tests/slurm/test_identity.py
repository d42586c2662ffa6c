"""An answer about another job is no answer, and no other job is acted on."""

import time
from pathlib import Path

import pytest
from support.cluster import until
from support.jobs import GATED, ending

import pydrmaa_slurm as drmaa

pytestmark = pytest.mark.cluster("crashing")

LATER = "--begin=now+1hour"


def let_the_controller_be_asked(jobs, job):
    time.sleep(1.1)
    assert jobs.status(job) == "queued_active"


@pytest.mark.parametrize("was_seen", [True, False])
def test_a_lost_job_does_not_take_the_success_of_the_next_with_its_number(real, cluster, was_seen):
    with cluster.losing_jobs():
        lost = real.submit("exit 1", LATER, jobName="same")
        if was_seen:
            let_the_controller_be_asked(real, lost)
    assert cluster.sbatch("true", "--job-name=same") == lost
    until(lambda: cluster.field(lost, "State") == "COMPLETED")
    info = real.wait(lost)
    assert (ending(info), real.status(lost)) == ("aborted", "failed")
    assert info.resourceUsage["reason"].startswith("outcome unknown")


def test_no_action_reaches_the_next_job_with_the_number(real, cluster):
    with cluster.losing_jobs():
        lost, tasks = real.submit(native=LATER), real.bulk(range(2), native=LATER)
    others = [cluster.sbatch("true", LATER), cluster.sbatch("true", LATER, "--array=0-1")]
    assert others == [lost, tasks[0].removesuffix("_0")]
    with pytest.raises(drmaa.HoldInconsistentStateException):
        real.control(lost, "hold")
    for job in (lost, tasks[1], real.session.JOB_IDS_SESSION_ALL):
        real.control(job, "terminate")
    assert cluster.run("squeue", "-h", "-r", "-o", "%T").split() == ["PENDING"] * 3
    assert "Held" not in cluster.field(others[0], "Reason")


def test_a_job_of_another_program_is_told_from_its_successor(real, cluster):
    with cluster.losing_jobs():
        lost = cluster.sbatch("exit 1", LATER)
        let_the_controller_be_asked(real, lost)
    assert cluster.sbatch("true") == lost
    assert ending(real.wait(lost)) == "aborted"


def test_two_jobs_of_a_session_with_one_number_have_different_ids(real, cluster):
    with cluster.losing_jobs():
        lost = real.submit("exit 1", LATER)
    successor = real.start(GATED)
    assert (successor, cluster.field(successor, "State")) == (f"0{lost}", "RUNNING")
    real.control(lost, "terminate")
    Path("go").touch()
    assert [(info.jobId, ending(info)) for info in map(real.wait, (lost, successor))] == [
        (lost, "aborted"),
        (successor, 0),
    ]


def test_a_future_of_a_lost_job_fails_and_so_does_what_comes_after_it(real_contact, cluster):
    with drmaa.Executor(real_contact, on_error="cancel") as executor:
        with cluster.losing_jobs():
            lost = executor.submit(["false"], LATER)
        assert cluster.sbatch(GATED) == lost.id
        time.sleep(1.1)
        after = executor.submit(["touch", "ran"], after=lost)
        assert (lost.cancel(), lost.exception(60).state, after.exception(60).state) == (False, "UNKNOWN", "CANCELLED")
    assert (cluster.field(lost.id, "State"), Path("ran").exists()) == ("RUNNING", False)


def test_a_requeued_job_of_another_program_is_still_the_same_job(real, cluster):
    job = cluster.sbatch("sleep 600")
    real.until(job, "running")
    time.sleep(1)
    cluster.run("scontrol", "requeuehold", job)
    until(lambda: cluster.field(job, "State") == "PENDING")
    real.until(job, "system_on_hold")
    real.control(job, "terminate")
    assert real.wait(job).resourceUsage["state"] == "CANCELLED"


def test_a_job_that_is_requeued_after_its_end_can_be_terminated(real, cluster):
    job = real.submit()
    assert ending(real.wait(job)) == 0
    cluster.run("scontrol", "requeuehold", job)
    real.control(job, "terminate")
    assert (cluster.field(job, "State"), real.status(job)) == ("CANCELLED", "done")


@pytest.mark.parametrize(
    "wrapper",
    [
        pytest.param('real; echo "2027"', id="a number after the id"),
        pytest.param('echo "$other"; echo "Job <$(real)> is submitted"', id="another job's number for the id"),
        pytest.param("real; echo 'error: the mail was not sent' >&2; exit 1", id="a failure after the id"),
    ],
)
def test_the_tag_decides_when_sbatch_prints_more_than_an_id(slurm, cluster, wrap, wrapper):
    other = cluster.sbatch("true")
    wrap("sbatch", f"other={other}; {wrapper}")
    job = slurm.submit("exit 7")
    assert (int(job), ending(slurm.wait(job)), len(wrap.calls("sbatch"))) == (int(other) + 1, 7, 1)


def test_a_number_in_a_refusal_is_no_job(slurm, cluster, wrap):
    wrap("sbatch", f"echo {cluster.sbatch('true')}; echo 'sbatch: error: over quota' >&2; exit 1")
    with pytest.raises(drmaa.DeniedByDrmException, match="over quota"):
        slurm.submit()


@pytest.mark.parametrize("reply", ["", ">/dev/null; exit 1"], ids=["with a reply", "without one"])
def test_jobs_are_followed_where_a_wrapper_pipes_the_script_and_renames_the_job(slurm, wrap, reply):
    wrap("sbatch", f'arguments[-1]=--job-name=site; real < "${{@: -1}}" {reply}')
    ids = [slurm.submit("exit 3"), *slurm.bulk(range(2), "exit $SLURM_ARRAY_TASK_ID")]
    assert ([ending(slurm.wait(job)) for job in ids], len(wrap.calls("sbatch"))) == ([3, 0, 1], 2)

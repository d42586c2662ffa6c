"""Absence from an answer ends no job, and an array is a success only if every task was."""

import os
import time
from pathlib import Path

import pytest
from support.cluster import until
from support.command import cli
from support.jobs import GATED, ending

import pydrmaa_slurm as drmaa
from pydrmaa_slurm.client.track import missing

EMPTY = "arguments+=(--name=no-such-job); real"


def reason(info):
    return info.resourceUsage["reason"]


def test_a_job_that_answers_leave_out_for_a_while_is_not_given_up(slurm, wrap):
    job, tasks = slurm.start(), slurm.bulk(range(2), native="--hold")
    wrap("squeue", EMPTY)
    with pytest.raises(drmaa.ExitTimeoutException):
        slurm.wait(job, 3)
    assert [slurm.status(each) for each in (job, *tasks)] == ["running", "user_on_hold", "user_on_hold"]
    wrap.remove("squeue")
    Path("go").touch()
    assert ending(slurm.wait(job)) == 0


def test_a_new_session_asks_twice_before_it_calls_a_job_unknown(slurm, wrap):
    job = slurm.start()
    slurm.reopen()
    wrap("squeue", f"if [ $call -le 3 ]; then {EMPTY}; else real; fi")
    assert slurm.status(job) == "running"


@pytest.mark.cluster("recorded")
def test_a_job_that_accounting_shows_running_has_not_ended(slurm, cluster, wrap, monkeypatch):
    monkeypatch.setattr(missing, "PURGED_SECONDS", 0)
    job = slurm.start()
    until(lambda: "RUNNING" in cluster.run("sacct", "-X", "-j", job))
    wrap("squeue", EMPTY)
    with pytest.raises(drmaa.ExitTimeoutException):
        slurm.wait(job, 4)
    Path("go").touch()
    assert ending(slurm.wait(job)) == 0


def test_waiting_tasks_beyond_this_hosts_max_array_size_are_seen(slurm, cluster, monkeypatch):
    Path("stale.conf").write_text(cluster.conf.read_text() + "MaxArraySize=4\n")
    monkeypatch.setenv("SLURM_CONF", os.path.abspath("stale.conf"))
    tasks = slurm.bulk(range(1, 21), native="--hold")
    with pytest.raises(drmaa.ExitTimeoutException):
        slurm.session.synchronize(tasks, 3)
    for _ in ("this session", "a new one"):
        assert {slurm.status(job) for job in (*tasks, tasks[0].removesuffix("_1"))} == {"user_on_hold"}
        slurm.reopen()


def test_a_row_that_cannot_be_read_hides_no_other_job(slurm, cluster):
    cluster.sbatch("true", "--hold", "--account=a\x1fb", "--job-name=x\x1e\ny")
    jobs = [slurm.submit("exit 3"), slurm.submit("exit 4", jobName="odd\x1f\x1e\n1")]
    assert [ending(slurm.wait(job)) for job in jobs] == [3, 4]


def test_a_task_that_someone_else_cancels_in_the_queue_is_cancelled(real, cluster):
    real.contact += "?min_job_age=300" * real.contact.startswith("rest")
    real.reopen()
    tasks = real.bulk(range(3), native="--hold")
    cluster.run("scancel", tasks[1])
    assert (real.wait(tasks[1]).resourceUsage["state"], real.status(tasks[2])) == ("CANCELLED", "user_on_hold")


def test_cancelling_a_whole_array_does_not_start_the_dependents_of_its_tasks(real, cluster):
    tasks = real.bulk(range(3), native="--hold")
    dependents = [cluster.sbatch("true", f"--dependency=afterok:{task}", "--kill-on-invalid-dep=yes") for task in tasks]
    real.reopen()
    real.control(tasks[0].removesuffix("_0"), "terminate")
    cluster.sbatch("true")  # wakes the scheduler
    until(lambda: not cluster.run("squeue", "-h"), 90)
    assert [cluster.field(job, "State") for job in dependents] == ["CANCELLED"] * 3


def test_a_plain_array_with_gaps_is_done_within_min_job_age(real, cluster):
    real.contact += "?min_job_age=300" * real.contact.startswith("rest")
    real.reopen()
    assert ending(real.wait(cluster.sbatch("true", "--array=1,3,7"))) == 0


def test_a_plain_array_whose_waiting_tasks_were_all_cancelled_is_no_success(real, cluster):
    array = cluster.sbatch(f"cd {os.getcwd()}; {GATED}", "--array=0-3%1")
    until(lambda: "RUNNING" in cluster.field(array, "State"))
    cluster.run("scancel", f"{array}_[1-3]")
    assert real.status(array) == "running"
    Path("go").touch()
    info = real.wait(array)
    assert (ending(info), reason(info)) == ("aborted", "some of the array's tasks were cancelled in the queue")


@pytest.mark.cluster("forgetful")
def test_a_plain_array_whose_failed_task_was_purged_is_no_success(real, cluster):
    array = cluster.sbatch(f"[ $SLURM_ARRAY_TASK_ID = 0 ] && exit 7; cd {os.getcwd()}; {GATED}", "--array=0-1")
    until(lambda: cluster.field(array, "State") == "RUNNING", 60)
    assert real.status(array) == "running"
    Path("go").touch()
    assert reason(real.wait(array)).startswith("outcome unknown: Slurm")


@pytest.mark.cluster("recorded")
def test_accounting_vouches_for_a_plain_arrays_purged_tasks(real, cluster):
    script = f"[ $SLURM_ARRAY_TASK_ID = 0 ] && exit {{}}; cd {os.getcwd()}; {GATED}"
    good, bad = (cluster.sbatch(script.format(code), "--array=0-1") for code in (0, 7))
    until(lambda: cluster.field(good, "State") == cluster.field(bad, "State") == "RUNNING", 60)
    assert (real.status(good), real.status(bad)) == ("running", "running")
    Path("go").touch()
    assert (ending(real.wait(good)), real.wait(bad).resourceUsage["state"]) == (0, "FAILED")


@pytest.mark.cluster("recorded")
def test_the_submit_line_shows_that_a_plain_arrays_task_was_cancelled_in_the_queue(slurm, cluster):
    array = cluster.sbatch("true", "--hold", "-a", "0-3")
    cluster.run("scancel", f"{array}_3")
    cluster.run("scontrol", "release", array)
    code, output, _ = cli("wait", array)
    assert (code, "cancelled in the queue" in output) == (1, True)


@pytest.mark.cluster("recorded")
def test_an_array_is_not_taken_for_the_task_that_accounting_lists_under_its_id(real, cluster):
    array = cluster.sbatch(f"[ $SLURM_ARRAY_TASK_ID = 1 ] && exit; cd {os.getcwd()}; {GATED}; exit 7", "--array=0-1")
    until(lambda: "COMPLETED" in cluster.run("sacct", "-X", "-j", array))
    assert real.status(array) == "running"
    Path("go").touch()
    assert real.wait(array).resourceUsage["state"] == "FAILED"


@pytest.mark.cluster("recorded")
def test_a_running_array_is_shown_and_cancelled_while_accounting_is_down(real, cluster, accounting):
    array = cluster.sbatch("sleep 600", "--array=0-1")
    time.sleep(2.1)  # past MinJobAge, so that accounting is asked
    accounting.stop("slurmdbd")
    try:
        real.until(array, "running")
        real.control(array, "terminate")
        until(lambda: not cluster.run("squeue", "-h"))
    finally:
        accounting.start_slurmdbd()
    assert real.wait(array).resourceUsage["state"] == "CANCELLED"


def test_ctrl_c_while_extra_jobs_are_looked_for_leaves_no_job(slurm, cluster, wrap, mocker):
    backend = drmaa.session.active().backend
    mocker.patch.object(backend, "find", wraps=backend.find, side_effect=[mocker.DEFAULT, KeyboardInterrupt, []])
    wrap("sbatch", "real >/dev/null; exit 1")
    with pytest.raises(KeyboardInterrupt):
        slurm.hold()
    assert not cluster.run("squeue", "-h")


@pytest.mark.cluster("recorded")
def test_an_id_that_accounting_cannot_be_asked_about_hides_no_live_job(slurm, cluster, wrap):
    array = cluster.sbatch("true", "--hold", "--array=0-1")
    wrap("sacct", "echo 'sacct: error: Problem talking to the database: Connection refused' >&2; exit 1")
    with pytest.raises(drmaa.DrmCommunicationException):
        slurm.status("987654")
    assert slurm.status(array) == "user_on_hold"


def test_a_request_that_arrives_after_its_retry_was_refused_is_cancelled(slurm, cluster, wrap):
    wrap("sbatch", "[ $call = 1 ] && exit 1; real >/dev/null; echo 'sbatch: error: over quota' >&2; exit 1")
    with pytest.raises(drmaa.DeniedByDrmException, match="over quota"):
        slurm.hold()
    assert not cluster.run("squeue", "-h")


def test_dependents_are_held_while_their_task_is_missing(cluster, wrap):
    with drmaa.Executor("slurm", on_error="cancel") as executor:
        tasks = executor.submit_many([["true"]] * 3, "--hold")
        dependent = executor.submit(["true"], after=tasks[1])
        hidden = tasks[1].id
        wrap("squeue", f"real | sed '/^{hidden}/d; s/_\\[0-2\\]/_[0,2]/'")
        until(lambda: cluster.field(dependent.id, "Reason") == "JobHeldUser")
        wrap.remove("squeue")
        cluster.run("scontrol", "release", hidden.partition("_")[0])
        assert dependent.result(60).exitStatus == 0

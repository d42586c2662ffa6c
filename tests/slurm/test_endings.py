"""Ends that only a real cluster brings about."""

import time
from pathlib import Path

import pytest
from support.cluster import until
from support.jobs import GATED, ending


def summary(slurm, job, timeout=60):
    info = slurm.wait(job, timeout)
    assert slurm.status(job) == "failed"
    return ending(info), info.resourceUsage["state"]


def test_a_time_limit_kills_and_a_soft_limit_warns(slurm, cluster):
    # Slurm checks limits every 30 s, so none is due until both jobs have been seen running.
    limited = slurm.start(native="-t 10", errorPath=":err")
    warned = slurm.start(prelude="trap 'exit 42' USR1", hardWallclockTimeLimit=1200, softWallclockTimeLimit=600)
    cluster.run("scontrol", "update", f"JobId={warned}", "EndTime=now+600")  # as if 600 s had passed
    cluster.run("scontrol", "update", f"JobId={limited}", "EndTime=now+2")
    assert summary(slurm, limited, 120) == ("SIGTERM", "TIMEOUT")
    assert "DUE TO TIME LIMIT" in Path("err").read_text()
    assert ending(slurm.wait(warned)) == 42


@pytest.mark.cluster("remote")
def test_a_job_killed_for_its_memory_fails(slurm):
    job = slurm.submit("head -c 200M /dev/zero | (sort; sleep 60) | sleep 60", "--mem=20", errorPath=":err")
    assert summary(slurm, job)[0].startswith("SIG")
    assert "memory limit" in Path("err").read_text()


def test_out_of_memory_is_a_kill_and_not_signal_125(slurm, wrap):
    # The state needs cgroups, so the controller's record of it is staged.
    wrap("squeue", r"real | sed -E 's/COMPLETED\x1f0(:0)?/OUT_OF_MEMORY\x1f253/'")
    info = slurm.run()
    assert (ending(info), info.hasCoreDump, info.resourceUsage["state"]) == ("SIGKILL", False, "OUT_OF_MEMORY")


def test_node_failure(slurm, cluster):
    job = slurm.start(native="-w n3 --no-requeue")
    cluster.run("scontrol", "update", "NodeName=n3", "State=down", "Reason=test")
    try:
        assert summary(slurm, job) == ("aborted", "NODE_FAIL")
    finally:
        Path("go").touch()
        cluster.run("scontrol", "update", "NodeName=n3", "State=resume", check=False)  # it may be back already
        cluster.await_idle()


def test_preemption(slurm):
    job = slurm.start(native="-w n2 --exclusive")
    slurm.submit(native="-w n2 --exclusive -p urgent")
    assert summary(slurm, job) == ("SIGTERM", "PREEMPTED")


def test_cancellation_by_someone_else(slurm, cluster):
    running, queued, tasks = slurm.start(), slurm.hold(), slurm.bulk(range(1, 4), native="--hold")
    cluster.run("scancel", running, queued, tasks[1])
    assert summary(slurm, running) == ("SIGTERM", "CANCELLED")
    assert summary(slurm, queued) == summary(slurm, tasks[1]) == ("aborted", "CANCELLED")
    assert slurm.status(tasks[0]) == "user_on_hold"


def test_a_requeue_is_not_an_end(slurm, cluster):
    job = slurm.start(f"[ $SLURM_RESTART_COUNT ] && exit 9; {GATED}", "--requeue")
    cluster.run("scontrol", "requeue", job)
    slurm.until(job, "queued_active")
    time.sleep(2)  # Slurm refuses a launch in the second of the requeue
    cluster.run("scontrol", "update", f"JobId={job}", "StartTime=now")
    assert ending(slurm.wait(job)) == 9


def test_an_administrators_hold_and_suspension_are_the_systems(slurm, cluster):
    running, queued = slurm.start(), slurm.submit(native="--begin=now+1hour")
    cluster.run("scontrol", "hold", queued)
    cluster.run("scontrol", "suspend", running)
    slurm.until(queued, "system_on_hold")
    slurm.until(running, "system_suspended")
    with pytest.raises(slurm.drmaa.ReleaseInconsistentStateException):
        slurm.control(queued, "release")


def test_a_state_from_the_future_is_not_an_end(slurm, cluster, wrap):
    wrap("squeue", "real | sed s/COMPLETED/HIBERNATING/")
    job = slurm.submit()
    until(lambda: cluster.field(job, "State") == "COMPLETED")
    with pytest.raises(slurm.drmaa.ExitTimeoutException):
        slurm.wait(job, 1.5)
    assert slurm.status(job) == "running"
    wrap.remove("squeue")
    assert ending(slurm.wait(job)) == 0


def test_a_job_that_starts_as_it_is_held_is_not_reported_held(slurm, cluster, wrap):
    job = slurm.submit(GATED, "--begin=now+1hour")
    start = f"{wrap.real('scontrol')} update JobId={job} StartTime=now"
    started = f"until [ $(squeue -h -j {job} -o %T) = RUNNING ]; do sleep 0.1; done"
    wrap("scontrol", f'if [ "$1" = uhold ]; then {start}; {started}; fi; real')
    with pytest.raises(slurm.drmaa.HoldInconsistentStateException):
        slurm.control(job, "hold")
    assert cluster.field(job, "PriorityLong") != "0"

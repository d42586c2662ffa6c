"""Jobs that the controller has purged."""

import sys
from pathlib import Path

import pytest
from support.cluster import until
from support.jobs import ending

from pydrmaa_slurm.client.track import history, missing

BLIND = "echo 'Unable to contact slurm controller (connect failure)' >&2; exit 1"


@pytest.mark.cluster("forgetful")
def test_without_accounting(slurm, cluster, wrap):
    watched = slurm.submit("sleep 1; exit 3")
    cluster.await_purge(watched)
    assert (slurm.status(watched), ending(slurm.wait(watched))) == ("failed", 3)

    wrap("squeue", BLIND)
    missed, tasks = slurm.submit(), slurm.bulk(range(1, 3), "[ $SLURM_ARRAY_TASK_ID = 1 ] && exit 1; sleep 99")
    cluster.await_purge(missed, tasks[0])
    wrap.remove("squeue")
    info = slurm.wait(missed)
    assert (ending(info), slurm.status(missed)) == ("aborted", "failed")
    assert info.resourceUsage["reason"].startswith("outcome unknown")

    slurm.reopen()
    assert slurm.status(missed) == "failed"
    with pytest.raises(slurm.drmaa.InvalidJobException):
        slurm.wait(missed)
    # What is left of the array cannot vouch for the task that has gone.
    array = tasks[0].partition("_")[0]
    wrap("squeue", "real | sed s/RUNNING/COMPLETED/")
    assert slurm.wait(array).resourceUsage["reason"].startswith("outcome unknown")


@pytest.mark.cluster("recorded")
def test_accounting_knows_what_the_controller_forgot(slurm, cluster, wrap):
    killed, partly_run = slurm.start(), slurm.submit(native="--array=1-2 --hold")
    slurm.control(f"{partly_run}_1", "terminate")
    slurm.control(partly_run, "release")
    wrap("squeue", BLIND)
    expected = {"exit 0": 0, "exit 3": 3, "exit 128": 128, "kill -USR2 $$": "SIGUSR2"}
    ids = {slurm.submit(script): end for script, end in expected.items()}
    ids |= {killed: "SIGTERM", slurm.hold(): "aborted", slurm.submit(inputPath=":absent"): "aborted"}
    ids |= dict(zip(slurm.bulk(range(3), "exit $SLURM_ARRAY_TASK_ID"), range(3), strict=True))
    ids |= dict.fromkeys(slurm.bulk(range(2), native="--hold"), "aborted")
    array, ambiguous = slurm.submit("exit $SLURM_ARRAY_TASK_ID", "--array=0,5"), slurm.submit("exit 137")
    held = cluster.run("squeue", "-h", "-t", "PD", "-o", "%F %r").splitlines()
    cluster.run("scancel", killed, *(line.split()[0] for line in held if "Held" in line))
    cluster.await_purge(*ids, array, ambiguous, partly_run)
    wrap("sacct", "real")
    wrap.remove("squeue")

    slurm.session.synchronize([*ids, array, ambiguous], 60)
    assert len(wrap.calls("sacct")) <= 3
    for _ in ("this session", "a new one"):
        assert {job: ending(slurm.wait(job)) for job in ids} == ids
        assert ending(slurm.wait(array)) == 5
        info = slurm.wait(ambiguous)
        assert info.exitStatus == 137 or (info.exitStatus == 9 and "137" in info.resourceUsage["reason"])
        slurm.reopen()
    assert slurm.status(partly_run) == "failed"  # though accounting has only the task that succeeded
    with pytest.raises(slurm.drmaa.InvalidJobException):
        slurm.wait("987654")


@pytest.mark.cluster("recorded")
def test_accounting_that_is_down_or_behind_is_waited_for(slurm, cluster, accounting, wrap):
    wrap("squeue", BLIND)
    accounting.stop("slurmdbd")
    try:
        job = slurm.submit("exit 4")
        cluster.await_purge(job)
        wrap.remove("squeue")
        with pytest.raises(slurm.drmaa.ExitTimeoutException):
            slurm.wait(job, 3)
        with pytest.raises(slurm.drmaa.DrmCommunicationException):
            slurm.status("987654")
    finally:
        accounting.start_slurmdbd()
    assert ending(slurm.wait(job)) == 4


@pytest.mark.cluster("recorded")
def test_an_older_job_with_the_same_id_is_not_believed(slurm, cluster, wrap, monkeypatch):
    monkeypatch.setattr(history, "ACCOUNTING_LAG", 1)
    monkeypatch.setattr(missing, "PURGED_SECONDS", 1)
    wrap("squeue", BLIND)
    job = slurm.submit()
    until(lambda: "COMPLETED" in cluster.run("sacct", "-X", "-j", job))
    wrap("sacct", r"real | sed -E 's/\x1f[0-9]{10}/\x1f1500000000/g'")
    wrap("squeue", "echo 'slurm_load_jobs error: Invalid job id specified' >&2; exit 1")
    assert slurm.wait(job).resourceUsage["reason"].startswith("outcome unknown")


@pytest.mark.cluster("recorded")
def test_usage_comes_from_accounting(slurm):
    Path("burn.py").write_text("import time\nheld = b'x' * 50_000_000\nwhile time.process_time() < 2.2: pass\n")
    usage = slurm.run(remoteCommand=sys.executable, args=["burn.py"]).resourceUsage
    assert usage["cpu"] in ("2", "3")
    assert 50_000_000 < int(usage["mem"]) <= int(usage["vmem"])

"""What is particular to the simulator. The contract suite covers the rest."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest
from support.cluster import until
from support.jobs import GATED, ending, output_of, python

from pydrmaa_slurm.twin.instances import simulators

SLOTS = max(2, len(os.sched_getaffinity(0)))
LEAVES_JOBS = """
    import os, sys, time, pydrmaa_slurm as drmaa
    drmaa.Session.initialize("sim")
    script = "setsid sleep 600 & echo $$ $! > draft; mv draft pids; wait"
    drmaa.Session.runJob(drmaa.JobTemplate(remoteCommand="sh", args=["-c", script]))
    drmaa.Session.runBulkJobs(drmaa.JobTemplate(remoteCommand="true", nativeSpecification="-H"), 1, 2, 1)
    while not os.path.exists("pids"):
        time.sleep(0.05)
    time.sleep(0.2)
    exec(sys.argv[1])
"""


def is_alive(pid):
    return Path(f"/proc/{pid}").exists()


@pytest.fixture
def short_minutes(sim, monkeypatch):
    monkeypatch.setattr(simulators[None].clock, "minute", 1)


def test_cluster_sized_requests_and_any_names_are_granted(sim):
    report = (
        "echo $SLURM_JOB_CPUS_PER_NODE $SLURM_TASKS_PER_NODE $SLURM_GPUS_ON_NODE $SLURM_JOB_PARTITION $SLURM_JOB_QOS"
    )
    native = "-N 3 -n 200 -c 2 --mem=4T --gres=gpu:a100:8 -p huge -A any -q long -C fast --reservation=r --switches=1"
    assert sim.output(report, native) == "134(x2),132 67(x2),66 8 huge long\n"


def test_as_many_jobs_run_at_once_as_there_are_cores(sim):
    ids = sim.bulk(range(SLOTS + 1), GATED)
    sim.until(ids[-2], "running")
    assert [sim.status(job) for job in ids] == ["running"] * SLOTS + ["queued_active"]
    Path("go").touch()
    assert {ending(sim.wait(job)) for job in ids} == {0}


@pytest.mark.usefixtures("short_minutes")
def test_time_limits_and_warnings(sim):
    limited = sim.submit(GATED, "-t 1")
    warned = sim.submit(f"trap 'exit 42' USR1; {GATED}", hardWallclockTimeLimit=600, softWallclockTimeLimit=240)
    info = sim.wait(limited)
    assert (ending(info), info.resourceUsage["state"], ending(sim.wait(warned))) == ("SIGTERM", "TIMEOUT", 42)


@pytest.mark.usefixtures("short_minutes")
def test_suspended_time_does_not_count(sim):
    job = sim.start(native="-t 4")
    sim.control(job, "suspend")
    time.sleep(4.5)
    Path("go").touch()
    sim.control(job, "resume")
    assert ending(sim.wait(job)) == 0


def test_begin_and_deadline(sim):
    late = sim.submit(native="--begin=now+1")
    missed = sim.hold(native="--deadline=now+1")
    usage = sim.wait(late).resourceUsage
    assert int(usage["start_time"]) > int(usage["submission_time"])
    assert sim.wait(missed).resourceUsage["state"] == "DEADLINE"


def test_singleton_and_corresponding_tasks(sim):
    ids = [sim.submit("mkdir lock && sleep 0.1 && rmdir lock", "-J one -d singleton") for _ in range(3)]
    first = sim.bulk(range(2), "exit $((1 - SLURM_ARRAY_TASK_ID))")
    second = sim.bulk(range(2), native=f"-d aftercorr:{first[0].partition('_')[0]}")
    assert [ending(sim.wait(job)) for job in (*ids, second[1])] == [0] * 4
    assert sim.status(second[0]) == "queued_active"


def test_cancelling_more_jobs_than_the_simulator_remembers_loses_none(sim):
    ids = [sim.hold() for _ in range(3000)]
    sim.control(sim.session.JOB_IDS_SESSION_ALL, "terminate")
    assert {sim.wait(job).resourceUsage["state"] for job in ids} == {"CANCELLED"}


def test_a_dependency_outlasts_the_simulators_memory_of_its_target(sim):
    failed = sim.run("exit 1").jobId
    dependent = sim.hold(native=f"-d afterok:{failed} --kill-on-invalid-dep=yes")
    for job in [sim.hold() for _ in range(1100)]:
        sim.control(job, "terminate")
        sim.wait(job)
    sim.control(dependent, "release")
    assert ending(sim.wait(dependent)) == "aborted"


def test_a_long_chain_runs_in_order(sim):
    chain = [sim.hold()]
    for index in range(300):
        chain.append(sim.submit(f"echo {index}", f"-d afterok:{chain[-1]} -o log --open-mode=append"))
    sim.control(chain[0], "release")
    sim.wait(chain[-1])
    assert Path("log").read_text().split() == [str(index) for index in range(300)]


def test_usage_is_measured(sim):
    program = "import time\nheld = b'x' * 80_000_000\nwhile time.process_time() < 0.7: pass"
    usage = sim.run(remoteCommand=sys.executable, args=["-c", program]).resourceUsage
    assert (usage["cpu"], int(usage["mem"]) // 80_000_000) == ("1", 1)


def test_what_a_job_leaves_running_is_killed(sim):
    other = sim.start()
    pid = sim.output("set -m; sleep 600 & echo $!").strip()
    until(lambda: not is_alive(pid))
    assert sim.status(other) == "running"


def test_a_job_that_waits_on_a_pipe_holds_up_no_other(sim):
    os.mkfifo("pipe")
    reader = sim.submit("cat", inputPath=":pipe", outputPath=":read")
    assert ending(sim.run("echo through > pipe")) == ending(sim.wait(reader)) == 0
    assert Path("read").read_text() == "through\n"


def test_jobs_fail_if_the_helper_dies_and_later_ones_run(sim):
    job = sim.start(prelude="echo $PPID > parent")
    os.kill(int(Path("parent").read_text()), signal.SIGTERM)
    assert (sim.wait(job).resourceUsage["state"], ending(sim.run())) == ("NODE_FAIL", 0)


@pytest.mark.parametrize("end", ["pass", "drmaa.Session.exit()", "os._exit(0)", "os.kill(os.getpid(), 9)"])
def test_however_the_process_ends_it_leaves_no_orphans_and_says_so(end):
    output, errors = python(LEAVES_JOBS, end).communicate(timeout=60)
    assert (output, errors) == ("", "pydrmaa-slurm: the simulator cancelled 3 unfinished jobs\n")
    assert not any(map(is_alive, Path("pids").read_text().split()))


def test_two_runs_do_not_overwrite_each_others_logs():
    program = """
        import pydrmaa_slurm as drmaa
        with drmaa.Session("sim") as session:
            session.wait(session.runJob(drmaa.JobTemplate(remoteCommand="true")))
    """
    assert output_of(python(program)) == output_of(python(program)) == ""
    assert len(list(Path().glob("slurm-*.out"))) == 2

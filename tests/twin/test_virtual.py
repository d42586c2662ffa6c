"""The virtual clock, staged faults and the pytest plugin."""

import concurrent.futures
import subprocess
import sys
from pathlib import Path

import pytest
from support.jobs import ending
from support.twins import SITE, write_conf

import pydrmaa_slurm as drmaa
from pydrmaa_slurm.testing import START


def state(info):
    return info.resourceUsage["state"]


def test_no_process_starts_and_time_passes_only_when_asked(twin):
    jobs = twin()
    jobs.cluster.script(duration=100)
    first, second = (jobs.submit("touch ran", "-n 24") for _ in range(2))
    assert (first, jobs.status(first), jobs.status(second)) == ("1", "running", "queued_active")
    with pytest.raises(drmaa.ExitTimeoutException):
        jobs.wait(first, 0)
    jobs.cluster.advance(100)
    assert (jobs.status(first), jobs.status(second)) == ("done", "running")
    assert jobs.wait(second).resourceUsage["end_time"] == str(START + 200) == str(int(jobs.cluster.now))
    assert [path.name for path in Path().iterdir()] == ["slurm.conf"]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ({}, (0, "COMPLETED")),
        ({"exit_code": 3}, (3, "FAILED")),
        ({"signal": 11}, ("SIGSEGV", "FAILED")),
        ({"duration": 601}, ("SIGTERM", "TIMEOUT")),
        ({"duration": float("inf")}, ("SIGTERM", "TIMEOUT")),
        ({"state": "OUT_OF_MEMORY"}, ("SIGKILL", "OUT_OF_MEMORY")),
        ({"state": "node_fail"}, ("aborted", "NODE_FAIL")),
        ({"state": "PREEMPTED"}, ("SIGTERM", "PREEMPTED")),
    ],
)
def test_scripted_outcomes(twin, script, expected):
    jobs = twin()
    jobs.cluster.script("align-*", **script)
    info = jobs.run(native="-t 10", jobName="align-1")
    other = jobs.run(jobName="sort")
    assert ((ending(info), state(info)), ending(other)) == (expected, 0)


def test_scripts_add_up_and_can_single_out_tasks(twin):
    jobs = twin()
    jobs.cluster.script(duration=50)
    jobs.cluster.script(lambda job: job.ntasks == 2, exit_code=1, tasks=[2000])
    infos = [jobs.wait(job) for job in jobs.bulk(range(1999, 2002), native="-n 2")]
    assert [(ending(info), info.resourceUsage["walltime"]) for info in infos] == [(0, "50"), (1, "50"), (0, "50")]


def test_the_same_seed_gives_the_same_run(twin):
    def run(seed):
        jobs = twin(seed=seed)
        jobs.cluster.script(duration=(10, 1000))
        jobs.cluster.script(exit_code=1, chance=0.3)
        ids = [jobs.submit(native=f"-n {1 + index % 9} -t 15") for index in range(60)]
        return [jobs.wait(jobs.session.JOB_IDS_SESSION_ANY) for _ in ids]

    assert run(1) == run(1) != run(2)


def test_suspended_time_does_not_count(twin):
    jobs = twin()
    jobs.cluster.script(duration=50)
    job = jobs.submit(native="-t 1")
    jobs.cluster.advance(20)
    jobs.control(job, "suspend")
    jobs.cluster.advance(1000)
    jobs.control(job, "resume")
    assert (ending(jobs.wait(job)), jobs.cluster.now - START) == (0, 1050)


@pytest.mark.parametrize("virtual", [True, False])
def test_staged_faults(twin, virtual):
    jobs = twin(virtual=virtual)
    cluster = jobs.cluster
    if virtual:
        cluster.script(duration=1000)
    ids = [jobs.submit("sleep 600", native) for native in ("-w n1", "-w n1", "-w n1", "-w n2")]
    for fault, job in zip((cluster.time_out, cluster.out_of_memory, cluster.preempt), ids, strict=False):
        fault(job)
    cluster.fail_node("n2")
    assert [state(jobs.wait(job)) for job in ids] == ["TIMEOUT", "OUT_OF_MEMORY", "PREEMPTED", "NODE_FAIL"]
    stranded = jobs.submit(native="-w n2")
    assert cluster.status(stranded).reason == "ReqNodeNotAvail, UnavailableNodes:n2"
    cluster.restore_node("n2")
    assert ending(jobs.wait(stranded)) == 0


def test_a_requeued_job_runs_again_unless_it_may_not(twin):
    jobs = twin(virtual=False)
    script = '[ -z "$SLURM_RESTART_COUNT" ] && sleep 600; echo $SLURM_RESTART_COUNT $SLURMD_NODENAME'
    again = jobs.start(script, outputPath=":log")
    once = jobs.start(script, "--no-requeue")
    jobs.cluster.fail_node("n1", requeue=True)
    assert (state(jobs.wait(again)), state(jobs.wait(once)), Path("log").read_text()) == (
        "COMPLETED",
        "NODE_FAIL",
        "1 n2\n",
    )


@pytest.mark.parametrize(
    ("lines", "fate"), [("", "UNKNOWN"), ("AccountingStorageType=accounting_storage/slurmdbd", "COMPLETED")]
)
def test_a_job_that_ends_and_is_purged_during_an_outage(twin, lines, fate):
    jobs = twin(lines)
    jobs.cluster.script(duration=10)
    running = jobs.submit(native="-n 24")
    queued = jobs.submit()
    with jobs.cluster.outage():
        with pytest.raises(drmaa.DrmCommunicationException):
            jobs.submit()
        assert (jobs.status(running), jobs.cluster.status(queued).state) == ("running", "PENDING")
        jobs.cluster.purge()
    assert (state(jobs.wait(running)), state(jobs.wait(queued))) == (fate, "COMPLETED")


def test_futures_move_the_clock_only_while_someone_waits(twin):
    cluster = twin().cluster
    cluster.script(duration=100)
    with drmaa.Executor(cluster.contact) as executor:
        futures = executor.submit_many([["true"]] * 4, "-n 24")
        assert not concurrent.futures.wait(futures, timeout=0).done
        futures[0].result()
        assert cluster.now == START + 100
        assert concurrent.futures.wait(futures[1:], return_when="FIRST_COMPLETED").done == {futures[1]}
        assert cluster.now == START + 200
    assert cluster.now == START + 400


def test_the_bare_id_of_an_array_follows_its_tasks(twin):
    jobs = twin()
    jobs.cluster.script(duration=10)
    jobs.cluster.script(exit_code=4, tasks=[1])
    array = jobs.submit(native="-a 0-2%1")
    assert (jobs.status(array), ending(jobs.wait(array)), jobs.cluster.now - START) == ("running", 4, 30)


def test_one_failure_can_bring_down_a_chain_of_any_length(twin):
    jobs = twin()
    chain = [jobs.hold()]
    for _ in range(3000):
        chain.append(jobs.submit(native=f"-d afterok:{chain[-1]} --kill-on-invalid-dep=yes"))
    jobs.control(chain[0], "terminate")
    assert jobs.wait(chain[-1]).resourceUsage["reason"] == "DependencyNeverSatisfied"


def test_misuse_is_explained(twin):
    jobs = twin()
    for call, words in (
        (lambda: jobs.cluster.script(state="LOST"), "must be one of"),
        (lambda: jobs.cluster.script(duration=-1), "negative"),
        (lambda: jobs.cluster.fail_node("n9"), r"which are n\[1-3\]"),
        (lambda: jobs.cluster.time_out(jobs.hold()), "not running"),
        (lambda: twin(virtual=False).cluster.advance(1), "virtual clock"),
    ):
        with pytest.raises(drmaa.DrmaaException, match=words):
            call()


def test_the_fixture_needs_no_set_up():
    write_conf(SITE)
    write_conf(
        """
        import pytest, pydrmaa_slurm as drmaa

        def submit(native):
            drmaa.Session.initialize()  # and never closed
            return drmaa.Session.runJob(drmaa.JobTemplate(remoteCommand="align", nativeSpecification=native))

        def test_any_request(sim_cluster):
            assert submit("-c 99") == "1"
            assert [job.min_cpus for job in sim_cluster.submitted] == [99]

        @pytest.mark.sim_cluster("slurm.conf", seed=3)
        def test_a_twin(sim_cluster):
            with pytest.raises(drmaa.DeniedByDrmException):
                submit("-c 9")
            assert sim_cluster.submitted == []
        """,
        name="test_theirs.py",
    )
    done = subprocess.run([sys.executable, "-m", "pytest", "--strict-markers"], capture_output=True, text=True)
    assert "2 passed" in done.stdout, done.stdout

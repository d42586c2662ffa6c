import logging
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.cluster import until
from support.faults import runs, submit_during_a_stall
from support.jobs import GATED, Jobs, ending

import pydrmaa_slurm
from pydrmaa_slurm.backends.commands import process
from pydrmaa_slurm.backends.commands.backend import SlurmBackend

pytestmark = pytest.mark.cluster("recorded")

TIMED_OUT = "echo 'sbatch: error: Batch job submission failed: Socket timed out on send/recv operation' >&2; exit 1"


@pytest.fixture
def impatient(cluster):
    (Path.home() / ".slurm_drmaa.conf").write_text("submit_retry_seconds: 1")
    with Jobs(pydrmaa_slurm, "slurm") as jobs:
        yield jobs


def test_an_outage_fails_no_job_and_is_logged_once(slurm, cluster, caplog, wrap):
    job = slurm.start()
    wrap("squeue", "real")
    with ThreadPoolExecutor() as pool:
        waiter = pool.submit(slurm.wait, job)
        with cluster.outage():
            until(lambda: slurm.status(job) == "running" and len(wrap.calls("squeue")) > 3)
            for call in (lambda: slurm.status("987654"), lambda: slurm.control(job, "terminate")):
                with pytest.raises(slurm.drmaa.DrmCommunicationException, match="Unable to contact"):
                    call()
            assert not waiter.done()
        Path("go").touch()
        assert ending(waiter.result()) == 0
    assert ["Unable to contact" in each.message for each in caplog.records if each.levelno >= logging.WARNING] == [True]


def test_waiting_for_an_earlier_sessions_job_outlasts_an_outage(slurm, cluster, wrap):
    job = slurm.start(f"{GATED}; exit 3")
    slurm.reopen()
    wrap("squeue", "real")
    with ThreadPoolExecutor() as pool:
        with cluster.outage():
            waiter = pool.submit(slurm.wait, job)
            until(lambda: len(wrap.calls("squeue")) > 1)
        Path("go").touch()
        assert ending(waiter.result()) == 3


def test_status_does_not_wait_for_a_controller_that_hangs(slurm, cluster, wrap):
    job = slurm.start()
    wrap("squeue", "touch asked; until [ -e answer ]; do sleep 0.1; done; real")
    until(Path("asked").exists)
    cluster.run("scancel", job)
    time.sleep(1.1)  # so that what is known is too old to give out
    assert [slurm.status(job) for _ in range(1000)] == ["running"] * 1000
    Path("answer").touch()
    slurm.until(job, "failed")


@pytest.mark.parametrize("fault", ["exit 0", "real | head -c -9", "real | sed '2s/\\x1f/|/g'", "sleep 60"])
def test_a_broken_answer_loses_no_job(slurm, wrap, monkeypatch, fault):
    monkeypatch.setattr(process, "TIMEOUT", 1)
    job = slurm.hold()
    wrap("squeue", fault)
    until(lambda: slurm.status(job) != "user_on_hold" or len(wrap.calls("squeue")) > 1)
    assert slurm.status(job) == "user_on_hold"


def test_if_the_watcher_dies_waiters_get_its_error_and_the_job_is_not_lost(slurm, mocker):
    job = slurm.submit("exit 3")
    broken = mocker.patch.object(SlurmBackend, "query", side_effect=RuntimeError("boom"))
    with pytest.raises(slurm.drmaa.InternalException, match="boom"):
        slurm.wait(job)
    with pytest.raises(slurm.drmaa.DrmCommunicationException, match="boom"):
        until(lambda: not slurm.status(job))
    mocker.stop(broken)
    assert ending(slurm.wait(job)) == 3


def test_submission_outlasts_an_outage(slurm, cluster, wrap):
    wrap("sbatch", "real")
    with ThreadPoolExecutor() as pool:
        with cluster.outage():
            submission = pool.submit(slurm.submit, "echo >> runs")
            until(lambda: len(wrap.calls("sbatch")) > 1)
        assert runs(slurm, cluster, submission.result()) == 1


def test_retrying_is_bounded(impatient, cluster):
    with cluster.outage(), pytest.raises(impatient.drmaa.DrmCommunicationException, match="Unable to contact"):
        impatient.submit()


def test_a_full_queue_is_tried_again_and_a_refusal_is_not(impatient, wrap):
    wrap("sbatch", "real")
    with pytest.raises(impatient.drmaa.DeniedByDrmException, match="invalid partition specified: nowhere"):
        impatient.submit(native="-p nowhere")
    assert len(wrap.calls("sbatch")) == 1
    wrap("sbatch", "echo 'error: MaxSubmitJobs reached\nBatch job submission failed: Unspecified error' >&2; exit 1")
    with pytest.raises(impatient.drmaa.DeniedByDrmException, match="MaxSubmitJobs reached"):
        impatient.submit()
    wrap("sbatch", "echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1")
    with pytest.raises(impatient.drmaa.TryLaterException, match="QOSMaxSubmit"):
        impatient.submit()
    assert len(wrap.calls("sbatch")) > 3


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(f"real >/dev/null; {TIMED_OUT}", id="reply lost"),
        pytest.param("real >/dev/null; echo 'error: Transport endpoint is not connected' >&2; exit 1", id="crashed"),
        pytest.param(TIMED_OUT, id="request lost"),
        pytest.param("real >/dev/null; kill -9 $$", id="killed"),
        pytest.param("real >/dev/null; sleep 60", id="hangs"),
        pytest.param("real >/dev/null; exit 0", id="silent"),
    ],
)
def test_whatever_is_lost_exactly_one_job_results(slurm, cluster, wrap, monkeypatch, fault):
    monkeypatch.setattr(process, "TIMEOUT", 2)
    wrap("sbatch", f"if [ $call = 1 ]; then {fault}; fi; real")
    assert runs(slurm, cluster, slurm.submit("echo >> runs")) == 1


def test_a_controller_that_stalls_and_then_takes_the_job(slurm, cluster, caplog):
    assert runs(slurm, cluster, submit_during_a_stall(slurm, cluster, caplog)) == 1


def test_an_array_that_ran_and_was_purged_before_we_looked_is_found_in_accounting(slurm, cluster, wrap):
    purged = 'while [ "$(squeue -h -t all -j $id 2>/dev/null)" ]; do sleep 0.5; done'
    wrap("sbatch", f"if [ $call = 1 ]; then id=$(real); {purged}; {TIMED_OUT}; fi; real")
    assert runs(slurm, cluster, slurm.submit("echo >> runs", "--array=1-2")) == 2


@pytest.mark.cluster("forgetful")
def test_when_nobody_can_tell_the_job_is_not_sent_again(slurm, wrap):
    wrap("sbatch", f"sleep 2.5; {TIMED_OUT}")
    with pytest.raises(slurm.drmaa.DrmCommunicationException, match="may have been submitted"):
        slurm.submit()
    assert len(wrap.calls("sbatch")) == 1


def test_a_request_that_arrives_after_its_retry_is_cancelled(slurm, cluster, wrap):
    wrap("sbatch", f"if [ $call = 1 ]; then {TIMED_OUT}; fi; real >/dev/null; real")
    job = slurm.hold(jobName="twice")
    assert cluster.run("squeue", "-h", "-n", "twice", "-o", "%i") == job


def test_ctrl_c_during_sbatch_leaves_no_job(slurm, cluster, wrap):
    wrap("sbatch", "real; touch submitted; sleep 60")
    main = threading.main_thread().ident
    threading.Thread(
        target=lambda: until(Path("submitted").exists) and signal.pthread_kill(main, signal.SIGINT)
    ).start()
    with pytest.raises(KeyboardInterrupt):
        slurm.hold()
    assert not cluster.run("squeue", "-h")


def test_a_bulk_is_submitted_whole_or_not_at_all(slurm, cluster, wrap):
    wrap("sbatch", "if [ $call = 2 ]; then echo 'sbatch: error: Invalid qos specification' >&2; exit 1; fi; real")
    with pytest.raises(slurm.drmaa.DeniedByDrmException):
        slurm.bulk(range(995, 1005), native="--hold")
    assert not cluster.run("squeue", "-h")


def test_the_state_tells_whether_an_action_without_a_reply_was_done(slurm, wrap):
    lose = "echo 'scontrol: error: Socket timed out on send/recv operation' >&2; exit 1"
    queued, running = slurm.submit(native="--begin=now+1hour"), slurm.start()
    for job, action, state in [
        (queued, "hold", "user_on_hold"),
        (queued, "release", "queued_active"),
        (running, "suspend", "user_suspended"),
        (running, "resume", "running"),
    ]:
        wrap("scontrol", f'[ "$1" = show ] && {{ real; exit; }}; {lose}')
        with pytest.raises(slurm.drmaa.DrmCommunicationException, match="timed out"):
            slurm.control(job, action)
        wrap("scontrol", f'real; [ "$1" = show ] && exit; {lose}')
        slurm.control(job, action)
        assert slurm.status(job) == state

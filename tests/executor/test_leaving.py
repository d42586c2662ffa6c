"""Cancelling, shutting down, forking, and leaving the `with` block."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import pytest
from support.cluster import until
from support.jobs import GATED, output_of, passes_in_a_fork, python

import pydrmaa_slurm as drmaa
from pydrmaa_slurm import Executor, JobFailedException


def test_one_failed_result_does_not_cancel_the_other_jobs(contact, caplog):
    with pytest.raises(JobFailedException), Executor(contact) as executor:  # noqa: PT012
        failing, *others = executor.submit_many([["false"], *[["sh", "-c", GATED]] * 2])
        threading.Thread(target=lambda: until(lambda: "waiting for" in caplog.text) and Path("go").touch()).start()
        failing.result(60)
    assert [each.result(0).exitStatus for each in others] == [0, 0]
    assert "waiting for 2 jobs before raising JobFailedException" in caplog.text


def test_detaching_leaves_the_jobs_to_run(contact, executors):
    with pytest.raises(ZeroDivisionError), Executor(contact, on_error="detach") as executor:  # noqa: PT012
        future = executor.submit(["sh", "-c", GATED])
        raise ZeroDivisionError
    assert isinstance(future.exception(60), drmaa.NoActiveSessionException)
    Path("go").touch()
    assert executors(contact).attach(future.id).result(60).exitStatus == 0


def test_on_error_is_checked():
    with pytest.raises(drmaa.InvalidArgumentException, match="'wait', 'cancel' or 'detach', not 'stop'"):
        Executor("sim", on_error="stop")


@pytest.mark.parametrize("code", [0, 3])
def test_a_job_that_ends_just_before_it_is_cancelled_keeps_its_outcome(executor, executors, contact, mocker, code):
    future = executor.submit(["sh", "-c", f"{GATED}; exit {code}"])
    until(future.running)
    backend = executor.client.backend
    control = backend.control

    def control_too_late(action, ids):
        Path("go").touch()
        executors(contact).attach(future.id).exception(60)
        control(action, ids)

    mocker.patch.object(backend, "control", side_effect=control_too_late)
    assert future.cancel() is False
    assert (future.exception(60) is None, future.cancelled()) == (code == 0, False)


def test_a_job_after_a_failed_one_is_gone_when_submit_returns(real_contact, cluster):
    failed = cluster.sbatch("false")
    until(lambda: cluster.field(failed, "State") == "FAILED")
    program = """
        import os, sys, pydrmaa_slurm
        print(pydrmaa_slurm.Executor(sys.argv[1]).submit(["true"], after=sys.argv[2]).id, flush=True)
        os._exit(0)
    """
    assert cluster.field(output_of(python(program, real_contact, failed)), "State") == "CANCELLED"


def test_a_submission_that_races_with_shutdown_is_followed_or_refused(mocker):
    executor = Executor("sim")
    close = executor.client.close
    late = []

    def submit_and_close():
        with ThreadPoolExecutor() as pool:
            late.append(pool.submit(executor.submit, ["touch", "ran"]).exception())
        close()

    mocker.patch.object(executor.client, "close", side_effect=submit_and_close)
    executor.shutdown()
    assert (type(late[0]), os.listdir()) == (drmaa.NoActiveSessionException, [])


@pytest.mark.parametrize("error", [None, SystemExit(), KeyboardInterrupt()], ids=repr)
def test_a_forked_child_that_leaves_the_block_leaves_the_parents_jobs_alone(contact, executors, error):
    executor = executors(contact)
    future = executor.submit(["sh", "-c", GATED])
    assert passes_in_a_fork(lambda: executor.__exit__(error and type(error), error, None))
    Path("go").touch()
    assert future.result(60).exitStatus == 0


@pytest.mark.parametrize("wait", [lambda future: future.result(30), lambda future: next(as_completed([future], 30))])
def test_a_future_resolves_in_a_forked_child_and_calls_back_only_in_the_parent(real_contact, executors, wait):
    executor = executors(real_contact)
    future = executor.submit(["sh", "-c", GATED])
    future.add_done_callback(lambda _: Path(f"called-{os.getpid()}").touch())

    def child():
        Path("go").touch()
        wait(future)
        assert future.result(0).exitStatus == 0
        executor.shutdown()

    assert passes_in_a_fork(child)
    executor.shutdown()
    assert [path.name for path in Path().glob("called-*")] == [f"called-{os.getpid()}"]


def test_a_simulated_job_is_not_in_a_forked_childs_simulator(simulated):
    future = simulated.submit(["sh", "-c", GATED])

    def child():
        assert future.exception(30).state == "UNKNOWN"

    assert passes_in_a_fork(child)

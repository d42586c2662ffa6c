"""The contract of concurrent.futures, and what a job adds to it."""

import asyncio
import os
import pickle
import threading
from concurrent.futures import CancelledError, Future, as_completed, wait
from pathlib import Path

import pytest
from support.cluster import until
from support.jobs import GATED

import pydrmaa_slurm
from pydrmaa_slurm import Executor, JobFailedException
from pydrmaa_slurm.executor import outcomes

SLEEPER = ["sh", "-c", "echo $$ > draft; mv draft pid; exec sleep 600"]


def is_alive():
    return Path("/proc", Path("pid").read_text().strip()).exists()


def test_success_and_failure(executor):
    good = executor.submit(["sh", "-c", "echo $SLURM_CPUS_ON_NODE $A"], "-n2", cpus=3, environment={"A": "b"})
    bad = executor.submit(["sh", "-c", "echo aside; seq 1000 >&2; exit 3"], stdout="logs/", stderr="logs/", name="x")
    assert isinstance(good, Future)
    assert (good.result(60).jobId, good.state, good.descriptor.min_cpus) == (good.id, "done", 6)
    assert (good.stdout, good.stdout.read_text()) == (Path.cwd() / f"slurm-{good.id}.out", "6 b\n")
    with pytest.raises(JobFailedException, match=rf"job {bad.id} ended FAILED, exit code 3 \(NonZeroExitCode\)") as e:
        bad.result(60)
    assert e.value.stderr.split() == [str(number) for number in range(981, 1001)]
    assert str(pickle.loads(pickle.dumps(e.value))).endswith(f"logs/x.e{bad.id}:\n{e.value.stderr}")
    assert (bad.state, bad.cancel(), bad.cancelled()) == ("failed", False, False)


def test_cancelling_ends_a_running_job_and_wakes_those_who_wait(executor):
    running, held = executor.submit(SLEEPER), executor.submit(["true"], "--hold")
    until(Path("pid").exists)
    until(running.running)
    assert (held.running(), held.state, held.status.reason) == (False, "user_on_hold", "JobHeldUser")
    threading.Timer(0.05, held.cancel).start()
    assert next(as_completed([running, held], 60)) is held
    assert (running.cancel(), running.cancel(), running.running()) == (True, True, False)
    assert wait([running, held], 0).done == {running, held}
    with pytest.raises(CancelledError):
        running.result(0)
    executor.shutdown()
    assert (is_alive(), running.status.state) == (False, "CANCELLED")


def test_a_new_executor_attaches_and_leaves_the_job_alone_on_an_exception(contact, executors):
    first = executors(contact)
    job = first.submit(["sh", "-c", f"{GATED}; echo broken >&2; exit 4"], stderr="errors")
    with pytest.raises(ZeroDivisionError), Executor(contact, on_error="cancel") as second:  # noqa: PT012
        abandoned = second.attach(job.id)
        assert second.attach(int(job.id)) is abandoned
        raise ZeroDivisionError
    assert isinstance(abandoned.exception(60), pydrmaa_slurm.NoActiveSessionException)
    with Executor(contact) as third:
        attached = third.attach(job.id)
        with pytest.raises(pydrmaa_slurm.InvalidJobException):
            third.attach(99_999_999)
        Path("go").touch()
    error = attached.exception(0)
    assert (error.info.exitStatus, error.stderr, attached.descriptor) == (4, "broken", None)


@pytest.mark.parametrize(
    ("error", "on_error"), [(ValueError, "cancel"), (KeyboardInterrupt, "wait"), (KeyboardInterrupt, "detach")]
)
def test_leaving_on_an_exception_cancels(error, on_error):
    with pytest.raises(error), Executor("sim", on_error=on_error) as executor:  # noqa: PT012
        futures = [executor.submit(SLEEPER), *executor.submit_many([["true"]] * 3, "--hold")]
        until(Path("pid").exists)
        raise error
    assert [(each.cancelled(), each.status.state) for each in futures] == [(True, "CANCELLED")] * 4
    assert not is_alive()
    with pytest.raises(pydrmaa_slurm.NoActiveSessionException):
        executor.submit(["true"])


def test_ctrl_c_while_leaving_cancels():
    with pytest.raises(KeyboardInterrupt), Executor("sim") as executor:
        future = executor.submit(["sh", "-c", f"sleep 0.3; kill -INT {os.getpid()}; sleep 600"])
    assert (future.cancelled(), future.status.state) == (True, "CANCELLED")


def test_executors_are_independent_of_each_other_and_of_the_session(sim, simulated):
    theirs, kept = sim.hold(), simulated.submit(["true"], "--hold")
    with Executor("sim") as other:
        other.submit(["true"])
        with pytest.raises(pydrmaa_slurm.InvalidArgumentException, match="another executor's"):
            other.cancel([kept])
        other.shutdown(cancel_futures=True)
    assert sim.status(theirs) == kept.state == "user_on_hold"


def test_shutting_down_without_waiting_lets_futures_finish(simulated):
    future = simulated.submit(["sh", "-c", GATED])
    simulated.shutdown(wait=False)
    Path("go").touch()
    assert future.result(60).exitStatus == 0


def test_asyncio(simulated):
    async def main():
        slow = simulated.submit(["sleep", "600"])
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(asyncio.wrap_future(slow), 0.05)
        results = await asyncio.gather(*map(asyncio.wrap_future, simulated.submit_many([["true"]] * 2)))
        return slow.cancelled(), [each.exitStatus for each in results]

    assert asyncio.run(main()) == (True, [0, 0])


def test_a_callback_may_fail_submit_and_wait(caplog):
    results = []
    with Executor("sim") as executor:
        first = executor.submit(["sh", "-c", GATED])
        first.add_done_callback(lambda _: 1 / 0)
        first.add_done_callback(lambda _: results.append(executor.submit(["true"]).result(60).exitStatus))
        Path("go").touch()
    first.add_done_callback(results.append)
    assert results == [0, first]
    assert "ZeroDivisionError" in caplog.text


def test_a_watcher_that_dies_once_costs_nothing(simulated, mocker, caplog):
    backend = simulated.client.backend
    real_query = backend.query

    def query(ids):
        # The simulator's reports are queried on other threads, and a failure there is left to the watcher.
        if "the job watcher died" not in caplog.text:
            raise RuntimeError("bug")
        return real_query(ids)

    mocker.patch.object(backend, "query", side_effect=query)
    assert simulated.submit(["true"]).result(60).exitStatus == 0
    assert caplog.text.count("the job watcher died") == 1


def test_a_watcher_that_keeps_dying_leaves_nobody_waiting(simulated, mocker):
    mocker.patch.object(simulated.client.backend, "query", side_effect=RuntimeError("bug"))
    with pytest.raises(pydrmaa_slurm.InternalException, match="bug"):
        simulated.submit(["true"]).result(60)
    mocker.stopall()
    assert simulated.submit(["true"]).result(60).exitStatus == 0


def test_refused_credentials_that_nobody_can_renew_are_an_outage(simulated, mocker):
    mocker.patch.object(simulated.client.backend, "query", side_effect=pydrmaa_slurm.AuthorizationException("munge"))
    future = simulated.submit(["true"])
    with pytest.raises(pydrmaa_slurm.ExitTimeoutException):
        simulated.client.wait(future.id, 0.3)
    assert future.state == "queued_active"
    mocker.stopall()
    assert future.result(60).exitStatus == 0


def test_a_refused_token_is_reported_and_loses_no_job(simulated, mocker):
    simulated.client.backend.has_token = True
    mocker.patch.object(simulated.client.backend, "query", side_effect=pydrmaa_slurm.AuthorizationException("expired"))
    future = simulated.submit(["true"])
    with pytest.raises(pydrmaa_slurm.AuthorizationException, match="expired"):
        simulated.client.wait(future.id, 60)
    assert (future.done(), future.running()) == (False, False)
    mocker.stopall()
    assert future.state in ("queued_active", "running", "done")
    assert future.result(60).exitStatus == 0


def test_errors_that_show_late_are_waited_for_without_holding_others_up(simulated, monkeypatch):
    monkeypatch.setattr(outcomes, "FILE_TIMEOUT", 60)
    simulated.client.backend.is_local = False
    late = simulated.submit(["sh", "-c", "echo late >&2; mv errors hidden; exit 1"], stderr="errors")
    until(lambda: late.state == "failed")
    simulated.submit(["true"]).result(30)
    Path("hidden").rename("errors")
    assert late.exception(30).stderr == "late"


def test_errors_that_never_show_are_given_up_on(simulated, monkeypatch):
    monkeypatch.setattr(outcomes, "FILE_TIMEOUT", 0.1)
    simulated.client.backend.is_local = False
    assert "nothing to read in" in str(simulated.submit(["sh", "-c", "rm e; exit 1"], stderr="e").exception(30))

import pytest

from pydrmaa_slurm import Executor


@pytest.fixture
def executors(request):
    """`executors(contact)` is a new one, whose jobs are cancelled after the test."""

    def make(contact):
        executor = Executor(contact)
        request.addfinalizer(lambda: executor.shutdown(cancel_futures=True))
        return executor

    return make


@pytest.fixture
def executor(contact, executors):
    return executors(contact)


@pytest.fixture
def simulated(executors):
    return executors("sim")

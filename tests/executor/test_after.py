"""A job with `after` runs only if those jobs succeed, even where Slurm would let it."""

from pathlib import Path

import pytest
from support.jobs import GATED

import pydrmaa_slurm as drmaa

MARK = ["touch", "ran"]


def never_ran(future, cause):
    error = future.exception(60)
    return (error.state, error.reason, Path("ran").exists()) == (
        "CANCELLED",
        f"DependencyNeverSatisfied: job {cause.id} did not succeed",
        False,
    )


def test_a_failure_is_passed_on_before_and_after_it_is_known(executor):
    bad = executor.submit(["sh", "-c", f"{GATED}; false"])
    child = executor.submit(MARK, after=bad)
    grandchildren = executor.submit_many([MARK] * 2, after=[child.id])
    Path("go").touch()
    assert never_ran(child, bad)
    assert all(never_ran(each, child) for each in grandchildren)
    assert never_ran(executor.submit(MARK, after=[bad]), bad)


def test_a_task_cancelled_in_the_queue_is_no_success(executor):
    tasks = executor.submit_many([["true"]] * 3, "--hold")
    children = executor.submit_many([MARK] * 2, after=tasks[1])
    grandchild = executor.submit(MARK, after=children[0])
    tasks[1].cancel()
    assert never_ran(children[1], tasks[1])
    assert never_ran(grandchild, children[0])


def test_dependencies_are_as_short_as_they_can_be(simulated, executors):
    done, tasks = simulated.submit(["true"]), simulated.submit_many([["true"]] * 3, "--hold")
    done.result(60)
    array = tasks[0].id.partition("_")[0]
    assert simulated.submit(MARK, "-H", after=done).descriptor.dependency is None
    assert str(simulated.submit(MARK, after=[done, *tasks]).descriptor.dependency) == f"afterok:{array}"
    some = executors("sim").submit(MARK, "-d singleton", after=tasks[:2])
    assert str(some.descriptor.dependency) == f"singleton,afterok:{array}_0:{array}_1"
    with pytest.raises(drmaa.ConflictingAttributeValuesException, match=r"\? list"):
        simulated.submit(MARK, "-d afterok:1?afterok:2", after=tasks)
    with pytest.raises(drmaa.ConflictingAttributeValuesException, match="no --clusters"):
        simulated.submit(MARK, "-M other", after=tasks)

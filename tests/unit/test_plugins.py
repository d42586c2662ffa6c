"""A backend from another package, which also lets the tracker be driven with very many jobs."""

import gc
import itertools
import tracemalloc

import pytest
from support.jobs import Jobs, ending

import pydrmaa_slurm as drmaa
from pydrmaa_slurm.client.track import ledger

PLUGIN = """
import itertools
from pydrmaa_slurm.backends import Backend, JobId, JobStatus

class Instant(Backend):
    def __init__(self, state):
        self.state, self.numbers = state, itertools.count(1)
    def submit(self, job, tag):
        return JobId.of(next(self.numbers))
    def query(self, ids):
        times = itertools.count(1_800_000_000)
        return {
            each: JobStatus(self.state, submit_time=next(times), start_time=next(times), hosts="n1")
            for each in ids
        }
    def control(self, action, ids):
        pass
    def subscribe(self, on_change):
        return True
"""


@pytest.fixture(autouse=True)
def plugin(tmp_path, monkeypatch):
    (tmp_path / "instant.py").write_text(PLUGIN)
    (metadata := tmp_path / "instant-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: instant\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(
        "[pydrmaa_slurm.backends]\ninstant = instant:Instant\nbroken = absent:x\n"
    )
    monkeypatch.syspath_prepend(tmp_path)


@pytest.fixture
def allocated():
    tracemalloc.start()
    yield lambda: (gc.collect(), tracemalloc.get_traced_memory()[0])[1]
    tracemalloc.stop()


def test_a_plugin_is_chosen_by_name_and_a_broken_one_fails_alone():
    with pytest.raises(drmaa.DrmsInitException, match=r"'broken'.*absent"):
        drmaa.Session.initialize("broken")
    with Jobs(drmaa, "instant:COMPLETED") as jobs:
        assert ending(jobs.run()) == 0


def test_a_tracked_job_takes_under_a_kilobyte(allocated):
    with Jobs(drmaa, "instant:RUNNING") as jobs:
        jobs.until(jobs.submit(), "running")
        before = allocated()
        jobs.until(jobs.bulk(range(100_000))[-1], "running")
        assert allocated() - before < 100_000 * 1000


@pytest.mark.parametrize("habit", ["polls", "polls the array", "waits"])
def test_memory_stays_bounded(allocated, monkeypatch, habit):
    monkeypatch.setattr(ledger, "KEPT_REPORTED", 500)
    monkeypatch.setattr(ledger, "KEPT_REAPED", 500)
    sizes = []
    with Jobs(drmaa, "instant:COMPLETED") as jobs:
        for _ in range(4):
            ids = [*itertools.chain.from_iterable(jobs.bulk(range(10)) for _ in range(200))]
            for job in ids:
                if habit == "waits":
                    jobs.wait(job)
                else:
                    jobs.until(job if habit == "polls" else job.partition("_")[0], "done")
            sizes.append(allocated())
    assert sizes[-1] - sizes[1] < 500_000  # a leak would be three times that


def test_an_end_that_nobody_has_asked_about_is_kept(monkeypatch):
    monkeypatch.setattr(ledger, "KEPT_REPORTED", 5)
    with Jobs(drmaa, "instant:COMPLETED") as jobs:
        ids = jobs.bulk(range(50))
        jobs.session.synchronize(ids)
        assert {jobs.wait(drmaa.JOB_IDS_SESSION_ANY).jobId for _ in ids} == set(ids)

"""What the controller is asked, counted by the controller."""

import time
from pathlib import Path

import pytest
from support.cluster import until


def test_a_thousand_states_cost_at_most_four_rpcs(slurm, cluster):
    ids = slurm.bulk(range(990), native="--hold") + [slurm.hold() for _ in range(10)]
    for _ in ("this session's", "an earlier one's"):
        time.sleep(1.1)
        before = cluster.client_rpcs()
        assert {slurm.status(job) for job in ids} == {"user_on_hold"}
        assert cluster.client_rpcs() - before <= 4
        slurm.reopen()


def test_an_array_is_cancelled_with_one_request(slurm, wrap):
    ids = slurm.bulk(range(1000), native="--hold")
    wrap("scancel", "real")
    slurm.control(slurm.session.JOB_IDS_SESSION_ALL, "terminate")
    assert wrap.calls("scancel") == [ids[0].removesuffix("_0")]
    assert {slurm.status(job) for job in ids} == {"failed"}


def test_a_busy_client_stays_inside_slurms_rate_limit(slurm, cluster):
    before, began = cluster.client_rpcs(), time.monotonic()
    while time.monotonic() < began + 8:
        job = slurm.hold()
        slurm.status(job)
        with pytest.raises(slurm.drmaa.ExitTimeoutException):
            slurm.wait(job, 0.1)
    assert cluster.client_rpcs() - before <= 30 + 2 * (time.monotonic() - began)


def test_status_is_no_older_than_a_second(slurm, cluster):
    job = slurm.hold()
    cluster.run("scancel", job)
    time.sleep(1)
    assert slurm.status(job) == "failed"


def test_nothing_is_asked_once_every_job_has_ended(slurm, cluster):
    job = slurm.submit()
    until(lambda: slurm.status(job) == "done")
    before = cluster.client_rpcs()
    time.sleep(1.5)
    assert (slurm.status(job), cluster.client_rpcs()) == ("done", before)


def test_cache_job_state_spares_queries_but_not_after_our_own_action(slurm, cluster):
    (Path.home() / ".slurm_drmaa.conf").write_text("cache_job_state: 600")
    slurm.reopen()
    job = slurm.hold()
    time.sleep(11)  # by when the watcher has slowed down
    before = cluster.client_rpcs()
    for _ in range(4):
        assert slurm.status(job) == "user_on_hold"
        time.sleep(1)
    assert cluster.client_rpcs() - before <= 4
    slurm.control(job, "terminate")
    assert slurm.status(job) == "failed"

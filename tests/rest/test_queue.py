"""What is asked about jobs, and what slurmrestd makes hard to see or do."""

import os
import time
from contextlib import closing

import pytest
from support.jobs import ending

import pydrmaa_slurm as drmaa
from pydrmaa_slurm.backends import connect
from pydrmaa_slurm.backends.rest import queue
from pydrmaa_slurm.model.job_id import JobId


def test_a_thousand_states_cost_at_most_four_requests(proxied, proxy):
    ids = proxied.bulk(range(990), native="--hold") + [proxied.hold() for _ in range(10)]
    for _ in ("this session's", "an earlier one's"):
        time.sleep(1.1)
        proxy.calls.clear()
        assert {proxied.status(job) for job in ids} == {"user_on_hold"}
        assert len(proxy.calls) <= 4
        proxied.reopen()


@pytest.fixture
def long_queue(monkeypatch):
    for name, value in {"SHORT": 0, "_REQUEST_COST": 0, "_LISTED_A_SECOND": 0.001, "_SHORTEST_TRUST": 600}.items():
        monkeypatch.setattr(queue, name, value)


def listings(proxy):
    return sum(line.endswith("/jobs") for line, _ in proxy.calls if "GET" in line)


def test_one_job_of_an_earlier_session_is_found_without_a_listing(proxied, proxy):
    job = proxied.hold()
    proxied.reopen()
    assert proxied.status(job) == "user_on_hold"
    assert not listings(proxy)


def test_single_requests_keep_to_the_rate_limit(proxied, proxy, long_queue):
    ids = [JobId(proxied.hold()) for _ in range(6)]
    proxied.reopen()
    with closing(connect(proxied.contact)) as backend:
        backend.query(ids)
        proxy.calls.clear()
        began = time.monotonic()
        for _ in range(3):
            assert all(status.held for status in backend.query(ids).values())
    assert not listings(proxy)
    assert sum("/job/" in line for line, _ in proxy.calls) <= 15 + time.monotonic() - began


def test_a_very_long_queue_is_never_listed_where_there_are_bare_states(proxied, proxy, cluster, monkeypatch):
    for name, value in {"SHORT": -1, "_LONGEST_LISTED": -1, "_MOST_NAMED": 7}.items():
        monkeypatch.setattr(queue, name, value)
    ids = [proxied.hold() for _ in range(20)]
    proxied.reopen()
    assert {proxied.status(job) for job in ids} == {"user_on_hold"}
    proxied.control(ids[0], "release")
    assert ending(proxied.wait(ids[0])) == 0
    assert bool(listings(proxy)) == (cluster.release < "23.11")


def test_a_long_queue_is_not_listed_again_for_a_few_jobs(proxied, proxy, cluster, long_queue):
    held, running = proxied.hold(), proxied.start()
    tasks = proxied.bulk(range(1, 4), "exit $SLURM_ARRAY_TASK_ID", f"--array=%1 -d afterany:{running}")
    time.sleep(1.1)
    assert proxied.status(held) == "user_on_hold"
    proxy.calls.clear()
    proxied.control(running, "terminate")
    assert [ending(proxied.wait(job)) for job in (running, *tasks)] == ["SIGTERM", 1, 2, 3]
    assert listings(proxy) <= (1 if cluster.release < "23.11" else 0)
    proxied.control(held, "release")
    assert ending(proxied.wait(held)) == 0


def test_waiting_tasks_that_slurmrestd_does_not_list_are_not_lost(rest):
    indices = [index * index for index in range(32)]
    array = rest.hold(native="--array=" + ",".join(map(str, indices)))
    rest.control(f"{array}_900", "terminate")
    states = {index: rest.status(f"{array}_{index}") for index in indices}
    assert states == dict.fromkeys(indices, "user_on_hold") | {900: "failed"}


def test_such_tasks_can_be_held_while_another_runs(rest):
    array = rest.start(native="--array=" + ",".join(str(index * index) for index in range(32)) + "%1")
    rest.control(array, "hold")
    assert [rest.status(f"{array}_{index}") for index in (0, 1, 961)] == ["running", "user_on_hold", "user_on_hold"]


def test_one_waiting_task_is_released_alone_or_not_at_all(rest, cluster):
    first, second = rest.bulk(range(1, 3), native="--hold --begin=now+1hour")
    if cluster.release < "23.11":
        rest.control(first, "release")
        assert rest.status(first) == "queued_active"
    else:
        with pytest.raises(drmaa.ReleaseInconsistentStateException, match="cannot single out tasks"):
            rest.control(first, "release")
    assert rest.status(second) == "user_on_hold"


def test_an_administrators_suspension_is_not_undone_in_appearance(rest, cluster):
    job = rest.start()
    cluster.run("scontrol", "suspend", job)
    rest.until(job, "system_suspended")
    with pytest.raises(drmaa.AuthorizationException, match="only scontrol"):
        rest.control(job, "resume")


def test_jobs_sent_with_plain_sbatch_are_followed(rest, cluster):
    array = cluster.run("sbatch", "--parsable", "-a", "1-2", "-o", os.devnull, "--wrap=exit $SLURM_ARRAY_TASK_ID")
    assert [ending(rest.wait(job)) for job in (f"{array}_2", array)] == [2, 1]
    assert ending(rest.wait(cluster.field(f"{array}_1", "JobID"))) == 1
    with pytest.raises(drmaa.InvalidJobException):
        rest.wait(f"{array}.elsewhere")


def test_the_site_and_a_jobs_error_file_are_as_the_commands_see_them(rest, cluster, monkeypatch, request):
    jobs = [JobId(rest.hold(native=native)) for native in ("-o out -e err", "-o out", "")]
    reservation = ("ReservationName=later", "Users=root", "StartTime=now+999days", "Duration=90", "Nodes=n3")
    cluster.run("scontrol", "create", "reservation", *reservation)
    request.addfinalizer(lambda: cluster.run("scontrol", "delete", reservation[0]))
    backend = connect(rest.contact)
    site, files = backend.site(None), [backend.error_file(job).replace("%j", job) for job in jobs]
    backend.close()
    assert files == [os.path.abspath(name) for name in ("err", "out", f"slurm-{jobs[2]}.out")]
    monkeypatch.setenv("SLURM_CONF", str(cluster.conf))
    expected = connect("slurm").site(None)
    assert (site.release, site.partitions.keys()) == (expected.release, expected.partitions.keys())
    assert {"nodes": "n[1-3]", "priority_tier": 2, "state_up": 3}.items() <= site.partitions["urgent"].items()
    assert site.partitions["urgent"].items() <= expected.partitions["urgent"].items()
    assert site.reservations["later"]["duration"] == 90
    assert site.reservations["later"].items() <= expected.reservations["later"].items()

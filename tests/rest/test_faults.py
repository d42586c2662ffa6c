"""Outages, lost replies and forgotten jobs."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.cluster import until
from support.faults import runs, submit_during_a_stall
from support.jobs import GATED, ending

import pydrmaa_slurm as drmaa
from pydrmaa_slurm.backends.rest import transport

pytestmark = pytest.mark.cluster("recorded")

DOWN = (503, b"Service Unavailable")


def test_a_controller_outage_fails_no_job_and_delays_a_submission(proxied, proxy, cluster, caplog):
    job = proxied.start()
    with ThreadPoolExecutor() as pool:
        waiter = pool.submit(proxied.wait, job)
        with cluster.outage():
            submission = pool.submit(proxied.submit, "echo >> runs")
            until(lambda: proxy.count("submit") > 1 and "does not answer" in caplog.text)
            assert proxied.status(job) == "running"
            for call in (lambda: proxied.status("987654"), lambda: proxied.control(job, "terminate")):
                with pytest.raises(drmaa.DrmCommunicationException, match=r"Unable to contact|controller may be down"):
                    call()
        Path("go").touch()
        assert (ending(waiter.result()), runs(proxied, cluster, submission.result())) == (0, 1)


def test_an_outage_of_slurmrestd_does_the_same(rest, cluster, caplog):
    job = rest.start(f"{GATED}; exit 3")
    cluster.stop("slurmrestd")
    with ThreadPoolExecutor() as pool:
        submission = pool.submit(rest.submit, "echo >> runs")
        until(lambda: rest.status(job) == "running" and caplog.text.count("cannot connect") == 2)
        cluster.rest_url()
        Path("go").touch()
        assert (ending(rest.wait(job)), runs(rest, cluster, submission.result())) == (3, 1)


def test_a_broken_answer_loses_no_job(proxied, proxy):
    job = proxied.hold()
    for fault in (
        lambda _: (200, b"{}"),
        lambda _: (200, b'{"meta": {}, "errors": []}'),
        lambda _: (404, b"Invalid job id, says a gateway"),
        lambda exchange: (200, exchange.real()[1][:-9]),
        lambda exchange: (200, exchange.real()[1].replace(b'"job_state"', b'"state"')),
    ):
        proxy.faults["GET"] = fault
        with pytest.raises(drmaa.DrmCommunicationException):
            proxied.control(job, "release")
        assert proxied.status(job) == "user_on_hold"
    proxy.faults.clear()


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(lambda exchange: exchange.real() and None, id="reply lost"),
        pytest.param(lambda exchange: None, id="request lost"),
        pytest.param(lambda exchange: exchange.real() and (504, b"Gateway Timeout"), id="gateway gave up"),
        pytest.param(lambda exchange: (200, exchange.real()[1][:20]), id="reply cut"),
        pytest.param(lambda exchange: exchange.real() and exchange.rfile.read(1) and None, id="hangs"),
        pytest.param(lambda exchange: (429, b"Too Many Requests"), id="rationed"),
    ],
)
def test_whatever_is_lost_exactly_one_job_results(proxied, proxy, cluster, monkeypatch, fault):
    monkeypatch.setattr(transport, "TIMEOUT", 3)
    proxy.once("submit", fault)
    # The job outlasts the timeout, or it could be purged before the search, which has a test of its own.
    assert runs(proxied, cluster, proxied.submit("echo >> runs; sleep 3")) == 1


def test_a_controller_that_stalls_and_then_takes_the_job(rest, cluster, caplog):
    assert runs(rest, cluster, submit_during_a_stall(rest, cluster, caplog)) == 1


def test_a_job_that_was_purged_before_we_looked_is_not_sent_again(proxied, proxy, cluster):
    proxy.once("submit", lambda exchange: cluster.await_purge(str(json.loads(exchange.real()[1])["job_id"])))
    if cluster.release >= "24.05":  # accounting has the tag
        assert ending(proxied.wait(proxied.submit("exit 3"))) == 3
    else:
        with pytest.raises(drmaa.DrmCommunicationException, match="may have been submitted"):
            proxied.submit()
    assert proxy.count("submit") == 1


@pytest.mark.cluster("forgetful")
def test_without_accounting_a_long_silence_leaves_a_submission_in_doubt(proxy, open_rest, monkeypatch):
    monkeypatch.setattr(transport, "TIMEOUT", 2.5)
    jobs = open_rest(proxy.url)
    proxy.once("submit", lambda exchange: exchange.rfile.read(1) and None)
    with pytest.raises(drmaa.DrmCommunicationException, match="may have been submitted"):
        jobs.submit()
    jobs.contact += "?min_job_age=300"
    jobs.reopen()
    proxy.once("submit", lambda exchange: exchange.rfile.read(1) and None)
    assert (ending(jobs.run("exit 3")), proxy.count("submit")) == (3, 3)


def test_accounting_knows_what_the_controller_forgot(proxied, proxy, cluster):
    killed = proxied.start()
    proxy.faults["GET /slurm/"] = lambda _: DOWN
    expected = {"exit 0": 0, "exit 128": 128, "exit 137": 137, "kill -USR2 $$": "SIGUSR2"}
    ids = {proxied.submit(script): end for script, end in expected.items()}
    ids |= {killed: "SIGTERM", (held := proxied.hold()): "aborted", proxied.submit(inputPath=":absent"): "aborted"}
    array, unsplit = proxied.submit("exit $SLURM_ARRAY_TASK_ID", "--array=0,5"), proxied.hold(native="--array=2,7")
    ids |= {f"{array}_0": 0, array: 5, f"{unsplit}_7": "aborted"}
    if cluster.release < "23.11":  # its accounting API has no exit codes
        ids |= {job: "aborted" for job, end in ids.items() if end in (5, 128, 137)}
    cluster.run("scancel", killed, held, unsplit)
    cluster.await_purge(*ids)
    proxy.faults.clear()
    for _ in ("this session", "a new one"):
        assert {job: ending(proxied.wait(job)) for job in ids} == ids
        proxied.reopen()
    with pytest.raises(drmaa.InvalidJobException):
        proxied.wait("987654")


def test_accounting_that_is_down_is_not_taken_for_an_unknown_job(rest, accounting):
    accounting.stop("slurmdbd")
    try:
        with pytest.raises(drmaa.DrmCommunicationException):
            rest.status("987654")
    finally:
        accounting.start_slurmdbd()


def test_accounting_that_refuses_the_token_is_done_without(proxied, proxy):
    proxy.faults["/slurmdb/"] = lambda _: (403, b"Forbidden")
    assert [ending(proxied.wait(task)) for task in proxied.bulk(range(3, 4), "sleep 1; exit 3")] == [3]
    with pytest.raises(drmaa.InvalidJobException):
        proxied.wait("987654")


def test_usage_comes_from_accounting(rest):
    Path("burn.py").write_text("import time\nheld = b'x' * 50_000_000\nwhile time.process_time() < 2.2: pass\n")
    usage = rest.run(remoteCommand=sys.executable, args=["burn.py"]).resourceUsage
    assert usage["cpu"] in ("2", "3")
    assert 50_000_000 < int(usage["mem"]) <= int(usage["vmem"])


def test_a_hold_whose_reply_was_lost_can_be_released(proxied, proxy):
    job = proxied.submit(native="--begin=now+1hour")
    for action, state in [("hold", "user_on_hold"), ("release", "queued_active")]:
        proxy.once("POST", lambda exchange: exchange.real() and None)
        proxied.control(job, action)
        assert proxied.status(job) == state


def changing(change):
    """A fault that lets `change` edit slurmrestd's reply."""

    def fault(exchange):
        status, content = exchange.real()
        if not content.startswith(b"{"):  # there is no such path
            return status, content
        change(body := json.loads(content))
        return status, json.dumps(body).encode()

    return fault


def test_a_job_that_answers_leave_out_for_a_while_is_not_given_up(proxied, proxy):
    job = proxied.start()
    proxy.faults["GET /slurm"] = changing(lambda body: body.update(jobs=[]))
    with pytest.raises(drmaa.ExitTimeoutException):
        proxied.wait(job, 3)
    proxy.faults.clear()
    Path("go").touch()
    assert ending(proxied.wait(job)) == 0


def test_a_record_that_cannot_be_read_hides_no_other_job(proxied, proxy, cluster):
    other = int(cluster.sbatch("true", "--hold"))
    jobs = [proxied.submit(f"{GATED}; exit {code}") for code in range(5)]

    def spoil(body):
        for job in body.get("jobs", ()):
            if job["job_id"] == other:
                del job["job_state"]

    proxy.faults["GET /slurm/v0.0"] = changing(spoil)
    proxied.reopen()
    assert {proxied.status(job) for job in jobs} <= {"queued_active", "running"}
    Path("go").touch()
    assert [ending(proxied.wait(job)) for job in jobs] == list(range(5))


def test_a_reply_with_a_job_id_and_an_error_is_a_refusal(proxied, proxy, cluster):
    error = {"description": 'Unknown flag "NEW"', "error": "Invalid flag", "source": "#/job"}
    proxy.once("submit", changing(lambda body: body["errors"].append(error)))
    with pytest.raises(drmaa.DeniedByDrmException, match='was cancelled: Unknown flag "NEW"'):
        proxied.hold()
    assert not cluster.run("squeue", "-h")


def test_a_lost_reply_doubles_no_job_where_accounting_stores_no_streams(proxied, proxy, cluster):
    def forget_streams(body):
        for job in body["jobs"]:
            job["stdin"] = ""

    proxy.faults["/slurmdb/"] = changing(forget_streams)
    proxy.once("submit", lambda exchange: cluster.await_purge(str(json.loads(exchange.real()[1])["job_id"])))
    with pytest.raises(drmaa.DrmCommunicationException, match="may have been submitted"):
        proxied.submit()
    assert proxy.count("submit") == 1

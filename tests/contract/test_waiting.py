import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.jobs import GATED, ending, passes_in_a_fork


def test_a_timeout_reaps_nothing_and_a_wait_reaps_once(jobs):
    job = jobs.submit(GATED)
    for timeout in (0, 1):
        with pytest.raises(jobs.drmaa.ExitTimeoutException, match=r"^code 23: "):
            jobs.wait(job, timeout)
    with pytest.raises(jobs.drmaa.ExitTimeoutException):
        jobs.session.synchronize([job], 0, True)
    Path("go").touch()
    assert jobs.wait(job, -1).jobId == job
    with pytest.raises(jobs.drmaa.InvalidJobException, match="already"):
        jobs.wait(job)


def test_synchronize_reaps_only_when_told_to(jobs):
    everything, anything = [jobs.session.JOB_IDS_SESSION_ALL], jobs.session.JOB_IDS_SESSION_ANY
    jobs.session.synchronize(everything, 0, True)
    kept, disposed = jobs.submit("exit 2"), jobs.submit()
    jobs.session.synchronize(everything, 60, False)
    jobs.session.synchronize([disposed, "987654"], 0, True)
    assert jobs.status(kept) == "failed"
    assert jobs.wait(anything, 0).jobId == kept
    with pytest.raises(jobs.drmaa.InvalidJobException):
        jobs.wait(anything, -1)


def test_threads_submit_and_each_job_goes_to_one_waiter(jobs):
    def reap(_):
        reaped = {}
        while True:
            try:
                info = jobs.wait(jobs.session.JOB_IDS_SESSION_ANY)
            except jobs.drmaa.InvalidJobException:
                return reaped.items()
            reaped[info.jobId] = info.exitStatus

    with ThreadPoolExecutor(4) as pool:
        ids = list(pool.map(jobs.submit, [f"exit {code}" for code in range(16)]))
        reaped = [item for items in pool.map(reap, range(4)) for item in items]
    assert sorted(reaped) == sorted(zip(ids, range(16), strict=True))


def test_exit_releases_waiters_and_leaves_jobs_alone(jobs):
    job = jobs.hold("exit 6")
    with ThreadPoolExecutor() as pool:
        waiters = [pool.submit(jobs.wait, job, -1), pool.submit(jobs.session.synchronize, [job])]
        time.sleep(0.2)
        jobs.session.exit()
        assert all(isinstance(each.exception(10), jobs.drmaa.NoActiveSessionException) for each in waiters)
    jobs.session.initialize(jobs.contact)
    assert jobs.status(job) == "user_on_hold"
    jobs.control(job, "release")
    assert ending(jobs.wait(job)) == 6


@pytest.mark.parametrize("job", ["987654", "987654_1", "4294967293", "4294967295", "9999999999_9999999999", "0"])
def test_an_unknown_job_is_failed_and_not_invented(jobs, job):
    assert jobs.status(job) == "failed"
    for call in (jobs.wait, lambda job: jobs.control(job, "terminate")):
        with pytest.raises(jobs.drmaa.InvalidJobException, match=r"^code 18: "):
            call(job)


@pytest.mark.parametrize("job", ["", "--me", "1,2", "1;id", "1.no cluster"])
def test_text_that_is_no_id_is_refused(jobs, job):
    for call in (jobs.status, jobs.wait, lambda job: jobs.control(job, "terminate")):
        with pytest.raises(jobs.drmaa.InvalidJobException, match=r"^code 18: "):
            call(job)


def test_a_forked_child_has_a_working_session(jobs):
    parents = jobs.start()

    def child():
        assert ending(jobs.run("exit 5")) == 5
        jobs.session.exit()

    assert passes_in_a_fork(child)
    assert jobs.status(parents) == "running"
    Path("go").touch()
    assert ending(jobs.wait(parents)) == 0

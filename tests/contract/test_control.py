import time
from pathlib import Path

import pytest
from support.cluster import until
from support.jobs import ending


def refuses(jobs, job, *actions):
    for action in actions:
        with pytest.raises(getattr(jobs.drmaa, f"{action.title()}InconsistentStateException"), match=job):
            jobs.control(job, action)
    return True


def test_hold_and_release(jobs):
    first = jobs.hold()
    job = jobs.submit(native=f"--dependency=afterok:{first}")
    assert (jobs.status(first), jobs.status(job)) == ("user_on_hold", "queued_active")
    assert refuses(jobs, job, "release", "suspend", "resume")
    jobs.control(job, "hold")
    assert jobs.status(job) == "user_on_hold"
    assert refuses(jobs, job, "suspend", "resume")
    jobs.control(job, "release")
    assert jobs.status(job) == "queued_active"
    jobs.control(first, "release")
    assert ending(jobs.wait(job)) == 0


def test_suspend_stops_the_job_and_resume_continues_it(jobs):
    job = jobs.start("(until [ -e go ]; do date +%N > tick; sleep 0.02; done); exit 4")
    assert refuses(jobs, job, "hold", "release", "resume")
    jobs.control(job, "suspend")
    assert jobs.status(job) == "user_suspended"
    assert refuses(jobs, job, "suspend", "hold")

    def is_still():
        before = Path("tick").stat().st_mtime_ns
        time.sleep(0.3)
        return Path("tick").stat().st_mtime_ns == before

    until(lambda: Path("tick").exists() and is_still())
    jobs.control(job, "resume")
    assert jobs.status(job) == "running"
    Path("go").touch()
    assert ending(jobs.wait(job)) == 4


def test_an_ended_job_can_only_be_terminated_which_changes_nothing(jobs):
    job = jobs.run().jobId
    assert refuses(jobs, job, "hold", "release", "suspend", "resume")
    jobs.control(job, "terminate")
    assert jobs.status(job) == "done"


def test_all_means_the_sessions_jobs_and_no_others(jobs):
    earlier = jobs.hold()
    jobs.reopen()
    jobs.control(jobs.session.JOB_IDS_SESSION_ALL, "terminate")
    ids = [jobs.hold(), *jobs.bulk(range(1, 4), native="--hold")]
    assert jobs.status(earlier) == "user_on_hold"
    with pytest.raises(jobs.drmaa.InternalException, match="cannot suspend 4 "):
        jobs.control(jobs.session.JOB_IDS_SESSION_ALL, "suspend")
    jobs.control(jobs.session.JOB_IDS_SESSION_ALL, "terminate")
    assert [jobs.status(job) for job in (*ids, earlier)] == ["failed"] * 4 + ["user_on_hold"]
    jobs.control(earlier, "terminate")


def test_start_time_delays_a_job(jobs):
    job = jobs.submit(startTime=time.strftime("%H:%M +00:00", time.gmtime(time.time() + 3600)))
    jobs.run()
    assert jobs.status(job) == "queued_active"


def test_dependencies(jobs):
    good, bad = jobs.hold("touch first"), jobs.hold("exit 1")
    after_good = jobs.submit("test -e first", f"-d afterok:{good}")
    after_bad = jobs.submit(native=f"-d afternotok:{bad},afterany:{good}")
    either = jobs.submit(native=f"-d afterok:{bad}?afterok:{good}")
    never = jobs.submit(native=f"-d afterok:{bad}")
    dropped = jobs.submit(native=f"-d afterok:{bad} --kill-on-invalid-dep=yes")
    for job in (good, bad):
        jobs.control(job, "release")
    assert [ending(jobs.wait(job)) for job in (after_good, after_bad, either, dropped)] == [0, 0, 0, "aborted"]
    assert jobs.status(never) == "queued_active"

import keyword
import time

from support.jobs import ending


def test_a_job_ends_as_its_command_did(jobs):
    expected = {"exit 0": 0, "exit 3": 3, "exit 128": 128, "exit 137": 137, "exit 255": 255}
    expected |= {"kill -USR2 $$": "SIGUSR2", "kill -KILL $$": "SIGKILL", "kill -PIPE $$": "SIGPIPE"}
    ids = {script: jobs.submit(script) for script in expected}
    jobs.session.synchronize(list(ids.values()), 60)
    assert [script for script, job in ids.items() if jobs.status(job) == "done"] == ["exit 0"]
    assert {script: ending(jobs.wait(job)) for script, job in ids.items()} == expected


def test_a_missing_program_fails(jobs):
    assert ending(jobs.run(remoteCommand="no-such-program", args=[])) == 127


def test_cancelled_before_it_ran_is_aborted(jobs):
    job = jobs.hold()
    jobs.control(job, "terminate")
    assert jobs.status(job) == "failed"
    info = jobs.wait(job, 0)
    assert (ending(info), info.resourceUsage["state"], info.resourceUsage["start_time"]) == (
        "aborted",
        "CANCELLED",
        "0",
    )


def test_cancelled_while_running_is_no_success_even_if_it_exits_cleanly(jobs):
    job = jobs.start(prelude="trap 'exit 0' TERM")
    jobs.control(job, "terminate")
    info = jobs.wait(job)
    assert (ending(info), info.resourceUsage["state"], jobs.status(job)) == ("SIGTERM", "CANCELLED", "failed")


def test_a_job_that_is_still_dying_has_not_ended(jobs):
    job = jobs.start(prelude="trap '' TERM")
    jobs.control(job, "terminate")
    assert jobs.status(job) == "running"
    assert ending(jobs.wait(job)) == "SIGKILL"


def test_a_stream_that_cannot_be_opened_aborts_the_job_with_a_reason(jobs):
    for job in (jobs.submit(inputPath=":absent"), jobs.submit(outputPath=":/proc/absent/out")):
        info = jobs.wait(job)
        assert (ending(info), info.hasCoreDump) == ("aborted", False)
        assert "could not be opened" in info.resourceUsage["reason"]


def test_a_deadline_that_can_no_longer_be_met_aborts_the_job(jobs):
    soon = time.strftime("%Y/%m/%d %H:%M:%S", time.localtime(time.time() + 65))
    job = jobs.hold(deadlineTime=soon, hardWallclockTimeLimit=b"60")
    time.sleep(6)
    jobs.control(job, "release")
    info = jobs.wait(job)
    assert (ending(info), info.resourceUsage["state"]) == ("aborted", "DEADLINE")


def test_resource_usage(jobs):
    before = int(time.time())
    usage = jobs.run("sleep 1", "-p main -A lab").resourceUsage
    assert (usage["state"], usage["queue"], usage["project"]) == ("COMPLETED", "main", "lab")
    assert before <= int(usage["submission_time"]) <= int(usage["start_time"]) < int(usage["end_time"]) <= time.time()
    assert 1 <= int(usage["walltime"]) <= 5
    assert usage["hosts"]
    assert all(usage[key].isdigit() for key in ("cpu", "mem", "vmem"))
    assert all(key.isidentifier() and not keyword.iskeyword(key) and key[0] != "_" for key in usage)

from pathlib import Path

import pytest
from support.jobs import ending

EXCLUSIVELY = "mkdir lock && sleep 0.2 && rmdir lock"


def test_each_task_has_its_own_id_files_and_outcome(jobs):
    for index in (1, 3, 5):
        Path(f"in{index}").mkdir()
    script = "echo $SLURM_ARRAY_TASK_ID $SLURM_ARRAY_TASK_COUNT ${PWD##*/}; exit $SLURM_ARRAY_TASK_ID"
    ids = jobs.bulk(range(1, 7, 2), script, workingDirectory="in$drmaa_incr_ph$", errorPath=":../e$drmaa_incr_ph$")
    parent = ids[0].partition("_")[0]
    assert ids == [f"{parent}_{index}" for index in (1, 3, 5)]
    assert [ending(jobs.wait(job)) for job in ids] == [1, 3, 5]
    assert Path(f"in3/slurm-{parent}_3.out").read_text() == "3 3 in3\n"
    assert Path("e5").exists()


def test_indices_past_the_clusters_limit(jobs):
    script = "echo $SLURM_ARRAY_TASK_ID $SLURM_ARRAY_TASK_MIN $SLURM_ARRAY_TASK_MAX $SLURM_ARRAY_TASK_COUNT >&2"
    Path("logs").mkdir()
    ids = jobs.bulk(range(998, 1006, 2), script, outputPath=":out/$drmaa_incr_ph$/log")
    far = jobs.bulk(range(2**31 - 1, 2**31), script, outputPath=":logs", jobName="far")
    assert [ending(jobs.wait(job)) for job in ids + far] == [0] * 5
    for index in range(998, 1006, 2):
        assert Path(f"out/{index}/log").read_text() == f"{index} 998 1004 4\n"
    assert Path(f"logs/far.o{far[0]}").read_text().split()[0] == str(2**31 - 1)


def test_a_throttle_holds_across_the_whole_bulk(jobs):
    ids = jobs.bulk(range(999, 1003), EXCLUSIVELY, "--array=%1")
    assert [ending(jobs.wait(job)) for job in ids] == [0] * 4


def test_cancelled_waiting_tasks_end_and_the_others_run(jobs):
    ids = jobs.bulk(range(1, 5), native="--hold")
    for job in ids[1:3]:
        jobs.control(job, "terminate")
    assert [jobs.status(job) for job in ids] == ["user_on_hold", "failed", "failed", "user_on_hold"]
    jobs.control(jobs.session.JOB_IDS_SESSION_ALL, "release")
    infos = [jobs.wait(job) for job in ids]
    assert [ending(info) for info in infos] == [0, "aborted", "aborted", 0]
    assert infos[1].resourceUsage["state"] == "CANCELLED"


def test_the_bare_id_stands_for_all_tasks(jobs):
    fails_once = jobs.submit("exit $((SLURM_ARRAY_TASK_ID == 2 ? 7 : 0))", "--array=0,2,9 --hold")
    fine = jobs.bulk(range(1, 3))[0].partition("_")[0]
    cancelled = jobs.bulk(range(1, 3), native="--hold")
    assert jobs.status(fails_once) == "user_on_hold"
    jobs.control(fails_once, "release")
    jobs.control(cancelled[0].partition("_")[0], "terminate")
    assert [ending(jobs.wait(job)) for job in (fails_once, fine, *cancelled)] == [7, 0, "aborted", "aborted"]
    jobs.reopen()
    assert [jobs.status(job) for job in (fails_once, fine, f"{fails_once}_9")] == ["failed", "done", "done"]


def test_an_array_is_suspended_by_its_bare_id(jobs):
    array = jobs.start(native="--array=1-2%1")
    jobs.control(f"{array}_2", "hold")
    jobs.control(array, "suspend")
    assert jobs.status(array) == jobs.status(f"{array}_1") == "user_suspended"


@pytest.mark.parametrize("bounds", [(5, 1, 1), (1, 5, 0), (-1, 5, 1), (1, 2**31 - 1, 1)])
def test_bad_bounds_are_refused(jobs, bounds):
    with pytest.raises(jobs.drmaa.InvalidArgumentException, match="bulk"):
        jobs.session.runBulkJobs(jobs.template(), *bounds)

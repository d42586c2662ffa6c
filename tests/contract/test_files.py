"""The working directory and the three streams."""

import os
from pathlib import Path

import pytest
from support.jobs import ending

BOTH = "echo out; echo err >&2"


def files():
    return {str(path): path.read_text() for path in Path().rglob("*") if path.is_file()}


def test_where_the_streams_go(jobs):
    Path("logs").mkdir()
    Path("given").write_text("input\n")
    default = jobs.submit(BOTH)
    joined = jobs.submit(BOTH, joinFiles=True, errorPath=":ignored")
    in_folder = jobs.submit(BOTH, jobName="a/b%j", outputPath=":logs", errorPath=":logs")
    in_new_folder = jobs.submit(BOTH, outputPath=":new/")
    numbered = jobs.submit(BOTH, outputPath=":by/%j/%x", jobName="name")
    jobs.submit(BOTH, outputPath="no-colon", errorPath="host:deep/er/err")
    jobs.submit(BOTH, outputPath=":same", errorPath=":$drmaa_wd_ph$/same")
    jobs.submit(BOTH, "-o native", outputPath=":overridden")
    jobs.submit("cat", inputPath=":given", outputPath=":copied")
    jobs.submit("cat", outputPath=":empty")
    jobs.session.synchronize([jobs.session.JOB_IDS_SESSION_ALL], 60)
    together = [f"slurm-{default}.out", f"slurm-{joined}.out", f"new/sh.o{in_new_folder}", f"by/{numbered}/name"]
    assert files() == {
        **dict.fromkeys([*together, "same", "native"], "out\nerr\n"),
        **dict.fromkeys([f"logs/a_b%j.o{in_folder}", "no-colon"], "out\n"),
        **dict.fromkeys([f"logs/a_b%j.e{in_folder}", "deep/er/err"], "err\n"),
        **dict.fromkeys(["given", "copied"], "input\n"),
        "empty": "",
    }


def test_awkward_names_stay_text(jobs):
    expected = {}
    for name in ("100%j", "back\\slash", "two\nlines", "a|b;c'd\" $e", "-dash"):
        Path(name).mkdir()
        folder = os.path.abspath(name)
        default = jobs.submit("pwd", workingDirectory=name)
        relative = jobs.submit("pwd", workingDirectory=name, outputPath=":relative-%j-5%", jobName=name)
        jobs.submit(
            'printf %s "$SLURM_JOB_NAME" >&2', outputPath=":/dev/null", errorPath=f":{folder}/err", jobName=name
        )
        expected |= dict.fromkeys([f"{name}/slurm-{default}.out", f"{name}/relative-{relative}-5%"], folder + "\n")
        expected[f"{name}/err"] = name
    jobs.session.synchronize([jobs.session.JOB_IDS_SESSION_ALL], 60)
    assert files() == expected


def test_home_placeholder(jobs):
    jobs.run("pwd", workingDirectory="$drmaa_hd_ph$", outputPath=":$drmaa_hd_ph$/out")
    assert (Path.home() / "out").read_text() == f"{Path.home()}\n"


def test_output_replaces_or_appends(jobs):
    for name in ("replaced", "appended"):
        Path(name).write_text("older and longer\n")
    ids = [jobs.submit("echo new", "-o replaced"), jobs.submit("echo new", "-o appended --open-mode=append")]
    jobs.session.synchronize(ids, 60)
    assert files() == {"replaced": "new\n", "appended": "older and longer\nnew\n"}


def test_a_missing_working_directory_is_refused_and_not_created(jobs):
    with pytest.raises(jobs.drmaa.InvalidAttributeValueException, match="absent"):
        jobs.submit(workingDirectory="absent", outputPath=":logs/out")
    assert not Path("absent").exists()


def test_a_job_whose_directory_has_gone_does_not_run_elsewhere(jobs):
    Path("fleeting").mkdir()
    job = jobs.hold(f"touch {os.getcwd()}/ran", workingDirectory="fleeting", outputPath=":/dev/null")
    Path("fleeting").rmdir()
    jobs.control(job, "release")
    assert ending(jobs.wait(job)) != 0
    assert not Path("ran").exists()

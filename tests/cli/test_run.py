import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from support.cluster import until
from support.command import cli, finish, start
from support.jobs import GATED


def test_run_shows_the_output_exits_with_the_code_and_leaves_nothing(contact):
    script = "echo cpus=$SLURM_CPUS_ON_NODE; echo aside >&2; exit 3"
    assert cli("run", "--contact", contact, "--native", "-n 2 -c 3", "--", "sh", "-c", script) == (
        3,
        "cpus=6\n",
        "aside\n",
    )
    assert os.listdir() == []


def test_run_shows_and_keeps_named_output_of_every_task(contact):
    result = cli(
        "run", "--contact", contact, "--native", "-a1-2 -o%N-%A-%j.log", "--", "printenv", "SLURM_ARRAY_TASK_ID"
    )
    assert (result[0], sorted(result[1].split()), len(os.listdir())) == (0, ["1", "2"], 2)


def test_run_says_how_a_job_died(contact):
    code, _, errors = cli("run", "--contact", contact, "--", "sh", "-c", "kill -USR1 $$")
    assert (code, errors.endswith("ended FAILED, SIGUSR1\n")) == (128 + signal.SIGUSR1, True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupting_run_cancels_the_job(contact, number):
    process = start(
        "run", "--contact", contact, "--", "sh", "-c", "echo so far; echo $$ > draft; mv draft pid; exec sleep 600"
    )
    until(Path("pid").exists)
    process.send_signal(number)
    code, output, errors = finish(process)
    assert (code, output, "cancelling job" in errors) == (128 + number, "so far\n", True)
    assert not Path("/proc", Path("pid").read_text().strip()).exists()


def test_a_refusal_is_a_message_and_leaves_nothing(contact):
    code, output, errors = cli("run", "--contact", contact, "--native", "--partiton=x", "--", "true")
    assert (code, output, os.listdir()) == (125, "", [])
    assert "--partition?" in errors
    assert "Traceback" not in errors


def test_output_comes_while_the_job_runs_and_a_closed_pipe_cancels_it(contact):
    script = f"echo $$ > pid; echo first; {GATED}; echo second; exec sleep 600"
    with start("run", "--contact", contact, "--", "sh", "-c", script) as process:
        assert process.stdout.readline() == "first\n"
        process.stdout.close()
        Path("go").touch()
        assert process.wait(60) == 141
    assert (Path("/proc", Path("pid").read_text().strip()).exists(), sorted(os.listdir())) == (False, ["go", "pid"])


def test_run_says_why_the_job_is_pending_and_when_it_starts(cluster):
    process = start("run", "--native", "--hold", "--", "sh", "-c", GATED)
    _, _, job, message = process.stderr.readline().split(" ", 3)
    assert message.startswith("is pending: JobHeldUser")
    cluster.run("scontrol", "release", job)
    assert any(f"job {job} has started on n" in line for line in process.stderr)
    Path("go").touch()
    assert finish(process)[0] == 0


@pytest.mark.parametrize(("mode", "kept"), [("truncate", "new\n"), ("append", "old output\nnew\n")])
def test_what_a_named_file_held_before_is_not_shown(mode, kept):
    Path("log").write_text("old output\n")
    native = f"-o log --open-mode={mode} --begin=now+1"
    assert cli("run", "--contact", "sim", "--native", native, "--", "echo", "new")[:2] == (0, "new\n")
    assert Path("log").read_text() == kept


def test_output_that_shows_late_is_waited_for():
    process = start("run", "--contact", "sim", "--native", "-o log", "--", "sh", "-c", "rm log; touch ended")
    until(Path("ended").exists)
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.5)
    Path("draft").write_text("late\n")
    Path("draft").rename("log")
    assert finish(process) == (0, "late\n", "")


def test_with_json_stdout_has_nothing_else():
    code, output, errors = cli("run", "--json", "--contact", "sim", "--", "sh", "-c", "echo hi; exit 2")
    assert (code, json.loads(output)["exit_code"], json.loads(output)["state"], errors) == (2, 2, "FAILED", "hi\n")


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_no_output_is_lost_when_writes_are_cut_short(monkeypatch, unbuffered):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    reader, writer = os.pipe()
    os.set_blocking(writer, False)  # so that each write takes only what the pipe has room for
    process = start("run", "--contact", "sim", "--", "head", "-c", "5000000", "/dev/zero", stdout=writer)
    os.close(writer)
    with open(reader, "rb") as output:
        assert (len(output.read()), finish(process)[0]) == (5_000_000, 0)


@pytest.mark.parametrize("padding", [0, 5000], ids=["from its start", "only in its middle"])
def test_a_file_that_starts_again_and_differs_is_shown_whole(contact, padding):
    first, second = (f"{'=' * padding}{word}{'=' * padding}\n" for word in ("first", "again"))
    script = f'printf %s "$1"; {GATED}; printf "%sand more\\n" "$2" > /dev/stdout'
    process = start("run", "--contact", contact, "--", "sh", "-c", script, "sh", first, second)
    assert process.stdout.readline() == first
    Path("go").touch()
    output = process.stdout.read()
    assert (finish(process)[0], output.endswith(f"{second}and more\n")) == (0, True)

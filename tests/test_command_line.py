import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.cluster import until


def start(*arguments):
    command = [sys.executable, "-m", "pydrmaa_slurm", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(process):
    output, errors = process.communicate(timeout=60)
    return process.returncode, output, errors


def cli(*arguments):
    return finish(start(*arguments))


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


def test_explain():
    code, output, _ = cli("explain", "-N 2 --ntasks-per-node=3 -c 2 -t 24:00")
    rows = [" ".join(line.split()) for line in output.splitlines()]
    assert code == 0
    assert {
        "time_limit 1440 minutes specification",
        "ntasks 6 derived",
        "min_cpus = 6 tasks x 2 CPUs per task = 12",
    } < {*rows}
    assert "--time=24:00 is read as 24:00:00: two fields are hours:minutes" in rows
    assert rows[-1].startswith("sbatch --parsable --job-name=COMMAND --nodes=2 --cpus-per-task=2 --ntasks-per-node=3")


@pytest.mark.parametrize("arguments", [["--json", "-n4"], ["-n", "4", "--json"], ["--json", "--", "--ntasks=4"]])
def test_explain_as_json(arguments):
    report = json.loads(cli("explain", *arguments)[1])
    assert (report["min_cpus"], report["fields"]["ntasks"]) == (4, {"value": 4, "origin": "specification"})


def test_explain_gives_the_command_that_is_really_run(slurm, wrap):
    wrap("sbatch", "real")
    native = "-H -J x --export=A=hush --cpu-bind=cores -o logs/"
    slurm.submit(native=native)
    output = cli("explain", "--json", native)[1]
    assert json.loads(output)["sbatch"][1:] == wrap.calls("sbatch")[0].split()[:-1]
    assert "hush" not in output


def test_exec_sets_an_engine_up(library):
    assert cli("library-path") == (0, f"{library}\n", "")
    engine = "import drmaa, sys\nwith drmaa.Session() as session: print(session.contact); sys.exit(4)"
    assert cli("exec", "--contact", "sim", "--", sys.executable, "-c", engine) == (4, "sim\n", "")
    assert cli("exec", "--", "no-such-engine")[0] == 127

"""--detach, status, wait and cancel, each in a process of its own."""

import json
from pathlib import Path

import pytest
from support.command import cli
from support.jobs import GATED


@pytest.fixture
def _on_a_cluster(contact, monkeypatch):
    monkeypatch.setenv("PYDRMAA_SLURM_CONTACT", contact)


pytestmark = [
    pytest.mark.usefixtures("_on_a_cluster"),
    pytest.mark.parametrize("contact", ["slurm", "rest"], indirect=True),
]


def test_a_detached_job_is_waited_for():
    job = cli("run", "--detach", "--", "sh", "-c", f"{GATED}; echo broken >&2; exit 3")[1].strip()
    code, output, _ = cli("wait", "--json", "--timeout", "0", job)
    assert (code, json.loads(output)[0]["exit_code"]) == (124, None)
    Path("go").touch()
    code, output, errors = cli("wait", job)
    assert (code, output.splitlines()[1].split()[:2], "exit code 3" in output) == (3, [job, "FAILED"], True)
    assert errors.endswith(f"slurm-{job}.out:\nbroken\n")
    assert cli("cancel", job) == (0, f"job {job} had already ended FAILED\n", "")


def test_arrays_and_unknown_ids():
    records = json.loads(cli("run", "--detach", "--json", "--native", "-H", "--each", "-", stdin="true\ntrue\n")[1])
    array = records[0]["id"].partition("_")[0]
    assert records[1] | {"stdout": 0, "stderr": 0} == {
        "line": 2, "command": "true", "id": f"{array}_1", "stdout": 0, "stderr": 0,
    }  # fmt: skip
    code, output, errors = cli("status", array, "99999999")
    assert (code, "2 pending, JobHeldUser" in output, errors) == (
        125,
        True,
        "pydrmaa-slurm: Slurm knows no job 99999999\n",
    )
    assert cli("wait", array, "99999999")[0] == 125
    assert json.loads(cli("cancel", "--json", array)[1]) == [{"id": array, "cancelled": True}]
    assert json.loads(cli("status", "--json", array)[1])[0]["state"] == "CANCELLED"


def test_waiting_for_an_array_names_the_task_that_failed(contact):
    array = cli("run", "--detach", "--each", "-", stdin="true\necho broken >&2; exit 5\ntrue\n")[1].strip()
    code, output, errors = cli("wait", array)
    assert (code, [line.split()[0] for line in output.splitlines()]) == (5, ["JOB", array, f"{array}_1"])
    assert errors.endswith(f"slurm-{array}_1.out:\nbroken\n")

"""`pydrmaa-slurm doctor`."""

import json
from pathlib import Path

import pytest
from support.command import cli


def doctor(*arguments):
    """Run the command, check what holds for every report, and return "LEVEL: TEXT" by subject."""
    code, output, errors = cli("doctor", "--json", *arguments)
    findings = {each["subject"]: each for each in json.loads(output)}
    assert errors == ""
    assert all(bool(each["fix"]) == (each["level"] != "ok") for each in findings.values())
    assert code == any(each["level"] == "problem" for each in findings.values())
    return {subject: f"{each['level']}: {each['text']}" for subject, each in findings.items()}


def test_a_sound_set_up(contact, library, monkeypatch):
    monkeypatch.setenv("DRMAA_LIBRARY_PATH", library)
    conf = Path.home() / ".slurm_drmaa.conf"
    conf.write_text('job_categories: { big: "-c 8" }')
    found = doctor("--contact", contact)
    assert found["backend"].startswith(f"ok: {contact} (from --contact): SLURM")
    assert found["controller"].startswith("ok")
    assert found["configuration"] == f"ok: read {conf}; job categories: big"
    assert found["import drmaa"] == f"ok: would load this package's {library}"


def test_each_fault_is_found_whatever_the_others(library, monkeypatch):
    monkeypatch.setenv("PATH", "/absent")
    monkeypatch.setenv("DRMAA_LIBRARY_PATH", "/absent.so")
    monkeypatch.setenv("SLURM_DRMAA_CONF", "/absent")
    assert [text.partition(":")[0] for text in doctor().values()] == ["problem"] * 3
    monkeypatch.setenv("DRMAA_LIBRARY_PATH", __file__)
    output = cli("doctor")[1]
    assert f"would load {__file__}, which is not" in output
    assert f"fix: export DRMAA_LIBRARY_PATH={library}\n" in output


@pytest.mark.cluster("forgetful")
def test_a_cluster_that_forgets_and_one_that_is_down(cluster, wrap):
    found = doctor()
    assert cluster.release in found["backend"]
    assert found["accounting"].startswith("warning: none")
    assert found["MinJobAge"].startswith("warning: the controller forgets a job 2 s after")
    wrap("squeue", "echo 'error: Unable to contact slurm controller (connect failure)' >&2; exit 1")
    assert doctor()["controller"].startswith("problem: error: Unable to contact")


@pytest.mark.cluster("recorded")
def test_accounting_that_answers_and_accounting_that_is_down(cluster, wrap):
    assert doctor()["accounting"] == "ok: answers"
    wrap("sacct", "echo 'sacct: error: Problem talking to the database: Connection refused' >&2; exit 1")
    assert doctor()["accounting"].startswith("problem: sacct: error")


def test_a_category_that_no_job_could_use_is_a_problem():
    (Path.home() / ".slurm_drmaa.conf").write_text('job_categories: { good: "-c 8", overnight: "--time=abc" }')
    finding = doctor("--contact", "sim")["configuration"]
    assert (finding.startswith("problem"), "overnight" in finding) == (True, True)

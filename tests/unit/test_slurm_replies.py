"""Replies in the forms of releases other than the installed one.

The files in replies/ were recorded from real clusters, with API v0.0.38, 40, 42 and 45, after the same four jobs.
"""

import json
from pathlib import Path

import pytest
from support.jobs import ending

from pydrmaa_slurm.backends.commands import sacct, squeue
from pydrmaa_slurm.backends.commands.process import CommandResult
from pydrmaa_slurm.backends.rest import accounting, records
from pydrmaa_slurm.model.job_id import JobId
from pydrmaa_slurm.model.outcome import drmaa_state, job_info
from pydrmaa_slurm.model.releases import Release

RECORDED = {path.stem: json.loads(path.read_text()) for path in sorted(Path(__file__).parent.glob("replies/*.json"))}
ENDS = {"1": 137, "2": "SIGUSR2", **{f"4_{task}": "aborted" for task in (1, 2, 3, 7)}}
HELD = {f"3_{task}": "user_on_hold" for task in (1, 2, 3, 7)}


def with_identity(release, program):
    """The tables were recorded without the last columns, which say who submitted each job."""
    table = RECORDED[release][program]
    if program == "squeue":
        return table.replace("\x1e\n", "|0|root|job.sh|/dev/null|job\x1e\n".replace("|", "\x1f"))
    return table.replace("\x1f\n", "|root|job|sbatch job.sh|\n".replace("|", "\x1f"))


def summary(statuses):
    return {job: ending(job_info(job, each)) if each.ended else drmaa_state(each) for job, each in statuses.items()}


@pytest.mark.parametrize("release", RECORDED)
def test_squeue_and_slurmrestd_tell_the_same(release, mocker):
    mocker.patch.object(squeue, "run", return_value=CommandResult("squeue", 0, with_identity(release, "squeue"), ""))
    found = map(records.read_record, RECORDED[release]["controller"])
    statuses = {JobId.of(record.number, task): record.status for record in found for task in record.tasks}
    assert summary(statuses) == ENDS | HELD
    assert squeue.listing([], None).statuses == statuses


@pytest.mark.parametrize("release", [release for release in RECORDED if "accounting" in RECORDED[release]])
def test_accounting_through_sacct_and_slurmrestd(release, mocker):
    mocker.patch.object(sacct.shutil, "which")
    mocker.patch.object(sacct, "run", return_value=CommandResult("sacct", 0, with_identity(release, "sacct"), ""))
    by_sacct = sacct.statuses([JobId("1")], Release.parse(release), 1)
    by_rest = accounting.read_statuses(RECORDED[release]["accounting"])
    assert summary(by_sacct) == ENDS | {"1": 137 if release >= "25.11" else 9}
    assert summary(by_rest) == ENDS | {"1": 137 if release >= "23.11" else "aborted"}
    assert ("exit code" in by_rest["1"].reason) == (release < "23.11")
    assert by_rest["2"].walltime == by_sacct["2"].walltime >= 2
    assert by_rest["2"].usage.memory_bytes == by_sacct["2"].usage.memory_bytes > 0


@pytest.mark.parametrize(
    ("state", "old", "new", "means"),
    [
        ("COMPLETED", "0", "0:0", 0),
        ("COMPLETED", "256", "1:0", 1),
        ("FAILED", "35072", "137:0", 137),
        ("FAILED", "139", "0:11", "SIGSEGV"),
        ("FAILED", "36", "0:36", "SIGRTMIN+2"),
        ("FAILED", "4021", "0:53", "aborted"),
        ("FAILED", "-2", "", "aborted"),
        ("OUT_OF_MEMORY", "253", "0:125", "SIGKILL"),
        ("TIMEOUT", "0", "0:0", "SIGTERM"),
        ("BOOT_FAIL", "1", "0:1", "aborted"),
    ],
)
def test_both_of_squeues_exit_code_forms(state, old, new, means):
    for code in (old, new):
        status = squeue.read_status(
            f"{state}|{code}|1|n1|main|(null)|10|11|93795|1-02:03:04|a!b|0|root|x|y|z".replace("|", "\x1f").replace(
                "!", "|"
            )
        )
        assert (ending(job_info("1", status)), status.walltime, status.reason) == (means, 93784, "a|b")


@pytest.mark.parametrize(("release", "doubted"), [("25.05.8", True), ("25.11.0", False)])
def test_sacct_is_doubted_only_in_releases_that_fold_exit_codes(release, doubted):
    rows = ["7|FAILED|9:0|n1|main|lab|10|11|12|1|1-00:00:01||", "7.batch|FAILED|9:0|n1||lab|11|11|12|1|00:01.5|2K|3M"]
    status = sacct.read_statuses(
        (f"{row}|root|job|".replace("|", "\x1f") for row in rows), "far", Release.parse(release)
    )["7.far"]
    assert (status.exit_code, "137" in status.reason) == (9, doubted)
    assert (status.usage.cpu_seconds, status.usage.memory_bytes, status.usage.virtual_memory_bytes) == (
        86401,
        2048,
        3 << 20,
    )

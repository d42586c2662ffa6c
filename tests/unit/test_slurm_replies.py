"""Replies in the forms of releases other than the installed one."""

import pytest
from support.jobs import ending

from pydrmaa_slurm.backends.slurm import sacct, squeue
from pydrmaa_slurm.model.outcome import job_info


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
            f"{state}|{code}|1|n1|main|(null)|10|11|93795|1-02:03:04|a|b".replace("|", "\x1f", 10)
        )
        assert (ending(job_info("1", status)), status.walltime, status.reason) == (means, 93784, "a|b")


@pytest.mark.parametrize(("release", "doubted"), [("25.05.8", True), ("25.11.0", False)])
def test_sacct_is_doubted_only_in_releases_that_fold_exit_codes(release, doubted):
    rows = ["7|FAILED|9:0|n1|main|lab|10|11|12|1|1-00:00:01||", "7.batch|FAILED|9:0|n1||lab|11|11|12|1|00:01.5|2K|3M"]
    status = sacct.read_statuses((row.replace("|", "\x1f") for row in rows), "far", release)["7.far"]
    assert (status.exit_code, "137" in status.reason) == (9, doubted)
    assert (status.usage.cpu_seconds, status.usage.memory_bytes, status.usage.virtual_memory_bytes) == (
        86401,
        2048,
        3 << 20,
    )

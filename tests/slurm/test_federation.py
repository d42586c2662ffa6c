"""Jobs that run on a sibling of the cluster to which they were submitted."""

from pathlib import Path

import pytest
from support.cluster import until
from support.jobs import GATED, ending

pytestmark = pytest.mark.cluster("origin")


@pytest.fixture(scope="module", autouse=True)
def sibling(clusters):
    origin, sibling = clusters("origin"), clusters("sibling")
    origin.run("scontrol", "update", "nodename=n[1-3]", "state=drain", "reason=full")
    origin.run("sacctmgr", "--immediate", "add", "federation", "both", "clusters=origin,sibling")
    until(lambda: all("Sibling" in each.run("scontrol", "show", "federation") for each in (origin, sibling)))
    return sibling


def test_a_job_on_a_sibling_runs_and_ends(slurm, sibling):
    good, bad = slurm.start(), slurm.start(f"{GATED}; exit 3")
    assert sibling.run("squeue", "-h", "--local", "-o", "%T").split() == ["RUNNING"] * 2
    Path("go").touch()
    assert [ending(slurm.wait(job)) for job in (good, bad)] == [0, 3]


def test_a_new_session_follows_and_cancels_jobs_on_a_sibling(real, cluster, sibling):
    # With sbatch, because Slurm does not pass a job that came with a token on to the siblings.
    good, cancelled = cluster.sbatch(GATED, f"--chdir={Path.cwd()}"), cluster.sbatch("sleep 600")
    until(lambda: sibling.run("squeue", "-h", "--local", "-o", "%T").split() == ["RUNNING"] * 2)
    real.until(good, "running")
    real.control(cancelled, "terminate")
    Path("go").touch()
    assert ending(real.wait(good)) == 0
    # If the origin has yet to hear that the job started, the sibling kills it outright and records it as FAILED.
    assert real.wait(cancelled).resourceUsage["state"] in ("CANCELLED", "FAILED")


def test_the_outcome_of_a_purged_job_comes_from_the_siblings_accounting(real, cluster, sibling):
    job = cluster.sbatch("true")
    until(lambda: "COMPLETED" in sibling.run("sacct", "-X", "-j", job))
    until(lambda: not cluster.run("squeue", "-h", "--sibling", "-t", "all", "-j", job, check=False), 90)
    assert ending(real.wait(job)) == 0

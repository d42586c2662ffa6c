"""What is inferred from Slurm's records."""

import pytest

from pydrmaa_slurm.backends.commands import sacct
from pydrmaa_slurm.backends.rest.min_job_age import MinJobAgeEstimate
from pydrmaa_slurm.model.job_id import JobId
from pydrmaa_slurm.model.releases import Release
from pydrmaa_slurm.slurm.job_ids import canonical
from pydrmaa_slurm.slurm.submit_line import array_size


@pytest.mark.parametrize(
    ("line", "size"),
    [
        ("sbatch --array=0-9%2 job.sh", 10),
        ("/usr/bin/sbatch -J name --array 1,3,7 --hold job.sh", 3),
        ("sbatch -Ha1-9:4 job.sh", 3),
        ("sbatch -a 1-2 -a 1-3 --wrap=ls -a 1-9", 3),
        ("sbatch job.sh -a 1-9", 0),
        ("sbatch -J -a job.sh", 0),
        ("sbatch --wrap echo one two -a 1-9", 9),
        ("sbatch -J two words --array=0-2 job.sh", 3),
        ("sbatch --wrap ls -a", 0),
        ("sbatch --array=nonsense job.sh", 0),
        ("", 0),
    ],
)
def test_the_size_of_an_array_in_a_submit_line(line, size):
    assert array_size(line) == size


def record(number, submitted, ended=0):
    state = "CANCELLED" if ended else "PENDING"
    ids = {"job_id": number, "array_job_id": 0, "het_job_id": 0}
    return ids | {"job_state": state, "submit_time": submitted, "end_time": ended}


def test_min_job_age_is_learnt_only_from_jobs_that_outlast_a_purge():
    ended_while_suspended, kept, newest = record(1, 100, ended=200), record(2, 100, ended=4900), record(3, 5000)
    estimate = MinJobAgeEstimate()
    estimate.add_listing([ended_while_suspended, kept, newest], now=0)
    estimate.add_listing([ended_while_suspended, kept, newest], now=30)
    assert estimate.seconds == 2
    estimate.add_listing([kept, newest], now=130)
    assert estimate.seconds == 100


def test_the_components_of_a_heterogeneous_job_go_by_their_own_numbers():
    rows = [f"19+{offset}|COMPLETED|0:0|n1|main|lab|10|11|12|1|00:01|||root|job|" for offset in range(2)]
    found = sacct.read_statuses([row.replace("|", "\x1f") for row in rows], None, Release.parse("24.11"))
    assert list(found) == ["19", "20"]


def test_a_federated_job_has_one_id_on_every_cluster():
    assert [canonical(JobId(text)) for text in ("67108900.beta", "5.beta")] == ["67108900", "5.beta"]

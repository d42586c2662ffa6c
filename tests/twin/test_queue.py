"""Priority, backfill and the reasons of pending jobs."""

import pytest

from pydrmaa_slurm.testing import START


@pytest.fixture
def queue(twin):
    """Submits jobs that take their whole time limit, or else ten days."""

    def submit(*natives, lines=""):
        submit.jobs = jobs = twin(lines)
        jobs.cluster.script(duration=864_000)
        return jobs.cluster, [jobs.submit(native=native) for native in natives]

    return submit


def starts(cluster, ids):
    """In minutes."""
    cluster.run()
    return [(cluster.status(job).start_time - START) // 60 for job in ids]


@pytest.mark.parametrize(
    ("natives", "minutes"),
    [
        (["-n 16 -t 10", "-n 24 -t 10", "-n 8 -t 11", "-n 8 -t 10"], [0, 10, 20, 0]),
        (["-w n1 -n 4 -t 10", "-w n1 -n 2 -t 99", "-w n1 -c 6 -t 5", "-w n1 -c 2 -t 50"], [0, 0, 10, 15]),
        (["-n 16 -t 10", "-N 1 -n 8 -w n1 -t 10", "-n 8 -t 99"], [0, 10, 0]),
        (["-n 16", "-n 24 -t 10", "-n 8 -t 10"], [0, 14400, 0]),
        (["-n 24 -t 1", "-n 24 -t 1 --nice=5", "-n 24 -t 1", "-n 24 -t 1 -p urgent"], [0, 3, 2, 1]),
        (["-L solver:2 -t 5", "-L solver -t 5", "-t 5"], [0, 5, 0]),
        (["--mem=40G -w n1 -t 5", "--mem=40G -w n1 -t 5"], [0, 5]),
        (["--gpus=8 -t 5", "--gpus=1 -t 5", "--exclusive -C intel -t 5"], [0, 5, 5]),
        (["-t 5 -b now+120", "-t 5 -d after:1+4", "-t 5 -d afternotok:1"], [2, 6, 7]),
    ],
)
def test_when_jobs_start(queue, natives, minutes):
    assert starts(*queue(*natives)) == minutes


def test_without_backfill_nothing_overtakes(queue):
    natives = ("-n 16 -t 10", "-n 24 -t 10", "-n 8 -t 5")
    assert starts(*queue(*natives, lines="SchedulerType=sched/builtin")) == [0, 10, 20]


def test_a_wide_job_is_not_starved_on_a_large_busy_cluster(queue):
    lines = "NodeName=c[001-100]\nPartitionName=big Nodes=c[001-100]"
    narrow = [f"-p big -c 2 -t {10 + index % 7}" for index in range(800)]
    cluster, ids = queue(*narrow[:400], "-p big -N 90 --exclusive -t 5", *narrow[400:], "-p big -t 1", lines=lines)
    minutes = starts(cluster, ids)
    assert (minutes[400], minutes[-1]) == (16, 10)


def test_a_job_runs_in_whichever_of_its_partitions_has_room(queue):
    lines = "PartitionName=a Nodes=n1 MaxCPUsPerNode=4\nPartitionName=b Nodes=n2"
    cluster, ids = queue("-p a,b -n 3", "-p a,b -n 3", "-p short,a -t 60", lines=lines)
    assert [cluster.status(job).partition for job in ids] == ["a", "b", "a"]


def test_reasons(queue):
    reasons = {
        "-n 20 -t 10 -L solver:2": "",
        "-L solver": "Licenses",
        "-n 24": "Resources",
        "-n 8": "Priority",
        "-H": "JobHeldUser",
        "-b now+60": "BeginTime",
        "-d afterok:1": "Dependency",
        "-p short -t 31": "PartitionTimeLimit",
        "-N 4": "PartitionNodeLimit",
        "-n 25": "PartitionConfig",
        "--mem=65G": "MaxMemPerLimit",
        "-p closed": "PartitionDown",
        "-p broken": "ReqNodeNotAvail, UnavailableNodes:n4",
    }
    lines = "MaxMemPerNode=64000\nNodeName=n4 State=DOWN\n"
    lines += "PartitionName=broken Nodes=n4\nPartitionName=closed Nodes=n1 State=DOWN"
    cluster, ids = queue(*reasons, "-a 1-2%1 -t 1", lines=lines)
    assert dict(zip(reasons, (cluster.status(job).reason for job in ids), strict=False)) == reasons
    assert cluster.status(f"{ids[-1]}_2").reason == "JobArrayTaskLimit"
    cluster.advance(600)
    assert cluster.status(ids[6]).reason == "DependencyNeverSatisfied"


def test_a_reservation_keeps_its_nodes_for_its_time(queue):
    cluster, _ = queue()
    cluster.reserve("class", "n[1-2]", begin=600, duration=600)
    ids = [queue.jobs.submit(native=native) for native in ("-w n1 -t 11", "-w n2 -t 10", "--reservation=class -N 2")]
    assert [cluster.status(job).reason[:15] for job in ids] == ["ReqNodeNotAvail", "", "Reservation"]
    assert starts(cluster, ids) == [20, 0, 10]
    assert (cluster.status(ids[2]).state, cluster.status(ids[2]).walltime) == ("TIMEOUT", 600)

"""What a job gets, and that nothing is handed out twice."""

import json
import random
from collections import Counter
from contextlib import closing, suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import differential
from support.twins import SITE, write_conf

import pydrmaa_slurm as drmaa
from pydrmaa_slurm.cli import main
from pydrmaa_slurm.client.client import Client
from pydrmaa_slurm.testing import SimCluster
from pydrmaa_slurm.twin.allocating.usable import Use, usable_cpus
from pydrmaa_slurm.twin.cluster import Consumable, Memory, Shape
from pydrmaa_slurm.twin.demand import Tasks

NODE = Shape(sockets=2, cores=4, threads=2, memory=8000)


@pytest.mark.parametrize(
    ("unit", "busy", "tasks", "cpus"),
    [
        ("core", (0, 0), Tasks(), 16),
        ("core", (1, 0), Tasks(), 14),
        ("cpu", (1, 0), Tasks(), 14),
        ("socket", (1, 0), Tasks(), 8),
        ("socket", (1, 1), Tasks(), 0),
        ("core", (0, 0), Tasks(per_core=1), 8),
        ("core", (0, 0), Tasks(per_core=1, cpus_per_task=3), 12),
        ("core", (0, 0), Tasks(threads_per_core=1), 8),
        ("core", (0, 0), Tasks(per_socket=1, cpus_per_task=4), 8),
        ("core", (2, 0), Tasks(min_cores=3), 8),
        ("core", (2, 0), Tasks(min_cores=3, min_sockets=2), 0),
        ("core", (3, 3), Tasks(per_node=5), 0),
        ("core", (1, 0), Tasks(whole_node=True), 0),
        ("core", (0, 0), Tasks(memory=Memory(1000, per_cpu=True)), 6),
        ("cpu", (0, 0), Tasks(memory=Memory(1000, per_cpu=True)), 7),
        ("cpu", (0, 0), Tasks(memory=Memory(1000, per_cpu=True), cpus_per_task=4), 4),
        ("core", (0, 0), Tasks(memory=Memory(7000)), 16),
        ("core", (0, 0), Tasks(memory=Memory(7001)), 0),
    ],
)
def test_usable_cpus(unit, busy, tasks, cpus):
    assert usable_cpus(NODE, Use(busy, memory=1000), Consumable(unit, memory=True), tasks).cpus == cpus


@pytest.mark.parametrize(
    ("native", "lines", "nodes"),
    [
        ("--gres=gpu:p40:2", "", {"n2": (1, (2, 3))}),
        ("--gres=gpu:K80:1,gpu:p40:1", "", {"n2": (1, (0, 2))}),
        ("--gpus=6 -n 2", "", {"n1": (1, (0, 1, 2, 3)), "n2": (1, (0, 1))}),
        ("-n 4 --ntasks-per-gpu=2", "", {"n1": (4, (0, 1))}),
        ("--exclusive -w n2", "", {"n2": (8, (0, 1, 2, 3))}),
        ("-N 2 -C [intel*1&amd*1]", "", {"n1": (1, ()), "n3": (1, ())}),
        ("-c 3 --gpus-per-socket=1 --sockets-per-node=2", "", {"n1": (3, (0,))}),
        ("--prefer=amd", "", {"n3": (1, ())}),
        ("-n 3 --spread-job", "", {"n1": (1, ()), "n2": (1, ()), "n3": (1, ())}),
        ("-N 1-3 --use-min-nodes", "", {"n1": (1, ())}),
        ("-p all", "NodeName=n4 Weight=0\nPartitionName=all Nodes=ALL", {"n4": (1, ())}),
        ("-p off", "PartitionName=off State=DRAIN Alternate=on\nPartitionName=on Nodes=n3", {"n3": (1, ())}),
        ("-p lean --mem=3500", "PartitionName=lean Nodes=n3 MaxMemPerCPU=1000", {"n3": (4, ())}),
        ("-n 1", "SelectType=select/linear", {"n1": (8, ())}),
    ],
)
def test_what_a_job_gets(twin, native, lines, nodes):
    jobs = twin(lines)
    jobs.cluster.script(duration=1)
    assert {each.node: (each.cpus, each.gpus) for each in jobs.cluster.allocation(jobs.submit(native=native))} == nodes


@pytest.mark.parametrize(
    ("native", "lines", "words"),
    [
        ("-c 9", "", "needs 9 CPUs on a node.*\n.*node configuration is not available"),
        ("--mem=65000", "", "needs 65000 MiB on a node"),
        ("--gpus=9", "", "needs 9 of gpu, and partition main has 8"),
        ("--gres=fpga", "", "Invalid generic resource"),
        ("-C fast", "", "no node has the feature fast"),
        ("-N 2 --prefer=amd", "", "needs 2 of the nodes"),
        ("-w n9", "", "Invalid node name"),
        ("-p nowhere", "", "Invalid partition name"),
        ("-L solver:3", "", "Invalid license"),
        ("--reservation=r", "", "reservation is invalid"),
        ("--array=1001", "", "Invalid job array"),
        ("-p short -t 31", "EnforcePartLimits=ALL", "at most 30 minutes"),
        ("-N 4", "EnforcePartLimits=ANY", "Node count specification invalid"),
        ("--mem=2000", "MaxMemPerNode=1000 EnforcePartLimits=ALL", "Memory required by task"),
        ("-p r", "PartitionName=r Nodes=n1 ReqResv=YES", "permission denied"),
    ],
)
def test_a_refusal_has_slurms_words_and_the_cause(twin, native, lines, words):
    jobs = twin(lines)
    for _ in range(2):
        with pytest.raises(drmaa.DeniedByDrmException, match=words):
            jobs.submit(native=native)
    assert jobs.cluster.submitted == []


@settings(max_examples=25)
@given(st.sampled_from(differential.KINDS), st.sampled_from((3, 40)), st.integers(0, 10**6))
def test_no_cpu_gpu_megabyte_or_licence_is_allocated_twice(kind, size, seed):
    select, shape = kind
    conf = write_conf(
        f"SelectTypeParameters={select}\nDefMemPerCPU=100\nGresTypes=gpu\nNodeName=DEFAULT {differential.NODES[shape]}",
        f"NodeName=n[1-2] Gres=gpu:k80:4 Features=intel,ib\nNodeName=n[3-{size}] Gres=gpu:k80:1,gpu:p40:2 Features=amd",
        "PartitionName=main Nodes=ALL Default=YES",
        *differential.LINES,
    )
    rng = random.Random(seed)
    ids = {}
    with SimCluster(conf, seed=seed) as cluster, closing(Client(cluster.contact)) as client:
        cluster.script(duration=(1, 4000))
        for native in differential.requests(seed, 20 + 2 * size):
            with suppress(drmaa.DeniedByDrmException):
                native = f"-t {rng.randint(1, 60)} {native}"
                ids[client.run_job(drmaa.JobTemplate(remoteCommand="true", nativeSpecification=native))] = native
            if ids and rng.random() < 0.2:
                client.control(rng.choice(list(ids)), "terminate")
            cluster.advance(rng.choice((0, 0, 100)))
            held = {job: cluster.allocation(job) for job in ids}
            shares = [share for each in held.values() for share in each]
            devices = [(share.node, part, one) for share in shares for part in (2, 3) for one in share[part]]
            memory = sum((Counter({share.node: share.memory}) for share in shares), Counter())
            assert len(devices) == len(set(devices))
            assert max(memory.values(), default=0) <= (64000 if shape == "plain" else 48000)
            assert all(0 < share.cpus <= len(share.cores) * (1 if shape == "plain" else 2) for share in shares)
            assert sum("solver" in ids[job] for job, each in held.items() if each) <= 1
        cluster.run()
        left = {cluster.status(job).reason for job in ids if not cluster.status(job).ended}
        assert "Priority" not in left


def test_explain_draws_where_the_job_would_land(capfd):
    contact = f"--contact=sim:{write_conf(SITE)}"
    assert main(["explain", contact, "-n 3 -c 2 --gres=gpu:p40:1"]) == 0
    assert "n2  [####][##..] GPUs ..#.  6 CPUs, 600 MiB, GPU 2\n" in capfd.readouterr().out
    assert main(["explain", contact, "--json", "-p short -t 45"]) == 1
    landing = json.loads(capfd.readouterr().out)["landing"]
    assert (landing["verdict"], landing["reason"]) == ("never starts", "PartitionTimeLimit")
    assert main(["explain", contact, "-c 9"]) == 1
    assert "it needs 9 CPUs on a node" in capfd.readouterr().out


def test_explain_knows_what_is_running(twin):
    jobs = twin()
    jobs.cluster.script(duration=1)
    jobs.submit(native="-w n1 -c 7")
    small, large = (drmaa.explain(f"-w n1 -c {cpus}", contact=jobs.contact).landing for cpus in (1, 2))
    assert (small.picture[0][:16], small.verdict, large.verdict) == ("n1  [oooo][ooo#]", "starts", "waits")

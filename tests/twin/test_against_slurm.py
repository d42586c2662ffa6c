"""The twin beside the real cluster whose slurm.conf it reads."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from support import differential
from support.cluster import Cluster, until
from support.jobs import GATED, Jobs, need

import pydrmaa_slurm

REQUESTS = 30  # for each of twelve kinds of cluster


@contextmanager
def running(site, munge, monkeypatch, name, **options):
    with closing(Cluster(site / name)) as cluster:
        cluster.open(munge, PreemptType=None, PreemptMode=None, **options)
        monkeypatch.setenv("SLURM_CONF", str(cluster.conf))
        yield cluster


def on_both(cluster, scenario):
    results = []
    for contact in ("slurm", f"sim:{cluster.conf}"):
        with Jobs(pydrmaa_slurm, contact) as jobs:
            results.append(scenario(jobs))
    return results


def test_generated_requests_get_the_same_nodes_cores_memory_and_gpus(site, munge, tmp_path):
    differences = []
    total = 0
    for conf, natives, real in differential.slurms_outcomes(site, munge, "suite", REQUESTS):
        for native, want, got in zip(natives, real, differential.on_twin(conf, natives, tmp_path), strict=True):
            total += 1
            if not differential.agree(want, got):
                differences.append(f"{conf.parent.name}: {native}\n  slurm: {want}\n  twin:  {got}")
    assert total >= 300
    assert len(differences) <= 0.02 * total, "\n".join(differences)


def test_each_way_of_asking_for_gpus_brings_its_cpus(cluster):
    ways = ("--gpus=1", "--gpus-per-node=1 -N 1", "--gpus-per-task=1 -n 1")
    cases = {f"{way} --cpus-per-gpu={cpus}": f"1 {cpus} 0" for way in ways for cpus in (1, 2, 4, 8)}
    cases["--gpus=2 --cpus-per-gpu=8"] = "2 16 0"
    script = (
        "echo $(scontrol show job $SLURM_JOB_ID | grep -oP 'Num(Nodes|CPUs)=\\K\\d+') ${CUDA_VISIBLE_DEVICES/[0-3]/0}"
    )

    def scenario(jobs):
        def run(index, native):
            jobs.run(remoteCommand="bash", args=["-c", script], nativeSpecification=native, outputPath=f":{index}")
            return Path(str(index)).read_text().strip()

        with ThreadPoolExecutor(len(cases)) as pool:
            return dict(zip(cases, pool.map(run, range(len(cases)), cases), strict=True))

    assert on_both(cluster, scenario) == [cases, cases]


def test_a_busy_cluster_places_and_queues_alike(cluster):
    natives = ["-n 3", "-c 6", "--gres=gpu:3 -c 2", "--gpus=2", "-N 2 --mem=40G", "-w n3 -c 3", "-c 8", "-c 8"]
    report = "scontrol -d show job $SLURM_JOB_ID | grep -oE 'Nodes=n.*CPU_IDs.*' > draft$0; mv draft$0 $0; "

    def scenario(jobs):
        seen = []
        client = pydrmaa_slurm.session.active()
        for index, native in enumerate(natives):
            path = Path(f"{jobs.contact[:3]}{index}")
            job = jobs.submit(native=native, args=["-c", report + GATED, path.name])

            def outcome(job=job, path=path):
                if path.exists():
                    return path.read_text()
                return client.backend.query([client.tracker.get(job).id])[job].reason

            seen.append(until(outcome))
        return seen

    real, twin = on_both(cluster, scenario)
    assert twin == real
    assert real[-1] == "Priority"


def test_steps_have_the_same_tasks(cluster):
    names = "PROCID LOCALID NODEID NTASKS STEP_TASKS_PER_NODE STEP_NODELIST STEP_ID"
    report = "echo $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES " + " ".join(f"$SLURM_{name}" for name in names.split())
    steps = ["", "-n3 -m cyclic", "-N1 -n2", "-n2 -c2", "-n1 -N1 -w n2", "-n11 -O -l", "-n2 --gpus-per-task=1", "-n20"]
    steps += ["-n1 -N1 --gres=gpu:1", "-n1 -N1 --gres=none"]
    script = "".join(f"srun {step} sh -c '{report}' 2>/dev/null | sort; echo;" for step in steps)
    script += "srun sh -c 'exit $SLURM_PROCID' 2>/dev/null; echo $?; scontrol show hostnames"
    real, twin = on_both(cluster, lambda jobs: jobs.output(script, "-N2 -n5 -c2 --gres=gpu:2"))
    assert twin == real
    assert real.endswith("4\nn1\nn2\n")


def test_binding_on_a_node_shaped_like_this_machine(site, munge, monkeypatch):
    hardware = subprocess.run(["slurmd", "-C"], capture_output=True, text=True, check=True).stdout
    shape = dict(re.findall(r"(SocketsPerBoard|CoresPerSocket|ThreadsPerCore|CPUs)=(\d+)", hardware))
    if int(shape["CPUs"]) != len(os.sched_getaffinity(0)) or (shape["ThreadsPerCore"] != "1" and shape["CPUs"] != "2"):
        need("this machine's CPUs are not all ours, or are not numbered core by core")
    kinds = ["none", "rank", "map_cpu:1,0", "map_cpu:1", "map_cpu:0*2", "map_cpu:999", "mask_cpu:0x2", "mask_cpu:3,1"]
    kinds += ["rank_ldom", "map_ldom:0", "mask_ldom:1", "sockets", "cores", "threads", "ldoms"]
    steps = ["", "--cpu-bind=v", "--cpu-bind=cores", "-n3 -O --cpu-bind=v,map_cpu:1,0", "-n1 -c1 --cpu-bind=v,none"]
    steps += [f"--cpu-bind=verbose,{kind}" for kind in kinds]
    steps += [f"-n1 --mem-bind=v,{kind}" for kind in ("none", "local", "p,local", "rank", "map_mem:0", "mask_mem:1")]
    report = "echo $SLURM_LOCALID $(grep Cpus_allowed: /proc/self/status) $(env | grep ^SLURM_..._BIND | sort)"
    tidy = r"grep -E '^[0-9]|bind.*mask 0x|outside' | sed -E 's/\[[0-9]+\]//; s/^(mem-bind.* - )[^,]*/\1/' | sort"
    script = "".join(f"echo '{step}'; srun {step} sh -c '{report}' 2>&1 | {tidy};" for step in steps)
    node = " ".join(f"{key}={value}" for key, value in shape.items()) + " RealMemory=1000"
    with running(site, munge, monkeypatch, "affinity", node=node, TaskPlugin="task/affinity") as cluster:
        real, twin = on_both(cluster, lambda jobs: jobs.output(script, "-N1 -n2 --exclusive"))
    assert twin.splitlines() == real.splitlines()
    assert "cpu-bind=MAP  - n1, task  0  0 : mask 0x2 set" in real


@pytest.mark.parametrize("comment", ["greet", "echo"])
def test_the_sites_lua_script_is_run(cluster, caplog, comment):
    def scenario(jobs):
        caplog.clear()
        try:
            jobs.hold(native=f"--comment={comment} -n 3 -c 2 --mem=1G")
        except pydrmaa_slurm.DeniedByDrmException as refusal:
            return refusal.text
        return "welcome from the site" in caplog.text

    real, twin = on_both(cluster, scenario)
    assert twin == real
    assert real is True or "received min_cpus=6" in real

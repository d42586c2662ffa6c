"""Generated requests, each run alone on an idle cluster and on its twin."""

import random
import re
import shlex
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import product

import pydrmaa_slurm as drmaa
from pydrmaa_slurm.client.client import Client
from pydrmaa_slurm.testing import SimCluster

from .cluster import Cluster, until

NODES = {
    "plain": "Sockets=2 CoresPerSocket=4 ThreadsPerCore=1 RealMemory=64000",
    "threaded": "Sockets=2 CoresPerSocket=3 ThreadsPerCore=2 RealMemory=48000",
}
KINDS = list(product(("CR_CPU_Memory", "CR_Core_Memory", "CR_Socket_Memory", "CR_CPU", "CR_Core", "CR_Socket"), NODES))
LINES = [
    "Licenses=solver:2",
    "PartitionName=small Nodes=n[2-3] MaxTime=30 MaxNodes=1 MaxCPUsPerNode=6",
    "PartitionName=whole Nodes=n[1-3] OverSubscribe=EXCLUSIVE DefMemPerNode=3000",
    "PartitionName=lean Nodes=n[1-3] DefMemPerCPU=1000 MaxMemPerCPU=4000 DefCPUPerGPU=2",
]
VARIABLES = """JOB_NUM_NODES JOB_CPUS_PER_NODE TASKS_PER_NODE NTASKS CPUS_PER_TASK MEM_PER_NODE MEM_PER_CPU GPUS_ON_NODE
    JOB_PARTITION CPUS_ON_NODE JOB_NODELIST""".split()  # noqa: SIM905
REPORT = (
    "echo " + " ".join(f"{name}=$SLURM_{name}" for name in VARIABLES) + " CUDA=$CUDA_VISIBLE_DEVICES;"
    "scontrol -d show job $SLURM_JOB_ID | grep -oE 'NumCPUs=[0-9]+|CPU_IDs=[^ ]+ Mem=[0-9]+' | uniq; echo end"
)


def requests(seed, count):
    """Yield random native specifications, the same ones for the same seed."""
    rng = random.Random(seed)

    def some(chance, *choices):
        if rng.random() < chance:
            return rng.choice(choices)
        return ""

    for _ in range(count):
        gpus = some(
            0.3,
            *(f"--{name}{rng.choice((1, 1, 2, 3, 4))}" for name in ("gres=gpu:", "gres=gpu:k80:", "gpus-per-node=")),
            *(f"--gpus={rng.randint(1, 6)}", f"--gpus={rng.randint(1, 3)}", f"--gpus-per-task={rng.randint(1, 2)}"),
        )
        words = [
            some(0.7, *(f"-n {n}" for n in (1, 1, 2, 2, 3, 4, 5, 6, 8, 9, 12, 16, 25))),
            some(0.35, "-N 1", "-N 1", "-N 2", "-N 2", "-N 3", "-N 1-2", "-N 2-3"),
            some(0.3 if gpus else 0, *(f"--cpus-per-gpu={n}" for n in (1, 2, 3, 4, 8)))
            or some(0.4, *(f"-c {n}" for n in (1, 2, 2, 3, 4, 5, 8, 13))),
            some(0.15, *(f"--ntasks-per-node={n}" for n in (1, 2, 3, 4, 6))),
            some(0.15, "--ntasks-per-socket=1", "--ntasks-per-socket=2", "--ntasks-per-core=1", "--threads-per-core=1")
            or some(0.08, "--hint=nomultithread", "--sockets-per-node=2", "--cores-per-socket=2", "--mincpus=5"),
            some(
                0.35, "--mem=2000", "--mem=30G", "--mem=0", "--mem=70G", *(f"--mem-per-cpu={n}G" for n in (1, 5, 9, 20))
            )
            or some(0.2 if gpus else 0, "--mem-per-gpu=4G", "--mem-per-gpu=20G"),
            gpus,
            some(0.14, "--exclusive", "--exclusive", "--overcommit", "-m block:block", "-m cyclic", "--contiguous"),
            some(
                0.15,
                "-C ib",
                "-C intel",
                "-C amd|intel",
                "-C intel&ib",
                "-C [amd|intel]",
                "-w n2",
                "-x n1",
                "-w n[1,3]",
            ),
            some(0.15, "-p small", "-p whole", "-p lean", "-p lean", "-p small -t 45", "-L solver:2", "-L solver:3"),
        ]
        yield " ".join(filter(None, words))


def refusal(message):
    """Return the outcome of a refused request, with the controller's words if the message has them."""
    found = re.search(r"submission failed: (.*)|(Invalid generic resource.*)", message)
    if not found:
        return "refused"
    return f"refused: {found[1] or found[2]}"


def agree(real, twin):
    """Return whether two outcomes are the same. sbatch has words of its own for what it refuses by itself."""
    return real == twin or real == twin.partition(":")[0] == "refused"


def report(path):
    """Return what REPORT printed in a job, without the variables that are not set."""
    return " ".join(word for word in path.read_text().split() if not word.endswith("="))


def on_slurm(cluster, native, path):
    """Run one request on a real cluster, and return its outcome."""
    command = ["sbatch", "--parsable", "-o", path, *shlex.split(native), "--wrap", REPORT]
    done = subprocess.run(command, env=cluster.environment, cwd=cluster.folder, capture_output=True, text=True)
    if done.returncode:
        return refusal(done.stderr)
    job = done.stdout.strip()
    began = time.monotonic()
    while (state := cluster.field(job, "State")) == "PENDING":
        reason = cluster.field(job, "Reason")
        if reason.startswith("Partition") or (reason != "None" and time.monotonic() > began + 4):
            cluster.run("scancel", job)
            return "never starts"
        time.sleep(0.2)
    until(lambda: state == "COMPLETED" or cluster.field(job, "State") not in ("RUNNING", "COMPLETING"))
    if not path.exists():
        return "never starts"
    return report(path)


def on_twin(conf, natives, folder):
    """Run each request on the twin of a slurm.conf, and yield its outcome."""
    with SimCluster(conf, virtual=False) as twin, closing(Client(twin.contact)) as client:
        for native in natives:
            path = folder / "twin.out"
            template = drmaa.JobTemplate(remoteCommand="/bin/sh", args=["-c", REPORT], outputPath=f":{path}")
            template.nativeSpecification = native
            try:
                job = client.run_job(template)
            except drmaa.DeniedByDrmException as error:
                yield refusal(error.text)
                continue
            if twin.status(job).state == "PENDING":
                client.control(job, "terminate")
                yield "never starts"
            else:
                client.wait(job, 60)
                yield report(path)


def slurms_outcomes(folder, munge, seed, count):
    """Return, for each kind of cluster, its slurm.conf, the requests, and what became of them."""

    def run(kind):
        select, node = kind
        with closing(Cluster(folder / f"{select}-{node}")) as cluster:
            options = {"SelectTypeParameters": select, "PreemptType": None, "PreemptMode": None}
            cluster.open(munge, node=NODES[node], lines=LINES, **options)
            natives = list(requests(f"{seed} {kind}", count))
            outputs = (cluster.folder / f"{index}.out" for index in range(count))
            return cluster.conf, natives, [on_slurm(cluster, *each) for each in zip(natives, outputs, strict=True)]

    with ThreadPoolExecutor(len(KINDS)) as pool:
        return list(pool.map(run, KINDS))

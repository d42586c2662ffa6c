"""The simulator: real jobs beside a process pool, and virtual ones as their number grows. Needs no Slurm."""

import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pydrmaa_slurm as drmaa
from pydrmaa_slurm.testing import SimCluster

CONF = """
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=1000
GresTypes=gpu
MaxArraySize=100001
NodeName=DEFAULT Sockets=2 CoresPerSocket=16 RealMemory=128000
NodeName=c[001-900]
NodeName=g[001-100] Gres=gpu:a100:4
PartitionName=main Nodes=ALL Default=YES
"""
SMALL = ["-t 60"] * 8 + ["-c 4 --mem=8G -t 120"] * 4
LARGE = ["-n 8 -t 240", "-c 16 --mem=60G -t 120", "--gpus=1 -c 8 -t 60"]
MIXED = (SMALL + LARGE) * 10 + ["-N 4 --exclusive -t 60"]


def timed(function):
    """Return the seconds that a call takes."""
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def real(contact, name, count):
    """Time jobs that really run, beside the same commands in a pool. Each figure is the best of five."""

    def bare():
        with ThreadPoolExecutor(max(2, len(os.sched_getaffinity(0)))) as pool:
            list(pool.map(subprocess.run, [["/bin/true"]] * count))

    with drmaa.Session(contact) as session:
        template = drmaa.JobTemplate(remoteCommand="/bin/true", outputPath=":/dev/null")

        def simulated():
            session.synchronize([session.runJob(template) for _ in range(count)], dispose=True)

        pool_times = []
        simulator_times = []
        for _ in range(5):
            pool_times.append(timed(bare))
            simulator_times.append(timed(simulated))
    seconds = min(simulator_times)
    ratio = seconds / min(pool_times)
    print(f"{count:7,} real jobs on {name:22}{seconds:8.2f} s  {ratio:5.2f} x a process pool")


def virtual(name, natives, count, *, bulk=False):
    """Time jobs on the virtual clock: one array, or single jobs drawn from these native specifications."""
    templates = [drmaa.JobTemplate(remoteCommand="true", nativeSpecification=native) for native in natives]

    def run():
        with SimCluster("slurm.conf") as cluster, drmaa.Session(cluster.contact) as session:
            cluster.script(duration=(600, 3000))
            if bulk:
                session.runBulkJobs(templates[0], 1, count, 1)
            else:
                for template in random.Random(0).choices(templates, k=count):
                    session.runJob(template)
            session.synchronize([session.JOB_IDS_SESSION_ALL], dispose=True)

    seconds = timed(run)
    print(f"{count:7,} virtual jobs, {name:21}{seconds:8.2f} s  {seconds / count * 1e6:5.0f} us each")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("slurm.conf").write_text(CONF)
        if "virtual" not in sys.argv:
            for count in (10, 1000):
                real("sim", "sim", count)
                real("sim:slurm.conf", "a twin of 1,000 nodes", count)
        if "real" not in sys.argv:
            for count in (10_000, 100_000, 200_000):
                virtual("one array", ["-c 4 -t 60"], count, bulk=True)
                virtual("alike, one by one", ["-c 4 -t 60"], count)
                virtual("mixed, one by one", MIXED, count)

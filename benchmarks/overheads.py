"""What this library itself costs, each figure beside a floor measured in the same run. Needs no Slurm."""

import gc
import os
import shlex
import subprocess
import sys
import tempfile
import timeit
import tracemalloc

import pydrmaa_slurm
from pydrmaa_slurm.client.describe import layers
from pydrmaa_slurm.client.describe.describe import describe
from pydrmaa_slurm.config import Config
from pydrmaa_slurm.libdrmaa import library_path

ORDINARY = "-A lab --partition=main --time=36:00:00 --nodes=1 --ntasks=8 -c 2 --mem=16G --gres=gpu:1 -o logs/%j.out"


def best(function, number):
    return min(timeit.repeat(function, number=number, repeat=5)) / number


def report(what, seconds, floor_name, floor):
    print(f"{what:58}{seconds * 1e6:12,.1f} us  {seconds / floor:6.2f} x {floor_name}")


def first_time(template):
    layers._parse_cached.cache_clear()
    return describe(template, Config()).descriptor.min_cpus


def specifications():
    dependencies = "-d afterok:" + ":".join(map(str, range(10_000_000, 10_010_000)))
    cases = [("ordinary", ORDINARY, 2000), ("100 times as long", f"{ORDINARY} " * 100, 20)]
    for name, text, number in (
        *cases,
        ("1,000 times as long", f"{ORDINARY} " * 1000, 2),
        ("10,000 ids", dependencies, 2),
    ):
        template = pydrmaa_slurm.JobTemplate(remoteCommand="/bin/true", nativeSpecification=text)
        seconds = best(lambda template=template: first_time(template), number)
        report(
            f"specification to descriptor, {name}",
            seconds,
            "shlex.split",
            best(lambda text=text: shlex.split(text), number),
        )


def cached_status():
    os.environ["DRMAA_LIBRARY_PATH"] = library_path()
    import drmaa

    with drmaa.Session("sim"):
        job = drmaa.Session.runJob(drmaa.JobTemplate(remoteCommand="true", nativeSpecification="--hold"))
        floor = best(lambda: drmaa.Session.version, 20_000)
        for module in (pydrmaa_slurm, drmaa):
            seconds = best(lambda module=module: module.Session.jobStatus(job), 20_000)
            report(f"cached jobStatus, import {module.__name__}", seconds, "a call that stays in C", floor)
        drmaa.Session.control(job, "terminate")


def start_up():
    def run(*arguments):
        return best(lambda: subprocess.run([sys.executable, *arguments], stdout=subprocess.DEVNULL, check=True), 3)

    floor = run("-c", "pass")
    report("python -c 'import pydrmaa_slurm'", run("-c", "import pydrmaa_slurm"), "python -c pass", floor)
    for command in ("explain -n4", "run --contact sim -- true"):
        report(f"pydrmaa-slurm {command}", run("-m", "pydrmaa_slurm", *command.split()), "python -c pass", floor)


def memory():
    with pydrmaa_slurm.Session("sim") as session:
        tracemalloc.start()
        template = pydrmaa_slurm.JobTemplate(remoteCommand="true", nativeSpecification="--hold")
        session.jobStatus(session.runBulkJobs(template, 1, 100_000, 1)[0])
        gc.collect()
        size = tracemalloc.get_traced_memory()[0] / 100_000
        print(f"memory for each of 100,000 tasks, with the simulator's own: {size:.0f} bytes")
        tracemalloc.stop()
        session.control(session.JOB_IDS_SESSION_ALL, "terminate")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for benchmark in (specifications, cached_status, start_up, memory):
            benchmark()

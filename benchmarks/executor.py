"""submit_many beside one sbatch for each command, how it scales, and the start-up times. Needs root and Slurm."""

import subprocess
import sys
import time
from pathlib import Path

from clusters import fresh_cluster

from pydrmaa_slurm import Executor
from pydrmaa_slurm.config import Config
from pydrmaa_slurm.executor.options import describe_many
from pydrmaa_slurm.slurm.script import batch_script


def commands(count):
    return [["true", "--input", f"samples/sample {index}.fastq", f"--seed={index}"] for index in range(count)]


def seconds(function):
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def best_run(*command, **options):
    return min(seconds(lambda: subprocess.run(command, check=True, capture_output=True, **options)) for _ in range(15))


def start_up():
    bare = best_run(sys.executable, "-c", "pass")
    for what, arguments in (("import pydrmaa_slurm", "-c"), ("--help", "-mpydrmaa_slurm")):
        took = best_run(sys.executable, arguments, what)
        print(f"{what:36}{took * 1e3:9.1f} ms, of which Python's own start is {bare * 1e3:.1f}")


def task_start():
    times = {}
    for count in (1, 1000):
        job = describe_many(commands(count), "", {}, None, Config())
        Path("script").write_text(batch_script(job, []))
        times[count] = best_run("/bin/bash", "-p", "script", env={"SLURM_ARRAY_TASK_ID": str(count - 1)})
    print(f"{'the last task of 1,000 starts in':36}{times[1000] * 1e3:9.1f} ms  {times[1000] / times[1]:6.2f} x alone")


def one_by_one(count):
    for command in commands(count):
        script = f"#!/bin/sh\nexec {subprocess.list2cmdline(command)}\n"
        subprocess.run(["sbatch", "--hold"], input=script, text=True, check=True, capture_output=True)


def packed(count):
    """Seconds to queue the commands, and our own CPU seconds until all have been cancelled and seen to end."""
    given, cpu = commands(count), time.process_time()
    with Executor("slurm") as executor:
        began = time.perf_counter()
        futures = executor.submit_many(given, "--hold")
        took = time.perf_counter() - began
        executor.cancel(futures)
    return took, time.process_time() - cpu


def main():
    start_up()
    with fresh_cluster() as cluster:
        task_start()
        floor = seconds(lambda: one_by_one(1000)) / 1000
        cluster.cancel_all()
        print(f"{'one sbatch for each of 1,000':36}{floor * 1e6:9.1f} us each")
        for count in (1000, 50_000):
            took, cpu = (each / count for each in packed(count))
            print(
                f"{f'submit_many of {count:,}':36}{took * 1e6:9.1f} us each  {floor / took:6.1f} x as fast;"
                f" {cpu * 1e6:.0f} us of CPU each, with cancelling"
            )


if __name__ == "__main__":
    main()

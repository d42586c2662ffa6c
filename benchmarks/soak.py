"""Run jobs with known outcomes while the cluster misbehaves, and count the wrong, lost and duplicated ones.

The controller forgets a job two seconds after its end and is restarted every few seconds, sbatch
loses requests and replies, and jobs are cancelled from outside. Needs root, Slurm, slurmdbd and MariaDB.
"""

import argparse
import logging
import os
import random
import shutil
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from clusters import fresh_cluster

import pydrmaa_slurm as drmaa

THREADS = 8
IN_FLIGHT = 6  # jobs that each thread submits before it waits for them

# A job's name says whether its first sbatch is to lose the request or the reply.
LOSSY_SBATCH = """#!/bin/bash
if [[ $* =~ --job-name=([0-9]+-(request|reply)) ]] && mkdir "lost/${{BASH_REMATCH[1]}}" 2>/dev/null; then
    [ "${{BASH_REMATCH[2]}}" = request ] || {sbatch} "$@" >/dev/null 2>&1
    echo "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation" >&2
    exit 1
fi
exec {sbatch} "$@"
"""


class Plan(NamedTuple):
    name: str
    script: str
    native: str
    outcome: object  # an exit code, a signal's name or "cancelled"


def plan(number, chance):
    code = chance.randint(1, 127)
    script, native, outcome = chance.choices(
        [
            ("exit 0", "", 0),
            (f"sleep {chance.random():.2f}; exit {code}", "", code),
            ("kill -USR2 $$", "", "SIGUSR2"),
            ("sleep 600", "", "cancelled"),
            ("exit 0", "--hold", "cancelled"),
        ],
        [45, 35, 10, 5, 5],
    )[0]
    loss = chance.choices(["none", "request", "reply"], [92, 3, 5])[0]
    return Plan(f"{number}-{loss}", script, native, outcome)


def submit(job):
    template = drmaa.JobTemplate(remoteCommand="/bin/sh", args=["-c", job.script], jobName=job.name)
    template.nativeSpecification = f"-o /dev/null {job.native}"
    return drmaa.Session.runJob(template)


def verdict(job, job_id):
    info = drmaa.Session.wait(job_id, 300)
    state = info.resourceUsage["state"]
    seen = "cancelled" if state == "CANCELLED" else info.exitStatus if info.hasExited else info.terminatedSignal
    looks_fine = not (info.exitStatus or info.hasSignal or info.wasAborted)
    if seen == job.outcome and looks_fine == (job.outcome == 0) == (drmaa.Session.jobStatus(job_id) == "done"):
        return "right"
    print(job, info, file=sys.stderr)
    return "lost" if state == "UNKNOWN" else "wrong"


def work(jobs, cluster):
    ids = [submit(job) for job in jobs]
    for job, job_id in zip(jobs, ids, strict=True):
        # Asked again until it shows, because the controller may be down.
        while job.outcome == "cancelled" and drmaa.Session.jobStatus(job_id) != "failed":
            cluster.run("scancel", job_id, check=False)
            time.sleep(0.5)
    return [verdict(job, job_id) for job, job_id in zip(jobs, ids, strict=True)]


def keep_restarting(cluster, chance, finished):
    restarts = 0
    while not finished.wait(chance.uniform(2, 10)):
        with cluster.outage():
            time.sleep(chance.uniform(0, 4))
        restarts += 1
    return restarts


def install_lossy_sbatch():
    for folder in ("bin", "lost"):
        Path(folder).mkdir()
    Path("bin/sbatch").write_text(LOSSY_SBATCH.format(sbatch=shutil.which("sbatch")))
    Path("bin/sbatch").chmod(0o755)
    os.environ["PATH"] = f"{Path('bin').resolve()}:{os.environ['PATH']}"


def count_jobs(cluster):
    """The controller numbers jobs from 1, so the next id tells how many it has ever taken."""
    return int(cluster.run("sbatch", "--parsable", "--hold", "--wrap=true")) - 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # every staged fault is logged
    chance, finished = random.Random(options.seed), threading.Event()
    jobs = [plan(number, chance) for number in range(options.jobs)]
    batches = [jobs[start : start + IN_FLIGHT] for start in range(0, len(jobs), IN_FLIGHT)]
    with fresh_cluster(accounting=True, MinJobAge=2, MessageTimeout=3) as cluster:
        install_lossy_sbatch()
        with drmaa.Session("slurm"), ThreadPoolExecutor(1) as chaos, ThreadPoolExecutor(THREADS) as pool:
            restarts = chaos.submit(keep_restarting, cluster, chance, finished)
            try:
                verdicts = Counter(
                    each for batch in pool.map(work, batches, [cluster] * len(batches)) for each in batch
                )
            finally:
                finished.set()
        duplicated = count_jobs(cluster) - len(jobs)
        print(
            f"{len(jobs)} jobs, {restarts.result()} restarts, {len(os.listdir('lost'))} lost requests or replies:"
            f" {verdicts['wrong']} wrong, {verdicts['lost']} lost, {duplicated} duplicated"
        )
    return verdicts["right"] != len(jobs) or duplicated != 0 or not restarts.result()


if __name__ == "__main__":
    sys.exit(main())

"""Run jobs with known outcomes while the cluster misbehaves, and count the wrong, lost and duplicated ones.

The controller forgets a job two seconds after its end. It is restarted every 40 jobs or so, every fourth time after
`kill -9`, which loses its newest jobs and reuses their numbers. sbatch loses requests and replies, and jobs are
cancelled from outside. The client runs as an ordinary user. Needs root, Slurm, slurmdbd and MariaDB.

A crash can spoil a job: Slurm may lose it or its end, or kill it because a node still runs another job with its number.
Such a job must be reported as failed, with an unknown outcome or in the state that Slurm's log of completions has.
"""

import argparse
import json
import logging
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from clusters import fresh_cluster
from support.cluster import NOBODY

import pydrmaa_slurm as drmaa
from pydrmaa_slurm.client.track import missing

THREADS = 8
IN_FLIGHT = 6  # jobs that each thread submits before it waits for them
KILLED = ("CANCELLED", "NODE_FAIL", "TIMEOUT")
CRASH_EVERY = 4  # restarts
UNSAVED = 6  # seconds for which the controller may put off saving its state

# A job's name says whether its first sbatch is to lose the request or the reply. Each job that Slurm takes is noted.
LOSSY_SBATCH = """#!/bin/bash
[[ $* =~ --job-name=([0-9]+-([a-z]+)) ]]
name=${{BASH_REMATCH[1]}} loss=${{BASH_REMATCH[2]}}
submit() {{ {real} "$@" && echo "$name $EPOCHREALTIME" >> accepted; }}
if [ "$loss" != none ] && mkdir "lost/$name" 2>/dev/null; then
    [ "$loss" = request ] || submit "$@" >/dev/null 2>&1
    echo "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation" >&2
    exit 1
fi
submit "$@"
"""
# The soak cancels by name, so a call with a number is the library's, which has no job to cancel.
NOTED_SCANCEL = """#!/bin/bash
[[ $1 = --name=* ]] || echo "$*" >> cancelled
exec {real} "$@"
"""


class Plan(NamedTuple):
    name: str
    script: str
    native: str
    outcome: object  # an exit code, a signal's name or "cancelled"


def plan(number, chance):
    code = chance.randint(1, 127)
    kinds = [
        ("exit 0", "", 0),
        (f"sleep {chance.random():.2f}; exit {code}", "", code),
        ("kill -USR2 $$", "", "SIGUSR2"),
        ("sleep 600", "", "cancelled"),
        ("exit 0", "--hold", "cancelled"),
    ]
    [(script, native, outcome)] = chance.choices(kinds, [45, 35, 10, 5, 5])
    [loss] = chance.choices(["none", "request", "reply"], [92, 3, 5])
    name = f"{number}-{loss}"
    return Plan(name, f"echo {name} >> started; {script}", native, outcome)


def submit(job):
    template = drmaa.JobTemplate(remoteCommand="/bin/sh", args=["-c", job.script], jobName=job.name)
    # The limit ends a job whose end a crash has lost, and which the controller would show as running for ever.
    template.nativeSpecification = f"-o /dev/null --no-requeue --time=1 {job.native}"
    return drmaa.Session.runJob(template)


def result(job, job_id, submitted):
    info = drmaa.Session.wait(job_id, 600)
    state = info.resourceUsage["state"]
    seen = info.terminatedSignal
    if state == "CANCELLED":
        seen = "cancelled"
    elif info.hasExited:
        seen = info.exitStatus
    looks_fine = not (info.exitStatus or info.hasSignal or info.wasAborted)
    is_done = drmaa.Session.jobStatus(job_id) == "done"
    is_right = seen == job.outcome and looks_fine == is_done == (job.outcome == 0)
    return {"name": job.name, "right": is_right, "fine": looks_fine or is_done, "info": info, "submitted": submitted}


def work(jobs):
    submitted = time.time()
    ids = [submit(job) for job in jobs]
    for job, job_id in zip(jobs, ids, strict=True):
        # By name, because the number may be another job's, and again until it shows, as the controller may be down.
        while job.outcome == "cancelled" and drmaa.Session.jobStatus(job_id) != "failed":
            subprocess.run(["scancel", f"--name={job.name}"], capture_output=True)
            time.sleep(0.5)
    return [result(job, job_id, submitted) | {"ended": time.time()} for job, job_id in zip(jobs, ids, strict=True)]


def run_client(jobs):
    """In a child, as an ordinary user. It opens its session first: that user may not be able to import us."""
    logging.disable(logging.WARNING)  # every staged fault is logged
    # Or each record that a crash leaves unfinished in accounting would hold up a thread for minutes.
    missing.RUNAWAY_SECONDS = missing.BACKLOG_SECONDS = 20
    batches = [jobs[start : start + IN_FLIGHT] for start in range(0, len(jobs), IN_FLIGHT)]
    with drmaa.Session("slurm"), ThreadPoolExecutor(THREADS) as pool:
        os.setgroups([])
        os.setgid(NOBODY.pw_gid)
        os.setuid(NOBODY.pw_uid)
        results = [each for batch in pool.map(work, batches) for each in batch]
    Path("results").write_text(json.dumps(results))


def start_client(jobs):
    child = os.fork()
    if child == 0:
        try:
            run_client(jobs)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)
    return child


def keep_restarting(cluster, chance, client):
    """Return the number of restarts and the times of the crashes."""
    restarts = 0
    crashes = []
    next_restart = chance.randint(20, 60)
    while not os.waitpid(client, os.WNOHANG)[0]:
        time.sleep(0.5)
        # A node that is sent a job number which it has already run is drained, until an administrator steps in.
        cluster.run("scontrol", "update", "nodename=n[1-3]", "state=resume", check=False)
        accepted = len(Path("accepted").read_text().splitlines())
        if accepted < next_restart:  # by jobs and not by time, or Slurm might never get over a crash
            continue
        next_restart = accepted + chance.randint(20, 60)
        restarts += 1
        if restarts % CRASH_EVERY == 1:
            cluster.kill_controller()
            crashes.append(time.time())
        else:
            cluster.stop("slurmctld")
        time.sleep(chance.uniform(0, 4))
        cluster.start_controller()
    return restarts, crashes


def prepare_folder():
    for folder in ("work", "work/bin", "work/lost"):
        Path(folder).mkdir()
        os.chown(folder, NOBODY.pw_uid, NOBODY.pw_gid)
    os.chdir("work")
    for name, script in (("sbatch", LOSSY_SBATCH), ("scancel", NOTED_SCANCEL)):
        Path("bin", name).write_text(script.format(real=shutil.which(name)))
        Path("bin", name).chmod(0o755)
    for name in ("accepted", "cancelled"):
        Path(name).touch()
        os.chown(name, NOBODY.pw_uid, NOBODY.pw_gid)
    os.environ["PATH"] = f"{Path('bin').resolve()}:{os.environ['PATH']}"


def logged_states(log):
    """Return each job's name with each state in which Slurm says that it ended."""
    return set(re.findall(r" Name=(\S+) JobState=(\S+)", log.read_text()))


def judge(each, crashes, logged):
    if each["right"]:
        return "right"
    state = drmaa.JobInfo(*each["info"]).resourceUsage["state"]
    met_a_crash = any(each["submitted"] - UNSAVED < crash < each["ended"] for crash in crashes)
    is_lost = state == "UNKNOWN" and met_a_crash
    is_killed = state in KILLED and (each["name"], state) in logged and crashes[0] < each["ended"]
    if (is_lost or is_killed) and not each["fine"]:
        return "spoilt"
    print(each, file=sys.stderr)
    return "lost" if state == "UNKNOWN" else "wrong"


def count_duplicates(crashes):
    """Count jobs that Slurm took again although no crash can have lost the first."""
    last_taken = {}
    duplicates = 0
    for line in Path("accepted").read_text().splitlines():
        name, when = line.split()
        if name in last_taken and not any(0 <= crash - last_taken[name] < UNSAVED for crash in crashes):
            duplicates += 1
        last_taken[name] = float(when)
    return duplicates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    jobs = [plan(number, chance) for number in range(options.jobs)]
    with (
        tempfile.NamedTemporaryFile() as log,
        fresh_cluster(
            accounting=True, MinJobAge=2, MessageTimeout=3, JobCompType="jobcomp/filetxt", JobCompLoc=log.name
        ) as cluster,
    ):
        prepare_folder()
        client = start_client(jobs)
        try:
            restarts, crashes = keep_restarting(cluster, chance, client)
        except BaseException:
            os.kill(client, signal.SIGKILL)
            raise
        logged = logged_states(Path(log.name))
        counts = Counter(judge(each, crashes, logged) for each in json.loads(Path("results").read_text()))
        duplicated = count_duplicates(crashes)
        cancelled = len(Path("cancelled").read_text().splitlines())
        starts = Counter(Path("started").read_text().split())
        print(
            f"{len(jobs)} jobs, {restarts} restarts ({len(crashes)} after kill -9),"
            f" {len(os.listdir('lost'))} lost requests or replies: {counts['wrong']} wrong, {counts['lost']} lost,"
            f" {duplicated} duplicated, {cancelled} cancelled by us; the crashes spoilt {counts['spoilt']}"
            f" and made Slurm start {sum(count > 1 for count in starts.values())} again"
        )
    return bool(counts["wrong"] or counts["lost"] or duplicated or cancelled or not crashes)


if __name__ == "__main__":
    sys.exit(main())

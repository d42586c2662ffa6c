"""Microseconds for each job, for each feature, interface and backend, as the jobs grow in number. Needs root and Slurm.

    python benchmarks/scale.py [--others 50000] [--sizes 10 1000 50000] [--backends sim slurm rest]

Each cell has a queue of its own size, after `--others` held jobs of another user.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from clusters import fresh_cluster

MOST_SINGLY = 1000  # jobs that are submitted one by one; the rest come as a bulk
STALE = 1.1  # seconds after which no state is cached


class Stopwatch(dict):
    @contextmanager
    def __call__(self, feature, jobs):
        began = time.perf_counter()
        yield
        self[feature] = (time.perf_counter() - began) / jobs * 1e6


def through_a_session(drmaa, contact, size, timed):
    template = drmaa.JobTemplate(remoteCommand="true", nativeSpecification="--hold -b now+1hour -o /dev/null")
    with drmaa.Session(contact) as session:
        singly, everything = min(size // 2, MOST_SINGLY), session.JOB_IDS_SESSION_ALL
        with timed("runBulkJobs", size - singly):
            jobs = session.runBulkJobs(template, 1, size - singly, 1)
        with timed("runJob", singly):
            jobs += [session.runJob(template) for _ in range(singly)]
        time.sleep(STALE)
        with timed("jobStatus", size):
            assert {session.jobStatus(job) for job in jobs} == {"user_on_hold"}
    with drmaa.Session(contact) as session:
        with timed("jobStatus after a restart", size):
            assert {session.jobStatus(job) for job in jobs} == {"user_on_hold"}
        with timed("control, one job", 5):
            for job in jobs[-5:]:
                session.control(job, "release")
        if contact == "sim":
            for job in jobs:
                session.control(job, "terminate")
        else:
            subprocess.run(["scancel", "--me"], check=True)
    with drmaa.Session(contact) as session:
        jobs = session.runBulkJobs(template, 1, size, 1)
        with timed("release all", size):
            session.control(everything, "release")
        with timed("cancel all", size):
            session.control(everything, "terminate")
        with timed("wait for each", size):
            assert all(session.wait(job, 600).wasAborted for job in jobs)


def through_an_executor(contact, size, timed):
    from pydrmaa_slurm import Executor

    with Executor(contact) as executor:
        with timed("submit_many", size):
            futures = executor.submit_many([["echo", str(index)] for index in range(size)], "--hold")
        with timed("cancel futures", size):
            executor.cancel(futures)
            executor.shutdown()


def through_the_command(contact, size, timed):
    def command(verb, *words):
        with timed(verb, size):
            arguments = [sys.executable, "-m", "pydrmaa_slurm", verb, f"--contact={contact}", *words]
            return subprocess.run(arguments, capture_output=True, text=True).stdout.split()

    Path("commands").write_text("".join(f"echo {index}\n" for index in range(size)))
    if contact == "sim":  # whose jobs end with the command, so they must really run
        command("run", "--each=commands")
        return
    arrays = command("run", "--each=commands", "--native=--hold", "--detach")
    for verb in ("status", "cancel", "wait"):
        assert command(verb, *arrays)


def cell(interface, contact, size):
    timed = Stopwatch()
    if interface == "command":
        through_the_command(contact, size, timed)
    elif interface == "libdrmaa.so":
        import drmaa

        through_a_session(drmaa, contact, size, timed)
    else:
        import pydrmaa_slurm

        through_a_session(pydrmaa_slurm, contact, size, timed)
        through_an_executor(contact, size, timed)
    return timed


def add_others(cluster, count):
    """An update of some of an array's tasks gives each a record of its own, as separate jobs have."""
    for _ in range(count // 1000):
        array = cluster.run("setpriv", "--reuid=nobody", "sbatch", "--parsable", "-H", "-a0-1000", "--wrap=true")
        cluster.run("scontrol", "update", f"job={array}_[0-999]", "comment=other")
    time.sleep(30 if count else 0)  # until the controller has counted them


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--others", type=int, default=0)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10, 1000, 50_000])
    parser.add_argument("--backends", nargs="+", default=["sim", "slurm", "rest"])
    parser.add_argument("--interfaces", nargs="+", default=["Python", "libdrmaa.so", "command"])
    parser.add_argument("--inside", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        print(json.dumps(cell(*options.inside[:2], int(options.inside[2]))))
        return
    from pydrmaa_slurm.libdrmaa import library_path

    def measure(interface, backend, size):
        with fresh_cluster() as cluster:
            add_others(cluster, options.others)
            environment, contact = os.environ | {"DRMAA_LIBRARY_PATH": library_path()}, backend
            if backend == "rest":
                environment["SLURM_JWT"], contact = cluster.token(), f"rest:{cluster.rest_url()}"
            command = [sys.executable, __file__, "--inside", interface, contact, str(size)]
            return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)

    print(f"{'':50}" + "".join(f"{size:12,}" for size in options.sizes))
    for backend in options.backends:
        for interface in options.interfaces:
            columns = [measure(interface, backend, size) for size in options.sizes]
            for feature in columns[0]:
                cells = "".join(f"{column[feature]:12,.1f}" for column in columns)
                print(f"{backend:7}{interface:13}{feature:30}{cells}", flush=True)


if __name__ == "__main__":
    main()

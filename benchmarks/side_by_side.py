"""Our libdrmaa.so beside any other and beside bare Slurm commands, each on a fresh cluster. Needs root and Slurm.

    python benchmarks/side_by_side.py [--peer /path/to/libdrmaa.so] [--rounds 3] [WORKLOAD...]

The libraries are driven through the stock `drmaa` package. Times are medians of the rounds, and
RPCs are counted with sdiag.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from clusters import fresh_cluster

MANY = 1000
OPTIONS = ["--ntasks=1", "--mem=100", "--output=/dev/null"]
IN_TURNS = ("fan", "submit", "threads", "heavy_host")  # these time their own floor
WORKLOADS = ("jobs", "array", "notice", "chain", *IN_TURNS)
IN_A_TURN = 16  # submissions
FLOOR_OF = "floor of "


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def rpcs():
    """Those of clients: the nodes' and sdiag's own are left out."""
    counts = re.findall(r"(REQUEST_\w+) +\( *\d+\) count:(\d+)", output("sdiag").partition("Pending RPC")[0])
    return sum(int(count) for kind, count in counts if not re.search("COMPLETE|STATS", kind))


class Library:
    def __init__(self):
        import drmaa

        self.drmaa, self.session = drmaa, drmaa.Session()
        self.session.initialize()
        self.template = cache(self.template)

    def template(self, script, held):
        template = self.drmaa.JobTemplate(remoteCommand="/bin/sh", args=["-c", script], outputPath=":/dev/null")
        template.nativeSpecification = " ".join(OPTIONS[:2])
        template.jobSubmissionState = "drmaa_hold" if held else "drmaa_active"
        return template

    def submit(self, script="true", held=False):
        return self.session.runJob(self.template(script, held))

    def submit_array(self):
        return self.session.runBulkJobs(self.template("true", True), 1, MANY, 1)

    def states(self, jobs):
        return [self.session.jobStatus(job) for job in jobs]

    def cancel(self, jobs):
        self.session.control(self.session.JOB_IDS_SESSION_ALL, "terminate")

    def reap(self, jobs):
        for _ in jobs:
            assert self.session.wait(self.session.JOB_IDS_SESSION_ANY if jobs[1:] else jobs[0], -1).exitStatus == 0


class Floor:
    """The fewest commands that do the work, polling without regard to the controller."""

    def submit(self, script="true", held=False, options=()):
        return output("sbatch", "--parsable", *OPTIONS, *["--hold"] * held, *options, f"--wrap={script}").strip()

    def submit_array(self):
        return [self.submit("true", True, [f"--array=1-{MANY}"])] * MANY

    def states(self, jobs):
        return output("squeue", "--me", "--noheader", "--array", "--format=%T").split()

    def cancel(self, jobs):
        output("scancel", *dict.fromkeys(jobs))

    def reap(self, jobs):
        while self.states(jobs):
            time.sleep(0.02)


class Workloads:
    def __init__(self, client):
        self.client, self.results = client, {}

    @contextmanager
    def timed(self, name, times=1):
        before, began = rpcs(), time.perf_counter()
        yield
        self.results[name] = (time.perf_counter() - began) / times, (rpcs() - before) / times

    def ask_and_cancel(self, jobs, what):
        name = f"state of 1,000 {what}"
        while not self.results.get(name, (0, 0))[1]:  # an answer that the watcher had in hand would prove nothing
            time.sleep(3)
            with self.timed(name):
                assert len(self.client.states(jobs)) == MANY
        with self.timed(f"cancel 1,000 {what}"):
            self.client.cancel(jobs)
        assert not output("squeue", "--noheader")

    def jobs(self):
        self.ask_and_cancel([self.client.submit(held=True) for _ in range(MANY)], "jobs")

    def array(self):
        self.ask_and_cancel(self.client.submit_array(), "array tasks")

    def notice(self):
        job, name = self.client.submit("sleep 3; date +%s.%N > ended"), "from a job's end to wait's return"
        with self.timed(name):
            self.client.reap([job])
            returned = time.time()
        self.results[name] = returned - float(Path("ended").read_text()), self.results[name][1]

    def chain(self):
        with self.timed("chain of 3 short jobs"):
            for _ in range(3):
                self.client.reap([self.client.submit()])

    def in_turns(self, name, work, turns, times=1):
        """With the floor, because the machine's speed drifts by more than the difference."""
        samples = {self.client: [], Floor(): []}
        for client in [*samples] * turns:
            with self.timed(name, times):
                work(client)
            samples[client].append(self.results[name])
        self.results[name], self.results[FLOOR_OF + name] = (
            columns(statistics.mean, each) for each in samples.values()
        )
        output("scancel", "--me")

    def fan(self):
        name = "100 short jobs, reaped as they end"
        self.in_turns(name, lambda client: client.reap([client.submit() for _ in range(100)]), 5)

    def submit(self, name="one runJob", threads=1):
        with ThreadPoolExecutor(threads) as pool:

            def work(client):
                list(pool.map(partial(submit_some, client), [IN_A_TURN] * threads))

            self.in_turns(name, work, MANY // (IN_A_TURN * threads), IN_A_TURN * threads)

    def threads(self):
        self.submit("one runJob, from 4 threads", 4)

    def heavy_host(self):
        ballast = b"x" * (4 << 30)
        self.submit("one runJob, in a process of 4 GiB")
        del ballast


def submit_some(client, count):
    return [client.submit(held=True) for _ in range(count)]


def columns(average, pairs):
    return [average(column) for column in zip(*pairs, strict=True)]


def measure(library, workloads):
    """Each workload has a process of its own, since a process can load only one library."""
    results = {}
    with fresh_cluster():
        for workload in [each for each in workloads if library or each not in IN_TURNS]:
            command = [sys.executable, __file__, "--inside", workload]
            done = subprocess.run(
                command, env=os.environ | {"DRMAA_LIBRARY_PATH": library}, stdout=subprocess.PIPE, check=True
            )
            results |= json.loads(done.stdout)
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=WORKLOADS, help=", ".join(WORKLOADS))
    parser.add_argument("--peer", type=os.path.abspath, help="another libdrmaa.so")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        workloads = Workloads(Library() if os.environ["DRMAA_LIBRARY_PATH"] else Floor())
        getattr(workloads, options.inside)()
        print(json.dumps(workloads.results))
        return
    from pydrmaa_slurm.libdrmaa import library_path

    libraries = {"ours": library_path(), "floor": ""} | ({"peer": options.peer} if options.peer else {})
    rounds = [{who: measure(path, options.workloads) for who, path in libraries.items()} for _ in range(options.rounds)]
    print(f"{'':36}" + "".join(f"{who + ' ms':>12}{'RPCs':>8}" for who in libraries) + "  ours/floor  peer/ours")
    for name in [name for name in rounds[0]["ours"] if not name.startswith(FLOOR_OF)]:
        for each in rounds:
            each["floor"][name] = each["ours"].get(FLOOR_OF + name) or each["floor"][name]
        figures = [columns(statistics.median, [each[who][name] for each in rounds]) for who in libraries]
        (ours, _), (floor, _), *peer = figures
        cells = "".join(f"{seconds * 1e3:12,.1f}{count:8,.0f}" for seconds, count in figures)
        print(f"{name:36}{cells}{ours / floor:12.2f}" + "".join(f"{seconds / ours:11.2f}" for seconds, _ in peer))


if __name__ == "__main__":
    main()

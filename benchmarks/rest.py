"""A submission through slurmrestd, beside a bare HTTP request and sbatch. Needs root and Slurm's packages."""

import http.client
import json
import os
import statistics
import subprocess
import time
from contextlib import closing

from clusters import fresh_cluster

import pydrmaa_slurm

ROUNDS, EACH = 20, 25


def bare_request(connection, token, version):
    """The least that does the job: the same resources and environment, on a kept-alive connection."""
    environment = {name: value for name, value in os.environ.items() if name != "SLURM_JWT"}
    job = {"name": "true", "hold": True, "cpus_per_task": 2, "memory_per_node": 100, "time_limit": 5}
    job["current_working_directory"] = os.getcwd()
    job["environment"] = environment if version == 38 else [f"{name}={value}" for name, value in environment.items()]
    body = json.dumps({"script": "#!/bin/sh\ntrue\n", "job": job}).encode()
    headers = {"X-SLURM-USER-NAME": "root", "X-SLURM-USER-TOKEN": token, "Content-Type": "application/json"}
    connection.request("POST", f"/slurm/v0.0.{version}/job/submit", body, headers)
    return json.load(connection.getresponse())["job_id"]


def timed(submit):
    began, began_cpu = time.perf_counter(), time.thread_time()
    assert submit()
    return time.perf_counter() - began, time.thread_time() - began_cpu


def main():
    with fresh_cluster() as cluster:
        os.environ["SLURM_JWT"] = token = cluster.token()
        version = {"22": 38, "23": 40, "24": 41, "25": 43}.get(cluster.release[:2], 45)
        options = "--hold -c 2 --mem=100 -t 5"
        template = pydrmaa_slurm.JobTemplate(remoteCommand="true", nativeSpecification=options)
        with (
            pydrmaa_slurm.Session(f"rest:{cluster.rest_url()}?api=v0.0.{version}") as session,
            closing(http.client.HTTPConnection("127.0.0.1", cluster.rest_port)) as connection,
        ):
            ways = {
                "a bare HTTP request": lambda: bare_request(connection, token, version),
                "runJob on rest": lambda: session.runJob(template),
                "sbatch": lambda: subprocess.check_output(["sbatch", *options.split(), "--wrap=true"]),
            }
            samples = {name: [] for name in ways}
            for _ in range(ROUNDS):  # in turns, so that all see the same queue and the same load
                for name, submit in ways.items():
                    samples[name] += [timed(submit) for _ in range(EACH)]
        print(f"Slurm {cluster.release}, API v0.0.{version}; medians of {ROUNDS * EACH} submissions")
    floor = statistics.median(seconds for seconds, _ in samples["a bare HTTP request"])
    for name, pairs in samples.items():
        seconds, cpu = map(statistics.median, zip(*pairs, strict=True))
        print(f"{name:22}{seconds * 1e3:7.2f} ms  {seconds / floor:5.2f} x   {cpu * 1e3:5.2f} ms of it in this thread")


if __name__ == "__main__":
    main()

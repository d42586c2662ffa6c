"""What the tests of lost submissions share, whichever backend they use."""

import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .cluster import until
from .jobs import ending


def runs(jobs, cluster, job):
    """How often the job that appends to the file `runs` has run, once nothing is left in the queue."""
    assert ending(jobs.wait(job)) == 0
    until(lambda: not cluster.run("squeue", "-h"))
    return len(Path("runs").read_text())


def submit_during_a_stall(jobs, cluster, caplog):
    """The controller goes on only after the request has timed out."""
    controller = cluster.running["slurmctld"]
    controller.send_signal(signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        try:
            submission = pool.submit(jobs.submit, "echo >> runs")
            until(lambda: "Socket timed out" in caplog.text)
        finally:
            controller.send_signal(signal.SIGCONT)
        return submission.result()

"""Shorthand for driving a DRMAA session."""

import os
import subprocess
import sys
import textwrap
import traceback
from contextlib import suppress

import pytest

from .cluster import until

GATED = "until [ -e go ]; do sleep 0.05; done"  # runs until the test creates the file


def need(obstacle):
    """Skip, except in CI, where everything must run."""
    if obstacle:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(obstacle)


def ending(info):
    """How a job ended, in a word or a number. Exactly one of the three ways must hold."""
    assert [info.hasExited, info.hasSignal, info.wasAborted].count(True) == 1, info
    return info.exitStatus if info.hasExited else info.terminatedSignal or "aborted"


def python(program, *arguments, **options):
    """Start a program in another interpreter."""
    command = [sys.executable, "-c", textwrap.dedent(program), *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def output_of(process, seconds=120):
    output, errors = process.communicate(timeout=seconds)
    assert process.returncode == 0, errors
    return output.strip()


def passes_in_a_fork(function):
    if (child := os.fork()) == 0:
        try:
            function()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


class Jobs:
    def __init__(self, drmaa, contact):
        self.drmaa, self.contact = drmaa, contact
        self.session = drmaa.Session(contact)
        self.status, self.control = self.session.jobStatus, self.session.control

    def __enter__(self):
        self.session.__enter__()
        return self

    def __exit__(self, *_):
        with suppress(self.drmaa.errors.DrmaaException):
            self.control(self.session.JOB_IDS_SESSION_ALL, "terminate")
        with suppress(self.drmaa.NoActiveSessionException):
            self.session.exit()

    def reopen(self):
        """A new session, which knows nothing of the jobs so far."""
        self.session.exit()
        self.session.initialize(self.contact)

    def template(self, script="true", native="", **attributes):
        defaults = {"remoteCommand": "/bin/sh", "args": ["-c", script], "nativeSpecification": native}
        return self.drmaa.JobTemplate(**defaults | attributes)

    def submit(self, script="true", native="", **attributes):
        return self.session.runJob(self.template(script, native, **attributes))

    def bulk(self, indices, script="true", native="", **attributes):
        template = self.template(script, native, **attributes)
        return self.session.runBulkJobs(template, indices.start, indices.stop - 1, indices.step)

    def hold(self, script="true", native="", **attributes):
        return self.submit(script, native, jobSubmissionState="drmaa_hold", **attributes)

    def start(self, script=GATED, native="", prelude="true", **attributes):
        """Returns once the script is really under way."""
        marker = os.path.abspath(f".started-{os.urandom(4).hex()}")
        job = self.submit(f"{prelude}; touch {marker}; {script}", native, **attributes)
        until(lambda: os.path.exists(marker), what=f"job {job} to start")
        self.until(job, "running")
        return job

    def wait(self, job, timeout=60):
        return self.session.wait(job, timeout)

    def run(self, script="true", native="", **attributes):
        return self.wait(self.submit(script, native, **attributes))

    def output(self, script="true", native="", **attributes):
        info = self.run(script, native, outputPath=":captured", **attributes)
        with open(os.path.join(attributes.get("workingDirectory", ""), "captured"), newline="") as file:
            text = file.read()
        assert ending(info) == 0, text
        return text

    def until(self, job, state, seconds=30):
        until(lambda: self.status(job) == state, seconds, f"job {job} to be {state}")

"""Ctrl-C at each of the places where Python can deliver it."""

import itertools
import os
import signal
import sys
import traceback
from concurrent.futures import wait
from contextlib import contextmanager, suppress

import pytest
from support.jobs import passes_in_a_fork

import pydrmaa_slurm as drmaa
from pydrmaa_slurm.cli import main
from pydrmaa_slurm.client.track.tracker import Tracker


@contextmanager
def ctrl_c_at(place, *, inside):
    """Places count from 0: each entry to a function and return from a built-in one, during calls of `inside`."""

    def count(frame, event, _):
        nonlocal place
        callers = (caller.f_code for caller, _ in traceback.walk_stack(frame))
        if event in ("call", "c_return") and inside.__code__ in callers and (place := place - 1) == -1:
            signal.raise_signal(signal.SIGINT)

    sys.setprofile(count)
    try:
        yield
    finally:
        sys.setprofile(None)


def passes_without_hanging(function):
    def limited():
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(120)
        function()

    return passes_in_a_fork(limited)


def test_the_command_cancels_its_job_and_ends():
    def interrupted():
        for place in range(50):  # more than one wait has
            with ctrl_c_at(place, inside=wait):
                assert main(["run", "--contact", "sim", "--native=--hold", "--", "true"]) == 130
            assert not os.listdir()  # the output's folder stays if the job was not seen to end

    assert passes_without_hanging(interrupted)


def test_a_session_goes_on_working(sim):
    def interrupted():
        sim.hold()  # which starts the threads
        for place in itertools.count():
            with suppress(KeyboardInterrupt), ctrl_c_at(place, inside=Tracker.track):
                sim.hold()
                break
            with pytest.raises(RuntimeError, match="un-acquired"):
                drmaa.session.active().tracker._lock.release()
        assert place > 10
        sim.control(sim.session.JOB_IDS_SESSION_ALL, "terminate")
        sim.session.synchronize([sim.session.JOB_IDS_SESSION_ALL], 30)

    assert passes_without_hanging(interrupted)

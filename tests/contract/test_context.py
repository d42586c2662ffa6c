"""A job gets the environment, directory and umask that its submitter had when it made the call."""

import os
import pickle
from pathlib import Path

from support.jobs import Jobs, ending

import pydrmaa_slurm as drmaa


def test_a_retry_submits_the_same_job(contact, mocker, monkeypatch, request):
    monkeypatch.setenv("WHEN", "before")
    previous_umask = os.umask(0o027)
    request.addfinalizer(lambda: os.umask(previous_umask))
    first_directory = os.getcwd()
    with Jobs(drmaa, contact) as jobs:
        backend = drmaa.session.active().backend

        def change_the_process(*_):
            mocker.stopall()
            monkeypatch.setenv("WHEN", "after")
            monkeypatch.chdir("..")
            os.umask(0o077)
            raise drmaa.DrmCommunicationException("down")

        mocker.patch.object(backend, "submit", side_effect=change_the_process)
        assert ending(jobs.run('echo "$WHEN $(umask) $SLURM_SUBMIT_DIR" > seen')) == 0
    assert Path(first_directory, "seen").read_text() == f"before 0027 {first_directory}\n"


def test_a_descriptor_neither_shows_nor_stores_the_environment(monkeypatch):
    monkeypatch.setenv("SECRET", "hush")
    job = drmaa.explain("-c 2").descriptor
    assert (job.context.environment["SECRET"], pickle.loads(pickle.dumps(job))) == ("hush", job)
    assert "hush" not in f"{job} {job.context} {job.fields()} {pickle.dumps(job)}"

"""The fixture that opens a session on a simulated cluster."""

from contextlib import ExitStack

import pytest
from support.jobs import Jobs
from support.twins import SITE, write_conf

import pydrmaa_slurm
from pydrmaa_slurm.testing import SimCluster


@pytest.fixture
def twin():
    """`twin(*more_lines)` is a session on a new cluster, which is its `cluster`."""
    with ExitStack() as stack:

        def make(*lines, conf=SITE, **options):
            stack.close()
            cluster = stack.enter_context(SimCluster(write_conf(conf, *lines), **options))
            jobs = stack.enter_context(Jobs(pydrmaa_slurm, cluster.contact))
            jobs.cluster = cluster
            return jobs

        yield make

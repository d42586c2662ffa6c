from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from support.jobs import Jobs
from support.proxy import Proxy

import pydrmaa_slurm


@pytest.fixture
def open_rest():
    """`open_rest(url)` is a session, which gives up on a submission after `patience` seconds."""
    with ExitStack() as stack:

        def open_(url, patience=30):
            (Path.home() / ".slurm_drmaa.conf").write_text(f"submit_retry_seconds: {patience}")
            return stack.enter_context(Jobs(pydrmaa_slurm, f"rest:{url}"))

        yield open_


@pytest.fixture
def rest(rest_url, open_rest):
    return open_rest(rest_url)


@pytest.fixture
def proxy(rest_url, cluster):
    with closing(Proxy(cluster.rest_port)) as proxy:
        yield proxy


@pytest.fixture
def proxied(proxy, open_rest):
    return open_rest(proxy.url)

"""The pytest plugin: the fixture `sim_cluster`, and the mark of the same name that gives it its arguments."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import pytest

from .errors import NoActiveSessionException
from .session import Session

if TYPE_CHECKING:
    from .testing import SimCluster


def pytest_addoption(parser: pytest.Parser) -> None:
    """Declare the ini option that gives every test's cluster its slurm.conf."""
    parser.addini("sim_cluster_conf", "the slurm.conf of the sim_cluster fixture, from the root directory")


def pytest_configure(config: pytest.Config) -> None:
    """Declare the mark."""
    config.addinivalue_line(
        "markers", "sim_cluster(conf=None, *, seed=0, virtual=True): set up the sim_cluster fixture"
    )


@pytest.fixture
def sim_cluster(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator["SimCluster"]:
    """Give the test a simulated Slurm cluster of its own. A session or executor that names no contact uses it."""
    from .testing import SimCluster  # only now, because every run of pytest loads this plugin

    mark = request.node.get_closest_marker("sim_cluster") or pytest.mark.sim_cluster.mark
    options = dict(mark.kwargs)
    default_conf = request.config.getini("sim_cluster_conf")
    conf = mark.args[0] if mark.args else options.pop("conf", default_conf)
    if conf:
        conf = request.config.rootpath / conf
    with SimCluster(conf, **options) as cluster:
        monkeypatch.setenv("PYDRMAA_SLURM_CONTACT", cluster.contact)
        yield cluster
        with suppress(NoActiveSessionException):
            if Session.contact == cluster.contact:  # or a test that failed would keep the next from opening one
                Session.exit()

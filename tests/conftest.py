"""Real clusters for the tests that need them. They start on first use and serve the whole run."""

import os
import shutil
import signal
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support.cluster import ACCOUNTING_PROGRAMS, SLURM_PROGRAMS, Accounting, Cluster, Munge, obstacle, rest_obstacle
from support.jobs import Jobs, need
from support.wrappers import Wrappers

import pydrmaa_slurm
from pydrmaa_slurm import config

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell starts background commands with it ignored


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """An empty current directory and home, and none of the developer's own Slurm settings."""
    for name in [name for name in os.environ if name.startswith(("SLURM", "SBATCH", "PYDRMAA"))]:
        monkeypatch.delenv(name)
    for name in ("home", "work"):
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr(config, "SYSTEM_FILE", str(tmp_path / "system.conf"))
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture(scope="session")
def site():
    """Not under pytest's own folder, which other users cannot enter."""
    need(obstacle(SLURM_PROGRAMS))
    folder = Path(tempfile.mkdtemp(prefix="slurm-"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def munge(site):
    with closing(Munge(site / "munge")) as daemon:
        daemon.open()
        yield daemon


@pytest.fixture(scope="session")
def accounting(site, munge):
    yield from running_accounting(site / "accounting", munge)


@pytest.fixture(scope="session")
def federation_accounting(site, munge):
    """A database of its own, so that `--clusters=all` in other tests does not meet the federation."""
    yield from running_accounting(site / "federation-accounting", munge)


def running_accounting(folder, munge):
    need(obstacle(ACCOUNTING_PROGRAMS))
    with closing(Accounting(folder)) as daemons:
        daemons.open(munge)
        yield daemons


@pytest.fixture(scope="session")
def clusters(request, site, munge):
    """`clusters(name)` is a running cluster of that kind."""
    hasty = {"MinJobAge": 2, "MessageTimeout": 2}
    kinds = {
        "plain": lambda: {"job_submit": (Path(__file__).parent / "support/job_submit.lua").read_text()},
        "forgetful": lambda: hasty,
        "crashing": lambda: {"MessageTimeout": 2},
        "origin": lambda: {"accounting": request.getfixturevalue("federation_accounting"), **hasty},
        "sibling": lambda: {"accounting": request.getfixturevalue("federation_accounting"), **hasty},
        "recorded": lambda: {"accounting": request.getfixturevalue("accounting"), **hasty},
        "remote": lambda: {
            "accounting": request.getfixturevalue("accounting"),
            "JobAcctGatherParams": "OverMemoryKill",
        },
    }
    running = {}

    def get(name):
        if name not in running:
            options = kinds[name]()
            running[name] = Cluster(site / name)
            request.addfinalizer(running[name].close)
            running[name].open(munge, name=name, **options)
        return running[name]

    return get


@pytest.fixture
def use_cluster(request, clusters, monkeypatch):
    """Point Slurm's commands at a cluster, and empty its queue after the test."""

    def use(name):
        cluster = clusters(name)
        monkeypatch.setenv("SLURM_CONF", str(cluster.conf))
        request.addfinalizer(cluster.cancel_all)
        return cluster

    return use


@pytest.fixture
def cluster(request, use_cluster):
    """The plain cluster, or the one that the test's `cluster` mark names."""
    mark = request.node.get_closest_marker("cluster")
    return use_cluster(mark.args[0] if mark else "plain")


@pytest.fixture
def slurm(cluster):
    with Jobs(pydrmaa_slurm, "slurm") as jobs:
        yield jobs


@pytest.fixture
def sim():
    with Jobs(pydrmaa_slurm, "sim") as jobs:
        yield jobs


@pytest.fixture
def wrap(tmp_path, monkeypatch):
    return Wrappers(tmp_path / "wrappers", monkeypatch)


@pytest.fixture(scope="session")
def library():
    from pydrmaa_slurm.libdrmaa import library_path

    try:
        return library_path()
    except pydrmaa_slurm.DrmsInitException as error:
        return need(str(error))


@pytest.fixture(scope="session")
def stock(library):
    """The stock drmaa package, on our libdrmaa.so."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DRMAA_LIBRARY_PATH", library)
        import drmaa

    return drmaa


@pytest.fixture
def rest_url(cluster, monkeypatch):
    """slurmrestd, for a process that has a token and cannot use Slurm's commands."""
    need(rest_obstacle())
    monkeypatch.setenv("SLURM_JWT", cluster.token())
    monkeypatch.setenv("SLURM_CONF", os.devnull)
    return cluster.rest_url()


@pytest.fixture(params=["sim", "slurm", "rest"])
def contact(request):
    return contact_for(request)


@pytest.fixture(params=["slurm", "rest"])
def real_contact(request):
    return contact_for(request)


@pytest.fixture
def real(real_contact):
    """A session on real Slurm, through each of the two backends."""
    with Jobs(pydrmaa_slurm, real_contact) as jobs:
        yield jobs


def contact_for(request):
    if request.param == "rest":
        return f"rest:{request.getfixturevalue('rest_url')}"
    if request.param == "slurm":
        request.getfixturevalue("cluster")
    return request.param

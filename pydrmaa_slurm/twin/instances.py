"""The simulators of this process. Their jobs outlive a session, as they do on a cluster."""

import atexit
import itertools
import logging
import os

from ..errors import InvalidContactStringException
from .conf.load import load_cluster
from .process_runner import ProcessRunner
from .simulator import Simulator
from .slurmctld.models import ClusterModel, UnlimitedCluster

log = logging.getLogger(__name__)

_PRIVATE_PREFIX = "#"  # starts the name of a cluster that a test has made
_private_numbers = itertools.count(1)

# By a private name, by the path and the hash of a slurm.conf, or under None the cluster that grants any request.
simulators: dict[object, Simulator] = {}


def load_model(path: str) -> ClusterModel:
    """Return the twin of a slurm.conf, or for "" a cluster that grants any request."""
    if path:
        return ClusterModel(load_cluster(os.path.expanduser(path)))
    cores = len(os.sched_getaffinity(0))
    return UnlimitedCluster(max_running=max(2, cores))


def log_unmodelled(model: ClusterModel) -> None:
    """Warn of each setting that the twin does not follow."""
    for warning in model.cluster.unmodelled:
        log.warning("%s", warning)


def get_simulator(name: str) -> Simulator:
    """Return the simulator for what follows `sim:` in a contact string, starting it if need be."""
    if name.startswith(_PRIVATE_PREFIX):
        if name not in simulators:
            raise InvalidContactStringException(f"the test cluster sim:{name} is closed, or belongs to another process")
        return simulators[name]
    model = load_model(name)
    key = None
    if name:
        key = (os.path.realpath(os.path.expanduser(name)), model.cluster.source_hash)
    if key not in simulators:
        log_unmodelled(model)
        simulator = Simulator(model, ProcessRunner)
        if simulators.setdefault(key, simulator) is simulator:  # unless another thread came first
            atexit.register(simulator.close)
    return simulators[key]


def register_private(simulator: Simulator) -> str:
    """Make a test's simulator reachable, and return its name."""
    name = f"{_PRIVATE_PREFIX}{next(_private_numbers)}"
    simulators[name] = simulator
    return name


def close_private(name: str) -> None:
    """Close a test's simulator, unless that has been done."""
    if simulator := simulators.pop(name, None):
        simulator.close()

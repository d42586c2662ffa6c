"""The test suite's throw-away cluster, for a benchmark."""

import os
import sys
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.cluster import Accounting, Cluster, Munge


@contextmanager
def fresh_cluster(*, accounting=False, **settings):
    """Slurm's commands point at it, and its folder is the current one."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        folder.chmod(0o755)  # slurmrestd runs as an ordinary user
        munge = stack.enter_context(closing(Munge(folder / "munge")))
        munge.open()
        if accounting:
            settings["accounting"] = stack.enter_context(closing(Accounting(folder / "accounting")))
            settings["accounting"].open(munge)
        cluster = stack.enter_context(closing(Cluster(folder / "cluster")))
        cluster.open(munge, **settings)
        os.environ["SLURM_CONF"] = str(cluster.conf)
        stack.callback(os.chdir, os.getcwd())
        os.chdir(folder)
        yield cluster

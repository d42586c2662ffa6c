"""The checks of `pydrmaa-slurm doctor`. None of them submits a job."""

import math
import os
import shlex
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from .. import backends, config
from ..backends.base import Backend, Traits
from ..client.describe.layers import Layers
from ..client.track.schedule import SLOWEST
from ..errors import AuthorizationException, DrmaaException, InvalidContactStringException
from ..libdrmaa import library_path
from ..model.job_id import JobId
from ..policy.loading import configured_policy
from .console import one_line

OK = "ok"
WARNING = "warning"
PROBLEM = "problem"

_ACCOUNTING_TIMEOUT = 15  # seconds
_ANY_JOB = JobId("1")  # to ask about; it need not exist
_ASK_ADMIN = "ask the cluster's administrator to"


class Finding(NamedTuple):
    """The result of one check."""

    level: str  # OK, WARNING or PROBLEM
    subject: str
    text: str
    fix: str | None = None  # what to do, unless the level is OK


def run_checks(contact_option: str | None) -> Iterator[Finding]:
    """Yield the findings about the backend and its cluster, the configuration files and libdrmaa.so."""
    yield from _check_backend(contact_option)
    yield _check_configuration()
    yield _check_library()


def _check_backend(contact_option: str | None) -> Iterator[Finding]:
    contact = contact_option or backends.default_contact()
    try:
        backend = backends.connect(contact)
    except DrmaaException as error:
        yield Finding(PROBLEM, "backend", one_line(error.text), _connection_fix(contact, error))
        return
    with closing(backend):
        yield Finding(OK, "backend", f"{contact} ({_contact_origin(contact_option)}): {backend.name}")
        if contact.partition(":")[0] == "sim":
            yield Finding(OK, "controller", "simulated: jobs run on this machine, and end with their process")
        else:
            yield from _check_cluster(backend, contact)


def _contact_origin(contact_option: str | None) -> str:
    if contact_option:
        return "from --contact"
    if os.environ.get("PYDRMAA_SLURM_CONTACT", "").strip():
        return "from PYDRMAA_SLURM_CONTACT"
    return "the default"


def _connection_fix(contact: str, error: DrmaaException) -> str:
    if isinstance(error, InvalidContactStringException):
        return "set --contact or PYDRMAA_SLURM_CONTACT to slurm, sim or rest:URL"
    if contact == "slurm":
        return "use a login node, with Slurm's commands on PATH (`module load slurm`) and SLURM_CONF set if need be"
    return "correct what is named above, or choose another backend with PYDRMAA_SLURM_CONTACT"


def _check_cluster(backend: Backend, contact: str) -> Iterator[Finding]:
    try:
        backend.query([_ANY_JOB])
        traits = backend.traits(None)
    except DrmaaException as error:
        yield Finding(PROBLEM, "controller", one_line(error.text), _controller_fix(contact, error))
        return
    if traits.config_file:
        yield Finding(OK, "controller", f"answers; it read {traits.config_file}")
    else:
        yield Finding(OK, "controller", "answers")
    yield _check_accounting(backend, traits)
    yield _check_min_job_age(traits)
    yield _check_limits(traits)


def _controller_fix(contact: str, error: DrmaaException) -> str:
    unauthorized = isinstance(error, AuthorizationException)
    if contact.startswith("rest:"):
        if unauthorized:
            return "get a token: export $(scontrol token)"
        return "check the URL, and that slurmrestd is running"
    if unauthorized:
        return "check that munge runs here with the cluster's key (`munge -n | unmunge`), and unset a stale SLURM_JWT"
    return f"check that SLURM_CONF is this cluster's; if `scontrol ping` says DOWN, {_ASK_ADMIN} start slurmctld"


def _check_accounting(backend: Backend, traits: Traits) -> Finding:
    if not traits.has_accounting:
        text = "none, so jobs have no CPU or memory figures, and no outcome once the controller forgets them"
        return Finding(WARNING, "accounting", text, f"{_ASK_ADMIN} set up slurmdbd and sacct")
    try:
        backend.recall([_ANY_JOB], _ACCOUNTING_TIMEOUT)
    except DrmaaException as error:
        return Finding(PROBLEM, "accounting", one_line(error.text), f"{_ASK_ADMIN} start slurmdbd and its database")
    return Finding(OK, "accounting", "answers")


def _check_min_job_age(traits: Traits) -> Finding:
    seconds = traits.min_job_age
    if seconds is None:
        return Finding(OK, "MinJobAge", "this backend cannot tell")
    if math.isinf(seconds):
        return Finding(OK, "MinJobAge", "0: the controller never forgets a job")
    text = f"the controller forgets a job {seconds:g} s after its end"
    survives_a_missed_poll = seconds > 2 * SLOWEST
    if traits.has_accounting or survives_a_missed_poll:
        return Finding(OK, "MinJobAge", text)
    fix = f"{_ASK_ADMIN} set MinJobAge=300, or to set up accounting"
    return Finding(WARNING, "MinJobAge", f"{text}, so a short outage can lose its outcome", fix)


def _check_limits(traits: Traits) -> Finding:
    if not traits.index_limit:
        text = "job arrays are disabled, and bulks, submit_many and --each need them"
        return Finding(WARNING, "limits", text, f"{_ASK_ADMIN} raise MaxArraySize")
    tasks = min(traits.index_limit, traits.task_limit)
    return Finding(OK, "limits", f"{tasks:,} tasks in an array, {traits.script_limit:,} bytes in a script")


def _check_configuration() -> Finding:
    try:
        loaded = config.load()
        policy = configured_policy(loaded)
        for name in loaded.categories:
            Layers({"jobCategory": name}, (), loaded.categories)  # which parses it as a job would
    except DrmaaException as error:
        fix = "correct or remove that file; if SLURM_DRMAA_CONF names it, that can be unset"
        return Finding(PROBLEM, "configuration", one_line(error.text), fix)
    if not loaded.files:
        places = f"{config.SYSTEM_FILE}, ~/.slurm_drmaa.conf or $SLURM_DRMAA_CONF"
        return Finding(OK, "configuration", f"no file in {places}; none is needed")
    text = f"read {', '.join(loaded.files)}"
    if loaded.categories:
        text += f"; job categories: {', '.join(loaded.categories)}"
    if policy and loaded.policy:
        text += f"; policy: {loaded.policy.value}"
    return Finding(OK, "configuration", text)


def _check_library() -> Finding:
    """Check which library the stock package would load.

    It takes DRMAA_LIBRARY_PATH if that is set, even to nothing, and otherwise asks ctypes. A name without a slash is
    left to the dynamic linker.
    """
    from ctypes.util import find_library

    subject = "import drmaa"
    try:
        ours = library_path()
    except DrmaaException as error:
        return Finding(WARNING, subject, "cannot use this package", error.text)
    fix = f"export DRMAA_LIBRARY_PATH={shlex.quote(ours)}"
    path = os.environ.get("DRMAA_LIBRARY_PATH")
    if path is None:
        path = find_library("drmaa")
    elif not path or ("/" in path and not os.path.isfile(path)):
        return Finding(PROBLEM, subject, f"would fail: DRMAA_LIBRARY_PATH is {path!r}, which is no file", fix)
    if not path:
        return Finding(WARNING, subject, "would find no library; engines need one, but this command does not", fix)
    if "/" in path and os.path.samefile(path, ours):
        return Finding(OK, subject, f"would load this package's {ours}")
    return Finding(WARNING, subject, f"would load {path}, which is not this installation's", fix)

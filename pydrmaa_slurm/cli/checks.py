"""What `doctor` looks at."""

import math
import os
import shlex
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from .. import backends, config
from ..backends.base import Backend, Traits
from ..client.track.pace import SLOWEST
from ..errors import AuthorizationException, DrmaaException, InvalidContactStringException
from ..libdrmaa import library_path
from ..model.job_id import JobId
from ..policy.loading import configured_policy
from .console import one_line

OK, WARNING, PROBLEM = "ok", "warning", "problem"
_PATIENCE = 15  # seconds for accounting to answer
_ADMINISTRATOR = "ask the cluster's administrator to"


class Finding(NamedTuple):
    level: str
    subject: str
    text: str
    fix: str | None = None


def findings(given: str | None) -> Iterator[Finding]:
    contact = given or backends.default_contact()
    try:
        backend = backends.connect(contact)
    except DrmaaException as error:
        yield Finding(PROBLEM, "backend", one_line(error.text), _connection_fix(contact, error))
    else:
        with closing(backend):
            variable = "PYDRMAA_SLURM_CONTACT"
            origin = "--contact" if given else os.environ.get(variable, "").strip() and variable
            yield Finding(OK, "backend", f"{contact} ({f'from {origin}' if origin else 'the default'}): {backend.name}")
            if contact.partition(":")[0] == "sim":
                yield Finding(OK, "controller", "simulated: jobs run on this machine, and end with their process")
            else:
                yield from _cluster(backend, contact)
    yield _configuration()
    yield _library()


def _connection_fix(contact: str, error: DrmaaException) -> str:
    if isinstance(error, InvalidContactStringException):
        return "set --contact or PYDRMAA_SLURM_CONTACT to slurm, sim or rest:URL"
    if contact == "slurm":
        return "use a login node, with Slurm's commands on PATH (`module load slurm`) and SLURM_CONF set if need be"
    return "correct what is named above, or choose another backend with PYDRMAA_SLURM_CONTACT"


def _cluster(backend: Backend, contact: str) -> Iterator[Finding]:
    try:
        backend.query([JobId("1")])
        traits = backend.traits(None)
    except DrmaaException as error:
        yield Finding(PROBLEM, "controller", one_line(error.text), _controller_fix(contact, error))
        return
    yield Finding(OK, "controller", f"answers; it read {traits.config_file}" if traits.config_file else "answers")
    yield _accounting(backend, traits)
    yield _min_job_age(traits)
    if traits.index_limit:
        tasks = min(traits.index_limit, traits.task_limit)
        yield Finding(OK, "limits", f"{tasks:,} tasks in an array, {traits.script_limit:,} bytes in a script")
    else:
        fix = f"{_ADMINISTRATOR} raise MaxArraySize"
        yield Finding(WARNING, "limits", "job arrays are disabled, and bulks, submit_many and --each need them", fix)


def _controller_fix(contact: str, error: DrmaaException) -> str:
    refused = isinstance(error, AuthorizationException)
    if contact.startswith("rest:"):
        return "get a token: export $(scontrol token)" if refused else "check the URL, and that slurmrestd is running"
    if refused:
        return "check that munge runs here with the cluster's key (`munge -n | unmunge`), and unset a stale SLURM_JWT"
    return f"check that SLURM_CONF is this cluster's; if `scontrol ping` says DOWN, {_ADMINISTRATOR} start slurmctld"


def _accounting(backend: Backend, traits: Traits) -> Finding:
    if not traits.has_accounting:
        text = "none, so jobs have no CPU or memory figures, and no outcome once the controller forgets them"
        return Finding(WARNING, "accounting", text, f"{_ADMINISTRATOR} set up slurmdbd and sacct")
    try:
        backend.recall([JobId("1")], _PATIENCE)
    except DrmaaException as error:
        return Finding(PROBLEM, "accounting", one_line(error.text), f"{_ADMINISTRATOR} start slurmdbd and its database")
    return Finding(OK, "accounting", "answers")


def _min_job_age(traits: Traits) -> Finding:
    if (age := traits.min_job_age) is None:
        return Finding(OK, "MinJobAge", "this backend cannot tell")
    if math.isinf(age):
        return Finding(OK, "MinJobAge", "0: the controller never forgets a job")
    text = f"the controller forgets a job {age:g} s after its end"
    if traits.has_accounting or age > 2 * SLOWEST:
        return Finding(OK, "MinJobAge", text)
    fix = f"{_ADMINISTRATOR} set MinJobAge=300, or to set up accounting"
    return Finding(WARNING, "MinJobAge", f"{text}, so a short outage can lose its outcome", fix)


def _configuration() -> Finding:
    try:
        loaded = config.load()
        policy = configured_policy(loaded)
    except DrmaaException as error:
        fix = "correct or remove that file; if SLURM_DRMAA_CONF names it, that can be unset"
        return Finding(PROBLEM, "configuration", one_line(error.text), fix)
    if not loaded.files:
        places = f"{config.SYSTEM_FILE}, ~/.slurm_drmaa.conf or $SLURM_DRMAA_CONF"
        return Finding(OK, "configuration", f"no file in {places}; none is needed")
    categories = f"; job categories: {', '.join(loaded.categories)}" if loaded.categories else ""
    rules = f"; policy: {loaded.policy.value}" if policy and loaded.policy else ""
    return Finding(OK, "configuration", f"read {', '.join(loaded.files)}{categories}{rules}")


def _library() -> Finding:
    """The stock package takes DRMAA_LIBRARY_PATH if that is set at all, and otherwise asks ctypes."""
    from ctypes.util import find_library

    subject = "import drmaa"
    try:
        ours = library_path()
    except DrmaaException as error:
        return Finding(WARNING, subject, "cannot use this package", error.text)
    fix = f"export DRMAA_LIBRARY_PATH={shlex.quote(ours)}"
    named = os.environ.get("DRMAA_LIBRARY_PATH")
    if named is not None and (not named or ("/" in named and not os.path.isfile(named))):
        return Finding(PROBLEM, subject, f"would fail: DRMAA_LIBRARY_PATH is {named!r}, which is no file", fix)
    if not (path := named or find_library("drmaa")):
        return Finding(WARNING, subject, "would find no library; engines need one, but this command does not", fix)
    if "/" in path and os.path.samefile(path, ours):
        return Finding(OK, subject, f"would load this package's {ours}")
    return Finding(WARNING, subject, f"would load {path}, which is not this installation's", fix)

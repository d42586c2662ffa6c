"""Choose a backend by contact string: `NAME` or `NAME:ARGUMENT`.

This module also has every name that the author of a backend needs.
"""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ..const import JobControlAction
from ..errors import (
    AuthorizationException,
    DeniedByDrmException,
    DrmaaException,
    DrmCommunicationException,
    DrmsInitException,
    InvalidContactStringException,
    ReplyLost,
    TryLaterException,
)
from ..model.descriptor import JobDescriptor
from ..model.identity import Identity
from ..model.job_id import JobId
from ..model.site import Site
from ..model.status import JobStatus, Usage
from .base import Backend, Statuses, Traits

__all__ = [
    "AuthorizationException",
    "Backend",
    "DeniedByDrmException",
    "DrmCommunicationException",
    "Identity",
    "JobControlAction",
    "JobDescriptor",
    "JobId",
    "JobStatus",
    "ReplyLost",
    "Site",
    "Statuses",
    "Traits",
    "TryLaterException",
    "Usage",
    "connect",
    "default_contact",
]

ENTRY_POINT_GROUP = "pydrmaa_slurm.backends"
_BUILT_IN_MODULES = {"slurm": ".commands.backend", "sim": ".sim", "rest": ".rest.backend"}


def default_contact() -> str:
    """Return the contact string for a caller that gives none: PYDRMAA_SLURM_CONTACT, or else "slurm"."""
    return os.environ.get("PYDRMAA_SLURM_CONTACT", "").strip() or "slurm"


def connect(contact: str) -> Backend:
    """Start the backend that a contact string names. Whatever goes wrong is raised as a DrmaaException."""
    name, _, argument = contact.partition(":")
    try:
        backend: Backend = _load_factory(name)(argument)
    except DrmaaException:
        raise
    except Exception as error:
        raise DrmsInitException(f"the backend {name!r} failed to start: {error!r}") from error
    return backend


def _load_factory(name: str) -> Any:
    """Import a backend, built in or a plugin, and return what makes one from a contact string's argument."""
    if name == "rest" and not find_spec("urllib3"):
        raise DrmsInitException("the rest backend needs urllib3: install pydrmaa-slurm with its extra [rest]")
    if name in _BUILT_IN_MODULES:
        return import_module(_BUILT_IN_MODULES[name], __name__).connect

    from importlib.metadata import entry_points  # slow to import

    plugins = entry_points(group=ENTRY_POINT_GROUP)
    if name not in plugins.names:
        known = ", ".join([*_BUILT_IN_MODULES, *sorted(plugins.names)])
        raise InvalidContactStringException(f"there is no backend {name[:60]!r}; choose from {known}")
    return plugins[name].load()

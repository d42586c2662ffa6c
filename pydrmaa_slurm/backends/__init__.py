"""Choose a backend by contact string: `NAME` or `NAME:ARGUMENT`."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ..errors import DrmaaException, DrmsInitException, InvalidContactStringException
from .base import Backend

__all__ = ["Backend", "connect", "default_contact"]

ENTRY_POINT_GROUP = "pydrmaa_slurm.backends"
_BUILT_IN = {"slurm": ".commands.backend", "sim": ".sim", "rest": ".rest.backend"}


def default_contact() -> str:
    return os.environ.get("PYDRMAA_SLURM_CONTACT", "").strip() or "slurm"


def connect(contact: str) -> Backend:
    name, _, argument = contact.partition(":")
    try:
        backend: Backend = _factory(name)(argument)
    except DrmaaException:
        raise
    except Exception as error:
        raise DrmsInitException(f"the backend {name!r} failed to start: {error!r}") from error
    return backend


def _factory(name: str) -> Any:
    if name == "rest" and not find_spec("urllib3"):
        raise DrmsInitException("the rest backend needs urllib3: install pydrmaa-slurm with its extra [rest]")
    if name in _BUILT_IN:
        return import_module(_BUILT_IN[name], __name__).connect
    from importlib.metadata import entry_points

    plugins = entry_points(group=ENTRY_POINT_GROUP)
    if name not in plugins.names:
        known = ", ".join([*_BUILT_IN, *sorted(plugins.names)])
        raise InvalidContactStringException(f"there is no backend {name[:60]!r}; choose from {known}")
    return plugins[name].load()

"""Find a policy by its name: `FILE.lua`, `FILE.py:FUNCTION` or `MODULE:FUNCTION`."""

import os
import re

from ..config import Config
from ..errors import DrmsInitException
from .base import Policy, apply_policy
from .lua.adapter import LuaPolicy

PolicySource = Policy | str | os.PathLike[str]

_IN_FILE = re.compile(r"(?P<file>.+\.py)(?::(?P<function>\w+))?", re.DOTALL)
_IN_MODULE = re.compile(r"(?P<module>\w+(?:\.\w+)*):(?P<function>\w+)")


def load_policy(
    source: PolicySource, *, folder: str = "", release: str | None = None, lua: str | None = None
) -> Policy:
    """Return the policy that `source` is or names. Raises DrmsInitException if it cannot be loaded.

    A file's path is relative to `folder`. `release` and `lua` are passed to `LuaPolicy`.
    """
    if callable(source):
        return source
    if not isinstance(source, str | os.PathLike):
        raise DrmsInitException(f"a policy is a callable or the name of one, not {type(source).__name__}")
    name = os.path.expanduser(source)
    found = _IN_FILE.fullmatch(name) or _IN_MODULE.fullmatch(name)
    if found is None:
        return LuaPolicy(os.path.join(folder, name), release=release, lua=lua)
    return _load_function(found, folder)


def _load_function(found: re.Match[str], folder: str) -> Policy:
    """Load the Python function whose name matched _IN_FILE or _IN_MODULE."""
    from importlib import import_module
    from runpy import run_path

    name = found.string
    function = found["function"] or "policy"
    try:
        if found.re is _IN_FILE:
            names = run_path(os.path.join(folder, found["file"]))
        else:
            names = vars(import_module(found["module"]))
    except Exception as error:
        raise DrmsInitException(f"cannot load the policy {name}: {type(error).__name__}: {error}") from error
    policy: Policy | None = names.get(function)
    if not callable(policy):
        raise DrmsInitException(f"cannot load the policy {name}: it has no function {function!r}")
    return policy


def configured_policy(config: Config, *, release: str | None = None, lua: str | None = None) -> Policy | None:
    """Load the policy that slurm_drmaa.conf names, if it names one."""
    if not config.policy:
        return None
    config_file, _, _line = config.policy.place.rpartition(":")
    try:
        return load_policy(
            config.policy.value.strip(),
            folder=os.path.dirname(config_file),
            release=release or config.policy_release,
            lua=lua or config.policy_lua,
        )
    except DrmsInitException as error:
        raise DrmsInitException(f"{config.policy.place}: {error.text}") from error


def session_policy(given: PolicySource | None, config: Config) -> Policy | None:
    """Return the program's own policy followed by the configured one, which so has the last word."""
    if given is None:
        return configured_policy(config)
    return chained(load_policy(given), configured_policy(config))


def chained(first: Policy | None, second: Policy | None) -> Policy | None:
    """Return a policy that applies the two in turn. Either may be missing."""
    if first is None:
        return second
    if second is None:
        return first
    return lambda job: second(apply_policy(first, job))

"""Find a policy by its name: `FILE.lua`, `FILE.py:FUNCTION` or `MODULE:FUNCTION`."""

import os
import re

from ..config import Config
from ..errors import DrmsInitException
from .lua.adapter import LuaPolicy
from .seam import Policy, checked

PolicySource = Policy | str | os.PathLike[str]

_IN_PYTHON = re.compile(r"(?P<file>.+\.py)(?::(\w+))?|(?P<module>\w+(?:\.\w+)*):(\w+)", re.DOTALL)


def load_policy(
    source: PolicySource, *, folder: str = "", release: str | None = None, lua: str | None = None
) -> Policy:
    """A file's path is relative to `folder`. `release` and `lua` are for a Lua script."""
    if callable(source):
        return source
    if not isinstance(source, str | os.PathLike):
        raise DrmsInitException(f"a policy is a callable or the name of one, not {type(source).__name__}")
    name = os.path.expanduser(source)
    if not (found := _IN_PYTHON.fullmatch(name)):
        return LuaPolicy(os.path.join(folder, name), release=release, lua=lua)
    from importlib import import_module
    from runpy import run_path

    function = found[2] or found[4] or "policy"
    try:
        names = run_path(os.path.join(folder, found["file"])) if found["file"] else vars(import_module(found["module"]))
    except Exception as error:
        raise DrmsInitException(f"cannot load the policy {name}: {type(error).__name__}: {error}") from error
    policy: Policy | None = names.get(function)
    if not callable(policy):
        raise DrmsInitException(f"cannot load the policy {name}: it has no function {function!r}")
    return policy


def configured_policy(config: Config, *, release: str | None = None, lua: str | None = None) -> Policy | None:
    """The one that slurm_drmaa.conf names."""
    if not config.policy:
        return None
    folder = os.path.dirname(config.policy.place.rpartition(":")[0])
    try:
        return load_policy(
            config.policy.value.strip(),
            folder=folder,
            release=release or config.policy_release,
            lua=lua or config.policy_lua,
        )
    except DrmsInitException as error:
        raise DrmsInitException(f"{config.policy.place}: {error.text}") from error


def session_policy(given: PolicySource | None, config: Config) -> Policy | None:
    """A program's own policy does not switch off the site's, which has the last word."""
    return chained(None if given is None else load_policy(given), configured_policy(config))


def chained(first: Policy | None, second: Policy | None) -> Policy | None:
    if first is None or second is None:
        return second if first is None else first
    return lambda job: second(checked(first, job))

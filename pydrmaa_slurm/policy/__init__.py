"""A site's rules, applied to a job before it reaches a backend."""

from ..model.site import Site
from .base import Policy, Refusal, Verdict, current_site, enforce, judge, tell
from .loading import PolicySource, load_policy
from .lua.adapter import LuaPolicy

__all__ = [
    "LuaPolicy",
    "Policy",
    "PolicySource",
    "Refusal",
    "Site",
    "Verdict",
    "current_site",
    "enforce",
    "judge",
    "load_policy",
    "tell",
]

"""Make this package importable in whichever Python has loaded libdrmaa.so.

That is often an engine's own environment, so sys.path is left alone: the engine must not come to
see any other package of ours. interpreter.c runs this file; it is not imported.
"""

import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder

_DRMS_INIT_FAILED = 10  # DRMAA's code; our errors module may be what cannot be imported
_OWN_PACKAGES = ("pydrmaa_slurm", "native_spec_grammar")
_DEPENDENCIES = ("attr", "attrs", "lark", "lupa", "urllib3")


class _Finder:
    """An import hook that looks for only these top-level packages in these folders."""

    def __init__(self, names: Sequence[str], folders: Sequence[str]) -> None:
        self._names = names
        self._folders = folders

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """Return the package's spec, or None to leave it to the other finders."""
        if name not in self._names:
            return None
        return PathFinder.find_spec(name, self._folders)


def boot(editable_packages: str) -> Callable[..., tuple[int, bytes, int, int]]:
    """Return `bridge.call`, or if that cannot be imported, a stand-in that fails every call with the reason.

    `editable_packages` is the site-packages of an editable install, whose dependencies do not lie beside it.
    """
    package_folder = os.path.dirname(os.path.dirname(__file__))
    folders = [os.path.dirname(package_folder)]
    if editable_packages:
        folders.append(editable_packages)
    sys.meta_path.insert(0, _Finder(_OWN_PACKAGES, folders))
    sys.meta_path.append(_Finder(_DEPENDENCIES, folders))  # last, so that the engine keeps its own
    try:
        from pydrmaa_slurm.libdrmaa.bridge import call
    except Exception as error:
        message = f"libdrmaa.so cannot import pydrmaa_slurm in {sys.executable}: {error!r}"
        failure = (_DRMS_INIT_FAILED, message.encode(errors="replace"), 0, 0)
        return lambda *_: failure
    return call

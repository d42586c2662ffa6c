"""Make this package importable in whichever Python has loaded libdrmaa.so.

That is often an engine's own environment, so sys.path is left alone: the engine must not come to
see any other package of ours. interpreter.c runs this file; it is not imported.
"""

import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder

_INIT_FAILED = 10
_DEPENDENCIES = ("attr", "attrs", "lark", "lupa", "urllib3")


class _Finder:
    def __init__(self, names: Sequence[str], folders: Sequence[str]) -> None:
        self._names, self._folders = names, folders

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, self._folders) if name in self._names else None


def boot(editable_packages: str) -> Callable[..., tuple[int, bytes, int, int]]:
    here = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    folders = [folder for folder in (here, editable_packages) if folder]
    sys.meta_path.insert(0, _Finder(("pydrmaa_slurm", "native_spec_grammar"), folders))
    sys.meta_path.append(_Finder(_DEPENDENCIES, folders))  # last, so that the engine keeps its own
    try:
        from pydrmaa_slurm.libdrmaa.bridge import call
    except Exception as error:
        text = f"libdrmaa.so cannot import pydrmaa_slurm in {sys.executable}: {error!r}".encode(errors="replace")
        return lambda *_: (_INIT_FAILED, text, 0, 0)
    return call

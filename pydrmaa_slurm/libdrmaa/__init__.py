"""libdrmaa.so: the DRMAA 1.0 C binding, for the stock `drmaa` package and for C programs.

drmaa.c copies arguments in and results out, interpreter.c finds or starts a Python to call,
boot.py makes this package importable there, and bridge.py passes each call to the session.
"""

import os

from ..errors import DrmsInitException


def library_path() -> str:
    """Return the absolute path of libdrmaa.so, or raise DrmsInitException if it was not built."""
    path = os.path.join(os.path.dirname(os.path.abspath(__file__)), "libdrmaa.so")
    if not os.path.exists(path):
        raise DrmsInitException(
            "libdrmaa.so was not built, because there was no working C compiler when pydrmaa-slurm was installed."
            " Install gcc and the C library's headers (Debian: gcc libc6-dev), then install pydrmaa-slurm again"
            " with pip's --force-reinstall --no-cache-dir"
        )
    return path

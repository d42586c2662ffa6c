"""Print the path of this interpreter's shared library, if it has one that libdrmaa.so can use.

interpreter.c runs this file in each Python that it considers, so any Python 3 must be able to parse it.
"""

import os
import sys
import sysconfig


def find_libpython() -> str:
    """Return the path of libpython, or "" if this Python was built without it."""
    name = "libpython" + sysconfig.get_config_var("LDVERSION") + ".so"
    library_folder = sysconfig.get_config_var("LIBDIR") or ""
    folders = [
        os.path.join(sys.base_prefix, "lib"),  # LIBDIR is wrong in a Python that was moved after it was built
        library_folder,
        os.path.join(library_folder, sysconfig.get_config_var("MULTIARCH") or ""),
    ]
    for folder in folders:
        for suffix in (".1.0", ""):
            path = os.path.join(folder, name + suffix)
            if os.path.exists(path):
                return path
    return ""


if __name__ == "__main__" and sys.version_info >= (3, 10):
    os.write(1, os.fsencode(find_libpython()))

"""Print the path of this interpreter's shared library, if it has one that libdrmaa.so can use."""

import os
import sys
import sysconfig

if sys.version_info >= (3, 10):  # noqa: UP036 (any interpreter may be asked)
    name = "libpython" + sysconfig.get_config_var("LDVERSION") + ".so"
    library_folder = sysconfig.get_config_var("LIBDIR") or ""
    folders = [
        os.path.join(sys.base_prefix, "lib"),
        library_folder,
        os.path.join(library_folder, sysconfig.get_config_var("MULTIARCH") or ""),
    ]
    paths = [os.path.join(folder, name + suffix) for folder in folders for suffix in (".1.0", "")]
    os.write(1, os.fsencode(next(filter(os.path.exists, paths), "")))

"""Build libdrmaa.so. Everything else is in setup.cfg."""

import os
import sys
import sysconfig

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

FOLDER = "pydrmaa_slurm/libdrmaa"


def c_string(path):
    """Return a path as a C string literal, with every byte escaped."""
    escaped = "".join(f"\\{byte:03o}" for byte in os.fsencode(path))
    return f'"{escaped}"'


class BuildLibrary(build_ext):
    """Builds a plain shared library, whose name has no Python version in it as an extension module's has."""

    def get_ext_filename(self, fullname):
        return os.path.join(*fullname.split(".")) + ".so"

    def build_extension(self, ext):
        self.force = True  # an earlier build may have had other macros
        if self.editable_mode:  # the library then lies in the checkout, from where it cannot find its environment
            ext.define_macros += [
                ("EDITABLE_PYTHON", c_string(sys.executable)),
                ("EDITABLE_PACKAGES", c_string(sysconfig.get_path("purelib"))),
            ]
        super().build_extension(ext)


class AnyPythonWheel(bdist_wheel):
    """Tags the wheel for this platform and any Python 3, because the library is linked to no Python."""

    def get_tag(self):
        _, _, platform = super().get_tag()
        return "py3", "none", platform


setup(
    ext_modules=[
        Extension(
            "pydrmaa_slurm.libdrmaa.libdrmaa",
            sources=[f"{FOLDER}/drmaa.c", f"{FOLDER}/interpreter.c"],
            depends=[f"{FOLDER}/drmaa.h", f"{FOLDER}/interpreter.h"],
            libraries=["dl", "pthread"],
            extra_compile_args=["-std=gnu11"],
            extra_link_args=["-Wl,-z,nodelete"],  # Python's threads and exit handlers outlive a dlclose
            optional=True,  # without a C compiler, everything but the library still installs
        )
    ],
    cmdclass={"build_ext": BuildLibrary, "bdist_wheel": AnyPythonWheel},
)

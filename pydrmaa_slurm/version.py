"""The package's version, which setup.cfg reads too."""

VERSION = (0, 2, 0)
__version__ = ".".join(map(str, VERSION))

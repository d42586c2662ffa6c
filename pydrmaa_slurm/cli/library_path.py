"""`pydrmaa-slurm library-path`: say where libdrmaa.so is."""

import argparse

SUMMARY = "print the path of libdrmaa.so, for DRMAA_LIBRARY_PATH"
USAGE = ""


def declare(parser: argparse.ArgumentParser) -> None:
    """Add nothing: this subcommand has no arguments."""


def main(_: argparse.Namespace) -> int:
    """Print the library's absolute path."""
    from ..libdrmaa import library_path

    print(library_path())
    return 0

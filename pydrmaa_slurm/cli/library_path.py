"""`pydrmaa-slurm library-path`."""

import argparse

SUMMARY = "print the path of libdrmaa.so, for DRMAA_LIBRARY_PATH"
USAGE = ""


def declare(parser: argparse.ArgumentParser) -> None:
    pass


def main(_: argparse.Namespace) -> int:
    from ..libdrmaa import library_path

    print(library_path())
    return 0

"""Run the pydrmaa-slurm command."""

import subprocess
import sys


def start(*arguments, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-m", "pydrmaa_slurm", *arguments], text=True, **pipes | options)


def finish(process, stdin=None):
    output, errors = process.communicate(stdin, timeout=60)
    return process.returncode, output, errors


def cli(*arguments, stdin=None):
    return finish(start(*arguments), stdin)

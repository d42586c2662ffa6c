"""Find and read the files that a job writes its output to."""

import glob
import os
from contextlib import suppress

from ..model import patterns
from ..model.descriptor import JobDescriptor
from ..model.file_names import known_fields
from ..model.job_id import JobId

_TAIL_BYTES = 4096
_TAIL_LINES = 20


def stream_patterns(job: JobDescriptor) -> tuple[str, str]:
    """Return the patterns of the job's output file and error file, with sbatch's defaults filled in."""
    directory = patterns.escape(job.working_directory.rstrip("/"))
    stdout = job.stdout or f"{directory}/slurm-%i.out"
    stderr = job.stderr or stdout
    return stdout, stderr


def candidates(pattern: str, values: dict[str, int | str]) -> list[str] | None:
    """Return the paths that may be the job's file, or None if they cannot be told from other jobs' files.

    If every field has a value, that is one path, which need not exist. Otherwise it is the files that match.
    """
    with suppress(KeyError):
        return [patterns.expand(pattern, values)]
    known_letters = patterns.fields(pattern) & values.keys()
    if not known_letters & patterns.ID_FIELDS:
        return None

    def field_as_glob(letter: str, width: int) -> str:
        if letter not in values:
            return "*"
        return glob.escape(patterns.expand(f"%{width}{letter}", values))

    return sorted(glob.glob(patterns.rewrite(pattern, glob.escape, field_as_glob)))


def locate(pattern: str, job_id: JobId, job: JobDescriptor | None) -> str | None:
    """Return the path of a job's file, or None unless there is exactly one candidate."""
    paths = candidates(pattern, known_fields(job_id, job))
    if paths and len(paths) == 1:
        return paths[0]
    return None


def is_visible(path: str) -> bool:
    """Return whether a file exists. NFS goes on saying that one is missing until its folder is opened again."""
    if os.path.exists(path):
        return True
    with suppress(OSError):
        folder = os.open(os.path.dirname(path), os.O_RDONLY | os.O_DIRECTORY)
        os.close(folder)
    return os.path.exists(path)


def tail(path: str) -> str:
    """Return the last lines of a file, or "" if it cannot be read."""
    if not os.path.isfile(path):  # reading a pipe or a device could block
        return ""
    try:
        with open(path, "rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(0, size - _TAIL_BYTES))
            lines = file.read(_TAIL_BYTES).rstrip().splitlines()
    except OSError:
        return ""
    return b"\n".join(lines[-_TAIL_LINES:]).decode(errors="replace")

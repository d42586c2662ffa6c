"""Find and read the files that a job writes its output to."""

import glob
import os
from contextlib import suppress

from ..model import patterns
from ..model.descriptor import JobDescriptor
from ..model.file_names import known_fields
from ..model.job_id import JobId

_TAIL_BYTES, _TAIL_LINES = 4096, 20


def stream_patterns(job: JobDescriptor) -> tuple[str, str]:
    """For the output and the errors, with sbatch's defaults."""
    stdout = job.stdout or f"{patterns.escape(job.working_directory.rstrip('/'))}/slurm-%i.out"
    return stdout, job.stderr or stdout


def candidates(pattern: str, values: dict[str, int | str]) -> list[str] | None:
    """The files that may be the job's, or None if they cannot be told from other jobs'."""
    with suppress(KeyError):
        return [patterns.expand(pattern, values)]
    if not patterns.fields(pattern) & values.keys() & set("AiJj"):
        return None

    def field(letter: str, width: int) -> str:
        return glob.escape(patterns.expand(f"%{width}{letter}", values)) if letter in values else "*"

    return sorted(glob.glob(patterns.rewrite(pattern, glob.escape, field)))


def locate(pattern: str, job_id: JobId, job: JobDescriptor | None) -> str | None:
    found = candidates(pattern, known_fields(job_id, job))
    return found[0] if found and len(found) == 1 else None


def is_visible(path: str) -> bool:
    """NFS goes on saying that a file is missing until its folder is opened again."""
    if not os.path.exists(path):
        with suppress(OSError):
            os.close(os.open(os.path.dirname(path), os.O_RDONLY | os.O_DIRECTORY))
    return os.path.exists(path)


def tail(path: str) -> str:
    """Empty for what cannot be read, and for a pipe or a device, which could block."""
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
                lines = file.read(_TAIL_BYTES).rstrip().splitlines()
            return b"\n".join(lines[-_TAIL_LINES:]).decode(errors="replace")
    return ""

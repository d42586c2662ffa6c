"""A tag names one submission. It proves that a job is ours, and finds the job when Slurm's reply is lost.

It also holds the number of tasks, which Slurm does not show once it has purged some of them. It uses up no field
that users or sites may want:

- Through sbatch it is in the name of the script's file, which Slurm records, and in a comment in the script.
- slurmrestd has no script name, and `argv` crashes 22.05's. There it is in the spelling of the input's path: `/`, `/.`
  and `/..` all mean the root, so a run of them before an absolute path spells bits and changes nothing.
"""

import os
import re

from ..model.descriptor import JobDescriptor

_IN_SCRIPT_NAME = re.compile(r"/pydrmaa-slurm-([0-9a-f]+-[0-9]+)\.")
_IN_SCRIPT = re.compile(r"^# pydrmaa-slurm ([0-9a-f]+-[0-9]+)$", re.MULTILINE)
_IN_INPUT = re.compile(r"((?:/\.?){65,100})/\.\./")


def new_tag(job: JobDescriptor) -> str:
    """Return a tag that no other submission has."""
    tasks = 1
    if job.array:
        tasks = len(job.array.indices())
    return f"{os.urandom(8).hex()}-{tasks}"


def task_count(tag: str | None) -> int:
    """Return how many tasks were submitted with a tag, or 0 if there is no tag."""
    if not tag:
        return 0
    return int(tag.rpartition("-")[2])


def script_prefix(tag: str) -> str:
    """Return how the name of a script's file must start."""
    return f"pydrmaa-slurm-{tag}."


def tag_in_command(command: str) -> str:
    """Return the tag in a job's command or submit line, or an empty string."""
    tags: list[str] = _IN_SCRIPT_NAME.findall(command)
    if not tags:
        return ""
    return tags[-1]


def tagged_script(script: str, tag: str) -> str:
    """Add the tag to a script, where it outlasts a site's wrapper that copies the script or pipes it to sbatch."""
    return script.replace("\n", f"\n# pydrmaa-slurm {tag}\n", 1)


def tag_in_script(script: str) -> str:
    """Return the tag in a script's text, or an empty string."""
    found = _IN_SCRIPT.search(script)
    if not found:
        return ""
    return found[1]


def tagged_input(path: str, tag: str) -> str:
    """Spell an absolute path so that it carries the tag."""
    name, _, tasks = tag.partition("-")
    bits = f"{int(tasks) << 64 | int(name, 16):b}"
    return f"{bits.replace('0', '/').replace('1', '/.')}/..{path}"


def tag_in_input(path: str) -> str:
    """Return the tag in the path of a job's input, or an empty string."""
    found = _IN_INPUT.match(path)
    if not found:
        return ""
    bits = found[1].replace("/.", "1").replace("/", "0")
    tasks, name = divmod(int(bits, 2), 2**64)
    return f"{name:016x}-{tasks}"

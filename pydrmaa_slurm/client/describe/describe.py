"""Build a descriptor from the layered fields, with absolute paths and parts that agree."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from native_spec_grammar import Array

from ...config import Config
from ...errors import ConflictingAttributeValuesException, InvalidAttributeValueException
from ...model import patterns
from ...model.context import SubmitterContext
from ...model.descriptor import JobDescriptor
from ...template import JobTemplate
from . import paths
from .command import check_text, literal_commands, read_variables, template_command
from .layers import ATTRIBUTE_ORIGIN, Layers

_LOG_LETTERS = {"stdout": "o", "stderr": "e"}  # as in NAME.o123 and NAME.e123


class Description(NamedTuple):
    """A descriptor, and the layers that say where each of its fields came from."""

    descriptor: JobDescriptor
    layers: Layers


def describe(
    template: JobTemplate,
    config: Config,
    indices: range | None = None,
    *,
    commands: Sequence[Sequence[str]] = (),
    keywords: Sequence[tuple[str, str]] = (),
    context: SubmitterContext | None = None,
) -> Description:
    """Check a template and return the job that it describes. This reads the file system but changes nothing.

    `indices` makes the job a bulk. `commands` replaces the template's command, with one command or one for each
    index. `keywords` holds the executor's keywords as (name, sbatch option); they rank with the attributes.
    Without a `context`, this process's is captured now.
    """
    scalars, vectors = template.snapshot()
    for name, text in scalars.items():
        left_to_grammar = name == "nativeSpecification" and text.isascii()  # whose errors point at the fault
        if not left_to_grammar:
            check_text(name, text)
    emails = [check_text("email", email) for email in vectors.get("email", ())]

    layers = Layers(scalars, emails, config.categories, keywords)
    fields = layers.fields
    _resolve_array(fields, indices)
    directory = paths.working_directory(fields.get("working_directory", ""))
    fields["working_directory"] = directory

    environment = read_variables(vectors.get("jobEnvironment", ()))
    _resolve_environment(fields, environment)
    path = environment.get("PATH")

    task_commands: tuple[tuple[str, ...], ...] = ()
    if not commands:
        command = template_command(scalars.get("remoteCommand", ""), vectors.get("args", ()), directory, path)
    elif indices:
        task_commands = literal_commands(commands, directory, path)
        command = task_commands[0]
    else:
        command = literal_commands(commands, directory, path)[0]
    fields.setdefault("name", os.path.basename(command[0]) or "job")

    _resolve_streams(fields, layers.origins)
    _resolve_host_files(fields, layers.origins)
    descriptor = JobDescriptor(command=command, commands=task_commands, context=context or SubmitterContext(), **fields)
    _check_dependency_clusters(descriptor)
    return Description(descriptor, layers)


def _resolve_array(fields: dict[str, Any], indices: range | None) -> None:
    """Combine a bulk's indices with --array, which may hold indices, a throttle or both."""
    option: Array | None = fields.pop("array", None)
    if indices is not None:
        if option and option.ranges:
            raise ConflictingAttributeValuesException(
                f"a bulk has its own indices, so --array can only throttle it, as in --array=%5, not {option}"
            )
        throttle = option.throttle if option else None
        fields["array"] = Array.of([indices], throttle)
    elif option and option.ranges:
        fields["array"] = option
    else:
        _refuse_index_placeholder(fields)


def _refuse_index_placeholder(fields: dict[str, Any]) -> None:
    for field in ("working_directory", "stdin", "stdout", "stderr"):
        if patterns.INDEX in fields.get(field, ""):
            raise InvalidAttributeValueException(f"{fields[field]!r} holds {patterns.INDEX}, which only bulk jobs have")


def _resolve_streams(fields: dict[str, Any], origins: dict[str, str]) -> None:
    """Make each stream an absolute pattern, and drop an error file that is the output file."""
    directory = fields["working_directory"]
    if patterns.INDEX in directory:  # Slurm would put the default output above the task's own directory
        fields.setdefault("stdout", "slurm-%A_%a.out")
    for field in ("stdin", "stdout", "stderr"):
        if field not in fields:
            continue
        path = fields[field]
        from_attribute = origins.get(field, "").startswith(ATTRIBUTE_ORIGIN)
        if path.lower() == "none" and not from_attribute:  # sbatch's word for no file
            path = os.devnull
        pattern = paths.stream_pattern(path, directory, from_attribute=from_attribute)
        if field in _LOG_LETTERS:
            pattern = paths.log_pattern(pattern, fields["name"], _LOG_LETTERS[field])
        fields[field] = pattern
    if fields.get("stderr") == fields.get("stdout"):
        fields.pop("stderr", None)


def _resolve_host_files(fields: dict[str, Any], origins: dict[str, str]) -> None:
    """Replace each file of hosts by the hosts that it lists."""
    if "nodefile" in fields:
        fields["nodelist"] = paths.read_host_file(fields.pop("nodefile"))
        origins["nodelist"] = origins["nodefile"]
    for field in ("nodelist", "exclude"):
        if field in fields and fields[field].is_file:
            fields[field] = paths.read_host_file(fields[field].text)


def _resolve_environment(fields: dict[str, Any], environment: dict[str, str]) -> None:
    """Gather the job's own variables: the template's `environment`, and those that options set."""
    if export := fields.get("export"):
        environment.update(export.assignments)
        fields["export"] = export.without_values()  # values must stay off command lines
    if "cpu_bind" in fields:
        environment["SLURM_CPU_BIND"] = str(fields["cpu_bind"])
    if environment and "export_file" in fields:
        raise ConflictingAttributeValuesException(
            f"--export-file replaces the whole environment, so put {', '.join(environment)} in that file"
        )
    fields["environment"] = tuple(environment.items())


def _check_dependency_clusters(job: JobDescriptor) -> None:
    if not job.dependency:
        return
    for condition in job.dependency.conditions:
        if condition.cluster and condition.cluster != job.clusters:
            raise ConflictingAttributeValuesException(
                f"a job can depend on {condition.job}.{condition.cluster} only if it has --clusters={condition.cluster}"
            )

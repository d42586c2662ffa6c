"""Turn the layered fields into a descriptor whose paths are absolute and whose parts agree."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from native_spec_grammar import Array

from ...config import Config
from ...errors import ConflictingAttributeValuesException, InvalidAttributeValueException
from ...model import patterns
from ...model.descriptor import JobDescriptor
from ...template import JobTemplate
from . import paths
from .command import check_text, command_line, exact_commands, variables
from .layers import ATTRIBUTE, Layers


class Description(NamedTuple):
    descriptor: JobDescriptor
    layers: Layers


def describe(
    template: JobTemplate,
    config: Config,
    indices: range | None = None,
    *,
    commands: Sequence[Sequence[str]] = (),
    keywords: Sequence[tuple[str, str]] = (),
) -> Description:
    """With `indices`, the job is a bulk. Reads the file system but changes nothing.

    `commands` replace the template's: one, or one for each index. `keywords` are (name, option) and rank as attributes.
    """
    scalars, vectors = template.snapshot()
    for name, text in scalars.items():
        if name != "nativeSpecification" or not text.isascii():  # the grammar says more about the rest
            check_text(name, text)
    addresses = [check_text("email", each) for each in vectors.get("email", ())]
    layers = Layers(scalars, addresses, config.categories, keywords)
    fields = layers.fields
    _settle_array(fields, indices)
    directory = fields["working_directory"] = paths.working_directory(fields.get("working_directory", ""))
    exact = exact_commands(commands, directory) if commands else ()
    command = exact[0] if exact else command_line(scalars.get("remoteCommand", ""), vectors.get("args", ()), directory)
    fields.setdefault("name", os.path.basename(command[0]) or "job")
    _settle_streams(fields, layers.origins)
    _settle_hosts(fields, layers.origins)
    _settle_environment(fields, variables(vectors.get("jobEnvironment", ())))
    descriptor = JobDescriptor(command=command, commands=exact if indices else (), **fields)
    _check_dependency(descriptor)
    return Description(descriptor, layers)


def _settle_array(fields: dict[str, Any], indices: range | None) -> None:
    asked: Array | None = fields.pop("array", None)
    if indices is not None:
        if asked and asked.ranges:
            raise ConflictingAttributeValuesException(
                f"a bulk has its own indices, so --array can only throttle it, as in --array=%5, not {asked}"
            )
        fields["array"] = Array.of([indices], asked.throttle if asked else None)
    elif asked and asked.ranges:
        fields["array"] = asked
    else:
        for field in ("working_directory", "stdin", "stdout", "stderr"):
            if patterns.INDEX in fields.get(field, ""):
                raise InvalidAttributeValueException(
                    f"{fields[field]!r} holds {patterns.INDEX}, which only bulk jobs have"
                )


def _settle_streams(fields: dict[str, Any], origins: dict[str, str]) -> None:
    directory = fields["working_directory"]
    if patterns.INDEX in directory:  # Slurm would put the default output elsewhere
        fields.setdefault("stdout", "slurm-%A_%a.out")
    for field, letter in (("stdin", ""), ("stdout", "o"), ("stderr", "e")):
        if field not in fields:
            continue
        from_template = origins.get(field, "").startswith(ATTRIBUTE)
        path = os.devnull if fields[field].lower() == "none" and not from_template else fields[field]
        pattern = paths.stream_pattern(path, directory, from_template=from_template)
        fields[field] = paths.log_pattern(pattern, fields["name"], letter) if letter else pattern
    if fields.get("stderr") == fields.get("stdout"):
        fields.pop("stderr", None)


def _settle_hosts(fields: dict[str, Any], origins: dict[str, str]) -> None:
    if "nodefile" in fields:
        fields["nodelist"], origins["nodelist"] = paths.read_host_file(fields.pop("nodefile")), origins["nodefile"]
    for field in ("nodelist", "exclude"):
        if field in fields and fields[field].is_file:
            fields[field] = paths.read_host_file(fields[field].text)


def _settle_environment(fields: dict[str, Any], environment: dict[str, str]) -> None:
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


def _check_dependency(job: JobDescriptor) -> None:
    for condition in job.dependency.conditions if job.dependency else ():
        if condition.cluster and condition.cluster != job.clusters:
            raise ConflictingAttributeValuesException(
                f"a job can depend on {condition.job}.{condition.cluster} only if it has --clusters={condition.cluster}"
            )

"""DRMAA's job template. It stores attributes as text, as the C binding does, and they are checked at submission."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Generic, TypeVar, overload

from . import const
from .errors import InvalidArgumentException
from .model.limits import limit_seconds

T = TypeVar("T")


def as_text(value: object) -> str:
    """Return any value as a string. Bytes and paths are decoded as file names are, so that no byte is lost."""
    if isinstance(value, bytes | os.PathLike):
        return os.fsdecode(value)
    return str(value)


class _Attribute(Generic[T]):
    """A property of JobTemplate that converts between a Python value and the text that is stored."""

    def __init__(self, c_name: bytes, doc: str) -> None:
        self.name = c_name.decode()  # in the C binding, and in the stock package's attributes
        self.__doc__ = doc

    def __set_name__(self, owner: type, name: str) -> None:
        self.__name__ = name  # the title in help()

    def read(self, template: "JobTemplate") -> T:
        """Return the attribute's Python value."""
        raise NotImplementedError

    @overload
    def __get__(self, template: None, owner: type) -> "_Attribute[T]": ...
    @overload
    def __get__(self, template: "JobTemplate", owner: type) -> T: ...
    def __get__(self, template: "JobTemplate | None", owner: type) -> "T | _Attribute[T]":
        if template is None:
            return self
        return self.read(template)


class _ScalarAttribute(_Attribute[T]):
    """An attribute that is stored as one string."""

    def to_text(self, value: object) -> str:
        """Return the text to store for a value."""
        return as_text(value)

    def __set__(self, template: "JobTemplate", value: object) -> None:
        if value is None:
            template.set_attribute(self.name, None)
        else:
            template.set_attribute(self.name, self.to_text(value))


class _TextAttribute(_ScalarAttribute[str]):
    def read(self, template: "JobTemplate") -> str:
        return template.get_attribute(self.name)


class _LimitAttribute(_ScalarAttribute[int | str]):
    """A time limit. It reads back as seconds, with 0 for no limit; text that is not a limit comes back as it is."""

    def read(self, template: "JobTemplate") -> int | str:
        text = template.get_attribute(self.name)
        try:
            return limit_seconds(text or "0")
        except ValueError:
            return text


class _FlagAttribute(_ScalarAttribute[bool]):
    """A boolean that is stored as the text `on` or `off`."""

    def __init__(self, c_name: bytes, doc: str, *, on: str, off: str) -> None:
        super().__init__(c_name, doc)
        self._on = on
        self._off = off

    def to_text(self, value: object) -> str:
        return self._on if value else self._off

    def read(self, template: "JobTemplate") -> bool:
        return template.get_attribute(self.name) == self._on


class _ListAttribute(_Attribute[list[str]]):
    def read(self, template: "JobTemplate") -> list[str]:
        return list(template.get_vector_attribute(self.name))

    def __set__(self, template: "JobTemplate", values: Iterable[object] | None) -> None:
        if not values:
            values = ()
        elif isinstance(values, str | bytes):  # the stock package would split it into characters, which nobody means
            values = [values]
        template.set_vector_attribute(self.name, map(as_text, values))


class _EnvironmentAttribute(_Attribute[dict[str, str]]):
    """A dictionary that is stored as a vector of NAME=value."""

    def read(self, template: "JobTemplate") -> dict[str, str]:
        variables = {}
        for entry in template.get_vector_attribute(self.name):
            name, _, value = entry.partition("=")
            variables[name] = value
        return variables

    def __set__(self, template: "JobTemplate", variables: Mapping[Any, object] | None) -> None:
        entries = []
        for key, value in (variables or {}).items():
            name = as_text(key)
            if "=" in name:
                raise InvalidArgumentException("jobEnvironment has a variable name that holds =")
            entries.append(f"{name}={as_text(value)}")
        template.set_vector_attribute(self.name, entries)


class JobTemplate:
    """What to run and how, for Session.runJob and Session.runBulkJobs.

    Set the attributes one by one, or as keywords:

        template = JobTemplate(remoteCommand="gzip", args=["reads.fastq"])
        template.nativeSpecification = "-c 4 --mem=8G"
        template.outputPath = ":logs/"

    Values are checked at submission, and None unsets one. The attributes override the job category, and the native
    specification overrides them. Submitting takes a copy, so a template may be changed and used again.

    HOME_DIRECTORY and WORKING_DIRECTORY are placeholders that may start a stream's path, or stand in the command and
    its arguments. PARAMETRIC_INDEX is a bulk task's index, anywhere in a stream's path or the working directory.
    """

    HOME_DIRECTORY = const.PLACEHOLDER_HD.decode()
    WORKING_DIRECTORY = const.PLACEHOLDER_WD.decode()
    PARAMETRIC_INDEX = const.PLACEHOLDER_INCR.decode()

    remoteCommand = _TextAttribute(
        const.REMOTE_COMMAND,
        """The program to run: a name on PATH, or a path from the working directory.

        If it names no file, it is split into words, with a shell's quotes. Other shell syntax is refused.
        #SBATCH lines in the program are not read.
        """,
    )
    args = _ListAttribute(
        const.V_ARGV,
        """The program's arguments, as a list. No shell sees them.

        Reading gives a copy, so assign a whole list to change them.
        """,
    )
    jobEnvironment = _EnvironmentAttribute(
        const.V_ENV,
        """A dictionary of variables to add to the environment that the job inherits, whatever --export says.

        Reading gives a copy, so assign a whole dictionary to change it.
        """,
    )
    workingDirectory = _TextAttribute(
        const.WD,
        "The directory in which the job runs; by default the current one. It must exist at submission.",
    )
    jobName = _TextAttribute(
        const.JOB_NAME,
        "The name that squeue shows; by default the program's base name.",
    )
    jobCategory = _TextAttribute(
        const.JOB_CATEGORY,
        'The name of a set of sbatch options in slurm_drmaa.conf; by default the one called "default", if any.',
    )
    nativeSpecification = _TextAttribute(
        const.NATIVE_SPECIFICATION,
        """sbatch options, such as "-c 4 --mem=8G". They override the other attributes and the job category.

        As in slurm-drmaa, --time=20:00 is 20 hours. pydrmaa_slurm.explain shows how a specification is read.
        """,
    )
    jobSubmissionState = _TextAttribute(
        const.JS_STATE,
        "JobSubmissionState.HOLD_STATE submits the job with a user hold. The default is ACTIVE_STATE.",
    )
    inputPath = _TextAttribute(
        const.INPUT_PATH,
        'The file for standard input, as "[host]:path". The colon is optional and the host is ignored.',
    )
    outputPath = _TextAttribute(
        const.OUTPUT_PATH,
        """The file for standard output, as "[host]:path"; by default slurm-<id>.out in the working directory.

        The colon is optional and the host is ignored. sbatch's fields, such as %j, work. A directory, or a path that
        ends in /, gets the file <name>.o<id>. Missing folders are created.
        """,
    )
    errorPath = _TextAttribute(
        const.ERROR_PATH,
        """The file for standard error, in the form of outputPath. By default errors go with the output.

        A directory gets the file <name>.e<id>.
        """,
    )
    joinFiles = _FlagAttribute(
        const.JOIN_FILES,
        "If true, errors go to the output file, and errorPath is ignored.",
        on="y",
        off="n",
    )
    transferFiles = _TextAttribute(
        const.TRANSFER_FILES,
        """The streams to transfer between hosts: any of the letters i, o and e.

        Slurm transfers nothing, so a stream that is named here and lies on another host is refused.
        """,
    )
    email = _ListAttribute(
        const.V_EMAIL,
        "A list of addresses that get mail when the job starts, ends or fails, or at the events of --mail-type.",
    )
    blockEmail = _FlagAttribute(
        const.BLOCK_EMAIL,
        "If true, no mail is sent, whatever asks for it.",
        on="1",
        off="0",
    )
    startTime = _TextAttribute(
        const.START_TIME,
        """The earliest time at which the job may start (--begin), as "[[[[CC]YY/]MM/]DD] hh:mm[:ss] [{-|+}UU:uu]".

        Without a full date, it is the next such time.
        """,
    )
    deadlineTime = _TextAttribute(
        const.DEADLINE_TIME,
        "The time by which the job must have ended (--deadline), in the form of startTime.",
    )
    hardWallclockTimeLimit = _LimitAttribute(
        const.WCT_HLIMIT,
        """How long the job may run (--time): seconds, "H:M", "H:M:S" or "D-H[:M[:S]]", rounded up to minutes.

        It reads back as seconds, with 0 for no limit.
        """,
    )
    softWallclockTimeLimit = _LimitAttribute(
        const.WCT_SLIMIT,
        """After how long the program gets SIGUSR1, in the form of hardWallclockTimeLimit.

        The signal ends a program that does not handle it. Slurm may send it up to a minute early, and needs a hard
        limit at most 65,535 seconds later. --signal overrides this.
        """,
    )
    hardRunDurationLimit = _LimitAttribute(
        const.DURATION_HLIMIT,
        "The same as hardWallclockTimeLimit. If both are set, the shorter counts.",
    )
    softRunDurationLimit = _LimitAttribute(
        const.DURATION_SLIMIT,
        "The same as softWallclockTimeLimit. If both are set, the shorter counts.",
    )

    def __init__(self, **attributes: object) -> None:
        """Make a template with these attributes set. No session is needed."""
        self._scalars: dict[str, str] = {}
        self._vectors: dict[str, tuple[str, ...]] = {}
        for name, value in attributes.items():
            setattr(self, name, value)

    @property
    def attributeNames(self) -> list[str]:
        """The C binding's names of all the scalar attributes, such as "drmaa_job_name"."""
        return list(SCALAR_NAMES)

    def get_attribute(self, name: str) -> str:
        """Return a scalar attribute's text by its name in the C binding; "" if it is not set."""
        _check_name(name, SCALAR_NAMES)
        return self._scalars.get(name, "")

    def set_attribute(self, name: str, value: str | None) -> None:
        """Set a scalar attribute by its name in the C binding; None unsets it."""
        _check_name(name, SCALAR_NAMES)
        if value is None:
            self._scalars.pop(name, None)
        else:
            self._scalars[name] = value

    def get_vector_attribute(self, name: str) -> tuple[str, ...]:
        """Return a vector attribute's strings by its name in the C binding, such as "drmaa_v_argv"."""
        _check_name(name, VECTOR_NAMES)
        return self._vectors.get(name, ())

    def set_vector_attribute(self, name: str, values: Iterable[str]) -> None:
        """Set a vector attribute by its name in the C binding."""
        _check_name(name, VECTOR_NAMES)
        self._vectors[name] = tuple(values)

    def snapshot(self) -> tuple[dict[str, str], dict[str, tuple[str, ...]]]:
        """Return copies of the scalar and the vector attributes that are set, by their Python names."""
        # The loops run over copies because another thread may be changing the template.
        scalars = {SCALAR_NAMES[name]: value for name, value in self._scalars.copy().items()}
        vectors = {VECTOR_NAMES[name]: values for name, values in self._vectors.copy().items()}
        return scalars, vectors

    def copy(self) -> "JobTemplate":
        """Return an independent template with the same attributes."""
        duplicate = JobTemplate()
        duplicate._scalars = self._scalars.copy()
        duplicate._vectors = self._vectors.copy()
        return duplicate

    def delete(self) -> None:
        """Do nothing. The stock package frees C memory here, and this template has none."""

    def __enter__(self) -> "JobTemplate":
        return self

    def __exit__(self, *_: object) -> None:
        self.delete()


def _python_names(*kinds: type[_Attribute[Any]]) -> dict[str, str]:
    return {value.name: python_name for python_name, value in vars(JobTemplate).items() if isinstance(value, kinds)}


# From each attribute's name in the C binding to its name in Python.
SCALAR_NAMES = _python_names(_ScalarAttribute)
VECTOR_NAMES = _python_names(_ListAttribute, _EnvironmentAttribute)


def _check_name(name: str, known: Mapping[str, str]) -> None:
    if name not in known:
        raise InvalidArgumentException(f"{name!r} is not one of the attributes {', '.join(known)}")

"""The job template: text that is stored as given and checked only at submission."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Generic, TypeVar, overload

from . import const
from .errors import InvalidArgumentException
from .model.limits import limit_seconds

T = TypeVar("T")


def as_text(value: object) -> str:
    return os.fsdecode(value) if isinstance(value, bytes | os.PathLike) else str(value)


class _Attribute(Generic[T]):
    def __init__(self, name: bytes) -> None:
        self.name = name.decode()

    def read(self, template: "JobTemplate") -> T:
        raise NotImplementedError

    @overload
    def __get__(self, template: None, owner: type) -> "_Attribute[T]": ...
    @overload
    def __get__(self, template: "JobTemplate", owner: type) -> T: ...
    def __get__(self, template: "JobTemplate | None", owner: type) -> "T | _Attribute[T]":
        return self if template is None else self.read(template)


class _Scalar(_Attribute[T]):
    def spell(self, value: object) -> str:
        return as_text(value)

    def __set__(self, template: "JobTemplate", value: object) -> None:
        template.set_attribute(self.name, None if value is None else self.spell(value))


class _Text(_Scalar[str]):
    def read(self, template: "JobTemplate") -> str:
        return template.get_attribute(self.name)


class _Limit(_Scalar[int | str]):
    def read(self, template: "JobTemplate") -> int | str:
        """Seconds, with 0 for no limit. What is not a limit comes back as it is."""
        text = template.get_attribute(self.name)
        try:
            return limit_seconds(text or "0")
        except ValueError:
            return text


class _Switch(_Scalar[bool]):
    def __init__(self, name: bytes, off: str, on: str) -> None:
        super().__init__(name)
        self.off, self.on = off, on

    def spell(self, value: object) -> str:
        return self.on if value else self.off

    def read(self, template: "JobTemplate") -> bool:
        return template.get_attribute(self.name) == self.on


class _List(_Attribute[list[str]]):
    def read(self, template: "JobTemplate") -> list[str]:
        return list(template.get_vector_attribute(self.name))

    def __set__(self, template: "JobTemplate", values: Iterable[object] | None) -> None:
        # The stock package would split a bare string into characters, which nobody means.
        values = [values] if values and isinstance(values, str | bytes) else values
        template.set_vector_attribute(self.name, map(as_text, values or ()))


class _Variables(_Attribute[dict[str, str]]):
    def read(self, template: "JobTemplate") -> dict[str, str]:
        return dict(entry.partition("=")[::2] for entry in template.get_vector_attribute(self.name))

    def __set__(self, template: "JobTemplate", values: Mapping[Any, object] | None) -> None:
        entries = [(as_text(name), as_text(value)) for name, value in (values or {}).items()]
        if any("=" in name for name, _ in entries):
            raise InvalidArgumentException("jobEnvironment has a variable name that holds =")
        template.set_vector_attribute(self.name, map("=".join, entries))


class JobTemplate:
    """What to run and how. Submitting takes a copy, so a template may be changed and used again."""

    HOME_DIRECTORY = const.PLACEHOLDER_HD.decode()
    WORKING_DIRECTORY = const.PLACEHOLDER_WD.decode()
    PARAMETRIC_INDEX = const.PLACEHOLDER_INCR.decode()

    remoteCommand = _Text(const.REMOTE_COMMAND)
    args = _List(const.V_ARGV)
    jobEnvironment = _Variables(const.V_ENV)
    workingDirectory = _Text(const.WD)
    jobName = _Text(const.JOB_NAME)
    jobCategory = _Text(const.JOB_CATEGORY)
    nativeSpecification = _Text(const.NATIVE_SPECIFICATION)
    jobSubmissionState = _Text(const.JS_STATE)
    inputPath = _Text(const.INPUT_PATH)
    outputPath = _Text(const.OUTPUT_PATH)
    errorPath = _Text(const.ERROR_PATH)
    joinFiles = _Switch(const.JOIN_FILES, "n", "y")
    transferFiles = _Text(const.TRANSFER_FILES)
    email = _List(const.V_EMAIL)
    blockEmail = _Switch(const.BLOCK_EMAIL, "0", "1")
    startTime = _Text(const.START_TIME)
    deadlineTime = _Text(const.DEADLINE_TIME)
    hardWallclockTimeLimit = _Limit(const.WCT_HLIMIT)
    softWallclockTimeLimit = _Limit(const.WCT_SLIMIT)
    hardRunDurationLimit = _Limit(const.DURATION_HLIMIT)
    softRunDurationLimit = _Limit(const.DURATION_SLIMIT)

    def __init__(self, **attributes: object) -> None:
        self._scalars: dict[str, str] = {}
        self._vectors: dict[str, tuple[str, ...]] = {}
        for name, value in attributes.items():
            setattr(self, name, value)

    @property
    def attributeNames(self) -> list[str]:
        return list(SCALAR_NAMES)

    def get_attribute(self, name: str) -> str:
        return self._scalars.get(_known(name, SCALAR_NAMES), "")

    def set_attribute(self, name: str, value: str | None) -> None:
        """Set an attribute by its name in the C binding; None unsets it."""
        if value is None:
            self._scalars.pop(_known(name, SCALAR_NAMES), None)
        else:
            self._scalars[_known(name, SCALAR_NAMES)] = value

    def get_vector_attribute(self, name: str) -> tuple[str, ...]:
        return self._vectors.get(_known(name, VECTOR_NAMES), ())

    def set_vector_attribute(self, name: str, values: Iterable[str]) -> None:
        self._vectors[_known(name, VECTOR_NAMES)] = tuple(values)

    def snapshot(self) -> tuple[dict[str, str], dict[str, tuple[str, ...]]]:
        """Copies of the scalars and vectors that are set, by their Python names."""
        return (
            {SCALAR_NAMES[name]: value for name, value in self._scalars.copy().items()},
            {VECTOR_NAMES[name]: values for name, values in self._vectors.copy().items()},
        )

    def copy(self) -> "JobTemplate":
        twin = JobTemplate()
        twin._scalars, twin._vectors = self._scalars.copy(), self._vectors.copy()
        return twin

    def delete(self) -> None:
        """There is nothing to free."""

    def __enter__(self) -> "JobTemplate":
        return self

    def __exit__(self, *_: object) -> None:
        self.delete()


SCALAR_NAMES = {each.name: name for name, each in vars(JobTemplate).items() if isinstance(each, _Scalar)}
VECTOR_NAMES = {each.name: name for name, each in vars(JobTemplate).items() if isinstance(each, _List | _Variables)}


def _known(name: str, names: Mapping[str, str]) -> str:
    if name not in names:
        raise InvalidArgumentException(f"{name!r} is not one of the attributes {', '.join(names)}")
    return name

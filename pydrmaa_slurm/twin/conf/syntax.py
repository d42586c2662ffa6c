"""slurm.conf's lines: comments, continuations, Include and Key=Value."""

import os
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, NoReturn, TypeVar

from native_spec_grammar import HostList
from native_spec_grammar.errors import quoted
from native_spec_grammar.values.hosts import read_hosts
from native_spec_grammar.values.scalars import read_seconds

from ...errors import DrmsInitException
from ..arithmetic import UNLIMITED, ceil_div

T = TypeVar("T")

MAX_SIZE = 20_000_000  # characters, with all that is included
MAX_FILES = 1000

_BEFORE_COMMENT = re.compile(r"(?:[^#\\]+|\\.?)*")
_PAIR = re.compile(r'\s*([\w.]+)\s*=(?:\s*"([^"]*)"(?!\S)|\s+(?=[\w.]+=)|\s*(\S*))')
_INCLUDE = re.compile(r"\s*include\s+(\S+)\s*", re.IGNORECASE)
_NUMBER = re.compile(r"([0-9]{1,15})(k?)|(unlimited|infinite|-1)", re.IGNORECASE)
_BOOLEANS = {"yes": True, "up": True, "true": True, "1": True, "no": False, "down": False, "false": False, "0": False}


class ConfEntry(NamedTuple):
    key: str
    text: str
    place: str  # file and line

    def __str__(self) -> str:
        return f"{self.place}: {self.key}={self.text[:80]}"

    def refuse(self, problem: str) -> NoReturn:
        raise DrmsInitException(f"{self}: {problem}")

    def read(self, reader: Callable[[str], T], expects: str) -> T:
        try:
            return reader(self.text)
        except (ValueError, KeyError) as error:
            self.refuse(f"expected {expects}" + (f"; {error}" if isinstance(error, ValueError) and error.args else ""))


def _number(text: str) -> int:
    if not (found := _NUMBER.fullmatch(text)):
        raise ValueError
    return UNLIMITED if found[3] else int(found[1]) * (1024 if found[2] else 1)


def _minutes(text: str) -> int:
    return 0 if text == "0" else ceil_div(read_seconds(text), 60) or UNLIMITED


class ConfEntries(dict[str, ConfEntry]):
    """By key, in lower case."""

    def text(self, key: str, default: str = "") -> str:
        return self[key].text if key in self else default

    def words(self, key: str) -> list[str]:
        return [word for word in self.text(key).split(",") if word]

    def number(self, key: str, default: int = 0) -> int:
        return self[key].read(_number, "a whole number") if key in self else default

    def minutes(self, key: str) -> int | None:
        if self.text(key, "NONE").upper() == "NONE":
            return None
        return self[key].read(_minutes, "a time such as 30, 4:00:00, 2-0 or UNLIMITED")

    def flag(self, key: str, default: bool = False) -> bool:
        return self[key].read(lambda text: _BOOLEANS[text.lower()], "YES or NO") if key in self else default

    def choice(self, key: str, *choices: str) -> str:
        """In upper case. The first choice is the default."""
        if (word := self.text(key, choices[0]).upper()) not in choices:
            self[key].refuse(f"expected one of {', '.join(choices)}")
        return word

    def hosts(self, key: str) -> list[str]:
        hosts: HostList | None = self[key].read(read_hosts, "names such as n[1-4,7],gpu1") if key in self else None
        return list(hosts.names()) if hosts else []


class ConfReader:
    """Reads a file and all that it includes."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self._room = MAX_SIZE
        self._cluster = ""

    def lines(self, path: str, included_at: str = "", within: tuple[str, ...] = ()) -> Iterator[ConfEntries]:
        if (real := os.path.realpath(path)) in within or len(within) > 50:
            raise DrmsInitException(f"{included_at}{path} includes itself, or Include is nested more than 50 deep")
        for place, line in _logical_lines(self._read(path, included_at), path):
            if found := _INCLUDE.fullmatch(line):
                other = os.path.join(os.path.dirname(path), found[1].replace("%c", self._cluster))
                yield from self.lines(other, f"{place}: ", (*within, real))
            else:
                settings = _settings(line, place)
                self._cluster = settings.text("clustername", self._cluster).lower()
                yield settings

    def _read(self, path: str, included_at: str) -> str:
        try:
            with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
                text = file.read(self._room + 1)
        except OSError as error:
            raise DrmsInitException(f"{included_at}cannot read {path}: {error.strerror}") from None
        self._room -= len(text)
        self.texts.append(text)
        if self._room < 0 or len(self.texts) > MAX_FILES:
            limits = f"{MAX_SIZE:,} characters in {MAX_FILES:,} files"
            raise DrmsInitException(f"{included_at}{path} takes the configuration past the limit of {limits}")
        if "\0" in text:
            raise DrmsInitException(f"{path}:1: this is not UTF-8 text")
        return text


def _logical_lines(text: str, path: str) -> Iterator[tuple[str, str]]:
    parts: list[str] = []
    for number, physical in enumerate([*text.split("\n"), ""], 1):
        line = _BEFORE_COMMENT.findall(physical)[0].rstrip()
        continued = (len(line) - len(line.rstrip("\\"))) % 2
        parts.append(line[:-1] if continued else line)
        if not continued:
            if whole := re.sub(r"\\(.)", r"\1", "".join(parts)).strip():
                yield f"{path}:{number + 1 - len(parts)}", whole
            parts = []


def _settings(line: str, place: str) -> ConfEntries:
    settings, position = ConfEntries(), 0
    while position < len(line):
        if not (found := _PAIR.match(line, position)):
            raise DrmsInitException(f"{place}: expected Key=Value, not {quoted(line[position:].strip())}")
        setting = ConfEntry(found[1], found[2] or found[3] or "", place)
        if setting.text.startswith('"'):
            setting.refuse("the quote is never closed")
        if any(mark in setting.text[:1] for mark in "\u201c\u201d\u201e"):
            setting.refuse("use straight quotes")
        settings[setting.key.lower()], position = setting, found.end()
    return settings

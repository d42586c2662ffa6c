"""slurm.conf's lines: comments, continuations, Include and Key=Value. Check against Slurm's `s_p_parse_file`."""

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

MAX_CHARACTERS = 20_000_000  # with all that is included
MAX_FILES = 1000
MAX_INCLUDE_DEPTH = 50

_BEFORE_COMMENT = re.compile(r"(?:[^#\\]+|\\.?)*")
_PAIR = re.compile(r'\s*(?P<key>[\w.]+)\s*=(?:\s*"(?P<quoted>[^"]*)"(?!\S)|\s+(?=[\w.]+=)|\s*(?P<plain>\S*))')
_INCLUDE = re.compile(r"\s*include\s+(\S+)\s*", re.IGNORECASE)
_NUMBER = re.compile(r"(?P<digits>[0-9]{1,15})(?P<kilo>k?)|(?P<unlimited>unlimited|infinite|-1)", re.IGNORECASE)
_BOOLEANS = {"yes": True, "up": True, "true": True, "1": True, "no": False, "down": False, "false": False, "0": False}
_CURLY_QUOTES = ("\u201c", "\u201d", "\u201e")


class ConfEntry(NamedTuple):
    """One Key=Value of a configuration file."""

    key: str
    text: str
    place: str  # file and line

    def __str__(self) -> str:
        return f"{self.place}: {self.key}={self.text[:80]}"

    def refuse(self, problem: str) -> NoReturn:
        """Raise DrmsInitException, with this entry's file and line."""
        raise DrmsInitException(f"{self}: {problem}")

    def read(self, reader: Callable[[str], T], expects: str) -> T:
        """Parse the value with `reader`. If that fails, refuse the entry and say what was expected."""
        try:
            return reader(self.text)
        except (ValueError, KeyError) as error:
            problem = f"expected {expects}"
            if isinstance(error, ValueError) and error.args:
                problem += f"; {error}"
            self.refuse(problem)


class ConfEntries(dict[str, ConfEntry]):
    """The entries of a line, or the cluster-wide ones of a whole file, by their keys in lower case."""

    def text(self, key: str, default: str = "") -> str:
        """Return a value as it is written."""
        if key not in self:
            return default
        return self[key].text

    def words(self, key: str) -> list[str]:
        """Return the items of a comma-separated value."""
        return [word for word in self.text(key).split(",") if word]

    def number(self, key: str, default: int = 0) -> int:
        """Return a whole number, which may be UNLIMITED."""
        if key not in self:
            return default
        return self[key].read(_read_number, "a whole number")

    def minutes(self, key: str) -> int | None:
        """Return a time in minutes, or None if it is missing or NONE."""
        if self.text(key, "NONE").upper() == "NONE":
            return None
        return self[key].read(_read_minutes, "a time such as 30, 4:00:00, 2-0 or UNLIMITED")

    def flag(self, key: str, default: bool = False) -> bool:
        """Return a YES or NO."""
        if key not in self:
            return default
        return self[key].read(lambda text: _BOOLEANS[text.lower()], "YES or NO")

    def choice(self, key: str, *choices: str) -> str:
        """Return one of the choices, which are in upper case. The first is the default."""
        word = self.text(key, choices[0]).upper()
        if word not in choices:
            self[key].refuse(f"expected one of {', '.join(choices)}")
        return word

    def hosts(self, key: str) -> list[str]:
        """Return the names in a host list."""
        if key not in self:
            return []
        hosts: HostList | None = self[key].read(read_hosts, "names such as n[1-4,7],gpu1")
        if not hosts:
            return []
        return list(hosts.names())


class ConfReader:
    """Reads configuration files and all that they include, within one limit on their size."""

    def __init__(self) -> None:
        self.texts: list[str] = []  # of every file read so far
        self._characters_left = MAX_CHARACTERS
        self._cluster_name = ""  # for %c in an Include

    def lines(self, path: str, included_at: str = "", within: tuple[str, ...] = ()) -> Iterator[ConfEntries]:
        """Yield the entries of each line. `within` holds the files whose Include lines led here."""
        real_path = os.path.realpath(path)
        if real_path in within or len(within) > MAX_INCLUDE_DEPTH:
            raise DrmsInitException(
                f"{included_at}{path} includes itself, or Include is nested more than {MAX_INCLUDE_DEPTH} deep"
            )
        for place, line in _logical_lines(self._read(path, included_at), path):
            if found := _INCLUDE.fullmatch(line):
                included = os.path.join(os.path.dirname(path), found[1].replace("%c", self._cluster_name))
                yield from self.lines(included, f"{place}: ", (*within, real_path))
            else:
                entries = _parse_line(line, place)
                self._cluster_name = entries.text("clustername", self._cluster_name).lower()
                yield entries

    def _read(self, path: str, included_at: str) -> str:
        try:
            with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
                text = file.read(self._characters_left + 1)
        except OSError as error:
            raise DrmsInitException(f"{included_at}cannot read {path}: {error.strerror}") from None
        self._characters_left -= len(text)
        self.texts.append(text)
        if self._characters_left < 0 or len(self.texts) > MAX_FILES:
            limits = f"{MAX_CHARACTERS:,} characters in {MAX_FILES:,} files"
            raise DrmsInitException(f"{included_at}{path} takes the configuration past the limit of {limits}")
        if "\0" in text:
            raise DrmsInitException(f"{path}:1: this is not UTF-8 text")
        return text


def _read_number(text: str) -> int:
    found = _NUMBER.fullmatch(text)
    if not found:
        raise ValueError
    if found["unlimited"]:
        return UNLIMITED
    if found["kilo"]:
        return int(found["digits"]) * 1024
    return int(found["digits"])


def _read_minutes(text: str) -> int:
    if text == "0":
        return 0
    return ceil_div(read_seconds(text), 60) or UNLIMITED


def _logical_lines(text: str, path: str) -> Iterator[tuple[str, str]]:
    """Yield the place and the text of each line, with continuations joined and without comments or escapes."""
    parts: list[str] = []
    for number, physical in enumerate([*text.split("\n"), ""], 1):
        line = _BEFORE_COMMENT.findall(physical)[0].rstrip()
        final_backslashes = len(line) - len(line.rstrip("\\"))
        if final_backslashes % 2:  # continued
            parts.append(line[:-1])
            continue
        parts.append(line)
        whole = re.sub(r"\\(.)", r"\1", "".join(parts)).strip()
        if whole:
            yield f"{path}:{number + 1 - len(parts)}", whole
        parts = []


def _parse_line(line: str, place: str) -> ConfEntries:
    entries = ConfEntries()
    position = 0
    while position < len(line):
        found = _PAIR.match(line, position)
        if not found:
            raise DrmsInitException(f"{place}: expected Key=Value, not {quoted(line[position:].strip())}")
        entry = ConfEntry(found["key"], found["quoted"] or found["plain"] or "", place)
        if entry.text.startswith('"'):
            entry.refuse("the quote is never closed")
        if entry.text.startswith(_CURLY_QUOTES):
            entry.refuse("use straight quotes")
        entries[entry.key.lower()] = entry
        position = found.end()
    return entries

"""Read slurm_drmaa.conf, from the places where slurm-drmaa reads it."""

import functools
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs

from .errors import DrmsInitException

if TYPE_CHECKING:
    from lark import Lark

SYSTEM_FILE = "/etc/slurm_drmaa.conf"

_SECONDS_KEYS = ("cache_job_state", "submit_retry_seconds")
_TEXT_KEYS = ("policy_release", "policy_lua")
_MAX_FILE_CHARACTERS = 1_000_000
_MAX_DIGITS = 9
_MAX_DEPTH = 2  # no key that we read lies in a deeper dictionary

_GRAMMAR = r"""
    start: _pairs | "{" _pairs "}"
    dictionary: "{" _pairs "}"
    _pairs: (pair ","?)*
    pair: (WORD | QUOTED) ":" (WORD | QUOTED | dictionary)
    WORD: /[^\s:,{}"'#][^\s:,{}]*/
    QUOTED: /"[^"]*"|'[^']*'/
    %ignore /\s+|#[^\n]*/
"""


class Entry(NamedTuple):
    """A value from a configuration file, with its place for error messages."""

    value: Any  # text, or a dictionary of entries
    place: str  # FILE:LINE


@attrs.frozen
class Config:
    """The settings of all the configuration files together. docs/native-specifications.md describes the keys."""

    categories: Mapping[str, Entry] = attrs.Factory(dict)  # job_categories: a native specification for each name
    cache_job_state: float = 0  # seconds
    submit_retry_seconds: float = 90
    policy: Entry | None = None
    policy_release: str | None = None
    policy_lua: str | None = None
    files: tuple[str, ...] = ()  # those that were read


def load() -> Config:
    """Read the system's file, the user's and the one in $SLURM_DRMAA_CONF, or raise DrmsInitException.

    Later files win, key by key and category by category. Keys that only slurm-drmaa uses are passed over.
    """
    paths = _find_files()
    categories: dict[str, Entry] = {}
    settings: dict[str, Any] = {}
    for path in paths:
        entries = _parse_file(path)
        if "job_categories" in entries:
            categories.update(_read_categories(entries["job_categories"]))
        settings.update(_read_settings(entries))
    return Config(categories=categories, files=tuple(paths), **settings)


def _find_files() -> list[str]:
    usual = (SYSTEM_FILE, os.path.expanduser("~/.slurm_drmaa.conf"))
    paths = [path for path in usual if os.path.exists(path)]
    if named := os.environ.get("SLURM_DRMAA_CONF"):  # this one must exist
        paths.append(named)
    return paths


def _read_settings(entries: Mapping[str, Entry]) -> dict[str, Any]:
    """Return the Config fields that one file sets. Empty text gives None, which undoes an earlier file's value."""
    settings: dict[str, Any] = {}
    for key in _SECONDS_KEYS:
        if key in entries:
            settings[key] = _read_seconds(key, entries[key])
    for key in _TEXT_KEYS:
        if key in entries:
            settings[key] = _read_text(key, entries[key]) or None
    if policy := entries.get("policy"):
        settings["policy"] = policy if _read_text("policy", policy) else None
    return settings


def _read_categories(entry: Entry) -> dict[str, Entry]:
    if not isinstance(entry.value, dict):
        raise DrmsInitException(f'{entry.place}: job_categories must look like {{ name: "options" }}')
    for name, category in entry.value.items():
        if not isinstance(category.value, str):
            raise DrmsInitException(f"{category.place}: the category {name!r} must be a quoted string of options")
    return entry.value


def _read_text(key: str, entry: Entry) -> str:
    if not isinstance(entry.value, str):
        raise DrmsInitException(f"{entry.place}: {key} must be a quoted string")
    return entry.value.strip()


def _read_seconds(key: str, entry: Entry) -> int:
    if not (isinstance(entry.value, str) and entry.value.isdecimal() and len(entry.value) <= _MAX_DIGITS):
        raise DrmsInitException(f"{entry.place}: {key} must be a whole number of seconds")
    return int(entry.value)


@functools.cache
def _parser() -> "Lark":
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr", lexer="basic")


def _read_file(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            text = file.read(_MAX_FILE_CHARACTERS + 1)
    except OSError as error:
        raise DrmsInitException(f"cannot read {path}: {error.strerror}") from error
    if len(text) > _MAX_FILE_CHARACTERS:
        raise DrmsInitException(f"{path} is larger than the limit of {_MAX_FILE_CHARACTERS:,} characters")
    if "\0" in text:
        raise DrmsInitException(f"{path}:1: this is not UTF-8 text")
    return text


def _parse_file(path: str) -> dict[str, Entry]:
    from lark import UnexpectedCharacters, UnexpectedToken

    text = _read_file(path)
    try:
        tree = _parser().parse(text)
    except UnexpectedCharacters as error:
        raise DrmsInitException(f"{path}:{error.line}: the quote {error.char} is never closed") from None
    except UnexpectedToken as error:
        found = "end of file"
        if error.token:
            found = repr(str(error.token)[:60])
        form = 'entries look like key: "value", with straight quotes, and each { needs its }'
        raise DrmsInitException(f"{path}:{error.line}: unexpected {found}; {form}") from None
    return _tree_entries(tree, path, depth=0)


def _tree_entries(tree: Any, path: str, depth: int) -> dict[str, Entry]:
    """Convert a dictionary in lark's tree. Deep ones are left empty, so that no file can exhaust the stack."""
    if depth > _MAX_DEPTH:
        return {}
    entries = {}
    for pair in tree.children:
        key, node = pair.children
        place = f"{path}:{key.line}"
        if isinstance(node, str):  # lark's tokens are strings
            entries[_unquote(key)] = Entry(_unquote(node), place)
        else:
            entries[_unquote(key)] = Entry(_tree_entries(node, path, depth + 1), place)
    return entries


def _unquote(token: str) -> str:
    if token[0] in "\"'":
        return token[1:-1]
    return str(token)

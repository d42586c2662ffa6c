"""slurm_drmaa.conf, from the places where slurm-drmaa reads it."""

import functools
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs

from .errors import DrmsInitException

if TYPE_CHECKING:
    from lark import Lark

SYSTEM_FILE = "/etc/slurm_drmaa.conf"
MAX_SIZE = 1_000_000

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
    value: Any  # text, or a dictionary of entries
    place: str  # file and line


@attrs.frozen
class Config:
    categories: Mapping[str, Entry] = attrs.Factory(dict)
    cache_job_state: float = 0
    submit_retry_seconds: float = 90
    policy: Entry | None = None
    policy_release: str | None = None
    policy_lua: str | None = None
    files: tuple[str, ...] = ()  # those that were read


def load() -> Config:
    """Later files win, key by key and category by category. Keys of no use here are passed over."""
    paths = [path for path in (SYSTEM_FILE, os.path.expanduser("~/.slurm_drmaa.conf")) if os.path.exists(path)]
    paths += filter(None, [os.environ.get("SLURM_DRMAA_CONF")])
    categories: dict[str, Entry] = {}
    values: dict[str, Any] = {}
    for path in paths:
        entries = _parse(path)
        if "job_categories" in entries:
            categories |= _categories(entries["job_categories"])
        values |= {key: _seconds(key, entries[key]) for key in entries.keys() & _NUMBERS}
        values |= {key: _text(key, entries[key]) or None for key in entries.keys() & _TEXTS}
        if "policy" in entries:
            values["policy"] = entries["policy"] if _text("policy", entries["policy"]) else None
    return Config(categories, files=tuple(paths), **values)


_NUMBERS = ("cache_job_state", "submit_retry_seconds")
_TEXTS = ("policy_release", "policy_lua")


def _categories(entry: Entry) -> dict[str, Entry]:
    if not isinstance(entry.value, dict):
        raise DrmsInitException(f'{entry.place}: job_categories must look like {{ name: "options" }}')
    for name, category in entry.value.items():
        if not isinstance(category.value, str):
            raise DrmsInitException(f"{category.place}: the category {name!r} must be a quoted string of options")
    return entry.value


def _text(key: str, entry: Entry) -> str:
    if not isinstance(entry.value, str):
        raise DrmsInitException(f"{entry.place}: {key} must be a quoted string")
    return entry.value.strip()


def _seconds(key: str, entry: Entry) -> int:
    if not (isinstance(entry.value, str) and entry.value.isdecimal() and len(entry.value) < 10):
        raise DrmsInitException(f"{entry.place}: {key} must be a whole number of seconds")
    return int(entry.value)


@functools.cache
def _parser() -> "Lark":
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr", lexer="basic")


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            text = file.read(MAX_SIZE + 1)
    except OSError as error:
        raise DrmsInitException(f"cannot read {path}: {error.strerror}") from error
    if len(text) > MAX_SIZE:
        raise DrmsInitException(f"{path} is larger than the limit of {MAX_SIZE:,} characters")
    if "\0" in text:
        raise DrmsInitException(f"{path}:1: this is not UTF-8 text")
    return text


def _parse(path: str) -> dict[str, Entry]:
    from lark import UnexpectedCharacters, UnexpectedToken

    try:
        return _entries(_parser().parse(_read(path)), path, depth=2)
    except UnexpectedCharacters as error:
        raise DrmsInitException(f"{path}:{error.line}: the quote {error.char} is never closed") from None
    except UnexpectedToken as error:
        found = repr(str(error.token)[:60]) if error.token else "end of file"
        form = 'entries look like key: "value", with straight quotes, and each { needs its }'
        raise DrmsInitException(f"{path}:{error.line}: unexpected {found}; {form}") from None


def _entries(tree: Any, path: str, depth: int) -> dict[str, Entry]:
    """No key that we read lies deeper than `depth`."""

    def value(node: Any) -> Any:
        if isinstance(node, str):
            return node[1:-1] if node[0] in "\"'" else str(node)
        return _entries(node, path, depth - 1) if depth else {}

    pairs = (pair.children for pair in tree.children)
    return {value(key): Entry(value(node), f"{path}:{key.line}") for key, node in pairs}

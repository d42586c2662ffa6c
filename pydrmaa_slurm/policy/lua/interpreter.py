"""One Lua state with a script in it. Only numbers, strings and Lua's own tables go in, and one string comes out."""

import logging
import os
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import attrs

from ...errors import DrmsInitException
from ...model.site import Site
from .interface import interface, surroundings

VERSIONS = ("5.1", "5.2", "5.3", "5.4")
MAX_SECONDS = 2
MAX_MEMORY = 256 * 2**20
_OUT_OF_MEMORY = "not enough memory"  # Lua's words
_LOG_LEVELS = {"error": logging.ERROR, "info": logging.INFO, "debug": logging.DEBUG}


@attrs.define
class Outcome:
    code: int = 0
    code_name: str = ""
    error: str = ""  # with file and line
    messages: list[str] = attrs.Factory(list)
    log: list[tuple[int, str]] = attrs.Factory(list)
    writes: dict[str, str] = attrs.Factory(dict)  # to job_desc; numbers are in decimal
    variables: dict[str, str] = attrs.Factory(dict)


def _lupa(version: str) -> Any:
    try:
        return import_module(f"lupa.lua{version.replace('.', '')}")
    except ImportError as error:
        raise DrmsInitException(
            f"running a job_submit.lua needs the package lupa, with Lua {version}: pip install 'pydrmaa-slurm[lua]'"
        ) from error


class _State:
    def __init__(self, version: str) -> None:
        self.lupa = _lupa(version)
        self.lua = self.lupa.LuaRuntime(encoding=None, register_eval=False, register_builtins=False, max_memory=0)

    def run(self, name: str, *arguments: object) -> Any:
        """One of the Lua files beside this one."""
        with open(os.path.join(os.path.dirname(__file__), name), "rb") as file:
            return self.lua.eval(b"loadstring or load")(file.read(), b"=slurm")(*arguments)

    def table(self, items: Mapping[str, object]) -> Any:
        return self.lua.table_from({name.encode(): self._value(value) for name, value in items.items()})

    def _value(self, value: object) -> object:
        if isinstance(value, str):
            return os.fsencode(value)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int | float):
            return float(value)  # as Slurm passes all numbers
        if isinstance(value, Mapping):
            return self.table(value)
        raise TypeError(f"Lua can be given text, numbers and mappings, not {value!r:.60}")

    def call(self, function: Any, *arguments: object) -> str:
        """The limit holds only in here: elsewhere, Lua would answer a refused allocation by aborting the process."""
        self.lua.set_max_memory(MAX_MEMORY)
        try:
            return os.fsdecode(function(*arguments))
        except self.lupa.LuaError as error:
            raise MemoryError from error  # every other error is caught in Lua
        finally:
            self.lua.set_max_memory(0)


def syntax_error(path: str, version: str) -> str:
    """Also says if the file cannot be read."""
    state = _State(version)
    try:
        return state.call(state.run("sandbox.lua", os.fsencode(path), MAX_SECONDS)[b"syntax_error"])
    except MemoryError:
        return f"{path} is larger than the limit of {MAX_MEMORY >> 20} MiB"


class Interpreter:
    def __init__(self, path: str, version: str, site: Site) -> None:
        self._path, self._state = path, _State(version)
        sandbox = self._state.run("sandbox.lua", os.fsencode(path), MAX_SECONDS)
        self._check = self._state.run("slurm.lua", sandbox, self._state.table(interface(site)))
        self._site: Site | None = None
        self.usable = True  # until the script fails to load, or has to be stopped

    def check(self, site: Site, fields: Mapping[str, object]) -> Outcome:
        news = None if site is self._site else self._state.table(surroundings(site))
        self._site = site
        try:
            words = self._state.call(self._check, self._state.table(fields), news).split("\0")
        except MemoryError:
            words = ["stopped", f"{self._path}: {_OUT_OF_MEMORY}"]
        outcome = Outcome()
        for kind, text in zip(words[::2], words[1::2], strict=True):
            self._record(outcome, kind, text)
        return outcome

    def _record(self, outcome: Outcome, kind: str, text: str) -> None:
        match kind:
            case "code":
                code, _, outcome.code_name = text.partition(" ")
                outcome.code = int(code)
            case "message":
                outcome.messages.append(text)
            case "write" | "variable":
                name, _, value = text.partition("=")
                (outcome.writes if kind == "write" else outcome.variables)[name] = value
            case "failed" | "stopped":
                too_big = text.endswith(_OUT_OF_MEMORY)
                outcome.error = f"{text}: the limit is {MAX_MEMORY >> 20} MiB" if too_big else text
                self.usable = kind == "failed" and not too_big
            case _:
                outcome.log.append((_LOG_LEVELS[kind], text))

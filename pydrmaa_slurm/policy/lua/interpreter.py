"""One Lua state with a script in it. Only numbers, strings and Lua's own tables go in, and one string comes out."""

import logging
import os
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import attrs

from ...errors import DrmsInitException
from ...model.site import Site
from .interface import interface, site_tables

LUA_VERSIONS = ("5.1", "5.2", "5.3", "5.4")
MAX_SECONDS = 2
MAX_MEMORY_BYTES = 256 * 2**20
_OUT_OF_MEMORY = "not enough memory"  # Lua's words
_LOG_LEVELS = {"error": logging.ERROR, "info": logging.INFO, "debug": logging.DEBUG}


@attrs.define
class ScriptResult:
    """What a script did with one job."""

    code: int = 0  # what slurm_job_submit returned
    code_name: str = ""  # set if the script named an error whose code we lack
    error: str = ""  # if the script failed or was stopped: why, with file and line
    messages: list[str] = attrs.Factory(list)  # for the user
    log: list[tuple[int, str]] = attrs.Factory(list)  # each line with its level
    writes: dict[str, str] = attrs.Factory(dict)  # to job_desc; numbers are in decimal
    variables: dict[str, str] = attrs.Factory(dict)  # written to job_desc.environment


def _import_lupa(version: str) -> Any:
    try:
        return import_module(f"lupa.lua{version.replace('.', '')}")
    except ImportError as error:
        raise DrmsInitException(
            f"running a job_submit.lua needs the package lupa, with Lua {version}: pip install 'pydrmaa-slurm[lua]'"
        ) from error


class _LuaState:
    """A Lua runtime, and the conversions into and out of it."""

    def __init__(self, version: str) -> None:
        self.lupa = _import_lupa(version)
        self.lua = self.lupa.LuaRuntime(encoding=None, register_eval=False, register_builtins=False, max_memory=0)

    def run(self, name: str, *arguments: object) -> Any:
        """Run one of the Lua files beside this module, and return its result."""
        with open(os.path.join(os.path.dirname(__file__), name), "rb") as file:
            source = file.read()
        compile_chunk = self.lua.eval(b"loadstring or load")
        chunk = compile_chunk(source, b"=slurm")
        return chunk(*arguments)

    def sandbox(self, path: str) -> Any:
        """Restrict this state for the script at `path`, and return the table that sandbox.lua makes."""
        return self.run("sandbox.lua", os.fsencode(path), MAX_SECONDS)

    def table(self, items: Mapping[str, object]) -> Any:
        """Copy a mapping into a Lua table."""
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
        """Call a Lua function under the memory limit, and return its string. Raises MemoryError.

        The limit holds only in here: elsewhere, Lua would answer a refused allocation by aborting the process.
        """
        self.lua.set_max_memory(MAX_MEMORY_BYTES)
        try:
            return os.fsdecode(function(*arguments))
        except self.lupa.LuaError as error:
            raise MemoryError from error  # every other error is caught in Lua
        finally:
            self.lua.set_max_memory(0)


def syntax_error(path: str, version: str) -> str:
    """Return why this version of Lua cannot read or compile the script, or "" if it can."""
    state = _LuaState(version)
    try:
        return state.call(state.sandbox(path)[b"syntax_error"])
    except MemoryError:
        return f"{path} is larger than the limit of {MAX_MEMORY_BYTES // 2**20} MiB"


class Interpreter:
    """A sandbox with Slurm's interface in it, which loads the script at its first check."""

    def __init__(self, path: str, version: str, site: Site) -> None:
        self._path = path
        self._state = _LuaState(version)
        sandbox = self._state.sandbox(path)
        self._check_job = self._state.run("slurm.lua", sandbox, self._state.table(interface(site)))
        self._site: Site | None = None  # the one that Lua was last given
        self.usable = True  # until the script fails to load, or has to be stopped

    def check(self, site: Site, fields: Mapping[str, object]) -> ScriptResult:
        """Call the script's slurm_job_submit with these fields in job_desc."""
        new_site = None
        if site is not self._site:
            new_site = self._state.table(site_tables(site))
            self._site = site
        try:
            report = self._state.call(self._check_job, self._state.table(fields), new_site)
            words = report.split("\0")
        except MemoryError:
            words = ["stopped", f"{self._path}: {_OUT_OF_MEMORY}"]
        result = ScriptResult()
        for kind, text in zip(words[::2], words[1::2], strict=True):
            self._record(result, kind, text)
        return result

    def _record(self, result: ScriptResult, kind: str, text: str) -> None:
        """Add one entry of slurm.lua's report to the result."""
        match kind:
            case "code":
                code, _, name = text.partition(" ")
                result.code = int(code)
                result.code_name = name
            case "message":
                result.messages.append(text)
            case "write":
                name, _, value = text.partition("=")
                result.writes[name] = value
            case "variable":
                name, _, value = text.partition("=")
                result.variables[name] = value
            case "failed" | "stopped" if text.endswith(_OUT_OF_MEMORY):
                result.error = f"{text}: the limit is {MAX_MEMORY_BYTES // 2**20} MiB"
                self.usable = False
            case "stopped":
                result.error = text
                self.usable = False
            case "failed":
                result.error = text
            case _:
                result.log.append((_LOG_LEVELS[kind], text))

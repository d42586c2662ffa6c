"""An unmodified job_submit.lua as a policy."""

import os
import re
from typing import Any

import attrs

from ...errors import DrmsInitException
from ...forking import ForkSafe
from ...model.descriptor import JobDescriptor
from ...model.releases import Difference, Release
from ...model.site import Entries, Site
from ..base import Refusal, current_site, log, tell
from .codes import reason_for
from .interpreter import LUA_VERSIONS, Interpreter, ScriptResult, syntax_error
from .job_desc import job_desc
from .writes import rewrite

_RELEASE = re.compile(r"[0-9]{2}\.[0-9]{2}(?:[.-].*)?")
_USUAL_LUA_VERSIONS = ("5.1", "5.4")  # older first


class LuaPolicy(ForkSafe):
    """A policy that runs a cluster's job_submit.lua.

    `release`, `cluster_name`, `partitions` and `reservations` are what the script sees. Those not given come from the
    cluster that a job is bound for; without one, it is Slurm 22.05 with no partitions. `lua` chooses Lua's version.
    As in slurmctld, the script is loaded once, its globals persist and checks run one at a time.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        release: str | None = None,
        cluster_name: str | None = None,
        partitions: Entries | None = None,
        reservations: Entries | None = None,
        lua: str | None = None,
    ) -> None:
        super().__init__()
        if release is not None and not _RELEASE.fullmatch(str(release)):
            raise DrmsInitException(f"a Slurm release looks like 23.11 or 23.11.4, not {release!r}")
        if lua is not None and lua not in LUA_VERSIONS:
            choices = ", ".join(map(repr, LUA_VERSIONS))
            raise DrmsInitException(f"the Lua version must be one of {choices}, not {lua!r}")
        self.path = os.path.abspath(path)
        self._lua_versions = _versions_that_compile(self.path, lua)
        given = {"cluster_name": cluster_name, "partitions": partitions, "reservations": reservations}
        self._overrides: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
        if release is not None:
            self._overrides["release"] = str(release)
        self._interpreters: dict[tuple[str, str], Interpreter] = {}  # by release and cluster name
        # The cluster's last site, and the same with the overrides. As one pair, they are replaced without a lock.
        self._last_sites: tuple[Site | None, Site] = (None, Site())
        self._warned_fields: set[str] = set()

    def __repr__(self) -> str:
        return f"LuaPolicy({self.path!r})"

    def __call__(self, job: JobDescriptor) -> JobDescriptor:
        """Run the script's slurm_job_submit, and return the job as it left it. Raises Refusal."""
        site = self._site()
        release = Release.parse(site.release)
        fields = job_desc(job, release)
        with self.lock:
            result = self._run(site, fields)
        self._report(result)
        if not (result.writes or result.variables):
            return job
        try:
            job, dropped = rewrite(job, fields, result.writes, result.variables, release)
        except ValueError as error:
            raise Refusal(f"{self.path}: {error}") from None
        for name in dropped - self._warned_fields:
            self._warned_fields.add(name)
            log.warning("%s sets %s, which cannot be passed on; jobs go without it", self.path, name)
        return job

    def _site(self) -> Site:
        """Return the current site with the overrides. It stays the same object for as long as the site does."""
        site = current_site()
        last_site, overridden = self._last_sites
        if site is not last_site:
            overridden = attrs.evolve(site, **self._overrides)
            self._last_sites = (site, overridden)
        return overridden

    def _run(self, site: Site, fields: dict[str, object]) -> ScriptResult:
        key = (site.release, site.cluster_name)
        interpreter = self._interpreters.pop(key, None)  # it is put back only if the check ends well
        if interpreter is None:
            interpreter = Interpreter(self.path, self._lua_version(site), site)
        result = interpreter.check(site, fields)
        if interpreter.usable:
            self._interpreters[key] = interpreter
        return result

    def _lua_version(self, site: Site) -> str:
        """Guess which Lua the site's Slurm was built with, since it does not tell."""
        if Release.parse(site.release).has(Difference.LUA_5_4_IS_LIKELY):
            return self._lua_versions[-1]
        return self._lua_versions[0]

    def _report(self, result: ScriptResult) -> None:
        """Pass on the script's log and messages, and raise Refusal if it failed or refused the job."""
        for level, text in result.log:
            log.log(level, "%s: %s", os.path.basename(self.path), text)
        if result.error:
            raise Refusal(*result.messages, result.error)
        if result.code:
            raise Refusal(*result.messages, reason=reason_for(result.code, result.code_name))
        for message in result.messages:
            tell(message)


def _versions_that_compile(path: str, chosen: str | None) -> list[str]:
    """Return the chosen version of Lua, or else the usual ones, as far as they can compile the script."""
    candidates = [chosen] if chosen else _USUAL_LUA_VERSIONS
    errors = {version: syntax_error(path, version) for version in candidates}
    versions = [version for version in candidates if not errors[version]]
    if not versions:
        raise DrmsInitException(f"cannot load the policy: {errors[candidates[-1]]}")
    return versions

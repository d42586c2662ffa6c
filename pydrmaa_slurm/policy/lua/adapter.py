"""An unmodified job_submit.lua as a policy."""

import os
import re

import attrs

from ...errors import DrmsInitException
from ...forking import ForkSafe
from ...model.descriptor import JobDescriptor
from ...model.site import Entries, Site
from ..seam import Refusal, current_site, log, tell
from .codes import reason_for
from .interpreter import VERSIONS, Interpreter, Outcome, syntax_error
from .job_desc import job_desc
from .writes import rewrite


class LuaPolicy(ForkSafe):
    """What is not given is the cluster's that a job is bound for; without one, Slurm 22.05 with no partitions.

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
        if release is not None and not re.fullmatch(r"[0-9]{2}\.[0-9]{2}(?:[.-].*)?", str(release)):
            raise DrmsInitException(f"a Slurm release looks like 23.11 or 23.11.4, not {release!r}")
        if lua is not None and lua not in VERSIONS:
            raise DrmsInitException(f"the Lua version must be one of {', '.join(map(repr, VERSIONS))}, not {lua!r}")
        self.path = os.path.abspath(path)
        given = {"release": release and str(release), "cluster_name": cluster_name}
        given_entries = {"partitions": partitions, "reservations": reservations}
        self._given = {name: value for name, value in {**given, **given_entries}.items() if value is not None}
        errors = {version: syntax_error(self.path, version) for version in ([lua] if lua else ["5.1", "5.4"])}
        self._versions = [version for version, error in errors.items() if not error]
        if not self._versions:
            raise DrmsInitException(f"cannot load the policy: {errors.popitem()[1]}")
        self._interpreters: dict[tuple[str, str], Interpreter] = {}
        self._sites: tuple[Site | None, Site] = (None, Site())  # the cluster's last, and that with what was given
        self._warned_of: set[str] = set()

    def __repr__(self) -> str:
        return f"LuaPolicy({self.path!r})"

    def __call__(self, job: JobDescriptor) -> JobDescriptor:
        site = self._site()
        fields = job_desc(job, site.release)
        with self.lock:
            outcome = self._run(site, fields)
        for level, text in outcome.log:
            log.log(level, "%s: %s", os.path.basename(self.path), text)
        if outcome.error:
            raise Refusal(*outcome.messages, outcome.error)
        if outcome.code:
            raise Refusal(*outcome.messages, reason=reason_for(outcome.code, outcome.code_name))
        for message in outcome.messages:
            tell(message)
        if not (outcome.writes or outcome.variables):
            return job
        try:
            job, lost = rewrite(job, fields, outcome.writes, outcome.variables, site.release)
        except ValueError as error:
            raise Refusal(f"{self.path}: {error}") from None
        for name in lost - self._warned_of:
            self._warned_of.add(name)
            log.warning("%s sets %s, which cannot be passed on; jobs go without it", self.path, name)
        return job

    def _site(self) -> Site:
        theirs = current_site()
        known, merged = self._sites
        if theirs is not known:
            merged = attrs.evolve(theirs, **self._given)  # type: ignore[arg-type]
            self._sites = theirs, merged
        return merged

    def _run(self, site: Site, fields: dict[str, object]) -> Outcome:
        key = site.release, site.cluster_name
        if not (interpreter := self._interpreters.pop(key, None)):
            # Slurm does not tell which Lua it was built with. Debian's 22.05 has 5.1; newer systems have 5.3 or 5.4.
            interpreter = Interpreter(self.path, self._versions[0 if site.release < "23" else -1], site)
        outcome = interpreter.check(site, fields)
        if interpreter.usable:
            self._interpreters[key] = interpreter
        return outcome

"""Calls to slurmrestd in a version that both sides speak, with its failures as DRMAA's exceptions."""

import json
import logging
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from ...errors import (
    DeniedByDrmException,
    DrmaaException,
    DrmCommunicationException,
    TryLaterException,
)
from ...model import patterns
from ...slurm.messages import failure_kind
from ..base import ReplyLost
from .address import Address
from .tokens import Token, TokenSource
from .transport import Transport

log = logging.getLogger(__name__)

Json = dict[str, Any]

_TOKEN_REFUSED = re.compile("Protocol authentication error|[Aa]uthentication (?:credential|failure)|[Tt]oken.* expired")
_HUNG_UP = re.compile("Zero Bytes were|Unexpected message received")
_VAGUE = "Unspecified error"
_NO_JOB = 2**26 - 2  # above MaxJobId, yet not so high that slurmrestd refuses it
_PROBE_PAUSE = 0.3  # seconds
_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"))


class Reply(NamedTuple):
    status: int
    body: Json  # empty unless slurmrestd's API wrote it
    complaint: str  # empty if all went well

    @property
    def not_served(self) -> bool:
        """There is no such path, as opposed to no such job."""
        return self.status == 404 and not self.body

    def failure(self) -> DrmaaException:
        if self.body:
            kind = failure_kind(self.complaint)
            return (ReplyLost if kind is DeniedByDrmException and self.status in (502, 504) else kind)(self.complaint)
        if self.status == 429:
            return TryLaterException(self.complaint)
        if self.status in (404, 408):
            return DrmCommunicationException(self.complaint)
        # A gateway may have passed the request on before it failed.
        return (DeniedByDrmException if 400 <= self.status < 500 else ReplyLost)(self.complaint)


@contextmanager
def reading() -> Iterator[None]:
    """Around code that takes a reply apart."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise DrmCommunicationException(f"cannot read slurmrestd's reply: {error!r:.200}") from None


class Api:
    version = 0  # N in v0.0.N
    release = ""  # Slurm's, such as 24.11.5
    cluster_name = ""  # v0.0.38 does not tell
    lacks_database = False  # known to have no slurmdbd, whether or not slurmrestd would serve it

    def __init__(self, address: Address) -> None:
        self.address, self.tokens = address, TokenSource(address.token_file)
        self._transport = Transport(address)
        self._served: dict[int, bool] = {}

    def close(self) -> None:
        self._transport.close()

    def user(self) -> str | None:
        """None for a token that names its user in a way of the site's own."""
        token = self.tokens.current()
        return self.address.user or (token.user if token.secret else patterns.user_name(os.getuid()))

    def since(self, *release: int) -> bool:
        return tuple(map(int, re.findall("[0-9]+", self.release))) >= release

    def discover(self) -> None:
        """Works while the controller is down: slurmrestd itself says what it serves."""
        for version in self.address.versions:
            reply = self.call("GET", "ping", version=version)
            if reply.not_served:
                continue
            if not reply.body:
                raise DrmCommunicationException(reply.complaint)
            with reading():
                slurm = reply.body["meta"].get("slurm") or reply.body["meta"]["Slurm"]
                self.version, self.release, self.cluster_name = version, slurm["release"], slurm.get("cluster", "")
                self.lacks_database = reply.body["meta"].get("plugin", {}).get("accounting_storage") == ""
            self._served = {}
            log.debug("slurmrestd %s at %s speaks v0.0.%d", self.release, self.address, version)
            return
        wanted = ", ".join(f"v0.0.{version}" for version in sorted(self.address.versions))
        raise DrmCommunicationException(f"{self.address} serves slurmrestd's API in none of the versions {wanted}")

    def serves(self, version: int) -> bool:
        if version not in self._served:
            allowed = version in self.address.versions
            self._served[version] = allowed and not self.call("GET", "ping", version=version).not_served
        return self._served[version]

    def get(self, path: str) -> Json:
        return self.answer(self.call("GET", path))

    def check_contact(self) -> None:
        """Raises unless the controller answers and takes the token."""
        self.get(f"job/{_NO_JOB}")

    def answer(self, reply: Reply) -> Json:
        """The body of a reply to a question. That there is no such job is an answer, and no other failure is."""
        if not reply.complaint or (reply.body and re.search("Invalid job id|Nothing found", reply.complaint)):
            return reply.body
        hint = "; the controller may be down" if reply.body and _VAGUE in reply.complaint else ""
        raise DrmCommunicationException(reply.complaint + hint)

    def call(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        service: str = "slurm",
        version: int | None = None,
        timeout: float | None = None,
    ) -> Reply:
        """Raises only if there is no reply, or the token is refused."""
        url = f"/{service}/v0.0.{version or self.version}/{path}"
        token = self.tokens.current()
        reply = self._exchange(method, url, body, token, timeout)
        if reply.not_served and service == "slurm" and not version:  # Slurm may have been upgraded
            self.discover()
        if not reply.complaint or reply.body.get("job_id"):
            return reply
        refused = reply.status in (401, 403, 407) and not reply.body
        refused = refused or reply.status == 511 or bool(reply.body and _TOKEN_REFUSED.search(reply.complaint))
        if not refused and service == "slurm" and path != "ping" and not self.since(24, 11):
            refused, reply = self._look_closer(method, reply, token)
        if not refused:
            return reply
        if self.tokens.current() != token:  # renewed meanwhile
            return self.call(method, path, body, service=service, version=version, timeout=timeout)
        raise self.tokens.refusal(token, reply.complaint)

    def _look_closer(self, method: str, reply: Reply, token: Token) -> tuple[bool, Reply]:
        """Whether the token is at fault. These controllers just hang up on a bad one, and a GET hides even that.

        Telling a job that does not exist to continue changes nothing, and brings Slurm's own words.
        """
        vague = method == "GET" and _VAGUE in reply.complaint
        if not (vague or _HUNG_UP.search(reply.complaint)):
            return False, reply
        if self.since(24, 5):  # here a signal hides the cause too
            return bool(token.expiry and token.expiry < time.time()), reply
        url = f"/slurm/v0.0.{self.version}/job/{_NO_JOB}?signal=SIGCONT"
        for pause in (0, _PROBE_PAUSE):  # twice, because a controller that is shutting down hangs up too
            time.sleep(pause)
            try:
                probe = self._exchange("DELETE", url, None, token, None)
            except DrmCommunicationException:
                return False, reply
            if not _HUNG_UP.search(probe.complaint):
                explains = vague and "Unable to contact" in probe.complaint
                return False, reply._replace(complaint=probe.complaint) if explains else reply
        return True, reply

    def _exchange(self, method: str, url: str, body: Json | None, token: Token, timeout: float | None) -> Reply:
        headers = {"Accept": "application/json"}
        if token.secret:
            headers["X-SLURM-USER-TOKEN"] = token.secret
            if user := self.address.user or token.user:
                headers["X-SLURM-USER-NAME"] = user
        if body is not None:
            headers["Content-Type"] = "application/json"
        content = None if body is None else os.fsencode(_ENCODER.encode(body))  # names need not be UTF-8
        status, answer = self._transport.send(method, url, headers, content, timeout)
        return read_reply(status, token.hidden_in(os.fsdecode(answer)))


def read_reply(status: int, text: str) -> Reply:
    try:
        body = json.loads(text, strict=False)
        # After updating an array, v0.0.38 reports even success as an error, but gives it no cause.
        faults = [each for each in body["errors"] if each.get("error") or status != 200]
        errors = [": ".join(filter(None, (each.get("description"), each.get("error")))) for each in faults]
        if "meta" in body:
            return Reply(status, body, "\n".join(errors) or ("" if status == 200 else f"HTTP status {status}"))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass
    words = "a redirect, which is not followed" if 300 <= status < 400 else " ".join(text[:300].split())
    return Reply(status, {}, f"HTTP status {status} instead of an answer from slurmrestd: {words}")

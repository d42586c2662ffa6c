"""Calls to slurmrestd in a version that both sides speak, with its failures as DRMAA's exceptions."""

import json
import logging
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from ...errors import (
    DeniedByDrmException,
    DrmaaException,
    DrmCommunicationException,
    TryLaterException,
)
from ...model import patterns
from ...model.releases import ApiDifference, Difference, Release
from ...slurm.messages import failure_kind
from ..base import ReplyLost
from .address import Address
from .tokens import Token, TokenSource
from .transport import Transport

log = logging.getLogger(__name__)

Json = dict[str, Any]

_TOKEN_REFUSED = re.compile("Protocol authentication error|[Aa]uthentication (?:credential|failure)|[Tt]oken.* expired")
_HUNG_UP = re.compile("Zero Bytes were|Unexpected message received")
_NO_SUCH_JOB = re.compile("Invalid job id|Nothing found")
_UNSPECIFIED = "Unspecified error"
_UNUSED_JOB_ID = 2**26 - 2  # above MaxJobId, yet not so high that slurmrestd refuses it
_PROBE_PAUSE_SECONDS = 0.3
_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"))


class RestReply(NamedTuple):
    """What came back for one request, from slurmrestd or from a gateway in front of it."""

    status: int
    body: Json  # empty unless slurmrestd's API wrote it
    complaint: str  # the errors, as text; empty if all went well

    @property
    def not_served(self) -> bool:
        """Whether there is no such path, as opposed to no such job."""
        return self.status == 404 and not self.body

    def failure(self) -> DrmaaException:
        """Return the exception that stands for this reply's complaint."""
        if self.body:
            kind = failure_kind(self.complaint)
            if kind is DeniedByDrmException and self.status in (502, 504):
                return ReplyLost(self.complaint)
            return kind(self.complaint)
        if self.status == 429:
            return TryLaterException(self.complaint)
        if self.status in (404, 408):
            return DrmCommunicationException(self.complaint)
        if 400 <= self.status < 500:
            return DeniedByDrmException(self.complaint)
        return ReplyLost(self.complaint)  # a gateway may have passed the request on before it failed


@contextmanager
def reading() -> Iterator[None]:
    """Turn the errors of code that takes an unexpected reply apart into DrmCommunicationException."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise DrmCommunicationException(f"cannot read slurmrestd's reply: {error!r:.200}") from None


class Api:
    """A client of one slurmrestd. Call `discover` first: it sets the four attributes below."""

    version = 0  # N in v0.0.N
    release = Release.parse("")
    cluster_name = ""  # v0.0.38 does not tell
    lacks_database = False  # known to have no slurmdbd, whether or not slurmrestd would serve it

    def __init__(self, address: Address) -> None:
        self.address = address
        self.tokens = TokenSource(address.token_file)
        self._transport = Transport(address)
        self._served: dict[int, bool] = {}  # by version

    def close(self) -> None:
        """Close the connections."""
        self._transport.close()

    def user(self) -> str | None:
        """Return the user whom we act as, or None if the token names its user in a way of the site's own."""
        token = self.tokens.current()
        if self.address.user:
            return self.address.user
        if token.secret:
            return token.user
        return patterns.user_name(os.getuid())

    def has(self, difference: Difference | ApiDifference) -> bool:
        """Whether the server's release, or the API version in use, has this difference."""
        if isinstance(difference, ApiDifference):
            return difference.is_in(self.version)
        return self.release.has(difference)

    def discover(self) -> None:
        """Choose the best API version that slurmrestd serves. This works while the controller is down."""
        for version in self.address.versions:
            reply = self.call("GET", "ping", version=version)
            if reply.not_served:
                continue
            if not reply.body:
                raise DrmCommunicationException(reply.complaint)
            self._adopt(version, reply.body)
            log.debug("slurmrestd %s at %s speaks v0.0.%d", self.release, self.address, version)
            return
        wanted = ", ".join(f"v0.0.{version}" for version in sorted(self.address.versions))
        raise DrmCommunicationException(f"{self.address} serves slurmrestd's API in none of the versions {wanted}")

    def _adopt(self, version: int, ping: Json) -> None:
        """Use this version from now on, and note what its reply to a ping says of the server."""
        with reading():
            meta = ping["meta"]
            slurm = meta.get("slurm") or meta["Slurm"]
            self.release = Release.parse(slurm["release"])
            self.version = version
            self.cluster_name = slurm.get("cluster", "")
            self.lacks_database = meta.get("plugin", {}).get("accounting_storage") == ""
        self._served = {}

    def serves(self, version: int) -> bool:
        """Whether slurmrestd serves this version too, and the contact string allows it."""
        if version not in self.address.versions:
            return False
        if version not in self._served:
            reply = self.call("GET", "ping", version=version)
            self._served[version] = not reply.not_served
        return self._served[version]

    def get(self, path: str) -> Json:
        """GET a path of the controller's, and return the answer."""
        return self.answer(self.call("GET", path))

    def check_contact(self) -> None:
        """Raise unless the controller answers and takes the token."""
        self.get(f"job/{_UNUSED_JOB_ID}")

    def answer(self, reply: RestReply) -> Json:
        """Return the body of the reply to a query. "No such job" is an answer; any other failure raises."""
        if not reply.complaint:
            return reply.body
        if reply.body and _NO_SUCH_JOB.search(reply.complaint):
            return reply.body
        if reply.body and _UNSPECIFIED in reply.complaint:
            raise DrmCommunicationException(f"{reply.complaint}; the controller may be down")
        raise DrmCommunicationException(reply.complaint)

    def call(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        service: str = "slurm",
        version: int | None = None,
        timeout: float | None = None,
    ) -> RestReply:
        """Send a request and return the reply. This raises only if there is no reply, or the token is refused."""
        url = f"/{service}/v0.0.{version or self.version}/{path}"
        token = self.tokens.current()
        reply = self._exchange(method, url, body, token, timeout)
        if reply.not_served and service == "slurm" and not version:  # Slurm may have been upgraded
            self.discover()
        if not reply.complaint or reply.body.get("job_id"):
            return reply

        is_refused = _says_token_is_refused(reply)
        is_from_controller = service == "slurm" and path != "ping"
        if not is_refused and is_from_controller and not self.has(Difference.REST_REPORTS_BAD_TOKEN):
            is_refused, reply = self._probe_token(method, reply, token)
        if not is_refused:
            return reply
        if self.tokens.current() != token:  # renewed meanwhile
            return self.call(method, path, body, service=service, version=version, timeout=timeout)
        raise self.tokens.authorization_error(token, reply.complaint)

    def _probe_token(self, method: str, reply: RestReply, token: Token) -> tuple[bool, RestReply]:
        """Return whether the token is at fault, and the reply, with a clearer complaint if the probe brought one.

        Older controllers just hang up on a bad token, and a GET hides even that. Telling a job that does not exist
        to continue changes nothing, and brings Slurm's own words.
        """
        is_vague = method == "GET" and _UNSPECIFIED in reply.complaint
        if not (is_vague or _HUNG_UP.search(reply.complaint)):
            return False, reply
        if self.has(Difference.REST_SIGNAL_HIDES_BAD_TOKEN):
            has_expired = bool(token.expiry and token.expiry < time.time())
            return has_expired, reply
        url = f"/slurm/v0.0.{self.version}/job/{_UNUSED_JOB_ID}?signal=SIGCONT"
        for pause in (0, _PROBE_PAUSE_SECONDS):  # twice, because a controller that is shutting down hangs up too
            time.sleep(pause)
            try:
                probe = self._exchange("DELETE", url, None, token, None)
            except DrmCommunicationException:
                return False, reply
            if not _HUNG_UP.search(probe.complaint):
                if is_vague and "Unable to contact" in probe.complaint:
                    reply = reply._replace(complaint=probe.complaint)
                return False, reply
        return True, reply

    def _exchange(self, method: str, url: str, body: Json | None, token: Token, timeout: float | None) -> RestReply:
        headers = {"Accept": "application/json"}
        if token.secret:
            headers["X-SLURM-USER-TOKEN"] = token.secret
            if user := self.address.user or token.user:
                headers["X-SLURM-USER-NAME"] = user
        content = None
        if body is not None:
            headers["Content-Type"] = "application/json"
            content = os.fsencode(_ENCODER.encode(body))  # names need not be UTF-8
        status, answer = self._transport.send(method, url, headers, content, timeout)
        return _read_reply(status, token.redact(os.fsdecode(answer)))


def _says_token_is_refused(reply: RestReply) -> bool:
    if reply.status == 511:
        return True
    if reply.body:
        return bool(_TOKEN_REFUSED.search(reply.complaint))
    return reply.status in (401, 403, 407)


def _read_reply(status: int, text: str) -> RestReply:
    """Read a response, which may be a gateway's page instead of slurmrestd's JSON."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        body = json.loads(text, strict=False)
        if "meta" in body:
            return RestReply(status, body, _complaint_in(body, status))
    words = " ".join(text[:300].split())
    if 300 <= status < 400:
        words = "a redirect, which is not followed"
    return RestReply(status, {}, f"HTTP status {status} instead of an answer from slurmrestd: {words}")


def _complaint_in(body: Json, status: int) -> str:
    lines = []
    for error in body["errors"]:
        # After updating an array, v0.0.38 reports even success as an error, but gives it no cause.
        if error.get("error") or status != 200:
            parts = filter(None, (error.get("description"), error.get("error")))
            lines.append(": ".join(parts))
    complaint = "\n".join(lines)
    if not complaint and status != 200:
        return f"HTTP status {status}"
    return complaint

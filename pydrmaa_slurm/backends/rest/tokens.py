"""Read the JSON Web Token that tells slurmrestd who we are."""

import base64
import json
import os
import re
import time

import attrs

from ...errors import AuthorizationException
from ...slurm.environment import TOKEN

_MAX_TOKEN_CHARACTERS = 65536
# A bare token, or a line as `scontrol token` prints it or a shell would set it.
_SAVED_TOKEN = re.compile(
    rf"""(?:export\s+)?(?:{TOKEN}=)?(?P<quote>["']?)(?P<secret>[\w.~+/-]{{16,}}=*)(?P=quote)""",
    re.ASCII,
)


@attrs.frozen
class Token:
    """A token, with the user and expiry that it claims. An empty `secret` means that there is no token."""

    secret: str = attrs.field(default="", repr=False)
    user: str | None = None
    expiry: float | None = None  # seconds since the epoch

    def redact(self, text: str) -> str:
        """Return `text` with the secret masked, so that it is safe to show."""
        if not self.secret:
            return text
        return text.replace(self.secret, "[token]")


class TokenSource:
    """Reads the token from a file, or else from SLURM_JWT, for every request, so that a renewed one counts at once."""

    def __init__(self, path: str | None) -> None:
        self._path = path
        self._name = path or TOKEN  # for messages
        # The last text that was read and its token, in one tuple so that threads always see a matching pair.
        self._last: tuple[str | None, Token] = (None, Token())

    def current(self) -> Token:
        """Return the token as it is now, or raise AuthorizationException if it cannot be read.

        A file that has held a token and now holds none is probably being rewritten, so its last token is returned.
        """
        last_text, last_token = self._last
        try:
            text = self._read().strip()
            if text == last_text:
                return last_token
            token = self._parse(text)
        except AuthorizationException:
            if self._path and last_token.secret:
                return last_token
            raise
        self._last = (text, token)
        return token

    def authorization_error(self, token: Token, server_message: str) -> AuthorizationException:
        """Return the error for a request that slurmrestd has refused with this token, with the likely cause."""
        now = time.time()
        if not token.secret:
            cause = f"there is no token: set {TOKEN}, or add ?token_file=PATH to the contact string"
        elif token.expiry and token.expiry <= now:
            cause = f"the token in {self._name} expired {now - token.expiry:.0f} s ago"
        else:
            cause = f"the token in {self._name} was refused"
            if not token.user:
                cause += "; it names no user, so the contact string may need ?user=NAME"
        return AuthorizationException(f"{cause} ({server_message})")

    def _read(self) -> str:
        if not self._path:
            return os.environ.get(TOKEN, "")
        try:
            with open(self._path, encoding="utf-8-sig", errors="replace") as file:
                return file.read(_MAX_TOKEN_CHARACTERS + 1)
        except OSError as error:
            raise AuthorizationException(f"cannot read the token file {self._path}: {error.strerror}") from None

    def _parse(self, text: str) -> Token:
        if not text and not self._path:  # a Unix socket may need no token
            return Token()
        match = _SAVED_TOKEN.fullmatch(text)
        if not match or len(text) > _MAX_TOKEN_CHARACTERS:
            raise AuthorizationException(f"{self._name} must hold one token, such as `scontrol token` prints")
        return _with_claims(match["secret"])


def _with_claims(secret: str) -> Token:
    """Return a token with the claims in its payload, if it has any that can be read.

    They are not verified, because they only name the user to slurmrestd and explain a refusal.
    """
    try:
        payload = secret.split(".")[1]
        claims = json.loads(base64.urlsafe_b64decode(payload + "=="))  # a token leaves the padding out
        user = claims.get("sun") or claims.get("username") or ""  # "sun" is Slurm's own claim for the user's name
        if not re.fullmatch("[!-~]+", user):  # it must be fit for an HTTP header
            user = None
        expiry = float(claims.get("exp", 0)) or None
    except (ValueError, IndexError, AttributeError, TypeError):
        return Token(secret=secret)
    return Token(secret=secret, user=user, expiry=expiry)

"""The JSON Web Token that says who we are."""

import base64
import json
import os
import re
import time
from contextlib import suppress

import attrs

from ...errors import AuthorizationException
from ...slurm.environment import TOKEN

_LONGEST = 65536
_AS_SAVED = re.compile(rf"""(?:export\s+)?(?:{TOKEN}=)?(["']?)([\w.~+/-]{{16,}}=*)\1""", re.ASCII)


@attrs.frozen
class Token:
    secret: str = attrs.field(default="", repr=False)
    user: str | None = None
    expiry: float | None = None

    def hidden_in(self, text: str) -> str:
        return text.replace(self.secret, "[token]") if self.secret else text


class TokenSource:
    """SLURM_JWT or a file, read again for every request so that a renewed token counts at once."""

    def __init__(self, path: str | None) -> None:
        self._path = path
        self._last = "", Token()

    def current(self) -> Token:
        last_text, last = self._last
        try:
            text = self._read().strip()
            if text == last_text and (text or not self._path):
                return last
            token = self._parse(text)
        except AuthorizationException:
            if self._path and last.secret:  # the file is being rewritten
                return last
            raise
        self._last = text, token
        return token

    def refusal(self, token: Token, words: str) -> AuthorizationException:
        if not token.secret:
            cause = f"there is no token: set {TOKEN}, or add ?token_file=PATH to the contact string"
        elif token.expiry and (overdue := time.time() - token.expiry) >= 0:
            cause = f"the token in {self._origin()} expired {overdue:.0f} s ago"
        else:
            cause = f"the token in {self._origin()} was refused"
            cause += "" if token.user else "; it names no user, so the contact string may need ?user=NAME"
        return AuthorizationException(f"{cause} ({words})")

    def _origin(self) -> str:
        return self._path or TOKEN

    def _read(self) -> str:
        if not self._path:
            return os.environ.get(TOKEN, "")
        try:
            with open(self._path, encoding="utf-8-sig", errors="replace") as file:
                return file.read(_LONGEST + 1)
        except OSError as error:
            raise AuthorizationException(f"cannot read the token file {self._path}: {error.strerror}") from None

    def _parse(self, text: str) -> Token:
        if not (text or self._path):
            return Token()
        if len(text) > _LONGEST or not (found := _AS_SAVED.fullmatch(text)):
            raise AuthorizationException(f"{self._origin()} must hold one token, such as `scontrol token` prints")
        return Token(found[2], *_claims(found[2]))


def _claims(secret: str) -> tuple[str | None, float | None]:
    """Unverified: they only name the user to slurmrestd and explain a refusal."""
    with suppress(ValueError, IndexError, AttributeError, TypeError):
        claims = json.loads(base64.urlsafe_b64decode(secret.split(".")[1] + "=="))
        user = claims.get("sun") or claims.get("username") or ""
        return user if re.fullmatch("[!-~]+", user) else None, float(claims.get("exp", 0)) or None
    return None, None

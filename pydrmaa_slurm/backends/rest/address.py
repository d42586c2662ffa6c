"""Read the argument of `rest:`, which is a URL with options.

No error message repeats it, in case someone has put a secret there.
"""

import ipaddress
import os
import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

import attrs

from ...errors import InvalidContactStringException
from ...model.releases import API_VERSIONS

_FORMS = "rest:https://HOST:PORT, rest:http://HOST:PORT or rest:unix:PATH"
_VISIBLE_ASCII = r"[!-~]+"
_JSON_WEB_TOKEN = r"eyJ[\w-]+\.[\w-]+\.[\w-]*"


class _ValueFormat(NamedTuple):
    description: str
    regex: str


_PATH = _ValueFormat("a path", r"[^\0]+")
_NUMBER = _ValueFormat("a whole number", r"[0-9]{1,9}")
_OPTIONS = {
    "token_file": _PATH,
    "user": _ValueFormat("a user name", _VISIBLE_ASCII),
    "ca_file": _PATH,
    "allow_http": _ValueFormat("yes or no", r"(?i)yes|no|true|false|1|0"),
    "api": _ValueFormat(
        f"v0.0.38 or one of v0.0.40 to v0.0.{max(API_VERSIONS)}", rf"v?0\.0\.({'|'.join(map(str, API_VERSIONS))})"
    ),
    "min_job_age": _NUMBER,
    "max_array_size": _NUMBER,
}


@attrs.frozen
class Address:
    """Where slurmrestd listens, and the options of the contact string, which docs/rest.md describes."""

    scheme: str  # http, https or unix
    host: str  # or the socket's path
    port: int | None = None
    prefix: str = ""  # the path under which a proxy serves slurmrestd
    token_file: str | None = None
    user: str | None = None
    ca_file: str | None = None
    versions: tuple[int, ...] = API_VERSIONS  # those that may be used
    min_job_age: int | None = None  # seconds
    max_array_size: int | None = None

    def __str__(self) -> str:
        if self.port:
            return f"{self.host}:{self.port}"
        return self.host


def read_address(argument: str) -> Address:
    """Parse what follows `rest:` in a contact string, or raise InvalidContactStringException."""
    location, _, query = argument.strip().partition("?")
    options = _read_options(query)
    address = _read_location(location)
    allows_http = options.get("allow_http", "").lower() in ("yes", "true", "1")
    if address.scheme == "http" and not (allows_http or _is_loopback(address.host)):
        raise InvalidContactStringException(
            f"plain http would show the token to the network between here and {address.host};"
            " use https, or add ?allow_http=yes if you trust that network"
        )
    versions: tuple[int, ...] = API_VERSIONS
    if "api" in options:
        version = options["api"].rpartition(".")[2]
        versions = (int(version),)
    return attrs.evolve(
        address,
        token_file=_path_option(options, "token_file"),
        user=options.get("user"),
        ca_file=_path_option(options, "ca_file"),
        versions=versions,
        min_job_age=_number_option(options, "min_job_age"),
        max_array_size=_number_option(options, "max_array_size"),
    )


def _read_location(location: str) -> Address:
    scheme, _, path = location.partition(":")
    if scheme.lower() == "unix" and path:
        path = re.sub("^/+", "/", path)  # unix:///run/x and unix:/run/x are the same
        return Address(scheme="unix", host=_absolute_path(path))
    url = _read_url(location)
    return Address(scheme=url.scheme, host=url.hostname or "", port=url.port, prefix=url.path.rstrip("/"))


def _read_url(location: str) -> SplitResult:
    if "@" in location:
        raise InvalidContactStringException("the URL must hold no credentials; use SLURM_JWT or ?token_file=PATH")
    with suppress(ValueError):  # from urlsplit, or from a port that is not a number
        url = urlsplit(location)
        names_server = url.scheme in ("http", "https") and url.hostname and url.port != 0
        if names_server and re.fullmatch(_VISIBLE_ASCII, location):
            return url
    raise InvalidContactStringException(f"the address of slurmrestd must look like {_FORMS}")


def _read_options(query: str) -> dict[str, str]:
    """Split and check the query. urllib's parse_qsl would turn a + in a path into a blank."""
    options = {}
    for item in query.split("&"):
        if not item:
            continue
        quoted_name, _, quoted_value = item.partition("=")
        name = unquote(quoted_name).strip()
        value = unquote(quoted_value).strip()
        _check_option(name, value)
        options[name] = value
    return options


def _check_option(name: str, value: str) -> None:
    if name not in _OPTIONS:
        shown = "such option"
        if re.fullmatch(r"[\w-]{1,24}", name):  # too short and plain to be a token
            shown = f"option {name}"
        raise InvalidContactStringException(f"the rest backend has no {shown}; it has {', '.join(_OPTIONS)}")
    expected = _OPTIONS[name]
    if not re.fullmatch(expected.regex, value):
        raise InvalidContactStringException(f"the option {name} must be {expected.description}")
    after_equals = value.rpartition("=")[2]  # `scontrol token` prints SLURM_JWT=TOKEN
    if re.fullmatch(_JSON_WEB_TOKEN, after_equals):
        raise InvalidContactStringException(f"the option {name} must be {expected.description}, not the token itself")


def _path_option(options: dict[str, str], name: str) -> str | None:
    if name not in options:
        return None
    return _absolute_path(options[name])


def _number_option(options: dict[str, str], name: str) -> int | None:
    if name not in options:
        return None
    return int(options[name])


def _absolute_path(path: str) -> str:
    """Make a path absolute now, because the program may change directory."""
    return os.path.abspath(os.path.expanduser(path))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

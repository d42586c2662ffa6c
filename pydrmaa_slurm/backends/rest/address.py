"""The argument of `rest:`, a URL with options. No message repeats it, lest someone has put a secret there."""

import ipaddress
import os
import re
from urllib.parse import SplitResult, unquote, urlsplit

import attrs

from ...errors import InvalidContactStringException

VERSIONS = (45, 44, 43, 42, 41, 40, 38)  # N in v0.0.N, best first

_FORMS = "rest:https://HOST:PORT, rest:http://HOST:PORT or rest:unix:PATH"
_NUMBER = ("a whole number", r"[0-9]{1,9}")
_OPTIONS = {
    "token_file": ("a path", r"[^\0]+"),
    "user": ("a user name", r"[!-~]+"),
    "ca_file": ("a path", r"[^\0]+"),
    "allow_http": ("yes or no", r"(?i)yes|no|true|false|1|0"),
    "api": ("v0.0.38 or one of v0.0.40 to v0.0.45", rf"v?0\.0\.({'|'.join(map(str, VERSIONS))})"),
    "min_job_age": _NUMBER,
    "max_array_size": _NUMBER,
}


@attrs.frozen
class Address:
    scheme: str  # http, https or unix
    host: str  # or the socket's path
    port: int | None = None
    prefix: str = ""  # the path under which a proxy serves slurmrestd
    token_file: str | None = None
    user: str | None = None
    ca_file: str | None = None
    versions: tuple[int, ...] = VERSIONS
    min_job_age: int | None = None
    max_array_size: int | None = None

    def __str__(self) -> str:
        return self.host + (f":{self.port}" if self.port else "")


def read_address(argument: str) -> Address:
    location, _, query = argument.strip().partition("?")
    options = _read_options(query)
    if location[:5].lower() == "unix:" and location[5:]:
        place = Address("unix", _path(re.sub("^/+", "/", location[5:])))
    else:
        url = _read_url(location)
        place = Address(url.scheme, url.hostname or "", url.port, url.path.rstrip("/"))
    allows_http = options.get("allow_http", "").lower() in ("yes", "true", "1")
    if place.scheme == "http" and not (allows_http or _is_loopback(place.host)):
        raise InvalidContactStringException(
            f"plain http would show the token to the network between here and {place.host};"
            " use https, or add ?allow_http=yes if you trust that network"
        )
    return attrs.evolve(
        place,
        token_file=_path(options["token_file"]) if "token_file" in options else None,
        user=options.get("user"),
        ca_file=_path(options["ca_file"]) if "ca_file" in options else None,
        versions=(int(options["api"][-2:]),) if "api" in options else VERSIONS,
        min_job_age=int(options["min_job_age"]) if "min_job_age" in options else None,
        max_array_size=int(options["max_array_size"]) if "max_array_size" in options else None,
    )


def _read_url(location: str) -> SplitResult:
    if "@" in location:
        raise InvalidContactStringException("the URL must hold no credentials; use SLURM_JWT or ?token_file=PATH")
    try:
        url = urlsplit(location)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and re.fullmatch("[!-~]+", location):
            return url
    except ValueError:
        pass
    raise InvalidContactStringException(f"the address of slurmrestd must look like {_FORMS}")


def _read_options(query: str) -> dict[str, str]:
    options = {}
    for item in filter(None, query.split("&")):
        name, _, value = (unquote(part).strip() for part in item.partition("="))
        if name not in _OPTIONS:
            shown = f"option {name}" if re.fullmatch(r"[\w-]{1,24}", name) else "such option"
            raise InvalidContactStringException(f"the rest backend has no {shown}; it has {', '.join(_OPTIONS)}")
        if not re.fullmatch(_OPTIONS[name][1], value):
            raise InvalidContactStringException(f"the option {name} must be {_OPTIONS[name][0]}")
        if re.fullmatch(r"eyJ[\w-]+\.[\w-]+\.[\w-]*", value.rpartition("=")[2]):
            raise InvalidContactStringException(f"the option {name} must be {_OPTIONS[name][0]}, not the token itself")
        options[name] = value
    return options


def _path(text: str) -> str:
    """Absolute, because the program may change directory."""
    return os.path.abspath(os.path.expanduser(text))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

"""Send HTTP over TCP, TLS or a Unix socket, on kept-alive connections, with no redirects and no proxy."""

import http.client
import logging
import re
import socket
import ssl
from collections.abc import Mapping
from typing import NamedTuple

from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError

from ...errors import DrmCommunicationException, DrmsInitException
from ...forking import ForkSafe
from ..base import TIMEOUT, ReplyLost
from .address import Address

_CONNECT_TIMEOUT = 10  # seconds
_MAX_IDLE_CONNECTIONS = 64


def _is_about_another_server(record: logging.LogRecord) -> bool:
    return not re.search(r"/slurm(db)?/v0\.0\.", record.getMessage())


# urllib3 logs the headers that it cannot parse, and a server's words could repeat the token.
logging.getLogger("urllib3.connection").addFilter(_is_about_another_server)


class Response(NamedTuple):
    """An HTTP response's status code and body."""

    status: int
    content: bytes


class _UnixConnection(HTTPConnection):
    """An HTTP connection over a Unix socket."""

    def __init__(self, path: str) -> None:
        super().__init__("localhost")
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self._path)


class Transport(ForkSafe):
    """A pool of connections to one slurmrestd, which threads may share.

    urllib3's own pool would not tell whether a request that failed was sent, and so whether its job may exist.
    """

    def __init__(self, address: Address) -> None:
        self._address = address
        self._tls = _tls_context(address) if address.scheme == "https" else None
        self._idle: list[HTTPConnection] = []
        self._closed = False
        super().__init__()

    def after_fork(self) -> None:
        self._close_idle()  # only our copies of the parent's sockets

    def close(self) -> None:
        """Stop keeping connections. `send` still works, so that a submission under way can look for its job."""
        with self.lock:
            self._closed = True
            self._close_idle()

    def send(
        self, method: str, path: str, headers: Mapping[str, str], content: bytes | None, timeout: float | None
    ) -> Response:
        """Send a request and return the response, whatever its status.

        Raises ReplyLost if the request may have arrived, and a plain DrmCommunicationException if it was not sent.
        Only a GET is ever sent twice: when the server closes an idle connection just as we use it.
        """
        timeout = timeout or TIMEOUT
        reused = self._take_idle()
        connection = reused or self._connect(min(_CONNECT_TIMEOUT, timeout))
        connection.timeout = timeout
        try:
            connection.request(method, self._address.prefix + path, content, headers, decode_content=False)
            response = connection.getresponse()
        except (OSError, http.client.HTTPException, HTTPError) as error:
            connection.close()
            cause = _unwrap(error)
            if reused and method == "GET" and isinstance(cause, ConnectionError):
                return self.send(method, path, headers, content, timeout)
            raise ReplyLost(f"no answer came from slurmrestd at {self._address}: {_safe_text(cause)}") from None
        except BaseException:
            connection.close()
            raise
        self._release(connection)
        return Response(response.status, response.data)

    def _take_idle(self) -> HTTPConnection | None:
        with self.lock:
            while self._idle:
                connection = self._idle.pop()
                if connection.is_connected:
                    return connection
                connection.close()
        return None

    def _release(self, connection: HTTPConnection) -> None:
        with self.lock:
            if self._closed or len(self._idle) >= _MAX_IDLE_CONNECTIONS:
                connection.close()
            else:
                self._idle.append(connection)

    def _connect(self, timeout: float) -> HTTPConnection:
        address = self._address
        connection: HTTPConnection
        if address.scheme == "https":
            connection = HTTPSConnection(address.host, address.port, ssl_context=self._tls)
        elif address.scheme == "unix":
            connection = _UnixConnection(address.host)
        else:
            connection = HTTPConnection(address.host, address.port)
        connection.timeout = timeout
        try:
            connection.connect()
        except (OSError, HTTPError) as error:
            connection.close()
            cause = str(error.__cause__ or error)
            if isinstance(error, ssl.SSLCertVerificationError):
                cause = f"its certificate is not trusted ({error.verify_message}); ?ca_file=PATH names an authority"
            raise DrmCommunicationException(f"cannot connect to slurmrestd at {address}: {cause}") from None
        return connection

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()


def _unwrap(error: BaseException) -> BaseException:
    """Return the socket's own error, which urllib3 wraps if it comes while the body is read."""
    if isinstance(error, HTTPError) and error.__cause__:
        return error.__cause__
    return error


def _safe_text(error: BaseException) -> str:
    """Describe an error in the system's words only. Other words may be the server's, and could repeat the token."""
    if isinstance(error, OSError):
        return str(error)
    return type(error).__name__


def _tls_context(address: Address) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=address.ca_file)
    except OSError as error:
        raise DrmsInitException(f"cannot read certificates from {address.ca_file}: {error.strerror}") from None

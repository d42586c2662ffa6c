"""HTTP over TCP, TLS or a Unix socket, on kept-alive connections. It follows no redirect and uses no proxy."""

import http.client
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

_CONNECT_TIMEOUT = 10
_KEPT_CONNECTIONS = 64


class Response(NamedTuple):
    status: int
    content: bytes


class _UnixConnection(HTTPConnection):
    def __init__(self, path: str) -> None:
        super().__init__("localhost")
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self._path)


class Transport(ForkSafe):
    """It keeps the connections itself: urllib3's pool does not tell whether a request that failed was sent."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._tls = _tls_context(address) if address.scheme == "https" else None
        self._idle: list[HTTPConnection] = []
        self._room = _KEPT_CONNECTIONS
        super().__init__()

    def after_fork(self) -> None:
        self._close_idle()  # only our copies of the parent's sockets

    def close(self) -> None:
        """A submission that is under way can still look for its job."""
        with self.lock:
            self._room = 0
            self._close_idle()

    def send(
        self, method: str, path: str, headers: Mapping[str, str], content: bytes | None, timeout: float | None
    ) -> Response:
        """Only a GET is sent twice, if the server closes a kept connection at that moment."""
        kept = self._kept()
        connection = kept or self._connect(min(_CONNECT_TIMEOUT, timeout or TIMEOUT))
        connection.timeout = timeout or TIMEOUT
        try:
            connection.request(method, self._address.prefix + path, content, headers)
            response = http.client.HTTPConnection.getresponse(connection)  # urllib3's wrapping costs time
            answer = response.read()
        except BaseException as error:
            connection.close()
            if kept and method == "GET" and isinstance(error, ConnectionError):
                return self.send(method, path, headers, content, timeout)
            if not isinstance(error, OSError | http.client.HTTPException | HTTPError):
                raise
            # Other words than the system's may be the server's, which could repeat the token.
            words = error if isinstance(error, OSError) else type(error).__name__
            raise ReplyLost(f"no answer came from slurmrestd at {self._address}: {words}") from None
        with self.lock:
            if len(self._idle) < self._room:
                self._idle.append(connection)
            else:
                connection.close()
        return Response(response.status, answer)

    def _kept(self) -> HTTPConnection | None:
        with self.lock:
            while self._idle:
                if (connection := self._idle.pop()).is_connected:
                    return connection
                connection.close()
        return None

    def _connect(self, timeout: float) -> HTTPConnection:
        address = self._address
        if self._tls:
            connection: HTTPConnection = HTTPSConnection(address.host, address.port, ssl_context=self._tls)
        else:
            is_unix = address.scheme == "unix"
            connection = _UnixConnection(address.host) if is_unix else HTTPConnection(address.host, address.port)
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


def _tls_context(address: Address) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=address.ca_file)
    except OSError as error:
        raise DrmsInitException(f"cannot read certificates from {address.ca_file}: {error.strerror}") from None

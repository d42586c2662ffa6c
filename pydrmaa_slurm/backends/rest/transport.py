"""HTTP over TCP, TLS or a Unix socket, on kept-alive connections. It follows no redirect and uses no proxy."""

import socket
import ssl
from collections.abc import Mapping
from typing import NamedTuple

import urllib3
from urllib3.connection import HTTPConnection
from urllib3.exceptions import ConnectTimeoutError, HTTPError, NewConnectionError, ProtocolError

from ...errors import DrmCommunicationException, DrmsInitException
from ...forking import ForkSafe
from ..base import ReplyLost
from .address import Address

TIMEOUT = 60  # seconds; above Slurm's own timeouts, so that its message is the one that is seen
_CONNECT_TIMEOUT = 10
_KEPT_CONNECTIONS = 64


class Response(NamedTuple):
    status: int
    content: bytes


class _UnixConnection(HTTPConnection):
    def __init__(self, *, path: str, timeout: float, **_: object) -> None:
        super().__init__("localhost", timeout=timeout)
        self._path = path

    def _new_conn(self) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.settimeout(_CONNECT_TIMEOUT)
            connection.connect(self._path)
        except OSError as error:
            connection.close()
            raise NewConnectionError(self, str(error)) from error
        return connection


class _UnixPool(urllib3.HTTPConnectionPool):
    ConnectionCls = _UnixConnection


class Transport(ForkSafe):
    def __init__(self, address: Address) -> None:
        self._address = address
        self._tls = _tls_context(address) if address.scheme == "https" else None
        self._pool = self._new_pool()
        self._inherited: list[urllib3.HTTPConnectionPool] = []
        super().__init__()

    def after_fork(self) -> None:
        self._inherited.append(self._pool)  # never touched again: one of the parent's threads may hold its lock
        self._pool = self._new_pool()

    def close(self) -> None:
        pool, self._pool = self._pool, self._new_pool()  # a submission that is under way may yet need to look
        pool.close()

    def send(
        self, method: str, path: str, headers: Mapping[str, str], content: bytes | None, timeout: float | None
    ) -> Response:
        """Only a GET is sent twice, if the server has just closed the connection."""
        limits = urllib3.Timeout(connect=min(_CONNECT_TIMEOUT, timeout or TIMEOUT), read=timeout or TIMEOUT)
        repeatable = method == "GET"
        while True:
            try:
                response = self._pool.urlopen(
                    method, self._address.prefix + path, content, headers, False, False, False, limits
                )
                return Response(response.status, response.data)
            except HTTPError as error:
                if not (repeatable and isinstance(error, ProtocolError)):
                    raise self._failure(error) from None
                repeatable = False

    def _failure(self, error: HTTPError) -> DrmCommunicationException:
        cause = error.__cause__ or (error.args[-1] if error.args else error)
        if isinstance(cause, ssl.SSLCertVerificationError):
            return DrmCommunicationException(
                f"the certificate of {self._address} is not trusted: {cause.verify_message}."
                " For a private authority, add ?ca_file=PATH to the contact string"
            )
        if isinstance(error, ConnectTimeoutError):  # which a refused connection is too
            return DrmCommunicationException(f"cannot connect to slurmrestd at {self._address}: {cause}")
        # An OSError's words are the system's. Any other's may be the server's, which could repeat the token.
        words = cause if isinstance(cause, OSError) else type(cause).__name__
        return ReplyLost(f"no answer came from slurmrestd at {self._address}: {words}")

    def _new_pool(self) -> urllib3.HTTPConnectionPool:
        host, port = self._address.host, self._address.port
        if self._address.scheme == "unix":
            return _UnixPool("localhost", maxsize=_KEPT_CONNECTIONS, path=host)
        if self._tls:
            return urllib3.HTTPSConnectionPool(host, port, maxsize=_KEPT_CONNECTIONS, ssl_context=self._tls)
        return urllib3.HTTPConnectionPool(host, port, maxsize=_KEPT_CONNECTIONS)


def _tls_context(address: Address) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=address.ca_file)
    except OSError as error:
        raise DrmsInitException(f"cannot read certificates from {address.ca_file}: {error.strerror}") from None

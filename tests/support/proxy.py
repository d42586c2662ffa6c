"""An HTTP proxy on loopback in front of slurmrestd, to stage what it will not do on request."""

import http.client
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def real(self):
        """slurmrestd's status and content for this request."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.upstream)) as connection:
            connection.request(self.command, self.path.removeprefix("/prefix"), self.body or None, dict(self.headers))
            response = connection.getresponse()
            return response.status, response.read()

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.calls.append(call := (f"{self.command} {self.path}", self.client_address))
        fault = next((fault for part, fault in list(self.server.faults.items()) if part in call[0]), Exchange.real)
        if (answer := fault(self)) is None:
            self.close_connection = True
            return
        status, content, *headers = answer
        with suppress(OSError):
            self.send_response(status)
            for header in (("Content-Length", len(content)), *headers):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_DELETE = serve

    def log_message(self, *_):
        pass


class Proxy(ThreadingHTTPServer):
    """`faults` maps part of a request line to a function of the exchange: (status, content, *headers) or None."""

    def __init__(self, upstream, tls=None):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.upstream, self.calls, self.faults = upstream, [], {}
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def once(self, part, fault):
        self.faults[part] = lambda exchange: self.faults.pop(part) and fault(exchange)

    def count(self, part):
        return sum(part in line for line, _ in self.calls)

    def handle_error(self, *_):
        """Clients hang up on purpose."""

    def close(self):
        self.shutdown()
        self.server_close()

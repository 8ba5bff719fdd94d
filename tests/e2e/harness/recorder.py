"""A loopback HTTPS proxy that notes which request came on which connection."""

import contextlib
import http.client
import http.server
import json
import select
import ssl
import threading
import time
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

from .ports import free_port


@dataclass
class Request:
    connection: ssl.SSLSocket
    method: str
    path: str
    query: dict
    headers: dict
    body: dict
    answered: bool = False
    came_at: float = field(default_factory=time.monotonic)

    @property
    def route(self):
        return self.path.rpartition("/")[2]

    def is_awaited(self):
        """A client that waits for its reply sends nothing, so anything to read is its hang-up."""
        with contextlib.suppress(OSError, ValueError):
            watch = select.poll()
            watch.register(self.connection, select.POLLIN)
            return not self.answered and not watch.poll(0)
        return False


class Relay(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        with contextlib.suppress(OSError, http.client.HTTPException):
            super().handle()

    def relay(self):
        length = int(self.headers.get("Content-Length", 0))
        if len(body := self.rfile.read(length)) < length:
            raise ConnectionError
        target = urlsplit(self.path)
        request = Request(self.connection, self.command, target.path,
                          dict(parse_qsl(target.query)), dict(self.headers),
                          json.loads(body or "{}"))
        self.server.requests.append(request)
        self.server.before_passing(request)
        onward = http.client.HTTPConnection("127.0.0.1", self.server.target_port)
        with contextlib.closing(onward):
            onward.request(self.command, self.path, body or None, request.headers)
            reply = onward.getresponse()
            text = reply.read()
        request.answered = True
        self.wfile.write(b"HTTP/1.1 %d \r\nContent-Type: application/json\r\n"
                         b"Content-Length: %d\r\n\r\n%s" % (reply.status, len(text), text))

    do_GET = do_POST = relay


class Recorder(http.server.ThreadingHTTPServer):
    """In a `with`, passes JSON requests to a port that speaks plain HTTP, and lists them in
    `requests`. Each waits for `before_passing` to return, which may raise ConnectionError to
    drop it."""

    def __init__(self, target_port, pair, before_passing):
        self.target_port, self.before_passing, self.requests = target_port, before_passing, []
        self.port, self.ca_file = free_port(), pair.certificate
        self.url = f"https://127.0.0.1:{self.port}"
        super().__init__(("127.0.0.1", self.port), Relay)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(pair.certificate, pair.key)
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def open_connections(self):
        """The routes that each has carried."""
        routes = {}
        for request in list(self.requests):
            if request.connection.fileno() >= 0:
                routes.setdefault(request.connection, set()).add(request.route)
        return list(routes.values())

    def is_at_rest(self):
        """Whether a host has just two: one for heartbeats and renewals, and one for the rest."""
        kept = [routes & {"heartbeat", "lease"} for routes in self.open_connections()]
        return sorted(kept, key=len) == [set(), {"heartbeat", "lease"}]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

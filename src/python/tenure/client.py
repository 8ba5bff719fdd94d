"""Reaching a controller: settings, moving between URLs, and deciding what may be sent again.

Each request has a connection of its own. A kept one can turn out to be dead only after an exec has
been written to it, and nobody could then say whether the command ran.
"""

import os
import random
import re
import socket
import ssl
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import TypeVar
from urllib.parse import urlsplit

from .errors import ApiError, ConfigError, OutcomeUnknown, TenureError, Unreachable, api_error

DEFAULT_URL = "http://127.0.0.1:7420"
CONNECT_TIMEOUT_SECONDS = 5.0
FIRST_PAUSE_SECONDS = 0.05
LONGEST_PAUSE_SECONDS = 1.0
PASSING_CODES = ("store_unavailable", "overloaded")
PIECE_BYTES = 256 << 10
KEEPALIVE = {"TCP_KEEPIDLE": 20, "TCP_KEEPINTVL": 20, "TCP_KEEPCNT": 3}

T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    # Pieces are sent as they are made.
    body: bytes | Iterable[bytes] | None = None
    content_type: str = "application/json"
    accept: str = "application/json"
    # How long the controller may hold the request on purpose.
    held_seconds: float = 0
    # Whether two of these do no more than one.
    repeatable: bool = False
    byte_range: str | None = None


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes
    # Whether an earlier attempt reached a controller, so that this may answer a repeat.
    repeated: bool
    headers: Message


class Client:
    """Where the controllers are and how to talk to them. Safe to share between threads.

    `url`, `token` and `ca_file` default to TENURE_URL, TENURE_TOKEN and TENURE_CA_FILE.
    `timeout_seconds` bounds a controller's silence, and `retry_seconds` the time for which a
    repeatable request is tried again after its first failure.
    """

    def __init__(
        self,
        url: str | Sequence[str] | None = None,
        *,
        token: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        timeout_seconds: float = 30,
        retry_seconds: float = 10,
    ) -> None:
        self.urls = _checked_urls(url or os.environ.get("TENURE_URL") or DEFAULT_URL)
        self.timeout_seconds = timeout_seconds
        self.retry_seconds = retry_seconds
        self._token = _checked_token(os.environ.get("TENURE_TOKEN", "") if token is None else token)
        self._preferred = 0
        self._tls = None
        if any(urlsplit(each).scheme == "https" for each in self.urls):
            self._tls = _tls_context(ca_file or os.environ.get("TENURE_CA_FILE") or None)

    def fetch(self, request: Request) -> bytes:
        """The body of a successful reply."""
        return self.ask(request).body

    def ask(self, request: Request) -> Reply:
        """A successful reply, read whole."""
        def attempt(repeated: bool) -> Reply:
            with self.open(request) as response:
                return Reply(response.status, _read(response), repeated, response.headers)

        return self.repeating(request, attempt)

    def repeating(self, request: Request, attempt: Callable[[bool], T]) -> T:
        """The first attempt that succeeds. Only a repeatable request ever gets a second.

        Each is told whether an earlier one reached a controller.
        """
        failures: list[TenureError] = []
        for _ in self._attempts():
            try:
                return attempt(any(not isinstance(error, Unreachable) for error in failures))
            except TenureError as error:
                if not (request.repeatable and may_pass(error)):
                    raise
                failures.append(error)
        # A later refusal does not undo an earlier attempt that may have worked.
        unknown = [error for error in failures if isinstance(error, OutcomeUnknown)]
        raise (unknown or failures)[-1]

    @contextmanager
    def open(self, request: Request) -> Iterator[HTTPResponse]:
        """Sends the request once, and gives the unread body of a successful reply."""
        with self.exchange(request) as (_, response):
            yield response

    @contextmanager
    def exchange(self, request: Request) -> Iterator[tuple[socket.socket, HTTPResponse]]:
        """As `open`, with the socket that the body comes by."""
        with self.connection() as (url, connection):
            connected = connection.sock
            with self._send(connection, url, request) as response:
                if response.status >= 300:
                    raise refusal(response)
                yield connected, response

    def credentials(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._token}"} if self._token else {}

    @contextmanager
    def connection(self) -> Iterator[tuple[str, HTTPConnection]]:
        """A controller's URL and a connection to it. If it fails us, the next is preferred."""
        index, connection = self._connect()
        with closing(connection):
            try:
                yield self.urls[index], connection
            except TenureError as error:
                if may_pass(error):
                    self._preferred = (index + 1) % len(self.urls)
                raise

    def _attempts(self) -> Iterator[None]:
        """One turn for each controller at once, then turns with growing pauses."""
        yield
        deadline = time.monotonic() + self.retry_seconds
        for _ in self.urls[1:]:
            yield
        pause_seconds = FIRST_PAUSE_SECONDS
        while time.monotonic() + pause_seconds < deadline:
            time.sleep(pause_seconds * random.uniform(0.5, 1))
            pause_seconds = min(pause_seconds * 2, LONGEST_PAUSE_SECONDS)
            yield

    def _connect(self) -> tuple[int, HTTPConnection]:
        causes = []
        first = self._preferred
        timeout_seconds = min(CONNECT_TIMEOUT_SECONDS, self.timeout_seconds)
        for step in range(len(self.urls)):
            index = (first + step) % len(self.urls)
            url = urlsplit(self.urls[index])
            connection = (
                HTTPSConnection(url.netloc, timeout=timeout_seconds, context=self._tls)
                if url.scheme == "https"
                else HTTPConnection(url.netloc, timeout=timeout_seconds)
            )
            try:
                connection.connect()
            except OSError as error:
                connection.close()
                causes.append(f"{self.urls[index]}: {error}")
                continue
            self._preferred = index
            return index, connection
        raise Unreachable(
            f"cannot reach a controller ({'; '.join(causes)}); "
            "check TENURE_URL, and TENURE_CA_FILE if it has a private certificate"
        )

    def _send(self, connection: HTTPConnection, url: str, request: Request) -> HTTPResponse:
        headers = {**_headers(request), **self.credentials()}
        connection.sock.settimeout(self.timeout_seconds + request.held_seconds)
        target = urlsplit(url).path + request.path
        if _is_taken(lambda: connection.request(request.method, target, None, headers)):
            # A failure to make a piece is the caller's own, and leaves the body without its end.
            for piece in _framed(request.body):
                if not _is_taken(lambda: connection.send(piece)):
                    break
        with awaiting_answer():
            return connection.getresponse()


def _headers(request: Request) -> dict[str, str]:
    headers = {"Accept": request.accept}
    if request.byte_range:
        headers["Range"] = request.byte_range
    if request.body is not None:
        headers["Content-Type"] = request.content_type
        if isinstance(request.body, (bytes, bytearray, memoryview)):
            headers["Content-Length"] = str(memoryview(request.body).nbytes)
        else:
            headers["Transfer-Encoding"] = "chunked"
    return headers


def _framed(body: bytes | Iterable[bytes] | None) -> Iterator[bytes]:
    """In pieces even if it is all there, since a socket's timeout is for the whole of a send."""
    if isinstance(body, (bytes, bytearray, memoryview)):
        whole = memoryview(body).cast("B")
        for start in range(0, len(whole), PIECE_BYTES):
            yield bytes(whole[start:start + PIECE_BYTES])
    elif body is not None:
        for piece in filter(None, body):
            yield b"%x\r\n%b\r\n" % (len(piece), piece)
        yield b"0\r\n\r\n"


def _is_taken(send: Callable[[], None]) -> bool:
    """A server that refuses a body hangs up before its end; the reply says why."""
    with awaiting_answer(), suppress(ConnectionError, ssl.SSLEOFError):
        send()
        return True
    return False


def keep_alive(connected: socket.socket) -> None:
    """Has the kernel find out, in about 80 s, that a silent peer has gone."""
    connected.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in KEEPALIVE.items():
        if hasattr(socket, name):
            connected.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def refusal(response: HTTPResponse) -> ApiError:
    return api_error(response.status, _read(response), response.getheader("Retry-After", ""))


@contextmanager
def awaiting_answer() -> Iterator[None]:
    """Turns a network failure after a request was sent into OutcomeUnknown."""
    try:
        yield
    except (OSError, HTTPException) as error:
        raise OutcomeUnknown(
            f"the controller's answer was lost ({error}); the request may have taken effect"
        ) from error


def _read(response: HTTPResponse) -> bytes:
    with awaiting_answer():
        return response.read()


def may_pass(error: TenureError) -> bool:
    if isinstance(error, ApiError) and error.body.get("retryable") is False:
        return False
    if isinstance(error, (Unreachable, OutcomeUnknown)):
        return True
    return isinstance(error, ApiError) and error.code in PASSING_CODES


def _checked_urls(given: str | Sequence[str]) -> tuple[str, ...]:
    listed = given.split(",") if isinstance(given, str) else given
    urls = tuple(url.strip().rstrip("/") for url in listed if url.strip())
    for url in urls or ("",):
        if not _is_base_url(url):
            raise ConfigError(f"{url!r} is not a controller's URL; write it like {DEFAULT_URL}")
    return urls


def _is_base_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_address = bool((parts.hostname or "").encode("idna")) and parts.port != 0
    except ValueError:
        return False
    return has_address and parts.scheme in ("http", "https") and not re.search("[^!-~]|[@?#]", url)


def _checked_token(given: str) -> str:
    token = given.strip()
    if re.search("[^!-~]", token):
        raise ConfigError("the token has a space or a character that is not printable ASCII")
    return token


def _tls_context(ca_file: str | os.PathLike[str] | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise ConfigError(f"cannot read certificates from {ca_file}: {error}") from error

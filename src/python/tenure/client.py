"""Reaching a controller: settings, moving between URLs, and deciding what may be sent again.

Each request has a connection of its own. A kept one can turn out to be dead only after an exec has
been written to it, and nobody could then say whether the command ran.
"""

import os
import random
import re
import ssl
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from urllib.parse import urlsplit

from .errors import ApiError, ConfigError, OutcomeUnknown, TenureError, Unreachable, api_error

DEFAULT_URL = "http://127.0.0.1:7420"
CONNECT_TIMEOUT_SECONDS = 5.0
FIRST_PAUSE_SECONDS = 0.05
LONGEST_PAUSE_SECONDS = 1.0
PASSING_CODES = ("store_unavailable", "overloaded")


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    body: bytes | None = None
    content_type: str = "application/json"
    accept: str = "application/json"
    # How long the controller may hold the request on purpose.
    held_seconds: float = 0
    # Whether two of these do no more than one.
    repeatable: bool = False


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes
    # Whether an earlier attempt reached a controller, so that this may answer a repeat.
    repeated: bool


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
        """A successful reply. Only a repeatable request is ever sent twice."""
        failures: list[TenureError] = []
        for _ in self._attempts():
            try:
                with self.open(request) as response:
                    repeated = any(not isinstance(error, Unreachable) for error in failures)
                    return Reply(response.status, _read(response), repeated)
            except TenureError as error:
                if not (request.repeatable and _may_pass(error)):
                    raise
                failures.append(error)
        # A later refusal does not undo an earlier attempt that may have worked.
        unknown = [error for error in failures if isinstance(error, OutcomeUnknown)]
        raise (unknown or failures)[-1]

    @contextmanager
    def open(self, request: Request) -> Iterator[HTTPResponse]:
        """Sends the request once, and gives the unread body of a successful reply."""
        index, connection = self._connect()
        with closing(connection):
            try:
                with self._exchange(connection, self.urls[index], request) as response:
                    if response.status >= 300:
                        retry_after = response.getheader("Retry-After", "")
                        raise api_error(response.status, _read(response), retry_after)
                    yield response
            except TenureError as error:
                if _may_pass(error):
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

    def _exchange(self, connection: HTTPConnection, url: str, request: Request) -> HTTPResponse:
        headers = {"Accept": request.accept}
        if request.body is not None:
            headers["Content-Type"] = request.content_type
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        connection.sock.settimeout(self.timeout_seconds + request.held_seconds)
        with awaiting_answer():
            # A server that refuses a body hangs up before its end; the reply says why.
            with suppress(ConnectionError, ssl.SSLEOFError):
                target = urlsplit(url).path + request.path
                connection.request(request.method, target, request.body, headers)
            return connection.getresponse()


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


def _may_pass(error: TenureError) -> bool:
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

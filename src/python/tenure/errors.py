"""The exceptions, and which one an error reply becomes."""

import json
from typing import Any

from .results import ExecResult

EXCERPT_CHARS = 200


class TenureError(Exception):
    """The base of every exception here. A failed create names its id in `sandbox_id`."""

    sandbox_id: str | None = None


class ConfigError(TenureError):
    """A URL, token or CA file cannot be used, or an optional package is missing."""


class Unreachable(TenureError):
    """No controller took a connection, so nothing was sent."""


class OutcomeUnknown(TenureError):
    """The request was sent and its answer was lost: it may have taken effect."""


class StreamCut(OutcomeUnknown):
    """A stream stopped before its end. `code` is the controller's, if it could say why."""

    code: str | None = None


class Detached(TenureError):
    """The exec runs on, but this connection to it is over."""


class BadArchive(TenureError):
    """A downloaded tree is damaged, or would have reached outside its target."""


class CommandError(TenureError):
    """A command run with `check=True` did not exit with 0."""

    result: ExecResult


class NeverRan(TenureError):
    """A sandbox ended while it was waited for, before anything of it had run."""


class QueueTimeout(NeverRan):
    """A sandbox's time in the queue ran out. Its `info["refusal"]` says what it lacked."""


class ApiError(TenureError):
    """A refusal. `code` is None, and `body` empty, if the reply was not the controller's JSON.

    `retryable` says whether the same request is safe to send again later, and might then succeed.
    """

    status: int
    code: str | None
    body: dict[str, Any]
    retryable: bool
    retry_after_seconds: int | None


class AuthError(ApiError):
    """The token is missing or unknown, or has the wrong role."""


class NotFound(ApiError):
    """No such sandbox, exec or file."""


class Unsupported(ApiError):
    """The controller or the sandbox's host lacks what the call needs. Nothing changed."""


class NoEligibleHost(ApiError):
    """No host can take the sandbox now. `body["excluded"]` counts the reasons.

    `retryable` is False when no host has the template, which waiting alone does not change.
    """


class QuotaExceeded(ApiError):
    """`project` has `used` so much of its `quota` for `limit` that what is `needed` does not fit.

    `retryable` is False when the request alone is over the quota.
    """

    project: str
    limit: str
    quota: float
    used: float
    needed: float


class ReportedQueueTimeout(ApiError, QueueTimeout):
    """A create was repeated after its time in the queue had run out."""


class NotConfirmed(ApiError):
    """A new lifetime is recorded, but the host has not confirmed it and may keep to the old one."""


class ReportedOutcomeUnknown(ApiError, OutcomeUnknown):
    """The controller, or a proxy before it, says that it lost the answer."""


_BY_CODE: dict[str, type[ApiError]] = {
    "no_eligible_host": NoEligibleHost,
    "quota_exceeded": QuotaExceeded,
    "queue_timeout": ReportedQueueTimeout,
    "not_confirmed": NotConfirmed,
    "outcome_unknown": ReportedOutcomeUnknown,
    "unsupported": Unsupported,
    "method_not_allowed": Unsupported,
}
_BY_STATUS: dict[int, type[ApiError]] = {401: AuthError, 403: AuthError, 404: NotFound}


def excerpt(content: bytes) -> str:
    """The start of a reply that is not ours, on one line."""
    return " ".join(content.decode(errors="replace").split())[:EXCERPT_CHARS]


def json_object(content: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(content)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def unsupported(option: str) -> ApiError:
    """For a reply that shows that an option was passed over."""
    words = f"{option} needs a stream, which this controller or the sandbox's host did not give"
    return api_error(409, json.dumps({"error": words, "code": "unsupported"}).encode(), "")


def api_error(status: int, content: bytes, retry_after: str) -> ApiError:
    body = json_object(content) or {}
    code = body.get("code")
    kind = _BY_STATUS.get(status, ApiError)
    if isinstance(code, str) and "error" in body:
        # A controller too old to have a route answers with the code of a missing file.
        if code == "not_found" and str(body["error"]).startswith("there is no route "):
            kind = Unsupported
        error = _BY_CODE.get(code, kind)(f"{body['error']} ({status} {code})")
    else:
        body, code = {}, None
        if status >= 500:
            kind = ReportedOutcomeUnknown
        error = kind(f"HTTP {status}: {excerpt(content) or 'the reply is empty'}")
    error.status = status
    error.code = code
    error.body = body
    if isinstance(error, QuotaExceeded):
        for member in "project", "limit", "quota", "used", "needed":
            setattr(error, member, body.get(member))
    passing = status == 503 and not isinstance(error, OutcomeUnknown)
    error.retryable = bool(body.get("retryable", passing))
    error.retry_after_seconds = int(retry_after) if retry_after.isdecimal() else None
    return error

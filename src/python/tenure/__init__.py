"""Create sandboxes on a Tenure fleet and run commands in them."""

from .client import Client
from .errors import (
    ApiError,
    AuthError,
    CommandError,
    ConfigError,
    NoEligibleHost,
    NotConfirmed,
    NotFound,
    OutcomeUnknown,
    TenureError,
    Unreachable,
)
from .results import ExecResult, Lifecycle
from .sandbox import Sandbox

__all__ = [
    "ApiError",
    "AuthError",
    "Client",
    "CommandError",
    "ConfigError",
    "ExecResult",
    "Lifecycle",
    "NoEligibleHost",
    "NotConfirmed",
    "NotFound",
    "OutcomeUnknown",
    "Sandbox",
    "TenureError",
    "Unreachable",
]

"""Create sandboxes on a Tenure fleet and run commands in them."""

from .client import Client
from .errors import (
    ApiError,
    AuthError,
    CommandError,
    ConfigError,
    NoEligibleHost,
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
    "NotFound",
    "OutcomeUnknown",
    "Sandbox",
    "TenureError",
    "Unreachable",
]

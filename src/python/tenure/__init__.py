"""Create sandboxes on a Tenure fleet and work in them."""

from .client import Client
from .endpoints import Endpoint, list_endpoints, watch_endpoints
from .errors import (
    ApiError,
    AuthError,
    BadArchive,
    CommandError,
    ConfigError,
    Detached,
    NoEligibleHost,
    NotConfirmed,
    NotFound,
    OutcomeUnknown,
    StreamCut,
    TenureError,
    Unreachable,
    Unsupported,
)
from .execs import Exec, Process
from .hosts import clear_fence_target, set_fence_target
from .logs import Log
from .ports import Connection, Forward
from .results import ExecResult, Exit, FileInfo, Lifecycle, Output, RecentOutput, Stats
from .sandbox import Sandbox

__all__ = [
    "ApiError",
    "AuthError",
    "BadArchive",
    "Client",
    "CommandError",
    "ConfigError",
    "Connection",
    "Detached",
    "Endpoint",
    "Exec",
    "ExecResult",
    "Exit",
    "FileInfo",
    "Forward",
    "Lifecycle",
    "Log",
    "NoEligibleHost",
    "NotConfirmed",
    "NotFound",
    "OutcomeUnknown",
    "Output",
    "Process",
    "RecentOutput",
    "Sandbox",
    "Stats",
    "StreamCut",
    "TenureError",
    "Unreachable",
    "Unsupported",
    "clear_fence_target",
    "list_endpoints",
    "set_fence_target",
    "watch_endpoints",
]

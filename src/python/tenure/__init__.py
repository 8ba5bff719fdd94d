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
    NeverRan,
    NoEligibleHost,
    NotConfirmed,
    NotFound,
    OutcomeUnknown,
    QueueTimeout,
    QuotaExceeded,
    StreamCut,
    TenureError,
    Unreachable,
    Unsupported,
)
from .execs import Exec, Process
from .history import Event, list_events
from .hosts import clear_fence_target, set_fence_target
from .logs import Log
from .ports import Connection, Forward
from .projects import Project, ProjectUse, Usage, usage
from .restores import (
    Adoption,
    Orphan,
    RefusedHost,
    RestoreCheck,
    adopt,
    after_restore,
    list_orphans,
    list_refused_hosts,
    revoke_all_tokens,
)
from .results import ExecResult, Exit, FileInfo, Lifecycle, Output, QueuePlace, RecentOutput, Stats
from .sandbox import Sandbox
from .timing import Timing
from .tokens import NewToken, create_token, revoke_token

__all__ = [
    "Adoption",
    "ApiError",
    "AuthError",
    "BadArchive",
    "Client",
    "CommandError",
    "ConfigError",
    "Connection",
    "Detached",
    "Endpoint",
    "Event",
    "Exec",
    "ExecResult",
    "Exit",
    "FileInfo",
    "Forward",
    "Lifecycle",
    "Log",
    "NeverRan",
    "NewToken",
    "NoEligibleHost",
    "NotConfirmed",
    "NotFound",
    "Orphan",
    "OutcomeUnknown",
    "Output",
    "Process",
    "Project",
    "ProjectUse",
    "QueuePlace",
    "QueueTimeout",
    "QuotaExceeded",
    "RecentOutput",
    "RefusedHost",
    "RestoreCheck",
    "Sandbox",
    "Stats",
    "StreamCut",
    "TenureError",
    "Timing",
    "Unreachable",
    "Unsupported",
    "Usage",
    "adopt",
    "after_restore",
    "clear_fence_target",
    "create_token",
    "list_endpoints",
    "list_events",
    "list_orphans",
    "list_refused_hosts",
    "revoke_all_tokens",
    "revoke_token",
    "set_fence_target",
    "usage",
    "watch_endpoints",
]

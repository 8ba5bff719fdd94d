"""What calls on a sandbox return."""

from dataclasses import dataclass
from typing import Any, Literal


class _Printed:
    """Both streams of a command, as text."""

    stdout_bytes: bytes
    stderr_bytes: bytes

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")


@dataclass(frozen=True)
class ExecResult(_Printed):
    """How a command ended. Signal N gives an exit code of 128 + N."""

    exit_code: int
    stdout_bytes: bytes
    stderr_bytes: bytes
    duration_ms: int
    timed_out: bool
    truncated: bool


@dataclass(frozen=True)
class Exit:
    """An exit of a main process that called for a restart. `at` is in RFC 3339."""

    exit_code: int | None
    reason: Literal["exited", "out_of_memory"] | None
    at: str


@dataclass(frozen=True)
class Output:
    """A piece of a process's output, which may end inside a line or a character."""

    stream: Literal["stdout", "stderr"]
    data: bytes


@dataclass(frozen=True)
class RecentOutput(_Printed):
    """What a sandbox has kept of an exec's output. `truncated` if there was more before it."""

    stdout_bytes: bytes
    stderr_bytes: bytes
    truncated: bool


@dataclass(frozen=True)
class FileInfo:
    """A symbolic link is described by what it leads to, and has its own text in `link`."""

    name: str
    path: str
    is_dir: bool
    size: int
    mode: int
    mtime: int
    link: str | None


@dataclass(frozen=True)
class Stats:
    """What a sandbox is using. `cpu_used` is in cores, over a quarter of a second."""

    cpu_used: float
    cpu_seconds: float
    memory_mb_used: float
    disk_mb_used: float
    processes: int


@dataclass(frozen=True)
class Lifecycle:
    """How long a sandbox may live. The TTL counts from its start; None means no limit."""

    ttl_seconds: float | None
    persistent: bool
    expires_at: str | None


@dataclass(frozen=True)
class QueuePlace:
    """Where a sandbox stands among the `waiting` ones of its project, counting from 1.

    `waits_for` is the error that it would get now, with its `code` and its words in `error`.
    """

    place: int
    waiting: int
    projects_ahead: int
    waits_for: dict[str, Any]
    kept_on: str | None
    seconds_left: float | None

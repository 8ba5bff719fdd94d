"""What calls on a sandbox return."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ExecResult:
    """How a command ended. Signal N gives an exit code of 128 + N."""

    exit_code: int
    stdout_bytes: bytes
    stderr_bytes: bytes
    duration_ms: int
    timed_out: bool
    truncated: bool

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")


@dataclass(frozen=True)
class Lifecycle:
    """How long a sandbox may live. The TTL counts from its start; None means no limit."""

    ttl_seconds: float | None
    persistent: bool
    expires_at: str | None

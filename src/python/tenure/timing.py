"""The fleet's timers. Reading them needs a `read-only` token, and changing them an `operator`'s."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from .client import Client, Request
from .fields import json_body, parsed

TIMING = "/v1/timing"


@dataclass(frozen=True)
class Timing:
    """The timers as they were read, in seconds."""

    renew_interval: float
    lease_ttl: float
    stale_after: float
    reclaim_grace: float
    detection_window: float
    set_by: Literal["flags", "operator"]
    held_stale_after: float | None
    """A longer threshold that still holds after a change."""
    disagreeing: int
    """How many live controllers were started with other flags."""

    @staticmethod
    def get(*, client: Client | None = None) -> Timing:
        return _ask(client, Request("GET", TIMING, repeatable=True))

    @staticmethod
    def update(
        *,
        renew_interval: float | None = None,
        lease_ttl: float | None = None,
        stale_after: float | None = None,
        reclaim_grace: float | None = None,
        reason: str | None = None,
        client: Client | None = None,
    ) -> Timing:
        """Changes those that are given. From then on the controllers' flags are ignored."""
        body = json_body(
            renew_interval_ms=_ms(renew_interval), lease_ttl_ms=_ms(lease_ttl),
            stale_after_ms=_ms(stale_after), reclaim_grace_ms=_ms(reclaim_grace), reason=reason,
        )
        return _ask(client, Request("PATCH", TIMING, body, repeatable=True))


def _ms(seconds: float | None) -> int | None:
    return None if seconds is None else round(seconds * 1000)


def _ask(client: Client | None, request: Request) -> Timing:
    info = parsed((client or Client()).fetch(request), "set_by")
    return Timing(
        renew_interval=info["renew_interval_ms"] / 1000,
        lease_ttl=info["lease_ttl_ms"] / 1000,
        stale_after=info["stale_after_ms"] / 1000,
        reclaim_grace=info["reclaim_grace_ms"] / 1000,
        detection_window=info["detection_window_ms"] / 1000,
        set_by=info["set_by"],
        held_stale_after=info["held"]["stale_after_ms"] / 1000 if "held" in info else None,
        disagreeing=len(info["disagreeing"]),
    )

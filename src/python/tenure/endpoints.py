"""Finding the sandboxes that accept connections, and following that list as it changes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from .client import Client, Request
from .fields import parsed, with_query

WAIT_SECONDS = 25


@dataclass(frozen=True)
class Endpoint:
    """`port` is inside the sandbox `id`, and is reached at `address`, which is HOST:PORT."""

    id: str
    group: str | None
    port: int
    address: str
    fencing_token: int

    @classmethod
    def of(cls, item: Mapping[str, Any]) -> Endpoint:
        return cls(item["id"], item.get("group"), item["port"], item["address"],
                   item["fencing_token"])


def list_endpoints(
    group: str | None = None, *, port: int | None = None, project: str | None = None,
    client: Client | None = None,
) -> list[Endpoint]:
    """Those of one group, or of the whole project."""
    return next(watch_endpoints(group, port=port, project=project, client=client))


def watch_endpoints(
    group: str | None = None, *, port: int | None = None, project: str | None = None,
    client: Client | None = None,
) -> Iterator[list[Endpoint]]:
    """The list as it is, and then again at each change.

    An outage raises an error, and never gives an empty list: keep the last one, and watch again.
    """
    client = client or Client()
    cursor = None
    while True:
        path = with_query("/v1/endpoints", group=group, port=port, project=project, after=cursor,
                          wait=f"{WAIT_SECONDS}s")
        request = Request("GET", path, repeatable=True, held_seconds=WAIT_SECONDS if cursor else 0)
        listing = parsed(client.fetch(request), "cursor")
        if listing["cursor"] != cursor:
            yield [Endpoint.of(item) for item in listing["items"]]
        cursor = listing["cursor"]

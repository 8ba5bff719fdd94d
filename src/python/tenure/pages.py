"""Following the pages of a listing."""

from collections.abc import Iterator
from typing import Any

from .client import Client, Request
from .fields import parsed, with_query


def all_items(client: Client, route: str, **query: str | int | None) -> Iterator[dict[str, Any]]:
    """The cursor of the events is never null: it stands still once there are no more."""
    while True:
        request = Request("GET", with_query(route, **query), repeatable=True)
        page = parsed(client.fetch(request), "items")
        yield from page["items"]
        if page.get("next") in (None, query.get("after")) or query.get("last") is not None:
            return
        query["after"] = page["next"]

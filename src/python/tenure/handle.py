"""What every family of calls on a sandbox has in common. `Sandbox` joins the families."""

from typing import Any

from .client import Client, Request
from .fields import parsed, with_query

# The controller's defaults: the longest that it holds each kind of request.
CREATE_SECONDS = 25
COMMAND_SECONDS = 60
HOST_ANSWER_SECONDS = 25


class Handle:
    """Something that has a path on a controller."""

    def __init__(self, client: Client, path: str) -> None:
        self._client = client
        self._path = path

    def _ask_host(self, route: str, expected_field: str, **query: str) -> dict[str, Any]:
        """A question that changes nothing, and that the sandbox's host answers."""
        request = Request(
            "GET", with_query(self._path + route, **query),
            held_seconds=HOST_ANSWER_SECONDS, repeatable=True,
        )
        return parsed(self._client.fetch(request), expected_field)

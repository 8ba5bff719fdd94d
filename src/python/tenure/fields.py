"""Writing a request's fields, and reading a reply's."""

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode

from .errors import TenureError, excerpt, json_object


def given(**fields: Any) -> dict[str, Any]:
    """The fields that are not None. An older controller refuses any that it does not know."""
    return {name: value for name, value in fields.items() if value is not None}


def json_body(**fields: Any) -> bytes:
    plain = {
        name: dict(value) if isinstance(value, Mapping) else value
        for name, value in given(**fields).items()
    }
    return json.dumps(plain, allow_nan=False).encode()


def with_query(route: str, /, **fields: str | int | None) -> str:
    query = urlencode({
        name: json.dumps(value) if isinstance(value, bool) else value
        for name, value in given(**fields).items()
    }, quote_via=quote)
    return f"{route}?{query}" if query else route


def as_bytes(content: bytes | str) -> bytes:
    return content.encode() if isinstance(content, str) else content


def parsed(content: bytes, expected_field: str) -> dict[str, Any]:
    reply = json_object(content)
    if reply is None or expected_field not in reply:
        raise TenureError(f"this is not a controller's reply; check TENURE_URL: {excerpt(content)}")
    return reply

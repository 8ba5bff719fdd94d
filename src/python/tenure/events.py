"""Reading server-sent events as they arrive."""

from collections.abc import Iterator
from http.client import HTTPResponse

from .client import awaiting_answer


def read_events(response: HTTPResponse) -> Iterator[tuple[str, bytes]]:
    """Each whole event's name and data. One that the stream's end cuts short is dropped."""
    name = ""
    data: list[bytes] = []
    with awaiting_answer():
        for line in response:
            field, _, value = line.rstrip(b"\r\n").partition(b":")
            if field == b"event":
                name = value.strip().decode(errors="replace")
            elif field == b"data":
                data.append(value)
            elif not line.strip():
                if data:
                    yield name, b"\n".join(data)
                name, data = "", []

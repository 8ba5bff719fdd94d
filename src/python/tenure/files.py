"""Files and directories in a sandbox. Only `read_file` holds a whole file in memory."""

import io
import os
from collections.abc import Iterable
from contextlib import closing
from http import HTTPStatus
from typing import Any, Protocol, runtime_checkable

from .body import Body
from .client import PIECE_BYTES, Request
from .errors import NotFound, unsupported
from .fields import as_bytes, with_query
from .handle import COMMAND_SECONDS, Handle
from .packing import pack
from .results import FileInfo
from .unpacking import save_file, unpack

LocalPath = str | os.PathLike[str]
BYTES = "application/octet-stream"


@runtime_checkable
class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class FileCalls(Handle):
    def write_file(
        self, path: str, content: bytes | str | Readable, *, mode: int | None = None
    ) -> None:
        """Writes bytes, text, or the rest of an open binary file, and makes missing directories.

        Without `mode`, a file keeps its own, and a new one has 0o644.
        """
        octal = None if mode is None else f"{mode:o}"
        if isinstance(content, Readable):
            self._put(path, _pieces(content), mode=octal)
        else:
            self._put(path, as_bytes(content), mode=octal)

    def read_file(self, path: str, *, offset: int = 0, length: int | None = None) -> bytes:
        """The file, or up to `length` bytes of it. A negative offset counts from the end."""
        request = self._get(path, _byte_range(offset, length))
        reply = self._client.ask(request)
        _check_range(request, reply.status)
        return reply.body

    def open_file(
        self, path: str, *, offset: int = 0, length: int | None = None
    ) -> io.BufferedReader:
        """The same bytes as `read_file`, as a binary file that reads them as they arrive."""
        request = self._get(path, _byte_range(offset, length))
        body = Body(self._client, request)
        try:
            _check_range(request, body.status)
        except BaseException:
            body.close()
            raise
        return io.BufferedReader(body, PIECE_BYTES)

    def upload_file(self, local: LocalPath, path: str) -> None:
        """Copies a file in, with its permissions."""
        with open(local, "rb") as file:
            self.write_file(path, file, mode=os.fstat(file.fileno()).st_mode & 0o777)

    def download_file(self, path: str, local: LocalPath) -> None:
        """Copies a file out, with its permissions. `local` changes only once all of it has come."""
        with Body(self._client, self._get(path)) as body:
            save_file(local, iter(body.piece, b""), int(body.headers.get("Tenure-Mode", "644"), 8))

    def upload_tree(self, local: LocalPath, path: str) -> None:
        """Copies a directory's contents into `path`. Links are copied as links."""
        os.scandir(local).close()  # so that a mistake in it makes nothing in the sandbox
        with closing(pack(os.fspath(local))) as archive:
            self._put(path, archive, format="tar")

    def download_tree(self, path: str, local: LocalPath) -> None:
        """Copies a directory's contents into `local`, and writes nowhere else."""
        with Body(self._client, self._get(path, format="tar")) as body:
            unpack(body.piece, local)

    def stat(self, path: str) -> FileInfo:
        return _file_info(self._ask_host("/fs/stat", "is_dir", path=path))

    def exists(self, path: str) -> bool:
        try:
            self.stat(path)
        except NotFound as error:
            if error.code != "not_found":
                raise
            return False
        return True

    def list_dir(self, path: str = ".") -> list[FileInfo]:
        """What is in a directory, by name."""
        listing = self._ask_host("/fs/dir", "entries", path=path)
        return [_file_info(entry) for entry in listing["entries"]]

    def remove(self, path: str, *, recursive: bool = False) -> None:
        """Removes a file, a link or an empty directory; with `recursive`, a whole tree."""
        target = with_query(f"{self._path}/fs", path=path, recursive=recursive or None)
        self._client.fetch(Request("DELETE", target, held_seconds=COMMAND_SECONDS))

    def _put(self, path: str, body: bytes | Iterable[bytes], **query: str | None) -> None:
        # Not repeatable: a copy that arrived late could undo the caller's next write.
        self._client.fetch(Request(
            "PUT", with_query(f"{self._path}/fs", path=path, **query), body,
            content_type=BYTES, held_seconds=COMMAND_SECONDS,
        ))

    def _get(self, path: str, byte_range: str | None = None, **query: str) -> Request:
        return Request(
            "GET", with_query(f"{self._path}/fs", path=path, **query),
            accept=BYTES, byte_range=byte_range, held_seconds=COMMAND_SECONDS, repeatable=True,
        )


def _pieces(file: Readable) -> Iterable[bytes]:
    while piece := file.read(PIECE_BYTES):
        yield as_bytes(piece)


def _byte_range(offset: int, length: int | None) -> str | None:
    if length is None:
        return None if offset == 0 else f"bytes={offset}" if offset < 0 else f"bytes={offset}-"
    if length < 1 or offset < 0:
        raise ValueError("length must be at least 1, and cannot go with a negative offset")
    return f"bytes={offset}-{offset + length - 1}"


def _check_range(request: Request, status: int) -> None:
    if request.byte_range and status != HTTPStatus.PARTIAL_CONTENT:
        raise unsupported("a range of this file (offset, length)")


def _file_info(entry: dict[str, Any]) -> FileInfo:
    return FileInfo(
        entry["name"], entry["path"], entry["is_dir"], entry["size"], int(entry["mode"], 8),
        entry["mtime"], entry.get("link"),
    )

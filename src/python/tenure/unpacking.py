"""Putting what a sandbox sent onto the local disk.

The archive is made inside the sandbox, so nothing in it is trusted. tarfile only reads it here:
its own extraction follows links, and the filters that curb that are missing from Debian 12's
Python. Instead each directory on a member's path is opened from the one above, never through a
link, and a file is written under a name of its own and then renamed. So nothing outside the target
is reached, not even by a link that was there before, and no file is ever seen half written.
"""

import errno
import os
import secrets
import stat
import tarfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, Any, cast

from .errors import BadArchive

READ_BYTES = 64 << 10
HEADERS_MAX_BYTES = 1 << 20
MTIME_MAX = 1 << 40


def save_file(path: str | os.PathLike[str], pieces: Iterable[bytes], mode: int) -> None:
    """Makes or replaces a regular file. The caller chose this path, so its links are followed."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise FileExistsError(errno.EEXIST, "Not a regular file", os.fspath(path))
    directory, name = os.path.split(os.path.realpath(path))
    with _opened(directory) as parent, _replacing(parent, name) as draft:
        _write(parent, draft, pieces, mode)


def unpack(read: Callable[[int], bytes], target: str | os.PathLike[str]) -> None:
    """Makes the archive's files, directories and links in `target`, as far as the umask allows.

    After a failure, the files that had come whole stay.
    """
    os.makedirs(target, exist_ok=True)
    source = _Source(read)
    directories = []
    with _opened(target) as top, _as_bad_archive():
        archive = tarfile.open(
            fileobj=cast(IO[bytes], source), mode="r|", bufsize=READ_BYTES, tarinfo=_Member
        )
        while member := archive.next():
            cast(Any, archive).members.clear()  # or it would keep every header
            source.allowance = member.size + HEADERS_MAX_BYTES
            names = _checked_names(member)
            if member.isdir() and names:
                _make_directory(top, names, member.mode)
                directories.append((names, member.mode, member.mtime))
            elif not member.isdir():
                _make_file(top, names, member, archive)
            source.allowance = HEADERS_MAX_BYTES
        while source.read(READ_BYTES):
            continue  # only the stream's own end shows that the sender finished
        for names, mode, mtime in sorted(directories, reverse=True):
            _finish_directory(top, names, mode, mtime)


# Reading


class _Source:
    """tarfile reads a long name whole, whatever size it claims, so headers get an allowance."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self.allowance = HEADERS_MAX_BYTES
        self._read = read

    def read(self, size: int) -> bytes:
        piece = self._read(size)
        self.allowance -= len(piece)
        if self.allowance < 0:
            raise BadArchive("the archive has over 1 MiB in one place that is no file's contents")
        return piece


class _Member(tarfile.TarInfo):
    """tarfile takes a damaged or missing header for the archive's end. This tells them apart."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError(str(error)) from error


@contextmanager
def _as_bad_archive() -> Iterator[None]:
    try:
        yield
    except (tarfile.TarError, ValueError, IndexError, RecursionError) as error:
        raise BadArchive(f"the archive is damaged: {error}") from error


def _checked_names(member: tarfile.TarInfo) -> list[str]:
    names = [name for name in member.name.split("/") if name not in ("", ".")]
    if member.name.startswith("/") or ".." in names or not (names or member.isdir()):
        raise BadArchive(f"the archive's {member.name!r} is not inside the target")
    is_plain = member.isreg() and member.sparse is None and member.size >= 0
    if not (is_plain or member.size == 0 and (member.isdir() or member.issym())):
        raise BadArchive(f"the archive's {member.name!r} is no file, directory or symbolic link")
    if not abs(member.mtime) < MTIME_MAX:
        raise BadArchive(f"the archive's {member.name!r} has an impossible time")
    return names


# Writing


@contextmanager
def _opened(directory: str | os.PathLike[str]) -> Iterator[int]:
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _entered(top: int, names: list[str]) -> Iterator[int]:
    """The directory at that path below `top`, made if it is missing."""
    current = os.dup(top)
    try:
        for depth, name in enumerate(names, 1):
            with suppress(FileExistsError):
                os.mkdir(name, dir_fd=current)
            try:
                below = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=current)
            except OSError as error:
                if error.errno not in (errno.ELOOP, errno.ENOTDIR):
                    raise
                path = "/".join(names[:depth])
                raise BadArchive(f"{path!r} must be a directory, but is a link or a file") from None
            os.close(current)
            current = below
        yield current
    finally:
        os.close(current)


@contextmanager
def _replacing(parent: int, name: str) -> Iterator[str]:
    """A name for a draft, which takes the real one if all goes well and is otherwise removed."""
    draft = f".tenure-{secrets.token_hex(8)}"
    try:
        yield draft
        os.replace(draft, name, src_dir_fd=parent, dst_dir_fd=parent)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft, dir_fd=parent)
        raise


def _write(parent: int, name: str, pieces: Iterable[bytes], mode: int) -> None:
    with open(name, "xb", opener=partial(os.open, mode=mode & 0o777, dir_fd=parent)) as file:
        file.writelines(pieces)


def _make_file(
    top: int, names: list[str], member: tarfile.TarInfo, archive: tarfile.TarFile
) -> None:
    with _entered(top, names[:-1]) as parent, _replacing(parent, names[-1]) as draft:
        if member.issym():
            os.symlink(member.linkname, draft, dir_fd=parent)
        else:
            contents = cast(IO[bytes], archive.extractfile(member))
            _write(parent, draft, iter(partial(contents.read, READ_BYTES), b""), member.mode)
        os.utime(draft, (member.mtime, member.mtime), dir_fd=parent, follow_symlinks=False)


def _make_directory(top: int, names: list[str], mode: int) -> None:
    """It stays open to its owner until all that goes in it has come."""
    with _entered(top, names[:-1]) as parent, suppress(FileExistsError):
        os.mkdir(names[-1], mode & 0o777 | stat.S_IRWXU, dir_fd=parent)
    with _entered(top, names) as directory:
        os.chmod(directory, stat.S_IMODE(os.stat(directory).st_mode) | stat.S_IRWXU)


def _finish_directory(top: int, names: list[str], mode: int, mtime: float) -> None:
    with _entered(top, names) as directory:
        os.utime(directory, (mtime, mtime))
        os.chmod(directory, stat.S_IMODE(os.stat(directory).st_mode) & (mode | ~stat.S_IRWXU))

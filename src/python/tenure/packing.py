"""A local directory as a tar archive, made a piece at a time as the upload asks for more."""

import os
import stat
import tarfile
from collections.abc import Generator, Iterator

from .client import PIECE_BYTES

KINDS = {
    stat.S_IFREG: tarfile.REGTYPE, stat.S_IFDIR: tarfile.DIRTYPE, stat.S_IFLNK: tarfile.SYMTYPE,
}


def pack(directory: str) -> Generator[bytes, None, None]:
    """Its files, directories and links. Sockets, pipes and devices are left out."""
    gathered = bytearray()
    for piece in _members(directory):
        gathered += piece
        if len(gathered) >= PIECE_BYTES:
            yield bytes(gathered)
            gathered.clear()
    yield bytes(gathered) + bytes(2 * tarfile.BLOCKSIZE)


def _members(top: str) -> Iterator[bytes]:
    waiting = [""]
    while waiting:
        directory = waiting.pop()
        for entry in sorted(os.listdir(os.path.join(top, directory))):
            name = directory + entry
            path = os.path.join(top, name)
            status = os.lstat(path)
            if stat.S_IFMT(status.st_mode) in KINDS:
                yield _header(name, path, status)
            if stat.S_ISREG(status.st_mode):
                yield from _contents(path, status.st_size)
            elif stat.S_ISDIR(status.st_mode):
                waiting.append(name + "/")


def _header(name: str, path: str, status: os.stat_result) -> bytes:
    member = tarfile.TarInfo(name)
    member.type = KINDS[stat.S_IFMT(status.st_mode)]
    member.mode = status.st_mode & 0o777
    member.mtime = max(int(status.st_mtime), 0)
    member.size = status.st_size if member.isreg() else 0
    member.linkname = os.readlink(path) if member.issym() else ""
    # GNU's format has names of any length, and takes them as the bytes that they are.
    return member.tobuf(tarfile.GNU_FORMAT)


def _contents(path: str, size: int) -> Iterator[bytes]:
    owed = size
    with open(path, "rb") as file:
        while owed:
            piece = file.read(min(owed, PIECE_BYTES))
            if not piece:
                raise OSError(f"{path} became shorter while it was read")
            owed -= len(piece)
            yield piece
    yield bytes(-size % tarfile.BLOCKSIZE)

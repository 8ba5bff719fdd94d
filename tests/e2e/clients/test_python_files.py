"""The Python package's files and trees: with a real sandbox, and with archives that lie."""

import hashlib
import io
import os
import random
import stat
import subprocess
import sys
import tarfile
import threading
import tracemalloc
from http.server import BaseHTTPRequestHandler, HTTPServer
from tarfile import CHRTYPE, DIRTYPE, GNUTYPE_LONGNAME, LNKTYPE, REGTYPE, SYMTYPE

import pytest
import tenure
from harness import wait_for
from tenure import Client, Sandbox

MIB = 1 << 20


@pytest.fixture(autouse=True)
def usual_umask(cleanup):
    cleanup.callback(os.umask, os.umask(0o022))


@pytest.fixture
def sandbox(steady, start_agent):
    start_agent(steady)
    return Sandbox.create(client=Client(steady.url, token=""))


@pytest.fixture
def answering(cleanup):
    """answering(body, missing=) gives a Sandbox whose every download is that body."""
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.connection.sendall(server.reply)

    server = cleanup.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    cleanup.callback(server.shutdown)

    def answer(body, missing=0):
        server.reply = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (len(body) + missing)
        server.reply += body
        return Sandbox({"id": "box"}, Client(f"http://127.0.0.1:{server.server_port}"))
    return answer


def member(name, kind=REGTYPE, link="", data=b"", mode=0o644):
    header = tarfile.TarInfo(str(name))
    header.type, header.linkname, header.size, header.mode = kind, str(link), len(data), mode
    return header.tobuf(tarfile.GNU_FORMAT) + data + bytes(-len(data) % 512)


def archive(*members):
    return b"".join(members) + bytes(1024)


def described(top):
    def describe(path, status):
        contents = os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes()
        return contents, status.st_mode, path.is_symlink() or int(status.st_mtime)

    return {path.relative_to(top): describe(path, path.lstat()) for path in top.rglob("*")}


@pytest.mark.slow
def test_a_large_file_and_tree_move_in_constant_memory(sandbox, tmp_path):
    (tmp_path / "in").mkdir()
    data = random.Random(1).randbytes(MIB) * 40
    (tmp_path / "in/big").write_bytes(data)
    (tmp_path / "in/big").chmod(0o750)
    tracemalloc.start()
    try:
        sandbox.upload_file(tmp_path / "in/big", "big")
        sandbox.download_file("big", tmp_path / "big")
        sandbox.upload_tree(tmp_path / "in", "tree")
        sandbox.download_tree("tree", tmp_path / "out")
        with sandbox.open_file("big") as file:
            digest = hashlib.file_digest(file, "md5").digest()
        assert tracemalloc.get_traced_memory()[1] < 4 * MIB
    finally:
        tracemalloc.stop()
    assert digest == hashlib.md5(data).digest()
    for copy in tmp_path / "big", tmp_path / "out/big":
        assert (copy.read_bytes() == data, stat.S_IMODE(copy.stat().st_mode)) == (True, 0o750)
    sandbox.write_file("whole", data)
    assert sandbox.read_file("whole") == data


def test_files_are_read_in_part_described_listed_and_removed(sandbox, tmp_path):
    sandbox.write_file("d/f", io.BytesIO(b"01234\n6789"), mode=0o600)
    sandbox.exec("touch -d @1000000000 d/f; ln -s f d/l", check=True)
    assert [sandbox.read_file("d/f", **part) for part in (
        {"offset": 2, "length": 3}, {"offset": 7}, {"offset": -2}, {"length": 99})] == [
        b"234", b"789", b"89", b"01234\n6789"]
    with sandbox.open_file("d/f", offset=3) as file:
        assert list(file) == [b"34\n", b"6789"]
    with pytest.raises(tenure.ApiError, match="bad_range"):
        sandbox.read_file("d/f", offset=10)
    with pytest.raises(ValueError):
        sandbox.read_file("d/f", length=0)

    file, link = sandbox.list_dir("d")
    assert file == sandbox.stat("d/f") == tenure.FileInfo("f", "d/f", False, 10, 0o600, 10**9, None)
    assert link.link == "f" and sandbox.exists("d")
    with pytest.raises(tenure.ApiError, match="recursive"):
        sandbox.remove("d")
    sandbox.remove("d", recursive=True)
    assert not sandbox.exists("d")
    for download in sandbox.download_file, sandbox.download_tree:
        with pytest.raises(tenure.NotFound):
            download("d", tmp_path / "d")
    assert os.listdir(tmp_path) == []
    with pytest.raises(tenure.NotFound, match="unknown_sandbox"):
        Sandbox({"id": "nothing"}, sandbox._client).exists("d")


def test_a_tree_comes_back_as_it_went_in(sandbox, tmp_path):
    source = tmp_path / "in"
    (source / "d/empty").mkdir(parents=True)
    for name in "d/f", "é" * 120, os.fsdecode(b"not text \xff"):
        (source / name).write_bytes(os.fsencode(name))
        os.utime(source / name, (0, 10 ** 9))
    (source / "link").symlink_to("../nowhere")
    (source / "d").chmod(0o550)
    before = described(source)
    os.mkfifo(source / "pipe")
    sandbox.upload_tree(source, "here/there")
    for _ in range(2):
        sandbox.download_tree("here/there", tmp_path / "out")
        assert described(tmp_path / "out") == before
    with pytest.raises(FileNotFoundError):
        sandbox.upload_tree(tmp_path / "missing", "nothing")
    assert not sandbox.exists("nothing")


def test_a_broken_transfer_raises_and_leaves_the_old_file(steady, sandbox):
    class Failing(io.BytesIO):
        def read(self, size):
            return super().read(size) or open("/nonexistent/disk")

    class Endless:
        def read(self, size):
            return bytes(size)

    sandbox.write_file("d/kept", "old")
    with pytest.raises(FileNotFoundError):
        sandbox.write_file("d/kept", Failing(bytes(3 * MIB)))
    wait_for(lambda: steady.metric("tenure_streams") == 0)
    assert sandbox.exec("ls -A d; cat d/kept").stdout == "kept\nold"
    with pytest.raises(tenure.ApiError, match="bad_path"):
        sandbox.write_file("/usr/f", Endless())

    sandbox.exec("truncate -s 1G sparse")
    with sandbox.open_file("sparse") as file:
        sandbox.exec(": > sparse")
        with pytest.raises(tenure.StreamCut):
            while file.read(MIB):
                continue


def test_a_download_that_is_cut_leaves_no_half_file(answering, tmp_path):
    (tmp_path / "kept").write_text("old")
    with pytest.raises(tenure.StreamCut):
        answering(b"new", missing=1).download_file("f", tmp_path / "kept")
    whole = archive(member("first", data=b"1"), member("kept", data=bytes(3000)))
    for size in 1024, 1100, 2000:
        with pytest.raises(tenure.StreamCut):
            answering(whole[:size], missing=1).download_tree("t", tmp_path)
        with pytest.raises(tenure.BadArchive):
            answering(whole[:size]).download_tree("t", tmp_path)
    with pytest.raises(tenure.StreamCut):
        answering(archive(), missing=1).download_tree("t", tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "first": "1", "kept": "old"}

    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(FileExistsError):
        answering(b"new").download_file("f", tmp_path / "pipe")


def test_no_archive_writes_outside_its_target(answering, tmp_path):
    outside, target = tmp_path / "outside", tmp_path / "target"
    outside.mkdir()
    target.mkdir()
    (outside / "f").write_text("safe")
    (target / "old").symlink_to(outside)
    os.link(outside / "f", target / "shared")
    before = described(outside), outside.stat().st_mode, target.stat().st_mode

    link = member("l", SYMTYPE, "../outside")
    for members in ([member("../outside/f")], [member(outside / "f")], [member("d/../../x")],
                    [link, member("l/f")], [link, member("l", DIRTYPE, mode=0o700)],
                    [link, member("l/new/f")], [member("old/f")],
                    [member("h", LNKTYPE, "../outside/f")], [member("device", CHRTYPE)],
                    [member(".", SYMTYPE, outside)],
                    [member("n", GNUTYPE_LONGNAME, data=b"n" * (MIB + 70000))],
                    [member("fine"), b"no header" * 99]):
        with pytest.raises(tenure.BadArchive):
            answering(archive(*members)).download_tree("t", target)
    answering(archive(
        member(".", DIRTYPE, mode=0o777), member("f", SYMTYPE, "../outside/f"),
        member("f", data=b"x", mode=0o6777), member("shared", data=b"x"),
    )).download_tree("t", target)
    assert (target / "f").lstat().st_mode == stat.S_IFREG | 0o755
    assert (described(outside), outside.stat().st_mode, target.stat().st_mode) == before
    assert sorted(os.listdir(tmp_path)) == ["outside", "target"]


def test_a_read_only_directory_can_be_unpacked_again(tmp_path):
    with tarfile.open(tmp_path / "tree.tar", "w") as archive:
        directory = tarfile.TarInfo("inner")
        directory.type, directory.mode = DIRTYPE, 0o555
        archive.addfile(directory)
        archive.addfile(tarfile.TarInfo("inner/file"))
    tmp_path.chmod(0o777)
    subprocess.run([sys.executable, "-c", """if True:
        import os, tenure.unpacking
        os.geteuid() or os.setuid(65534)
        for _ in range(2):
            tenure.unpacking.unpack(open("tree.tar", "rb").read, "out")"""],
                   cwd=tmp_path, env={"PYTHONPATH": os.path.dirname(tenure.__path__[0])},
                   check=True)
    assert stat.S_IMODE((tmp_path / "out/inner").stat().st_mode) == 0o555

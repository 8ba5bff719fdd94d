"""Files of any size, ranges, trees and directories."""

import io
import os
import random
import socket
import tarfile
from urllib.parse import urlencode

import pytest

from harness import wait_for
from harness.sandbox import Sandbox
from harness.sockets import MIB, Wire, head


def fs(box, method, path, body=None, route="fs", headers=None, **query):
    target = f"{box.path}/{route}?{urlencode({'path': path, **query})}"
    return box.controller.request(method, target, body, headers)


def archive(*members, form=tarfile.PAX_FORMAT):
    """Each is a name, a type, and its contents or its link's target."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=form) as tar:
        for name, kind, contents in members:
            member = tarfile.TarInfo(name)
            member.type, member.mode, member.mtime = kind, 0o750, 1000000000
            if kind == tarfile.REGTYPE:
                member.size = len(contents)
            elif contents:
                member.linkname = contents
            tar.addfile(member, io.BytesIO(contents) if kind == tarfile.REGTYPE else None)
    return packed.getvalue()


def put_tree(box, path, packed):
    return fs(box, "PUT", path, packed, format="tar")


@pytest.mark.slow
def test_a_large_file_goes_in_and_comes_out_and_never_meets_the_database(steady, database, box):
    data = random.Random(1).randbytes(40 * MIB)
    assert box.write("big", data).expect()["bytes"] == len(data)
    reply = box.read("big")
    assert reply.body == data and reply.headers["Content-Length"] == str(len(data))
    assert database.value("SELECT pg_total_relation_size('commands') + "
                          "pg_total_relation_size('command_output')") < MIB


def test_a_body_can_be_chunked_announced_or_followed_by_a_half_close(steady, box):
    target = f"{box.path}/fs?path=f"
    with Wire(steady, head("PUT", target, "Transfer-Encoding: chunked")) as wire:
        wire.sendall(b"2\r\nab\r\n3;x=y\r\ncde\r\n0\r\nTrailer: z\r\n\r\n" + head("GET", target))
        wire.shutdown(socket.SHUT_WR)
        replies = wire.rest()
    assert b'"bytes":5' in replies and replies.endswith(b"\r\n\r\nabcde")

    with Wire(steady, head("PUT", target, "Expect: 100-continue", length=MIB)) as wire:
        wait_for(wire.answered)
        wire.sendall(b"x" * MIB)
        assert wire.reply().expect()["bytes"] == MIB
    refused = head("PUT", f"{box.path}/fs?path=/usr/f", "Expect: 100-continue", length=1 << 40)
    with Wire(steady, refused) as wire:
        assert wire.rest().startswith(b"HTTP/1.1 400")


def test_a_broken_upload_leaves_the_old_file_and_nothing_else(steady, box):
    box.write("d/kept", b"old").expect()
    for name in "kept", "new":
        with Wire(steady, head("PUT", f"{box.path}/fs?path=d/{name}", length=20 * MIB)) as wire:
            wire.sendall(b"x" * 10 * MIB)
            assert box.out("ls -A d; cat d/kept") == "kept\nold"
    wait_for(lambda: steady.metric("tenure_streams") == 0)
    assert box.out("ls -A d; cat d/kept") == "kept\nold"


def test_an_upload_that_does_not_fit_says_so(steady, agent):
    box = Sandbox(steady, memory_mb=1)
    assert "/tmp/f" in box.write("/tmp/f", b"x" * 3 * MIB).expect(507, "no_space")["error"]
    assert box.out("ls -A /tmp") == ""


def test_a_mode_is_set_or_kept_and_a_link_is_written_through(box):
    fs(box, "PUT", "run", b"#!/bin/sh\necho one", mode="755").expect()
    box.out("ln -s run link; ln -s later dangling")
    box.write("link", b"#!/bin/sh\necho two").expect()
    box.write("dangling", b"").expect()
    assert box.out("./run; test -L link && stat -c %a run later") == "two\n755\n644\n"
    assert box.read("run").headers["Tenure-Mode"] == "0755"
    for mode in "rwx", "888", "17777":
        fs(box, "PUT", "run", b"", mode=mode).expect(400, "invalid_field")


def test_a_range_gives_just_those_bytes(box):
    box.write("f", b"0123456789").expect()
    for asked, body, given in [("2-4", b"234", "2-4"), ("7-", b"789", "7-9"), ("-2", b"89", "8-9"),
                               ("8-99", b"89", "8-9"), ("-99", b"0123456789", "0-9")]:
        reply = fs(box, "GET", "f", headers={"Range": f"bytes={asked}"})
        assert (reply.status, reply.body) == (206, body)
        assert reply.headers["Content-Range"] == f"bytes {given}/10"
    past = fs(box, "GET", "f", headers={"Range": "bytes=10-"})
    assert past.expect(416, "bad_range") and past.headers["Content-Range"] == "bytes */10"
    for headers in ({"Range": "bytes=4-2"}, {"Range": "bytes=0-1,4-5"}, {"Range": "lines=1-2"},
                    {"Range": "bytes=2-4", "If-Range": '"tag"'}):
        assert fs(box, "GET", "f", headers=headers).body == b"0123456789"


def test_a_file_that_shrinks_is_never_taken_for_whole(steady, box):
    box.out("truncate -s 1G sparse")
    with Wire(steady, head("GET", f"{box.path}/fs?path=sparse"), window=4096) as wire:
        wait_for(wire.answered)
        box.out(": > sparse")
        headers, _, body = wire.rest().partition(b"\r\n\r\n")
    assert b"Content-Length: 1073741824" in headers and len(body) < 1 << 30


def test_a_sandboxs_file_is_never_a_page_of_the_controllers(box):
    box.write("index.html", b"<script>alert(1)</script>").expect()
    headers = box.read("index.html").headers
    assert headers["Content-Type"] == "application/octet-stream"
    assert headers["X-Content-Type-Options"] == "nosniff"
    assert "sandbox" in headers["Content-Security-Policy"]
    assert box.read("/proc/self/status").text.startswith("Name:")


def test_directories_are_listed_described_and_removed(box):
    box.out(r"mkdir -p d/sub/deep; printf abc > d/f; ln -s sub d/l; touch $(printf 'd/z\377');"
            "touch -d @1000000000 d/f; touch d/sub/deep/x; chmod 555 d/sub/deep")
    entries = fs(box, "GET", "d", route="fs/dir").expect()["entries"]
    assert [(entry["name"], entry["is_dir"], entry.get("link")) for entry in entries] == [
        ("f", False, None), ("l", True, "sub"), ("sub", True, None), ("z\ufffd", False, None)]
    assert entries[0] == fs(box, "GET", "d/f", route="fs/stat").expect() == {
        "name": "f", "path": "d/f", "is_dir": False, "size": 3, "mode": "0644", "mtime": 1000000000}
    fs(box, "GET", "d/none", route="fs/stat").expect(404, "not_found")
    fs(box, "GET", "d/f", route="fs/dir").expect(400, "bad_path")

    assert "recursive" in fs(box, "DELETE", "d").expect(400, "bad_path")["error"]
    for path in "/", ".", "d/..":
        fs(box, "DELETE", path, recursive="true").expect(400, "bad_path")
    fs(box, "DELETE", "d/l", recursive="true").expect(204)
    assert box.out("ls d/sub") == "deep\n"
    fs(box, "DELETE", "d", recursive="true").expect(204)
    fs(box, "DELETE", "d").expect(404, "not_found")


def test_a_directory_of_any_size_is_listed_whole(box):
    box.out("mkdir d; cd d; seq 5000 | xargs touch")
    assert len(fs(box, "GET", "d", route="fs/dir")["entries"]) == 5000


def test_a_tree_comes_back_as_it_went_in(box):
    long_name = "é" * 100 + "/" + "x" * 200
    data = random.Random(2).randbytes(300000)
    put_tree(box, "in/here", archive(
        ("d", tarfile.DIRTYPE, None), ("d/f", tarfile.REGTYPE, data),
        (long_name, tarfile.REGTYPE, b""), ("soft", tarfile.SYMTYPE, "/etc/passwd"),
        ("hard", tarfile.LNKTYPE, "d/f"))).expect()
    box.out("mkfifo in/here/pipe")
    reply = fs(box, "GET", "in/here", format="tar")
    with tarfile.open(fileobj=io.BytesIO(reply.body)) as tar:
        members = {os.path.normpath(member.name): member for member in tar}
        assert set(members) == {".", "d", "d/f", "é" * 100, long_name, "soft", "hard"}
        assert tar.extractfile(members["d/f"]).read() == data == box.read("in/here/hard").body
    assert members["soft"].linkname == "/etc/passwd"
    assert {(members[name].mode, members[name].mtime) for name in ("d", "d/f")} == {
        (0o750, 1000000000)}
    assert 0.9 < int(reply.headers["Tenure-About-Bytes"]) / len(reply.body) <= 1


def test_no_archive_writes_outside_its_directory(box):
    box.out("mkdir outside; echo safe > outside/f")
    link = ("l", tarfile.SYMTYPE, "../outside")
    for members in ([("../outside/f", tarfile.REGTYPE, b"x")],
                    [link, ("l/f", tarfile.REGTYPE, b"x")],
                    [link, ("l", tarfile.DIRTYPE, None)],
                    [link, ("h", tarfile.LNKTYPE, "l/f")],
                    [("h", tarfile.LNKTYPE, "../outside/f")],
                    [("device", tarfile.CHRTYPE, None)]):
        put_tree(box, "target", archive(*members)).expect(400, "bad_path")
    put_tree(box, "target", archive(("f", tarfile.SYMTYPE, "../outside/f"),
                                    ("f", tarfile.REGTYPE, b"x"),
                                    ("/workspace/outside/f", tarfile.REGTYPE, b"x"))).expect()
    assert box.out("cat outside/*; stat -c %a,%h outside/f") == "safe\n644,1\n"


def test_a_damaged_archive_or_an_unreadable_tree_is_named(box):
    whole = archive(("f", tarfile.REGTYPE, b"x" * 5000), form=tarfile.GNU_FORMAT)
    put_tree(box, "t", whole[:3000]).expect(400, "bad_path")
    assert "tar" in put_tree(box, "t", b"not an archive" * 100).expect(400, "bad_path")["error"]
    assert box.out("ls -A t; touch t/secret; chmod 0 t/secret") == ""
    assert "secret" in fs(box, "GET", "t", format="tar").expect(400, "bad_path")["error"]


def test_a_link_that_is_needless_or_cannot_be_made_destroys_nothing(box):
    put_tree(box, "t", archive(("a", tarfile.REGTYPE, b"kept"),
                               ("a", tarfile.LNKTYPE, "a"))).expect()
    for link in ("a", tarfile.LNKTYPE, "missing"), ("a", tarfile.SYMTYPE, "x" * 5000):
        put_tree(box, "t", archive(link)).expect(400, "bad_path")
    assert box.out("ls -A t; cat t/a") == "a\nkept"

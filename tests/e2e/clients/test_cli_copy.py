"""tenure cp."""

import io
import json
import os
import signal
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import BUILD, run, wait_for
from harness.workbench import Workbench


@pytest.fixture
def tenure(steady, start_agent, processes, cleanup, tmp_path):
    start_agent(steady)
    return Workbench(steady, processes, cleanup, tmp_path).create()


def contents(top):
    return {path.relative_to(top): (path.lstat().st_mode, os.readlink(path) if path.is_symlink()
                                    else path.is_file() and path.read_bytes())
            for path in top.rglob("*")}


def test_files_and_trees_go_where_cp_would_put_them_with_their_modes(tenure, tmp_path):
    project = tmp_path / "project"
    (project / "empty").mkdir(parents=True, mode=0o750)
    (project / "nothing").touch(0o600)
    (project / "a b&\udcff").write_bytes(os.urandom(1 << 20))
    (project / "go").write_text("#!/bin/sh\necho went\n")
    (project / "go").chmod(0o755)
    (project / "link").symlink_to("/etc/passwd")

    for source, target in [("./project", "dev:in/"), ("project/", "dev:renamed"),
                           ("project/.", "dev:in"), ("project/go", "dev:"),
                           ("project/go", "dev:new/a b%"), ("project/nothing", "dev:new")]:
        assert tenure.out("cp", source, target) == ""
    assert tenure.box.out("in/project/go; renamed/go; in/go; ./go; new/a*; cat new/nothing") == \
        "went\n" * 5

    for source, target, placed in [("dev:in/project", "out/", "out/project"),
                                   ("dev:renamed", "again", "again"),
                                   ("dev:renamed/.", "again", "again"),
                                   ("dev:renamed/", "out", "out/renamed")]:
        tenure.out("cp", source, target)
        assert contents(tmp_path / placed) == contents(project)
    assert json.loads(tenure.out("cp", "--json", "dev:go", ".")) == {"path": "./go", "bytes": 20}
    assert (tmp_path / "go").stat().st_mode == 0o100755

    os.mkfifo(tmp_path / "pipe")
    for source, target, words in [("dev:absent", "x/y", "not_found"),
                                  ("absent", "dev:", "cannot read absent"),
                                  ("project", "dev:go", "bad_path"),
                                  ("dev:in", "go", "Not a directory"),
                                  ("dev:go", "pipe", "not a regular file"),
                                  ("pipe", "dev:", "not a file or a directory")]:
        done = tenure("cp", source, target)
        assert done.returncode == 1 and words in done.stderr
    assert not (tmp_path / "x").exists()


def test_a_large_copy_takes_no_more_memory_and_shows_progress_on_a_terminal(tenure, tmp_path):
    (tmp_path / "tree").mkdir()
    (tmp_path / "small").write_text("x")
    with open(tmp_path / "tree/big", "wb") as big:
        big.seek(64 << 20)
        big.write(b"end")
    usual_mb = tenure.peak_mb("cp", "small", "dev:")
    for source, target in [("tree/big", "dev:tree/"), ("dev:tree/big", "tree"), ("tree", "dev:"),
                           ("dev:tree", ".")]:
        assert tenure.peak_mb("cp", source, target) < usual_mb + 16
    assert (tmp_path / "tree/big").read_bytes() == bytes(64 << 20) + b"end"

    terminal, running = tenure.start_on_terminal("cp", "dev:tree", ".")
    assert running.wait() == 0
    assert "of 64.0 MB" in terminal.screen() and terminal.screen().endswith("\r\x1b[K")


def test_a_broken_upload_leaves_the_old_file(tenure, tmp_path, start_proxy):
    tenure.box.write("file", b"old").expect()
    (tmp_path / "file").write_bytes(bytes(1 << 20) + b"halfway" * 100 + bytes(1 << 20))
    proxy = start_proxy(tenure.controller.port)
    proxy.hold_back("halfway")
    running = tenure.start("cp", "file", "dev:", url=proxy.url)
    assert proxy.trapped.wait(30)
    proxy.cut()
    assert running.wait() == 1 and "cut short" in running.log()
    assert tenure.box.out("ls -A; cat file") == "file\nold"


class StandIn(BaseHTTPRequestHandler):
    """A controller whose sandbox has one file or tree, of which it may send only a part."""

    def do_GET(self):
        given = self.server
        is_stat = "/fs/stat" in self.path
        body = given.body
        if is_stat:
            body = json.dumps({"is_dir": given.is_dir, "name": "../outside/name"}).encode()
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.send_header("Tenure-Mode", "4755")
        self.end_headers()
        self.wfile.write(body if is_stat else body[:given.sent_bytes])
        if not is_stat:
            given.may_close.wait(30)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def stand_in(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.may_close, server.sent_bytes = threading.Event(), None
        server.may_close.set()
        server.env = {"TENURE_URL": f"http://127.0.0.1:{server.server_port}"}
        server.copy = lambda: run("tenure", "cp", "dev:thing", tmp_path / "target", env=server.env)
        (tmp_path / "target").mkdir()
        (tmp_path / "outside").mkdir()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.may_close.set()
        server.shutdown()


def archive(*entries):
    """Each entry is a name with its bytes, or with a kind of link and where that leads."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, *rest in entries:
            entry = tarfile.TarInfo(name)
            if len(rest) == 2:
                entry.type, entry.linkname = rest
            else:
                entry.size = len(rest[0])
            tar.addfile(entry, io.BytesIO(rest[0]) if entry.size else None)
    return packed.getvalue()


def test_a_broken_download_leaves_no_half_file(stand_in, tmp_path, processes):
    thing = tmp_path / "target/thing"
    thing.write_text("old")
    stand_in.is_dir, stand_in.body, stand_in.sent_bytes = False, bytes(1 << 20), 1 << 19
    done = stand_in.copy()
    assert done.returncode == 1 and "cut short" in done.stderr

    stand_in.may_close.clear()
    running = processes.start(BUILD / "tenure", "cp", "dev:thing", thing, env=stand_in.env)
    opened = f"/proc/{running.pid}/fd"
    wait_for(lambda: any("/target/" in os.readlink(f"{opened}/{fd}") for fd in os.listdir(opened)))
    assert running.stop(signal.SIGINT) == 130
    assert os.listdir(thing.parent) == ["thing"] and thing.read_text() == "old"
    stand_in.may_close.set()

    thing.unlink()
    stand_in.is_dir, stand_in.body = True, archive(("whole", b"x"), ("half", bytes(1 << 20)))
    for stand_in.sent_bytes in (1024, 1 << 19):  # between two files, and inside one
        assert stand_in.copy().returncode == 1 and os.listdir(thing) == ["whole"]


def test_a_download_writes_nothing_outside_its_target(stand_in, tmp_path):
    outside, thing = tmp_path / "outside", tmp_path / "target/thing"
    (outside / "kept").write_text("kept")
    before = contents(outside)

    stand_in.is_dir = True
    thing.symlink_to(outside)
    stand_in.body = archive(("new", b"x"))
    assert stand_in.copy().returncode == 1
    thing.unlink()
    for entries in ([("../../outside/\x1b[2J", b"x")],
                    [("link", tarfile.SYMTYPE, str(outside)), ("link/new", b"x")],
                    [("hard", tarfile.LNKTYPE, "../../outside/kept")]):
        stand_in.body = archive(*entries)
        done = stand_in.copy()
        assert done.returncode == 1 and "cannot unpack" in done.stderr and "\x1b" not in done.stderr
    stand_in.body = archive((f"{outside}/new", b"x"), ("over", tarfile.SYMTYPE, f"{outside}/kept"),
                            ("over", b"x"))
    assert stand_in.copy().returncode == 0

    thing.rename(tmp_path / "aside")
    thing.symlink_to(outside / "kept")
    stand_in.is_dir, stand_in.body = False, b"new"
    assert stand_in.copy().returncode == 0
    assert thing.lstat().st_mode == 0o100755 and contents(outside) == before


def test_a_read_only_tree_can_be_copied_again(tenure, tmp_path):
    inner = tmp_path / "tree/inner"
    inner.mkdir(parents=True)
    for text in "old", "new":
        (inner / "file").write_text(text)
        inner.chmod(0o555), inner.parent.chmod(0o555)
        tenure.out("cp", "-ra", "tree", "dev:")
    assert tenure.box.out("stat -c %a tree tree/inner; cat tree/inner/file") == "555\n555\nnew"


def test_a_dash_is_standard_input_or_output(tenure):
    done = tenure.shell("""set -e; seq 99999 | tenure cp - dev:d/n; tenure cp dev:d/n - | tail -1
        tenure cp - dev:empty </dev/null; tenure cp dev:empty -; tenure cp dev:d - | tar t ./n
        echo first >out; tenure cp dev:d/n /dev/stdout >>out; head -2 out""")
    assert (done.stdout, done.stderr) == ("99999\n./n\nfirst\n1\n", "")
    assert "give a file" in tenure.shell("echo | tenure cp - dev:d").stderr


def test_a_sandbox_that_is_not_running_has_its_status_told(tenure):
    tenure.out("pause", "dev")
    assert "dev is paused" in tenure("cp", "dev:a", "-").stderr
    tenure.out("rm", "dev")
    wait_for(lambda: "--keep-files" in tenure("cp", "dev:a", "-").stderr)

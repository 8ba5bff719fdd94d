"""tenured --data-dir: the private PostgreSQL server. Run as root, every directory here lies below
pytest's own, which the server's user may not enter."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, PG_BIN, run, wait_for
from harness.embedded import ENV, Embedded
from harness.manual import follow_manual
from harness.postgres import unprivileged


@pytest.fixture
def launch(processes):
    return lambda data_dir, **options: processes.add(
        Embedded(processes.directory, data_dir, **options)).start()


@pytest.fixture
def scratch(tmp_path, cleanup):
    """pytest would keep tmp_path, and a cluster is 40 MB."""
    cleanup.callback(shutil.rmtree, tmp_path)
    return tmp_path


@pytest.fixture
def embedded(launch, scratch):
    return launch(scratch / "data").wait_ready()


def refusal(data_dir):
    done = run("tenured", "--listen", "127.0.0.1:0", "--data-dir", data_dir, env=ENV)
    assert done.returncode == 1, done.stderr
    return done.stderr


def gone(pid):
    try:
        return "(zombie)" in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_the_server_is_durable_private_and_unprivileged(embedded):
    expected = {"fsync": "on", "synchronous_commit": "on", "full_page_writes": "on",
                "data_checksums": "on", "listen_addresses": "", "server_encoding": "UTF8"}
    assert {name: embedded.sql(f"SHOW {name}")[0] for name in expected} == expected
    assert embedded.sql("""SELECT rolname, rolsuper, datcollate FROM pg_database d
                           JOIN pg_roles r ON r.oid = datdba
                           WHERE datname = current_database()""") == ("tenure", False, "C")
    assert (embedded.data_dir / "tenure-db").stat().st_mode & 0o777 == 0o700

    status = Path(f"/proc/{embedded.server_pid()}/status").read_text()
    assert "0" not in re.search(r"^Uid:(.*)", status, re.M)[1].split()


def test_ctrl_c_stops_the_controller_first_and_the_data_is_there_next_time(launch, scratch):
    embedded = launch(scratch / "data", start_new_session=True).wait_ready()
    embedded.remember("before")
    server = embedded.server_pid()
    assert os.getsid(server) != os.getsid(embedded.pid)

    os.killpg(embedded.pid, signal.SIGINT)
    assert embedded.wait(60) == 0
    assert gone(server)
    control = run(PG_BIN / "pg_controldata", embedded.data_dir / "tenure-db", env={"LC_ALL": "C"})
    assert re.search(r"cluster state: +shut down\n", control.stdout)
    assert embedded.start().wait_ready().remembered() == ["before"]


def test_a_server_that_dies_is_started_again(embedded):
    embedded.remember("before")
    first = embedded.server_pid()
    os.kill(first, signal.SIGKILL)
    wait_for(lambda: embedded.server_pid() != first and
             embedded.get("/v1/templates").status == 200, timeout=120)
    assert embedded.remembered() == ["before"]


def test_a_killed_controller_leaves_no_server_behind_and_loses_nothing(embedded):
    embedded.remember("first")
    embedded.restart(kill=True).wait_ready().remember("second")
    server = embedded.server_pid()
    embedded.kill()
    wait_for(lambda: gone(server), timeout=60)
    assert embedded.start().wait_ready().remembered() == ["first", "second"]


def test_lock_files_left_by_a_power_cut_do_not_block_the_start(embedded, processes):
    embedded.remember("before")
    cluster, server = embedded.data_dir / "tenure-db", embedded.server_pid()
    os.kill(server, signal.SIGSTOP)
    embedded.kill()
    os.kill(server, signal.SIGKILL)

    owner = cluster.stat()
    as_owner = {"user": owner.st_uid} if os.geteuid() == 0 else {}
    heir = processes.start("sleep", "600", **as_owner)
    for name in ["postmaster.pid", ".s.PGSQL.5432.lock"]:
        lock = cluster / name
        lock.write_text(lock.read_text().replace(str(server), str(heir.pid), 1))

    assert embedded.start().wait_ready().remembered() == ["before"]
    assert heir.running()


def test_a_controller_killed_while_creating_its_database_starts_afresh(launch, scratch):
    def killed_halfway():
        embedded = launch(Path(tempfile.mkdtemp(dir=scratch)) / "data")
        begun, made = (embedded.data_dir / name / "PG_VERSION"
                       for name in ("tenure-db.new", "tenure-db"))
        wait_for(lambda: begun.exists() or made.exists(), every=0.002)
        embedded.kill()
        return not made.exists() and embedded

    embedded = wait_for(killed_halfway)
    embedded.start().wait_ready().remember("after")
    assert os.listdir(embedded.data_dir) == ["tenure-db"]


def test_a_long_and_odd_path_works_whatever_pg_variables_say(launch, scratch):
    data_dir = scratch / ("long" * 30) / "it's \"odd\", é $x\\"
    embedded = launch(data_dir, env={"PGPORT": "1", "PGDATA": "/nonexistent"}).wait_ready()
    assert "in use by another tenured" in refusal(data_dir)
    assert embedded.sql("SELECT current_user") == ("tenure",)


def test_an_ordinary_user_gets_a_database_in_their_state_directory(launch, cleanup):
    home = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
    program = shutil.copy(BUILD / "tenured", home)
    if user := unprivileged():
        os.chown(home, user["user"], user["group"])
    embedded = launch(None, program=program, env={"HOME": home, "XDG_STATE_HOME": ""}, **user)
    embedded.wait_ready()
    assert (home / ".local/state/tenured/tenure-db").stat().st_uid == home.stat().st_uid
    assert embedded.sql("SELECT current_user") == ("tenure",)


def test_a_copy_of_a_stopped_directory_starts(embedded, launch, scratch):
    embedded.remember("before")
    embedded.stop()
    subprocess.run(["cp", "-R", embedded.data_dir, scratch / "copy"], check=True)
    (scratch / "copy/tenure-db").chmod(0o755)
    assert launch(scratch / "copy").wait_ready().remembered() == ["before"]


def test_a_server_that_cannot_start_says_why(embedded):
    embedded.stop()
    with open(embedded.data_dir / "tenure-db/postgresql.auto.conf", "a") as config:
        config.write("shared_bufers = 1\n")
    assert "shared_bufers" in refusal(embedded.data_dir)


@pytest.mark.parametrize("file, text, words", [
    ("tenure-db/PG_VERSION", "99\n", "major version 99"),
    ("tenure-db/PG_VERSION", "12\n", "15 is the oldest"),
    ("tenure-db/PG_VERSION", "", "missing or damaged"),
    ("PG_VERSION", "15\n", "name it with --database"),
    ("holiday.jpg", "sand", "not empty (it holds holiday.jpg)"),
])
def test_a_directory_that_is_not_ours_to_use_is_refused_untouched(tmp_path, file, text, words):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text(text)

    def contents():
        return {path: (path.stat().st_uid, path.stat().st_mode) for path in tmp_path.rglob("*")}

    before = contents()
    assert words in refusal(tmp_path)
    assert contents() == before


def test_a_port_in_use_leaves_no_server_running(scratch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        listen = f"127.0.0.1:{taken.getsockname()[1]}"
        done = run("tenured", "--listen", listen, "--data-dir", scratch, env=ENV)
    assert done.returncode == 1 and "in use" in done.stderr
    assert not list(scratch.rglob("postmaster.pid"))


@pytest.mark.parametrize("onto", ["data", "new machine"])
@pytest.mark.slow
def test_backup_is_restored_with_the_brake_held(embedded, launch, scratch, onto):
    embedded.remember("before")
    conninfo = embedded.wait_log(r'conninfo="([^"]+)"')[1]
    follow_manual("Back up", scratch, DATABASE=conninfo)
    embedded.remember("since")
    embedded.stop()

    said = follow_manual("The embedded database", scratch, DATA_DIR=scratch / onto)
    restored = launch(scratch / onto).wait_ready()
    assert restored.remembered() == ["before"]
    assert restored.get("/v1/brake")["mode"] == "hold"
    assert restored.sql("SHOW shared_buffers") == ("256MB",)
    assert restored.sql("SELECT count(*) FROM host_standing", user="tenure_reader") == (0,)
    if onto == "data":
        old = re.search(r"tenure_until_\w+", said)[0]
        assert restored.sql("SELECT count(*) FROM templates", dbname=old) == (2,)
    else:
        assert "There was no database in" in said


def test_restore_or_upgrade_that_cannot_be_done_says_why_and_loses_nothing(embedded, scratch):
    def refused(*arguments):
        done = run("tenure", *arguments, "--data-dir", embedded.data_dir, env=ENV)
        assert done.returncode == 1, done.stderr
        return done.stderr

    embedded.remember("kept")
    (scratch / "junk").write_text("not a dump")
    assert run(PG_BIN / "pg_dump", "-Fc", "--schema-only", "-f", scratch / "bare",
               embedded.wait_log(r'conninfo="([^"]+)"')[1]).returncode == 0
    asked = run("tenure", "psql", "--data-dir", embedded.data_dir, "--", "-d", "postgres", "-U",
                "postgres", "-Atc", "SELECT current_user, current_database()", env=ENV)
    assert asked.stdout == "postgres|postgres\n"
    assert "in use by another tenured" in refused("restore", scratch / "bare")
    assert "in use by another tenured" in refused("upgrade-database")
    embedded.stop()
    assert "No such file" in refused("restore", scratch / "absent")
    assert "not a file from `pg_dump --format=custom`" in refused("restore", scratch / "junk")
    assert "none of their rows" in refused("restore", scratch / "bare")
    assert "no later major version" in refused("upgrade-database")
    assert embedded.start().wait_ready().remembered() == ["kept"]

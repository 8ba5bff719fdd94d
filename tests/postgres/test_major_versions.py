"""Moving the embedded database to a later PostgreSQL, as docs/upgrading.md describes."""

import os
import shutil

import pytest
from harness import BUILD, PG_BIN, Host, Processes, run
from harness.embedded import Embedded

BINS = os.environ["TEST_PG_BINS"].split()


def major(directory):
    return int(run(f"{directory}/postgres", "--version").stdout.split()[2].split(".")[0])


# From the installed version to each later one, and from each to the next.
MOVES = sorted({(str(PG_BIN), new) for new in BINS if major(new) > major(PG_BIN)}
               | set(zip(BINS, BINS[1:])))


@pytest.fixture
def processes(tmp_path):
    group = Processes(tmp_path)
    yield group
    group.close()
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("old, new", MOVES, ids=lambda path: "installed" if path == str(PG_BIN)
                         else str(major(path)))
def test_data_roles_grants_and_tuning_come_along(processes, tmp_path, old, new):
    data_dir = tmp_path / "data"
    embedded = processes.add(Embedded(tmp_path, data_dir, env={"PATH": old})).start().wait_ready()
    host = Host(embedded, "a").join()
    sandbox = host.run(embedded.post("/v1/schedule", {"id": "s"}).expect(201))
    history = embedded.items("/v1/events")
    conninfo = embedded.wait_log(r'conninfo="([^"]+)"')[1]
    assert run(PG_BIN / "psql", "-v", "ON_ERROR_STOP=1", f"{conninfo} user=postgres",
               "-c", "ALTER SYSTEM SET work_mem = '5MB'", "-c", "CREATE ROLE auditor LOGIN",
               "-c", "SELECT grant_read_only('auditor')").returncode == 0
    embedded.stop()

    # As on Debian, both are installed. The old one is under /usr/lib or further down the PATH.
    embedded.env["PATH"] = f"{new}:{old}"
    upgrade = processes.start(BUILD / "tenure", "upgrade-database", "--data-dir", data_dir,
                              env=embedded.env)
    # A second controller, sharing the server, must find nothing to write to meanwhile.
    while upgrade.running():
        assert run(PG_BIN / "pg_isready", "-d", conninfo).returncode != 0
    assert upgrade.wait() == 0, upgrade.log()
    assert sorted(os.listdir(data_dir)) == ["tenure-db", f"tenure-db.{major(old)}"]

    embedded.env["PATH"] = new
    embedded.start().wait_ready()
    assert embedded.sql("SHOW server_version")[0].startswith(f"{major(new)}.")
    assert [embedded.sql(f"SHOW {name}")[0] for name in ("shared_buffers", "work_mem", "jit")] \
        == ["256MB", "5MB", "off"]
    assert embedded.sql("SELECT id FROM sandboxes", user="auditor") == ("s",)
    assert embedded.get("/v1/brake")["mode"] == "auto"

    host.join().report(sandbox, "paused")
    assert host.listed() == {"s": "paused"}
    events = embedded.items("/v1/events")
    assert events[:len(history)] == history and events[-1]["detail"]["to"] == "paused"
    assert embedded.get("/v1/audit")["ok"]

"""Starting and stopping the controller: migrations, timers and the service manager."""

import re
import signal
import socket
import uuid
from datetime import datetime, timezone

import pytest
from harness import ROOT, free_port, run
from harness.fleet import in_parallel, join, wait_ticks

MIGRATIONS = len(list((ROOT / "sql/migrations").glob("*.sql")))


def start_and_fail(conninfo, *flags):
    return run("tenured", "--listen", "127.0.0.1:0", "--database", conninfo, *flags, timeout=30)


def test_controllers_that_start_together_migrate_once(start_controller, database):
    controllers = [start_controller(steady=True, wait=False) for _ in range(4)]
    for number, controller in enumerate(controllers):
        join(controller.wait_ready(), f"h{number}")
        assert "level=error" not in controller.log()
    assert database.value("SELECT count(*) FROM schema_migrations") == MIGRATIONS
    assert database.value("SELECT count(*) FROM fleet") == 1


def test_newer_schema_is_refused(steady, database):
    steady.stop()
    database.execute("INSERT INTO schema_migrations (version) VALUES (9999)")
    done = start_and_fail(database.conninfo)
    assert done.returncode == 1
    assert "newer" in done.stderr and "9999" in done.stderr


def test_migration_that_fails_leaves_nothing_half_made(start_controller, database):
    database.execute("CREATE TABLE sandboxes (theirs text)")
    controller = start_controller(wait=False)
    controller.wait_log("sandboxes.*already exists")
    assert database.value("SELECT to_regclass('agents')") is None


def test_tables_go_in_the_connections_default_schema(start_controller, database):
    database.execute("CREATE SCHEMA fleet_a")
    database.execute(f"ALTER DATABASE {database.name} SET search_path = fleet_a")
    controller = start_controller(steady=True, database=database.uri)
    join(controller, "a")[0].run(controller.place())
    assert database.value("SELECT count(*) FROM fleet_a.sandboxes") == 1
    assert database.value("SELECT to_regclass('public.sandboxes')") is None


def test_databases_own_defaults_do_not_change_the_answers(start_controller, database):
    for setting in ("timezone = 'Asia/Kathmandu'", "datestyle = 'German'", "bytea_output = escape",
                    "intervalstyle = sql_standard", "client_encoding = LATIN1",
                    "default_transaction_isolation = serializable"):
        database.execute(f"ALTER DATABASE {database.name} SET {setting}")
    controller = start_controller(steady=True)
    [host] = join(controller, "a", cpu_total=64, memory_mb_total=65536)
    sandboxes = in_parallel(lambda _: host.join().run(controller.place(env={"A": "é🙂"})), range(32))
    created_at = datetime.fromisoformat(sandboxes[0]["created_at"])
    assert abs(datetime.now(timezone.utc) - created_at).total_seconds() < 600
    with database.connect() as connection:
        connection.execute("SET client_encoding = UTF8")
        assert "é🙂" in str(connection.execute("SELECT s::text FROM sandboxes s").fetchone())


@pytest.mark.parametrize("flags, named", [
    (["--renew-interval", "10s", "--lease-ttl", "29s"], ["lease-ttl", "renew-interval"]),
    (["--renew-interval", "10s", "--stale-after", "5s"], ["stale-after", "renew-interval"]),
    (["--renew-interval", "0s"], ["renew-interval"]),
    (["--renew-interval", "10"], ["renew-interval", "unit"]),
    (["--reclaim-rate", "0"], ["reclaim-rate"]),
    (["--claim-timeout", "0s"], ["claim-timeout"]),
], ids=lambda value: " ".join(value))
def test_timers_that_cannot_work_are_refused_by_name(flags, named):
    done = start_and_fail(f"host=127.0.0.1 port={free_port()}", *flags)
    assert done.returncode == 2
    assert all(word in done.stderr for word in named), done.stderr


def test_detection_window_is_printed_at_start(start_controller):
    log = start_controller(interval="10s").log()
    assert re.search(r"detection.window\S*=(60500|60\.5s|1m0?\.5s)", log), log


def test_malformed_connection_string_is_refused():
    done = start_and_fail("no such=thing")
    assert done.returncode == 2 and "database" in done.stderr


def test_password_stays_out_of_the_log(start_controller):
    conninfo = f"postgresql://tenure:hunter2@127.0.0.1:{free_port()}/tenure"
    controller = start_controller(database=conninfo, wait=False)
    controller.wait_log("refused")
    assert "hunter2" not in controller.log() + controller.get("/readyz").text


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
def test_stops_cleanly_while_requests_are_held(steady, background, number):
    [host] = join(steady, "a")
    background(host.work, after=host.work()["cursor"], wait="60s")
    with steady.stream("/v1/events"):
        wait_ticks(steady.database, 1)
        assert steady.stop(number) == 0


def test_readiness_and_watchdog_come_from_the_loop_not_the_database(start_controller, cleanup):
    name = f"tenure-test-{uuid.uuid4()}"
    manager = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    manager.bind("\0" + name)
    manager.settimeout(30)
    controller = start_controller(database=f"host=127.0.0.1 port={free_port()}", wait=False,
                                  env={"NOTIFY_SOCKET": "@" + name, "WATCHDOG_USEC": 200_000})

    def await_message(text):
        while text not in manager.recv(4096):
            pass

    await_message(b"READY=1")
    assert controller.get("/healthz").status == 200
    assert controller.get("/readyz").status == 503
    for _ in range(3):
        await_message(b"WATCHDOG=1")
    manager.close()
    assert controller.stop() == 0

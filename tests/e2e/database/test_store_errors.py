"""Each kind of trouble in the database is told apart, named to callers, and counted."""

import os
import re
import socket
import tempfile
from pathlib import Path

import pytest
from harness import PG_BIN, ROOT, holds_for, run, wait_for
from harness.fleet import expire_lease, join
from harness.postgres import unprivileged
from harness.tokens import client_for, secure

IMPATIENT = {"steady": True, "interval": "1s"}
AWAITING_STANDBY = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"


def errors(controller):
    """The classes that have been counted."""
    return {re.search('"(.*)"', series)[1] for series, value in controller.metrics().items()
            if series.startswith("tenure_store_errors_total") and value}


def test_every_class_of_error_that_the_server_has_is_given_a_meaning():
    shared = Path(run(PG_BIN / "pg_config", "--sharedir").stdout.strip())
    classes = set(re.findall(r"(?m)^(\w\w)\w{3} +E ", (shared / "errcodes.txt").read_text()))
    known = set(re.findall(r'\{ "(\w\w)",', (ROOT / "src/store/errors.c").read_text()))
    assert len(classes) > 30 and classes <= known


@pytest.mark.parametrize("sqlstate, status, code, words, counted", [
    ("42703", 500, "internal_error", "a fault in Tenure", "bug"),
    ("0A000", 500, "internal_error", "a fault in Tenure", "bug"),
    ("53200", 503, "store_unavailable", "out of memory", "out_of_resources"),
    ("40P01", 503, "store_unavailable", "locked by another transaction", "retry"),
    ("XX001", 503, "store_unavailable", "a fault in its disk", "outage"),
])
def test_error_is_named_and_counted_by_its_meaning(start_controller, database, sqlstate, status,
                                                   code, words, counted):
    # Only what is retried has a deadline to wait out.
    controller = start_controller(**IMPATIENT if counted == "retry" else {"steady": True})
    [host] = join(controller, "a")
    database.execute(f"""
        CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN RAISE SQLSTATE '{sqlstate}' USING MESSAGE = 'its own words'; END $$;
        CREATE TRIGGER fail BEFORE INSERT ON sandboxes EXECUTE FUNCTION fail()""")
    assert words in controller.schedule().expect(status, code)["error"]
    assert errors(controller) - {"retry"} == {counted} - {"retry"} and counted in errors(controller)
    assert ("its own words" in controller.log()) == (counted != "retry")
    assert ("database unavailable" in controller.log()) == (counted == "outage")
    host.lease().expect()


def test_full_disk_is_named_and_renewals_go_on(start_cluster, start_controller, cleanup):
    # A small file system that only the server sees, made in namespaces of its own.
    disk = cleanup.enter_context(tempfile.TemporaryDirectory())
    user = unprivileged().get("user", os.getuid())
    cluster = start_cluster(wrapper=[
        "unshare", "--map-root-user", "--mount", "sh", "-ec",
        f'mount -t tmpfs -o size=32m,mode=700 tmpfs {disk}; exec unshare --map-user={user} "$@"',
        "sh"])
    cluster.admin(f"CREATE TABLESPACE small LOCATION '{disk}'")
    cluster.admin("CREATE DATABASE cramped OWNER tenure TABLESPACE small")
    controller = start_controller(database=cluster.database("cramped"), steady=True)
    [host] = join(controller, "a", cpu_total=10 ** 5, memory_mb_total=10 ** 8)
    host.run(controller.place())
    wait_for(lambda: controller.database.value("SELECT last_id FROM event_numbering"))

    filler = Path(f"/proc/{cluster.server.pid}/root{disk}/filler")
    assert "No space" in run("/bin/cp", "/dev/zero", filler, **unprivileged()).stderr
    refused = controller.schedule(env={"NOISE": os.urandom(30000).hex()})
    assert "disk is full" in refused.expect(503, "store_unavailable")["error"]
    assert errors(controller) - {"retry"} == {"out_of_resources"}
    holds_for(lambda: host.lease().status == 200 and controller.ready(), 1)
    assert run("/bin/rm", filler, **unprivileged()).returncode == 0
    controller.place()


def test_database_with_no_connection_to_spare_says_so(steady, database):
    join(steady, "a")
    database.cluster.admin(f"ALTER DATABASE {database.name} CONNECTION LIMIT 1")
    assert "no connection left" in steady.get("/v1/agents").expect(503)["error"]
    assert "out_of_resources" in errors(steady)
    steady.wait_log(r'FATAL: too many connections for database \S+" sqlstate=53300')


@pytest.mark.parametrize("controllers", [1, 2])
@pytest.mark.slow
def test_without_its_synchronous_standby_a_controller_is_not_ready(start_cluster, start_controller,
                                                                   controllers):
    primary = start_cluster()
    database = primary.create_database()
    standby = start_cluster(replica_of=primary)
    primary.configure("synchronous_standby_names", "*")
    running = [start_controller(database=database, steady=True, interval="1s", lease_ttl="3s")
               for _ in range(controllers)]
    [host] = join(running[0], "a")
    standby.stop()

    for controller in running:
        wait_for(lambda: "synchronous standby" in controller.get("/readyz").text)
    wait_for(lambda: running[0].get("/v1/agents/a").json.get("fenced"))
    holds_for(lambda: not any(controller.ready() for controller in running), 1)
    for controller in running:
        assert "standby" in controller.schedule().expect(503, "store_unavailable")["error"]
        assert controller.metric("tenure_store_up") == 0 and "outage" in errors(controller)

    standby.start()
    wait_for(lambda: all(controller.ready() for controller in running))
    wait_for(lambda: host.lease().status == 200 and running[0].schedule().status == 201)


def test_person_who_holds_the_fleets_row_leaves_the_controller_ready(start_controller, database):
    controller = start_controller(**IMPATIENT)
    with database.holding("SELECT FROM fleet FOR UPDATE"):
        since = database.value("SELECT now()")
        wait_for(lambda: database.value("SELECT seen_at > %s + interval '2.5 s' FROM controllers",
                                        since))
        wait_for(controller.ready)


@pytest.mark.parametrize("setting", ["client_min_messages = error", "synchronous_commit = local"])
def test_commit_that_no_replica_has_is_never_acknowledged(start_cluster, start_controller,
                                                          background, setting):
    cluster = start_cluster()
    cluster.admin(f"ALTER ROLE tenure SET {setting}")
    controller = secure(start_controller(database=cluster.create_database(), steady=True))
    [host] = join(controller, "a")
    controller.place()
    revoke = f"/v1/tokens/{client_for(controller, 'client').token_name}"
    cluster.configure("synchronous_standby_names", "absent")
    wait_for(lambda: cluster.admin(f"SELECT count(*) {AWAITING_STANDBY}"))

    # A repeat finds its work done, by a commit that the replica still lacks.
    for request in 2 * [host.lease, lambda: controller.schedule(id="s"),
                        lambda: controller.delete(revoke)]:
        answer = background(request)
        while not answer.done():
            cluster.admin(f"SELECT count(pg_cancel_backend(pid)) {AWAITING_STANDBY}")
        answer.result().expect(503)
    assert "not confirmed by a synchronous replica" in controller.log()


@pytest.mark.parametrize("route", ["direct", "pooled"])
def test_locks_of_a_controller_that_went_silent_before_its_commit_are_freed(
        route, database, start_controller, start_proxy, start_pooler, background):
    port = database.cluster.port
    if route == "pooled":
        port = int(re.search(r"port=(\d+)", start_pooler(database, port))[1])
    link = start_proxy(port)
    timers = {**IMPATIENT, "lease_ttl": "6s", "stale_after": "30m"}
    cut_off = start_controller(database=database.conninfo_at(link.port) + " application_name=ours",
                               **timers)
    healthy = start_controller(database=database.conninfo_at(port), **timers)
    [host] = join(cut_off, "victim")

    with database.holding("UPDATE templates SET cpu = 1; SELECT pg_current_xact_id()") as person:
        link.lose_commit("victim")
        background(host.lease)
        assert link.trapped.wait(30)
        cut_off.kill()
        # Trying the lock would make the renewal skip the row. It may also be freed before we look.
        wait_for(lambda: "ended a transaction" in healthy.log() or database.value(
            "SELECT count(*) FROM agent_leases AS l JOIN pg_stat_activity ON backend_xid = l.xmax"))

        host.client = healthy
        wait_for(lambda: host.lease().status == 200)
        healthy.wait_log("ended a transaction")
        assert person.execute("SELECT 1 AS alive").fetchone() == {"alive": 1}


def test_refusal_is_still_given_for_a_fleet_that_is_really_silent(steady, database):
    join(steady, "a")
    expire_lease(database, "a")
    assert steady.schedule().expect(503, "no_eligible_host")["excluded"]["expired_lease"] == 1


@pytest.mark.parametrize("named_by", ["the connection string", "the environment"])
def test_service_whose_first_host_is_silent_connects(
        start_controller, database, tmp_path, named_by):
    with socket.create_server(("127.0.0.1", 0), backlog=128) as silent:
        settings = database.conninfo_at(silent.getsockname()[1], database.cluster.port)
        (tmp_path / "services").write_text("\n".join(["[fleet]", *settings.split(), ""]))
        env = {"PGSERVICEFILE": tmp_path / "services"}
        if named_by == "the environment":
            env["PGSERVICE"] = "fleet"
        controller = start_controller(database="sslmode=disable" if len(env) == 2
                                      else "service=fleet", env=env)
        wait_for(lambda: controller.get("/v1/agents").status == 200)


def test_database_that_lets_nobody_in_is_an_outage(start_controller, database):
    database.cluster.admin(f"ALTER DATABASE {database.name} ALLOW_CONNECTIONS false")
    controller = start_controller(steady=True, wait=False)
    wait_for(lambda: "does not let this controller in" in controller.get("/readyz").text)
    database.cluster.admin(f"ALTER DATABASE {database.name} ALLOW_CONNECTIONS true")
    assert errors(controller.wait_ready()) == {"outage"}


def test_controller_that_goes_silent_as_it_starts_keeps_no_other_from_starting(
        database, start_controller, start_proxy):
    start_controller(steady=True).stop()
    link = start_proxy(database.cluster.port)
    link.lose_commit("tenure.plan")
    silent = start_controller(database=database.conninfo_at(link.port), wait=False)
    assert link.trapped.wait(30)
    silent.kill()
    start_controller().wait_log("ended a transaction")

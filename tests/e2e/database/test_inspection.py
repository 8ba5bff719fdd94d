"""What psql and `tenure advise` tell an operator."""

import json

import psycopg
import pytest
from harness import ROOT, run, wait_for
from harness.fleet import age_heartbeat, expire_lease, join, run_on


def set_heartbeat_age(database, host_id, age):
    database.execute("UPDATE agents SET heartbeat_at = now() - %s::interval WHERE id = %s",
                     age, host_id)


def test_views_use_the_controllers_own_threshold(start_controller, database):
    join(start_controller(steady=True, stale_after="7m"), "quiet", "quieter")
    set_heartbeat_age(database, "quiet", "6 minutes")
    set_heartbeat_age(database, "quieter", "8 minutes")
    assert database.column("SELECT id FROM host_standing WHERE stale") == ["quieter"]


def test_views_show_capacity_ownership_and_flaps(steady, database):
    (host,) = join(steady, "a", cpu_used=2, cpu_managed=0)
    run_on(host, id="s", cpu=1.5)
    assert database.rows("SELECT cpu_reserved, cpu_unaccounted, cpu_free FROM host_capacity") \
        == [{"cpu_reserved": 1.5, "cpu_unaccounted": 2, "cpu_free": 4.5}]
    assert database.value("SELECT owner_may_write FROM sandbox_ownership WHERE id = 's'") is True

    expire_lease(database, "a")
    assert database.value("SELECT owner_may_write FROM sandbox_ownership WHERE id = 's'") is False
    host.join()
    assert database.rows("SELECT agent_id, flaps FROM recent_flaps") \
        == [{"agent_id": "a", "flaps": 1}]


def test_read_only_role_runs_the_ready_queries_and_sees_no_secret(steady, database):
    (host,) = join(steady, "a")
    run_on(host, id="s")
    age_heartbeat(database, "a")
    reader = f"reader_{database.name}"
    database.cluster.admin(f"CREATE ROLE {reader} LOGIN")
    database.execute("SELECT grant_read_only(%s)", reader)

    with psycopg.connect(database.conninfo, user=reader, autocommit=True) as connection:
        answers = {path.stem: connection.execute(path.read_text()).fetchall()
                   for path in (ROOT / "sql/inspect").glob("*.sql")}
        assert answers["why_refused"] == [("stale_heartbeat", 1, ["a"])]
        assert connection.execute("SELECT id FROM sandboxes").fetchall() == [("s",)]
        for refused in ("SELECT env FROM sandboxes", "TABLE tokens", "TABLE commands",
                        "UPDATE agents SET draining = true", "UPDATE fleet SET clock_ms = 0"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                connection.execute(refused)


def test_every_table_column_and_view_has_a_comment_and_is_in_the_manual(steady, database):
    relations = database.rows("""
        SELECT relname, obj_description(oid) AS comment, ARRAY(
            SELECT attname::text FROM pg_attribute
            WHERE relkind = 'r' AND attrelid = c.oid AND attnum > 0 AND NOT attisdropped
              AND col_description(c.oid, attnum) IS NULL) AS bare
        FROM pg_class AS c WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'v')""")
    manual = (ROOT / "docs/schema.md").read_text()
    assert len(relations) > 10
    for relation in relations:
        assert relation["comment"] and not relation["bare"], relation
        assert f"`{relation['relname']}`" in manual, relation


def renew_after(database, host, seconds):
    database.execute("UPDATE agent_leases SET renewed_at = now() - make_interval(secs => %s)"
                     " WHERE agent_id = %s", seconds, host.id)
    host.lease().expect()


def advise(controller, *flags):
    done = run("tenure", "advise", *flags, env={"TENURE_URL": controller.url})
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_advice_counts_the_real_silences_against_each_ttl(start_controller, database):
    controller = start_controller(interval="10s", stale_after="30m")
    a, b, planned = join(controller, "a", "b", "planned")
    for host, seconds in [(a, 14), (a, 35), (a, 45), (b, 100)]:
        renew_after(database, host, seconds)
    planned.release()
    renew_after(database, planned, 500)

    advice = json.loads(advise(controller, "--json"))
    assert advice["silences"] == 3 and not advice["enough_data"]
    assert [(row["ttl_ms"] // 1000, row["wrong_fences"], row["hosts_fenced"])
            for row in advice["ttls"][:5]] \
        == [(30, 3, 2), (40, 2, 2), (60, 1, 1), (90, 1, 1), (120, 0, 0)]
    (current,) = [row for row in advice["ttls"] if row["current"]]
    assert (current["detection_seconds"], current["writes_per_second"]) == (60.5, 0.6)
    assert "Too little data" in advise(controller)

    database.execute("UPDATE fleet SET clock_ms = clock_ms + 5 * 86400000")
    assert "would have fenced no live host is 2m" in advise(controller)


def test_record_of_silences_is_bounded(controller, database):
    database.execute("INSERT INTO silences (agent_id, duration, clock_ms)"
                     " SELECT 'a', '1 minute', 0 FROM generate_series(1, 100500)")
    wait_for(lambda: database.value("SELECT count(*) FROM silences") == 100000)

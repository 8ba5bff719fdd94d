"""What the database itself allows and refuses to somebody at a psql prompt."""

import psycopg
import pytest
from harness.fleet import age_heartbeat, expire_lease, join, used

SCOPED_STOP = """UPDATE sandboxes SET lease_gen = %(token)s, status = 'stopping'
                 WHERE lease_gen <= %(token)s AND owner_agent_id = %(host)s AND id = %(id)s"""


@pytest.fixture
def hosts(steady):
    """Hosts a and b, which run the sandboxes a1, a2 and b1, b2."""
    joined = {name: join(steady, name, region=name)[0] for name in "ab"}
    for name, host in joined.items():
        for number in "12":
            host.run(steady.place(id=name + number, region=name))
    return joined


def refusal(database, sql):
    before = database.rows("SELECT * FROM sandboxes ORDER BY id")
    done = database.psql("-c", sql)
    assert done.returncode != 0, f"allowed: {sql}"
    assert database.rows("SELECT * FROM sandboxes ORDER BY id") == before
    return done.stderr


def stop(database, sandbox_id, host_id, token):
    with database.connect() as connection:
        values = {"id": sandbox_id, "host": host_id, "token": token}
        return connection.execute(SCOPED_STOP, values).rowcount


def test_controller_needs_no_special_rights(steady, database):
    assert not database.value("SELECT rolsuper OR rolcreatedb OR rolcreaterole FROM pg_roles"
                              " WHERE rolname = current_user")
    assert database.column("SELECT extname FROM pg_extension") == ["plpgsql"]


def test_standing_and_free_room_can_be_read_with_plain_sql(steady, database, hosts):
    steady.operate("unheard", "drain", register=True)
    age_heartbeat(database, "a")
    expire_lease(database, "b")
    rows = database.rows("""
        SELECT id, region, draining,
               now() - heartbeat_at > interval '1 minute' AS quiet,
               coalesce(expires_at - now() > interval '0', false) AS leased,
               cpu_total - cpu_used AS cpu, memory_mb_total - memory_mb_used AS memory
        FROM agents LEFT JOIN agent_leases ON agent_id = id ORDER BY now() - heartbeat_at""")
    assert [tuple(row.values()) for row in rows[:2]] == [
        ("b", "b", False, False, False, 6, 7168), ("a", "a", False, True, True, 6, 7168)]
    assert (rows[2]["draining"], rows[2]["quiet"], rows[2]["leased"]) == (True, True, False)


def test_scoped_stop_works_for_the_owner_and_the_sandbox_stops(steady, database, hosts):
    assert stop(database, "a1", "a", hosts["a"].lease_gen) == 1
    assert hosts["a"].listed() == {"a1": "stopping", "a2": "running"}
    hosts["a"].obey()
    assert (steady.status("a1"), used(steady, "a")) == ("deleted", (1, 512))
    changes = [event["detail"]["to"] for event in steady.events(sandbox_id="a1")]
    assert changes == ["creating", "running", "stopping", "deleted"]


def test_scoped_stop_touches_no_row_for_anyone_else(database, hosts):
    assert stop(database, "a1", "b", hosts["b"].lease_gen) == 0
    assert stop(database, "a1", "a", hosts["a"].term) == 0


def test_one_owners_sandboxes_can_be_stopped_together(database, hosts):
    assert database.execute("UPDATE sandboxes SET status = 'stopping'"
                            " WHERE owner_agent_id = 'a'") == 2


def test_deleting_rows_is_refused_with_the_alternative(database, hosts):
    for sql in ("DELETE FROM sandboxes WHERE updated_at < now() AND status = 'running'",
                "DELETE FROM sandboxes WHERE id = 'a1' AND owner_agent_id = 'a'",
                "DELETE FROM sandboxes WHERE false",
                "TRUNCATE sandboxes CASCADE"):
        assert "stopping" in refusal(database, sql)
    for sql in ("DELETE FROM agents WHERE id = 'a'", "TRUNCATE agent_leases CASCADE"):
        assert "/v1/agents" in refusal(database, sql)


def test_change_to_several_owners_rows_is_refused(database, hosts):
    assert "owner" in refusal(database, "UPDATE sandboxes SET status = 'stopping'")


def test_generation_cannot_go_back_or_run_ahead_of_the_lease(database, hosts):
    for sql in ("UPDATE sandboxes SET lease_gen = lease_gen - 1 WHERE id = 'a1'",
                f"UPDATE sandboxes SET lease_gen = {hosts['a'].lease_gen + 1} WHERE id = 'a1'",
                "UPDATE agent_leases SET lease_gen = lease_gen - 1 WHERE agent_id = 'a'"):
        assert "generation" in refusal(database, sql)


def test_illegal_changes_of_status_and_owner_are_refused(database, hosts):
    hosts["a"].report(hosts["a"].work()["sandboxes"][0], "deleted")
    for change in ("status = 'running' WHERE status = 'deleted'",
                   "status = 'starting' WHERE id = 'b1'",
                   "status = 'creating' WHERE id = 'b1'",
                   "status = 'dancing' WHERE id = 'b1'",
                   "owner_agent_id = 'b' WHERE owner_agent_id = 'a' AND status = 'running'",
                   "owner_agent_id = NULL WHERE id = 'b1'"):
        refusal(database, f"UPDATE sandboxes SET {change}")


def test_guards_are_not_confused_by_the_callers_search_path(database, hosts):
    with database.connect() as connection:
        connection.execute("SET search_path = pg_catalog")
        stopped = connection.execute("UPDATE public.sandboxes SET status = 'stopping'"
                                     " WHERE id = 'a1'")
        assert stopped.rowcount == 1
        with pytest.raises(psycopg.Error, match="stopping"):
            connection.execute("DELETE FROM public.sandboxes")

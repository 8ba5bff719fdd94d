"""One heavy, slow or failing request is no outage, and costs the others little."""

from harness import wait_for
from harness.fleet import in_parallel, join

SESSIONS = ("SELECT pid FROM pg_stat_activity"
            " WHERE datname = current_database() AND application_name = 'tenured'")


def after_placing(database, body):
    database.execute("CREATE FUNCTION planted() RETURNS trigger LANGUAGE plpgsql"
                     f" AS $$ BEGIN {body}; RETURN NULL; END $$")
    database.execute("CREATE TRIGGER planted AFTER INSERT ON sandboxes"
                     " REFERENCING NEW TABLE AS new_rows EXECUTE FUNCTION planted()")


def test_large_requests_are_not_gathered_into_one_huge_batch(steady, database):
    join(steady, "a")
    database.execute("CREATE TABLE batches (size bigint)")
    after_placing(database, "INSERT INTO batches SELECT count(*) FROM new_rows;"
                            " PERFORM pg_sleep(0.5) FROM batches HAVING count(*) = 1")
    env = {f"V{number}": "x" * 60000 for number in range(10)}
    in_parallel(lambda name: wait_for(lambda: steady.schedule(id=name, env=env).status < 300),
                "abcde")
    assert database.value("SELECT max(size) FROM batches") <= 2


def test_statement_that_fails_is_an_internal_error_and_no_outage(steady, database):
    join(steady, "a")
    after_placing(database, "RAISE 'planted fault'")
    steady.schedule().expect(500, "internal_error")
    assert "planted fault" in steady.log()
    assert "database unavailable" not in steady.log()


def test_slow_listing_is_cut_short_and_drops_no_connection(steady, database):
    join(steady, "a")
    database.execute("CREATE OR REPLACE FUNCTION page(documents json[], cursors text[],"
                     " size integer) RETURNS text RETURN pg_sleep(60)::text")
    sessions = set(database.column(SESSIONS))
    steady.get("/v1/agents").expect(503, "overloaded")
    assert len(sessions - set(database.column(SESSIONS))) <= 1  # the migration's may be closing

"""The schema's files, and installing them: versions, locks, failures and the rehearsal."""

import re

import psycopg
import pytest
from harness import ROOT, holds_for, run, wait_for
from harness.fleet import join
from harness.release import RELEASE_BUILD, every_row, load_dump
from harness.schema import (SCHEMA_FILE, VERSION_FILE, dump_schema, logic_digest, logic_version)

VIEWS = ["host_standing", "host_capacity", "sandbox_ownership", "recent_flaps"]


@pytest.fixture
def another_database(postgres, cleanup):
    def create():
        database = postgres.create_database()
        cleanup.callback(database.drop)
        return database
    return create


def check(database):
    return run("tenured", "--check", "--database", database.conninfo)


def start_and_fail(database):
    return run("tenured", "--listen", "127.0.0.1:0", "--database", database.conninfo)


def test_changed_logic_has_a_new_version():
    assert VERSION_FILE.read_text().split()[1] == logic_digest(), "run `make schema`"


def test_migrations_hold_no_logic_and_logic_holds_no_tables():
    def made(folder):
        text = "".join(path.read_text() for path in ROOT.glob(f"sql/{folder}/*.sql"))
        return set(re.findall(r"(?m)^(?:CREATE|ALTER) (?:UNIQUE |UNLOGGED )?(OR REPLACE \w+|\w+)",
                              text))
    assert made("migrations") == {"TABLE", "INDEX"}
    assert made("logic") == {f"OR REPLACE {kind}"
                             for kind in ("FUNCTION", "AGGREGATE", "TRIGGER", "VIEW")}


def test_schema_file_is_what_a_controller_makes(steady, database, another_database, tmp_path):
    """Each text is loaded and dumped again, so that this server's version words both."""
    def as_loaded(text):
        (tmp_path / "schema.sql").write_text(text)
        copy = another_database()
        assert copy.psql("-q", "-f", tmp_path / "schema.sql").stderr == ""
        return dump_schema(copy)

    committed = SCHEMA_FILE.read_text()
    assert f"logic {logic_version()}." in committed, "run `make schema`"
    assert as_loaded(committed) == as_loaded(dump_schema(database)), "run `make schema`"


def test_fresh_and_upgraded_databases_have_the_same_schema(steady, database, start_controller,
                                                           another_database):
    upgraded = load_dump(another_database())
    start_controller(database=upgraded, steady=True)
    assert dump_schema(upgraded) == dump_schema(database)
    assert every_row(upgraded)["transitions"] == every_row(database)["transitions"]


@pytest.mark.parametrize("origin", ["fresh", "release"])
def test_every_table_can_be_given_a_column_with_a_default(origin, database, start_controller):
    if origin == "fresh":
        start_controller(steady=True).stop()
    else:
        # As a later migration finds it, in the same upgrade and before the logic is installed.
        load_dump(database).execute((ROOT / "sql/migrations/0011_versions.sql").read_text())
    tables = list(every_row(database))
    for table in tables:
        database.execute(f"ALTER TABLE {table} ADD later integer NOT NULL DEFAULT 7")
    assert len(tables) > 15 and database.value("SELECT later FROM fleet") == 7


def test_views_work_whatever_the_readers_search_path(start_controller, database):
    database.execute('CREATE SCHEMA "Our fleet"')
    database.execute(f'ALTER DATABASE {database.name} SET search_path = "Our fleet"')
    controller = start_controller(steady=True)
    join(controller, "a")[0].run(controller.place())
    database.execute("SET search_path = ''")
    assert [len(database.rows(f'TABLE "Our fleet".{view}')) for view in VIEWS] == [1, 1, 1, 0]


def test_upgrade_keeps_users_grants_and_views(database, start_controller):
    reader = f"reader_{database.name}"
    database.cluster.admin(f"CREATE ROLE {reader} LOGIN")
    load_dump(database).execute(f"""
        SELECT grant_read_only('{reader}');
        REVOKE EXECUTE ON FUNCTION token_document(tokens) FROM PUBLIC;
        CREATE VIEW mine AS SELECT id, verdict, is_live(l)
                            FROM host_standing JOIN agent_leases AS l ON agent_id = id;
        GRANT SELECT ON mine TO {reader}""")

    def grants():
        return set(re.findall(r"(?m)^(?:GRANT|REVOKE) .*", dump_schema(database, privileges=True)))

    before = grants()
    start_controller(steady=True)
    assert len(before) > 20 and grants() == before
    with psycopg.connect(database.conninfo, user=reader) as connection:
        assert connection.execute("SELECT verdict FROM mine WHERE id = 'heir'").fetchall() \
            == [("draining",)]


@pytest.mark.parametrize("installed, replaced", [(0, True), (9999, False)])
def test_older_logic_is_replaced_and_newer_logic_is_left(steady, database, installed, replaced):
    database.execute("CREATE OR REPLACE FUNCTION default_cpu() RETURNS numeric RETURN 3")
    database.execute("UPDATE schema_logic SET version = %s", installed)
    steady.restart()
    assert database.value("SELECT default_cpu()") == (1 if replaced else 3)
    assert database.value("SELECT version FROM schema_logic") == max(installed, logic_version())


@pytest.mark.parametrize("obstacle, words", [
    ("CREATE TABLE controllers (theirs text)",
     r'0011_versions.sql: relation .?"controllers.?" already exists'),
    ("CREATE FUNCTION default_cpu() RETURNS text RETURN 'theirs'",
     "31_eligibility.sql: cannot change return type"),
    ("""CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN RAISE feature_not_supported USING MESSAGE = 'not today'; END $$;
        CREATE TRIGGER veto BEFORE INSERT ON schema_migrations EXECUTE FUNCTION veto()""",
     "not today"),
    ("DELETE FROM schema_migrations WHERE version = 10",
     "version 9, from before the first release"),
], ids=["table", "function", "0A000", "too-old"])
def test_upgrade_that_cannot_succeed_ends_the_program_and_changes_nothing(
        database, obstacle, words):
    load_dump(database).execute(obstacle)
    before = dump_schema(database), every_row(database)
    for done in check(database), start_and_fail(database):
        assert done.returncode == 1 and re.search(words, done.stderr), done.stderr
    assert (dump_schema(database), every_row(database)) == before


def test_role_that_switches_triggers_off_is_refused(database):
    database.cluster.admin(f"ALTER DATABASE {database.name} SET session_replication_role = replica")
    done = start_and_fail(database)
    assert done.returncode == 1 and "session_replication_role" in done.stderr


def test_check_rehearses_the_upgrade_and_rolls_it_back(database):
    before = dump_schema(load_dump(database)), every_row(database)
    done = check(database)
    assert done.returncode == 0 and "from version 10 to" in done.stdout, done.stderr
    assert (dump_schema(database), every_row(database)) == before


@pytest.fixture
def renewing(database, start_controller):
    """A host that the release's controller serves, with an interval of four seconds."""
    load_dump(database).execute("ALTER TABLE tokens DISABLE TRIGGER USER; DELETE FROM tokens;"
                                "ALTER TABLE tokens ENABLE TRIGGER USER")
    [host] = join(start_controller(steady=True, interval="4s", build=RELEASE_BUILD), "a")
    host.keep_alive()
    yield host
    host.go_silent()


def assert_renews_throughout(host, until):
    """The release gives a renewal five seconds to get its locks, and then refuses it."""
    term = host.term
    wait_for(lambda: host.lease().expect() and until())
    assert host.term == term


def test_upgrade_gives_way_to_a_lock_and_tries_again(renewing, database, start_controller):
    with database.holding("TABLE recent_flaps"):
        new = start_controller(steady=True, wait=False)
        assert_renews_throughout(renewing, lambda: new.log().count("gave way") >= 2)
        assert "upgrade the schema" in new.schedule().expect(503, "store_unavailable")["error"]
        rehearsal = check(database)
        assert rehearsal.returncode == 1 and "give way" in rehearsal.stderr
        holds_for(lambda: not new.ready(), 0.1)
    assert_renews_throughout(renewing, new.ready)


@pytest.mark.slow
def test_slow_upgrade_is_cut_short_while_hosts_renew(renewing, database, start_controller):
    # It stalls at its very end, with all of its locks taken.
    database.execute("""
        CREATE FUNCTION stall() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
            PERFORM pg_sleep(60) FROM pg_event_trigger_ddl_commands()
            WHERE object_identity LIKE '%grant_read_only%';
        END $$""")
    database.cluster.admin("CREATE EVENT TRIGGER stall ON ddl_command_end EXECUTE FUNCTION stall()",
                           database.name)
    assert "not done in the 2000 ms" in check(database).stderr
    new = start_controller(steady=True, wait=False)
    assert_renews_throughout(renewing, lambda: "not done in the 2000 ms" in new.log())
    database.cluster.admin("DROP EVENT TRIGGER stall", database.name)
    assert_renews_throughout(renewing, new.ready)

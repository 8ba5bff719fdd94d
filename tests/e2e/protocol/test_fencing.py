"""sql/fencing, used as a plain role, and the example of docs/fencing.md exactly as printed."""

import concurrent.futures
import re
import subprocess
import sys

import psycopg
import pytest

from harness import ROOT, wait_for

FENCE = "SELECT tenure_fence(%s, %s)"
INSTALL = ROOT / "sql/fencing/tenure_fence.sql"
# Tokens are as large as the time in microseconds.
OLD, NEW, NEWEST = (1_800_000_000_000_000 + step for step in range(3))


def printed(language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / "docs/fencing.md").read_text(), re.S)[1]


@pytest.fixture
def books(database):
    installed = database.psql("-f", INSTALL)
    assert installed.returncode == 0, installed.stderr
    database.execute(printed("sql"))
    database.execute("SET statement_timeout = '30s'")
    return database


@pytest.fixture
def start_copy(books, processes):
    def start(token):
        env = {"APP_DATABASE": books.conninfo, "TENURE_SANDBOX_ID": "billing",
               "TENURE_FENCING_TOKEN": token}
        return processes.start(sys.executable, "-c", printed("python"), env=env, name="copy",
                               stdin=subprocess.PIPE, bufsize=0)
    return start


@pytest.fixture
def begin(books, cleanup):
    """begin(token) opens a transaction, fences it and leaves it open."""
    def start(token, resource="billing"):
        connection = books.connect()
        cleanup.callback(connection.close)
        connection.execute("SET statement_timeout = '30s'")
        connection.execute(FENCE, (resource, token))
        return connection
    return start


def bill(copy, customer):
    copy.child.stdin.write(f"{customer}\n".encode())


def invoices(books):
    return books.column("SELECT number || ' ' || customer FROM invoices ORDER BY number")


def sessions(books, token, state):
    return books.value("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
                       "AND application_name = %s AND %s IN (state, wait_event_type)",
                       f"tenure_fence {token}", state)


def refusal(books, token, resource="billing"):
    with pytest.raises(psycopg.Error) as caught:
        books.execute(FENCE, resource, token)
    return caught.value


def test_replaced_copy_is_refused_and_exits(books, start_copy):
    old = start_copy(OLD)
    bill(old, "ada")
    wait_for(lambda: invoices(books))
    bill(start_copy(NEW), "bob")
    wait_for(lambda: len(invoices(books)) == 2)
    bill(old, "late")
    assert old.wait() == 1
    assert "replaced by a newer copy" in old.log()
    assert invoices(books) == ["1 ada", "2 bob"]


def test_copy_frozen_holding_locks_neither_blocks_its_successor_nor_commits(books, start_copy):
    old = start_copy(OLD)
    with books.holding("LOCK invoices"):
        bill(old, "frozen")
        wait_for(lambda: sessions(books, OLD, "Lock"))
        old.pause()
    wait_for(lambda: sessions(books, OLD, "idle in transaction"))
    with pytest.raises(psycopg.errors.LockNotAvailable):
        books.execute("SELECT FROM counter FOR UPDATE NOWAIT")

    bill(start_copy(NEW), "bob")
    wait_for(lambda: invoices(books))
    old.resume()
    assert old.wait() == 1
    assert start_copy(OLD).wait() == 1
    assert invoices(books) == ["1 bob"]


def test_copy_frozen_in_its_very_first_transaction_is_ended_too(books, begin):
    frozen = begin(OLD)
    books.execute(FENCE, "billing", NEW)
    with pytest.raises(psycopg.OperationalError):
        frozen.commit()
    assert refusal(books, OLD).sqlstate == "TF001"


def test_older_copy_never_ends_a_newer_one_that_has_yet_to_commit(books, begin):
    books.execute(FENCE, "billing", OLD)
    newest = begin(NEWEST)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        latecomer = pool.submit(begin, NEW)
        wait_for(lambda: sessions(books, NEW, "Lock"))
        newest.commit()
        assert latecomer.exception().sqlstate == "TF001"


def test_transactions_of_one_copy_run_side_by_side(books, begin):
    books.execute(FENCE, "billing", NEW)
    for number, connection in enumerate([begin(NEW), begin(NEW)]):
        connection.execute("INSERT INTO invoices VALUES (%s, 'ada')", (number,))
        connection.commit()
    assert invoices(books) == ["0 ada", "1 ada"]


def test_takeover_leaves_other_resources_alone(books, begin):
    other = begin(OLD, "it's another; --")
    books.execute(FENCE, "billing", NEW)
    other.commit()
    assert books.column("SELECT token FROM tenure_fences ORDER BY resource") == [NEW, OLD]


def test_snapshot_from_before_a_takeover_does_not_get_past_the_fence(books):
    books.execute(FENCE, "billing", OLD)
    with books.connect() as old:
        old.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        old.execute("SELECT FROM counter")
        books.execute(FENCE, "billing", NEW)
        with pytest.raises(psycopg.errors.SerializationFailure):
            old.execute(FENCE, ("billing", OLD))


def test_racing_copies_commit_in_the_order_of_their_tokens(books):
    books.execute("CREATE TABLE writes (position serial, token bigint)")

    def write(token):
        for _ in range(20):
            try:
                with books.connect() as connection:
                    connection.execute(FENCE, ("billing", token))
                    connection.execute("UPDATE counter SET last_number = last_number + 1")
                    connection.execute("INSERT INTO writes (token) VALUES (%s)", (token,))
            except psycopg.Error as error:
                assert token < NEWEST, error
                return

    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        list(pool.map(write, [OLD, OLD, NEW, NEW, NEWEST, NEWEST]))
    tokens = books.column("SELECT token FROM writes ORDER BY position")
    assert tokens == sorted(tokens) and tokens.count(NEWEST) == 40


def test_missing_token_is_an_error_and_not_a_pass(books):
    assert "TENURE_FENCING_TOKEN" in str(refusal(books, None))
    assert "resource name" in str(refusal(books, NEW, resource=None))


def test_session_settings_are_as_before_once_the_transaction_ends(books):
    books.execute(FENCE, "billing", NEW)
    assert (books.value("SHOW application_name"), books.value("SHOW lock_timeout")) == ("test", "0")


def test_installing_again_keeps_the_tokens(books):
    books.execute(FENCE, "billing", NEW)
    assert books.psql("-f", INSTALL).returncode == 0
    assert refusal(books, OLD).sqlstate == "TF001"

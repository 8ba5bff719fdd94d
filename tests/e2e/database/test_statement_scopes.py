"""Reads every statement that the controller runs, and fails on a write that is not scoped."""

import re

import pytest
from harness.source import STATEMENTS, found

# The column that ties a row of each table to one host.
HOST_COLUMNS = {"agents": "id", "agent_leases": "agent_id", "drain_holds": "agent_id",
                "former_holders": "agent_id", "left_copies": "agent_id", "orphans": "agent_id",
                "commands": "agent_id", "kept_files": "agent_id", "power_fences": "agent_id",
                "orphan_requests": "agent_id"}

# Writes that name no host, by statement and table.
EXCEPTIONS = {
    ("step_clock", "fleet"): "the one row that the whole fleet shares",
    ("set_brake", "fleet"): "the one row that the whole fleet shares",
    ("reclaim_host", "fleet"): "the rate limit spans all hosts",
    ("begin_power_fence", "fleet"): "the rate limit spans all hosts",
    ("forget", "fleet"): "tells every controller to read the fleet afresh",
    ("upgrade", "schema_logic"): "the one row with the version of the logic",
    ("put_template", "templates"): "templates belong to no host",
    ("delete_template", "templates"): "templates belong to no host",
    ("put_project", "projects"): "projects belong to no host",
    ("delete_project", "projects"): "projects belong to no host",
    ("keep_room", "kept_room"): "one row for each project, which only steers the scheduler",
    ("number_events", "events"): "gives ids to committed history",
    ("number_events", "event_numbering"): "gives ids to committed history",
    ("prune_events", "events"): "history goes by age",
    ("prune_events", "event_numbering"): "history goes by age",
    ("drop_command", "commands"): "the caller's own command, by its random id",
    ("withdraw_command", "commands"): "the caller's own command, by its random id",
    ("prune_silences", "silences"): "the record goes by age",
    ("revoke_token", "tokens"): "one token, by its name",
    ("revoke_all_tokens", "tokens"): "all but one, by its name",
    ("join_host", "tokens"): "scoped by host, though most tokens have none",
    ("forget", "tokens"): "scoped by host, though most tokens have none",
    ("leave", "tokens"): "scoped by host, though most tokens have none",
    ("prune_commands", "commands"): "commands whose caller is gone",
}

WRITE = re.compile(r"\b(?:(?<!FOR )(?<!KEY )(?<!DO )UPDATE|DELETE FROM|TRUNCATE|MERGE INTO)"
                   r" (?:ONLY )?(\w+)(?: AS (\w+))?", re.I)
UPSERT = re.compile(r"\bINSERT INTO (\w+)(?:(?!INSERT INTO).)*? ON CONFLICT \(([^)]*)\) DO UPDATE",
                    re.I)


def outermost(sql):
    """The text as far as the bracket that closes it, with what inner brackets hold left out."""
    depth, kept = 0, ""
    for character in sql:
        depth += {"(": 1, ")": -1}.get(character, 0)
        if depth < 0:
            break
        if depth == 0:
            kept += character
    return kept


def writes(sql):
    """Gives the table of each write, and the (column, operator) pairs that all its rows meet."""
    sql = " ".join(re.sub(r"--.*|'[^']*'", " ", sql).split())
    for write in WRITE.finditer(sql):
        clauses = outermost(sql[write.end():]).lower()
        where = clauses.partition(" where ")[2].partition(" returning ")[0]
        # A queued sandbox is scoped by having no owner.
        where = re.sub(r"owner_agent_id is (not distinct from|(?=null))", "owner_agent_id = ",
                       where)
        where = " ".join(where.split())
        terms = [] if " or " in where else where.split(" and ")
        own = write[2] or write[1]
        tests = [re.fullmatch(rf"(?:{own}\.)?(\w+) (=|<=) (?!{own}\.)\S.*", term) for term in terms]
        yield write[1], {test.groups() for test in tests if test}
    for upsert in UPSERT.finditer(sql):
        yield upsert[1], {(column, "=") for column in upsert[2].split(", ")}


def unscoped(sql):
    """The tables that it writes to without the predicates that they call for."""
    def is_scoped(table, predicates):
        if table == "sandboxes":
            return ("owner_agent_id", "=") in predicates and bool(
                {("lease_gen", "<="), ("lease_gen", "=")} & predicates)
        return (HOST_COLUMNS.get(table), "=") in predicates
    return {table for table, predicates in writes(sql) if not is_scoped(table, predicates)}


def test_every_write_is_scoped_or_listed_with_a_reason():
    written = {(name, table) for name, sql in STATEMENTS.items() for table in unscoped(sql)}
    assert written == set(EXCEPTIONS)


def test_no_exception_is_made_for_sandboxes():
    assert "sandboxes" not in {table for _, table in EXCEPTIONS}
    assert "sandboxes" in dict(writes(STATEMENTS["write_status"]))


@pytest.mark.parametrize("sql", [
    "DELETE FROM sandboxes",
    "truncate sandboxes",
    "UPDATE sandboxes AS s SET status = r.status FROM r WHERE s.owner_agent_id = r.agent_id",
    "UPDATE sandboxes AS s SET owner_agent_id = r.id FROM r WHERE s.lease_gen <= r.lease_gen",
    "UPDATE sandboxes AS s SET x = 1 WHERE s.owner_agent_id = r.id -- AND s.lease_gen <= r.gen",
    "UPDATE sandboxes AS s SET x = 1 WHERE s.owner_agent_id = r.id AND s.lease_gen <= s.lease_gen",
    "UPDATE sandboxes AS s SET x = 1 WHERE s.owner_agent_id = r.id AND s.lease_gen <= r.gen OR r.x",
    "UPDATE sandboxes AS s SET x = 1 WHERE s.owner_agent_id = r.id AND l.lease_gen <= r.gen",
    "UPDATE sandboxes AS s SET x = 1 WHERE s.owner_agent_id IS NULL",
    "UPDATE sandboxes AS s SET x = 1 WHERE s.owner_agent_id IS NOT NULL AND s.lease_gen <= r.gen",
    "WITH w AS (DELETE FROM sandboxes) SELECT WHERE owner_agent_id = $1 AND lease_gen <= $2",
    "INSERT INTO sandboxes SELECT * FROM r ON CONFLICT (id) DO UPDATE SET status = r.status",
])
def test_scan_catches_a_missing_or_useless_predicate(sql):
    assert unscoped(sql) == {"sandboxes"}


def test_c_sources_hold_no_writes_of_their_own():
    literal = re.compile(r'"[^"\n]*\b(UPDATE \w+ SET|DELETE FROM|INSERT INTO|TRUNCATE)\b')
    sources = [path for part in ("store", "controller") for path in found(f"src/{part}/**/*.c")]
    assert sources
    assert [path.name for path in sources if literal.search(path.read_text())] == []

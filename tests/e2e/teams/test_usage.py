"""What was reserved, and for how long."""

import csv
import io
from datetime import timedelta

import pytest
from harness import wait_for
from harness.fleet import expire_lease, join, pass_grace, wait_owner


def totals(client, **query):
    return client.get("/v1/usage", **query).expect()["items"]


def plant(database, start, end, lost=None, project="red", metadata=None):
    database.execute("INSERT INTO ended_copies"
                     " VALUES ('old', 1, %s, 'a', 2, 100, NULL, NULL, %s::jsonb,"
                     " %s, %s, %s::tstzmultirange)", project, metadata, start, end, lost)


def test_period_cuts_copies_and_lost_time_exactly(admin, red, database):
    plant(database, "2020-01-31 23:00Z", "2020-02-01 02:00Z",
          "{[2020-01-31 23:50Z,2020-02-01 00:10Z),[2020-02-01 01:59Z,)}")

    def seconds(start=None, end=None):
        return [(each["cpu_seconds"] / 2, each["lost_cpu_seconds"] / 2,
                 (each["memory_mb_seconds"] + each["lost_memory_mb_seconds"]) / 100)
                for each in totals(red, **{"from": start, "to": end})]
    assert seconds() == [(9540, 1260, 10800)]
    assert seconds(end="2020-02-01") == [(3000, 600, 3600)]
    assert seconds("2020-02-01") == seconds("2020-02-01T01:00:00+01:00") \
        == seconds("2020-02-01 01:00:00 01:00") == [(6540, 660, 7200)]
    assert seconds("2020-02-01T00:30:00Z", "2020-02-01T00:30:00.25Z") == [(0.25, 0, 0.25)]
    assert seconds("2020-02-01T02:00:00Z") == seconds(end="2020-01-31T23:00:00Z") == []
    assert database.value("SELECT cpu_seconds FROM sandbox_usage") == 2 * 9540


@pytest.mark.parametrize("query, words", [
    ({"from": "yesterday"}, "from must be a date"), ({"to": "2020-02-30"}, "to must be a date"),
    ({"from": "2021-01-01", "to": "2020-01-01"}, "not be later")])
def test_bad_period_is_refused(red, query, words):
    assert words in red.get("/v1/usage", **query).expect(400, "invalid_field")["error"]


def test_each_copy_has_a_row_and_time_on_a_lost_host_is_apart(admin, red, database):
    red.queue("service", cpu=2, on_host_loss="replace", metadata={"app": "shop", "long": "x" * 257})
    assert totals(red) == []
    [doomed] = join(admin, "doomed")
    doomed.run(red.placed("service"))
    [heir] = join(admin, "heir")
    pass_grace(database, alive=[heir])
    copy = heir.run(wait_owner(admin, "service", "heir"))
    assert totals(red)[0]["copies"] == 2
    heir.report(copy, "deleted", exit_code=0)

    with database.connect() as connection:
        first, then = connection.execute(
            "SELECT agent_id, started_at, ended_at, cpu_seconds, lost_cpu_seconds, metadata"
            " FROM sandbox_usage ORDER BY started_at").fetchall()
    assert (first["agent_id"], then["agent_id"]) == ("doomed", "heir")
    assert first["metadata"] == {"app": "shop"} and first["ended_at"] == then["started_at"]
    # Skipping time has put the end of its lease before its start.
    assert first["cpu_seconds"] == 0 < first["lost_cpu_seconds"]
    assert then["lost_cpu_seconds"] == 0
    lasted = then["ended_at"] - then["started_at"]
    assert timedelta(seconds=float(then["cpu_seconds"]) / 2) == lasted
    assert totals(red) == totals(red)


def test_copy_that_comes_back_is_counted_again(admin, red, database):
    [host] = join(admin, "a")
    sandbox = host.run(red.place("pet", grace_seconds=0))
    expire_lease(database, "a")
    database.execute("UPDATE fleet SET clock_ms = clock_ms + 1900000")
    admin.wait_status("pet", "lost")
    before, after = totals(red)[0], totals(red)[0]
    assert 0 < before["cpu_seconds"] == after["cpu_seconds"]
    assert before["lost_cpu_seconds"] < after["lost_cpu_seconds"]
    host.join().run(sandbox)
    before, after = totals(red)[0], totals(red)[0]
    assert before["cpu_seconds"] < after["cpu_seconds"] and after["copies"] == 1
    assert 0 < before["lost_cpu_seconds"] == after["lost_cpu_seconds"]


def test_totals_outlive_retention(start_controller):
    controller = start_controller(steady=True, interval="200ms", retention="1s")
    [host] = join(controller, "a")
    host.report(host.run(controller.place(id="job", metadata={"repo": "x"})), "deleted")
    [before] = totals(controller, by="repo")
    wait_for(lambda: controller.get("/v1/sandboxes/job").status == 404)
    assert totals(controller, by="repo") == [before] and before["value"] == "x"


def test_totals_by_metadata_and_as_csv_in_which_no_text_is_a_formula(admin, red, database):
    values = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\tx", 'a,"b"\r\n=c', "plain", "é"]
    join(admin, "a", cpu_total=64)
    for value in [*values, "plain", None]:
        red.end(red.place(metadata={"=key": value})["id"])
    assert {each.get("value"): each["copies"] for each in totals(red, by="=key")} \
        == {**dict.fromkeys([*values, None], 1), "plain": 2}

    reply = red.get("/v1/usage", by="=key", format="csv")
    header, *rows = csv.reader(io.StringIO(reply.text, newline=""))
    assert header[:4] == ["project", "'=key", "copies", "cpu_seconds"]
    assert {row[1] for row in rows} == {"", *values[6:], *("'" + value for value in values[:6])}
    assert all(len(row) == len(header) and float(row[3]) > 0 for row in rows)


def test_answer_that_would_be_too_long_is_refused(admin, database):
    database.execute("INSERT INTO ended_copies"
                     " SELECT 'old', 1, 'p' || n, 'a', 1, 1, NULL, NULL, NULL,"
                     " '2020-01-01', '2020-01-02' FROM generate_series(1, 20001) AS n")
    admin.get("/v1/usage").expect(400, "too_many_rows")
    assert len(totals(admin, project="p7")) == 1

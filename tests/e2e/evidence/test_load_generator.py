"""The benchmarks' figures are only worth something if the load generator counts truly."""

import sys
import time

import pytest

from harness import ROOT, free_port, run, wait_for

sys.path.append(str(ROOT / "tests/bench"))
from load import CALLS, LOAD, Fleet, flood, line, write_lines  # noqa: E402


def start_fleet(processes, controller, **size):
    fleet = processes.add(Fleet(processes.directory, controller, **size)).start()
    return fleet, fleet.wait_joined(timeout=60)


def test_simulated_hosts_join_and_claim_their_sandboxes(steady, database, processes):
    fleet, joining = start_fleet(processes, steady, hosts=12, polls=4, connections=3)
    assert steady.get("/v1/fleet")["hosts"]["eligible"] == 12
    assert len(steady.items("/v1/agents", labels="polls=yes")) == 4

    creates = flood(steady, "post", path="/v1/sandboxes", body={"labels": {"polls": "yes"}},
                    expect=201, count=20, connections=2)
    assert (creates["count"], creates["errors"]) == (20, {})
    assert 0 < creates["p50_ms"] <= creates["p99_ms"] <= creates["max_ms"]
    assert database.column("SELECT status::text FROM sandboxes") == ["running"] * 20
    for report in joining, fleet.report():
        assert (report["stale"], report["fenced"]) == (0, 0)
        assert [report[call]["errors"] for call in CALLS] == [{}] * len(CALLS)


def test_a_script_sends_its_lines_in_order(steady, database, processes):
    start_fleet(processes, steady, hosts=2)
    script = write_lines(processes.directory, [
        line("POST", "/v1/schedule", {"id": "ends"}), line("DELETE", "/v1/sandboxes/ends"),
        line("POST", "/v1/schedule", {"id": "stays"}), line("DELETE", "/v1/sandboxes/unknown")])
    tally = flood(steady, "script", lines=script, hosts=1, count=4)
    assert (tally["count"], tally["errors"]) == (3, {"404 unknown_sandbox": 1})
    assert database.column("SELECT status FROM sandboxes ORDER BY id") == ["deleted", "creating"]


def test_the_totals_since_joining_add_up_the_later_reports(controller, processes):
    fleet, _ = start_fleet(processes, controller, hosts=3)
    periods = []

    def two_periods_had_renewals():
        periods.append(fleet.report()["renewals"])
        return sum(period["count"] > 0 for period in periods) >= 2

    wait_for(two_periods_had_renewals)
    totals = periods[-1]["since_joining"]
    assert totals["count"] == sum(period["count"] for period in periods)
    assert totals["p99_ms"] == totals["max_ms"] == max(period["max_ms"] for period in periods)


@pytest.mark.slow
def test_hosts_that_lapse_are_counted(controller, processes):
    fleet, _ = start_fleet(processes, controller, hosts=3)
    controller.stop()
    fleet.settled_report()  # a controller that is stopping gives other errors

    def all_lapsed():
        report = fleet.report()
        return (report["stale"], report["fenced"]) == (3, 3) and report["renewals"]["errors"]

    assert wait_for(all_lapsed, every=0.3).keys() <= {"Connection refused", "closed", "timed out"}


def test_a_stall_counts_against_every_create_that_fell_due_in_it(steady, database, processes):
    fleet, _ = start_fleet(processes, steady, hosts=2, polls=2, creates=20)
    steady.pause()
    time.sleep(0.2)
    before = fleet.report()["creates"]["count"]
    time.sleep(1)
    steady.resume()
    report = fleet.settled_report()
    creates = report["creates"]
    assert creates["count"] >= 20 and creates["max_ms"] >= 1000
    assert report["unanswered"] == 0
    assert len(database.column("SELECT id FROM sandboxes")) >= before + creates["count"]


def test_a_settled_report_waits_for_every_first_inventory(steady, processes):
    fleet, _ = start_fleet(processes, steady, hosts=5, inventories=3, copies=4)
    assert fleet.begin_inventories()["inventories"]["count"] == 0
    report = fleet.settled_report()
    assert (report["inventories"]["count"], report["inventories_owed"]) == (3, 0)
    assert len(steady.items("/v1/orphans")) == 12


def test_a_flood_can_read(steady):
    assert flood(steady, "get", path="/v1/standing", count=4)["count"] == 4
    assert flood(steady, "get", path="/v1/agents/none", count=4)["errors"] == {
        "404 unknown_host": 4}


def test_a_flood_counts_each_failure_by_its_cause(steady, database):
    renewals = flood(steady, "renew", hosts=5, count=15, warm_up=5)
    assert (renewals["count"], renewals["errors"]) == (10, {})
    steady.operate("host-0", "fence")
    renewals = flood(steady, "renew", hosts=5, count=5)
    assert (renewals["count"], renewals["errors"]) == (4, {"409 fenced_by_operator": 1})


@pytest.mark.parametrize("arguments, complaint", [
    (["stampede"], "name one load"),
    (["fleet", "--polls=2", "--hosts=1"], "--polls must be"),
    (["renew", "--connections=2000000000"], "descriptors"),
    (["post"], "--path"),
    (["get"], "--path"),
    (["fleet", "--creates=1"], "needs --polls"),
    (["fleet", "--inventories=2", "--hosts=1"], "--inventories must be"),
])
def test_misuse_is_refused(arguments, complaint):
    done = run(LOAD, *arguments, f"--port={free_port()}")
    assert done.returncode == 2 and complaint in done.stderr

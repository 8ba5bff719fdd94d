"""Ended sandboxes and old events go after the retention time, and nothing else does."""

from harness import wait_for
from harness.fleet import join, pass_grace, used, wait_owner, wait_ticks

BRIEF = {"steady": True, "interval": "1s", "retention": "1s"}


def gone(controller, sandbox_id):
    return controller.get(f"/v1/sandboxes/{sandbox_id}").status == 404


def wait_pruning(controller, host):
    """Ends a sandbox and sees it pruned, so anything older has had its turn."""
    marker = host.run(controller.place(region=host.offer.get("region")))
    host.report(marker, "deleted")
    host.inventory()
    wait_for(lambda: gone(controller, marker["id"]), timeout=60)


def test_ended_sandboxes_and_old_events_go_and_live_ones_stay(start_controller, database):
    controller = start_controller(**BRIEF)
    [host] = join(controller, "a")
    host.run(controller.place(id="live"))
    host.report(host.run(controller.place(id="failed")), "failed")
    controller.place(id="never-started")
    controller.delete("/v1/sandboxes/never-started")
    controller.events()  # which gives each its id, though by now they may have gone
    newest = database.value("SELECT last_id FROM event_numbering")

    wait_pruning(controller, host)
    wait_for(lambda: [item["id"] for item in controller.items("/v1/sandboxes")] == ["live"])
    wait_for(lambda: all(event["id"] > newest for event in controller.events()))
    assert used(controller, "a") == (1, 512)
    assert controller.violations() == {}


def test_event_ids_keep_rising_after_the_history_is_pruned(start_controller, database):
    controller = start_controller(steady=True, interval="1s")
    controller.operate("a", "drain", register=True)
    cursor = wait_for(lambda: controller.get("/v1/events")["next"])
    database.execute("UPDATE events SET at = at - interval '90 days'")
    wait_for(lambda: not controller.events(kind="host_registered"), timeout=60)
    with controller.stream("/v1/events", after=cursor, kind="undrain") as stream:
        controller.operate("a", "undrain")
        assert next(stream)["data"]["id"] > cursor


def test_nothing_goes_within_the_retention_time(start_controller, database):
    controller = start_controller(steady=True, interval="200ms")
    [host] = join(controller, "a")
    host.report(host.run(controller.place(id="s")), "deleted")
    host.inventory()
    wait_ticks(database, 25)
    assert controller.status("s") == "deleted" and len(controller.events(sandbox_id="s")) == 3


def test_row_stays_as_a_verdict_until_its_former_host_has_confirmed(start_controller, database):
    controller = start_controller(**BRIEF)
    [away] = join(controller, "away")
    frozen = away.run(controller.place(id="moved", on_host_loss="replace"))
    stopped = away.run(controller.place(id="stopped"))
    controller.delete("/v1/sandboxes/stopped")
    [spare] = join(controller, "spare", region="r")
    pass_grace(database, alive=[spare])
    spare.report(spare.run(wait_owner(controller, "moved", "spare")), "deleted")
    controller.wait_status("stopped", "deleted")

    wait_pruning(controller, spare)
    assert away.join().inventory(frozen, stopped) == {"moved": "stop", "stopped": "stop"}
    away.inventory()
    wait_for(lambda: gone(controller, "moved") and gone(controller, "stopped"), timeout=60)


def test_forgetting_a_host_lets_its_rows_go(start_controller, database):
    controller = start_controller(**BRIEF)
    join(controller, "a")[0].run(controller.place(id="s"))
    pass_grace(database)
    controller.operate("a", "confirm-dead")
    controller.wait_status("s", "failed")
    controller.delete("/v1/agents/a").expect(204)
    wait_for(lambda: gone(controller, "s"), timeout=60)


def test_months_of_history_go_in_small_batches_while_the_fleet_carries_on(steady, database):
    [host] = join(steady, "a")
    with database.connect() as transaction:
        transaction.execute("""
            INSERT INTO sandboxes (id, status, owner_agent_id, lease_gen, cpu, memory_mb,
                                   updated_at)
            SELECT 'old-' || n, 'deleted', 'a', 1, 1, 1, now() - interval '90 days'
            FROM generate_series(1, 5000) AS n""")
        transaction.execute("UPDATE events SET at = at - interval '90 days'")
        transaction.execute("CREATE TABLE batches (size bigint)")
        transaction.execute("CREATE FUNCTION note_batch() RETURNS trigger LANGUAGE plpgsql AS $$"
                            " BEGIN INSERT INTO batches SELECT count(*) FROM gone;"
                            " RETURN NULL; END $$")
        for table in ("sandboxes", "events"):
            transaction.execute(f"CREATE TRIGGER note_batch AFTER DELETE ON {table}"
                                " REFERENCING OLD TABLE AS gone EXECUTE FUNCTION note_batch()")

    host.run(steady.place(id="live"))
    wait_for(lambda: host.join() and database.value("SELECT sum(size) >= 10000 FROM batches"),
             timeout=90, every=0.2)
    assert database.value("SELECT max(size) FROM batches") <= 1000
    assert database.column("SELECT id FROM sandboxes") == ["live"]
    assert len(steady.events(sandbox_id="live")) == 2

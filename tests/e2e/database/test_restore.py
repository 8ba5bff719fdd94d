"""Restoring last night's dump, by the commands of docs/backup.md."""

from harness import holds_for, wait_for
from harness.fleet import join, pass_grace, used, wait_owner
from harness.manual import follow_manual


def test_restore_repeats_no_generation_and_disturbs_no_sandbox(start_controller, database, postgres,
                                                               cleanup, tmp_path):
    old = start_controller(steady=True)
    [first] = join(old, "first")
    first.run(old.place(id="known"))
    left_behind = first.run(old.place(id="moved", on_host_loss="replace"))
    unclaimed = old.place(id="claimed-since")
    follow_manual("Back up", tmp_path, DATABASE=database.conninfo)

    first.run(unclaimed)
    [second] = join(old, "second", region="r")
    unknown = second.run(old.place(id="unknown", region="r"))
    pass_grace(database, alive=[second])
    moved = second.run(wait_owner(old, "moved", "second"))
    highest = database.value("SELECT max(lease_gen) FROM agent_leases")
    old.stop()

    restored = postgres.create_database()
    cleanup.callback(restored.drop)
    follow_manual("Restore", tmp_path, DATABASE=restored.conninfo)
    restored.execute("UPDATE agent_leases SET expires_at = now() - interval '8 hours'")
    first.client = second.client = new = start_controller(database=restored, steady=True)
    assert new.get("/v1/brake")["engaged"]

    # Without the hold this row would move off its fenced host, and run twice.
    assert second.join().term > highest
    holds_for(lambda: second.listed() == {}, 1)
    assert second.inventory(unknown, moved) == {"unknown": "leave", "moved": "leave"}
    assert new.post("/v1/orphans/adopt", {"all": True}).expect() == {"applied": 2, "refused": []}
    assert {item["id"]: item["fencing_token"] for item in second.work()["sandboxes"]} == {
        "unknown": unknown["fencing_token"], "moved": moved["fencing_token"]}

    assert first.join().term > highest
    assert first.listed() == {"known": "running", "claimed-since": "creating"}
    assert first.inventory(left_behind) == {"moved": "stop"}
    first.run(unclaimed)
    assert used(new, "first") == used(new, "second") == (2, 1024)

    new.post("/v1/brake", {"mode": "auto"}).expect()
    wait_for(lambda: not new.get("/v1/brake")["engaged"])
    assert new.place()["fencing_token"] > highest
    assert new.violations() == {}
    assert restored.psql("-c", "DELETE FROM sandboxes").returncode != 0

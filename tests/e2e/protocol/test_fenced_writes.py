"""A host's write lands only from the owner, under a live lease, with a current token."""

from datetime import timedelta

import pytest
from harness.fleet import expire_lease, join, used

STATUSES = ["creating", "starting", "running", "paused", "stopping", "deleted", "failed"]
LIVE = {"running", "paused", "failed", "deleted"}
HOST_MAY_WRITE = {
    "creating": {"starting", "running"},
    "starting": LIVE | {"starting"},
    "running": LIVE,
    "paused": LIVE,
    "stopping": {"deleted"},
    "deleted": {"deleted"},
    "failed": {"failed"},
}


@pytest.fixture
def owner(steady):
    return join(steady, "owner", cpu_total=100, memory_mb_total=100_000)[0]


def assert_refused(controller, reason, write):
    """The write gives that reason, changes no row, and is counted."""
    rows = controller.database.rows("SELECT * FROM sandboxes ORDER BY id")
    count = controller.metric("tenure_zero_row_writes_total", reason=reason)
    outcome = write()
    assert (outcome["applied"], outcome.get("reason")) == (False, reason)
    assert controller.database.rows("SELECT * FROM sandboxes ORDER BY id") == rows
    assert controller.metric("tenure_zero_row_writes_total", reason=reason) == count + 1
    return outcome


def test_owners_write_lands_and_stamps_its_token(steady, owner):
    sandbox = steady.place()
    # As after a move, so that a boot time counted from the creation would show.
    placed_at = steady.database.value(
        "UPDATE sandboxes SET placed_at = date_trunc('second', placed_at) - interval '7 s'"
        " RETURNING placed_at")
    owner.lease().expect()
    assert owner.report(sandbox, "running") == {"applied": True}
    stored = steady.sandbox(sandbox["id"])
    assert (stored["status"], stored["lease_gen"]) == ("running", owner.lease_gen)
    assert stored["fencing_token"] == sandbox["fencing_token"] < owner.lease_gen
    booting = steady.database.value("SELECT started_at FROM sandboxes") - placed_at
    assert stored["boot_ms"] == booting // timedelta(milliseconds=1) >= 7000


def test_write_to_an_unknown_sandbox_touches_no_row(steady, owner):
    ghost = {**steady.place(), "id": "ghost"}
    assert_refused(steady, "unknown_sandbox", lambda: owner.report(ghost, "running"))


def test_write_by_another_host_touches_no_row(steady, owner):
    sandbox = owner.run(steady.place())
    [intruder] = join(steady, "intruder")
    outcome = assert_refused(steady, "not_owner", lambda: intruder.report(sandbox, "deleted"))
    assert (outcome["status"], outcome["fencing_token"]) == ("running", sandbox["fencing_token"])
    expire_lease(steady.database, "intruder")
    assert_refused(steady, "not_owner", lambda: intruder.report(sandbox, "deleted"))


def test_write_about_another_copy_touches_no_row(steady, owner):
    sandbox = owner.run(steady.place())
    older = sandbox["fencing_token"] - 1
    assert_refused(steady, "not_owner",
                   lambda: owner.report(sandbox, "failed", fencing_token=older))


def test_only_a_keep_sandbox_may_be_written_without_its_fencing_token(steady, owner):
    assert owner.report(steady.place(), "running", fencing_token=None)["applied"]
    sandbox = steady.place(on_host_loss="replace")
    assert_refused(steady, "not_owner",
                   lambda: owner.report(sandbox, "running", fencing_token=None))


def test_write_under_an_expired_or_released_lease_touches_no_row(steady, owner):
    sandbox = owner.run(steady.place())
    for end_term in (owner.release, lambda: expire_lease(steady.database, "owner")):
        end_term()
        assert_refused(steady, "lease_expired", lambda: owner.report(sandbox, "deleted"))
        owner.lease().expect()
    assert owner.report(sandbox, "deleted")["applied"]


def test_token_from_before_the_placement_loses(steady, owner):
    early = owner.lease_gen
    sandbox = steady.place()
    assert_refused(steady, "stale_generation",
                   lambda: owner.report(sandbox, "running", lease_gen=early))


def test_slow_write_loses_to_a_later_one(steady, owner):
    sandbox = owner.run(steady.place())
    slow = owner.lease_gen
    owner.lease().expect()
    assert owner.report(sandbox, "paused")["applied"]
    assert_refused(steady, "stale_generation",
                   lambda: owner.report(sandbox, "running", lease_gen=slow))


def test_token_outside_the_term_loses(steady, owner):
    sandbox = owner.run(steady.place())
    last_term = owner.lease_gen
    owner.release()
    owner.lease().expect()
    for token in (last_term, owner.lease_gen + 1, 2**62):
        assert_refused(steady, "stale_generation",
                       lambda: owner.report(sandbox, "deleted", lease_gen=token))


def test_earlier_token_of_the_term_still_lands_on_an_untouched_row(steady, owner):
    sandbox = owner.run(steady.place())
    earlier = owner.lease_gen
    owner.lease().expect()
    assert owner.report(sandbox, "deleted", lease_gen=earlier)["applied"]


def sandbox_in(status, controller, host):
    sandbox = controller.place()
    if status != "creating":
        assert host.report(sandbox, "starting")["applied"]
    if status == "stopping":
        controller.delete(f"/v1/sandboxes/{sandbox['id']}").expect(204)
    elif status != "creating":
        assert host.report(sandbox, status)["applied"]
    return sandbox


def test_host_makes_exactly_the_designed_transitions(steady, owner):
    for before in STATUSES:
        for after in sorted(LIVE | {"starting"}):
            sandbox = sandbox_in(before, steady, owner)
            outcome = owner.report(sandbox, after)
            allowed = after in HOST_MAY_WRITE[before]
            assert outcome.get("reason") == (None if allowed else "bad_transition"), (before, after)
            assert steady.status(sandbox["id"]) == (after if allowed else before)


def test_ending_keeps_the_exit_and_frees_the_room_once(steady, owner):
    owner.run(steady.place())
    sandbox = owner.run(steady.place(cpu=2, memory_mb=1000))
    for _ in range(2):
        assert owner.report(sandbox, "failed", exit_code=3, detail="it's \"over\"")["applied"]
        assert used(steady, "owner") == (1, 512)
    ended = steady.sandbox(sandbox["id"])
    assert (ended["exit_code"], ended["detail"]) == (3, "it's \"over\"")

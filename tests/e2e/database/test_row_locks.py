"""Rows that somebody holds in an open transaction, and what is decided after waiting for them."""

from concurrent.futures import wait

import pytest
from harness import Host, wait_for
from harness.fleet import in_parallel, join, used, wait_ticks

LOCKS = {
    "lease": "SELECT FROM agent_leases WHERE agent_id = 'held' FOR UPDATE",
    "host": "SELECT FROM agents WHERE id = 'held' FOR UPDATE",
    "sandbox": "SELECT FROM sandboxes WHERE owner_agent_id = 'held' FOR UPDATE",
}


@pytest.fixture
def held(steady):
    return join(steady, "held", region="held")[0]


def write(host, sandbox, status):
    return host.post(f"sandboxes/{sandbox['id']}/status", status=status, lease_gen=host.lease_gen)


def ruled_out(refusal):
    """How many hosts each reason excluded, in a reply that must be no_eligible_host."""
    excluded = refusal.expect(503, "no_eligible_host")["excluded"]
    return {reason: count for reason, count in excluded.items() if count}


def wait_until_stuck(database, request):
    """Waits for the request to queue on a lock. One that gives up first has waited enough."""
    waiters = ("SELECT count(*) FROM pg_stat_activity"
               " WHERE datname = current_database() AND wait_event_type = 'Lock'")
    wait_for(lambda: request.done() or database.value(waiters), every=0.01)


@pytest.mark.parametrize("row", LOCKS)
def test_held_row_delays_no_other_host(steady, database, held, background, row):
    sandbox = held.run(steady.place())
    others = join(steady, "a", "b", "c", region="free")

    def carry_on(host):
        host.join()
        placed = steady.place(region="free")
        owner = next(other for other in others if other.id == placed["owner_agent_id"])
        assert owner.report(placed, "running")["applied"]

    with database.holding(LOCKS[row]):
        stuck = [background(request) for request in 4 * [
            held.lease, held.heartbeat, lambda: write(held, sandbox, "paused"),
            lambda: steady.schedule(region="held", cpu=0.1),
            lambda: steady.post("/v1/agents/held/fence" if row == "lease" else "/v1/explain")]]
        for _ in range(3):
            in_parallel(carry_on, others)
            wait_ticks(database, 1)
        join(steady, "newcomer")
        assert steady.ready()
    assert {future.result().status for future in stuck} <= {200, 201, 409, 503}


def test_renewal_of_a_held_lease_is_answered_and_works_once_it_is_free(steady, database, held):
    term = held.term
    with database.holding(LOCKS["lease"]):
        assert held.lease().status == 503
    assert held.lease().expect()["term"] == term


def test_briefly_held_row_is_waited_for(steady, database, held, background):
    with database.holding(LOCKS["lease"]):
        renewal = background(held.lease)
        wait([renewal], timeout=0.2)
    renewal.result().expect()


def test_locked_host_is_not_reported_as_no_host(steady, database, held):
    with database.holding(LOCKS["lease"]):
        assert steady.schedule().expect(503)["code"] != "no_eligible_host"
    steady.place()


def test_request_goes_round_a_locked_host_to_another(steady, database, held):
    join(steady, "busier", cpu_used=4, memory_mb_used=4096)
    with database.holding(LOCKS["lease"]):
        assert steady.place()["owner_agent_id"] == "busier"


def test_write_that_waited_sees_the_lease_as_the_blocker_left_it(steady, database, held,
                                                                 background):
    sandbox = held.run(steady.place())
    with database.holding("UPDATE agent_leases SET expires_at = now()"):
        request = background(write, held, sandbox, "deleted")
        wait_until_stuck(database, request)
    assert not request.result().json.get("applied")
    assert steady.status(sandbox["id"]) == "running"


@pytest.mark.parametrize("row", ["lease", "sandbox"])
def test_write_that_waited_reads_the_clock_afterwards(steady, database, held, background, row):
    sandbox = held.run(steady.place())
    database.execute("UPDATE agent_leases SET expires_at = now() + interval '400 ms'")
    with database.holding(LOCKS[row]):
        request = background(write, held, sandbox, "deleted")
        wait_for(lambda: database.value("SELECT expires_at < now() FROM agent_leases"))
    outcome = request.result().expect()
    assert (outcome["applied"], outcome["reason"]) == (False, "lease_expired")
    assert steady.status(sandbox["id"]) == "running"


def test_renewal_that_waited_past_expiry_starts_a_new_term(steady, database, held, background):
    old_term = held.term
    database.execute("UPDATE agent_leases SET expires_at = now() + interval '400 ms'")
    with database.holding(LOCKS["lease"]):
        renewal = background(held.lease)
        wait_for(lambda: database.value("SELECT expires_at < now() FROM agent_leases"))
    renewal.result()
    assert held.lease().expect()["term"] > old_term


def test_placement_that_waited_rechecks_the_host(steady, database, held, background):
    with database.holding(LOCKS["lease"]) as transaction:
        request = background(steady.schedule)
        wait([request], timeout=0.3)
        transaction.execute("UPDATE agents SET memory_mb_total = 1")
    assert ruled_out(request.result()) == {"insufficient_capacity": 1}
    assert used(steady, "held") == (0, 0)


def test_nothing_is_placed_after_an_acknowledged_drain(start_controller, database, background):
    placer, drainer = (start_controller(steady=True) for _ in range(2))
    join(placer, "a", cpu_total=10**5, memory_mb_total=10**8, net_slots_total=10**5)

    def place_until_refused():
        while (reply := placer.schedule()).status == 201:
            pass
        return reply

    placing = [background(place_until_refused) for _ in range(8)]
    wait_for(lambda: database.value("SELECT count(*) > 10 FROM sandboxes"))
    drainer.operate("a", "drain")
    at_drain = database.value("SELECT count(*) FROM sandboxes")
    for future in placing:
        assert ruled_out(future.result()) == {"draining": 1}
    assert database.value("SELECT count(*) FROM sandboxes") == at_drain


def test_batches_in_opposite_orders_do_not_deadlock(start_controller, postgres):
    controllers = [start_controller(steady=True) for _ in range(2)]
    names = [f"h{number}" for number in range(16)]
    hosts = [Host(controller, name, holder=name, cpu_total=100, memory_mb_total=10**5)
             for controller, order in zip(controllers, (names, names[::-1])) for name in order]
    logged = len(postgres.server.log())

    def churn(host):
        for _ in range(6):
            host.join().client.place()
            host.obey()

    in_parallel(churn, hosts)
    assert "deadlock" not in postgres.server.log()[logged:]
    assert controllers[0].violations() == {}

"""The history: what is recorded, and reading it without gaps."""

import itertools
from datetime import datetime

from harness import Host, wait_for
from harness.fleet import age_heartbeat, expire_lease, in_parallel, join, wait_owner, wait_ticks

STOP = "UPDATE sandboxes SET status = 'stopping' WHERE id = %s"


def kinds(controller, **filters):
    return [event["kind"] for event in controller.events(**filters)]


def wait_events(controller, count, **filters):
    wait_for(lambda: len(controller.events(**filters)) >= count, f"{count} events of {filters}")
    return controller.events(**filters)


def test_changes_of_standing_are_recorded_and_routine_contact_is_not(steady, database):
    [host] = join(steady, "a")
    for _ in range(5):
        host.join()
    wait_ticks(database)
    assert kinds(steady) == ["host_registered", "term_started", "host_fresh"]

    age_heartbeat(database, "a")
    wait_events(steady, 1, kind="host_stale")
    host.heartbeat()
    wait_events(steady, 6)
    assert kinds(steady)[3:] == ["host_stale", "host_fresh", "host_flap"]


def test_each_term_ends_once_with_its_cause(steady, database):
    host = Host(steady, "a")
    endings = {
        "released": host.release,
        "expired": lambda: expire_lease(database, "a"),
        "fenced_by_operator": lambda: steady.operate("a", "fence"),
        "confirmed_dead": lambda: steady.operate("a", "confirm-dead"),
    }
    terms = []
    for end_term in endings.values():
        terms.append(host.lease().expect()["term"])
        end_term()
        steady.operate("a", "unfence")
    wait_ticks(database)
    assert [event["cause"] for event in steady.events(kind="term_ended")] == list(endings)
    assert [event["lease_gen"] for event in steady.events(kind="term_started")] == terms


def test_expiry_is_recorded_though_the_host_never_returns(controller):
    join(controller, "a")
    assert wait_events(controller, 1, kind="term_ended")[0]["cause"] == "expired"


def test_operator_actions_are_recorded_with_their_reason(steady):
    steady.operate("a", "drain", register=True, reason="fan\nnoise")
    for action in ("undrain", "fence", "unfence", "confirm-dead"):
        steady.operate("a", action)
    steady.delete("/v1/agents/a").expect(204)
    steady.post("/v1/brake", {"mode": "hold"}).expect()
    steady.put("/v1/templates/t", {"cpu": 1, "memory_mb": 1})
    assert kinds(steady) == ["host_registered", "drain", "undrain", "fence", "unfence",
                             "confirm_dead", "forget", "brake", "template"]
    assert "fan\\nnoise" in str(steady.events(kind="drain"))


def test_sandboxs_life_is_recorded_with_causes(steady):
    [first] = join(steady, "first")
    steady.place(id="s")
    [second] = join(steady, "second")
    first.release()
    moved = second.run(wait_owner(steady, "s", "second"))
    second.run(moved)
    first.report(moved, "failed")
    steady.delete("/v1/sandboxes/s")
    second.obey()

    history = steady.events(sandbox_id="s")
    assert [(event["kind"], event["agent_id"], event["detail"]["to"]) for event in history] == [
        ("sandbox_status", "first", "creating"), ("sandbox_moved", "second", "creating"),
        ("sandbox_status", "second", "running"), ("sandbox_status", "second", "stopping"),
        ("sandbox_status", "second", "deleted")]
    assert history[1]["detail"]["from_agent_id"] == "first"
    assert all(event["cause"] and datetime.fromisoformat(event["at"]) for event in history)


def test_change_that_rolls_back_leaves_no_event(steady, database):
    join(steady, "a")[0].run(steady.place(id="s"))
    with database.holding(STOP, "s") as transaction:
        transaction.rollback()
    steady.operate("a", "drain")
    wait_events(steady, 1, kind="drain")
    assert len(steady.events(sandbox_id="s")) == 2


def test_pages_resume_after_an_id_and_last_gives_the_newest(steady):
    join(steady, "a", "b", "c")
    history = wait_events(steady, 9)
    ids = [event["id"] for event in history]
    assert ids == sorted(set(ids))
    assert steady.events(limit=2) == history
    assert steady.events(after=ids[3]) == history[4:]
    assert steady.get("/v1/events", last=2)["items"] == history[-2:]
    assert steady.get("/v1/events", after=ids[-1]).expect() == {"items": [], "next": ids[-1]}


def test_reader_misses_nothing_when_transactions_commit_out_of_order(steady, database):
    join(steady, "a")[0].run(steady.place(id="slow"))
    with database.holding(STOP, "slow"):
        steady.operate("b", "drain", register=True)
        wait_ticks(database)
        page = steady.get("/v1/events").expect()
    wait_events(steady, 3, sandbox_id="slow")
    assert page["items"] + steady.events(after=page["next"]) == steady.events()
    assert "drain" in kinds(steady)


def test_open_transaction_does_not_hold_up_the_history(steady, database):
    with database.holding("SELECT pg_current_xact_id()"):
        steady.operate("a", "drain", register=True)
        assert wait_events(steady, 1, kind="drain")


def test_stream_follows_and_resumes_from_last_event_id(steady):
    join(steady, "a")
    with steady.stream("/v1/events", after=0) as stream:
        seen = list(itertools.islice(stream, 3))
        steady.operate("a", "drain")
        seen.append(next(stream))
    steady.operate("a", "undrain")
    with steady.stream("/v1/events", headers={"Last-Event-ID": seen[-1]["id"]}) as stream:
        seen.append(next(stream))
    assert [event["data"] for event in seen] == steady.events()


def test_stream_is_gapless_while_two_controllers_write_at_once(start_controller, background):
    controllers = [start_controller(steady=True) for _ in range(2)]
    with controllers[0].stream("/v1/events", after=0) as stream:
        reader = background(lambda: [event["data"] for event in itertools.islice(stream, 600)])
        in_parallel(lambda n: Host(controllers[n % 2], f"h{n}").join(), range(200))
        assert reader.result() == controllers[1].events()

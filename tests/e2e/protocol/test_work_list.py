"""The list of what a host should be running, and the poll that waits for it to change."""

import time
from concurrent.futures import wait

from harness.fleet import join, run_on, wait_ticks


def test_list_holds_the_hosts_unfinished_sandboxes_whole(steady):
    [host] = join(steady, "a", region="here")
    join(steady, "b", region="there")
    steady.place(region="there")
    host.report(host.run(steady.place(region="here")), "deleted")
    placed = steady.place(region="here", command=["sleep", "1"], env={"A": "b"}, ttl_seconds=60)

    work = host.work()
    [item] = work["sandboxes"]
    assert (work["term"], work["commands"]) == (host.term, [])
    expected = {"id": placed["id"], "status": "creating", "fencing_token": placed["lease_gen"],
                "cpu": 1, "memory_mb": 512, "command": ["sleep", "1"], "env": {"A": "b"},
                "ttl_seconds": 60, "on_host_loss": "keep", "grace_seconds": 300}
    assert {field: item[field] for field in expected} == expected


def test_brief_list_leaves_out_what_the_host_already_has(steady, background):
    [host] = join(steady, "a")
    running = host.run(steady.place(env={"A": "b"}, ttl_seconds=60))
    steady.place(env={"C": "d"})
    path = "/v1/agents/a/work"
    first = host.work(brief=True)
    short, whole = first["sandboxes"]
    assert set(short) == {"id", "status", "lease_gen", "fencing_token", "on_host_loss",
                          "grace_seconds", "ttl_seconds", "persistent"}
    assert whole["env"] == {"C": "d"}

    background(steady.post, f"/v1/sandboxes/{running['id']}/exec", {"cmd": "true"})
    second = steady.get(path, holder=host.holder, brief=True, after=first["cursor"]).expect()
    assert "sandboxes" not in second and len(second["commands"]) == 1
    assert len(host.work(after=first["cursor"])["sandboxes"]) == 2

    host.report(running, "deleted")
    assert host.work(brief=True, after=second["cursor"])["sandboxes"] == [whole]


def test_cursor_ignores_generations_but_not_terms_statuses_or_lifetimes(steady):
    [host] = join(steady, "a")
    sandbox = host.run(steady.place())
    cursors = [host.work()["cursor"]]
    host.join().run(sandbox)
    assert host.work()["cursor"] == cursors[0]

    lifecycle = f"/v1/sandboxes/{sandbox['id']}/lifecycle"
    for change in (lambda: host.report(sandbox, "paused"),
                   lambda: steady.patch(lifecycle, {"ttl_seconds": 5}).expect(),
                   lambda: host.release() and host.lease()):
        change()
        cursors.append(host.work()["cursor"])
    assert len(set(cursors)) == 4


def test_poll_with_nothing_new_is_held_for_its_wait(steady):
    [host] = join(steady, "a")
    cursor = host.work()["cursor"]
    started = time.monotonic()
    assert host.work(after=cursor, wait="400ms")["cursor"] == cursor
    assert time.monotonic() - started >= 0.35


def test_poll_with_an_old_cursor_is_answered_at_once(steady):
    [host] = join(steady, "a")
    cursor = host.work()["cursor"]
    steady.place()
    assert len(host.work(after=cursor, wait="60s")["sandboxes"]) == 1


def test_change_in_psql_between_two_polls_is_not_missed(steady, database):
    [host] = join(steady, "a")
    sandbox = host.run(steady.place())
    cursor = host.work(changes=True)["cursor"]
    database.execute("UPDATE sandboxes SET status = 'stopping' WHERE id = %s", sandbox["id"])
    [listed] = host.work(changes=True, after=cursor, wait="60s")["sandboxes"]
    assert listed["status"] == "stopping"


def test_poll_that_follows_a_change_does_not_repeat_it(steady):
    [host] = join(steady, "a")
    steady.place()
    cursor = host.work(changes=True)["cursor"]
    again = host.work(changes=True, after=cursor, wait="2s")
    assert again["cursor"] == cursor and "sandboxes" not in again


def test_same_change_to_every_sandbox_changes_every_part(steady, database):
    [host] = join(steady, "a")
    for _ in range(64):
        steady.place(cpu=0.01, memory_mb=16)
    tokens = database.column("SELECT fencing_token FROM sandboxes")
    cursor = host.work(changes=True)["cursor"]
    database.execute("UPDATE sandboxes SET ttl_seconds = 77")
    assert host.work(changes=True, after=cursor)["parts"] == sorted({n % 32 for n in tokens})


def test_held_poll_sleeps_through_renewals_and_wakes_for_a_placement(steady, background):
    [host] = join(steady, "a", region="here")
    join(steady, "b", region="there")
    poll = background(host.work, after=host.work()["cursor"], wait="60s")
    host.join()
    steady.place(region="there")
    wait_ticks(steady.database)
    assert not poll.done()
    placed = steady.place(region="here")
    assert [item["id"] for item in poll.result(20)["sandboxes"]] == [placed["id"]]


def test_held_poll_wakes_for_a_change_made_in_psql(steady, database, background):
    [host] = join(steady, "a")
    sandbox = host.run(steady.place())
    poll = background(host.work, after=host.work()["cursor"], wait="60s")
    wait_ticks(database, 1)
    database.execute("UPDATE sandboxes SET status = 'stopping' WHERE id = %s", sandbox["id"])
    assert poll.result(20)["sandboxes"][0]["status"] == "stopping"


def test_held_poll_wakes_for_a_transaction_that_was_slow_to_commit(start_controller, live_host,
                                                                   database, background):
    host = live_host(start_controller(steady=True, interval="200ms"), "a")
    sandbox = run_on(host)
    with database.holding("UPDATE sandboxes SET status = 'stopping' WHERE id = %s", sandbox["id"]):
        poll = background(host.work, after=host.work()["cursor"], wait="60s")
        wait([poll], timeout=3)
    assert poll.result(20)["sandboxes"]
    assert host.listed() == {sandbox["id"]: "stopping"}


def test_own_write_costs_its_host_one_read(start_controller, background):
    steady = start_controller(steady=True, log_level="debug")
    [host] = join(steady, "a")
    poll = background(host.work, after=host.work()["cursor"], wait="60s")
    wait_ticks(steady.database)
    before = steady.log().count("statements=read_work")
    for _ in range(3):
        steady.place()
        poll = background(host.work, after=poll.result(20)["cursor"], wait="60s")
        wait_ticks(steady.database)
    # A poll that comes too late to take over the watch costs one more. A second waking costs three.
    assert 3 <= steady.log().count("statements=read_work") - before < 6
    steady.place()
    assert len(poll.result(20)["sandboxes"]) == 4


def test_host_hears_of_its_own_claim_and_start(steady):
    [host] = join(steady, "a")
    sandbox = steady.place()
    listed = host.work(changes=True)
    for status in "starting", "running":
        assert host.report(sandbox, status)["applied"]
        listed = host.work(changes=True, after=listed["cursor"], wait="60s")
        assert [each["status"] for each in listed["sandboxes"]] == [status]

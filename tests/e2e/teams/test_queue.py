"""The queue: joining and leaving it, its order, and the room that is kept for it."""

import psycopg
import pytest
from harness import wait_for
from harness.fleet import in_parallel, join, pass_grace, wait_owner, wait_ticks


def order_of_placing(admin, teams, running, count):
    """Ends what is running, and then each newcomer in turn. Gives the newcomers."""
    order = []
    for _ in range(count):
        before = {name for team in teams for name in team.having("creating")}
        admin.delete(f"/v1/sandboxes/{running}").expect(204)
        [running] = wait_for(
            lambda: {name for team in teams for name in team.having("creating")} - before)
        order.append(running)
    return order


@pytest.mark.parametrize("route", ["/v1/schedule", "/v1/sandboxes"])
def test_request_that_fits_nowhere_waits_and_runs_when_there_is_room(admin, red, route):
    [host] = join(admin, "a", cpu_total=1)
    red.place("first", queue_seconds=600)
    red.post(route, {}).expect(503, "no_eligible_host")
    request = {"id": "next", "queue_seconds": 600, "command": "true"}
    queued = red.post(route, request).expect(202)
    assert queued["status"] == "queued" and "owner_agent_id" not in queued
    assert red.post(route, request).expect(202) == queued
    red.post(route, {**request, "cpu": 2}).expect(409, "id_conflict")
    assert host.listed() == {"first": "creating"}
    assert host.report(queued, "running")["reason"] == "not_owner"
    red.post("/v1/sandboxes/next/exec", {"cmd": "true"}).expect(409, "not_running")
    red.patch("/v1/sandboxes/next/lifecycle", {"ttl_seconds": 5}).expect()

    admin.restart(kill=True)
    red.end("first")
    placed = red.placed("next")
    assert (placed["owner_agent_id"], placed["moves"], placed["ttl_seconds"]) == ("a", 0, 5)
    assert placed["fencing_token"] > queued["lease_gen"]
    host.run(placed)
    assert [event["detail"]["to"] for event in red.items(
        "/v1/events", sandbox_id="next", kind="sandbox_status")] == ["queued", "creating",
                                                                     "running"]


def test_deleted_request_is_never_placed(admin, red):
    red.queue("gone")
    red.queue("kept")
    red.end("gone")
    [host] = join(admin, "a")
    red.placed("kept")
    assert host.listed() == {"kept": "creating"}
    assert red.sandbox("gone")["end_reason"] == "deleted"
    red.get("/v1/sandboxes/gone/queue").expect(409, "not_waiting")


def test_request_fails_with_the_reasons_when_its_time_is_up(admin, red):
    join(admin, "a", cpu_total=1)
    request = {"id": "big", "cpu": 2, "queue_seconds": 0.1}
    red.post("/v1/sandboxes", request).expect(202)
    failed = red.get("/v1/sandboxes/big/wait").expect()
    refusal = red.ask(cpu=2).expect(503)
    del refusal["retryable"]
    assert (failed["status"], failed["end_reason"]) == ("failed", "queue_timeout")
    assert failed["refusal"] == refusal and refusal["error"] in failed["detail"]
    red.post("/v1/sandboxes", request).expect(409, "queue_timeout")
    assert wait_for(lambda: admin.metric("tenure_queue_timeouts_total")) == 1


def test_each_is_placed_once_whichever_controllers_run(admin, second, red, blue, database):
    teams = [red, blue, red.at(second), blue.at(second)]
    in_parallel(lambda n: teams[n % 4].queue(f"job-{n}"), range(120), threads=8)
    hosts = join(admin, "a", "b", cpu_total=4)
    ran = []

    def work():
        for host in hosts:
            listed = host.work()["sandboxes"]
            assert len(listed) <= 4
            for sandbox in listed:
                host.run(sandbox)
                host.report(sandbox, "deleted", exit_code=0)
                ran.append(sandbox["id"])
        return len(ran) >= 120
    wait_for(work, every=0, timeout=90)
    assert sorted(ran) == sorted(f"job-{n}" for n in range(120))
    assert database.value("SELECT count(*) FROM events WHERE cause = 'placed'") == 120


def test_room_is_used_without_waiting_for_a_tick(start_controller):
    """A tick here is a minute, which is longer than the test waits."""
    slow = start_controller(interval="20m", lease_ttl="2h", stale_after="1h", reclaim_grace="2h")
    [host] = join(slow, "a", cpu_total=1)
    first = host.run(slow.place())
    for name in "one", "two", "three":
        slow.schedule(id=name, queue_seconds=600).expect(202)
    host.report(first, "deleted")
    slow.wait_status("one", "creating")
    slow.operate("a", "drain")
    slow.delete("/v1/sandboxes/one").expect(204)
    slow.operate("a", "undrain")
    slow.wait_status("two", "creating")
    join(slow, "b")
    slow.wait_status("three", "creating")


def test_within_a_project_priority_goes_first_and_then_age(admin, red):
    join(admin, "a", cpu_total=1)
    red.place("running")
    for name, priority, memory_mb in [("old", None, 1), ("low", -1, 1), ("high", 5, 2),
                                      ("new", 0, 3), ("high-2", 5, 1)]:
        red.queue(name, priority=priority, memory_mb=memory_mb)
    wanted = ["high", "high-2", "old", "new", "low"]
    assert [red.why(name)["place"] for name in wanted] == [1, 2, 3, 4, 5]
    assert order_of_placing(admin, [red], "running", 5) == wanted


def test_project_whose_waiters_no_host_could_hold_is_not_ahead(admin, red, blue):
    join(admin, "a", cpu_total=1)
    red.place("running")
    red.queue("next")
    blue.queue("huge", cpu=64)
    wait_for(lambda: red.why("next")["projects_ahead"] == 0)
    blue.queue("small")
    assert red.why("next")["projects_ahead"] == 1


def test_project_that_uses_least_goes_first(admin, red, blue):
    join(admin, "a", cpu_total=4)
    for n in range(4):
        red.place(f"red-{n}")
    red.queue("red-early", priority=1000)
    for n in range(3):
        blue.queue(f"blue-{n}")
    assert (red.why("red-early")["projects_ahead"], blue.why("blue-0")["projects_ahead"]) == (1, 0)
    for n in range(2):
        red.end(f"red-{n}")
        blue.placed(f"blue-{n}")
    red.end("red-2")
    red.placed("red-early")
    assert blue.having("queued") == ["blue-2"]


def test_fleet_is_divided_by_share_of_each_projects_largest_resource(admin, red, blue):
    admin.put("/v1/projects/red", {"share": 2}).expect()
    for _ in range(10):
        red.queue(cpu=0.1, memory_mb=1000)
        blue.queue(cpu=1, memory_mb=100)
    join(admin, "a", cpu_total=100, memory_mb_total=100000, net_slots_total=9)
    wait_for(lambda: admin.host("a")["sandboxes"] == 9)
    assert (len(red.having("creating")), len(blue.having("creating"))) == (6, 3)


def test_sandbox_that_lost_its_host_goes_first_and_has_room_kept(admin, red, blue, database):
    [doomed] = join(admin, "doomed", cpu_total=2)
    doomed.run(red.place("service", cpu=2, on_host_loss="replace"))
    [other] = join(admin, "other", cpu_total=2)
    red.place("one"), red.place("two")
    blue.queue("early")
    pass_grace(database, alive=[other])
    admin.wait_status("service", "lost")
    wait_for(lambda: red.why_lost("service").get("kept_on") == "other")
    red.end("one")
    assert blue.why("early")["waits_for"]["nearest_miss"]["reason"] == "kept_room"
    red.end("two")
    wait_owner(admin, "service", "other")
    assert blue.having("queued") == ["early"]


def test_room_is_kept_on_one_host_by_every_controller(admin, second, red, blue, database):
    join(admin, "a", "b", cpu_total=2)
    small = [blue.place() for _ in range(4)]
    red.queue("big", cpu=2)
    red.queue("big-2", cpu=2)
    wait_for(lambda: database.value("SELECT count(*) FROM kept_room"))
    kept = red.why("big")["kept_on"]
    assert red.at(second).why("big")["kept_on"] == kept and "kept_on" not in red.why("big-2")
    here = [each["id"] for each in small if each["owner_agent_id"] == kept]
    there = [each["id"] for each in small if each["owner_agent_id"] != kept]

    blue.end(here[0])
    for team in blue, blue.at(second), red:
        refusal = team.ask().expect(503, "no_eligible_host")
        assert refusal["excluded"]["kept_room"] == 1 and "kept" in refusal["error"]
        assert "big" not in str(refusal)
    blue.end(there[0])
    assert blue.place()["owner_agent_id"] != kept
    blue.end(here[1])
    assert red.placed("big")["owner_agent_id"] == kept


def test_kept_room_moves_to_a_host_where_only_newer_sandboxes_are_in_the_way(admin, red, blue):
    join(admin, "settled", cpu_total=4)
    blue.place("service")
    join(admin, "busy", cpu_total=4, labels={"busy": "yes"})
    jobs = [blue.place(labels={"busy": "yes"})["id"] for _ in range(4)]
    red.queue("big", cpu=4)
    assert red.why("big")["kept_on"] == "settled"

    def churn():
        if jobs:
            blue.end(jobs.pop(0))
        if (reply := blue.ask(labels={"busy": "yes"})).status == 201:
            jobs.append(reply["id"])
        return red.sandbox("big").get("owner_agent_id")
    assert wait_for(churn, every=0.1) == "busy"


def test_project_with_a_lower_load_overtakes_only_so_often(admin, red, blue):
    join(admin, "a", cpu_total=4)
    red.place("service", cpu=2)
    blue.place("job")
    red.queue("big", cpu=2)
    for n in range(20):
        blue.queue(f"small-{n:02}", cpu=2)
    order = order_of_placing(admin, [red, blue], "job", 18)
    assert order.index("big") == 16


def test_request_that_can_fit_nowhere_or_is_over_quota_holds_up_nobody(admin, red):
    [host] = join(admin, "a", cpu_total=4, cpu_used=1)
    admin.put("/v1/projects/red", {"memory_mb": 4096}).expect()
    red.place("running", cpu=3)
    for request in {"cpu": 4}, {"template": "none"}, {"region": "mars"}, {"memory_mb": 4097}:
        assert "kept_on" not in red.why(red.queue(priority=9, **request)["id"])
    red.queue("fits", cpu=2)
    assert red.why("fits")["kept_on"] == "a"
    red.end("running")
    red.placed("fits")
    red.place()


def test_request_whose_host_dies_before_the_claim_goes_on_waiting(admin, red, database):
    red.queue("job", queue_seconds=1e6)
    join(admin, "doomed")
    red.placed("job")
    admin.operate("doomed", "confirm-dead")
    wait_ticks(database)
    assert red.sandbox("job")["status"] == "creating"
    join(admin, "heir")
    wait_owner(admin, "job", "heir")


def test_metrics_give_its_length_and_age(admin, red, database):
    red.queue("a"), red.queue("b")
    wait_for(lambda: admin.metric("tenure_queue_length") == 2
             and admin.metric("tenure_queue_oldest_seconds") > 0)
    assert admin.get("/v1/fleet")["sandboxes"] == {"queued": 2}
    red.end("a"), red.end("b")
    wait_for(lambda: admin.metric("tenure_queue_length") == 0)
    assert admin.metric("tenure_queue_oldest_seconds") == 0


def test_by_hand_a_queued_row_can_be_deleted_and_not_changed(admin, red, database):
    red.queue("job")
    for change in "priority = 9", "status = 'creating', owner_agent_id = 'a'", "status = 'running'":
        with pytest.raises(psycopg.Error):
            database.execute(f"UPDATE sandboxes SET {change} WHERE id = 'job'")
    database.execute("UPDATE sandboxes SET status = 'deleted' WHERE owner_agent_id IS NULL")
    wait_for(lambda: admin.metric("tenure_queue_length") == 0)


def test_controller_that_has_missed_pruned_events_reads_the_whole_queue(start_controller, database):
    pruning = start_controller(steady=True, interval="200ms", retention="1s")
    stalled = start_controller(steady=True, interval="200ms")
    stalled.pause()
    pruning.schedule(id="job", queue_seconds=600).expect(202)
    wait_for(lambda: not database.value("SELECT count(*) FROM events WHERE sandbox_id = 'job'"))
    pruning.stop()
    stalled.resume()
    wait_for(lambda: stalled.metric("tenure_queue_length") == 1)


def test_quota_is_kept_too_for_the_first_request_within_it(admin, red, blue):
    join(admin, "a", cpu_total=4)
    blue.place("in-the-way")
    join(admin, "small", cpu_total=2)
    admin.put("/v1/projects/red", {"cpu": 4}).expect()
    red.queue("big", cpu=4)
    assert "4 more is kept" in red.ask().expect(429)["error"]
    red.queue("little")
    assert red.why("big")["waits_for"]["code"] == "no_eligible_host"
    blue.end("in-the-way")
    red.placed("big")
    assert red.having("queued") == ["little"]


def test_later_replacement_leaves_an_earlier_ones_room_alone(admin, red, database):
    for name, cpu in ("small", 1), ("large", 2):
        [host] = join(admin, name, cpu_total=cpu)
        host.run(red.place(name, cpu=cpu, on_host_loss="replace"))
    join(admin, "other", cpu_total=2)
    red.place("one"), red.place("two")
    for name in "large", "small":
        admin.operate(name, "confirm-dead")
        admin.wait_status(name, "lost")
        red.why_lost(name)  # which waits until it is in the queue
    red.end("one")
    wait_ticks(database)
    red.end("two")
    wait_owner(admin, "large", "other")


def plant_queue(database, count, seconds):
    database.execute("INSERT INTO sandboxes (id, status, lease_gen, project, cpu, memory_mb,"
                     " queue_seconds) SELECT 'planted-' || n, 'queued', n, 'red', 1, 1, %s"
                     " FROM generate_series(1, %s::integer) AS n", seconds, count)


def test_queue_of_many_pages_is_known_whole_before_any_of_it_is_placed(admin, red, database):
    plant_queue(database, 5000, 600)
    red.queue("urgent", priority=1)
    wait_for(lambda: admin.metric("tenure_queue_length") == 5001)
    [host] = join(admin, "a", cpu_total=1, cpu_used=1)
    admin.stop()
    database.execute("UPDATE agents SET cpu_unaccounted = 0")
    admin.start().wait_ready()
    assert wait_for(host.listed) == {"urgent": "creating"}


def test_requests_whose_time_is_up_take_no_room(admin, red, database):
    join(admin, "a", cpu_total=1)
    plant_queue(database, 3000, 0)
    red.place()
    wait_for(lambda: not red.having("queued"))
    assert database.value("SELECT count(*) FROM kept_room") == 0


def test_demand_too_large_to_keep_in_memory_is_refused(red):
    labels = {f"label-{n}": "x" * 256 for n in range(16)}
    assert "4096 bytes" in red.ask(labels=labels, queue_seconds=1).expect(400)["error"]

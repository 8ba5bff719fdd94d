"""Room is reserved at placement, and what Tenure does not manage takes room too."""

from collections import Counter

from harness.fleet import age_heartbeat, in_parallel, join, used, wait_owner


def burst(controllers, count, **request):
    """Sends that many requests at once, and counts the answers by status or error code."""
    def send(number):
        reply = controllers[number % len(controllers)].schedule(**request)
        return reply.json.get("code", reply.status)
    return Counter(in_parallel(send, range(count), threads=min(count, 250)))


def test_burst_through_two_controllers_fills_exactly_the_free_slots(start_controller, database):
    controllers = [start_controller(steady=True) for _ in range(2)]
    join(controllers[0], *(f"h{number}" for number in range(10)), cpu_total=10)
    assert burst(controllers, 500) == {201: 100, "no_eligible_host": 400}
    assert database.column("SELECT count(*) FROM sandboxes GROUP BY owner_agent_id") == [10] * 10


def test_late_heartbeat_does_not_undo_a_reservation(steady):
    [host] = join(steady, "a", cpu_total=2)
    steady.place(cpu=2)
    host.heartbeat(cpu_used=0, memory_mb_used=0, cpu_managed=0, memory_mb_managed=0).expect()
    host.heartbeat().expect()
    assert used(steady, "a") == (2, 512)
    steady.schedule().expect(503, "no_eligible_host")


def test_unmanaged_vms_take_up_room_in_a_burst(steady):
    join(steady, "a", cpu_used=5, cpu_managed=0, memory_mb_used=1000, memory_mb_managed=0)
    assert burst([steady], 20) == {201: 3, "no_eligible_host": 17}
    assert used(steady, "a") == (8, 1000 + 3 * 512)


def test_managed_copies_are_not_counted_twice(steady):
    [host] = join(steady, "a")
    host.run(steady.place(cpu=2))
    host.heartbeat(cpu_used=3, cpu_managed=2, memory_mb_used=512, memory_mb_managed=512).expect()
    assert used(steady, "a") == (3, 512)


def test_running_rows_stand_in_for_a_host_that_reports_no_managed_part(steady):
    [host] = join(steady, "a")
    host.run(steady.place(cpu=2))
    steady.place(cpu=1)
    host.heartbeat(cpu_used=5, memory_mb_used=612).expect()
    assert used(steady, "a") == (3 + 3, 1024 + 100)


def test_unaccounted_room_is_never_negative(steady):
    [host] = join(steady, "a")
    host.run(steady.place(cpu=2))
    host.heartbeat(cpu_used=0, cpu_managed=2, memory_mb_used=0, memory_mb_managed=512).expect()
    assert used(steady, "a") == (2, 512)


def test_fractions_of_a_cpu_add_up_exactly(steady):
    join(steady, "a", cpu_total=0.3)
    assert burst([steady], 4, cpu=0.1) == {201: 3, "no_eligible_host": 1}
    assert used(steady, "a")[0] == 0.3


def test_network_slots_run_out(steady):
    join(steady, "a", net_slots_total=5, net_slots_used=2, net_slots_managed=0)
    assert burst([steady], 6) == {201: 3, "no_eligible_host": 3}
    assert steady.host("a")["net_slots_used"] == 5


def test_custom_resources_are_reserved_and_given_back(steady):
    [host] = join(steady, "a", resources={"gpu": 3, "fpga": 1})
    first = host.run(steady.place(resources={"gpu": 1, "fpga": 1}))
    assert burst([steady], 5, resources={"gpu": 1}) == {201: 2, "no_eligible_host": 3}
    assert steady.host("a")["resources_used"] == {"gpu": 3, "fpga": 1}
    host.report(first, "deleted")
    steady.place(resources={"gpu": 1, "fpga": 1})


def test_room_is_held_until_the_host_confirms_the_stop(steady):
    [host] = join(steady, "a", cpu_total=1)
    sandbox = host.run(steady.place())
    steady.delete(f"/v1/sandboxes/{sandbox['id']}").expect(204)
    steady.schedule().expect(503, "no_eligible_host")
    host.obey()
    steady.place()


def test_host_may_shrink_below_what_it_already_runs(steady):
    [host] = join(steady, "a")
    sandbox = host.run(steady.place(cpu=6))
    host.heartbeat(cpu_total=4).expect()
    steady.schedule(cpu=0.001).expect(503, "no_eligible_host")
    assert host.report(sandbox, "deleted")["applied"]
    steady.place(cpu=4)


def with_disk(total, **offer):
    return {"features": ["disk_limit"], "disk_mb_total": total, **offer}


def test_burst_through_two_controllers_never_overbooks_disk(start_controller, database):
    controllers = [start_controller(steady=True) for _ in range(2)]
    join(controllers[0], *(f"h{number}" for number in range(5)),
         **with_disk(1099, cpu_total=99, memory_mb_total=99999))
    assert burst(controllers, 200, disk_mb=100) == {201: 50, "no_eligible_host": 150}
    assert database.column("SELECT sum(disk_mb) FROM sandboxes GROUP BY owner_agent_id") \
        == database.column("SELECT disk_mb_reserved FROM host_capacity") == [1000] * 5
    assert controllers[0].violations() == {}


def test_disk_is_accounted_like_memory_and_given_back(steady):
    [host] = join(steady, "a", **with_disk(1000))
    sandbox = host.run(steady.place(disk_mb=300))
    steady.place(disk_mb=100)
    for managed in 300, None:
        host.heartbeat(disk_mb_used=350, disk_mb_managed=managed).expect()
        assert steady.host("a")["disk_mb_used"] == 450
    refusal = steady.schedule(disk_mb=551).expect(503, "no_eligible_host")
    assert refusal["retryable"] and "has 550 MB of disk free, of 551 needed" in refusal["error"]
    host.report(sandbox, "deleted")
    steady.place(disk_mb=850)


def test_disk_that_shrinks_keeps_out_only_sandboxes_that_want_some(steady, database):
    [host] = join(steady, "a", **with_disk(1000))
    steady.place(disk_mb=800)
    host.heartbeat(disk_mb_total=500).expect()
    steady.schedule(disk_mb=1).expect(503, "no_eligible_host")
    assert "disk_mb" not in steady.place()
    assert steady.violations() == {}

    # The audit would notice an excess that no shrinking explains, and a wrong account.
    database.execute("UPDATE agents SET disk_shrank_at = 'epoch', disk_mb_reserved = 1")
    assert set(steady.violations()) == {"no_host_overbooked", "reservations_match_rows"}


def test_template_gives_its_disk_only_to_later_requests_that_name_none(steady, database):
    [host] = join(steady, "a", **with_disk(1000, artifacts=["t"]))
    before = steady.place(id="before", template="t")
    assert steady.put("/v1/templates/t", {"disk_mb": 200}).expect()["disk_mb"] == 200
    assert host.run(steady.place(template="t"))["disk_mb"] == 200
    assert host.run(steady.place(template="t", disk_mb=7))["disk_mb"] == 7
    assert steady.schedule(id="before", template="t").expect(200) == before

    join(steady, "diskless", artifacts=["t"])
    age_heartbeat(database, "a")
    assert "disk_mb" not in wait_owner(steady, "before", "diskless")
    steady.schedule(template="t").expect(503, "no_eligible_host")
    assert "disk_mb" not in steady.put("/v1/templates/t", {}).expect()
    assert "disk_mb" not in steady.place(template="t")


def test_templates_new_disk_is_not_missed_by_an_old_snapshot(start_controller):
    steady, unaware = (start_controller(steady=True, interval="10m") for _ in range(2))
    join(steady, "a", **with_disk(1000, artifacts=["t"]))
    for disk_mb in None, 200, 300, None:
        steady.put("/v1/templates/t", {"disk_mb": disk_mb}).expect()
        assert unaware.place(template="t").get("disk_mb") == disk_mb


def test_adopted_orphan_keeps_its_disk(steady):
    [host] = join(steady, "a", **with_disk(1000))
    host.inventory({"id": "limited", "disk_mb": 400}, {"id": "unlimited", "disk_mb": 0})
    assert [each.get("disk_mb") for each in steady.items("/v1/orphans")] == [400, None]
    steady.post("/v1/orphans/adopt", {"all": True}).expect()
    assert [steady.sandbox(name).get("disk_mb") for name in ("limited", "unlimited")] == [400, None]
    assert steady.host("a")["disk_mb_used"] == 400

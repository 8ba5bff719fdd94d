"""Room is reserved at placement, and what Tenure does not manage takes room too."""

from collections import Counter

from harness.fleet import in_parallel, join, used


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

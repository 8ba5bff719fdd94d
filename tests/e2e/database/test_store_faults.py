"""A database that is down, hung, cut off or failing: nothing is claimed that is not known."""

import contextlib
import resource
import selectors
import socket

import pytest
from harness import BUILD, Host, free_port, wait_for
from harness.fleet import in_parallel, join, used
from harness.waiting import holds_for

UNAVAILABLE = {"store_unavailable", "outcome_unknown"}

# Short enough for the least operation deadline, two seconds, with nothing expiring meanwhile.
IMPATIENT = {"steady": True, "interval": "1s"}


@pytest.fixture
def link(database, start_proxy):
    return start_proxy(database.cluster.port)


@pytest.fixture
def linked(start_controller, database, link):
    """A controller whose way to the database is through `link`."""
    return start_controller(database=database.conninfo_at(link.port), **IMPATIENT)


def assert_nothing_is_acknowledged(controller, host):
    requests = [host.lease, host.heartbeat, controller.schedule,
                lambda: controller.post(f"/v1/agents/{host.id}/drain")]
    for reply in in_parallel(lambda request: request(), requests):
        assert reply.expect(503)["code"] in UNAVAILABLE, reply


def wait_recovered(controller, host):
    term = host.term
    wait_for(lambda: host.lease().status == 200 and host.heartbeat().status == 200)
    assert host.term == term
    controller.wait_ready()


def test_database_that_is_down_is_not_an_empty_fleet(linked, link):
    [host] = join(linked, "a")
    link.cut()
    wait_for(lambda: not linked.ready())
    for reply in (linked.schedule(), linked.schedule(dry_run=True), linked.schedule(cpu=99),
                  host.lease(), linked.get("/v1/agents/a/work"), linked.get("/v1/sandboxes"),
                  linked.get("/v1/sandboxes/s")):
        reply.expect(503, "store_unavailable")
    assert linked.get("/healthz").status == 200 and linked.metrics()
    link.heal()
    wait_recovered(linked, host)
    wait_for(lambda: linked.schedule(id="s").status in (200, 201))


def test_controller_may_start_before_its_database(start_controller, database, link):
    link.cut()
    controller = start_controller(database=database.conninfo_at(link.port), wait=False)
    wait_for(lambda: controller.get("/healthz").status == 200)
    controller.schedule().expect(503, "store_unavailable")
    link.heal()
    controller.wait_ready()


@pytest.mark.parametrize("direction", ["both", "down"])
def test_silent_connection_is_given_up_and_dialled_afresh(linked, link, direction):
    [host] = join(linked, "a")
    link.blackhole(direction, new_connections=False)
    wait_recovered(linked, host)
    wait_for(lambda: linked.schedule(id="s").status in (200, 201))
    shown = wait_for(lambda: (reply := linked.get("/v1/agents/a")).status == 200 and reply)
    assert (shown["cpu_used"], shown["memory_mb_used"]) == (1, 512)


@pytest.mark.slow
def test_hung_server_blocks_neither_the_loop_nor_a_stop(start_cluster, start_controller):
    cluster = start_cluster()
    controller = start_controller(database=cluster.create_database(), **IMPATIENT)
    [host] = join(controller, "a")
    cluster.pause()
    assert_nothing_is_acknowledged(controller, host)
    assert controller.get("/healthz").status == 200 and controller.metrics()
    wait_for(lambda: not controller.ready())
    cluster.resume()
    wait_recovered(controller, host)
    cluster.pause()
    assert controller.stop() == 0


@pytest.mark.parametrize("stalled_in", ["transaction", "dial"])
@pytest.mark.slow
def test_stalled_controller_does_not_blame_its_database(start_controller, database, link,
                                                        background, stalled_in):
    controller = start_controller(database=database.conninfo_at(link.port), steady=True)
    join(controller, "a")
    controller.place()
    if stalled_in == "dial":
        link.hold_back("application_name")
        answer = background(lambda: controller.get("/v1/usage").expect())
    else:
        link.hold_back("late-one")
        answer = background(lambda: controller.place(id="late-one"))
    wait_for(link.trapped.is_set)
    controller.pause()
    held = {each for each in list(link.links) if each.was_held}
    link.heal()
    holds_for(controller.running, 3.1 if stalled_in == "dial" else 5.1)  # the time allowed
    controller.resume()
    answer.result()
    assert held and held <= set(link.links)


def test_silent_and_dead_servers_in_the_list_do_not_hide_the_live_one(start_controller, database):
    with socket.create_server(("127.0.0.1", 0), backlog=128) as silent:
        ports = (silent.getsockname()[1], free_port(), database.cluster.port)
        controller = start_controller(database=database.conninfo_at(*ports), **IMPATIENT)
        host = Host(controller, "a")
        wait_for(lambda: host.lease().status == 200)


def test_server_is_found_by_name_whichever_of_its_addresses_listens(start_controller, database):
    conninfo = database.conninfo.replace("127.0.0.1", "localhost")
    join(start_controller(steady=True, database=conninfo), "a")


def test_name_lookup_that_hangs_blocks_neither_the_loop_nor_the_next_server(start_controller,
                                                                            database):
    resolver = BUILD / "tests/e2e/fake_resolver.so"
    assert resolver.exists(), "run make test-programs"
    conninfo = database.conninfo.replace("127.0.0.1", "hung.test,database.test")
    env = {"LD_PRELOAD": resolver, "ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0"}
    host = Host(start_controller(database=conninfo, env=env, lease_ttl="3s"), "a")
    wait_for(lambda: host.lease().status == 200)


def test_killed_connections_are_replaced(steady, database):
    [host] = join(steady, "a")
    for _ in range(3):
        assert database.column("SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                               " WHERE datname = current_database() AND usename = current_user"
                               " AND pid <> pg_backend_pid()")
        wait_recovered(steady, host)


def test_abandoned_write_is_unknown_and_harmless_when_it_lands_late(linked, link, database,
                                                                    start_controller):
    direct = start_controller(steady=True)
    join(linked, "a")
    linked.place()
    link.hold_back("late-one")
    linked.schedule(id="late-one").expect(503, "outcome_unknown")
    repeated = direct.place(id="late-one")
    [held] = [each for each in link.links if each.was_held]
    link.heal()
    wait_for(lambda: held not in link.links)
    wait_for(lambda: linked.schedule(id="late-one").json == repeated)
    assert used(direct, "a") == (2, 1024)


def test_write_whose_commit_fails_is_not_acknowledged(steady, database):
    [host] = join(steady, "a")
    database.execute("CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql"
                     " AS $$ BEGIN RAISE 'vetoed at commit'; END $$")
    for table in ("agents", "agent_leases", "sandboxes"):
        database.execute(f"CREATE CONSTRAINT TRIGGER veto AFTER INSERT OR UPDATE ON {table}"
                         " INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION veto()")
    for reply in (host.lease(), host.heartbeat(), steady.schedule(),
                  steady.post("/v1/agents/a/drain")):
        assert reply.status >= 500 and reply["code"] != "no_eligible_host", reply
    database.execute("DROP FUNCTION veto CASCADE")
    assert steady.items("/v1/sandboxes") == []
    host.join().run(steady.place())


def test_cancelled_wait_for_a_replica_is_not_acknowledged(start_cluster, start_controller,
                                                          background):
    cluster = start_cluster()
    controller = start_controller(database=cluster.create_database(), steady=True)
    [host] = join(controller, "a")
    controller.place()
    cluster.configure("synchronous_standby_names", "absent")
    waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    wait_for(lambda: cluster.admin(f"SELECT count(*) {waiting}"))

    for request in (host.lease, lambda: controller.schedule(id="s")):
        answer = background(request)
        wait_for(lambda: cluster.admin(f"SELECT count(pg_cancel_backend(pid)) {waiting}") >= 0
                 and answer.done())
        assert answer.result().expect(503)["code"] in UNAVAILABLE


def test_acknowledged_writes_survive_a_crash_whatever_the_servers_default(start_cluster,
                                                                          start_controller):
    cluster = start_cluster(synchronous_commit="off", wal_writer_delay="10s")
    controller = start_controller(database=cluster.create_database(), **IMPATIENT)
    [host] = join(controller, "a")
    sandbox = host.run(controller.place())
    generation = host.lease()["lease_gen"]
    controller.kill()
    cluster.stop(crash=True)
    cluster.start()
    controller.start().wait_ready()
    assert controller.host("a")["lease_gen"] == generation
    assert controller.status(sandbox["id"]) == "running"


def test_saturated_controller_refuses_creates_and_still_renews(steady, database):
    [host] = join(steady, "a", region="free")
    join(steady, "held", region="held")
    request = b"POST /v1/schedule HTTP/1.0\r\nHost: localhost\r\nContent-Length: 17\r\n\r\n"
    with contextlib.ExitStack() as stack:
        stack.enter_context(database.holding("LOCK sandboxes"))
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE,
                       limits := resource.getrlimit(resource.RLIMIT_NOFILE))
        resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
        replies = stack.enter_context(selectors.DefaultSelector())
        for _ in range(5000):
            caller = stack.enter_context(socket.create_connection(("127.0.0.1", steady.port)))
            caller.sendall(request + b'{"region":"held"}')
            replies.register(caller, selectors.EVENT_READ)
        wait_for(lambda: any(b"overloaded" in key.fileobj.recv(4096, socket.MSG_PEEK)
                             for key, _ in replies.select(0)))
        assert host.lease().expect()["term"] == host.term

"""A real streaming replica takes over, found through a connection string that names both."""

import pytest
from harness import wait_for
from harness.fleet import join


@pytest.fixture
def pair(start_cluster, start_controller):
    """A primary, its standby, and a controller that is told of the standby first."""
    primary = start_cluster()
    database = primary.create_database()
    standby = start_cluster(replica_of=primary)
    conninfo = database.conninfo_at(standby.port, primary.port)
    return primary, standby, start_controller(database=conninfo, steady=True, interval="1s")


def wait_replicated(primary, standby):
    position = primary.admin("SELECT pg_current_wal_lsn()")
    wait_for(lambda: standby.admin(f"SELECT pg_last_wal_replay_lsn() >= '{position}'"))


def wait_serving(controller, host):
    """Each kind of work has its own connection, and finds the new primary by itself."""
    wait_for(lambda: host.lease().status == 200 and host.heartbeat().status == 200
             and controller.schedule(id="after").status in (200, 201)
             and controller.get("/v1/sandboxes/after").status == 200)


@pytest.mark.parametrize("failure", ["crash", "hang"])
def test_promoted_synchronous_replica_carries_on_the_same_term(pair, failure):
    primary, standby, controller = pair
    primary.configure("synchronous_standby_names", "*")
    wait_for(lambda: primary.admin("SELECT sync_state FROM pg_stat_replication") == "sync")
    [host] = join(controller, "a")
    host.run(controller.place(id="before"))
    term, generation = host.term, host.lease_gen

    primary.stop(crash=True) if failure == "crash" else primary.pause()
    assert host.lease().status == 503
    standby.promote()
    wait_serving(controller, host)
    assert (host.term, host.listed()) == (term, {"before": "running", "after": "creating"})
    assert controller.sandbox("after")["fencing_token"] > generation
    assert controller.violations() == {}


def test_primary_demoted_with_its_connections_open_acknowledges_nothing(pair):
    primary, standby, controller = pair
    [host] = join(controller, "a")
    host.run(controller.place(id="before"))
    primary.configure("default_transaction_read_only", "on")
    wait_replicated(primary, standby)

    for reply in (host.lease(), host.heartbeat(), controller.schedule()):
        assert reply.expect(503)["code"] == "store_unavailable"
    wait_for(lambda: not controller.ready())
    standby.promote()
    wait_serving(controller, host)
    assert host.listed() == {"before": "running", "after": "creating"}


def test_lagging_replica_repeats_no_generation_and_stops_nothing(pair):
    primary, standby, controller = pair
    [host] = join(controller, "a")
    wait_replicated(primary, standby)
    standby.stop()
    unreplicated = host.run(controller.place(id="unreplicated"))
    generation = host.lease().expect()["lease_gen"]
    primary.stop(crash=True)
    standby.start()
    standby.promote()

    wait_serving(controller, host)
    assert controller.sandbox("after")["fencing_token"] > generation
    assert host.inventory(unreplicated) == {"unreplicated": "leave"}

"""Through a real PgBouncer in transaction mode, with fewer server connections than clients."""

import itertools

import psycopg
import pytest
from harness import Host, wait_for
from harness.fleet import in_parallel, join, pass_grace, wait_owner


def test_two_controllers_migrate_and_run_a_fleet_through_it(start_pooler, start_controller,
                                                            database, background):
    pooled = start_pooler(database, database.cluster.port)
    first, second = (start_controller(database=pooled, steady=True, wait=False) for _ in range(2))
    host = Host(first.wait_ready(), "a").join()
    poll = background(host.work, after=host.work()["cursor"], wait="60s")
    second.wait_ready().place(id="s", on_host_loss="replace")
    host.run(poll.result(20)["sandboxes"][0])

    replies = in_parallel(lambda controller: controller.schedule(), [first, second] * 10)
    assert sorted(reply.status for reply in replies) == [201] * 7 + [503] * 13
    host.obey()
    pass_grace(database, alive=join(second, "spare"))
    wait_owner(first, "s", "spare")
    with second.stream("/v1/events", after=0) as stream:
        history = first.events()
        assert [event["data"] for event in itertools.islice(stream, len(history))] == history
    assert first.violations() == {}


def test_controller_leaves_nothing_behind_on_pooled_connections(start_pooler, start_controller,
                                                                database):
    pooled = start_pooler(database, database.cluster.port)
    controller = start_controller(database=pooled, steady=True)
    in_parallel(lambda name: join(controller, name) and controller.place(), "abcdef")
    with psycopg.connect(pooled, autocommit=True, prepare_threshold=None) as neighbour:
        for _ in range(6):
            with pytest.raises(psycopg.Error, match="stopping"):
                neighbour.execute("DELETE FROM sandboxes WHERE false")
            assert neighbour.execute("SHOW lock_timeout").fetchone() == ("0",)
            assert neighbour.execute("SHOW statement_timeout").fetchone() == ("0",)
    controller.stop()
    wait_for(lambda: not database.value("SELECT count(*) FROM pg_locks l JOIN pg_database d"
                                        " ON d.oid = l.database WHERE locktype = 'advisory'"
                                        " AND datname = current_database()"))


def test_pooler_without_its_server_is_not_ready(start_pooler, start_controller, start_proxy,
                                                database):
    link = start_proxy(database.cluster.port)
    controller = start_controller(database=start_pooler(database, link.port), steady=True,
                                  interval="1s")
    [host] = join(controller, "a")
    link.cut()
    wait_for(lambda: not controller.ready())
    assert host.lease().status == 503
    assert not controller.ready()
    link.heal()
    wait_for(lambda: controller.ready() and host.lease().status == 200)

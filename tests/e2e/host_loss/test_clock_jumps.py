"""The database's wall clock jumps, by libfaketime."""

import tempfile
import time
from pathlib import Path

import pytest
from harness import Host, wait_for
from harness.fleet import (BRISK, BRISK_TAKEOVER_S, granted, join, run_on, standing, wait_owner,
                           wait_ticks)

[LIBFAKETIME] = Path("/usr/lib").glob("*/faketime/libfaketime.so.1")


@pytest.fixture
def jumpy(start_cluster, cleanup):
    """A database, with a function that sets how many seconds its clock is wrong by."""
    directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
    directory.chmod(0o755)
    offset = directory / "offset"

    def jump(seconds):
        draft = offset.with_suffix(".new")
        draft.write_text(f"{seconds:+d}\n")
        draft.chmod(0o644)
        draft.replace(offset)

    jump(0)
    cluster = start_cluster(env={"LD_PRELOAD": LIBFAKETIME, "FAKETIME_TIMESTAMP_FILE": offset,
                                 "FAKETIME_NO_CACHE": 1, "FAKETIME_DONT_FAKE_MONOTONIC": 1})
    return cluster.create_database(), jump


def test_jump_forward_fences_hosts_but_reclaims_nothing(jumpy, start_controller):
    database, jump = jumpy
    controller = start_controller(database=database, steady=True)
    [host] = join(controller, "a", region="r")
    host.run(controller.place(id="kept", grace_seconds=0))
    host.run(controller.place(id="replaced", on_host_loss="replace", grace_seconds=0))

    jump(3600)
    assert standing(controller, "a") == {"stale", "fenced"}
    join(controller, "spare")
    wait_ticks(database, 5)
    Host(controller, "a").lease().expect(409, "lease_held")
    assert host.join().listed() == {"kept": "running", "replaced": "running"}

    generation = host.lease_gen
    jump(0)
    assert host.lease().expect()["lease_gen"] > generation
    host.join().run(controller.place(region="r"))
    assert controller.violations() == {}


def test_jump_back_does_not_keep_a_dead_host_eligible(jumpy, start_controller, live_host):
    database, jump = jumpy
    controller = start_controller(database=database, **BRISK)
    dead = live_host(controller, "dead")
    run_on(dead, id="s", on_host_loss="replace")
    alive = live_host(controller, "alive")
    dead.go_silent()
    renewed_at = time.monotonic()
    granted(dead.lease)
    granted(dead.heartbeat)

    jump(-3600)
    assert time.time() - database.value("SELECT now()").timestamp() > 3500
    wait_for(lambda: standing(controller, "dead") == {"stale", "fenced"})
    wait_owner(controller, "s", "alive")
    assert time.monotonic() - renewed_at > BRISK_TAKEOVER_S
    run_on(alive)
    assert controller.violations() == {}


def test_jump_back_does_not_make_a_stale_host_fresh(jumpy, start_controller):
    database, jump = jumpy
    controller = start_controller(database=database, steady=True)
    [host] = join(controller, "a")
    jump(3600)
    wait_for(lambda: controller.events(kind="host_stale"))

    jump(0)
    host.lease().expect()
    assert standing(controller, "a") == {"stale"}
    assert controller.schedule().expect(503)["excluded"]["stale_heartbeat"] == 1
    host.heartbeat().expect()
    controller.place()
    assert controller.violations() == {}


def test_held_poll_still_wakes_after_a_jump_back(jumpy, start_controller, background):
    database, jump = jumpy
    controller = start_controller(database=database, steady=True)
    [host] = join(controller, "a")
    host.run(controller.place())
    wait_ticks(database, 2)
    jump(-3600)
    poll = background(host.join().work, after=host.work()["cursor"], wait="60s")
    wait_ticks(database, 2)
    database.execute("UPDATE sandboxes SET status = 'stopping'")
    assert poll.result(20)["sandboxes"][0]["status"] == "stopping"


def test_jump_forward_does_not_bring_a_drains_deadline_nearer(jumpy, start_controller):
    database, jump = jumpy
    controller = start_controller(database=database, steady=True)
    [host] = join(controller, "a")
    host.run(controller.place(id="s"))
    controller.operate("a", "drain", deadline_seconds=600)

    jump(3600)
    wait_ticks(database, 5)
    assert controller.status("s") == "running"
    database.execute("UPDATE fleet SET clock_ms = clock_ms + 600000")
    controller.wait_status("s", "stopping")

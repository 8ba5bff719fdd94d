"""Losing a host that runs real sandboxes. Workloads write their token to a journal outside Tenure.
"""

import pytest

from harness import holds_for, wait_for
from harness.fleet import BRISK, used, wait_owner
from harness.journal import Journal
from harness.sandbox import Sandbox, write_templates


@pytest.fixture
def brisk(start_controller):
    return start_controller(**BRISK)


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "journal")


@pytest.fixture
def start_host(brisk, start_agent, start_proxy):
    """Gives an agent, and the proxy through which it reaches the controller."""
    def start(host_id, **options):
        proxy = start_proxy(brisk.port)
        return start_agent(brisk, host_id, url=proxy.url, driver="process", **options), proxy
    return start


def test_a_cut_off_host_with_a_dead_agent_never_runs_a_second_copy(brisk, start_host, journal,
                                                                   tmp_path):
    old, _ = start_host("a")
    kept_journal = Journal(tmp_path / "kept")
    moving = Sandbox(brisk, on_host_loss="replace", command=journal.command)
    kept = Sandbox(brisk, command=kept_journal.command)
    first = moving.created["fencing_token"]
    journal.wait_for_writer(first)
    start_host("b")

    old.kill()
    second = wait_owner(brisk, moving.id, "b")["fencing_token"]
    assert old.frozen(moving.id)
    journal.wait_for_writer(second)
    kept.wait("lost")
    kept_journal.wait_for_writer(kept.created["fencing_token"])

    old.start()
    kept.wait("running")
    wait_for(lambda: not old.shims(moving.id))
    journal.wait_for_writer(second)
    assert journal.writers() == [first, second]
    assert moving.row()["status"] == "running"
    assert not brisk.violations()


def test_a_sandbox_that_comes_back_finds_its_old_copy_killed(brisk, start_host, journal):
    a, to_a = start_host("a")
    box = Sandbox(brisk, on_host_loss="replace", command=journal.command)
    first = box.created["fencing_token"]
    journal.wait_for_writer(first)
    _, to_b = start_host("b")

    to_a.cut()
    second = wait_owner(brisk, box.id, "b")["fencing_token"]
    journal.wait_for_writer(second)
    to_a.hold_back("/inventory")
    to_a.refusing = False
    a.wait_eligible(brisk)
    to_b.cut()
    third = wait_owner(brisk, box.id, "a")["fencing_token"]
    journal.wait_for_writer(third)
    assert set(a.shims()) == {(box.id, first), (box.id, third)}

    to_a.heal()
    wait_for(lambda: set(a.shims()) == {(box.id, third)})
    journal.wait_for_writer(third)
    assert journal.writers() == [first, second, third]
    assert box.wait("running")["fencing_token"] == third


def test_an_outage_freezes_only_replace_copies_and_its_end_thaws_them(brisk, start_host, journal):
    agent, _ = start_host("a")
    kept = Sandbox(brisk, command="exec sleep 600")
    paused = Sandbox(brisk, on_host_loss="replace", command="exec sleep 600")
    box = Sandbox(brisk, on_host_loss="replace", command=journal.command)
    paused.post("pause").expect()

    brisk.kill()
    wait_for(lambda: agent.frozen(box.id))
    agent.restart(kill=True)
    written = len(journal.tokens())
    holds_for(lambda: len(journal.tokens()) == written and not agent.frozen(kept.id), 0.7)

    brisk.start().wait_ready()
    journal.wait_for_writer(box.created["fencing_token"])
    assert box.wait("running")["fencing_token"] == box.created["fencing_token"]
    paused.wait("paused")
    assert agent.frozen(paused.id)


def test_confirmed_and_silent_copies_outlast_their_lease_and_only_the_silent_one_is_replaced(
        brisk, start_host, tmp_path):
    old, proxy = start_host("a")
    journals = {when: Journal(tmp_path / when) for when in ("frozen", "confirmed", "silent")}
    first = {when: Sandbox(brisk, id=when, on_host_loss="replace", replace_when=when,
                           command=journal.command).created["fencing_token"]
             for when, journal in journals.items()}
    start_host("b")

    proxy.cut()
    old.restart(kill=True)
    second = wait_owner(brisk, "silent", "b")["fencing_token"]
    brisk.wait_status("confirmed", "lost")
    assert old.frozen("frozen")
    journals["silent"].wait_for_writer(second)
    for when in "confirmed", "silent":
        journals[when].wait_for_writer(first[when])

    proxy.heal()
    wait_for(lambda: not old.shims("silent"))
    assert brisk.wait_status("confirmed", "running")["fencing_token"] == first["confirmed"]
    assert journals["confirmed"].writers() == [first["confirmed"]]
    assert not brisk.violations()


def test_a_copy_that_will_not_stay_frozen_is_killed(brisk, start_host, tmp_path):
    """A timer whose SIGCONT is still pending when SIGSTOP comes never fires again, so this workload
    sets many that take turns."""
    waker = tmp_path / "waker.py"
    waker.write_text("""
import ctypes, signal, struct, time
signal.signal(signal.SIGCONT, lambda *_: None)
libc, timer = ctypes.CDLL(None), ctypes.c_void_p()
wake = struct.pack("Pii48x", 0, signal.SIGCONT, 0)
for turn in range(1, 101):
    assert libc.timer_create(1, wake, ctypes.byref(timer)) == 0
    first = divmod(turn * 10**8, 10**9)
    assert libc.timer_settime(timer, 0, struct.pack("4l", 10, 0, *first), None) == 0
print("armed", flush=True)
time.sleep(600)
""")
    agent, proxy = start_host("a", templates=write_templates(tmp_path, stubborn="""
        start = sleep 600
        ready = spawn
        exec = true
        freeze = echo no monitor >&2; false
        thaw = true"""))
    waking = Sandbox(brisk, on_host_loss="replace", command=["/usr/bin/python3", str(waker)])
    stubborn = Sandbox(brisk, on_host_loss="replace", template="stubborn")
    wait_for(lambda: waking.logs() == "armed\n")

    proxy.cut()
    wait_for(lambda: not agent.shims())
    proxy.heal()
    assert "would not stay frozen" in waking.wait("failed")["detail"]
    assert "no monitor" in stubborn.wait("failed")["detail"]


def test_a_runtime_that_is_not_ready_at_its_deadline_is_stopped(brisk, start_host, tmp_path):
    """Its workload may run already, under a daemon that the shim's signals do not reach."""
    _, proxy = start_host("a", templates=write_templates(tmp_path, slow="""
        start = touch "$TENURE_TEMPLATE_DIR/container"; sleep 600
        exec = true
        freeze = true
        thaw = true
        stop = rm "$TENURE_TEMPLATE_DIR/container\""""))
    request = {"on_host_loss": "replace", "template": "slow"}
    sandbox_id = wait_for(lambda: brisk.schedule(**request).json.get("id"))
    wait_for((tmp_path / "container").exists)

    proxy.cut()
    wait_for(lambda: not (tmp_path / "container").exists())
    proxy.heal()
    assert "before it could start" in brisk.wait_status(sandbox_id, "failed")["detail"]


def test_a_rebooted_host_leaves_nothing_running_in_the_books(brisk, start_host, journal):
    agent, _ = start_host("a")
    kept = Sandbox(brisk)
    moving = Sandbox(brisk, on_host_loss="replace", command=journal.command)
    agent.pause()
    unclaimed = wait_for(lambda: brisk.schedule().json.get("id"))
    agent.reboot()

    kept.wait("failed")
    wait_for(lambda: moving.row()["fencing_token"] > moving.created["fencing_token"])
    journal.wait_for_writer(moving.wait("running")["fencing_token"])
    wait_for(lambda: brisk.status(unclaimed) in ("running", "failed"))
    running = 1 + (brisk.status(unclaimed) == "running")
    wait_for(lambda: used(brisk, "a") == (running, running * 512))
    assert not brisk.items("/v1/orphans")


def test_a_sandbox_stopped_before_its_host_saw_it_ends_unstarted(steady, start_agent):
    agent = start_agent(steady)
    agent.kill()
    by_client, by_operator = steady.place()["id"], steady.place()["id"]
    steady.delete(f"/v1/sandboxes/{by_client}").expect(204)
    steady.database.execute("UPDATE sandboxes SET status = 'stopping' WHERE id = %s", by_operator)
    agent.start()
    steady.wait_status(by_operator, "deleted")
    assert steady.status(by_client) == "deleted"
    assert used(steady, "a") == (0, 0)
    assert not list(agent.state_dir.glob("copies/*"))


def test_copies_that_the_database_forgot_wait_to_be_adopted_or_stopped(brisk, start_host,
                                                                       start_controller, postgres,
                                                                       cleanup):
    agent, proxy = start_host("a")
    wanted = Sandbox(brisk, on_host_loss="replace", cpu=2, command="exec sleep 600")
    unwanted = Sandbox(brisk, command="exec sleep 600")
    pids = agent.pids(wanted.id)
    empty = postgres.create_database()
    cleanup.callback(empty.drop)
    restored = wanted.controller = start_controller(database=empty, **BRISK)
    proxy.target_port = restored.port
    brisk.kill()

    wait_for(lambda: len(restored.items("/v1/orphans")) == 2)
    wait_for(lambda: agent.frozen(wanted.id))
    assert agent.pids(unwanted.id) and not agent.frozen(unwanted.id)

    wait_for(lambda: restored.post("/v1/orphans/adopt", {"id": wanted.id}).expect()["applied"])
    restored.post("/v1/orphans/stop", {"id": unwanted.id}).expect()
    wait_for(lambda: not agent.shims(unwanted.id) and not agent.frozen(wanted.id))
    assert wanted.out("echo $TENURE_FENCING_TOKEN") == f"{wanted.created['fencing_token']}\n"
    wait_for(lambda: agent.pids(wanted.id) == pids)
    wait_for(lambda: not restored.items("/v1/orphans") and used(restored, "a") == (2, 512))

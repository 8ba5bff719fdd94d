"""SIGTERM, a wait, and then the kill. A grace of ten minutes outlasts any wait of a test, so a
sandbox that has one and ends was not made to sit it out."""

import ctypes
import os
import signal
import time

import pytest
from harness import holds_for, wait_for
from harness.fleet import BRISK, BRISK_TAKEOVER_S, wait_owner
from harness.release import RELEASE_BUILD
from harness.sandbox import Sandbox, write_templates

PTRACE_ATTACH = 16
LONG = {"stop_grace_seconds": 600}
# The outer shell dies of SIGTERM at once, and the inner one takes its time.
POLITE = """sh -c 'trap "sleep 0.2; echo bye | tee farewell; exit" TERM; echo up
                   while :; do sleep 1; done' 2>&-; echo never"""
PLAIN = 'start = echo >&3; exec sh -c "${TENURE_COMMAND:-sleep 600}"\nexec = exec sh -c "$1"'


def polite(controller, **request):
    box = Sandbox(controller, command=POLITE, **request)
    wait_for(lambda: "up" in box.logs())
    return box


class Stubborn(Sandbox):
    """Notes SIGTERM in a file on the host, and carries on."""

    def __init__(self, controller, path, **request):
        self.notes = path
        super().__init__(controller, **request, command=(
            f"trap 'echo term >> {path}' TERM; echo up >> {path}; while :; do sleep 0.05; done"))
        wait_for(self.said)

    def said(self):
        return self.notes.read_text().split()

    def begin_stop(self):
        self.controller.delete(self.path).expect(204)
        wait_for(lambda: "term" in self.said())


@pytest.mark.parametrize("driver", ["bubblewrap", "process"])
def test_a_delete_and_a_ttl_let_the_handler_finish(steady, start_agent, driver, tmp_path):
    start_agent(steady, driver=driver, templates=write_templates(tmp_path, plain=PLAIN))
    expiring, usual = polite(steady, **LONG), polite(steady, keep_files_seconds=60)
    hooked, unwarned = polite(steady, template="plain"), polite(steady, stop_grace_seconds=0)
    restarting = polite(steady, restart="always", **LONG)
    steady.patch(f"{expiring.path}/lifecycle", {"ttl_seconds": 0.001})
    assert expiring.wait("deleted")["end_reason"] == "ttl"
    for box in usual, hooked, unwarned, restarting:
        assert box.delete()["end_reason"] == "deleted"
    assert [box.logs() for box in (expiring, usual, hooked, restarting)] == ["up\nbye\n"] * 4
    assert unwarned.logs() == "up\n"
    assert usual.read("farewell").text == "bye\n"
    for request in {}, {"template": "plain"}, {"command": "sleep 600"}:
        Sandbox(steady, **request, **LONG).delete()


def test_the_kill_comes_after_the_grace_even_with_no_agent(steady, start_agent, tmp_path):
    agent = start_agent(steady, driver="process")
    box = Stubborn(steady, tmp_path / "notes", stop_grace_seconds=3)
    began = time.monotonic()
    box.begin_stop()
    agent.kill()
    wait_for(lambda: not agent.shims())
    assert time.monotonic() - began >= 3
    agent.start()
    box.wait("deleted")


def test_a_paused_copy_is_killed_unthawed_and_a_hung_shim_cuts_the_grace(steady, start_agent,
                                                                         tmp_path):
    agent = start_agent(steady, driver="process")
    paused = Stubborn(steady, tmp_path / "paused", **LONG)
    paused.post("pause").expect()
    paused.delete()
    assert paused.said() == ["up"]

    box = Stubborn(steady, tmp_path / "notes", **LONG)
    box.begin_stop()
    [shim] = agent.shims(box.id).values()
    assert ctypes.CDLL(None).ptrace(PTRACE_ATTACH, shim, None, None) == 0  # SIGCONT is no help
    try:
        box.wait("deleted")
    finally:
        os.kill(shim, signal.SIGKILL)
        while os.WIFSTOPPED(os.waitpid(shim, 0)[1]):
            continue


def test_a_grace_lasts_while_the_lease_does_and_ends_at_the_deadline(start_controller, start_agent,
                                                                     start_proxy, tmp_path):
    brisk = start_controller(**BRISK)
    proxy = start_proxy(brisk.port)
    agent = start_agent(brisk, url=proxy.url, driver="process")
    box = Stubborn(brisk, tmp_path / "notes", on_host_loss="replace", **LONG)
    start_agent(brisk, "b", driver="process")
    brisk.operate("a", "drain", move=True)
    wait_for(lambda: "term" in box.said())
    agent.restart(kill=True)
    holds_for(lambda: agent.pids(box.id) and box.row()["status"] == "stopping",
              BRISK_TAKEOVER_S + 0.2)
    assert box.said() == ["up", "term"]

    proxy.cut()
    wait_owner(brisk, box.id, "b")
    assert not agent.pids(box.id)


def test_a_drain_does_not_revive_a_sandbox_whose_ttl_has_run_out(steady, start_agent, tmp_path):
    agent = start_agent(steady, driver="process")
    before, during, lasting = (
        Stubborn(steady, tmp_path / str(ttl), on_host_loss="replace", ttl_seconds=ttl,
                 stop_grace_seconds=3) for ttl in (600, 3, 601))
    start_agent(steady, "b", driver="process")
    steady.patch(f"{before.path}/lifecycle", {"ttl_seconds": 0.001})
    wait_for(lambda: "term" in before.said())
    steady.operate("a", "drain", move=True)
    before.wait("stopping")
    wait_owner(steady, lasting.id, "b")
    for box in before, during:
        row = box.wait("deleted")
        assert (row["end_reason"], row["owner_agent_id"]) == ("ttl", "a")
        assert not agent.pids(box.id)
    assert not steady.violations()


def test_a_copy_that_was_given_up_gets_no_more_grace(steady, start_agent, tmp_path):
    agent = start_agent(steady, driver="process")
    box = Stubborn(steady, tmp_path / "notes", **LONG)
    box.begin_stop()
    box.post("confirm-stopped").expect()
    wait_for(lambda: not agent.shims())


def test_a_shim_of_the_last_release_stops_at_once(steady, start_agent, tmp_path):
    old = start_agent(steady, driver="process", build=RELEASE_BUILD)
    box = Stubborn(steady, tmp_path / "notes")
    old.kill()
    start_agent(steady, driver="process", state_dir=old.state_dir)
    box.delete()
    assert box.said() == ["up"]

"""A main process that is started again in place."""

import os
import shutil
import signal
import socket
import struct
import time

import pytest
from harness import holds_for, run, wait_for
from harness.agent import read_proc, state_of
from harness.fleet import BRISK, join, pass_grace, wait_owner
from harness.sandbox import Sandbox, write_templates
from tenure import Client
from tenure import Sandbox as Handle

ORDER_RESTART = 11
# Fails twice, each time leaving a daemon that holds a lock, and then succeeds.
FLAKY = """echo x >> runs; n=$(wc -l < runs); echo "run $n"; flock -n lock true || echo locked
           (setsid flock lock sleep 600 &); [ $n = 3 ] || exit $((6 + n))"""


class Service:
    """Notes each run in a file on the host, and exits with 7 when told to."""

    def __init__(self, controller, directory, **request):
        directory.mkdir()
        self.log, self.poison = directory / "runs", directory / "poison"
        self.log.touch()
        self.box = Sandbox(controller, restart="always", **request, command=(
            f"echo x >> {self.log}; until rm {self.poison} 2>&-; do sleep 0.02; done; exit 7"))
        self.wait_runs(1)

    def runs(self):
        return len(self.log.read_text().split())

    def wait_runs(self, count):
        wait_for(lambda: self.runs() == count)

    def crash(self, agent):
        """A restart is due in a second or two, unless the test has something hold it back."""
        shells = [pid for pid in agent.pids(self.box.id) if read_proc(pid, "comm") == "sh\n"]
        self.poison.touch()
        wait_for(lambda: not any(map(state_of, shells)))


def test_a_failing_process_restarts_with_its_files_and_without_its_leftovers(steady, start_agent):
    boxes = []
    for driver in "bubblewrap", "process":
        start_agent(steady, driver, driver=driver, region=driver)
        boxes.append(Sandbox(steady, region=driver, command=FLAKY, restart="on_failure",
                             keep_files_seconds=60))
    for box in boxes:
        ended = box.wait("deleted")
        assert (ended["restarts"], ended["restarting"], ended["exit_code"]) == (2, False, 0)
        assert (ended["last_exit"]["exit_code"], ended["last_exit"]["reason"]) == (8, "exited")
        assert box.logs() == "run 1\nrun 2\nrun 3\n"
        assert box.read("runs").text == "x\nx\nx\n"
        wait_for(lambda: steady.events(sandbox_id=box.id)[-1]["detail"].get("to") == "deleted")
        assert [(event["kind"], event["detail"].get("exit_code"))
                for event in steady.events(sandbox_id=box.id)
                if event["kind"] != "sandbox_status"] == [
            ("sandbox_exited", 7), ("sandbox_restarted", None),
            ("sandbox_exited", 8), ("sandbox_restarted", None)]
        handle = Handle.get(box.id, client=Client(steady.url))
        assert (handle.restarts, handle.last_exit.exit_code) == (2, 8)
    assert steady.metric("tenure_restarts_total") == 4
    assert not steady.violations()


def test_no_restart_without_an_agent_a_lease_and_a_current_list(start_controller, start_agent,
                                                                start_proxy, tmp_path):
    brisk = start_controller(**{**BRISK, "reclaim_grace": "10m"})
    proxy = start_proxy(brisk.port)
    agent = start_agent(brisk, url=proxy.url, driver="process")
    service = Service(brisk, tmp_path / "service")
    agent.kill()
    service.crash(agent)
    holds_for(lambda: service.runs() == 1, 1.3, "no restart with no agent")
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as late:
        [shim] = agent.shims().values()
        late.connect(f"/proc/{shim}/cwd/socket")
        lease_ended_ms = int(time.clock_gettime(time.CLOCK_BOOTTIME) * 1000)
        late.send(struct.pack("5q", ORDER_RESTART, 0, 0, 0, lease_ended_ms))

    proxy.hold_back("/work")
    agent.start().wait_eligible(brisk)
    holds_for(lambda: service.runs() == 1, 0.5, "no restart on a late order, or with no list")
    proxy.heal()
    service.wait_runs(2)

    # The shim is held up from before its exit is on record until the lease is over.
    wait_for(lambda: service.box.row()["restarts"] == 1)
    proxy.trapped.clear()
    proxy.hold_back('"exits":2')
    service.crash(agent)
    assert proxy.trapped.wait(30)
    os.kill(shim, signal.SIGSTOP)
    proxy.heal()
    wait_for(lambda: service.box.row()["restarting"])
    proxy.cut()
    wait_for(lambda: brisk.host("a")["fenced"])
    os.kill(shim, signal.SIGCONT)
    holds_for(lambda: service.runs() == 2, 1.2, "no restart with no lease")
    proxy.heal()
    service.wait_runs(3)
    wait_for(lambda: service.box.row()["restarts"] == 2)
    assert not brisk.violations()


def test_a_pause_holds_a_restart_and_a_delete_or_a_ttl_ends_it(steady, start_agent, tmp_path):
    agent = start_agent(steady, driver="process")
    mortal = Sandbox(steady, command="true", restart="always", ttl_seconds=2.8)
    service = Service(steady, tmp_path / "service", stop_grace_seconds=600)
    service.crash(agent)
    wait_for(lambda: service.box.row().get("last_exit"))
    assert service.box.out("echo there") == "there\n"
    service.box.post("pause").expect()
    runs = service.runs()
    holds_for(lambda: service.runs() == runs, 1.3)
    service.box.post("resume").expect()
    service.wait_runs(2)

    wait_for(lambda: not service.box.row()["restarting"])
    agent.pause()
    service.crash(agent)
    steady.delete(service.box.path).expect(204)
    agent.resume()
    assert service.box.wait("deleted")["end_reason"] == "deleted"
    assert service.runs() == 2
    ended = steady.get(f"{mortal.path}/wait").expect()
    assert (ended["end_reason"], ended["last_exit"]["exit_code"]) == ("ttl", 0)


def test_a_program_that_has_gone_is_tried_again_but_one_that_never_ran_is_not(steady, start_agent,
                                                                              tmp_path):
    start_agent(steady, driver="process")
    program = shutil.copy("/bin/rm", tmp_path)
    done = run("tenure", "create", "--restart", "always", "--stop-grace", "2s", "--", program,
               program, env={"TENURE_URL": steady.url})
    name = done.stdout.strip()
    wait_for(lambda: steady.sandbox(name).get("last_exit", {}).get("exit_code") == 127)
    assert steady.sandbox(name)["stop_grace_seconds"] == 2
    assert "exit_code=127" in run("tenure", "why", name, env={"TENURE_URL": steady.url}).stdout
    refusal = steady.post("/v1/sandboxes", {"command": [program], "restart": "always"})
    assert refusal["code"] == "start_failed"


def test_a_template_with_hooks_refuses_to_restart(steady, start_agent, tmp_path):
    start_agent(steady, templates=write_templates(tmp_path, own="start = true\nexec = true"))
    refusal = steady.post("/v1/sandboxes", {"template": "own", "restart": "always"})
    assert refusal["code"] == "start_failed" and "leave out restart" in refusal.text


def test_late_reports_change_nothing_and_a_new_copy_counts_afresh(steady, database):
    [old] = join(steady, "old")
    assert steady.schedule(restart="always")["code"] == "no_eligible_host"
    assert "on_failure" in steady.schedule(restart="sometimes").text
    old.run(steady.place(restart="never"))

    [first] = join(steady, "first", features=["restart"])
    first.run(steady.place(id="web", restart="always", on_host_loss="replace"))
    for exits, restarts in (1, 0), (2, 1), (2, 1), (1, 0), (1, 1):
        first.report(steady.sandbox("web"), "running", exits=exits, restarts=restarts,
                     last_exit_code=exits, last_exit_reason="out_of_memory")
    row = steady.sandbox("web")
    assert (row["restarts"], row["restarting"], row["last_exit"]["exit_code"]) == (1, True, 2)
    assert steady.metric("tenure_restarts_total") == 1

    [heir] = join(steady, "heir", features=["restart"])
    pass_grace(database, alive=[old, heir])
    row = wait_owner(steady, "web", "heir")
    assert (row["restart"], row["restarts"], row.get("last_exit")) == ("always", 0, None)


@pytest.mark.parametrize("field", [{"restart": "always"}, {"stop_grace_seconds": 1}], ids=str)
def test_a_queued_request_waits_for_a_host_that_honours_it(steady, field):
    join(steady, "old")
    steady.schedule(id="web", queue_seconds=600, **field).expect(202)
    join(steady, "new", features=["restart", "stop_grace"])
    assert steady.wait_status("web", "creating")["owner_agent_id"] == "new"

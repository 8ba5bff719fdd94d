"""Who is blamed for a failed start, and what becomes of copies when their host has a mishap."""

import ctypes
import os
import shutil
import signal

import pytest

from harness import Agent, wait_for
from harness.agent import state_of
from harness.fleet import used
from harness.sandbox import Sandbox, write_templates

RUNTIME = """
start = . "$TENURE_ENV_FILE"; test -z "$BAD" || exit 1; echo >&3; exec sleep 600
exec = exec sh -c "$1"
"""
TRIED = "trial-mb = 64\n"
PTRACE_ATTACH = 16
FAILING_STOP = 'stop = cd "$TENURE_TEMPLATE_DIR"; echo >> tries; test -e mended'


@pytest.fixture
def mend(start_agent, tmp_path):
    """Lets FAILING_STOP succeed, at the latest before the agents' shims are told to end."""
    yield (tmp_path / "mended").touch
    (tmp_path / "mended").touch()


def shim_of(agent, box):
    [shim] = agent.shims(box.id).values()
    return shim


def directory_of(agent, box):
    return agent.state_dir / "copies" / f"{box.id}@{box.created['fencing_token']}"


def test_no_request_gets_its_host_blamed(steady, start_agent, tmp_path):
    write_templates(tmp_path, vm=TRIED + RUNTIME + "stop = true",
                    hasty=TRIED + 'exec = true\n'  # it leaves out the wait that ends a trial
                                  'start = sh -c "${TENURE_COMMAND%; sleep *}" >/dev/null',
                    picky=TRIED + "exec = true\nstart = exit 64")
    agents = [start_agent(steady, name, templates=tmp_path) for name in "ab"]
    for number, request in enumerate([
        {"command": ["/no/such/program"]},
        {"command": ["/etc/passwd"]},
        {"template": "vm", "env": {"BAD": "1"}},
        {"template": "vm", "command": ["echo", *["x" * 4000] * 40]},
        {"template": "picky"},
        {"template": "hasty", "command": f"echo ran >> {tmp_path}/runs"},
    ]):
        placed = steady.place(id=f"box-{number}", **request)
        row = steady.wait_status(placed["id"], "failed")
        assert (row["end_reason"], row["fencing_token"]) == ("start_failed",
                                                             placed["fencing_token"])
        assert "did not start" not in row["detail"]
    assert (tmp_path / "runs").read_text() == "ran\n"
    for agent in agents:
        host = steady.host(agent.id)
        assert not host.get("cannot_start") and not host.get("template_faults")


def test_a_failed_start_is_final_unless_its_template_opts_in(steady, start_agent, tmp_path):
    """This runtime does its work where no trial could see it, and never writes the line."""
    write_templates(tmp_path, old='exec = true\n'
                    'start = echo "$TENURE_SANDBOX_ID" >> "$TENURE_TEMPLATE_DIR/runs"; exit 1')
    for name in "ab":
        start_agent(steady, name, templates=tmp_path)
    placed = steady.place(id="job", template="old")
    assert steady.wait_status("job", "failed")["fencing_token"] == placed["fencing_token"]
    assert (tmp_path / "runs").read_text() == "job\n"
    assert all("old" in steady.host(name)["artifacts"] for name in "ab")


def test_a_host_whose_shim_has_gone_says_so_and_its_work_moves(steady, start_agent):
    broken = start_agent(steady, "broken", installed=True)
    broken.pause()
    placed = steady.place()
    with broken.without_shim(stand_in="/bin/false"):
        start_agent(steady, "sound")
        broken.resume()
        assert steady.wait_status(placed["id"], "running")["owner_agent_id"] == "sound"
        wait_for(lambda: steady.host("broken").get("cannot_start"))
    wait_for(lambda: not steady.host("broken").get("cannot_start"))
    with broken.without_shim():
        assert "restart the agent" in wait_for(lambda: steady.host("broken").get("cannot_start"))


def test_a_stopped_shim_holds_up_no_delete_and_no_ttl(steady, start_agent):
    agent = start_agent(steady)
    deleted, expiring = Sandbox(steady), Sandbox(steady, ttl_seconds=3)
    pids = agent.pids(deleted.id) | agent.pids(expiring.id)
    for shim in agent.shims().values():
        os.kill(shim, signal.SIGSTOP)
    deleted.delete()
    assert expiring.wait("deleted")["end_reason"] == "ttl"
    assert not any(map(state_of, pids))


def test_a_hung_shims_copy_is_ended_by_force_even_by_the_next_agent(steady, start_agent):
    agent = start_agent(steady)
    deleted, spared, expiring = (Sandbox(steady, ttl_seconds=ttl) for ttl in (600, 600, 5))
    pids = agent.pids(deleted.id) | agent.pids(expiring.id)
    shims = [shim_of(agent, box) for box in (deleted, expiring, spared)]
    for shim in shims:  # no SIGCONT wakes a traced process
        assert ctypes.CDLL(None).ptrace(PTRACE_ATTACH, shim, None, None) == 0
    try:
        steady.delete(deleted.path).expect(204)
        agent.restart(kill=True)
        deleted.wait("deleted")
        assert expiring.wait("deleted")["end_reason"] == "ttl"
        wait_for(lambda: not any(map(state_of, pids)))
        assert agent.pids(spared.id) and spared.row()["status"] == "running"
    finally:
        for shim in shims:
            os.kill(shim, signal.SIGKILL)
            while os.WIFSTOPPED(os.waitpid(shim, 0)[1]):
                continue


def test_a_new_lifetime_is_acknowledged_only_once_the_shim_has_it(steady, start_agent):
    agent = start_agent(steady)
    box = Sandbox(steady, ttl_seconds=600)
    shim = shim_of(agent, box)
    os.kill(shim, signal.SIGSTOP)
    steady.patch(f"{box.path}/lifecycle", {"ttl_seconds": 900}).expect()
    assert state_of(shim) != "T"


def test_a_failing_stop_hook_is_tried_until_it_succeeds(steady, start_agent, tmp_path, mend):
    agent = start_agent(steady, templates=write_templates(tmp_path, vm=RUNTIME + FAILING_STOP))
    box = Sandbox(steady, template="vm", cpu=2, memory_mb=64)
    steady.delete(box.path).expect(204)
    wait_for(lambda: "stop hook is failing" in box.row().get("detail", ""))
    agent.restart(kill=True)
    wait_for(lambda: len((tmp_path / "tries").read_text()) > 1)
    assert (box.row()["status"], used(steady, "a")) == ("stopping", (2, 64))
    mend()
    box.wait("deleted")


def test_a_runtime_that_can_neither_start_nor_stop_is_withheld(steady, start_agent, tmp_path, mend):
    agent = start_agent(steady, templates=write_templates(tmp_path, vm=RUNTIME + FAILING_STOP))
    placed = steady.place(id="box", template="vm", env={"BAD": "1"})
    wait_for(lambda: "stop hook is failing" in steady.sandbox("box").get("detail", ""))
    wait_for(lambda: steady.host("a")["artifacts"] == ["base"])
    assert "stop hook is failing" in steady.host("a")["template_faults"]["vm"]
    steady.schedule(template="vm").expect(503)

    agent.kill()
    write_templates(tmp_path, new="")
    agent.start()
    wait_for(lambda: steady.host("a")["artifacts"] == ["base", "new"])
    row = steady.sandbox("box")
    assert (row["status"], row["fencing_token"]) == ("starting", placed["fencing_token"])

    mend()
    assert steady.wait_status("box", "failed")["end_reason"] == "start_failed"
    wait_for(lambda: "vm" in steady.host("a")["artifacts"])


def test_a_failing_stop_shows_in_a_row_of_any_status(steady, start_agent, tmp_path, mend):
    start_agent(steady, templates=write_templates(tmp_path, vm=RUNTIME + FAILING_STOP))
    box = Sandbox(steady, template="vm")
    steady.patch(f"{box.path}/lifecycle", {"ttl_seconds": 0.001})
    wait_for(lambda: "stop hook is failing" in box.row().get("detail", ""))
    assert box.row()["status"] == "running"
    steady.delete(box.path).expect(204)
    wait_for(lambda: "stop hook is failing" in box.row().get("detail", ""))
    assert box.row()["status"] == "stopping" and "vm" in steady.host("a")["artifacts"]


@pytest.mark.slow
def test_only_an_operator_overrules_a_failing_stop(steady, start_agent, tmp_path, mend):
    agent = start_agent(steady, templates=write_templates(tmp_path, vm=RUNTIME + FAILING_STOP))
    box = Sandbox(steady, template="vm")
    shim = shim_of(agent, box)
    steady.delete(box.path).expect(204)
    wait_for((tmp_path / "tries").exists)
    agent.kill()
    (directory_of(agent, box) / "socket").unlink()
    agent.start().wait_log("socket has gone")
    # The eighth try comes after 28 s, by when a silent shim would have been killed.
    for tries in range(1, 8):
        wait_for(lambda: len((tmp_path / "tries").read_text()) > tries or not state_of(shim))
        assert state_of(shim) and box.row()["status"] == "stopping"
    os.kill(shim, signal.SIGUSR1)
    box.wait("deleted")


def test_copies_whose_files_are_damaged_are_still_counted_and_stopped(steady, start_agent):
    agent = start_agent(steady)
    boxes = [Sandbox(steady, cpu=2, memory_mb=100, command="exec sleep 600") for _ in range(3)]
    pids = set().union(*(agent.pids(box.id) for box in boxes))
    agent.kill()
    shutil.rmtree(directory_of(agent, boxes[0]))
    (directory_of(agent, boxes[1]) / "socket").unlink()
    for path in (directory_of(agent, boxes[2]) / "claim", directory_of(agent, boxes[2]) / "state",
                 agent.state_dir / "format", agent.state_dir / "id"):
        path.write_text("?!")
    agent.start().wait_log("reattached=3")
    assert boxes[2].out("echo here") == "here\n"
    assert all(map(state_of, pids)) and {box.row()["status"] for box in boxes} == {"running"}
    for box in boxes:
        box.delete()
    assert not any(map(state_of, pids))


def test_copies_outlive_the_whole_state_directory_in_the_books(start_controller, start_agent):
    controller = start_controller(steady=True, interval="200ms", lease_ttl="3s")
    agent = start_agent(controller)
    box = Sandbox(controller, cpu=2, memory_mb=100)
    holder = (agent.state_dir / "secrets/holder").read_text()
    agent.pause()
    shutil.rmtree(agent.state_dir)
    agent.resume()
    wait_for(lambda: (agent.state_dir / "secrets/holder").read_text() == holder)

    agent.stop()
    shutil.rmtree(agent.state_dir)
    agent.start()
    [orphan] = wait_for(lambda: controller.items("/v1/orphans"))
    assert (orphan["id"], orphan["cpu"], orphan["memory_mb"]) == (box.id, 2, 100)
    # The row is the last holder's, and keeps its own room until that holder's horizon.
    wait_for(lambda: used(controller, "a") == (4, 200))
    controller.post("/v1/orphans/stop", {"id": box.id}).expect()
    wait_for(lambda: not agent.shims() and used(controller, "a") == (2, 100))


def test_resolv_conf_is_readable_wherever_it_points(steady, processes, tmp_path):
    """The agent has a mount namespace of its own, with a made-up /etc and /run."""
    write_templates(tmp_path, online="network = true")
    agent = Agent(processes.directory, steady.url, "a", templates=tmp_path)
    agent.argv[:0] = ["unshare", "--mount", *["--map-root-user"] * (os.geteuid() != 0), "sh", "-ec",
                      """mount -t tmpfs none /etc; mount -t tmpfs none /run
                      mkdir /etc/resolvconf /run/resolvconf /run/NetworkManager
                      ln -s /run/resolvconf /etc/resolvconf/run
                      ln -s resolvconf/run/resolv.conf /etc/resolv.conf
                      ln -s ../NetworkManager/resolv.conf /run/resolvconf/resolv.conf
                      echo '# mine' > /run/NetworkManager/resolv.conf; touch /run/resolvconf/private
                      exec "$@" """, "sh"]
    if os.geteuid() != 0:
        agent.argv[agent.argv.index("sh") + 4:agent.argv.index("sh") + 4] = [
            "unshare", f"--map-user={os.geteuid()}", f"--map-group={os.getegid()}"]
    processes.add(agent).start().wait_eligible(steady)
    assert Sandbox(steady, template="online").out("cat /etc/resolv.conf; ls /run/resolvconf") \
        == "# mine\nresolv.conf\n"


def test_large_requests_wedge_no_host(steady, start_agent):
    start_agent(steady, driver="process")
    other, doomed = Sandbox(steady), Sandbox(steady)
    env = {f"V{number}": "x" * 62500 for number in range(16)}
    count = int(os.environ.get("TEST_LARGE_REQUESTS", 6))
    large = [steady.place(env=env, memory_mb=16)["id"] for _ in range(count)]
    assert other.out("echo here") == "here\n"
    doomed.delete()
    for sandbox in large:
        steady.wait_status(sandbox, "running")

"""docs/host-protocol.md is enough: an agent written from it works with the real controller."""

import sys
from pathlib import Path

import pytest

from harness import wait_for
from harness.fleet import BRISK
from harness.sandbox import Sandbox

PROGRAM = Path(__file__).with_name("small_agent.py")


@pytest.fixture
def controller(start_controller):
    return start_controller(**{**BRISK, "interval": "400ms"})


@pytest.fixture
def start_small(controller, processes):
    def start(host_id, via=controller):
        agent = processes.start(sys.executable, PROGRAM, via.url, host_id, name=host_id)
        wait_for(lambda: controller.get(f"/v1/agents/{host_id}").status == 200)
        wait_for(lambda: not any(controller.host(host_id)[word] for word in ("stale", "fenced")))
        return agent
    return start


@pytest.fixture
def create(controller, tmp_path):
    """create(id, **request) starts a sandbox, and gives the pid of its main process."""
    def start(sandbox_id, **request):
        command = f"echo $$ > {tmp_path}/$TENURE_FENCING_TOKEN; exec sleep 600"
        Sandbox(controller, id=sandbox_id, command=command, **request)
        noted = tmp_path / str(controller.sandbox(sandbox_id)["fencing_token"])
        return int(wait_for(noted.read_text))
    return start


def state(pid):
    try:
        letter = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return "gone"
    return {"T": "frozen", "Z": "gone"}.get(letter, "running")


def test_sandbox_is_started_given_commands_and_stopped(controller, start_small, create):
    agent = start_small("small")
    pid = create("box", env={"WHO": "world"})
    done = controller.post("/v1/sandboxes/box/exec", {"cmd": "echo hello $WHO; exit 3"}).expect()
    assert (done["stdout"], done["exit_code"]) == ("hello world\n", 3)
    controller.post("/v1/sandboxes/box/pause").expect(409, "unsupported")

    controller.delete("/v1/sandboxes/box").expect(204)
    controller.wait_status("box", "deleted")
    assert state(pid) == "gone"
    assert agent.stop() == 0
    assert controller.violations() == {}


def test_exit_and_lifetime_end_a_sandbox(controller, start_small):
    start_small("small")
    controller.place(id="exits", command=["sh", "-c", "exit 7"])
    controller.place(id="expires", ttl_seconds=1)
    assert controller.wait_status("exits", "failed")["exit_code"] == 7
    controller.wait_status("expires", "deleted")


def test_cut_off_host_freezes_what_is_replaced_and_keeps_the_rest(controller, start_small, create,
                                                                  start_proxy):
    network = start_proxy(controller.port)
    cut_off = start_small("cut-off", via=network)
    kept, replaced = create("kept"), create("replaced", on_host_loss="replace")
    start_small("spare")

    network.cut()
    cut_off.pause()
    wait_for(lambda: controller.sandbox("replaced")["owner_agent_id"] == "spare")
    assert (state(replaced), state(kept)) == ("frozen", "running")
    controller.wait_status("replaced", "running")
    controller.wait_status("kept", "lost")

    cut_off.resume()
    network.heal()
    wait_for(lambda: state(replaced) == "gone")
    controller.wait_status("kept", "running")
    assert state(kept) == "running"

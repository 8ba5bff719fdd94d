"""The agent's own life: its settings, credentials and state, and being restarted."""

import collections
import os
import signal
import socket
import threading

import pytest

from harness import run, wait_for
from harness.agent import arguments_of, read_proc
from harness.fleet import standing, used
from harness.sandbox import Sandbox, write_templates
from harness.tokens import client_for, secure

WAITS_FOR_GO = "until [ -e go ]; do sleep 0.02; done; exit 7"


def run_agent(tmp_path, *flags):
    return run("tenure-agent", "--controller", "http://127.0.0.1:1", "--id", "a",
               "--state-dir", tmp_path / "state", *flags)


def test_the_offer_and_what_is_used_reach_the_controller(steady, start_agent):
    agent = start_agent(steady, "a", "--label", "rack=r 1", "--label", "x=a=b", "--resource",
                        "gpu=2", "--stream-memory", cpu=2.5, memory_mb=900, net_slots=7,
                        region="north")
    wanted = {"cpu_total": 2.5, "memory_mb_total": 900, "net_slots_total": 7, "region": "north",
              "labels": {"rack": "r 1", "x": "a=b"}, "resources": {"gpu": 2},
              "stream_memory": True, "can_freeze": True, "artifacts": ["base"]}
    host = steady.host("a")
    assert {name: host[name] for name in wanted} == wanted
    assert "CPU and memory limits are not enforced" in agent.log()

    Sandbox(steady, cpu=0.5, memory_mb=100)
    agent.restart().wait_eligible(steady)
    wait_for(lambda: used(steady, "a") == (0.5, 100))


@pytest.mark.parametrize("flags, complaint", [
    (["--id", "a/b"], "--id takes"),
    (["--label", "rack"], "--label takes KEY=VALUE"),
    (["--resource", "gpu=two"], "--resource takes NAME=N"),
    (["--driver", "docker"], "bubblewrap"),
    (["--controller", "ftp://127.0.0.1:1"], "ftp://"),
    (["--templates", "/no/such/folder"], "/no/such/folder"),
    (["--token-file", "/no/such/token"], "/no/such/token"),
    (["--token-file", "/dev/null"], "must hold one token"),
    (["--ca-file", "/no/such/authority"], "/no/such/authority"),
])
def test_a_bad_setting_is_named(tmp_path, flags, complaint):
    done = run_agent(tmp_path, *flags)
    assert done.returncode == 2 and complaint in done.stderr, done


def test_a_bad_template_is_named_and_withheld_alone(steady, start_agent, tmp_path):
    faulty = {
        "base": ("\nnetwork = maybe", "base.conf:2: network takes true, false or private"),
        "a": ("env = NAME", "env takes NAME=VALUE"),
        "b": ("start = true", "start and exec come together"),
        "c": ("start = true\nexec = true\nfreeze = true", "freeze and thaw come together"),
        "d": ("stop = true", "need start and exec"),
        "e": ("é" * 300 + " = 1", "e.conf:1:"),
    }
    write_templates(tmp_path, sound="", **{"no id": ""})
    write_templates(tmp_path, **{name: text for name, (text, _) in faulty.items()})
    start_agent(steady, templates=tmp_path)
    host = steady.host("a")
    assert host["artifacts"] == ["sound"] and "no id.conf" in host["template_faults"]["no_id"]
    for name, (_, complaint) in faulty.items():
        assert complaint in host["template_faults"][name]
    Sandbox(steady, template="sound")
    assert steady.post("/v1/sandboxes").status >= 500


def test_the_state_directory_keeps_the_id(steady, start_agent):
    agent = start_agent(steady, "first-name")
    box = Sandbox(steady)
    agent.stop()
    refused = run("tenure-agent", "--id", "other", "--state-dir", agent.state_dir)
    assert refused.returncode == 2 and '"first-name"' in refused.stderr
    assert f"delete {agent.state_dir}/id" in refused.stderr

    del agent.argv[3:5]  # --id: the machine has another name
    agent.start().wait_eligible(steady)
    assert box.out("echo here") == "here\n"
    assert [host["id"] for host in steady.items("/v1/agents")] == ["first-name"]


def test_a_state_directory_from_a_later_release_is_left_alone(tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/format").write_text("2\n")
    done = run_agent(tmp_path)
    assert done.returncode == 1 and "has format 2" in done.stderr
    assert (tmp_path / "state/format").read_text() == "2\n"


def test_one_agent_has_a_state_directory_however_odd_its_path(steady, start_agent, tmp_path):
    deep = tmp_path / ("long é 'name' " * 12) / ("x" * 200)
    deep.mkdir(parents=True)
    (tmp_path / "state").symlink_to(deep)
    agent = start_agent(steady, state_dir=tmp_path / "state")
    box = Sandbox(steady, id="b" * 128)
    second = run_agent(tmp_path)
    assert second.returncode == 1 and "another agent is using" in second.stderr
    agent.restart(kill=True)
    assert box.out("echo here") == "here\n"


def test_systemd_hears_readiness_and_pings_with_no_controller(start_agent, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("n") / "s")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(path)
        manager.settimeout(30)
        agent = start_agent(None, url="http://127.0.0.1:1", wait=False, env={"NOTIFY_SOCKET": path})
        assert [manager.recv(99), manager.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
        assert agent.stop() == 0


def test_a_join_token_is_exchanged_once_and_no_token_leaks(steady, start_agent, tmp_path):
    joining = client_for(secure(steady), "join").token
    (tmp_path / "token").write_text(f"\ufeff {joining}\r\n")
    agent = start_agent(steady, driver="process", token_file=tmp_path / "token")
    kept = agent.state_dir / "secrets/token-a"
    own = kept.read_text()
    assert own != joining and kept.stat().st_mode & 0o077 == 0

    box = Sandbox(steady)
    agent.restart().wait_eligible(steady)
    assert kept.read_text() == own
    seen = str(box.exec(f"env; cat {kept} {tmp_path}/token")) + agent.log() + steady.log()
    for pid in agent.pid, *agent.shims().values(), *agent.pids(box.id):
        seen += read_proc(pid, "cmdline") + read_proc(pid, "environ")
    assert own not in seen and joining not in seen

    impostor = start_agent(steady, token_file=tmp_path / "token", wait=False)
    impostor.wait_log("cannot take over a live host")
    assert impostor.stop() == 0


@pytest.mark.parametrize("kill", [False, True], ids=["stopped", "killed"])
def test_a_restarted_agent_takes_up_where_it_left_off(steady, start_agent, kill):
    agent = start_agent(steady)
    running, paused = (Sandbox(steady, command="exec sleep 600") for _ in range(2))
    ending = Sandbox(steady, command=WAITS_FOR_GO)
    paused.post("pause").expect()
    steady.operate("a", "drain")
    before = agent.pids(running.id), agent.pids(paused.id)

    if kill:
        agent.kill()
    else:
        assert agent.stop() == 0
        wait_for(lambda: standing(steady, "a") == {"fenced", "draining"})
    next(agent.state_dir.glob(f"copies/{ending.id}@*")).joinpath("work/go").touch()
    wait_for(lambda: not agent.shims(ending.id))
    agent.start()

    assert ending.wait("failed")["exit_code"] == 7
    assert (agent.pids(running.id), agent.pids(paused.id)) == before
    assert standing(steady, "a") == {"draining"}
    assert agent.frozen(paused.id) and paused.row()["status"] == "paused"
    paused.post("resume").expect()
    assert running.out("echo a") == paused.out("echo a") == "a\n"


def test_a_process_that_looks_like_a_dead_shim_is_not_taken_for_it(steady, start_agent, processes):
    """The agent records no pid, so the likeness that is left to try is the command line."""
    agent = start_agent(steady)
    box = Sandbox(steady, memory_mb=64)  # a number in its records, and lower than any pid
    [shim] = agent.shims().values()
    name = " ".join(arguments_of(shim))
    agent.kill()
    agent.end_sandboxes(signal.SIGKILL)
    records = [path.read_bytes() for path in agent.state_dir.glob("copies/*/*") if path.is_file()]
    assert not any(str(shim).encode() in record for record in records)

    double = processes.start(name, "600", executable="sleep", name="double")
    agent.start()
    assert "shim was killed" in box.wait("failed")["detail"]
    assert double.running()


def test_a_stopping_agent_answers_the_commands_that_it_cuts_short(steady, start_agent, background):
    agent = start_agent(steady)
    box = Sandbox(steady)
    running = background(lambda: box.post("exec", cmd="exec sleep 600"))
    wait_for(lambda: ["sleep", "600"] in map(arguments_of, agent.pids(box.id)))
    assert agent.stop() == 0
    assert "agent stopped" in running.result(30).expect(502)["error"]
    wait_for(lambda: len(agent.pids(box.id)) == 2)


def test_a_predecessors_late_release_costs_the_lease_only_briefly(start_controller, start_agent,
                                                                  start_proxy):
    controller = start_controller(steady=True, interval="200ms")
    proxy = start_proxy(controller.port)
    agent = start_agent(controller, url=proxy.url)
    box = Sandbox(controller, command="exec sleep 600")
    pids = agent.pids(box.id)

    proxy.hold_back("/lease/release")
    agent.send_signal(signal.SIGTERM)
    assert proxy.trapped.wait(30)
    agent.restart(kill=True)
    wait_for(lambda: agent.log().count("holding the lease") >= 2)
    term = controller.host("a")["term"]
    proxy.heal()

    wait_for(lambda: (host := controller.host("a"))["term"] > term and not host["fenced"])
    assert box.out("echo here") == "here\n"
    wait_for(lambda: agent.pids(box.id) == pids)


def test_a_silent_connection_is_given_up(start_controller, start_agent, start_proxy):
    controller = start_controller(steady=True, interval="200ms")
    proxy = start_proxy(controller.port)
    start_agent(controller, url=proxy.url)
    box = Sandbox(controller)
    term = controller.host("a")["term"]
    proxy.blackhole(new_connections=False)
    box.delete()
    wait_for(lambda: controller.host("a")["heartbeat_age_seconds"] < 0.2)
    assert controller.host("a")["term"] == term


@pytest.mark.slow
def test_a_rolling_restart_under_load_changes_no_pid(start_controller, start_agent, background,
                                                     cleanup):
    controller = start_controller(steady=True, interval="200ms", lease_ttl="20s", stale_after="20s")
    agents = [start_agent(controller, name) for name in "abc"]
    boxes = [Sandbox(controller, command="exec sleep 600", on_host_loss=policy)
             for policy in ("keep", "replace") * 3]
    done, served = threading.Event(), collections.Counter()
    cleanup.callback(done.set)

    def workloads():
        return {(agent.id, box.id, pid) for agent in agents for box in boxes
                for pid in agent.pids(box.id) if arguments_of(pid) == ["sleep", "600"]}

    def load(kind, request):
        while not done.wait(0.02):
            try:
                served[kind] += request().status < 300
            except OSError:
                pass

    def wait_served():
        for kind in "create", "exec":
            target = served[kind] + 3
            wait_for(lambda: served[kind] >= target, f"more of {kind}", timeout=60)

    before = wait_for(lambda: len(found := workloads()) == len(boxes) and found)
    loads = [
        background(load, "create", lambda: controller.post("/v1/sandboxes", {"command": "true"})),
        background(load, "exec", lambda: boxes[0].post(
            "exec", cmd=f"echo {os.urandom(8).hex()} >> ran", timeout_seconds=1)),
    ]
    for index, process in enumerate([*agents, controller]):
        wait_served()
        process.restart(kill=index % 2)
    wait_served()
    done.set()
    for thread in loads:
        thread.result(60)

    assert workloads() == before
    assert boxes[0].out("sort ran | uniq -d") == ""
    wait_for(lambda: controller.get("/v1/fleet")["sandboxes"].get("running") == len(boxes)
             and len(controller.items("/v1/sandboxes", ended=False)) == len(boxes))
    assert not controller.items("/v1/sandboxes", status="failed")
    assert not controller.violations()

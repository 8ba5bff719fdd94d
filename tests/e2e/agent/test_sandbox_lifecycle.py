"""How real sandboxes start, pause and end, under the drivers and under a template's commands."""

import os
import signal

import pytest

from harness import holds_for, wait_for
from harness.agent import state_of
from harness.sandbox import DAEMON, Sandbox, write_templates

DRIVERS = pytest.mark.parametrize("driver", ["bubblewrap", "process"])
PLAIN_RUNTIME = """
start = . "$TENURE_ENV_FILE"; echo ready >&3; exec sh -c "${TENURE_COMMAND:-sleep 600}"
exec = . "$TENURE_ENV_FILE"; exec sh -c "$1"
"""
NOTING = """
freeze = echo freeze >> "$TENURE_TEMPLATE_DIR/calls"
thaw = echo thaw >> "$TENURE_TEMPLATE_DIR/calls"
stop = echo stop $TENURE_SANDBOX_ID >> "$TENURE_TEMPLATE_DIR/calls"
"""


def ticks(agent):
    return sum(path.stat().st_size for path in agent.state_dir.glob("copies/*/work/ticks"))


@DRIVERS
def test_the_main_process_decides_how_a_sandbox_ends(steady, start_agent, driver):
    agent = start_agent(steady, driver=driver)
    words = ["printf", "%s|", "two words", "$HOME", "", "it's"]
    for command, status, code, log in [
        (words, "deleted", 0, "two words|$HOME||it's|"),
        ("(setsid sleep 600 &); exit 3", "failed", 3, ""),
        ("echo dying; kill -KILL $$", "failed", 137, "dying\n"),
    ]:
        box = Sandbox(steady, command=command)
        assert (box.wait(status)["exit_code"], box.logs()) == (code, log)
        assert box.row()["end_reason"] == "exited"
    wait_for(lambda: not agent.shims())

    refusal = steady.post("/v1/sandboxes", {"command": ["no-such-program"]})
    assert "cannot run no-such-program" in str(refusal.expect(502, "start_failed"))
    assert steady.host("a")["cpu_used"] == 0


@pytest.mark.parametrize("driver, template, unprivileged", [
    ("bubblewrap", "base", False), ("bubblewrap", "base", True), ("process", "base", True),
    ("bubblewrap", "plain", False),
])
def test_pause_and_stop_reach_a_daemon(steady, start_agent, tmp_path, driver, template,
                                       unprivileged):
    options = {"templates": write_templates(tmp_path, plain=PLAIN_RUNTIME)} \
        if template == "plain" else {}
    agent = start_agent(steady, driver=driver, unprivileged=unprivileged, **options)
    box = Sandbox(steady, template=template, command=DAEMON)
    wait_for(lambda: ticks(agent))

    assert box.post("pause").expect()["status"] == "paused"
    paused_at = ticks(agent)
    box.post("exec", cmd="true").expect(409, "not_running")
    holds_for(lambda: agent.frozen(box.id) and ticks(agent) == paused_at, 0.2)
    assert box.post("resume").expect()["status"] == "running"
    wait_for(lambda: ticks(agent) > paused_at)

    box.out("mkdir -p locked/in; chmod 0 locked/in locked .")
    box.post("pause").expect()
    pids = agent.pids(box.id)
    box.delete()
    assert not any(map(state_of, pids))
    wait_for(lambda: not [*agent.state_dir.glob("copies/*/work"), *agent.state_dir.glob("trash/*")])


def test_a_changed_lifetime_reaches_the_shim(steady, start_agent):
    start_agent(steady)
    spared = Sandbox(steady, ttl_seconds=3)
    steady.patch(f"{spared.path}/lifecycle", {"persistent": True}).expect()
    witness, doomed = (Sandbox(steady, ttl_seconds=ttl) for ttl in (3, 3600))
    doomed.post("pause").expect()
    steady.patch(f"{doomed.path}/lifecycle", {"ttl_seconds": 1}).expect()
    assert "TTL" in doomed.wait("deleted")["detail"]
    assert doomed.row()["end_reason"] == "ttl"
    witness.wait("deleted")
    assert spared.out("echo here") == "here\n"


def test_a_ttl_ends_with_the_controller_and_the_agent_both_down(steady, start_agent):
    agent = start_agent(steady)
    box = Sandbox(steady, ttl_seconds=3, command=DAEMON)
    steady.kill()
    agent.kill()
    pids = agent.pids(box.id)
    wait_for(lambda: not agent.shims())
    assert not any(map(state_of, pids))
    steady.start().wait_ready()
    agent.start()
    assert "TTL" in box.wait("deleted")["detail"]


@pytest.mark.parametrize("driver, template", [
    ("bubblewrap", "base"), ("process", "base"), ("process", "plain"),
])
def test_nothing_runs_on_without_its_shim(steady, start_agent, tmp_path, driver, template):
    agent = start_agent(steady, driver=driver,
                        templates=write_templates(tmp_path, plain=PLAIN_RUNTIME))
    running, paused = (Sandbox(steady, template=template, command=DAEMON) for _ in range(2))
    paused.post("pause").expect()
    pids = agent.pids(running.id) | agent.pids(paused.id)
    for shim in agent.shims().values():
        os.kill(shim, signal.SIGKILL)
    wait_for(lambda: not any(map(state_of, pids)))
    assert "shim was killed" in running.wait("failed")["detail"]
    assert paused.wait("failed")["end_reason"] == "host_lost"


def test_a_copy_that_lost_its_shim_ends_only_once_its_runtime_has_stopped(steady, start_agent,
                                                                          tmp_path):
    slow_stop = 'stop = sleep 0.5; cp "$TENURE_SANDBOX_DIR/handle" "$TENURE_TEMPLATE_DIR/released"'
    agent = start_agent(steady, templates=write_templates(tmp_path, vm=PLAIN_RUNTIME + slow_stop))
    box = Sandbox(steady, template="vm")
    box.write("handle", b"container 7").expect()
    [shim] = agent.shims().values()
    os.kill(shim, signal.SIGKILL)
    assert "shim was killed" in box.wait("failed")["detail"]
    assert (tmp_path / "released").read_text() == "container 7"


@pytest.mark.parametrize("policy", ["keep", "replace"])
def test_a_pause_that_fails_halfway_is_undone(steady, start_agent, tmp_path, policy):
    halting = "freeze = touch halted; false\nthaw = rm halted; false"
    start_agent(steady, templates=write_templates(tmp_path, vm=PLAIN_RUNTIME + halting))
    box = Sandbox(steady, template="vm", on_host_loss=policy)
    box.post("pause").expect(502, "command_failed")
    assert box.out("ls") == ""


def test_a_keep_sandbox_outlives_a_failed_resume(steady, start_agent, tmp_path):
    flaky = "freeze = true\nthaw = test -e tried || { touch tried; false; }"
    start_agent(steady, templates=write_templates(tmp_path, vm=PLAIN_RUNTIME + flaky))
    box = Sandbox(steady, template="vm")
    box.post("pause").expect()
    box.post("resume").expect(502, "command_failed")
    assert box.row()["status"] == "paused"
    assert box.post("resume").expect()["status"] == "running"


def test_a_templates_commands_run_the_whole_life(steady, start_agent, tmp_path):
    guard = 'start = test -z "$SECRET" || exit 9; '
    text = PLAIN_RUNTIME.replace("start = ", guard) + NOTING + "env = FLAVOUR=mint"
    agent = start_agent(steady, templates=write_templates(tmp_path, vm=text))
    box = Sandbox(steady, template="vm", cpu=0.5, memory_mb=64, env={"SECRET": "it's $x"},
                  command=["sh", "-c", 'echo "$0"; exec sleep 600', "two words"])

    assert box.out('echo "$SECRET" $FLAVOUR $TENURE_CPU $TENURE_MEMORY_MB $TENURE_FENCING_TOKEN') \
        == f"it's $x mint 0.5 64 {box.created['fencing_token']}\n"
    assert box.exec('test "$PWD" = "$TENURE_SANDBOX_DIR" && exit 6')["exit_code"] == 6
    box.write("note", b"\0\xff").expect()
    assert box.read("note").body == b"\0\xff"
    wait_for(lambda: box.logs() == "two words\n")

    trap = "trap 'touch told; exit' TERM; sleep 600 & wait"
    assert box.exec(trap, timeout_seconds=3)["timed_out"]
    wait_for(lambda: box.read("told").status == 200)

    box.post("pause").expect()
    assert not agent.frozen(box.id)
    box.post("resume").expect()
    box.delete()
    assert (tmp_path / "calls").read_text() == f"freeze\nthaw\nstop {box.id}\n"
    wait_for(lambda: not agent.shims())


def test_a_template_says_when_it_runs(steady, start_agent, tmp_path):
    start_agent(steady, templates=write_templates(
        tmp_path,
        slow='exec = true\nstart = until [ -e "$TENURE_TEMPLATE_DIR/go" ]; do sleep 0.02; done; '
             "echo >&3; sleep 600",
        spawned="exec = true\nstart = sleep 600\nready = spawn",
        broken="exec = true\nstart = echo no image >&2; exit 1",
        stubborn=PLAIN_RUNTIME + "freeze = false\nthaw = true"))
    slow = steady.place(template="slow")["id"]
    steady.wait_status(slow, "starting")
    Sandbox(steady, template="spawned")
    assert steady.status(slow) == "starting"
    (tmp_path / "go").touch()
    steady.wait_status(slow, "running")

    assert "no image" in str(steady.post("/v1/sandboxes", {"template": "broken"}).expect(502))
    stubborn = Sandbox(steady, template="stubborn")
    stubborn.post("pause").expect(502, "command_failed")
    assert stubborn.row()["status"] == "running"


def test_a_templates_defaults_give_way_to_the_request(steady, start_agent, tmp_path):
    text = '\ufeff# A comment\r\nCommand = echo "$A $B" ; echo more\r\nenv = A=1\r\nENV = "B=2 3"'
    start_agent(steady, templates=write_templates(tmp_path, base=text))
    for request, log in ({}, "1 2 3\nmore\n"), ({"command": "echo $A", "env": {"A": "x"}}, "x\n"):
        box = Sandbox(steady, **request)
        box.wait("deleted")
        assert box.logs() == log


def test_templates_are_advertised_as_their_files_come_and_go(steady, start_agent, tmp_path):
    agent = start_agent(steady, templates=write_templates(tmp_path, old=""))
    assert sorted(steady.host("a")["artifacts"]) == ["base", "old"]
    write_templates(tmp_path, new="netwrok = true")
    agent.wait_log('new.conf:1: unknown key')
    Sandbox(steady, template="old")
    (tmp_path / "old.conf").unlink()
    write_templates(tmp_path, new="network = true")
    wait_for(lambda: sorted(steady.host("a")["artifacts"]) == ["base", "new"])


def test_a_host_that_fails_every_start_stops_attracting_work(steady, start_agent, tmp_path):
    start_agent(steady, "broken", cpu=5000, memory_mb=5000000,
                templates=write_templates(tmp_path,
                                          base="start = exit 1\nexec = true\ntrial-mb = 64"))
    start_agent(steady, "sound", cpu=20, memory_mb=20000)
    statuses = [steady.post("/v1/sandboxes").status for _ in range(12)]
    assert statuses == [201] * 12
    faults = wait_for(lambda: steady.host("broken").get("template_faults"))
    assert "status 1" in faults["base"]
    assert steady.host("broken")["cannot_start"]

    write_templates(tmp_path, base=PLAIN_RUNTIME)
    wait_for(lambda: not steady.host("broken").get("cannot_start"))

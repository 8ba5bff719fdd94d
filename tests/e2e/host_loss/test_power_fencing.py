"""Switching a lost host off: with the real fence_ipmilan, and with an agent that a test directs."""

import itertools
import os
import re
import signal
import sys
from pathlib import Path

import pytest
from harness import ROOT, Host, run, wait_for
from harness.agent import descendants, read_proc, state_of
from harness.bmc import PASSWORD, USER, Bmc
from harness.fleet import (BRISK, TTL_S, age_heartbeat, expire_lease, fleet_clock_s, join,
                           pass_grace, pass_horizon, pass_time, wait_owner, wait_ticks)
from harness.journal import Journal
from harness.sandbox import Sandbox

CONFIRMED = {"on_host_loss": "replace", "replace_when": "confirmed"}
OFFER = {"features": ["replace_when"]}
IPMILAN = "/usr/sbin/fence_ipmilan"

# It notes its input, and then does what the file named after the action says, once there is one.
SCRIPT = """#!/bin/sh
cd "$(dirname "$0")"
input=$(cat)
echo $$ $input "$NOTE$TENURE_LOG_LEVEL" >> runs
echo "$input"; echo "$input" >&2
until [ -e "${input##*=}" ]; do sleep 0.02; done
. "./${input##*=}"
"""
SAYS_OFF = "echo 'Status: OFF'; exit 2"


def write_options(path, *lines):
    path.write_text("\n".join(lines) + "\n")
    path.chmod(0o600)
    return path


class DirectedAgent:
    def __init__(self, directory):
        self.directory, self.path = directory, directory / "fence_directed"
        self.path.write_text(SCRIPT)
        self.path.chmod(0o700)
        (directory / "runs").touch()

    def runs(self):
        return (self.directory / "runs").read_text().splitlines()

    def wait_pid(self):
        return int(wait_for(self.runs)[0].split()[0])

    def answer(self, off="exit 0", status=SAYS_OFF):
        for action, line in ("status", status), ("off", off):
            (self.directory / "draft").write_text(line)
            (self.directory / "draft").replace(self.directory / action)


@pytest.fixture
def agent(tmp_path):
    return DirectedAgent(tmp_path)


@pytest.fixture
def start_fencer(start_controller, agent):
    def start(**options):
        return start_controller(steady=True, interval="200ms", **{
            "fence_command": agent.path, "reclaim_rate": 1000, **options})
    return start


@pytest.fixture
def steady(start_fencer):
    return start_fencer()


def add_host(controller, name, **offer):
    """It has a fence target, and runs a confirmed sandbox of the same name."""
    [host] = join(controller, name, labels={name: "here"}, **OFFER, **offer)
    host.run(controller.place(id=name, labels={name: "here"}, **CONFIRMED))
    controller.put(f"/v1/agents/{name}/fence-target", {"plug": name}).expect()
    return host


def lose_host(controller, database):
    host = add_host(controller, "a")
    pass_grace(database, alive=join(controller, "b", labels={"a": "here"}, **OFFER))
    return host


def wait_failure(controller, database):
    failure = wait_for(lambda: controller.host("a")["power_fence"].get("failure"))
    wait_for(lambda: controller.metric("tenure_power_fences_failing") == 1)
    wait_ticks(database)
    host = controller.host("a")
    assert host["barred"] and not host["confirmed_dead"] and controller.status("a") == "lost"
    wait_for(lambda: controller.metric("tenure_sandboxes_unconfirmed") == 1)
    return failure


@pytest.mark.slow
def test_fence_ipmilan_switches_a_host_off_before_its_sandbox_runs_elsewhere(
        start_controller, start_agent, start_proxy, processes, database, tmp_path):
    bmc, journal = Bmc(processes, tmp_path), Journal(tmp_path / "journal")
    spy = tmp_path / "ipmitool"
    spy.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/arguments\nexec /usr/bin/ipmitool "$@"\n')
    spy.chmod(0o700)
    options = write_options(
        tmp_path / "options", f"username={USER}", "IPMI_PASSWORD=another-hosts", "lanplus=1",
        "cipher=3", "power_wait=0", f"ipmitool_path={ROOT}/deploy/ipmitool-env.sh",
        f"PATH={tmp_path}:/usr/bin", "[a]", f"IPMI_PASSWORD={PASSWORD}")
    controller = start_controller(**BRISK, fence_command=IPMILAN, fence_options=options,
                                  log_level="debug")
    proxy = start_proxy(controller.port)
    old = start_agent(controller, "a", url=proxy.url, driver="process")
    first = Sandbox(controller, id="web", command=journal.command, **CONFIRMED).created
    start_agent(controller, "b", driver="process")
    done = run("tenure", "fence-target", "a", "--ip", "127.0.0.1", "--ipport", bmc.port,
               env={"TENURE_URL": controller.url})
    assert done.returncode == 0, done.stderr

    proxy.cut()
    wait_for(bmc.was_ordered_off)
    seen = [read_proc(pid, "cmdline") for pid in descendants(controller.pid)]
    journal.wait_for_writer(first["fencing_token"])
    assert controller.sandbox("web")["owner_agent_id"] == "a" and controller.host("a")["barred"]
    old.kill()
    old.end_sandboxes(signal.SIGKILL)
    bmc.show_off()

    second = wait_owner(controller, "web", "b")
    journal.wait_for_writer(second["fencing_token"])
    assert journal.writers() == [first["fencing_token"], second["fencing_token"]]
    wait_for(lambda: controller.metric("tenure_hosts_switched_off_total") == 1)
    assert not controller.violations()
    assert IPMILAN in str(seen) and PASSWORD not in str([
        seen, (tmp_path / "arguments").read_text(), controller.log(), controller.events(),
        controller.host("a"), database.rows("TABLE power_fences")])


def test_one_controller_begins_and_the_host_is_barred_meanwhile(start_fencer, agent, database,
                                                                tmp_path):
    options = write_options(tmp_path / "options", "# for all", "password = a b;c", "plug=wrong",
                            "[z]", "NOTE=another's", "[a]", "NOTE=mine")
    one, other = (start_fencer(fence_options=options, env={"TENURE_LOG_LEVEL": "debug"})
                  for _ in range(2))
    host = lose_host(one, database)
    agent.wait_pid()
    host.lease().expect(409, "fenced_by_operator")
    other.post("/v1/agents/a/unfence").expect(409, "being_switched_off")
    assert other.host("a")["power_fence"] == {"plug": "a", "under_way": True}
    wait_ticks(database, 6)

    agent.answer()
    wait_owner(one, "a", "b")
    assert [line.split(" ", 1)[1] for line in agent.runs()] == [
        f"password=a b;c plug=wrong plug=a action={action} mine" for action in ("off", "status")]
    assert "b;c" not in one.log() + other.log() and one.violations() == {}
    assert [event["cause"] for event in one.events(kind="confirm_dead")] == ["power_fence"]
    one.operate("a", "unfence")
    one.delete("/v1/agents/a").expect(204)
    assert "power_fence" not in one.operate("a", "drain", register=True)


def test_only_a_verified_off_confirms_and_a_failure_is_tried_again(steady, agent, database):
    agent.answer(off="exit 1")
    lose_host(steady, database)
    assert '"off" exited with 1' in wait_failure(steady, database)
    unverified = ["echo 'Status: ON'", "exit 2", "echo 'Status: OFF'; exit 1"]
    for count, status in enumerate(unverified, 2):
        agent.answer(status=status)
        pass_time(database, 61)
        wait_for(lambda: steady.log().count("power fence failed") == count)
        assert "did not say off" in wait_failure(steady, database)

    agent.answer()
    pass_time(database, 61)
    wait_owner(steady, "a", "b")
    wait_for(lambda: steady.metric("tenure_power_fences_failing") == 0)


def test_host_that_returns_after_a_failure_is_spared_and_can_be_let_in(steady, agent, database):
    agent.answer(off="exit 1")
    host = lose_host(steady, database)
    wait_failure(steady, database)
    host.heartbeat(cpu_used=1, cpu_managed=0).expect()
    pass_time(database, 61)
    wait_ticks(database, 4)
    age_heartbeat(database, "a")  # as an outage does, during which the fleet clock stands still
    wait_ticks(database, 8)
    assert len(agent.runs()) == 1

    assert "failure" not in steady.operate("a", "unfence")["power_fence"]
    host.join().obey()
    assert steady.status("a") == "running"


@pytest.mark.parametrize("fate, words", [
    (None, "fence-timeout|did not report"), ("kill", "did not report"), ("stop", "was stopped")])
def test_agent_ends_with_its_attempt_whatever_becomes_of_the_controller(
        start_fencer, start_controller, agent, database, fate, words):
    fencer = start_fencer(fence_timeout="1m" if fate == "stop" else "3s")
    witness = start_controller(steady=True, interval="200ms")
    lose_host(fencer, database)
    pid = agent.wait_pid()
    if fate:
        getattr(fencer, fate)()
    failed = wait_for(lambda: [event for event in witness.events(kind="power_fence")
                               if event["cause"] == "failed"])
    wait_for(lambda: not state_of(pid), timeout=3)
    assert re.search(words, failed[0]["detail"]["reason"])
    assert not witness.host("a")["confirmed_dead"] and witness.status("a") == "lost"


def test_off_that_comes_after_its_attempt_says_nothing_of_the_next_holder(
        steady, start_controller, agent, database):
    witness = start_controller(steady=True, interval="200ms")
    lose_host(steady, database)
    agent.wait_pid()
    pass_time(database, 61)
    wait_failure(witness, database)
    witness.operate("a", "unfence")
    Host(witness, "a", **OFFER).join()

    agent.answer()
    wait_for(lambda: len(agent.runs()) == 2 and not descendants(steady.pid))
    wait_ticks(database, 6)
    assert not witness.host("a")["confirmed_dead"] and witness.status("a") == "lost"


def test_off_for_a_target_that_has_been_corrected_confirms_nothing(steady, agent, database):
    lose_host(steady, database)
    agent.wait_pid()
    steady.put("/v1/agents/a/fence-target", {"plug": "right"}).expect()
    agent.answer()
    assert "changed meanwhile" in wait_failure(steady, database)


def test_host_with_other_work_or_no_target_is_never_switched_off(steady, agent, database):
    agent.answer()
    steady.post("/v1/brake", {"mode": "release"}).expect()
    add_host(steady, "keep_sandboxes").run(steady.place())
    add_host(steady, "orphans").inventory({"id": "stray"})
    add_host(steady, "unmanaged_work", cpu_used=1, cpu_managed=0)
    add_host(steady, "earlier_holder")
    add_host(steady, "cleared")
    steady.delete("/v1/agents/cleared/fence-target").expect(204)
    add_host(steady, "idle").report(steady.sandbox("idle"), "deleted")
    pass_horizon(database)
    [clone] = join(steady, "earlier_holder", **OFFER)
    clone.run(steady.place(**CONFIRMED))
    add_host(steady, "due")

    pass_grace(database)
    wait_for(lambda: steady.host("due")["confirmed_dead"])
    wait_for(lambda: steady.metric("tenure_sandboxes_unconfirmed") == 6)
    wait_ticks(database, 8)
    assert [host["id"] for host in steady.items("/v1/agents") if host["barred"]] == ["due"]
    for name in "keep_sandboxes", "orphans", "unmanaged_work", "earlier_holder":
        assert steady.host(name)["power_fence"]["obstacle"] == name


def test_clone_is_not_switched_off_while_the_first_machine_may_run_a_frozen_sandbox(
        steady, agent, database):
    agent.answer()
    [first] = join(steady, "a")
    first.run(steady.place(id="patient", on_host_loss="replace", grace_seconds=3 * TTL_S))
    pass_horizon(database)
    add_host(steady, "a")
    others = join(steady, "b", labels={"a": "here"}, **OFFER)
    pass_grace(database, alive=others)
    wait_for(lambda: steady.status("a") != "running")
    wait_ticks(database, 8)
    assert steady.sandbox("patient")["owner_agent_id"] == "a" and not agent.runs()
    assert steady.host("a")["power_fence"]["obstacle"] == "earlier_holder"

    pass_time(database, 2 * TTL_S, alive=others)
    for name in "patient", "a":
        wait_owner(steady, name, "b")


def test_only_a_heartbeat_that_can_tell_speaks_of_unmanaged_work(steady, agent, database):
    def obstacle(**usage):
        host.heartbeat(**usage).expect()
        return steady.host("a")["power_fence"].get("obstacle")

    agent.answer()
    host = add_host(steady, "a")
    assert obstacle(cpu_used=2, cpu_managed=1) == "unmanaged_work"
    assert obstacle(cpu_used=2, cpu_managed=0) == "unmanaged_work"
    assert obstacle(cpu_used=1, cpu_managed=1, disk_mb_used=5, disk_mb_managed=0) is None
    assert obstacle(cpu_used=1, cpu_managed=0) is None
    expire_lease(database, "a")
    assert obstacle(cpu_used=2) is None
    pass_grace(database)
    wait_for(lambda: steady.host("a")["confirmed_dead"])


def test_it_is_off_by_default_and_obeys_the_brake_and_the_rate(start_controller, start_fencer,
                                                               agent, database):
    plain = start_controller(steady=True, interval="200ms", reclaim_rate=1000)
    for name in "ab":
        add_host(plain, name)
    pass_grace(database)
    wait_for(lambda: plain.metric("tenure_sandboxes_unconfirmed") == 2
             and plain.status("a") == plain.status("b") == "lost")
    plain.post("/v1/brake", {"mode": "hold"}).expect()
    fencer = start_fencer(reclaim_rate=0.01, fence_timeout="10m", log_level="debug")
    wait_for(lambda: fencer.log().count("begin_power_fence") > 6)
    assert not plain.events(kind="power_fence")

    released_s = fleet_clock_s(database)
    plain.post("/v1/brake", {"mode": "auto"}).expect()
    agent.wait_pid()
    wait_ticks(database, 8)
    assert len(agent.runs()) == 1 and fleet_clock_s(database) < released_s + 100
    pass_time(database, 101)
    wait_for(lambda: len(agent.runs()) == 2)


def test_target_can_only_name_a_machine(steady):
    join(steady, "a", labels={"ip": "127.0.0.1"}, plug="mine")
    assert "power_fence" not in steady.host("a")
    for target in ({}, {"ipport": 1}, {"ip": "-oProxyCommand"}, {"ip": "a -f b"}, {"plug": "1,2"},
                   {"plug": "a\naction=on"}, {"plug": "a\n"}, {"plug": "$(a)"},
                   {"plug": "a", "ipmitool_path": "/bin/true"}, {"plug": "a", "password": "a"}):
        steady.put("/v1/agents/a/fence-target", target).expect(400, "invalid_field")
    steady.put("/v1/agents/z/fence-target", {"plug": "z"}).expect(404, "unknown_host")

    for call, shown in (("set_fence_target('a', ip='::1')", "::1"),
                        ("clear_fence_target('a')", None)):
        done = run(sys.executable, "-c", f"import tenure; tenure.{call}",
                   env={"TENURE_URL": steady.url, "PYTHONPATH": ROOT / "src/python"})
        assert done.returncode == 0, done.stderr
        assert steady.host("a").get("power_fence", {}).get("ip") == shown


def test_bad_settings_are_named_and_no_secret_is_quoted(tmp_path):
    def complaint(*flags):
        done = run("tenured", "--check", "--data-dir", tmp_path / "none", *flags)
        assert done.returncode == 2 and "hunter2" not in done.stderr
        return done.stderr

    path = tmp_path / "options"
    both = "--fence-command", IPMILAN, "--fence-options", path
    assert "absolute path" in complaint("--fence-command", "fence_ipmilan")
    assert "needs --fence-command" in complaint(*both[2:])
    assert "No such file" in complaint(*both)
    for line, words in {"password=hunter2": "process list", "hunter2": "line 2",
                        "action=reboot": "action", "[a b]": "id"}.items():
        write_options(path, "username=a", line)
        assert words in complaint(*both)
    for saved, words in {"\ufeffusername=a\r\nhunter2\r\n".encode(): "line 2",
                         b"username=a\rhunter2\r": "line 2",
                         "username=a\n".encode("utf-16"): "save the file as UTF-8"}.items():
        path.write_bytes(saved)
        assert words in complaint(*both)
    snmp_agents = [agent for agent in Path("/usr/sbin").glob("fence_*")
                   if b"fencing_snmp" in agent.read_bytes()]
    secrets = ("community", "password", "passwd", "password_script", "snmp-priv-passwd",
               "snmp_priv_passwd", "snmp_priv_passwd_script")
    assert len(snmp_agents) >= len(secrets)
    for agent, secret in zip(snmp_agents, itertools.cycle(secrets)):
        write_options(path, "snmp_priv_prot=AES", f"{secret}=hunter2")
        assert re.search("line 2.*snmp.conf", complaint("--fence-command", agent, *both[2:]))
    os.chmod(path, 0o644)
    assert "every user" in complaint(*both)

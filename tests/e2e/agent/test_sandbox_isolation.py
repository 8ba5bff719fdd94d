"""What a sandbox can see and do, under each driver, with an agent that is root and one that is not.
"""

import os
import shutil
import socket

import pytest

from harness import wait_for
from harness.agent import arguments_of, read_proc
from harness.sandbox import Sandbox, write_templates

USERS = pytest.mark.parametrize("unprivileged", [False, True], ids=["own user", "unprivileged"])
DRIVERS = pytest.mark.parametrize("driver", ["bubblewrap", "process"])


@USERS
def test_bubblewrap_shows_only_a_read_only_system(steady, start_agent, unprivileged):
    agent = start_agent(steady, unprivileged=unprivileged, env={"AGENT_SECRET": "hunter2"})
    other = Sandbox(steady, command="echo mine > note; echo mine > /tmp/note; exec sleep 0654.25")
    wait_for(lambda: other.exec("cat note /tmp/note")["stdout"] == "mine\nmine\n")
    box = Sandbox(steady, id="box")

    assert box.out("pwd; echo $HOME; hostname; ls -A . /tmp") == \
        "/workspace\n/workspace\nbox\n.:\n\n/tmp:\n"
    assert box.out("touch a /tmp/b /dev/shm/c && echo written > /dev/stdout") == "written\n"
    for path in "/", "/usr", "/etc", "/dev":
        assert "Read-only" in box.exec(f"touch {path}/new")["stderr"]
    for path in agent.state_dir, "/home", "/root", "/var", "/sys", "/run":
        assert box.exec(f"ls {path}")["exit_code"] != 0
    assert box.exec("cat /etc/shadow")["exit_code"] != 0
    assert box.out("tail -n +3 /proc/net/dev | cut -d: -f1").split() == ["lo"]
    assert box.out("ls /proc/self/fd").split() == ["0", "1", "2", "3"]
    everything = box.exec("cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ")["stdout"]
    assert "0654.25" not in everything and "hunter2" not in everything


@USERS
@DRIVERS
def test_a_sandbox_has_no_power_over_what_supervises_it(steady, start_agent, driver, unprivileged):
    agent = start_agent(steady, driver=driver, unprivileged=unprivileged)
    box = Sandbox(steady)
    pids = agent.pids(box.id)
    [shim] = agent.shims().values()

    status = dict(line.split(":\t") for line in box.out("cat /proc/self/status").splitlines())
    assert {int(status[name], 16) for name in ("CapInh", "CapPrm", "CapEff", "CapAmb")} == {0}
    assert status["NoNewPrivs"] == "1"
    assert int(status["SigBlk"], 16) == int(status["SigIgn"], 16) == 0

    box.exec("kill -STOP 1; kill -TERM 1; kill -KILL 1")
    assert box.exec(f"kill -0 {shim} || kill -0 {agent.pid}")["exit_code"] != 0
    assert box.exec("readlink /proc/1/fd/3 || head -c0 /proc/1/mem")["exit_code"] != 0
    seen = box.exec(f"cat {agent.state_dir}/secrets/holder; ls {agent.state_dir}/copies/*/socket")
    assert seen["stdout"] == ""
    wait_for(lambda: agent.pids(box.id) == pids)
    assert box.out("echo alive > note; cat note") == "alive\n"


def test_the_network_is_there_only_if_the_template_allows_it(steady, start_agent, tmp_path):
    start_agent(steady, templates=write_templates(tmp_path, online="network = yes"))
    with socket.create_server(("127.0.0.1", 0)) as server:
        dial = f"bash -c 'exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]}'"
        assert Sandbox(steady).exec(dial)["exit_code"] != 0
        assert Sandbox(steady, template="online").exec(dial)["exit_code"] == 0


def test_secrets_under_a_system_directory_are_hidden(steady, processes, start_agent, tmp_path):
    """The agent gets a mount namespace in which /usr/local is a directory of the test's."""
    local = tmp_path / "local"
    (local / "keys").mkdir(parents=True)
    (local / "keys/token").write_text("tenure_host_sesame\n")
    (local / "plain").write_text("plain\n")
    agent = start_agent(steady, wait=False, state_dir=local / "state")
    agent.stop()
    agent.argv = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else []), "sh", "-c",
                  f'mount --bind {local} /usr/local && exec "$@"', "sh",
                  *(["unshare", f"--map-user={os.geteuid()}", f"--map-group={os.getegid()}"]
                    if os.geteuid() else []),
                  *agent.argv, "--state-dir", "/usr/local/state",
                  "--token-file", "/usr/local/keys/token"]
    agent.start().wait_eligible(steady)
    box = Sandbox(steady, ttl_seconds=60)

    (local / "keys/new").write_text("tenure_host_rotated\n")
    (local / "keys/new").replace(local / "keys/token")
    try:
        assert box.out("find /usr/local -mindepth 1 | sort").split() == [
            "/usr/local/keys", "/usr/local/plain", "/usr/local/state"]
    finally:
        box.delete()


@DRIVERS
def test_variables_reach_the_workload_and_nothing_else(steady, start_agent, driver):
    agent = start_agent(steady, log_level="debug", driver=driver, env={"AGENT_SECRET": "hunter2"})
    secret = "it's a \"sesame\"\n$HOME é"
    box = Sandbox(steady, command=["sleep", "600"], cpu=0.25,
                  env={"SECRET": secret, "LD_PRELOAD": "", "TENURE_FENCING_TOKEN": "1"})
    pids = agent.pids(box.id)

    assert box.out('printf %s "$SECRET"') == secret
    assert box.out("echo $TENURE_SANDBOX_ID $TENURE_FENCING_TOKEN $TENURE_CPU $AGENT_SECRET") == \
        f"{box.id} {box.created['fencing_token']} 0.25\n"
    for pid in [*pids, *agent.shims().values()]:
        assert "sesame" not in str(arguments_of(pid))
        assert arguments_of(pid)[0] == "sleep" or "LD_PRELOAD" not in read_proc(pid, "environ")
    files = [path for path in agent.state_dir.rglob("*") if path.is_file()]
    assert not any(b"sesame" in path.read_bytes() for path in [*files, agent.log_path])


def test_files_stay_inside_the_sandbox_through_symbolic_links(steady, start_agent, tmp_path):
    agent = start_agent(steady)
    outside = tmp_path / "outside"
    outside.write_text("the host's")
    holder = agent.state_dir / "secrets/holder"
    box = Sandbox(steady)
    box.out(f"ln -s {outside} link; ln -s {holder} holder; ln -s /proc/1/root root; ln -s / top")

    for path in ("link", "holder", "../claim", "../" * 9 + str(outside), str(holder),
                 f"top{outside}", f"root{outside}", "/proc/1/fd/5"):
        assert box.read(path).status in (400, 404), path
    for path in "link", "holder", f"top{outside}", str(outside), "../claim", "/etc/passwd":
        box.write(path, b"overwritten")
    assert outside.read_text() == "the host's"
    assert not any(b"overwritten" in path.read_bytes()
                   for path in [holder, *agent.state_dir.glob("copies/*/claim")])


def test_the_process_driver_shares_the_hosts_files(steady, start_agent, tmp_path):
    start_agent(steady, driver="process")
    assert steady.host("a")["can_freeze"]
    Sandbox(steady).out(f"echo shared > {tmp_path}/note")
    assert (tmp_path / "note").read_text() == "shared\n"


def test_without_namespaces_the_process_driver_cannot_freeze(steady, start_agent):
    """The agent runs in a user namespace of its own, which may make no PID namespace."""
    agent = start_agent(steady, wait=False, driver="process")
    agent.stop()
    agent.argv = [shutil.which("unshare"), "--map-root-user", "sh", "-c",
                  'echo 0 > /proc/sys/user/max_pid_namespaces && exec "$@"', "sh", *agent.argv]
    agent.start().wait_eligible(steady)
    wait_for(lambda: not steady.host("a")["can_freeze"])
    steady.schedule(on_host_loss="replace").expect(503, "no_eligible_host")

    box = Sandbox(steady, command="(setsid sleep 600 &); exec sleep 600",
                  on_host_loss="replace", replace_when="confirmed")
    wait_for(lambda: len(agent.pids(box.id)) == 3)
    box.delete()
    wait_for(lambda: not agent.shims())

    agent.stop()
    agent.argv += ["--driver", "bubblewrap"]
    assert agent.start().wait() == 1
    assert "bubblewrap does not work here" in agent.log()

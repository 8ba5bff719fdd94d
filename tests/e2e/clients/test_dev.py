"""`tenure dev` as a newcomer meets it, and the examples of the manual against it."""

import json
import os
import re
import signal
import socket
from pathlib import Path

import pytest

from harness import BUILD, ROOT, Client, Process, run, wait_for


class Dev(Process):
    def __init__(self, directory, data_dir, *flags, env=None):
        super().__init__(directory, [BUILD / "tenure", "dev", "--data-dir", data_dir,
                                     "--listen", "127.0.0.1:0", *flags], env=env)

    def ready(self):
        def welcomed():
            assert self.running()
            return "Ctrl-C stops it." in self.log()
        wait_for(welcomed, timeout=90)
        self.url = re.search(r"running at (\S+)", self.log())[1]
        self.api = Client(self.url)
        return self

    def tour(self):
        text = re.search(r"terminal:\n(.*)Ctrl-C", self.log(), re.S)[1]
        return [line for line in text.splitlines() if not re.match(r"\S+ +\| ", line)]

    def tenure(self, *arguments):
        done = run("tenure", *arguments, env={"TENURE_URL": self.url})
        assert done.returncode == 0, done
        return done.stdout

    def children(self):
        return Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()

    def close(self):
        """Sandboxes would outlive it."""
        if self.running() and hasattr(self, "api"):
            def real():
                return [sandbox["id"] for sandbox in self.api.items("/v1/sandboxes", ended=False)
                        if sandbox["owner_agent_id"].startswith("dev-")]
            for sandbox in real():
                self.api.delete(f"/v1/sandboxes/{sandbox}")
            wait_for(lambda: not real())
        return super().close()


@pytest.fixture
def data_dir(tmp_path):
    return tmp_path / "it's my data"


@pytest.fixture
def start_dev(processes, data_dir):
    return lambda *flags, **options: processes.add(
        Dev(processes.directory, data_dir, *flags, **options)).start()


def gone(pid):
    status = Path(f"/proc/{pid}/status")
    return not status.exists() or "State:\tZ" in status.read_text()


def test_the_tour_works_when_pasted_and_again(start_dev):
    dev = start_dev(env={"TENURE_RENEW_INTERVAL": "500ms", "TENURE_STALE_AFTER": "3900ms",
                         "TENURE_LEASE_TTL": "1m"}).ready()
    for _ in range(2):
        done = run("/bin/bash", "-ec", "\n".join(dev.tour()))
        assert (done.returncode, done.stderr) == (0, "")
        lines = done.stdout.splitlines()
        replies = [json.loads(line) for line in lines if line.startswith("{")]
        assert lines[0].startswith("Linux ")
        assert [reply.get("code") for reply in replies] == [None] * 6 + ["no_eligible_host", None]
        assert replies[4]["owner_agent_id"] in ("demo-a", "demo-b")
        assert replies[6]["excluded"]["draining"] == replies[6]["excluded"]["stale_heartbeat"] == 1
        assert re.search(r"demo-a +\| demo +\| t", done.stdout)

    run("/bin/bash", "-ec", "\n".join(line for line in dev.tour() if "heartbeat -d" in line))
    for flags in ([], ["--template", "base", "--memory-mb", 1]):
        hosts = json.loads(dev.tenure("why", "--json", *flags))["hosts"]
        eligible = sorted(host["id"] for host in hosts if host["verdict"] == "eligible")
        assert eligible == ["dev-1", "dev-2", "dev-3"]


def test_ctrl_c_stops_everything_and_the_next_start_has_the_data(start_dev):
    dev = start_dev().ready()
    sandbox = dev.tenure("create").strip()
    dev.tenure("exec", sandbox, "--", "sh", "-c", "echo kept > note")
    children = dev.children()
    assert dev.stop(signal.SIGINT) == 0
    assert len(children) == 4 and all(map(gone, children))
    assert "1 will be picked up" in dev.log()

    again = start_dev().ready()
    assert "holds no lease yet" not in again.log()
    hosts = again.api.get("/v1/fleet")["hosts"]
    assert (hosts["total"], hosts["stale"], hosts["fenced"]) == (3, 0, 0)
    # Until an agent has its work list its sandbox is counted twice, which fills a small machine.
    wait_for(lambda: again.api.get("/v1/fleet")["hosts"]["eligible"] == 3)
    assert len(again.api.items("/v1/events", kind="term_ended")) == 3
    assert again.tenure("exec", sandbox, "cat", "note") == "kept\n"

    second = start_dev()
    assert second.wait() == 1 and "in use" in second.log()
    assert again.tenure("run", "echo", "undisturbed") == "undisturbed\n"


def test_nothing_is_left_when_it_or_its_controller_is_killed(start_dev):
    dev = start_dev().ready()
    children = dev.children()
    dev.kill()
    wait_for(lambda: all(map(gone, children)))

    dev = start_dev().ready()
    children = dev.children()
    os.kill(int(children[0]), signal.SIGTERM)
    assert dev.wait() == 1 and "tenured ended" in dev.log() and all(map(gone, children))


def test_a_taken_port_or_a_bad_setting_is_refused_clearly(start_dev):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        dev = start_dev("--listen", f"127.0.0.1:{taken.getsockname()[1]}")
        assert dev.wait(90) == 1
    assert "the port is taken" in dev.log() and "--listen" in dev.log()
    dev = start_dev("--lease-ttl", "5")
    assert dev.wait() == 2 and "--lease-ttl" in dev.log()


def test_without_namespaces_it_warns_and_uses_plain_processes(start_dev, tmp_path):
    bwrap = tmp_path / "bwrap"
    bwrap.write_text("#!/bin/sh\necho 'bwrap: No permissions to create namespace' >&2; exit 1\n")
    bwrap.chmod(0o755)
    dev = start_dev(env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}).ready()
    assert re.search(r"warning: .*No permissions.*\n.*warning: using --driver process", dev.log())
    assert dev.tenure("run", "echo", "hello") == "hello\n"


def test_once_there_are_tokens_the_agents_get_their_own(start_dev, data_dir):
    dev = start_dev().ready()
    admin = dev.tenure("token", "create", "--role", "admin", "--data-dir", data_dir)
    dev.stop()
    dev = start_dev().ready()
    dev.api.token = admin.strip()
    assert "has tokens" in dev.log() and "curl" not in dev.log()
    wait_for(lambda: dev.log().count("holding the lease") == 3)
    assert (data_dir / "dev-1.token").stat().st_mode & 0o077 == 0

    env = {"TENURE_URL": dev.url}
    assert "TENURE_TOKEN" in run("tenure", "status", env=env).stderr
    assert "Fix token" in run("tenure", "doctor", env=env).stdout
    env["TENURE_TOKEN_FILE"] = data_dir / "dev-1.token"
    assert run("tenure", "doctor", env=env).returncode == 0
    assert run("tenure", "run", "true", env={**env, "TENURE_TOKEN": admin}).returncode == 0


def test_every_example_in_the_manual_works(start_dev, data_dir):
    dev = start_dev().ready()
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/cli.md").read_text(), re.S)
    env = {"TENURE_URL": dev.url, "TENURE_DATA_DIR": data_dir,
           "PATH": f"{BUILD}:{os.environ['PATH']}"}
    done = run("/bin/bash", "-exc", "".join(blocks), env=env, timeout=120)
    assert done.returncode == 0, done.stderr
    assert "\nhello world\n" in done.stdout and "\nremember\nstarted\n" in done.stdout

"""A root of the sandbox's own, and its disk, with an agent that is root and one that is not."""

import json
import os
import signal
from pathlib import Path

import pytest

from harness import wait_for
from harness.agent import read_proc, state_of
from harness.images import give, make_tree
from harness.island import IS_ROOT, NOBODY, Island
from harness.sandbox import Sandbox, write_templates

USERS = pytest.mark.parametrize("unprivileged", [False, True], ids=["own user", "unprivileged"])


@pytest.fixture
def island(processes, cleanup):
    return Island(processes, cleanup)


def add_root(island, unprivileged, lines="", **options):
    tree = make_tree(island.templates / "tree", **options)
    if unprivileged:
        give(tree, NOBODY, NOBODY)
    write_templates(island.templates, app=f"rootfs = tree\n{lines}")
    return tree


def loop_files():
    found = []
    for path in Path("/sys/block").glob("loop*/loop/backing_file"):
        try:
            found.append(path.read_text())
        except OSError:
            pass  # it has just been let go
    return "".join(found)


@USERS
def test_a_root_is_private_writable_and_shows_nothing_of_the_host(steady, island, unprivileged):
    tree = add_root(island, unprivileged, 'WorkDir = "/srv/my app"  # made if missing\r',
                    files={"etc/motd": "shared\n", "workspace/seed": "", "opt/old/file": ""})
    (tree / "etc/hosts").symlink_to(island.directory / "victim")
    agent = island.agent(steady, unprivileged=unprivileged)
    one, other = Sandbox(steady, template="app", id="one"), Sandbox(steady, template="app")

    assert one.out("pwd; echo $HOME; id -u; ls /workspace; hostname -i") == \
        "/srv/my app\n/workspace\n0\nseed\n127.0.1.1\n"
    assert one.out("echo mine >> /etc/motd; rm -r /opt/old; mkdir /opt/old; ls /opt/old; "
                   "touch /new /workspace/new /tmp/new /dev/shm/new; cat /etc/motd") == \
        "shared\nmine\n"
    assert other.out("cat /etc/motd; ls /workspace /opt/old") == \
        "shared\n/opt/old:\nfile\n\n/workspace:\nseed\n"
    assert (tree / "etc/motd").read_text() == "shared\n" and not (tree / "new").exists()
    assert not (island.directory / "victim").exists()

    assert set(other.out("ls /").split()) == {*os.listdir(tree), "dev", "proc", "srv", "tmp"}
    assert other.out("ls /proc/self/fd").split() == ["0", "1", "2", "3"]
    status = dict(line.split(":\t") for line in one.out("cat /proc/self/status").splitlines())
    assert {int(status[name], 16) for name in ("CapPrm", "CapEff", "CapAmb")} == {0}
    assert one.exec("readlink /proc/1/fd/3 || head -c0 /proc/1/mem")["exit_code"] != 0
    assert "not permitted" in one.exec("unshare -U true")["stderr"]
    assert all(os.stat(f"/proc/{pid}/ns").st_uid != 0 for pid in agent.pids("one")
               if read_proc(pid, "comm") == "bwrap\n")

    one.delete()
    wait_for(lambda: not list(agent.state_dir.glob("copies/one@*/work")) and
             not os.listdir(agent.state_dir / "trash"))


def test_an_image_needs_no_shell(steady, island):
    add_root(island, False, 'command = ["echo", "a; b", "$HOME"]  # no shell', shell=False)
    write_templates(island.templates, idle="rootfs = tree\ncommand = []")
    island.agent(steady)
    assert Sandbox(steady, template="idle").out(["echo", "exec"]) == "exec\n"
    own = Sandbox(steady, template="app")
    assert own.wait("deleted")["exit_code"] == 0 and own.logs() == "a; b $HOME\n"

    refused = steady.post("/v1/sandboxes", {"id": "line", "template": "app", "command": "echo"})
    assert refused.status != 201 and "cannot run /bin/sh" in steady.sandbox("line")["detail"]
    assert steady.host("a")["artifacts"] == ["app", "base", "idle"]


@pytest.mark.parametrize("means", ["FUSE", *["loop", "service"] * IS_ROOT])
def test_a_sandbox_fills_only_its_own_disk(steady, island, means):
    add_root(island, means != "loop", "network = private")
    if means == "service":
        island.serve_disks()
    agent = island.agent(steady, unprivileged=means != "loop", disk_mb=100,
                         disk_socket=island.directory / "disks")
    assert ("by=FUSE" in agent.log()) == (means == "FUSE")
    assert "disk_limit" in steady.host("a")["features"], agent.log()
    plain = Sandbox(steady, id="plain", disk_mb=8)
    rooted = Sandbox(steady, id="rooted", template="app", disk_mb=8)
    unlimited = Sandbox(steady, template="app")
    agent.restart(kill=True).wait_eligible(steady)

    def fill(path, mb):
        return f"dd if=/dev/zero of={path} bs=1M count={mb}"

    assert plain.out("ls -A") == ""
    for box in plain, rooted:
        box.write("sent", b"whole").expect()
        assert box.write("sent", bytes(9 << 20)).status >= 400
        assert box.out("cat sent; rm sent; ls -A") == "whole"
    assert "No space left" in plain.exec(fill("big", 9))["stderr"]
    plain.out(f"rm big && {fill('fits', 6)}")
    rooted.out(fill("/etc/half", 5))
    assert "No space left" in rooted.exec(fill("/workspace/half", 5))["stderr"]
    unlimited.out(fill("big", 9))
    for box in plain, rooted:
        assert 5 <= steady.get(f"{box.path}/stats").expect()["disk_mb_used"] <= 8
        [directory] = agent.state_dir.glob(f"copies/{box.id}@*")
        assert json.loads((directory / "claim").read_text())["disk_mb"] == 8
        assert [file.stat().st_size for file in (directory / "work").iterdir()] == \
            ([] if means == "service" else [8 << 20])
    places = str(island.directory), str(agent.state_dir)
    assert sum(map(loop_files().count, places)) == (0 if means == "FUSE" else 2)
    steady.schedule(disk_mb=85).expect(503)
    Sandbox(steady, disk_mb=84).delete()

    rooted.post("pause").expect()
    pids = agent.pids(plain.id) | agent.pids(rooted.id)
    plain.delete()
    os.kill(*agent.shims(rooted.id).values(), signal.SIGKILL)
    rooted.wait("failed")
    wait_for(lambda: not any(map(state_of, pids)))
    wait_for(lambda: not any(place in loop_files() for place in places))
    assert str(agent.state_dir) not in island.shell("cat /proc/mounts")


def test_a_host_withholds_what_it_cannot_honour(steady, start_agent, tmp_path):
    make_tree(tmp_path / "tree")
    write_templates(tmp_path, rooted="rootfs = tree", online="network = Private",
                    typo="network = privat", lost="workdir = app", list='command = ["a", 1]',
                    hooked="start = :\nexec = :\nrootfs = tree", filtered="seccomp = yes",
                    test='command = [ "$HOME" ] && sleep 600')
    start_agent(steady, driver="process", templates=tmp_path)
    host = steady.host("a")
    assert host["artifacts"] == ["base", "filtered", "test"]
    assert host["features"] == ["confirm", "streams", "restart", "stop_grace", "keep_files",
                                "replace_when"]
    for name, words in {"rooted": "rootfs needs the bubblewrap driver",
                        "online": "network = private needs the bubblewrap driver",
                        "typo": "true, false or private", "lost": "absolute path",
                        "list": "a list such as", "hooked": "cannot apply"}.items():
        assert words in host["template_faults"][name]
    assert "Seccomp:\t2" in Sandbox(steady, template="filtered").out("cat /proc/self/status")
    assert Sandbox(steady, template="test").out("echo runs") == "runs\n"


def test_a_root_that_cannot_be_used_is_withheld_until_it_can(steady, island):
    write_templates(island.templates, app="rootfs = tree", foreign="rootfs = /usr",
                    packed="rootfs = app.conf")
    island.agent(steady, unprivileged=True)
    faults = steady.host("a")["template_faults"]
    assert "No such file" in faults["app"] and "must belong to the agent's" in faults["foreign"]
    assert "no directory" in faults["packed"]
    add_root(island, True)
    wait_for(lambda: "app" in steady.host("a")["artifacts"])


@USERS
def test_a_restart_keeps_the_root_the_disk_and_the_network(steady, island, unprivileged):
    add_root(island, unprivileged, "network = private")
    agent = island.agent(steady, unprivileged=unprivileged)
    box = Sandbox(steady, template="app", disk_mb=32, restart="on_failure", stop_grace_seconds=600,
                  command="echo x >> /runs; [ $(wc -l < /runs) = 2 ] && sleep 600")
    wait_for(lambda: box.row()["restarts"] == 1)
    wait_for(lambda: box.out("cat /runs") == "x\nx\n")
    assert any(read_proc(pid, "comm").startswith("pas") for pid in agent.pids(box.id))
    box.delete()

"""What a private network reaches, and the filter of system calls that comes with it. Every address
here is in a namespace of the test's own."""

import json
import os
import shlex
import signal

import pytest

from harness import wait_for
from harness.agent import read_proc, state_of
from harness.images import make_tree
from harness.island import HOST, PORT, PRIVATE, PUBLIC, Island
from harness.sandbox import Sandbox, write_templates

USERS = pytest.mark.parametrize("unprivileged", [False, True], ids=["own user", "unprivileged"])
GATEWAY, OWN, RESOLVER = "169.254.77.1", "169.254.77.2", "169.254.77.53"

DIAL = f"""
import json, socket, sys
def dial(address, kind, device):
    with socket.socket(type=kind) as peer:
        peer.settimeout(20)
        peer.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, device)
        try:
            peer.connect((address, {PORT}))
            if kind == socket.SOCK_DGRAM:
                peer.send(b"?")
            return peer.recv(99).decode()
        except (ConnectionRefusedError, PermissionError):
            return "refused"
print(json.dumps({{address: sorted({{dial(address, kind, device) for device in (b"", b"eth0")
                                    for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM)}})
                  for address in sys.argv[1:]}}))
"""

CALLS = """
import ctypes, errno, threading
libc = ctypes.CDLL(None, use_errno=True)
print(errno.errorcode[ctypes.get_errno()] if libc.unshare(0x10000000) else "nested")
threading.Thread().start()  # which has to do without clone3
"""


@pytest.fixture
def island(processes, cleanup):
    island = Island(processes, cleanup)
    write_templates(island.templates, online="network = private")
    return island


def python(box, program, *arguments):
    return box.out(shlex.join(["/usr/bin/python3", "-IS", "-c", program, *arguments]))


def reach(box, *addresses):
    """Who answers at each, by TCP and UDP, and with or without naming the device."""
    answers = json.loads(python(box, DIAL, *addresses))
    return [" or ".join(answers[address]) for address in addresses]


def named(agent, box, name):
    return [pid for pid in agent.pids(box.id) if read_proc(pid, "comm").startswith(name)]


@USERS
def test_it_reaches_the_world_but_not_the_host_or_private_ranges(steady, island, unprivileged):
    agent = island.agent(steady, unprivileged=unprivileged)
    box = Sandbox(steady, template="online")
    assert box.out("getent ahostsv4 example.test").split()[0] == PUBLIC
    assert reach(box, PUBLIC) == ["beyond"]
    closed = [HOST, GATEWAY, RESOLVER, *PRIVATE]
    assert reach(box, *closed) == ["refused"] * len(closed)
    assert "refused" in box.exec(f"bash -c ': </dev/tcp/127.0.0.1/{PORT}'")["stderr"]

    for undoing in "nft flush ruleset", "ip link set eth0 down":
        assert "not permitted" in box.exec(undoing)["stderr"]
    assert reach(box, HOST) == ["refused"]
    [pasta] = named(agent, box, "pas")
    assert "Uid:\t0\t" not in read_proc(pasta, "status")


def test_a_setting_opens_private_ranges_but_never_the_host(steady, island):
    island.shell("ip address add 10.1.0.1 dev lo")
    island.agent(steady, "--network-allow", "10.1.2.9/16, 192.168.0.9", "--network-allow",
                 "10.1.2.0/24")
    box = Sandbox(steady, template="online")
    assert reach(box, "10.1.2.3", "192.168.0.9", "172.16.0.9", "10.1.0.1") == \
        ["beyond", "beyond", "refused", "refused"]

    island.shell("ip address add 10.1.2.3 dev lo")
    wait_for(lambda: box.exec("bash -c ': </dev/tcp/10.1.2.3/8000'")["exit_code"] != 0)
    assert reach(box, "10.1.2.3", PUBLIC) == ["refused", "beyond"]


def test_a_range_that_is_none_stops_the_agent(steady, start_agent):
    agent = start_agent(steady, network_allow="10.0.0.0/33", wait=False)
    assert agent.wait() == 2 and 'IPv4 range such as 10.1.0.0/16, not "10.0.0.0/33"' in agent.log()


def test_neighbours_use_one_port_and_cannot_reach_each_other(steady, island):
    make_tree(island.templates / "tree")
    write_templates(island.templates, app="rootfs = tree\nnetwork = private")
    island.agent(steady)
    serve = "echo $TENURE_SANDBOX_ID > index.html; exec httpd -f -p 80"
    servers = [Sandbox(steady, template="app", command=serve) for _ in range(2)]
    for box in servers:
        wait_for(lambda: box.exec(f"wget -qO- {OWN}")["stdout"] == box.id + "\n")
    visitor = Sandbox(steady, template="app")
    for address in OWN, HOST, GATEWAY, "127.0.0.1":
        assert "refused" in visitor.exec(f"wget -qO- {address}")["stderr"]
    assert PUBLIC in visitor.out("nslookup -type=a example.test")
    assert ":80 " not in island.shell("ss -Hltn")


@USERS
def test_it_outlives_the_agent_and_pasta_but_not_the_shim(steady, island, unprivileged):
    write_templates(island.templates, hooked="network = private\nstart = echo >&3; exec sleep 600\n"
                                             'exec = exec sh -c "$1"')
    agent = island.agent(steady, unprivileged=unprivileged)
    box, hooked = Sandbox(steady, template="online"), Sandbox(steady, template="hooked")
    [pasta] = named(agent, box, "pas")
    os.kill(pasta, signal.SIGKILL)
    agent.restart(kill=True).wait_eligible(steady)
    assert reach(hooked, PUBLIC, HOST) == ["beyond", "refused"]
    wait_for(lambda: not state_of(pasta) and box.exec("ip route")["stdout"].startswith("default"))
    assert reach(box, PUBLIC, HOST) == ["beyond", "refused"]

    pids = agent.pids(box.id) | agent.pids(hooked.id)
    for shim in agent.shims().values():
        os.kill(shim, signal.SIGKILL)
    wait_for(lambda: not any(map(state_of, pids)))


def test_a_host_whose_tools_fail_withholds_the_template(steady, island):
    programs = island.directory / "bin"
    programs.mkdir()
    (programs / "nft").write_text("#!/bin/sh\necho no nf_tables here >&2; exit 1\n")
    (programs / "nft").chmod(0o755)
    agent = island.agent(steady, env={"PATH": f"{programs}:{os.environ['PATH']}"})
    fault = wait_for(lambda: steady.host("a").get("template_faults"))["online"]
    assert "nft failed: no nf_tables here" in fault and steady.host("a")["artifacts"] == ["base"]

    agent.stop()
    island.shell("mount --bind /etc/passwd $(command -v pasta)")
    agent.start()
    wait_for(lambda: "install passt" in str(steady.host("a").get("template_faults")))


def test_system_calls_are_filtered_unless_the_template_says_no(steady, island):
    write_templates(island.templates, open="network = private\nseccomp = false",
                    strict="seccomp = true")
    island.agent(steady)
    for template, outcome in dict(online="EPERM", strict="EPERM", open="nested",
                                  base="nested").items():
        assert python(Sandbox(steady, template=template), CALLS) == outcome + "\n", template

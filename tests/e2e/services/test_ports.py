"""Published ports, on real hosts."""

import contextlib
import http.client
import json
import os
import random
import resource
import shlex
import signal
import socket
import struct
import time

import pytest
import tenure
from harness import BUILD, free_port, holds_for, run, wait_for
from harness.agent import arguments_of
from harness.fleet import BRISK
from harness.island import HOST, PORT, PRIVATE, Island
from harness.sandbox import Sandbox, write_templates
from harness.serving import (WEB, connect, fetch, listed, own_address, refuses, serve,
                             wait_serving)

ECHO = "exec socat -t 30 TCP-LISTEN:8080,fork,reuseaddr,backlog=128 PIPE"

HOOKS = 'network = true\nstart = echo >&3; exec sh -c "$TENURE_COMMAND"\n' \
        'exec = exec sh -c "$1"\nstop = true\n'

# Accepts every connection and says so, in one process.
GREETER = ["/usr/bin/python3", "-IS", "-c", """
import resource, socket
resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
listener, held = socket.create_server(("", 8080), backlog=128), []
while True:
    held.append(listener.accept()[0])
    held[-1].send(b"!")
"""]


@pytest.fixture
def start_host(start_agent):
    return lambda controller, name="a", **settings: start_agent(
        controller, name, **{"advertise_address": own_address(), "unlist_delay": "0s", **settings})


def echoed(address, data, background):
    with connect(address) as peer:
        sent = background(lambda: peer.sendall(data) or peer.shutdown(socket.SHUT_WR))
        received = b"".join(iter(lambda: peer.recv(1 << 16), b""))
        sent.result()
    return received


def test_sandbox_with_no_network_is_listed_only_while_it_accepts(steady, start_host):
    address = own_address()
    start_host(steady, advertise_address=address)
    box = Sandbox(steady, id="web", ports=[8080, 9090], group="web")
    assert [each["port"] for each in box.created["endpoints"]] == [8080, 9090]
    first, second = (each["address"] for each in box.created["endpoints"])
    assert first.startswith(f"{address}:") and first != second
    assert not box.created["serving"] and refuses(first)

    box.out("echo -n one > index.html; busybox httpd -p 8080")
    assert wait_for(lambda: fetch(first)) == "one" and listed(steady) == []
    box.out("busybox httpd -p 9090")
    wait_serving(steady, "web")
    assert listed(steady, group="web") == ["web", "web"] and fetch(second) == "one"

    box.post("pause").expect()
    assert listed(steady) == []
    wait_for(lambda: refuses(first))
    box.post("resume").expect()
    assert wait_for(lambda: fetch(first)) == "one" and listed(steady, port=9090) == ["web"]

    box.out("pkill -f '^busybox httpd -p 9090'")
    wait_for(lambda: refuses(second))
    wait_serving(steady, "web", False)
    assert box.delete()["endpoints"] == []
    wait_for(lambda: [event["detail"]["serving"] for event in steady.events(kind="sandbox_serving")]
             == [True, False, True, False])


def test_bytes_pass_whole_with_or_without_frames(steady, start_host, tmp_path, background):
    """A template with hooks stands in for a guest, from which no socket can be passed."""
    agent = start_host(steady, templates=write_templates(
        tmp_path, hooked=f"{HOOKS}helper = exec {BUILD}/tenure-helper", helpless=HOOKS))
    data = random.randbytes(8 << 20)
    port = free_port()
    line = ECHO.replace("8080", f"{port},bind=127.0.0.1").replace("PIPE", "EXEC:cat")
    for template in "base", "hooked":
        box = serve(steady, line, [port], template=template)
        assert echoed(box.address, data, background) == data
        assert echoed(box.address, b"", background) == b""
        box.delete()
    wait_for(lambda: not agent.publishers())
    refused = steady.post("/v1/sandboxes", {"template": "helpless", "ports": [port]})
    assert "cannot publish ports" in refused.expect(502)["detail"]


def test_ports_answer_without_the_agent_and_the_controller(steady, start_host):
    agent = start_host(steady)
    box = serve(steady, id="web")
    steady.kill()
    agent.kill()
    assert fetch(box.address) == "web"
    steady.start().wait_ready()
    assert listed(steady) == ["web"]
    agent.start()
    assert box.out("echo back") == "back\n" and fetch(box.address) == "web"
    assert len(wait_for(lambda: steady.events(kind="sandbox_serving"))) == 1

    [publisher] = agent.publishers()
    os.kill(publisher, signal.SIGKILL)
    wait_for(lambda: agent.publishers() not in ([], [publisher]))
    assert wait_for(lambda: fetch(box.address)) == "web"
    assert wait_serving(steady, "web")["endpoints"][0]["address"] == box.address


def test_ports_of_a_copy_that_is_ending_are_not_published_again(steady, start_host):
    agent = start_host(steady)
    box = serve(steady, f"trap '' TERM; {WEB}", stop_grace_seconds=600)
    [publisher] = agent.publishers()
    steady.delete(box.path).expect(204)
    wait_for(lambda: refuses(box.address))
    os.kill(publisher, signal.SIGKILL)
    wait_for(lambda: publisher not in agent.publishers())
    holds_for(lambda: not agent.publishers(), 2)
    agent.end_sandboxes(signal.SIGKILL)


def test_frozen_copy_answers_nobody_and_serves_again_when_thawed(start_controller, start_host):
    controller = start_controller(**BRISK)
    agent = start_host(controller)
    box = serve(controller, ECHO, id="web", on_host_loss="replace")
    with connect(box.address) as earlier:
        earlier.sendall(b"a")
        assert earlier.recv(1) == b"a"
        controller.pause()
        wait_for(lambda: agent.frozen("web"))
        earlier.sendall(b"b")
        with pytest.raises(ConnectionError), connect(box.address) as later:
            later.sendall(b"c")
            assert not later.recv(1)
        wait_for(lambda: refuses(box.address))
        earlier.settimeout(0.2)
        with pytest.raises(TimeoutError):
            earlier.recv(1)

        controller.resume()
        earlier.settimeout(20)
        assert earlier.recv(1) == b"b"
    wait_for(lambda: not refuses(box.address))
    assert len(controller.events(kind="sandbox_serving")) == 1


def test_restarting_copy_is_unlisted_and_keeps_its_address(steady, start_host):
    agent = start_host(steady)
    box = serve(steady, id="web", restart="always")
    agent.pause()  # which holds the restart back
    for pid in agent.pids("web"):
        if arguments_of(pid)[:1] == ["busybox"]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
    wait_for(lambda: refuses(box.address))
    agent.resume()
    wait_for(lambda: [event["detail"]["serving"] for event in steady.events(kind="sandbox_serving")]
             == [True, False, True])
    assert wait_serving(steady, "web")["restarts"] == 1 and fetch(box.address) == "web"


def test_stopping_copy_is_unlisted_at_once_and_serves_a_little_longer(steady, start_host):
    def answers():
        with contextlib.suppress(OSError, http.client.HTTPException):
            return fetch(box.address) == "web"

    start_host(steady, unlist_delay="1500ms")
    box = serve(steady, id="web")
    began = time.monotonic()
    steady.delete(box.path).expect(204)
    assert listed(steady) == []
    wait_for(lambda: not answers())
    assert time.monotonic() - began >= 1.49
    box.wait("deleted")
    wait_for(lambda: refuses(box.address))


def test_port_rests_before_another_sandbox_has_it_even_across_a_restart(steady, start_host):
    def offered():
        return steady.host("a")["resources"]["published_ports"]

    def refused():
        """The host may be given it before its heartbeat says that a port is resting."""
        box = steady.schedule(ports=[8080])
        if box.status == 201:
            wait_for(lambda: (row := steady.sandbox(box["id"]))["cause"] == "host_fault"
                     or row["endpoints"])
            assert not steady.sandbox(box["id"])["endpoints"]
            steady.delete(f"/v1/sandboxes/{box['id']}")
        return box.status == 503

    address = own_address()
    agent = start_host(steady, advertise_address=address, port_range="20000-20002")
    agent.stop()
    (agent.state_dir / "ports").write_text('{"next": 20000}')
    agent.start().wait_eligible(steady)
    with socket.create_server((address, 20001)):
        first, second = serve(steady), serve(steady)
    assert [first.address, second.address] == [f"{address}:20000", f"{address}:20002"]
    first.delete()
    wait_for(lambda: refused() and offered() == 1)
    agent.restart(kill=True)
    assert second.out("echo back") == "back\n"
    holds_for(refused, 1.2)
    assert offered() == 1 and steady.violations() == {}


@pytest.mark.slow
def test_connections_past_the_bound_wait_their_turn(steady, start_host, cleanup):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    start_host(steady)
    box = serve(steady, GREETER)
    held = [cleanup.enter_context(connect(box.address)) for _ in range(1024)]
    assert all(peer.recv(1) == b"!" for peer in held)
    waiting = cleanup.enter_context(connect(box.address, timeout=0.3))
    with pytest.raises(TimeoutError):
        waiting.recv(1)
    assert box.out("echo room") == "room\n"
    held[0].setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    held[0].close()
    waiting.settimeout(20)
    assert waiting.recv(1) == b"!"


@pytest.mark.slow
def test_silent_clients_lose_their_slots_once_the_server_has_closed(steady, start_host, tmp_path,
                                                                    cleanup):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    start_host(steady, templates=write_templates(
        tmp_path, hooked=f"{HOOKS}helper = exec {BUILD}/tenure-helper"))
    port = free_port()
    closer = [*GREETER[:-1], GREETER[-1].replace('"", 8080', f'"127.0.0.1", {port}')
              .replace('held[-1].send(b"!")', "held.pop().close()")]
    plain = serve(steady, closer, [port])
    hooked = serve(steady, f"exec {shlex.join(closer)}", [port], template="hooked")
    last = []
    for box, slots in (hooked, 64), (plain, 1024):
        held = [cleanup.enter_context(connect(box.address)) for _ in range(slots + 1)]
        last.append(held[-1])
    assert [peer.recv(1) for peer in last] == [b"", b""]


def test_private_network_is_published_but_reaches_no_neighbour(steady, processes, cleanup):
    """Another host's published port is a port at a private address, like the island's own."""
    island = Island(processes, cleanup)
    write_templates(island.templates, online="network = private")
    island.agent(steady, advertise_address=HOST, network_allow=f"{HOST}/32,{PRIVATE[0]}/32")
    web, neighbour = serve(steady, id="web", template="online"), Sandbox(steady, template="online")
    assert island.shell(f"busybox wget -Y off -qO- http://{web.address}") == "web"
    assert "refused" in neighbour.exec(f"busybox wget -qO- http://{web.address}")["stderr"]
    assert neighbour.out(f"bash -c 'head -c 6 </dev/tcp/{PRIVATE[0]}/{PORT}'") == "beyond"
    assert "refused" in neighbour.exec(f"bash -c ': </dev/tcp/{PRIVATE[3]}/{PORT}'")["stderr"]


def test_command_line_and_python_create_and_find_a_service(steady, start_host, processes):
    def cli(*arguments):
        done = run("tenure", *arguments, env={"TENURE_URL": steady.url})
        assert done.returncode == 0, done.stderr
        return done.stdout

    start_host(steady)
    client = tenure.Client(steady.url)
    changes = tenure.watch_endpoints("web", client=client)
    follower = processes.start(BUILD / "tenure", "endpoints", "-f", "--url", steady.url)
    assert next(changes) == []
    cli("create", "--id", "one", "--group", "web", "--port", "8080", "sh", "-c", WEB)
    [one] = next(changes)
    assert fetch(one.address) == "one" and one.address in cli("why", "one")
    assert cli("endpoints", "web").splitlines()[1].split() == \
        ["one", "web", "8080", one.address, "a"]
    follower.wait_log(one.address)

    two = tenure.Sandbox.create(id="two", group="web", ports=[8080], command=WEB, client=client)
    assert next(changes) == [one, *two.endpoints] == tenure.list_endpoints(client=client)
    assert two.refresh().serving and json.loads(cli("endpoints", "other", "--json")) == []


@pytest.mark.parametrize("flag, value, words", [
    ("--advertise-address", "0.0.0.0", "one IP address of this host"),
    ("--advertise-address", "a-name", "one IP address of this host"),
    ("--port-range", "9-8", "two ports in order"), ("--port-range", "1-65536", "two ports")])
def test_bad_setting_is_named(flag, value, words, tmp_path):
    done = run("tenure-agent", "--state-dir", tmp_path, "--controller",
               f"http://127.0.0.1:{free_port()}", flag, value)
    assert done.returncode == 2 and flag in done.stderr and words in done.stderr

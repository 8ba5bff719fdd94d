"""Who may open a stream, how many, and what cuts one."""

import contextlib
import http.client
import json
import random
import socket
import struct

import pytest

from harness import BUILD, Host, holds_for, wait_for
from harness.fleet import pass_grace, run_on, wait_owner
from harness.release import RELEASE_BUILD
from harness.sandbox import Sandbox, write_templates
from harness.sockets import MIB, Wire, head, unread_bytes
from harness.tokens import client_for, secure
from harness.waiting import wait_until_steady
from harness.websocket import Socket, open_exec, refused_handshake


def frame(kind, content):
    content = json.dumps(content).encode() if isinstance(content, dict) else content
    return struct.pack("!I", kind << 24 | len(content)) + content


@pytest.fixture
def team(steady, start_agent, tmp_path):
    """A client of one project, and its sandbox."""
    (tmp_path / "token").write_text(secure(steady).token)
    start_agent(steady, token_file=tmp_path / "token")
    client = client_for(steady, "client", project="red")
    return client, Sandbox(client)


@pytest.fixture
def claimed(steady):
    """claimed(request) sends it for the sandbox `s` of a simulated host, which claims the stream.
    It gives the client's connection, the stream's route and the claim."""
    host = Host(steady, "h", features=["streams"]).join()
    run_on(host, id="s")
    with contextlib.ExitStack() as stack:
        def claim(request):
            client = stack.enter_context(Wire(steady, request))
            [command] = wait_for(lambda: host.work()["commands"])
            reply = steady.post(f"/v1/agents/h/commands/{command['id']}/claim",
                                {"holder": host.holder, "lease_gen": host.lease_gen}).expect()
            return client, f"/v1/streams/{command['id']}", reply
        yield claim


def handshake(route, ticket):
    return head("GET", route, "Connection: Upgrade", "Upgrade: tenure-stream",
                f"Authorization: Bearer {ticket}")


def dial(controller, route, ticket):
    wire = Wire(controller, handshake(route, ticket))
    wire.status = int(wire.recv(12, socket.MSG_WAITALL)[9:])
    return wire


def say_and_end(host, said):
    host.sendall(said)
    with contextlib.suppress(OSError):  # the controller may have ended it first
        host.shutdown(socket.SHUT_WR)


def test_a_ticket_opens_its_own_stream_once(steady, claimed):
    _, _, first = claimed(head("GET", "/v1/sandboxes/s/fs?path=a"))
    _, route, claim = claimed(head("GET", "/v1/sandboxes/s/fs?path=b"))
    for ticket in "", claim["ticket"][:-1], first["ticket"]:
        with dial(steady, route, ticket) as refused:
            assert refused.status == 404
    with dial(steady, route, claim["ticket"]) as one, dial(steady, route, claim["ticket"]) as two:
        assert (one.status, two.status) == (101, 404)


STARTED = frame(3, {"type": "started", "size": 4})
DONE = frame(4, {"type": "done"})


@pytest.mark.parametrize("said", [
    STARTED + frame(1, b"ab") + DONE, STARTED + frame(1, b"ab"),
    STARTED + frame(1, b"abcdHTTP/1.1 200 OK\r\n\r\n") + DONE, STARTED + frame(3, b"{")],
    ids=["too few bytes", "no end", "too many bytes", "not JSON"])
def test_nothing_that_a_sandbox_says_passes_for_a_whole_file(steady, claimed, said):
    client, route, claim = claimed(head("GET", "/v1/sandboxes/s/fs?path=f"))
    with dial(steady, route, claim["ticket"]) as host:
        say_and_end(host, said)
        with pytest.raises(http.client.IncompleteRead):
            client.reply()


@pytest.mark.parametrize("said, status, code", [
    (b"", 503, "outcome_unknown"), (DONE, 502, "command_failed"),
    (frame(4, {"type": "error", "code": "not_claimed", "error": "x"}), 502, "command_failed")],
    ids=["nothing", "no exit", "a code that would invite a repeat"])
def test_an_exec_without_an_exit_is_an_error(steady, claimed, said, status, code):
    body = b'{"cmd": "true"}'
    client, route, claim = claimed(head("POST", "/v1/sandboxes/s/exec", length=len(body)) + body)
    with dial(steady, route, claim["ticket"]) as host:
        say_and_end(host, frame(3, {"type": "started"}) + frame(1, b"so far") + said)
        client.reply().expect(status, code)


def test_another_project_reaches_nothing_of_a_sandbox(steady, team):
    client, box = team
    exec_id = box.post("exec", cmd="sleep 600", detach=True)["exec_id"]
    other = client_for(steady, "client", project="blue")
    for route in "exec", "forward?port=80", f"execs/{exec_id}/attach":
        refused_handshake(other, f"{box.path}/{route}").expect(404, "unknown_sandbox")
    for route in "execs", f"execs/{exec_id}", "fs/dir?path=.", "fs?path=.&format=tar", "stats":
        other.get(f"{box.path}/{route}").expect(404, "unknown_sandbox")
        assert client.get(f"{box.path}/{route}").status == 200


def test_a_stream_ends_when_its_token_is_revoked(steady, team):
    client, box = team
    with open_exec(box, "sleep 600") as quiet, contextlib.closing(client.connect()) as connection:
        log = client.send(connection, "GET", f"{box.path}/logs", None, None, {"follow": 1})
        steady.delete(f"/v1/tokens/{client.token_name}").expect(204)
        assert quiet.message()["code"] == "unauthorized"
        with pytest.raises(http.client.IncompleteRead):
            log.read()
    wait_for(lambda: steady.get(f"{box.path}/execs")["items"] == [])


def test_a_stream_ends_when_its_copy_is_replaced(steady, database, agent):
    box = Sandbox(steady, on_host_loss="replace")
    with open_exec(box, "sleep 600") as stale:
        agent.pause()
        spare = Host(steady, "spare", cpu_total=100).join()
        pass_grace(database, alive=[spare])
        wait_owner(steady, box.id, "spare")
        error = stale.message()
        assert error["code"] == "not_running" and "replaced" in error["error"]
    agent.resume()


def test_each_kind_of_cut_is_told_and_never_as_an_exit(steady, agent, box):
    for cut, code, words in [(agent.restart, "command_failed", "agent stopped"),
                             (lambda: agent.restart(kill=True), "outcome_unknown", "was lost"),
                             (steady.restart, "outcome_unknown", "shutting down"),
                             (box.delete, "not_running", "ended")]:
        agent.wait_eligible(steady)
        with open_exec(box, "sleep 600") as running:
            cut()
            error = running.message()
            assert error["code"] == code and words in error["error"], error
            assert running.receive() is None and running.close_code == 1011


@pytest.mark.slow
def test_a_shorter_ttl_does_not_cut_a_stream_that_is_between_pings(start_controller, start_agent):
    controller = start_controller(steady=True, interval="1m")
    start_agent(controller)
    with open_exec(Sandbox(controller), "cat") as running:
        def is_open():
            return controller.metric("tenure_streams") == 1
        holds_for(is_open, 6)
        wait_for(lambda: controller.patch(
            "/v1/timing", {"renew_interval_ms": 1000, "lease_ttl_ms": 5000}).status == 200)
        holds_for(is_open, 1.5)
        running.type(b"still here")
        running.read_until(b"still here")


def test_a_silent_host_is_given_up_and_an_open_stream_needs_no_database(
        start_controller, start_agent, start_proxy, postgres, database):
    link = start_proxy(postgres.port)
    controller = start_controller(database=database.conninfo_at(link.port), lease_ttl="3s",
                                  stale_after="3s", claim_timeout="1m")
    agent = start_agent(controller)
    with open_exec(Sandbox(controller), "cat") as running:
        link.cut()
        wait_for(lambda: controller.get("/readyz").status == 503)
        running.type(b"still here")
        running.read_until(b"still here")
        agent.pause()
        assert "silent" in running.message()["error"]
    agent.resume()


def test_a_page_needs_the_controllers_leave_and_sends_its_token_as_a_subprotocol(
        start_controller, start_agent, tmp_path):
    controller = start_controller(steady=True, allow_origin="HTTPS://App.test:443/")
    agent = start_agent(controller)
    box = Sandbox(controller)

    def check():
        for origin in "https://evil.test", "https://app.test.evil.test", "http://app.test", "null":
            refused_handshake(controller, f"{box.path}/exec", Origin=origin).expect(403)
        for origin in "https://app.test", controller.url:
            with Socket(controller, f"{box.path}/exec", origin=origin) as page:
                page.tell(cmd="exit 4")
                page.message()
                assert page.message()["exit_code"] == 4

    check()
    controller.get(f"{box.path}/execs", headers={"Origin": "https://app.test"}).expect(403)
    (tmp_path / "token").write_text(token := secure(controller).token)
    agent.argv += ["--token-file", str(tmp_path / "token")]
    agent.restart().wait_eligible(controller)
    check()
    controller.token = None
    refused_handshake(controller, f"{box.path}/exec").expect(401)
    with Socket(controller, f"{box.path}/exec", subprotocols=["tenure", f"bearer.{token}"]) as page:
        assert page.socket.getsubprotocol() == "tenure"


def test_streams_are_bounded_for_a_project_and_for_the_controller(
        start_controller, start_agent, tmp_path):
    controller = secure(start_controller(steady=True, max_streams=3, max_project_streams=2))
    (tmp_path / "token").write_text(controller.token)
    start_agent(controller, token_file=tmp_path / "token")
    red, blue = (Sandbox(client_for(controller, "client", project=name)) for name in "rb")
    with open_exec(red, "cat"), open_exec(red, "cat"):
        refusal = red.post("exec", cmd=["true"])
        assert "--max-project-streams" in refusal.expect(429, "too_many_streams")["error"]
        assert refusal.headers["Retry-After"]
        with open_exec(blue, "cat"):
            assert "--max-streams" in blue.post("exec", cmd=["true"]).expect(429)["error"]
            assert (red.out("echo plain"), controller.metric("tenure_streams")) == ("plain\n", 3)
    wait_for(lambda: controller.metric("tenure_streams") == 0)
    assert red.exec(["true"])["exit_code"] == 0


def test_a_stalled_reader_holds_its_writer_back_and_loses_nothing(steady, box):
    count = "i=0; while [ $i -lt 64 ]; do head -c 1M /dev/zero; echo $((i += 1)) > sent; done"
    with open_exec(box, count) as stalled:
        assert int(wait_until_steady(lambda: box.exec("cat sent")["stdout"]) or 0) < 32
        total = 0
        while isinstance(piece := stalled.receive(), bytes):
            total += len(piece) - 1
        assert (total, piece["exit_code"]) == (64 * MIB, 0)


@pytest.mark.slow
@pytest.mark.parametrize("lacking", ["agent", "shim", "helper"])
def test_without_streams_what_was_released_works_and_the_rest_names_the_lack(
        steady, start_agent, tmp_path, lacking):
    write_templates(tmp_path, base='start = echo >&3; exec sh -c "$TENURE_COMMAND"\n'
                                   'exec = exec sh -c "$1"')
    agent = start_agent(steady, **{"templates": tmp_path} if lacking == "helper"
                        else {"build": RELEASE_BUILD})
    box = Sandbox(steady, command="echo out; echo err >&2; exec sleep 600")
    if lacking == "shim":
        agent.argv[0] = str(BUILD / "tenure-agent")
        agent.restart()
        wait_for(lambda: "streams" in steady.host(agent.id).get("features", []))

    data = random.Random(2).randbytes(16 * MIB)
    box.write("big", data).expect()
    assert box.read("big").body == data
    box.out("echo >> big")
    box.read("big").expect(413, "too_large")
    for refusal, status in [(box.write("big", data + b"!"), 413),
                            (box.post("exec", cmd="pwd", cwd="/"), 409),
                            (box.post("exec", cmd="cat", stdin=""), 409),
                            (steady.put(f"{box.path}/fs?path=f&mode=700", b""), 409),
                            (refused_handshake(steady, f"{box.path}/exec"), 409)]:
        assert lacking in refusal.expect(status)["error"]
    log = steady.get(f"{box.path}/logs", stream="stderr")
    assert (log.text, log.headers["Tenure-Stream"]) == (
        ("err\n", None) if lacking == "helper" else ("out\nerr\n", "both"))


@pytest.mark.parametrize("is_early", [True, False], ids=["before it opens", "once it is open"])
def test_little_may_wait_behind_the_request_of_a_stream(steady, claimed, is_early):
    client, route, claim = claimed(head("GET", "/v1/sandboxes/s/logs?follow=true"))
    if is_early:
        client.sendall(b"x" * MIB)
        wait_for(lambda: unread_bytes(client.getsockname()[1]) == 0)
    with Wire(steady, handshake(route, claim["ticket"])) as host:
        wait_for(host.answered)
        if not is_early:
            client.offer(b"x" * MIB)
        wait_for(client.hung_up, timeout=5)


def test_open_streams_do_not_keep_bodies_that_they_have_no_use_for(steady, claimed):
    request = head("GET", "/v1/sandboxes/s/logs?follow=true", length=16 * MIB) + bytes(16 * MIB)
    with contextlib.ExitStack() as stack:
        for _ in range(17):  # more than the controller's budget
            _, route, claim = claimed(request)
            assert stack.enter_context(dial(steady, route, claim["ticket"])).status == 101

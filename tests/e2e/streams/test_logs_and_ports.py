"""Followed logs, forwarded ports and statistics."""

import contextlib
import http.client
import random
import threading

import pytest
from websocket import WebSocketTimeoutException

from harness import wait_for
from harness.sandbox import Sandbox
from harness.websocket import Socket, refused_handshake

MIB = 1 << 20
WAIT = "until [ -e {} ]; do sleep 0.02; done"

# Says how much it got, once the client has closed its half.
ECHO = """
import socket, sys
server = socket.create_server((sys.argv[1], 3000), family=socket.getaddrinfo(sys.argv[1], 0)[0][0])
print("listening", flush=True)
while True:
    client, total = server.accept()[0], 0
    while data := client.recv(65536):
        client.sendall(data)
        total += len(data)
    client.sendall(b"got %d" % total)
    client.close()
"""

# Reads nothing until there is a file `go`, and then slowly, with a reply to each piece. Says how
# its input ended.
SINK = """
import contextlib, os, socket, sys, time
server = socket.create_server(("127.0.0.1", 3000))
server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
print("listening", flush=True)
client, total = server.accept()[0], 0
while not os.path.exists("go"):
    time.sleep(0.02)
try:
    while data := client.recv(65536):
        total += len(data)
        time.sleep(len(data) / int(sys.argv[1]))
        with contextlib.suppress(ConnectionError):
            sys.argv[2] and client.send(sys.argv[2].encode())
    print("input ended at", total)
except ConnectionResetError:
    print("input was cut")
"""


@contextlib.contextmanager
def following(box, **query):
    with contextlib.closing(box.controller.connect()) as connection:
        yield box.controller.send(connection, "GET", f"{box.path}/logs", None, None,
                                  {"follow": True, **query})


def test_each_stream_has_a_log_of_its_own(steady, agent):
    box = Sandbox(steady, command="echo out; echo err >&2")
    box.wait("deleted")
    assert [steady.get(f"{box.path}/logs", stream=name).text
            for name in ("stdout", "stderr", "both")] == ["out\n", "err\n", "out\nerr\n"]


def test_a_log_is_followed_to_its_end_and_resumed_by_offset(steady, agent):
    box = Sandbox(steady, command=f"echo one; {WAIT.format('a')}; echo two; {WAIT.format('b')};"
                                  "printf three")
    with following(box) as log:
        assert log.readline() == b"one\n"
        box.out("touch a")
        assert log.readline() == b"two\n"
        agent.restart(kill=True)
        with pytest.raises(http.client.IncompleteRead):
            log.read()
    with following(box, offset=8) as log:
        assert log.headers["Tenure-Offset"] == "8"
        box.post("exec", cmd="touch b")
        assert log.read() == b"three"
    assert steady.get(f"{box.path}/logs", offset=13).text == ""
    steady.get(f"{box.path}/logs", offset=14).expect(416, "bad_range")


def test_an_offset_that_was_dropped_is_told_and_nothing_is_added(steady, agent):
    box = Sandbox(steady, command="seq 400000")
    box.wait("deleted")
    whole = "".join(f"{n}\n" for n in range(1, 400001))
    reply = steady.get(f"{box.path}/logs", offset=5)
    assert (int(reply.headers["Tenure-Offset"]), reply.text) == (len(whole) - MIB, whole[-MIB:])


def test_a_reader_that_falls_behind_never_gets_a_hidden_gap(steady, agent):
    box = Sandbox(steady, command=f"{WAIT.format('go')}; seq 4000000")
    with following(box, offset=0) as counting, following(box) as reading:
        box.post("exec", cmd="touch go")
        box.wait("deleted")
        with pytest.raises(http.client.IncompleteRead) as cut:
            counting.read()
        got = cut.value.partial
        assert got == b"".join(b"%d\n" % n for n in range(1, len(got) // 2 + 2))[:len(got)]
        text = reading.read()
    assert b"[tenure: earlier output was dropped]\n" in text and text.endswith(b"\n4000000\n")


def test_lines_come_as_events_that_can_be_resumed(steady, agent):
    box = Sandbox(steady, command=r"printf 'a\n\n\377é\nlast'")
    with steady.stream(f"{box.path}/logs", follow=1) as events:
        assert [(event["id"], event["data"]["line"]) for event in events] == [
            ("2", "a"), ("3", ""), ("7", "\ufffdé"), ("11", "last")]
    with steady.stream(f"{box.path}/logs", headers={"Last-Event-ID": "7"}, follow=1) as events:
        assert [event["data"] for event in events] == [{"line": "last"}]


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_a_port_is_reached_in_a_sandbox_with_no_network(steady, agent, address):
    box = Sandbox(steady, command=["/usr/bin/python3", "-c", ECHO, address])
    wait_for(lambda: "listening" in box.logs())
    data, heard = random.Random(1).randbytes(4 * MIB), b""
    with Socket(steady, f"{box.path}/forward?port=3000") as port:
        sender = threading.Thread(
            target=lambda: [port.socket.send_binary(piece) for piece in (data, b"")])
        sender.start()
        while piece := port.receive():
            heard += piece
        assert (piece, port.receive(), port.close_code) == (b"", None, 1000)
    assert heard == data + b"got %d" % len(data)


def start_sink(controller, bytes_per_second, reply=""):
    box = Sandbox(controller,
                  command=["/usr/bin/python3", "-c", SINK, str(bytes_per_second), reply])
    wait_for(lambda: "listening" in box.logs())
    return box


def test_a_server_that_was_not_reading_can_tell_that_its_input_was_cut(steady, agent):
    box = start_sink(steady, 1000 * MIB)
    idle = agent.pids(box.id)
    with Socket(steady, f"{box.path}/forward?port=3000") as port:
        port.socket.settimeout(0.5)
        with pytest.raises(WebSocketTimeoutException):
            while True:
                port.socket.send_binary(bytes(65536))
        steady.restart()
    wait_for(lambda: agent.pids(box.id) == idle)
    agent.wait_eligible(steady)
    box.post("exec", cmd="touch go")
    wait_for(lambda: "input" in box.logs())
    assert "was cut" in box.logs()


def test_a_slow_server_gets_all_that_was_sent_before_an_orderly_close(steady, agent):
    box = start_sink(steady, MIB, reply="ok")
    box.out("touch go")
    with Socket(steady, f"{box.path}/forward?port=3000") as port:
        for _ in range(3):
            port.socket.send_binary(bytes(MIB))
        port.socket.send_close()
        while port.receive() is not None:
            continue
    wait_for(lambda: "input" in box.logs())
    assert f"ended at {3 * MIB}\n" in box.logs()


def test_a_port_that_nobody_listens_on_is_named(steady, box):
    refusal = refused_handshake(steady, f"{box.path}/forward?port=3001")
    assert "3001" in refusal.expect(502, "connect_failed")["error"]
    refused_handshake(steady, f"{box.path}/forward?port=0").expect(400, "invalid_field")


def test_stats_show_what_a_sandbox_uses_even_while_it_is_paused(steady, agent):
    line = "x = b'x' * (50 << 20); open('f', 'wb').write(x[:20 << 20]); print('full', flush=True)"
    box = Sandbox(steady, command=["/usr/bin/python3", "-c", line + "\nwhile True: pass"])
    wait_for(lambda: "full" in box.logs())
    wait_for(lambda: steady.get(f"{box.path}/stats").expect()["cpu_used"] > 0)
    box.post("pause").expect()
    stats = steady.get(f"{box.path}/stats").expect()
    assert stats["cpu_used"] == 0 < stats["cpu_seconds"] and stats["processes"] >= 1
    assert 50 <= stats["memory_mb_used"] < 200 and 20 <= stats["disk_mb_used"] < 22

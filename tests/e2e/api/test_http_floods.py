"""Clients that take connections, time or memory and give nothing back never stop a renewal."""

import contextlib
import os
import threading

import pytest
from harness import Client, Host, wait_for
from harness.agent import state_of
from harness.sockets import (KIB, MIB, Wire, head, held_poll, holds_socket, limit_descriptors,
                             unread_bytes)

DESCRIPTORS = 256  # half of them are for connections
FLOOD = 400


@pytest.fixture
def connect(steady):
    with contextlib.ExitStack() as stack:
        yield lambda *data, **options: stack.enter_context(Wire(steady, *data, **options))


def newcomer(controller, host_id):
    return Host(Client(controller.url), host_id).join()


@pytest.mark.parametrize("opening", [
    pytest.param(b"", id="idle"),
    pytest.param(b"POST /v1/agents/h1/lease HTTP/1.1\r\nHo", id="unfinished headers"),
    pytest.param(head("POST", "/v1/schedule", length=99) + b"{", id="unfinished body"),
    pytest.param(head("GET", "/healthz") * 50, id="never reading"),
])
def test_a_flood_costs_its_own_oldest_connections_and_no_hosts(steady, connect, opening):
    limit_descriptors(steady, DESCRIPTORS)
    host = newcomer(steady, "old")
    poll = connect(held_poll(host))
    host.heartbeat().expect()
    kept = host.client.kept_connection().sock

    flood = [connect(opening, window=KIB) for _ in range(FLOOD)]
    newcomer(steady, "new")
    assert host.lease().expect()["term"] == host.term
    assert host.client.kept_connection().sock is kept and not poll.answered()
    assert len(os.listdir(f"/proc/{steady.pid}/fd")) < DESCRIPTORS - 32
    flood[0].rest()
    assert flood[0].hung_up() and not flood[-1].hung_up()


def test_hosts_join_during_a_flood_that_never_lets_up(steady):
    limit_descriptors(steady, DESCRIPTORS)
    wires, done = [], threading.Event()

    def flood():
        while not done.wait(0.001):
            wires[:] = [wire for wire in wires if not wire.hung_up() or wire.close()]
            wires.extend(Wire(steady, b"G") for _ in range(FLOOD - len(wires)))

    thread = threading.Thread(target=flood)
    thread.start()
    try:
        steady.wait_log("out of connections")
        assert all(newcomer(steady, f"h{number}").term for number in range(3))
    finally:
        done.set()
        thread.join()
        for wire in wires:
            wire.close()


def test_a_host_gets_in_even_when_trusted_connections_fill_the_controller(steady, connect):
    limit_descriptors(steady, DESCRIPTORS)
    for _ in range(DESCRIPTORS):
        connect(head("POST", "/v1/agents/leaky/lease")).reply().expect()
    assert newcomer(steady, "new").term


def test_running_out_of_descriptors_neither_spins_nor_stops_renewals(steady, connect):
    flood = [connect() for _ in range(DESCRIPTORS)]
    host = newcomer(steady, "old")
    limit_descriptors(steady, DESCRIPTORS)
    newcomer(steady, "new")
    assert host.lease().expect()["term"] == host.term and flood[0].hung_up()
    assert 1 <= steady.log().count("Too many open files") <= 3


def test_input_that_waits_behind_a_request_does_not_spin_the_loop(steady, database, connect):
    renewal = head("POST", "/v1/agents/h1/lease")
    wire = connect(renewal)
    wire.reply().expect()
    with database.holding("SELECT FROM agent_leases FOR UPDATE"):
        wire.offer(renewal)
        wait_for(lambda: wire.offer(b"\r\n") and unread_bytes(wire.getsockname()[1]) > 4)
        wait_for(lambda: state_of(steady.pid) == "S", every=0.01)
        assert not wire.answered()


@pytest.mark.slow
def test_slow_senders_and_readers_meet_a_deadline_that_a_quiet_stream_does_not(steady, connect):
    drips = [connect(b"GET /healthz HTTP/1.1\r\nSlow: "),
             connect(head("POST", "/v1/schedule", length=MIB))]
    never_reading = connect(head("GET", "/metrics") * 2000, window=KIB)
    port = never_reading.getsockname()[1]
    host = newcomer(steady, "h1")
    wait_for(lambda: holds_socket(steady, port))
    with steady.stream("/v1/events", kind="drain") as quiet_stream:
        wait_for(lambda: all([wire.answered() or not wire.offer(b"x") for wire in drips]))
        for wire in drips:
            wire.reply().expect(408, "request_timeout")
        wait_for(lambda: not holds_socket(steady, port), every=0.2)
        steady.operate(host.id, "drain")
        assert next(quiet_stream)["data"]["kind"] == "drain"


@pytest.mark.parametrize("last_straw, count", [
    pytest.param(head("POST", "/v1/schedule", length=MIB) + b" " * (MIB - 1), 4, id="a body"),
    pytest.param(b"GET /healthz HTTP/1.1\r\n" + b"a:\r\n" * 4000, 100, id="tiny headers"),
])
def test_past_the_memory_budget_the_largest_uploads_are_refused(steady, connect, last_straw,
                                                                count):
    unfinished = head("POST", "/v1/schedule", length=16 * MIB) + b" " * (15 * MIB)
    uploads = [connect(unfinished) for _ in range(17)]
    assert not any(wire.answered() for wire in uploads)
    for _ in range(count):
        connect(last_straw)
    uploads[0].reply().expect(503, "overloaded")
    assert newcomer(steady, "h1").term and not uploads[-1].answered()
    steady.post("/v1/agents/h2/lease", b" " * MIB).expect()

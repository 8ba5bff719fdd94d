"""The corners of HTTP, and requests that a web page could forge."""

import contextlib
import itertools
import json
import resource
import socket
import struct

import psutil
import pytest
from harness import Host, wait_for
from harness.sockets import KIB, MIB, Wire, exchange, head, held_poll, holds_socket

HEALTH = head("GET", "/healthz")


@pytest.mark.parametrize("reset", [False, True])
def test_a_held_request_ends_when_its_client_leaves(steady, reset):
    host = Host(steady, "h1").join()
    with Wire(steady, held_poll(host)) as wire:
        port = wire.getsockname()[1]
        wait_for(lambda: holds_socket(steady, port))
        if reset:
            wire.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    wait_for(lambda: not holds_socket(steady, port))
    assert steady.place()["id"] in host.listed()


def test_requests_sent_behind_a_held_one_are_answered_in_order(steady):
    host = Host(steady, "h1").join()
    with Wire(steady, held_poll(host)) as wire:
        host.heartbeat().expect()
        wire.sendall(head("GET", "/nowhere", "Connection: close"))
        host.heartbeat().expect()
        assert not wire.answered()
        steady.place(id="awaited")
        work, missing = wire.rest().split(b"HTTP/1.1 ")[1:]
    assert work.startswith(b"200") and b"awaited" in work
    assert missing.startswith(b"404")


def test_the_controller_stops_cleanly_with_requests_in_every_state(steady):
    requests = [b"", HEALTH[:9], head("POST", "/v1/schedule", length=9), b"nonsense\r\n",
                held_poll(Host(steady, "h1").join()),
                head("GET", "/v1/events", "Accept: text/event-stream")]
    with contextlib.ExitStack() as stack:
        wires = [stack.enter_context(Wire(steady, request)) for request in requests]
        wait_for(wires[-1].answered)
        assert steady.stop() == 0


@pytest.mark.parametrize("opening", [
    pytest.param(head("GET", "/v1/events", "Accept: text/event-stream"), id="during a stream"),
    pytest.param(head("POST", "/v1/schedule", "Transfer-Encoding: chunked"), id="as a chunk size"),
])
def test_endless_input_is_cut_off(steady, opening):
    with Wire(steady, opening) as wire:
        assert not all(wire.offer(b"0" * MIB) for _ in range(64))
    assert steady.ready()


def test_clients_that_leave_before_their_replies_do_no_harm(steady):
    for _ in range(20):
        Wire(steady, head("GET", "/metrics") * 50).close()
    assert steady.ready()


def test_a_client_that_closes_its_half_still_gets_its_reply(steady):
    with Wire(steady, head("GET", "/v1/agents")) as wire:
        wire.shutdown(socket.SHUT_WR)
        assert wire.reply().expect()["items"] == []


def test_a_client_that_closes_its_half_is_not_taken_to_have_left(steady):
    host = Host(steady, "h1").join()
    with Wire(steady, held_poll(host)) as wire:
        wire.shutdown(socket.SHUT_WR)
        wait_for(wire.answered)  # the reply's first byte, which asks whether anyone is there
        host.heartbeat().expect()
        steady.place(id="awaited")
        assert b"awaited" in wire.reply().body


def test_a_request_typed_by_hand_is_understood(steady):
    for request in (b"GET /healthz HTTP/1.0\n\n", b"\r\nGET /healthz HTTP/1.1\r\n\r\n",
                    b"GET /healthz HTTP/1.1\nHost: localhost \nEmpty:\n\n"):
        assert exchange(steady, request).status == 200, request


def test_an_offer_of_another_protocol_is_passed_over(steady):
    offer = head("POST", "/v1/agents/h1/lease", "Connection: Upgrade", "Upgrade: h2c", length=2)
    with Wire(steady) as wire:
        for _ in range(2):
            wire.sendall(offer + b"{}")
            wire.reply().expect()


def test_a_request_whose_end_two_servers_could_place_differently_is_refused(steady):
    for headers in (["Content-Length: 2", "Content-Length: 3"],
                    ["Content-Length: 2", "Transfer-Encoding: chunked"],
                    ["Transfer-Encoding: gzip"], ["Content-Length : 2"],
                    ["Name: a\rxContent-Length: 2"], ["Name: a\0b"], ["Content-Length: 2x"]):
        exchange(steady, head("POST", "/v1/agents/h1/lease", *headers) + b"{}").expect(400)


def test_connections_queue_while_the_controller_is_busy(steady):
    steady.pause()
    with contextlib.ExitStack() as stack:
        wires = [stack.enter_context(Wire(steady, HEALTH)) for _ in range(400)]
        steady.resume()
        assert {wire.reply().status for wire in wires} == {200}


def test_the_soft_descriptor_limit_is_raised(steady):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    steady.argv = ["prlimit", f"--nofile=200:{hard}", *steady.argv]
    steady.restart()
    assert resource.prlimit(steady.pid, resource.RLIMIT_NOFILE) == (hard, hard)


def test_patch_and_options_reach_the_routes(steady):
    steady.patch("/v1/sandboxes/none/lifecycle", {"ttl_seconds": 5}).expect(404, "unknown_sandbox")
    assert steady.request("OPTIONS", "/v1/schedule").status == 405


def test_head_gives_the_length_and_no_body(steady):
    with Wire(steady, head("HEAD", "/version", "Connection: close")) as wire:
        headers, _, body = wire.rest().partition(b"\r\n\r\n")
    assert f"Content-Length: {len(steady.get('/version').body)}".encode() in headers
    assert headers.startswith(b"HTTP/1.1 200") and body == b""


def test_the_body_of_a_head_is_never_taken_for_a_request(steady):
    with Wire(steady, head("HEAD", "/version", length=len(HEALTH)) + HEALTH) as wire:
        assert wire.rest().count(b"HTTP/1.1 ") == 1


def test_a_path_is_split_before_it_is_decoded(steady):
    Host(steady, "h1").join()
    assert steady.get("/v1/agents/%68%31/").expect()["id"] == "h1"
    steady.get("/v1%2Fagents").expect(404, "not_found")
    for target in ("/v1/agents/h1%00z", "/v1/agents/%FF", "/v1/agents?region=a%00z"):
        steady.get(target).expect(400, "invalid_url")


def test_a_bare_query_flag_does_not_hide_the_other_parameters(steady):
    host = Host(steady, "h1").join()
    assert steady.get(f"/v1/agents/h1/work?after&holder={host.holder}")["term"] == host.term


def test_what_the_server_refuses_by_itself_is_explained_in_json(steady):
    chunked = head("POST", "/v1/schedule", "Transfer-Encoding: chunked")
    for request, status, code in [
        (b"nonsense\r\n\r\n", 400, "bad_request"),
        (head("POST", "/v1/schedule", length=-1), 400, "bad_request"),
        (head("GET", "/healthz", "Padding: " + "x" * 64 * KIB), 400, "bad_request"),
        (head("POST", "/v1/schedule", length=1 << 40), 413, "too_large"),
        (head("POST", "/v1/schedule", "Expect: 100-continue", length=1 << 40), 413, "too_large"),
        (chunked + b"fffffff\r\n", 413, "too_large"),
        (head("POST", "/v1/schedule", "Expect: much", length=2), 417, "bad_request"),
        (head("BREW", "/healthz"), 501, "unknown_method"),
    ]:
        exchange(steady, request).expect(status, code)


def test_a_client_that_sends_all_of_an_oversized_body_still_reads_the_refusal(steady):
    refusal = steady.post("/v1/schedule", b" " * 24 * MIB).expect(413, "too_large")
    assert str(16 * MIB) in refusal["error"]


def test_chunked_and_announced_bodies_are_ordinary(steady):
    path = "/v1/agents/h1/lease"
    chunks = b"1\r\n{\r\n1\r\n}\r\n0\r\n\r\n"
    exchange(steady, head("POST", path, "Transfer-Encoding: chunked") + chunks).expect()
    with Wire(steady, head("POST", path, "Expect: 100-continue", length=2)) as wire:
        wait_for(wire.answered)
        wire.sendall(b"{}")
        wire.reply().expect()


@pytest.mark.parametrize("headers", [
    [{"Host": name} for name in ("example.test", "127.0.0.1.example.test:80", "localhost@a", "")],
    [{"Origin": origin} for origin in ("https://example.test", "null", "http://127.0.0.1:1")],
    [{"Sec-Fetch-Site": site} for site in ("cross-site", "same-site")],
], ids=["Host", "Origin", "Sec-Fetch-Site"])
def test_a_request_that_a_page_could_forge_is_refused(steady, headers):
    for forged in headers:
        refusal = steady.post("/v1/agents/h1/lease", headers=forged).expect(403, "forged_request")
        assert next(iter(forged)) in refusal["error"]
        steady.get("/v1/agents", headers=forged).expect(403)
    assert steady.items("/v1/agents") == []


def test_the_controllers_own_page_and_forwarded_ports_are_not_forgeries(steady):
    for headers in ({"Origin": steady.url, "Sec-Fetch-Site": "same-origin"},
                    {"Host": "localhost:9", "Origin": "http://localhost:9"}, {"Host": "[::1]"}):
        steady.get("/v1/agents", headers=headers).expect()
    assert steady.get("/", headers={"Sec-Fetch-Site": "cross-site"}).status != 403


@pytest.mark.parametrize("offer, status", [({"cpu_total": 1, "memory_mb_total": 1}, 200),
                                           ({"cpu_total": "many"}, 400)])
def test_a_heartbeat_does_not_cost_the_next_renewal_its_precedence(steady, offer, status):
    numbers = itertools.count()

    def post(wire, path, **body):
        text = json.dumps(body).encode()
        wire.sendall(head("POST", f"/v1/agents/{path}", f"Content-Length: {len(text)}") + text)
        return wire

    def overtakes():
        """Two holders ask for one new lease, and whichever is read first gets it."""
        contested = f"new-{next(numbers)}/lease"
        with Wire(steady) as ordinary, Wire(steady) as renewing:
            post(renewing, "h1/lease").reply().expect()
            post(renewing, "h1/heartbeat", **offer).reply().expect(status)
            post(ordinary, "h1/heartbeat", **offer).reply().expect(status)
            steady.pause()
            wait_for(lambda: psutil.Process(steady.pid).status() == psutil.STATUS_STOPPED)
            post(ordinary, contested, holder="early")
            post(renewing, contested, holder="late")
            steady.resume()
            return (ordinary.reply().status, renewing.reply().status) == (409, 200)

    # Precedence lapses while the controller is behind, so one race may be lost.
    wait_for(lambda: all(overtakes() for _ in range(5)))


def test_a_bad_request_after_a_renewal_is_refused_in_json(steady):
    with Wire(steady) as wire:
        for _ in range(2):
            wire.sendall(head("POST", "/v1/agents/h1/lease"))
            wire.reply().expect()
        wire.sendall(b"nonsense\r\n\r\n")
        wire.reply().expect(400, "bad_request")

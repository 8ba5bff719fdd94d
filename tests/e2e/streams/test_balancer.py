"""The two ends of a stream find each other, with several controllers and over TLS."""

import contextlib
import random
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Client, free_port, run, wait_for
from harness.certificates import Pair
from harness.sandbox import Sandbox
from harness.tokens import secure
from harness.websocket import open_exec

MIB = 1 << 20


@pytest.fixture
def balance(processes, tmp_path):
    """balance(*controllers) gives a client of an HAProxy that takes them in turn."""
    def start(*controllers):
        port = free_port()
        (tmp_path / f"{port}.cfg").write_text("\n".join([
            "defaults", "mode http", "timeout connect 30s", "timeout client 60s",
            "timeout server 60s", "listen tenure", f"bind 127.0.0.1:{port}", "balance roundrobin",
            *(f"server c{each.port} 127.0.0.1:{each.port}" for each in controllers), ""]))
        processes.start("/usr/sbin/haproxy", "-db", "-n", "200", "-f", tmp_path / f"{port}.cfg")
        wait_for(lambda: socket.create_connection(("127.0.0.1", port)).close() is None)
        return Client(f"http://127.0.0.1:{port}")
    return start


def advertise(controller, url):
    controller.argv += ["--advertise-url", url]
    return controller.restart()


def works(box):
    data = random.Random(1).randbytes(2 * MIB)
    box.controller.put(f"{box.path}/fs?path=f&mode=600", data).expect()
    assert box.read("f").body == data
    with open_exec(box, "cat", tty=True) as terminal:
        terminal.type(b"hello")
        terminal.read_until(b"hello")
    return True


@pytest.mark.parametrize("advertised", [True, False], ids=["advertised", "by trying"])
def test_streams_work_through_haproxy(start_controller, start_agent, balance, advertised):
    controllers = [start_controller(steady=True) for _ in range(2)]
    for controller in controllers * advertised:
        advertise(controller, controller.url)
    front = balance(*controllers)
    start_agent(controllers[0], url=front.url)
    box = Sandbox(front)
    assert all(works(box) for _ in range(3))


def test_a_host_that_cannot_find_the_controller_says_what_to_set(start_controller, start_agent):
    near, far = start_controller(steady=True), start_controller(steady=True)
    start_agent(near)
    box = Sandbox(far)
    assert "--advertise-url" in box.post("exec", cmd=["true"]).expect(502, "no_stream")["error"]
    assert box.out("echo relayed") == "relayed\n"
    advertise(far, far.url + "/")
    assert works(box)


def test_an_advertised_address_gets_a_ticket_and_only_if_its_certificate_is_trusted(
        start_controller, start_agent, tmp_path):
    authority = Pair.issue(tmp_path, "authority")
    served, own = Pair.issue(tmp_path, "served", issuer=authority), Pair.issue(tmp_path, "own")
    near, trusted, impostor = [
        start_controller(steady=True, tls_cert=pair.certificate, tls_key=pair.key,
                         ca_file=signer.certificate)
        for pair, signer in [(served, authority), (served, authority), (own, own)]]
    start_agent(near, ca_file=authority.certificate)
    box = Sandbox(advertise(trusted, trusted.url))
    assert works(box)
    box.controller = advertise(impostor, impostor.url)
    assert "certificate" in box.post("exec", cmd=["true"]).expect(502, "no_stream")["error"]


def test_the_hosts_token_never_goes_to_an_advertised_address(steady, start_agent, tmp_path):
    (tmp_path / "token").write_text(secure(steady).token)
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        advertise(steady, f"http://127.0.0.1:{stranger.getsockname()[1]}")
        start_agent(steady, token_file=tmp_path / "token")
        box = Sandbox(steady)
        with ThreadPoolExecutor() as pool:
            result = pool.submit(box.exec, ["true"])
            with contextlib.closing(stranger.accept()[0]) as dialled:
                heard = dialled.recv(4096)
            assert result.result()["exit_code"] == 0
    assert b"Authorization: Bearer " in heard and steady.token.encode() not in heard


@pytest.mark.parametrize("flag, value, words", [
    ("--advertise-url", "http://controller.test:7420", "https, or on loopback"),
    ("--advertise-url", "controller.test:7420", "is not like"),
    ("--allow-origin", "https://app.test/page", "is not like"),
    ("--allow-origin", "*", "is not like")])
def test_an_address_that_could_never_work_is_refused_at_start(tmp_path, flag, value, words):
    done = run("tenured", "--check", "--data-dir", tmp_path, flag, value)
    assert done.returncode == 2 and words in done.stderr

"""The Python package against servers that fail on cue, and as pip installs it."""

import json
import shutil
import socket
import ssl
import subprocess
import sys
import threading
from collections import namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import MappingProxyType
from typing import Any

import pytest
import tenure
from harness import ROOT, clean_env, free_port
from tenure import Client, Sandbox

Seen = namedtuple("Seen", "method path headers body")


def reply(status, body, headers=""):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return f"HTTP/1.1 {status} X\r\n{headers}Content-Length: {len(body)}\r\n\r\n".encode() + body


def refusal(status, code, headers="", **fields):
    return reply(status, {"error": "words for a person", "code": code, **fields}, headers)


def stream(*events):
    return b"HTTP/1.1 200 OK\r\n\r\n" + b"".join(events)


RECORD = {"id": "box", "status": "running"}
CREATED = reply(201, RECORD)
HANG_UP = b""
SILENCE = None
LOST_ANSWERS = {
    "hang-up": HANG_UP,
    "cut body": CREATED[:-5],
    "proxy page": reply(502, b"<html>Bad Gateway</html>"),
    "controller unsure": refusal(503, "outcome_unknown"),
}


class Scripted(BaseHTTPRequestHandler):
    """Answers with the script's next bytes, and with its last ones for ever after."""

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        seen, script = self.server.seen, self.server.script
        seen.append(Seen(self.command, self.path, self.headers, body))
        answer = script[min(len(seen), len(script)) - 1]
        if answer is SILENCE:
            self.rfile.read()
        else:
            self.wfile.write(answer)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    for name in ("TENURE_URL", "TENURE_TOKEN", "TENURE_CA_FILE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def serve(cleanup):
    def start(*script, tls=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Scripted)
        server.script, server.seen = script, []
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        cleanup.callback(server.server_close)
        cleanup.callback(server.shutdown)
        return server
    return start


def handle(*servers, **options):
    return Sandbox(RECORD, Client([server.url for server in servers], **options))


@pytest.mark.parametrize("lost", LOST_ANSWERS.values(), ids=LOST_ANSWERS)
def test_create_repeats_with_the_same_id(serve, lost):
    server = serve(lost, refusal(503, "store_unavailable"), CREATED)
    Sandbox.create("base", client=Client(server.url))
    assert len(server.seen) == 3
    assert len({seen.body for seen in server.seen}) == 1
    assert set(json.loads(server.seen[0].body)) == {"id", "template"}


@pytest.mark.parametrize("id, script, existed", [
    ("box", [CREATED], False),
    ("box", [HANG_UP, CREATED], False),
    ("box", [reply(200, RECORD)], True),
    ("box", [HANG_UP, reply(200, RECORD)], None),
    (None, [HANG_UP, reply(200, RECORD)], False),
], ids=["new", "new on retry", "there before", "either", "own retry"])
def test_create_says_whether_the_sandbox_existed(
    serve: Any, id: str | None, script: list[bytes], existed: bool | None
) -> None:
    client = Client([f"http://127.0.0.1:{free_port()}", serve(*script).url])
    assert Sandbox.create(id=id, client=client).existed is existed


@pytest.mark.parametrize("answer, kind, retryable", [
    (refusal(503, "no_eligible_host", retryable=False), tenure.NoEligibleHost, False),
    (refusal(503, "overloaded", retryable=False), tenure.ApiError, False),
    (refusal(409, "deleted"), tenure.ApiError, False),
    (refusal(503, "not_confirmed"), tenure.NotConfirmed, True),
    (refusal(503, "host_away"), tenure.ApiError, True),
], ids=["no such template", "said to be final", "deleted", "not confirmed", "host away"])
def test_a_refusal_that_is_the_callers_to_judge_is_not_repeated(
    serve: Any, answer: bytes, kind: type[tenure.ApiError], retryable: bool
) -> None:
    server = serve(answer)
    with pytest.raises(kind) as raised:
        handle(server).extend(60)
    assert raised.value.retryable is retryable
    assert [json.loads(seen.body) for seen in server.seen] == [{"expires_in_seconds": 60}]


def test_create_that_gives_up_says_that_the_sandbox_may_exist(serve):
    server = serve(HANG_UP, refusal(503, "overloaded"))
    with pytest.raises(tenure.OutcomeUnknown) as raised:
        Sandbox.create(client=Client(server.url, retry_seconds=0.3))
    assert raised.value.sandbox_id == json.loads(server.seen[0].body)["id"]


@pytest.mark.parametrize("lost", LOST_ANSWERS.values(), ids=LOST_ANSWERS)
@pytest.mark.parametrize("call", [
    lambda sandbox: sandbox.exec("true"),
    lambda sandbox: sandbox.exec_stream("true"),
    lambda sandbox: sandbox.write_file("a", "b"),
    lambda sandbox: sandbox.pause(),
], ids=["exec", "stream", "write", "pause"])
def test_a_command_is_never_sent_twice(serve, call, lost):
    first, second = serve(lost), serve(lost)
    with pytest.raises(tenure.OutcomeUnknown):
        call(handle(first, second))
    assert (len(first.seen), len(second.seen)) == (1, 0)


def test_an_exec_passes_over_a_controller_that_takes_no_connection(serve):
    server = serve(stream(b'event: exit\ndata: {"exit_code": 3}\n\n'))
    client = Client(f"http://127.0.0.1:{free_port()},{server.url}")
    assert Sandbox(RECORD, client).exec_stream(["echo", "a b"]) == 3
    assert [json.loads(seen.body) for seen in server.seen] == [{"cmd": ["echo", "a b"]}]


def test_a_silent_controller_is_left_for_the_next_and_not_asked_again(serve):
    silent, working = serve(SILENCE), serve(reply(200, RECORD))
    sandbox = handle(silent, working, timeout_seconds=1)
    sandbox.refresh().refresh()
    assert (len(silent.seen), len(working.seen)) == (1, 2)


def test_unreachable_names_every_url():
    urls = [f"http://127.0.0.1:{free_port()}" for _ in range(2)]
    with pytest.raises(tenure.Unreachable, match=f"{urls[0]}.*refused.*{urls[1]}.*TENURE_URL"):
        Sandbox.list(client=Client(urls, retry_seconds=0))


def test_a_full_fleet_is_reported_at_once_with_its_reasons(serve):
    server = serve(refusal(503, "no_eligible_host", "Retry-After: 2\r\n", excluded={"draining": 1}))
    with pytest.raises(tenure.NoEligibleHost, match="words for a person") as raised:
        Sandbox.create(client=Client(server.url))
    assert raised.value.retryable and raised.value.retry_after_seconds == 2
    assert raised.value.body["excluded"] == {"draining": 1}
    assert len(server.seen) == 1


@pytest.mark.parametrize("body", [b"<h1>Too\nLarge</h1>", b"", b"\xff\xfe", b"[1]", b"x" * 9999])
def test_an_error_that_is_not_json_keeps_its_status(serve, body):
    with pytest.raises(tenure.ApiError, match="^HTTP 413: .{1,200}$") as raised:
        handle(serve(reply(413, body))).write_file("a", "b")
    assert (raised.value.status, raised.value.code) == (413, None)


def test_a_refusal_is_heard_though_the_upload_was_cut_short():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        def refuse():
            with listener.accept()[0] as connection:
                connection.recv(1)
                connection.sendall(refusal(413, "too_large"))
        threading.Thread(target=refuse, daemon=True).start()
        client = Client(f"http://127.0.0.1:{listener.getsockname()[1]}")
        with pytest.raises(tenure.ApiError, match="too_large"):
            Sandbox(RECORD, client).write_file("a", bytes(32 << 20))


def test_another_kind_of_server_is_named_as_the_cause(serve):
    with pytest.raises(tenure.TenureError, match="check TENURE_URL: <html>"):
        handle(serve(reply(200, b"<html>"))).refresh()


def test_a_redirect_does_not_take_the_token_elsewhere(serve):
    elsewhere = serve(CREATED)
    with pytest.raises(tenure.ApiError, match="302"):
        handle(serve(reply(302, b"", f"Location: {elsewhere.url}\r\n")), token="t").refresh()
    assert elsewhere.seen == []


@pytest.mark.parametrize("ending", [
    b"", b'event: exit\ndata: {"exit_code": 0', b'event: error\ndata: {"error": "host lost"}\n\n'])
def test_a_stream_without_an_exit_code_is_no_success(serve, ending):
    chunks = []
    server = serve(stream(b": alive\n\n", b'event: stdout\r\ndata: {"chunk": "a"}\r\n\r\n', ending))
    with pytest.raises(tenure.OutcomeUnknown):
        handle(server).exec_stream("true", on_stdout=chunks.append)
    assert chunks == ["a"]


def test_a_callbacks_own_error_is_not_taken_for_the_networks(serve):
    def write(chunk):
        raise BrokenPipeError
    server = serve(stream(b'event: stdout\ndata: {"chunk": "a"}\n\n'))
    with pytest.raises(BrokenPipeError):
        handle(server).exec_stream("true", on_stdout=write)


@pytest.mark.parametrize("call", [
    lambda sandbox: sandbox.spawn("cat"),
    lambda sandbox: sandbox.connect(80),
    lambda sandbox: sandbox.forward(80),
], ids=["spawn", "connect", "forward"])
def test_a_two_way_call_names_the_package_that_it_lacks(serve, monkeypatch, call):
    monkeypatch.setitem(sys.modules, "websocket", None)
    server = serve(CREATED)
    with pytest.raises(tenure.ConfigError, match="python3-websocket"):
        call(handle(server))
    assert server.seen == []


def test_a_refused_handshake_is_read_as_any_other_refusal(serve):
    elsewhere = serve(CREATED)
    sandbox = handle(serve(reply(302, b"", f"Location: {elsewhere.url}\r\n"),
                           refusal(429, "too_many_streams", "Retry-After: 3\r\n"),
                           HANG_UP, b"nonsense\r\n\r\n"), token="t")
    with pytest.raises(tenure.ApiError, match="302"):
        sandbox.spawn("cat")
    assert elsewhere.seen == []
    with pytest.raises(tenure.ApiError, match="words for a person") as raised:
        sandbox.spawn("cat")
    assert raised.value.retry_after_seconds == 3
    for _ in range(2):
        with pytest.raises(tenure.OutcomeUnknown):
            sandbox.spawn("cat")


def test_list_reads_every_page(serve):
    server = serve(reply(200, {"items": [RECORD], "next": "a+b"}), reply(200, {"items": [RECORD]}))
    assert len(Sandbox.list(client=Client(server.url))) == 2
    assert server.seen[1].path == "/v1/sandboxes?ended=false&after=a%2Bb"


def test_settings_are_read_as_people_type_them(serve, monkeypatch):
    server = serve(CREATED)
    monkeypatch.setenv("TENURE_URL", f" http://127.0.0.1:{free_port()}/, {server.url}/fleet/ ,")
    monkeypatch.setenv("TENURE_TOKEN", "secret\r\n")
    Sandbox.create(id="box", env=MappingProxyType({"A": "b"}), command=("sleep", "1"))
    seen, = server.seen
    assert (seen.path, seen.headers["Authorization"]) == ("/fleet/v1/sandboxes", "Bearer secret")
    assert json.loads(seen.body) == {"id": "box", "env": {"A": "b"}, "command": ["sleep", "1"]}


@pytest.mark.parametrize("url", [
    "127.0.0.1:7420", "ftp://127.0.0.1", "http://", "http://127.0.0.1:x", "http://a b", ",",
    "http://a..b", "http://[::1", "http://me@127.0.0.1"])
def test_a_bad_url_is_refused_with_an_example(url):
    with pytest.raises(tenure.ConfigError, match="write it like http://"):
        Client(url)


def test_a_bad_token_is_refused_without_being_shown():
    with pytest.raises(tenure.ConfigError) as raised:
        Client(token="secret\r\nX-Other: 1")
    assert "secret" not in str(raised.value)


def test_tls_checks_the_issuer_and_the_name(serve, tmp_path, monkeypatch):
    def server_for(address):
        certificate, key = tmp_path / f"{address}.pem", tmp_path / "key.pem"
        subprocess.run(
            ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=test",
             "-addext", f"subjectAltName=IP:{address}", "-out", certificate, "-keyout", key],
            check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        return serve(reply(200, RECORD), tls=context), certificate

    (right, right_ca), (misnamed, misnamed_ca) = server_for("127.0.0.1"), server_for("127.0.0.2")
    with pytest.raises(tenure.Unreachable, match="certificate verify failed"):
        handle(right, retry_seconds=0).refresh()
    with pytest.raises(tenure.Unreachable, match="mismatch"):
        handle(misnamed, ca_file=misnamed_ca, retry_seconds=0).refresh()
    with pytest.raises(tenure.ConfigError, match="missing.pem"):
        handle(right, ca_file=tmp_path / "missing.pem")
    assert right.seen == misnamed.seen == []
    monkeypatch.setenv("TENURE_CA_FILE", str(right_ca))
    assert handle(right).refresh().status == "running"


@pytest.mark.slow
def test_pip_installs_it_offline_with_its_types_and_nothing_else(serve, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "src/python", source)
    subprocess.run([sys.executable, "-m", "pip", "--isolated", "install", "--no-index",
                    "--no-build-isolation", "--no-cache-dir", "--target", site, source], check=True)
    assert (site / "tenure/py.typed").exists()
    metadata = next(site.glob("tenure-*/METADATA")).read_text().splitlines()
    needed, = [line for line in metadata if line.startswith("Requires-Dist")]
    assert "websocket-client" in needed and "extra ==" in needed
    # -S leaves only the standard library to import from.
    printed = subprocess.check_output(
        [sys.executable, "-S", "-c", "from tenure import Sandbox; print(Sandbox.create())"],
        env=clean_env({"PYTHONPATH": site, "TENURE_URL": serve(CREATED).url}), cwd=tmp_path)
    assert printed == b"<Sandbox box running>\n"

"""The Python package's execs, logs and ports, against a real controller and agent."""

import contextlib
import random
import signal
import socket
import threading
import urllib.request

import pytest
import tenure
from harness import wait_for
from harness.certificates import Pair
from harness.images import make_tree
from tenure import Client, Sandbox

MIB = 1 << 20
ECHO = """
import socket, threading
def serve(client, total=0):
    with client:
        while data := client.recv(65536):
            client.sendall(data)
            total += len(data)
        client.sendall(b"got %d" % total)
server = socket.create_server(("127.0.0.1", 3000))
print("listening", flush=True)
while True:
    threading.Thread(target=serve, args=server.accept()[:1]).start()
"""


@pytest.fixture
def create(steady, agent):
    return lambda **request: Sandbox.create(client=Client(steady.url, token=""), **request)


@pytest.fixture
def echo(create):
    sandbox = create(command=["/usr/bin/python3", "-c", ECHO])
    wait_for(lambda: "listening" in sandbox.logs())
    return sandbox


def read_until(process, text):
    heard = b""
    while text not in heard:
        heard += process.read(30).data
    return heard


def test_an_exec_takes_a_directory_variables_input_and_a_terminal(create):
    sandbox = create()
    result = sandbox.exec('pwd; echo "$A"; cat', cwd="/tmp", env={"A": "$(a)"}, stdin=b"\xff\0")
    assert result.stdout_bytes == b"/tmp\n$(a)\n\xff\0"
    assert sandbox.exec(("test", "-t", "1"), tty=True).exit_code == 0
    chunks = []
    sandbox.exec_stream(["cat", "-", "os-release"], cwd="/etc", stdin="é", on_stdout=chunks.append)
    assert "".join(chunks).startswith("é") and "NAME=" in "".join(chunks)
    for call in sandbox.exec, sandbox.exec_stream, sandbox.spawn, sandbox.exec_detached:
        with pytest.raises(tenure.ApiError, match="/nowhere") as raised:
            call("true", cwd="/nowhere")
        assert raised.value.code == "bad_path"
    assert sandbox.stats().processes >= 1 and sandbox.stats().memory_mb_used > 0


def test_a_list_of_arguments_needs_no_shell(steady, start_agent, tmp_path):
    make_tree(tmp_path / "root", shell=False)
    (tmp_path / "bare.conf").write_text("rootfs = root\n")
    start_agent(steady, templates=tmp_path)
    wait_for(lambda: "bare" in steady.host("a")["artifacts"])
    sandbox = Sandbox.create("bare", client=Client(steady.url, token=""))
    assert sandbox.exec(["echo", "a  b"]).stdout == "a  b\n"


def test_a_process_carries_every_byte_both_ways_over_tls(start_controller, start_agent, tmp_path):
    pair = Pair.issue(tmp_path, "controller")
    # Its pings come every 200 ms, and so also while the client's writer is held up.
    controller = start_controller(steady=True, interval="200ms", tls_cert=pair.certificate,
                                  tls_key=pair.key, ca_file=pair.certificate)
    start_agent(controller, ca_file=pair.certificate)
    sandbox = Sandbox.create(client=Client(controller.url, ca_file=pair.certificate))
    data = random.Random(1).randbytes(24 * MIB)
    with sandbox.spawn("sleep 0.5; cat; echo done >&2; exit 3") as process:
        result = process.communicate(data)
    assert (result.exit_code, result.stderr, result.stdout_bytes == data) == (3, "done\n", True)
    with sandbox.spawn(["head", "-c", "5"]) as process:
        assert process.communicate(data).stdout_bytes == data[:5]
        with pytest.raises(BrokenPipeError):
            process.write("more")


def test_a_terminal_is_typed_at_resized_signalled_and_closed(create):
    sandbox = create()
    with sandbox.spawn(["sh"], tty=True, rows=30, cols=100, env={"PS1": "> "}) as shell:
        read_until(shell, b"> ")
        with pytest.raises(TimeoutError):
            shell.read(0.01)
        shell.write("stty size\n")
        assert b"30 100" in read_until(shell, b"> ")
        with pytest.raises(ValueError):
            shell.resize(0, 0)
        shell.resize(50, 132)
        shell.write("stty size\n")
        assert b"50 132" in read_until(shell, b"> ")
        shell.close_input()
        assert (shell.wait(), shell.running, shell.read()) == (0, False, None)
        shell.signal()

    with sandbox.spawn(["yes"]) as process:
        with pytest.raises(TimeoutError):
            process.wait(0.05)
        process.signal(signal.SIGINT)
        assert process.wait() == 130
    with sandbox.spawn("sleep 600", 0.05) as process:
        assert (process.wait(), process.timed_out) == (137, True)
    with sandbox.spawn("sleep 600") as process:
        assert [each.id for each in sandbox.execs()] == [process.id]
    wait_for(lambda: sandbox.execs() == [])
    with pytest.raises(tenure.StreamCut, match="from this side"):
        process.wait()


def test_a_detached_exec_is_found_attached_to_signalled_and_killed(create):
    sandbox = create()
    job = sandbox.exec_detached("echo early; echo aside >&2; read line; echo got $line; exec cat")
    wait_for(lambda: job.recent_output().stderr == "aside\n")
    with sandbox.get_exec(job.id).attach() as first, job.attach() as second:
        with pytest.raises(tenure.Detached, match="another client"):
            first.wait()
        read_until(second, b"early")
        second.write("this\n")
        second.detach()
        with pytest.raises(tenure.Detached):
            second.wait()
    wait_for(lambda: job.recent_output().stdout == "early\ngot this\n")
    assert (job.running, job.exit_code) == (True, None)

    sandbox.pause()
    for call in job.signal, job.attach:
        with pytest.raises(tenure.ApiError, match="not_running"):
            call()
    sandbox.resume()
    job.signal("SIGTERM")
    wait_for(lambda: job.refresh().exit_code == 143)
    job.signal()
    assert job.attach().communicate().stdout == "early\ngot this\n"
    job.kill()
    job.kill()
    with pytest.raises(tenure.NotFound):
        job.refresh()


def test_a_cut_stream_gives_no_exit_code_and_no_end_of_data(steady, agent, echo, start_proxy):
    proxy = start_proxy(steady.port)
    far = Sandbox(echo.info, Client(proxy.url, token=""))
    for sandbox, cut in (far, proxy.cut), (echo, lambda: agent.restart(kill=True)):
        with sandbox.spawn("cat") as process, sandbox.connect(3000) as connection, \
                sandbox.open_logs(follow=True) as log:
            cut()
            for call in (process.wait, connection.read, lambda: list(log)) * 2:
                with pytest.raises(tenure.StreamCut):
                    call()
            assert process.exit_code is None


def test_a_log_is_split_followed_stopped_and_resumed(create):
    sandbox = create(command="echo one; echo err >&2; until [ -e go ]; do sleep 0.02; done; echo 2")
    wait_for(lambda: sandbox.logs(stream="stderr") == "err\n")
    with sandbox.open_logs(follow=True, stream="stdout") as log:
        pieces = iter(log)
        assert next(pieces) == b"one\n"
        threading.Thread(target=log.stop).start()
        assert list(pieces) == []
    with sandbox.open_logs(follow=True, stream="stdout", offset=log.offset) as rest:
        with contextlib.suppress(tenure.TenureError):  # the sandbox may end before the answer
            sandbox.exec("touch go")
        assert (b"".join(rest), rest.offset) == (b"2\n", 6)
    assert rest.fencing_token == log.fencing_token


def test_a_connection_reaches_a_port_and_closes_each_way_apart(echo):
    with echo.connect(3000) as connection:
        connection.write(b"")
        connection.write(b"hello")
        connection.close_input()
        assert b"".join(iter(connection.read, b"")) == b"hellogot 5"
    with pytest.raises(tenure.ApiError, match="3001.*connect_failed"):
        echo.connect(3001)


def test_what_was_written_before_a_close_arrives(create):
    sandbox = create(command=["/usr/bin/python3", "-uc", """
import socket, time
server = socket.create_server(("127.0.0.1", 3000))
print("listening")
client, total = server.accept()[0], 0
while data := client.recv(65536):
    total += len(data)
    time.sleep(0.002)
print(total)"""])
    wait_for(sandbox.logs)
    with sandbox.connect(3000) as connection:
        connection.write(bytes(16 * MIB))
    wait_for(lambda: sandbox.refresh().ended)
    assert sandbox.logs().split() == ["listening", str(16 * MIB)]


def test_closing_wakes_a_writer_that_is_held_up(create, background):
    sandbox = create()
    with sandbox.spawn("sleep 600") as process:
        writing, waiting = background(process.write, bytes(64 * MIB)), background(process.wait)
        wait_for(lambda: process._channel._duplex._unsent)
    assert isinstance(writing.exception(), BrokenPipeError)
    assert isinstance(waiting.exception(), tenure.StreamCut)
    wait_for(lambda: sandbox.execs() == [])


def test_a_forward_carries_connections_and_resets_those_that_fail(steady, echo, background, caplog):
    data = random.Random(2).randbytes(4 * MIB)

    def converse(port):
        with socket.create_connection(("127.0.0.1", port)) as local:
            background(lambda: (local.sendall(data), local.shutdown(socket.SHUT_WR)))
            return local.makefile("rb").read() == data + b"got %d" % len(data)

    with echo.forward(3000) as forward:
        assert all(each.result() for each in [background(converse, forward.port) for _ in range(3)])
        left_open = socket.create_connection((forward.host, forward.port))
        left_open.sendall(b"x")
        assert left_open.recv(1) == b"x"
    with left_open, pytest.raises(ConnectionResetError):
        left_open.recv(1)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((forward.host, forward.port))

    with echo.forward(8000) as forward:
        with pytest.raises(ConnectionResetError):
            with socket.create_connection((forward.host, forward.port)) as local:
                local.recv(1)
        assert "connect_failed" in caplog.text
        echo.write_file("page", "served")
        echo.exec_detached(["/usr/bin/python3", "-m", "http.server", "-b", "127.0.0.1", "8000"])
        browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        wait_for(lambda: browser.open(f"http://127.0.0.1:{forward.port}/page").read() == b"served")
    wait_for(lambda: steady.metric("tenure_streams") == 0)

"""tenure forward, logs and top; and all of the streams over TLS, and beside the last release."""

import json
import os
import socket

import pytest

from harness import BUILD, free_port, run, wait_for
from harness.certificates import Pair
from harness.release import RELEASE_BUILD, load_dump
from harness.workbench import Workbench


@pytest.fixture
def tenure(steady, start_agent, processes, cleanup, tmp_path):
    start_agent(steady)
    return Workbench(steady, processes, cleanup, tmp_path)


# Echoes until the input ends, and then says so. "first" makes it end its own side first.
SERVER = """
import socket, threading
def serve(peer):
    while data := peer.recv(65536):
        if data == b"first":
            peer.shutdown(socket.SHUT_WR)
            print("heard", peer.makefile().read(), flush=True)
            return peer.close()
        peer.sendall(data)
    peer.sendall(b"bye")
    peer.close()
listener = socket.create_server(("127.0.0.1", PORT))
print("listening", flush=True)
while True:
    threading.Thread(target=serve, args=listener.accept()[:1]).start()
"""


def connect(port):
    return socket.create_connection(("127.0.0.1", int(port)), timeout=30)


def test_forward_carries_connections_at_once_and_each_direction_ends_alone(tenure, background,
                                                                           start_proxy):
    port, unused = free_port(), free_port()
    tenure.create(command=f"exec python3 -c '{SERVER.replace('PORT', str(port))}'")
    wait_for(lambda: "listening" in tenure.box.logs())
    proxy = start_proxy(tenure.controller.port)
    running = tenure.start("forward", "dev", f"0:{port}", f"0:{unused}", url=proxy.url)
    local, refusing = (running.wait_log(rf"Forwarding 127.0.0.1:(\d+) to dev:{each}")[1]
                       for each in (port, unused))

    def echoes(data):
        with connect(local) as peer:
            background(lambda: (peer.sendall(data), peer.shutdown(socket.SHUT_WR)))
            return peer.makefile("rb").read() == data + b"bye"

    with connect(local) as idle, connect(local) as peer:
        assert all(each.result() for each in [background(echoes, os.urandom(size))
                                              for size in (0, 1, 1 << 20, 4 << 20, 4 << 20)])
        peer.sendall(b"first")
        assert peer.recv(1) == b""
        peer.sendall(b"more")
        peer.shutdown(socket.SHUT_WR)
        wait_for(lambda: "heard more" in tenure.box.logs())

        with pytest.raises(ConnectionResetError), connect(refusing) as refused:
            refused.recv(1)
        assert "connect_failed" in running.log() and "cut" not in running.log()
        proxy.cut(refuse=False)
        with pytest.raises(ConnectionResetError):
            idle.recv(1)
    assert echoes(b"after the cut")

    taken = tenure("forward", "dev", f"{local}:{port}")
    assert taken.returncode == 1 and "already in use" in taken.stderr
    assert "unknown_sandbox" in tenure("forward", "nope", "0:1").stderr


def test_followed_logs_go_on_after_a_cut_with_nothing_lost_or_repeated(tenure, start_proxy):
    tenure.create(command="mkfifo second third; echo one; echo err >&2; cat second third")
    proxy = start_proxy(tenure.controller.port)
    with open(tenure.directory / "out", "w+") as output:
        running = tenure.start("logs", "-f", "--stream", "stdout", "dev", url=proxy.url,
                               stdout=output)
        wait_for(lambda: os.path.getsize(output.name))
        wait_for(lambda: tenure.out("logs", "--stream", "stderr", "dev") == "err\n")
        proxy.cut()
        running.wait_log("reconnecting")
        tenure.box.out("echo two > second")
        proxy.heal()
        wait_for(lambda: os.path.getsize(output.name) == 8)
        tenure("exec", "dev", "sh", "-c", "echo three > third")
        assert running.wait() == 0
        output.seek(0)
        assert output.read() == "one\ntwo\nthree\n"
    assert "unknown_sandbox" in tenure("logs", "-f", "nope").stderr


def test_followed_logs_start_again_in_a_copy_that_has_replaced_theirs(tenure, start_agent,
                                                                      start_proxy):
    tenure.create(command="echo hello; exec sleep 600", on_host_loss="replace")
    proxy = start_proxy(tenure.controller.port)
    running = tenure.start("logs", "-f", "dev", url=proxy.url)
    running.wait_log("hello")
    proxy.cut()
    start_agent(tenure.controller, "b")
    tenure.out("drain", "a", "--move", "--yes", "--json")
    wait_for(lambda: (row := tenure.box.row())["owner_agent_id"] == "b"
             and row["status"] == "running")
    proxy.heal()
    running.wait_log("its log starts again\nhello\n")


def test_top_puts_the_busiest_first(tenure):
    tenure.create("a-idle").create("busy", command="while :; do :; done").create("gone")
    tenure.box.delete()
    busy, idle = json.loads(tenure.out("top", "--json"))
    assert (busy["id"], idle["id"]) == ("busy", "a-idle") and busy["memory_mb_used"] > 0
    done = tenure("top", "busy", "nope")
    assert done.returncode == 1 and "nope: " in done.stderr
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["SANDBOX", "busy"]


def admin_token(database, directory, build=BUILD):
    token = run(build / "tenure", "token", "create", "--role", "admin",
                "--database", database.conninfo).stdout.strip()
    (directory / "token").write_text(token)
    return token


def test_streams_use_tls_the_token_and_the_next_controller(start_controller, start_agent, database,
                                                           processes, cleanup, tmp_path):
    pair = Pair.issue(tmp_path, "served")
    token = admin_token(database, tmp_path)
    controller = start_controller(steady=True, token=token, ca_file=pair.certificate,
                                  tls_cert=pair.certificate, tls_key=pair.key)
    start_agent(controller, ca_file=pair.certificate, token_file=tmp_path / "token")
    tenure = Workbench(controller, processes, cleanup, tmp_path, {
        "TENURE_URL": f"https://127.0.0.1:{free_port()},{controller.url}", "TENURE_TOKEN": token,
        "TENURE_CA_FILE": pair.certificate}).create(command="echo hello; exec sleep 600")

    data = os.urandom(8 << 20)
    assert tenure.out("exec", "-i", "dev", "tee", "file", input=data, text=False) == data
    tenure.out("cp", "dev:file", ".")
    tenure.out("cp", "file", "dev:again")
    assert tenure.out("exec", "dev", "cmp", "file", "again") == ""
    assert tenure.out("logs", "dev") == "hello\n"

    assert "give a token" in tenure.shell("TENURE_TOKEN= tenure exec dev true").stderr
    assert "certificate" in tenure.shell(
        f"TENURE_CA_FILE= tenure exec --url {controller.url} dev true").stderr


@pytest.mark.parametrize("old", ["agent", "controller"])
@pytest.mark.slow
def test_beside_the_last_release_the_plain_things_work_and_the_rest_is_refused_by_name(
        old, start_controller, start_agent, database, processes, cleanup, tmp_path):
    build = RELEASE_BUILD if old == "controller" else BUILD
    token = admin_token(load_dump(database), tmp_path, build)
    controller = start_controller(steady=True, token=token, build=build)
    start_agent(controller, build=RELEASE_BUILD, token_file=tmp_path / "token")
    tenure = Workbench(controller, processes, cleanup, tmp_path, {"TENURE_TOKEN": token})
    tenure.create(command="echo hello; exec sleep 600")

    for start in (["exec", "dev"], ["run", "-e", "A=1"]):
        done = tenure(*start, "sh", "-c", r"printf 'a\0b'; echo err >&2; exit 3")
        assert (done.returncode, done.stdout, done.stderr) == (3, "a\0b", "err\n")
    assert json.loads(tenure.out("exec", "--json", "dev", "echo", "a"))["stdout"] == "a\n"
    done = tenure.shell("tenure exec dev yes | head -1")
    assert (done.returncode, done.stdout, done.stderr) == (141, "y\n", "")
    done = tenure("exec", "dev", "head", "-c", 17 << 20, "/dev/zero", text=False)
    assert (done.returncode, len(done.stdout)) == (1, 16 << 20) and b"cut short" in done.stderr
    assert tenure.out("logs", "dev") == "hello\n"

    (tmp_path / "note").write_bytes(data := os.urandom(100000))
    (tmp_path / "note").chmod(0o755)
    done = tenure("cp", "note", "dev:")
    assert done.returncode == 0 and "without its mode" in done.stderr
    tenure.out("cp", "dev:note", "back")
    assert (tmp_path / "back").read_bytes() == data

    for line, name in [
            ("exec -i dev touch ran", "--interactive"), ("exec -t dev touch ran", "--tty"),
            ("exec -w . dev touch ran", "--workdir"), ("exec -e A=1 dev touch ran", "--env"),
            ("exec --json -e A=1 dev touch ran", "--env"), ("exec -d dev touch ran", "--detach"),
            ("run -i cat", "--interactive"), ("logs -f dev", "--follow"),
            ("logs --stream stderr dev", "--stream"), ("cp . dev:tree", "copying a directory"),
            ("cp dev:/tmp tree", "copying a directory"), ("forward dev 0:1", "forward"),
            ("ps dev", "ps"), ("attach dev 1", "attach"), ("kill dev 1", "kill"),
            ("top dev", "top")]:
        done = tenure(*line.split())
        assert done.returncode == 1 and f" {name} needs streams" in done.stderr, line
    assert tenure.box.out("ls") == "note\n"

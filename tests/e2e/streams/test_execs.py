"""Execs with input, on terminals, and outliving their callers."""

import asyncio
import base64
import os
import random
import threading

import pytest
import websockets

from harness import wait_for
from harness.sandbox import Sandbox
from harness.waiting import wait_until_steady
from harness.websocket import Socket, open_exec, refused_handshake, socket_url

MIB = 1 << 20


def execs(box):
    return {item["exec_id"]: item for item in box.controller.get(f"{box.path}/execs")["items"]}


def detach(box, line, **options):
    record = box.post("exec", cmd=line, detach=True, **options).expect(201)
    return record["exec_id"], f"{box.path}/execs/{record['exec_id']}"


def test_an_exec_takes_a_directory_variables_input_and_arguments(box):
    result = box.exec('pwd; echo "$GREETING $TENURE_SANDBOX_ID"; cat', cwd="/tmp",
                      env={"GREETING": "it's $(me)"}, stdin="é\n")
    assert result["stdout"] == f"/tmp\nit's $(me) {box.id}\né\n"
    assert box.exec(["printf", "%s|", "a b", "$HOME", ""])["stdout"] == "a b|$HOME||"

    data = random.Random(1).randbytes(600000)
    exact = box.exec("cat", stdin=base64.b64encode(data).decode(), encoding="base64")
    assert base64.b64decode(exact["stdout"]) == data
    assert box.exec("test -t 1 && echo $TERM >&2", tty=True)["stdout"] == "xterm-256color\r\n"


def test_an_exec_that_cannot_begin_says_why(box):
    refusal = box.post("exec", cmd="true", cwd="/nowhere").expect(400, "bad_path")
    assert "/nowhere" in refusal["error"]
    missing = box.exec(["no-such-program"])
    assert missing["exit_code"] == 127 and "no-such-program" in missing["stderr"]
    box.post("exec", cmd="cat", stdin="not base64", encoding="base64").expect(400, "invalid_field")
    box.post("exec/stream", cmd="true", detach=True).expect(400, "invalid_field")


def test_an_exec_inherits_no_descriptor_or_signal_mask_of_the_helpers(box):
    for options in {}, {"tty": True}:
        shown = box.exec("ls /proc/$$/fd; grep -E 'Sig(Blk|Ign)' /proc/self/status", **options)
        assert shown["stdout"].split() == ["0", "1", "2", "SigBlk:", "0" * 16, "SigIgn:", "0" * 16]


def test_a_pipeline_carries_every_byte_both_ways_at_once(box):
    data = random.Random(2).randbytes(8 * MIB)
    with open_exec(box, "cat; echo done >&2; exit 3") as socket:
        def feed():
            socket.type(data[:3 * MIB])
            for start in range(3 * MIB, len(data), 70001):
                socket.type(data[start:start + 70001])
            socket.tell(type="stdin_end")

        threading.Thread(target=feed).start()
        end = socket.message()
        assert (end["type"], end["exit_code"]) == ("exit", 3)
        assert socket.output == {1: data, 2: b"done\n"}
        assert socket.receive() is None and socket.close_code == 1000


def test_a_terminal_echoes_resizes_and_interrupts(agent, box):
    with open_exec(box, ["sh"], tty=True, rows=30, cols=100, env={"PS1": "> "}) as socket:
        socket.read_until(b"> ")
        socket.type(b"stty size\n")
        assert socket.read_until(b"> ") == b"stty size\r\n30 100\r\n"
        socket.tell(type="resize", rows=50, cols=132)
        socket.type(b"stty size; sleep 600\n")
        socket.read_until(b"50 132")
        wait_for(lambda: agent.sleepers(box.id))
        socket.type(b"\3")
        socket.read_until(b"> ")
        socket.type(b"echo status $?\n")
        socket.read_until(b"status 130\r\n> ")
        socket.tell(type="stdin_end")
        assert socket.message()["exit_code"] == 0


def test_a_terminal_gives_all_its_output_before_the_exit(box):
    with open_exec(box, "seq 100000", tty=True) as socket:
        assert socket.message()["exit_code"] == 0
        assert socket.output[1].split() == [b"%d" % n for n in range(1, 100001)]


def test_a_command_that_closes_its_terminal_is_not_hung_up_on(box):
    assert box.exec("exec <&- >&- 2>&-; sleep 0.2; exit 7", tty=True)["exit_code"] == 7


def test_a_signal_reaches_the_process_and_a_timeout_kills_it(box):
    with open_exec(box, "trap 'exit 9' USR1; echo set; while :; do sleep 0.02; done") as socket:
        socket.read_until(b"set")
        socket.tell(type="signal", signal="USR1")
        assert socket.message()["exit_code"] == 9
    with open_exec(box, "sleep 600", timeout_seconds=0.1) as socket:
        end = socket.message()
        assert (end["timed_out"], end["exit_code"]) == (True, 137)


@pytest.mark.parametrize("options", [{}, {"tty": True}], ids=["pipes", "terminal"])
def test_an_exec_dies_with_its_caller_and_leaves_nothing(agent, box, options):
    idle = agent.pids(box.id)
    with open_exec(box, "trap '' HUP; sleep 600 & sleep 600", **options):
        wait_for(lambda: len(agent.sleepers(box.id)) == 2)
    wait_for(lambda: agent.pids(box.id) == idle)
    assert execs(box) == {}


def test_a_detached_exec_outlives_the_agent_and_the_controller(steady, agent, box):
    exec_id, path = detach(box, "echo early; echo aside >&2; read line; echo got $line; exit 6")
    wait_for(lambda: steady.get(path)["stderr"] == "aside\n")
    agent.restart(kill=True)
    steady.restart(kill=True)
    agent.wait_eligible(steady)
    assert execs(box)[exec_id]["running"] and execs(box)[exec_id]["cmd"].startswith("echo early")

    with Socket(steady, f"{path}/attach") as socket:
        assert socket.message()["exec_id"] == exec_id
        socket.type(b"this\n")
        assert socket.message()["exit_code"] == 6
        assert socket.output == {1: b"early\ngot this\n", 2: b"aside\n"}
    ended = steady.get(path).expect()
    assert (ended["running"], ended["exit_code"]) == (False, 6)
    assert ended["stdout"] == "early\ngot this\n"
    steady.post(f"{path}/signal").expect(409, "not_running")
    steady.delete(path).expect(204)
    steady.get(path).expect(404, "unknown_exec")


def test_a_detached_exec_is_never_held_up_and_keeps_its_newest_output(steady, box):
    _, path = detach(box, "seq 500000")
    wait_for(lambda: not steady.get(path)["running"])
    record = steady.get(path).expect()
    assert record["truncated"]
    assert record["stdout"] == "".join(f"{n}\n" for n in range(1, 500001))[-256 * 1024:]


def test_a_client_can_detach_be_replaced_and_signal_from_elsewhere(steady, agent, box):
    with open_exec(box, "echo one; exec sleep 600", tty=True) as first:
        path = f"{box.path}/execs/{first.record['exec_id']}"
        first.read_until(b"one")
        with Socket(steady, f"{path}/attach") as second:
            assert first.message()["type"] == "detached"
            second.message()
            second.read_until(b"one")
            second.tell(type="detach")
            assert second.message()["type"] == "detached"
    wait_for(lambda: agent.sleepers(box.id))
    assert steady.get(path)["running"]
    steady.post(f"{path}/signal", {"signal": "INT"}).expect(204)
    wait_for(lambda: steady.get(path).json.get("exit_code") == 130)

    _, path = detach(box, "sleep 600")
    steady.delete(path).expect(204)
    wait_for(lambda: not agent.sleepers(box.id))


def test_a_bad_message_gets_an_error_that_names_it(box):
    def refusal(*messages):
        with Socket(box.controller, f"{box.path}/exec") as socket:
            for message in messages:
                socket.socket.send(message, opcode=1 if isinstance(message, str) else 2)
            while (told := socket.message())["type"] != "error":
                continue
            assert told["code"] == "bad_message"
            return told["error"]

    cat = '{"cmd": "cat"}'
    assert "first message" in refusal(b"\0x")
    assert "JSON" in refusal("cat")
    assert 'did you mean "tty"' in refusal('{"cmd": "cat", "ty": true}')
    assert "byte 0" in refusal(cat, b"hello")
    assert "stdin_end" in refusal(cat, '{"type": "eof"}')
    assert "rows and cols" in refusal(cat, '{"type": "resize"}')
    assert "limit" in refusal(cat, " " * 2000)


def test_a_handshake_is_refused_in_plain_http(steady, box):
    steady.get(f"{box.path}/exec").expect(426, "upgrade_required")
    refused_handshake(steady, "/v1/sandboxes/none/exec").expect(404, "unknown_sandbox")
    refused_handshake(steady, f"{box.path}/execs/none/attach").expect(404, "unknown_exec")
    box.post("pause").expect()
    refused_handshake(steady, f"{box.path}/exec").expect(409, "not_running")


def test_another_stock_client_can_fragment_ping_and_close(steady, box):
    async def converse():
        async with websockets.connect(socket_url(steady, f"{box.path}/exec")) as socket:
            await socket.send(['{"cmd":', ' "cat"}'])
            await socket.recv()
            await (await socket.ping())
            await socket.send([b"\0ab", b"\0cd"])
            heard = b""
            while len(heard) < 5:
                heard += (await socket.recv())[1:]
        return heard, socket.close_code

    assert asyncio.run(converse()) == (b"ab\0cd", 1000)


@pytest.mark.parametrize("options", [{"driver": "process"}, {"unprivileged": True}],
                         ids=["process", "unprivileged"])
def test_terminals_and_long_processes_work_under_every_driver(steady, start_agent, options):
    start_agent(steady, **options)
    box, other = Sandbox(steady), Sandbox(steady)
    exec_id, path = detach(box, "tty; cat", tty=True)
    wait_for(lambda: "/dev/pts/" in steady.get(path)["stdout"])
    assert (list(execs(box)), execs(other)) == ([exec_id], {})


def test_a_whole_input_is_typed_on_the_terminal_and_then_ends(box):
    assert box.exec("test -t 0 && cat && cat", tty=True, timeout_seconds=30)["exit_code"] == 0
    text = "".join(f"{n}\n" for n in range(50000)) + "no line end"
    result = box.exec("test -t 0 && cat > typed", tty=True, stdin=text, timeout_seconds=30)
    assert result["exit_code"] == 0 and box.read("typed").text == text
    shell = box.exec(["bash", "--norc"], tty=True, stdin="echo $((6 * 7))\n", timeout_seconds=30)
    assert shell["exit_code"] == 0 and "42\r\n" in shell["stdout"]


def test_a_stalled_client_is_still_told_that_it_was_replaced(steady, box):
    flood = "(while head -c 64K /dev/zero; do echo >> sent; done) & cat; kill $!"
    with open_exec(box, flood) as stalled:
        wait_until_steady(lambda: box.exec("wc -c sent")["stdout"])
        with Socket(steady, f"{box.path}/execs/{stalled.record['exec_id']}/attach") as second:
            second.tell(type="stdin_end")
            assert [second.message()["type"] for _ in range(2)] == ["started", "exit"]
        assert stalled.message()["type"] == "detached"


def test_a_sandbox_that_spoils_its_helper_spoils_no_other_and_no_later_one(steady, start_agent):
    start_agent(steady, unprivileged=True)
    box, other = Sandbox(steady), Sandbox(steady)
    with open_exec(other, "read go; stat -Lc %a /proc/$PPID/exe") as watching:
        box.out("chmod 0 /proc/$PPID/exe")
        watching.type(b"\n")
        assert watching.message()["exit_code"] == 0 and watching.output[1] != b"0\n"
    assert other.exec(["true"])["exit_code"] == box.exec(["true"])["exit_code"] == 0


def test_a_copy_costs_its_agent_one_helper_and_only_while_it_runs(agent, box):
    def helpers():
        return sum("tenure-helper" in os.path.realpath(entry)
                   for entry in os.scandir(f"/proc/{agent.pid}/fd"))

    with open_exec(box, "cat"), open_exec(box, "cat"):
        assert helpers() == 1
    box.delete()
    wait_for(lambda: helpers() == 0)

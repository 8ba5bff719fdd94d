"""Exec, streams, files and logs in real sandboxes."""

import base64
import random

from harness import wait_for
from harness.fleet import in_parallel
from harness.sandbox import Sandbox

MIB = 1 << 20


def test_exec_gives_both_streams_and_the_exit_code(box):
    result = box.exec("echo out; echo err > /dev/stderr; cat; exit 3")
    assert (result["stdout"], result["stderr"], result["exit_code"]) == ("out\n", "err\n", 3)
    assert not result.get("timed_out") and not result.get("truncated")
    assert box.exec("kill -TERM $$")["exit_code"] == 143
    assert box.exec("-no-such-program")["exit_code"] == 127
    assert box.out(r"printf 'a\377é'") == "a\ufffdé"
    exact = box.exec(r"printf 'a\377\0b'", encoding="base64")
    assert base64.b64decode(exact["stdout"]) == b"a\xff\0b"


def test_exec_returns_with_its_shell_and_what_it_left_can_still_write(box):
    line = "(until [ -e go ]; do sleep 0.02; done; seq 100000 && touch survived) & echo left"
    assert box.out(line) == "left\n"
    box.out("touch go; until [ -e survived ]; do sleep 0.02; done")


def test_a_timeout_kills_the_command_and_keeps_its_output(agent, box):
    result = box.exec("echo begun; sleep 600 & sleep 600", timeout_seconds=3)
    assert (result["timed_out"], result["exit_code"], result["stdout"]) == (True, 137, "begun\n")
    wait_for(lambda: not agent.sleepers(box.id))


def test_output_is_capped_and_the_command_still_finishes(box):
    result = box.exec("yes | head -c 5000000; yes n | head -c 3000000 >&2; exit 7")
    assert (result["truncated"], result["exit_code"]) == (True, 7)
    assert (result["stdout"], result["stderr"]) == ("y\n" * (MIB // 2), "n\n" * (MIB // 2))


def test_commands_run_side_by_side_and_each_once(box):
    line = "echo {0} >> ran; until [ $(wc -l < ran) -ge 20 ]; do sleep 0.05; done; echo {0}"
    assert in_parallel(lambda n: int(box.out(line.format(n))), range(20)) == list(range(20))
    assert sorted(map(int, box.out("cat ran").split())) == list(range(20))


def test_a_command_is_told_when_its_sandbox_ends(agent, box, background):
    running = background(lambda: box.post("exec", cmd="sleep 600"))
    wait_for(lambda: agent.sleepers(box.id))
    box.delete()
    running.result(30).expect(409, "not_running")


def test_a_stream_carries_output_while_the_command_runs(box):
    line = "echo first; until [ -e go ]; do sleep 0.02; done; seq 300000; echo last >&2; exit 4"
    with box.stream(line) as events:
        assert next(events)["data"] == {"chunk": "first\n"}
        box.out("touch go")
        *chunks, end = events
    text = {name: "".join(event["data"]["chunk"] for event in chunks if event["event"] == name)
            for name in ("stdout", "stderr")}
    assert text == {"stdout": "".join(f"{n}\n" for n in range(1, 300001)), "stderr": "last\n"}
    assert (end["event"], end["data"]["exit_code"]) == ("exit", 4)


def test_a_stream_whose_reader_left_is_killed(agent, box):
    with box.stream("sleep 600 & while :; do echo x; sleep 0.05; done") as events:
        next(events)
    wait_for(lambda: len(agent.pids(box.id)) == 2)


def test_files_come_back_byte_for_byte(box):
    data = random.Random(1).randbytes(70000)
    for path in "plain", "/tmp/deep/er/x", "-rf", "it's $(touch hacked) \"é\"\n*", "/workspace/a":
        assert box.write(path, data).expect() == {"path": path, "bytes": len(data)}
        assert box.read(path).body == data
    assert box.out("test ! -e hacked && cmp plain /tmp/deep/er/x && wc -c < a") == "70000\n"
    box.write("plain", b"").expect()
    assert (box.read("plain").status, box.read("plain").body) == (200, b"")


def test_what_is_no_regular_file_is_refused(box):
    box.out("mkdir folder; mkfifo pipe; touch file")
    box.read("missing").expect(404, "not_found")
    for path in "folder", "pipe", "/dev/zero":
        box.read(path).expect(400, "bad_path")
    for path in "folder", "pipe", "file/below", "/usr/new", "new/":
        box.write(path, b"x").expect(400, "bad_path")


def test_logs_keep_the_newest_output_and_outlast_sandbox_and_agent(steady, agent):
    box = Sandbox(steady, command="seq 1000000; echo last >&2; exit 5")
    assert box.wait("failed")["exit_code"] == 5
    newest = ("".join(f"{n}\n" for n in range(1, 1000001)) + "last\n")[-MIB:]
    expected = "[tenure: earlier output was dropped]\n" + newest
    assert box.logs() == expected
    agent.restart(kill=True)
    assert box.logs() == expected
    assert sum(path.stat().st_size for path in agent.state_dir.glob("copies/*/*")) < 3 * MIB

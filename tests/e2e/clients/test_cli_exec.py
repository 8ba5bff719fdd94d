"""tenure exec and run with input, a terminal and signals, and the commands for long processes."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import wait_for
from harness.workbench import Workbench

SHELL = ["env", "PS1=ready>", "bash", "--norc"]


@pytest.fixture
def tenure(steady, start_agent, processes, cleanup, tmp_path):
    start_agent(steady)
    return Workbench(steady, processes, cleanup, tmp_path).create()


def test_exec_and_run_work_in_a_pipeline(tenure):
    data = os.urandom(20 << 20)
    assert tenure.out("exec", "-i", "dev", "cat", input=data, text=False) == data
    assert tenure.out("run", "-i", "-w", "/usr", "sh", "-c", "pwd; sort", input="b\na\n") == \
        "/usr\na\nb\n"
    assert tenure.out("exec", "dev", "cat", input="not asked for") == ""

    done = tenure.shell("yes | tenure exec -i dev sh -c 'head -1; exit 5'; echo ${PIPESTATUS[1]}")
    assert (done.stdout, done.stderr) == ("y\n5\n", "")
    done = tenure.shell("tenure exec dev yes | head -1")
    assert (done.returncode, done.stdout, done.stderr) == (141, "y\n", "")
    wait_for(lambda: not tenure.execs())

    for line, words in [("exec dev echo a >&-", "write the output"),
                        ("exec dev echo a >/dev/full", "write the output"),
                        ("exec -i dev cat </", "read the input")]:
        done = tenure.shell(f"tenure {line}")
        assert done.returncode == 1 and f"cannot {words}" in done.stderr


def test_exec_takes_a_directory_and_variables(tenure):
    line = ["-w", "/tmp", "-e", "A=1=2", "-e", "B=", "dev", "sh", "-c", 'echo "$PWD $A [$B]"']
    assert tenure.out("exec", *line) == "/tmp 1=2 []\n"
    assert json.loads(tenure.out("exec", "--json", *line))["stdout"] == "/tmp 1=2 []\n"
    assert tenure.out("exec", "-t", "dev", "sh", "-c", "cat; test -t 1 && echo tty") == "tty\n"
    done = tenure("exec", "-w", "/no/\x1b[31m", "dev", "true")
    assert done.returncode == 2 and r"cannot enter /no/\x1b[31m" in done.stderr


def test_a_plain_exec_works_in_a_sandbox_that_has_no_place_for_its_record(tenure):
    tenure.box.out("touch /dev/shm/.tenure")
    assert "cannot keep track" in tenure("exec", "-i", "dev", "true").stderr
    assert tenure.out("exec", "dev", "rm", "-v", "/dev/shm/.tenure").startswith("removed")


def fill(pipe):
    """Writes until all the way to the program is full."""
    os.set_blocking(pipe.fileno(), False)
    counts = [0]

    def is_stuck():
        counts.append(counts[-1])
        while True:
            try:
                counts[-1] += os.write(pipe.fileno(), bytes(1 << 16))
            except BlockingIOError:
                return len(counts) > 4 and counts[-1] == counts[-4]
            assert counts[-1] < 256 << 20, "nothing holds the input back"

    wait_for(is_stuck)


def test_signals_reach_the_program_even_behind_input_that_it_does_not_read(tenure):
    script = ("trap 'echo usr1' USR1; trap 'echo int' INT; trap 'exit 9' TERM; echo up;"
              "while :; do sleep 0.05; done 2>/dev/null")
    running = tenure.start("exec", "-i", "dev", "sh", "-c", script, stdin=subprocess.PIPE)
    running.wait_log("up")
    with running.child.stdin as pipe:
        fill(pipe)
        running.send_signal(signal.SIGUSR1)
        running.wait_log("usr1")
        assert running.stop() == 9

    stubborn = tenure.start("exec", "dev", "sh", "-c", script)
    stubborn.wait_log("up")
    stubborn.send_signal(signal.SIGINT)
    stubborn.wait_log("int")
    assert stubborn.stop(signal.SIGINT) == 130
    wait_for(lambda: not tenure.execs())


def test_input_flows_and_a_signal_ends_it_while_the_reader_has_stalled(tenure):
    running = tenure.start("exec", "-i", "dev", "sh", "-c", "yes & cat > got; wait",
                           stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with running.child.stdout as output:
        output.read(1)
        running.child.stdin.write(bytes(8 << 20))
        running.child.stdin.close()
        wait_for(lambda: tenure.box.exec("wc -c < got")["stdout"] == f"{8 << 20}\n")
        assert running.stop() == 143


def test_a_shell_on_a_terminal_gets_keys_and_sizes_and_gives_its_status(tenure):
    terminal, running = tenure.start_on_terminal("exec", "-it", "dev", *SHELL, rows=31, columns=97)
    terminal.wait_shown("ready>")
    terminal.type("stty size\r")
    terminal.wait_shown("31 97\r\n")
    terminal.resize(50, 132)
    wait_for(lambda: terminal.type("stty size\r") or "50 132" in terminal.screen())
    terminal.type("sh -c 'echo sleep$((1))ng; exec sleep 600'\r")
    terminal.wait_shown("sleep1ng")
    terminal.type("\x03")
    terminal.wait_shown("^C")
    terminal.type("exit 6\r")
    assert running.wait() == 6 and terminal.is_as_usual()

    terminal, running = tenure.start_on_terminal("run", "-i", "--tty", "sh", "-c",
                                                 "head -1 | od -An -tx1")
    terminal.wait_raw()
    terminal.type("\x16\x10\x16\x11\r")
    terminal.wait_shown("10 11 0a")
    assert running.wait() == 0 and terminal.is_as_usual()


def test_the_terminal_is_restored_however_it_ends(tenure, start_proxy):
    proxy = start_proxy(tenure.controller.port)

    def start():
        terminal, running = tenure.start_on_terminal("exec", "-it", "dev", *SHELL, url=proxy.url)
        terminal.wait_shown("ready>")
        assert not terminal.is_as_usual()
        return terminal, running

    for number, status in [(signal.SIGTERM, 143), (signal.SIGHUP, 129), (signal.SIGALRM, -14)]:
        terminal, running = start()
        assert running.stop(number) == status and terminal.is_as_usual()

    terminal, running = start()
    running.send_signal(signal.SIGTSTP)
    wait_for(lambda: "stopped" in Path(f"/proc/{running.pid}/status").read_text())
    assert terminal.is_as_usual()
    running.resume()
    terminal.wait_raw()
    proxy.cut()
    assert running.wait() == 1 and terminal.is_as_usual()
    terminal.wait_shown("no answer on how the program ended: the connection to the controller was")


def test_detach_keys_leave_a_shell_to_come_back_to(tenure):
    terminal, running = tenure.start_on_terminal("exec", "-it", "dev", *SHELL)
    terminal.wait_shown("ready>")
    terminal.type("kept=41; echo $((kept + 1))\r")
    terminal.wait_shown("42")
    terminal.type("\x10\x11")
    assert running.wait() == 0 and terminal.is_as_usual()
    [shell] = tenure.execs()
    terminal.wait_shown(f"`tenure attach dev {shell['exec_id']}`")

    terminal, first = tenure.start_on_terminal("attach", "dev", shell["exec_id"])
    terminal.wait_shown("42")
    other, second = tenure.start_on_terminal("attach", "--detach-keys", "ctrl-],q", "dev",
                                             shell["exec_id"], rows=40, columns=100)
    assert first.wait() == 1 and terminal.is_as_usual()
    terminal.wait_shown("another client has attached")
    other.wait_raw()
    other.type("echo $((kept + 2)) $(stty size)\r")
    other.wait_shown("43 40 100")
    other.type("\x1dq")
    assert second.wait() == 0
    assert tenure("attach", "-i", "dev", shell["exec_id"], input="exit 3\n").returncode == 3


def test_a_long_process_is_listed_read_watched_and_signalled(tenure):
    script = "trap 'exit 4' USR1; cat; echo out; echo err >&2; sleep 600 & wait # \x1b[2J"
    job = tenure.out("exec", "-d", "dev", "sh", "-c", script).strip()
    wait_for(lambda: tenure.out("logs", "dev", job) == "out\nerr\n")
    assert tenure.out("logs", "--stream", "stderr", "dev", job) == "err\n"
    listing = tenure.out("ps", "dev")
    assert job in listing and " running " in listing and r"# \x1b[2J" in listing

    watching = tenure.start("attach", "dev", job)
    watching.wait_log("err")
    assert watching.stop(signal.SIGINT) == 130
    assert tenure.execs()[0]["running"]

    assert tenure("kill", "-s", "nope", "dev", job).returncode == 2
    tenure.out("kill", "-s", "sigusr1", "dev", job)
    done = tenure("attach", "dev", job)
    assert (done.returncode, done.stdout, done.stderr) == (4, "out\n", "err\n")
    assert " exited 4 " in tenure.out("ps", "dev")
    tenure.out("kill", "--forget", "dev", job)
    assert "unknown_exec" in tenure("attach", "dev", job).stderr

    job = tenure.out("exec", "-di", "dev", "sort").strip()
    assert tenure.out("attach", "-i", "dev", job, input="b\na\n") == "a\nb\n"


@pytest.mark.parametrize("flags", ["-d", "-dt"])
def test_a_detached_program_that_cannot_run_says_so(tenure, flags):
    for program, status in ("nope", 127), ("/tmp", 126):
        done = tenure("exec", flags, "dev", "--", program)
        assert (done.returncode, done.stdout) == (status, "")
        assert f"cannot run {program}" in done.stderr
    assert tenure.out("exec", flags, "dev", "--", "false")

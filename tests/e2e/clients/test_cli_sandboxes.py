"""run, create, exec and their kin, against a real controller and agent."""

import json
import signal
import subprocess
from typing import Any

import pytest

from harness import BUILD, run, wait_for


@pytest.fixture
def env(steady, start_agent):
    start_agent(steady, "host")
    return {"TENURE_URL": steady.url}


@pytest.fixture
def tenure(env):
    return lambda *arguments, **options: run("tenure", *arguments, env=env, **options)


def statuses(controller):
    return [sandbox["status"] for sandbox in controller.items("/v1/sandboxes")]


def test_run_gives_both_streams_whole_and_the_status(steady, tenure):
    script = r"seq 400000; printf '\377\0end'; seq 50000 >&2; exit 7"
    done = tenure("run", "--", "sh", "-c", script, text=False)
    expected = subprocess.run(["sh", "-c", script], capture_output=True)
    assert done.returncode == 7
    assert done.stdout == expected.stdout and done.stderr == expected.stderr
    wait_for(lambda: statuses(steady) == ["deleted"])


def test_run_keeps_its_arguments_intact(tenure):
    arguments = ["", "two words", "it's", '"', "$HOME", "`id`", "*", "a\nb", "--json", "é;&|", "\\"]
    done = tenure("run", "printf", r"%s\0", *arguments)
    assert (done.returncode, done.stdout.split("\0")) == (0, [*arguments, ""])
    assert tenure("run", "--", "echo", r"a\nb").stdout == "a\\nb\n"


def test_run_tells_how_a_program_ended(tenure):
    assert tenure("run", "no-such-program").returncode == 127
    assert tenure("run", "sh", "-c", "kill -TERM $$").returncode == 143
    late = tenure("run", "--timeout", "1s", "sleep", "600")
    assert late.returncode == 137 and "timeout" in late.stderr
    done = tenure("run", "--json", "-e", "A=1,2=3", "sh", "-c", "echo $A; exit 3")
    assert (done.returncode, json.loads(done.stdout)["stdout"]) == (3, "1,2=3\n")


def test_gathered_output_that_was_cut_short_is_no_success(tenure):
    done = tenure("run", "--json", "seq", "400000")
    assert done.returncode == 1 and "cut short" in done.stderr


def test_a_slow_reader_gets_everything(env):
    line = 'set -o pipefail; "$0" run head -c 8000000 /dev/zero | (sleep 2; wc -c)'
    done = run("/bin/bash", "-c", line, BUILD / "tenure", env=env)
    assert (done.returncode, done.stdout, done.stderr) == (0, "8000000\n", "")


def test_a_refused_run_says_why(tenure):
    done = tenure("run", "--template", "nope", "true")
    assert done.returncode == 1 and "no_eligible_host" in done.stderr
    assert "`tenure why`" in done.stderr and "`tenure templates`" in done.stderr
    assert tenure("run", "--cpu", "0", "true").returncode == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_nothing(steady, env, processes, number):
    running = processes.start(BUILD / "tenure", "run", "sh", "-c", "echo up; sleep 600", env=env)
    running.wait_log("up")
    assert running.stop(number) == 128 + number
    wait_for(lambda: statuses(steady) == ["deleted"])


def test_a_run_interrupted_before_it_started_leaves_nothing(steady, live_host, processes):
    live_host(steady, "never-claims", artifacts=["base"])
    running = processes.start(BUILD / "tenure", "run", "true", env={"TENURE_URL": steady.url})
    wait_for(lambda: statuses(steady) == ["creating"])
    assert running.stop(signal.SIGINT) == 130
    assert statuses(steady) == ["deleted"]


def test_a_run_whose_reader_left_leaves_nothing(steady, env):
    done = run("/bin/bash", "-c", '"$0" run yes | head -1; echo ${PIPESTATUS[0]}', BUILD / "tenure",
               env=env)
    assert (done.stdout, done.stderr) == ("y\n141\n", "")
    wait_for(lambda: statuses(steady) == ["deleted"])


def test_a_broken_stream_is_a_failure_and_is_not_repeated(steady, tenure, start_proxy, processes):
    tenure("create", "--id", "box")
    proxy = start_proxy(steady.port)
    running = processes.start(BUILD / "tenure", "exec", "box", "sh", "-c",
                              "echo once >> runs; echo up; sleep 600",
                              env={"TENURE_URL": proxy.url})
    running.wait_log("up")
    proxy.cut(refuse=False)
    assert running.wait() == 1 and "no answer" in running.log()
    assert tenure("exec", "box", "cat", "runs").stdout == "once\n"


def test_a_create_whose_reply_was_lost_makes_one_sandbox(steady, env, start_proxy, processes):
    proxy = start_proxy(steady.port)
    proxy.blackhole("down")
    creating = processes.start(BUILD / "tenure", "create", env={"TENURE_URL": proxy.url})
    wait_for(lambda: statuses(steady) == ["running"])
    proxy.heal()
    proxy.cut(refuse=False)
    assert creating.wait() == 0
    assert [each["id"] for each in steady.items("/v1/sandboxes")] == creating.log().split()[-1:]


def test_a_sandbox_from_create_to_rm(steady, tenure):
    made = tenure("create", "--cpu", "0.5", "--ttl", "1h", "--metadata", "k=v", "--", "sh", "-c",
                  'echo "$0"; sleep 600', "a  b")
    box = made.stdout.strip()
    fields = ("template", "cpu", "ttl_seconds", "metadata")
    assert [steady.sandbox(box)[field] for field in fields] == ["base", 0.5, 3600, {"k": "v"}]
    wait_for(lambda: tenure("logs", box).stdout == "a  b\n")
    assert json.loads(tenure("logs", box, "--json").stdout) == {"logs": "a  b\n"}
    assert tenure("exec", box, "--timeout", "1m", "--", "sh", "-c", "exit 9").returncode == 9

    assert tenure("pause", box).returncode == 0 and " paused " in tenure("ls").stdout
    assert "not_running" in tenure("exec", box, "true").stderr
    assert json.loads(tenure("resume", box, "--json").stdout)[0]["status"] == "running"

    removed = tenure("rm", "nope", box)
    assert (removed.returncode, removed.stdout) == (1, f"{box}\n") and "nope: " in removed.stderr
    steady.wait_status(box, "deleted")
    assert (tenure("ls", "-q").stdout, tenure("ls", "-q", "-a").stdout) == ("", f"{box}\n")


def test_extend_counts_from_now_and_the_end_says_why(steady: Any, env: Any, tenure: Any,
                                                     processes: Any) -> None:
    running = processes.start(BUILD / "tenure", "run", "sh", "-c", "echo up; sleep 600", env=env)
    running.wait_log("up")
    box = tenure("ls", "-q").stdout.strip()
    assert tenure("extend", box, "10m").stdout == f"{box} ends in 10m\n"
    assert 600 < steady.sandbox(box)["ttl_seconds"] < 700
    assert tenure("extend", box, "1s").returncode == 0
    assert running.wait() != 0 and "ended because its TTL ran out (ttl)" in running.log()
    assert tenure("ls", "-a").stdout.endswith(" ttl\n")
    assert "End reason     ttl\n" in tenure("why", box).stdout
    assert "its TTL ran out" in tenure("exec", box, "true").stderr


def test_create_warns_when_its_id_is_that_of_an_ended_sandbox(steady, tenure):
    assert tenure("create", "--id", "box").stderr == ""
    tenure("rm", "box")
    steady.wait_status("box", "deleted")
    again = tenure("create", "--id", "box")
    assert (again.returncode, again.stdout) == (0, "box\n")
    assert "created before, and is now deleted" in again.stderr

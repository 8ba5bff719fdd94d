"""The queue, quotas and usage from the command line."""

import csv
import io
import json
import re
import signal

import pytest
from harness import BUILD, run, wait_for
from harness.fleet import join
from harness.proxy import Proxy
from harness.release import RELEASE_BUILD, load_dump
from harness.terminal import Terminal
from harness.tokens import client_for, secure


def settings(client):
    return {"TENURE_URL": client.url, "TENURE_TOKEN": client.token or ""}


def tenure(client, *arguments, status=0):
    done = run("tenure", *arguments, env=settings(client))
    assert done.returncode == status, done.stderr
    return done


def words(done):
    return [" ".join(line.split()) for line in done.stdout.splitlines()]


@pytest.fixture
def start(processes, steady):
    return lambda *arguments: processes.start(BUILD / "tenure", *arguments, env=settings(steady))


def test_run_waits_through_a_restart_and_gives_each_reason_once(steady, start, start_agent):
    tenure(steady, "project", "set", "default", "--sandboxes", 0)
    job = start("run", "--id", "job", "--queue", "10m", "--priority", -3, "--metadata", "repo=shop",
                "sh", "-c", "echo ran; exit 7")
    job.wait_log("queued, at place 1 of 1: .* quota for sandboxes")
    steady.kill()
    job.wait_log("still waiting")
    steady.start().wait_ready()
    tenure(steady, "project", "set", "default", "--lift", "sandboxes")
    job.wait_log("none has registered")
    start_agent(steady)
    assert job.wait() == 7 and job.log().endswith("ran\n")
    assert job.log().count("quota for") == job.log().count("none has registered") == 1
    sandbox = steady.sandbox("job")
    assert (sandbox["priority"], sandbox["metadata"]) == (-3, {"repo": "shop"})


def test_queued_run_ends_at_its_time_at_a_signal_or_when_deleted(steady, start):
    interrupted, deleted = (start("run", "--id", name, "--queue", "10m", "true") for name in "ab")
    late = tenure(steady, "run", "--id", "late", "--queue", "200ms", "true", status=1)
    assert re.search("time in the queue ran out: .* none has registered", late.stderr)
    assert "queue ran out" in tenure(steady, "wait", "late", status=1).stderr

    interrupted.wait_log("is queued"), deleted.wait_log("is queued")
    assert interrupted.stop(signal.SIGINT) == 130 and steady.status("a") == "deleted"
    tenure(steady, "rm", "b")
    assert deleted.wait() == 1 and "it was deleted" in deleted.log()


def test_team_sees_its_queue_and_why_it_waits(steady):
    admin = secure(steady)
    red = client_for(admin, "client", project="red")
    join(admin, "a", artifacts=["base"], cpu_total=4)
    tenure(admin, "create", "--id", "other", "--queue", "1h", "--cpu", 99)
    admin.place(id="small", cpu=1)
    made = tenure(red, "create", "--id=big", "--cpu=4", "--queue=1h", "--metadata", "k=\x1b[")
    assert made.stdout == "big\n" and "is queued" in made.stderr

    wait_for(lambda: "Room kept on a" in words(tenure(red, "why", "big")))
    shown = words(tenure(red, "why", "big"))
    assert {"Place 1 of 1 in its project", "Status queued", r"Metadata k=\x1b["} <= set(shown)
    assert any(line.startswith("Waits for no eligible host") for line in shown)
    assert json.loads(tenure(red, "why", "big", "--json").stdout)["queue"]["place"] == 1
    assert "no host or sandbox" in tenure(red, "why", "other", status=1).stderr
    for client in admin, red:
        assert "kept_room" in tenure(client, "why", "--cpu", 1, "--check", status=1).stdout

    assert "Queued 1 of default, 1 of red" in words(tenure(admin, "status"))
    assert words(tenure(red, "ls"))[1].startswith("big queued - base")
    for filters in ["--project", "red"], ["--metadata", "k=\x1b["]:
        assert tenure(admin, "ls", "-q", *filters).stdout == "big\n"
    for done in tenure(red, "events", "--json"), tenure(admin, "events", "--json", "--project=red"):
        assert {event["sandbox_id"] for event in json.loads(done.stdout)} == {"big"}

    tenure(red, "rm", "big")
    tenure(admin, "project", "set", "red", "--cpu", 0.5)
    assert "over_quota" in tenure(red, "why", "--cpu", 1, "--check", status=1).stdout
    assert "`tenure project`" in tenure(red, "create", "--cpu", 1, status=1).stderr


def test_setting_or_lifting_one_limit_keeps_the_others(steady):
    def limits():
        project = steady.get("/v1/projects/default").expect()
        return {name: project[name] for name in project if name not in ("name", "used")}

    def change(*flags, status=0):
        return tenure(steady, "project", "set", "default", *flags, status=status)

    join(steady, "a")
    steady.place(cpu=1)
    change("--cpu", 2.1, "--memory-mb", 9000, "--resource", "gpu=4,tpu=0", "--share", 2)
    change("--queued", 5, "--resource", "fpga=1", "--lift", "memory-mb,gpu")
    expected = {"share": 2, "cpu": 2.1, "queued": 5, "resources": {"tpu": 0, "fpga": 1}}
    assert limits() == expected
    assert "no limit on cpus" in change("--lift", "cpus", "--queued", 6, status=1).stderr
    change("--lift", "cpu", "--cpu", 1, status=2), change(status=2)
    tenure(steady, "project", "show", "default", "--cpu", 1, status=2)
    assert limits() == expected

    assert {"cpu 1 2.1", "sandboxes 1 none", "tpu 0 0"} \
        <= set(words(tenure(steady, "project", "show", "default")))
    assert re.match("default 2 1 0/5 1/2.1 .*fpga=0/1", words(tenure(steady, "project"))[1])
    assert tenure(steady, "__complete", "project", "show", "d").stdout == "default\n"
    tenure(steady, "project", "remove", "default")
    assert limits() == {"share": 1}


def test_usage_is_exact_in_a_file_and_harmless_on_a_terminal(steady, processes):
    join(steady, "a")
    steady.place(metadata={"repo": "=1\x1b[2J"})
    assert words(tenure(steady, "usage"))[1].startswith("default 1 ")
    assert words(tenure(steady, "usage", "--by", "repo"))[1].startswith(r"default =1\x1b[2J 1 ")
    [row] = csv.DictReader(io.StringIO(tenure(steady, "usage", "--by", "repo", "--csv").stdout))
    assert row["repo"] == "'=1\x1b[2J"
    for flags in ["--project", "red"], ["--from=2001-01-01", "--to=2001-02-01T00:00:00+02:00"]:
        assert json.loads(tenure(steady, "usage", "--json", *flags).stdout)["items"] == []
    assert "a date such as" in tenure(steady, "usage", "--from", "soon", status=2).stderr

    terminal = Terminal()
    usage = terminal.start(processes, BUILD / "tenure", "usage", "--by=repo", "--csv",
                           env=settings(steady))
    terminal.wait_shown(r"'=1\x1b[2J")
    assert usage.wait() == 0
    terminal.close()


def test_wait_outlasts_a_cut_and_gives_the_exit_code(steady, processes):
    [host] = join(steady, "a")
    sandbox = host.run(steady.place(id="job"))
    assert "has not ended" in tenure(steady, "wait", "job", "--timeout", "50ms", status=124).stderr
    tenure(steady, "wait", "nobody", status=1)

    proxy = Proxy(steady.port)
    waiter = processes.start(BUILD / "tenure", "wait", "job", "--url", proxy.url)
    wait_for(lambda: proxy.links)
    wait_for(lambda: proxy.cut(refuse=False) or "still waiting" in waiter.log())
    steady.restart()
    host.report(sandbox, "failed", exit_code=7)
    assert waiter.wait() == 7
    proxy.close()
    assert json.loads(tenure(steady, "wait", "job", "--json", status=7).stdout)["id"] == "job"


def test_released_controller_refuses_each_new_thing_clearly(database, start_controller):
    token = run(RELEASE_BUILD / "tenure", "token", "create", "--role", "admin",
                "--database", load_dump(database).conninfo).stdout.strip()
    old = start_controller(steady=True, token=token, build=RELEASE_BUILD)
    for line in ("create --queue 1m", "run --priority 1 true", "wait job", "project", "usage",
                 "project set red --cpu 1", "ls --project red", "ls --metadata a=b",
                 "events --project red"):
        done = run("tenure", *line.split(), env=settings(old))
        assert done.returncode and "too old for this" in done.stderr, (line, done.stderr)
    join(old, "fresh")
    old.place(id="job")
    assert tenure(old, "why", "job").stderr == tenure(old, "status").stderr == ""


def test_a_queued_create_says_why_and_logs_wait_for_it(steady, start, start_agent):
    assert "tenure create ... -- CMD" in tenure(steady, "run", "--help").stdout
    start_agent(steady, cpu=8)
    assert 'did you mean "base"' in tenure(steady, "create", "--queue=1h", "-t", "bsae").stderr
    assert "8 CPU in all, of 64" in tenure(steady, "create", "--queue=1h", "--cpu=64").stderr
    tenure(steady, "project", "set", "default", "--sandboxes", 0)
    for name in "job", "dropped":
        tenure(steady, "create", "--id", name, "--queue=1h", "echo", "built")
    assert "job is queued" in tenure(steady, "exec", "job", "true", status=1).stderr
    job, dropped = start("logs", "-f", "job"), start("logs", "-f", "dropped")
    job.wait_log("is queued"), dropped.wait_log("is queued")
    tenure(steady, "rm", "dropped")
    tenure(steady, "project", "set", "default", "--lift", "sandboxes")
    assert job.wait() == 0 and job.log().endswith("built\n")
    assert dropped.wait() == 1 and "it was deleted" in dropped.log()


def test_a_disk_quota_points_to_kept_files(steady):
    join(steady, "a", artifacts=["base"], disk_mb_total=100, features=["disk_limit"])
    tenure(steady, "project", "set", "default", "--disk-mb", 1)
    assert "rm --files" in tenure(steady, "create", "--disk-mb", 2, status=1).stderr

"""The operator's commands, against a real controller and simulated hosts."""

import json
import os
import pty
import re
import subprocess
from typing import Any

import pytest

from harness import BUILD, Host, clean_env, run, wait_for

ESCAPES = "\x1b]0;owned\x07\x9b2J"


class Cli:
    def __init__(self, controller):
        self.env = {"TENURE_URL": controller.url}

    def __call__(self, *arguments, status=0, **options):
        done = run("tenure", *arguments, env=self.env, **options)
        assert done.returncode == status, done
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def table(self, *arguments):
        """The first table printed, cut at the columns where its titles start."""
        head, *lines = self(*arguments).stdout.split("\n\n")[0].splitlines()
        starts = [title.start() for title in re.finditer(r"\S+", head)]
        return [{title: line[start:end].strip()
                 for title, start, end in zip(head.split(), starts, [*starts[1:], None])}
                for line in lines]


@pytest.fixture
def tenure(steady):
    return Cli(steady)


@pytest.fixture
def troubled(steady):
    """Five hosts, each unfit for template base in its own way."""
    base = {"artifacts": ["base"]}
    Host(steady, "quiet", **base).lease().expect()
    Host(steady, "unleased", **base).heartbeat().expect()
    Host(steady, "drained", **base).join()
    steady.operate("drained", "drain", hold="kernel", reason="new kernel")
    Host(steady, "full", memory_mb_used=8192, **base).join()
    Host(steady, "bare").join()


@pytest.fixture
def racks(steady):
    return {name: Host(steady, name, labels={"rack": name[0], "name": name}).join()
            for name in ("a1", "a2", "b1")}


def standing(controller, field):
    return [host["id"] for host in controller.items("/v1/agents") if host.get(field)]


def test_why_gives_each_hosts_verdict_and_the_nearest_miss(tenure, troubled):
    assert {row["HOST"]: row["VERDICT"] for row in tenure.table("why", "--template", "base")} == {
        "quiet": "stale_heartbeat", "unleased": "expired_lease", "drained": "draining",
        "full": "insufficient_capacity", "bare": "missing_artifact"}
    miss = tenure.json("why", "--template", "base")["nearest_miss"]
    refused = tenure("why", "--template=base", "--check", "--limit", 2, status=1).stdout
    assert f"nearest miss is {miss['id']} ({miss['reason']})" in refused.splitlines()[-1]
    assert "3 more hosts" in refused
    assert "would go to bare" in tenure("why", "--cpu", "0.5", "--check").stdout


def test_why_tells_of_a_bar_and_its_reason(steady, tenure, racks):
    tenure("confirm-dead", "a1", "--yes", "--reason", "burnt")
    tenure("fence", "a2", "b1", "--yes", "--reason", "bad disk")
    tenure("drain", "b1")
    shown = tenure("why").stdout
    for line in ["a1 .* was confirmed dead by an operator: burnt",
                 "a2 .* was fenced by an operator: bad disk",
                 "b1 .* is draining, and was fenced by an operator: bad disk"]:
        assert re.search(line, shown)
    assert "alive" not in shown
    details = {host["id"]: host["detail"] for host in tenure.json("why")["hosts"]}
    assert details["a1"] == "is confirmed dead" and "tenure unfence" in details["a2"]
    tenure("unfence", "a1")
    assert "is alive but fenced" in tenure("why").stdout


def test_hosts_are_listed_worst_first_with_three_standings(tenure, troubled):
    rows = tenure.table("hosts")
    assert [(row["HOST"], row["STALE"], row["FENCED"], row["DRAINING"]) for row in rows] == [
        ("unleased", "no", "yes", "no"), ("quiet", "yes", "no", "no"),
        ("drained", "no", "no", "yes"), ("bare", "no", "no", "no"), ("full", "no", "no", "no")]
    assert rows[1]["HEARTBEAT"] == "never" and rows[0]["HEARTBEAT"].endswith("s ago")
    assert (rows[0]["LEASE"], rows[4]["MEMORY_MB"]) == ("none", "8192/8192")
    assert [host["id"] for host in tenure.json("hosts", "--stale")] == ["quiet"]


def test_status_sums_up_the_fleet(tenure, troubled):
    text = tenure("status").stdout
    assert re.search(r"Hosts +5: \d eligible, 1 stale, 1 fenced, 1 draining", text)
    assert "would go to bare" in text and "renew every 5s, stale after 30m" in text
    assert tenure.json("status")["hosts"]["total"] == 5


def test_host_and_why_show_holds_and_history_with_causes(steady, tenure, racks):
    racks["a1"].run(steady.place(id="job", labels={"name": "a1"}))
    tenure("drain", "a1", "--hold", "kernel", "--reason", "new kernel")
    tenure("fence", "a1", "--yes")
    assert re.search(r"kernel .* new kernel\n.*job +running", tenure("host", "a1").stdout, re.S)
    assert re.search(r"term_ended .* fenced_by_operator", tenure("why", "a1").stdout)
    assert "to=running" in tenure("why", "job").stdout
    story = tenure.json("why", "job")
    assert story["sandbox"]["id"] == "job" and story["events"] == steady.events(sandbox_id="job")
    assert "no host or sandbox nope" in tenure("why", "nope", status=1).stderr
    assert "unknown_host" in tenure("host", "nope", status=1).stderr


def test_faults_and_templates_are_shown(steady: Any, tenure: Cli) -> None:
    Host(steady, "a-sound", artifacts=["base", "web"]).join()
    Host(steady, "b-typo", artifacts=["base"], template_faults={"web": "unknown key strat"}).join()
    Host(steady, "c-broken", cannot_start="no shim").join()
    assert [(row["HOST"], row["FAULT"]) for row in tenure.table("hosts")] == [
        ("c-broken", "cannot_start"), ("b-typo", "1 template"), ("a-sound", "-")]
    assert re.search(r"Cannot start +no shim", tenure("why", "c-broken").stdout)
    assert "web is withheld: unknown key strat" in tenure("host", "b-typo").stdout
    status = tenure("status").stdout
    assert "1 cannot_start" in status and "b-typo (1 template), c-broken (cannot_start)" in status
    verdicts = {row["HOST"]: row for row in tenure.table("why", "--template", "web")}
    assert verdicts["c-broken"]["VERDICT"] == "cannot_start"
    assert "unknown key strat" in verdicts["b-typo"]["DETAIL"]

    for name in ("web", "unoffered"):
        steady.put(f"/v1/templates/{name}", {"cpu": 2, "memory_mb": 64}).expect()
    assert [list(row.values()) for row in tenure.table("templates")] == [
        ["base", "-", "-", "2", "-"], ["unoffered", "2", "64", "0", "-"],
        ["web", "2", "64", "1", "-"]]


def test_confirm_stopped_asks_and_takes_only_what_is_stopping(steady: Any, tenure: Cli) -> None:
    host = Host(steady, "h").join()
    for name in ("stuck", "busy"):
        host.run(steady.place(id=name))
    tenure("rm", "stuck")
    asked = tenure("confirm-stopped", "stuck", input="n\n", status=1).stderr
    assert re.search(r"stuck +stopping +h .*1 sandbox\.", asked, re.S)
    tenure("confirm-stopped", "stuck", "nope", input="y\n", status=1)
    assert steady.sandbox("stuck")["status"] == "stopping"
    done = tenure("confirm-stopped", "busy", "stuck", "--reason", "gone", input="y\n", status=1)
    assert done.stdout == "stuck\n" and "not_stopping" in done.stderr
    assert [steady.sandbox(name)["status"] for name in ("stuck", "busy")] == ["deleted", "running"]


def test_lists_are_read_past_their_first_page(steady, tenure):
    host = Host(steady, "h").join()
    host.inventory(*({"id": f"vm-{n}", "cpu": 0.001, "memory_mb": 1} for n in range(1005)))
    assert len({orphan["id"] for orphan in tenure.json("orphans")}) == 1005


def test_a_selector_takes_a_whole_rack_and_holds_lift_by_name(steady, tenure, racks):
    tenure("drain", "-l", "rack=a", "--hold", "power")
    tenure("drain", "a1")
    assert standing(steady, "draining") == ["a1", "a2"]
    for hosts in ["a1"], ["-l", "name=a1"]:
        assert tenure("undrain", *hosts, "--hold", "pwoer").stdout == (
            'a1 has no hold "pwoer", so nothing was lifted; draining under: default, power\n')
    lifted = tenure("undrain", "--selector", "rack = a", "--hold", "power").stdout
    assert 'a1 is free of the hold "power"; draining under: default' in lifted
    assert standing(steady, "draining") == ["a1"]
    assert tenure("undrain", "a1").stdout == 'a1 is free of the hold "default"\n'
    assert "no host has those" in tenure("drain", "-l", "rack=a,name=b1", status=1).stderr


def test_one_unknown_host_does_not_stop_the_others(steady, tenure, racks):
    assert "nope: " in tenure("drain", "nope", "b1", status=1).stderr
    tenure("drain", "coming", "--register")
    assert standing(steady, "draining") == ["b1", "coming"]


@pytest.mark.parametrize("command, field", [
    (["fence"], "barred"), (["confirm-dead"], "confirmed_dead"),
    (["drain", "--move"], "draining"), (["drain", "--deadline", "1h"], "draining")])
def test_dangerous_commands_say_what_they_affect_and_ask(steady, tenure, racks, command, field):
    racks["a2"].run(steady.place(labels={"name": "a2"}))
    for answer in ("", "\n", "n\n", "yellow\n"):
        asked = tenure(*command, "-l", "rack=a", input=answer, status=1).stderr
        assert "a1 " in asked and "2 hosts with 1 sandbox." in asked and "b1" not in asked
    tenure(*command, "a1", "nope", input="y\n", status=1)
    assert standing(steady, field) == []
    tenure(*command, "-l", "rack=a", input=" Yes\r\n")
    assert standing(steady, field) == ["a1", "a2"]


def test_unfence_lifts_the_bar(tenure, racks):
    assert tenure.json("fence", "b1", "-y", "--reason", "disk")[0]["barred"]
    racks["b1"].lease().expect(409)
    tenure("unfence", "b1")
    racks["b1"].lease().expect()


def test_forget_asks_and_keeps_the_history(steady, tenure):
    tenure("drain", "ghost", "--register")
    tenure("forget", "ghost", status=1)
    tenure("forget", "ghost", input="y\n")
    assert steady.items("/v1/agents") == []
    assert re.search(r"no host ghost any more.* forget ", tenure("why", "ghost").stdout, re.S)


def test_drain_waits_and_shows_progress(steady, tenure, racks, processes):
    jobs = [racks["a1"].run(steady.place(labels={"name": "a1"})) for _ in range(2)]
    assert "gave up" in tenure("drain", "a1", "--wait", "--timeout", "1ms", status=1).stderr
    waiting = processes.start(BUILD / "tenure", "drain", "a1", "--wait", env=tenure.env)
    for left, job in zip((2, 1), jobs):
        waiting.wait_log(f"sandboxes left: {left},")
        assert waiting.running() and racks["a1"].report(job, "deleted")["applied"]
    assert waiting.wait() == 0


def test_drain_says_once_what_it_waits_for(steady, tenure, processes):
    a = Host(steady, "a").join()
    web = a.run(steady.place(id="web", on_host_loss="replace"))
    waiting = processes.start(BUILD / "tenure", "drain", "a", "--move", "--wait", "--yes",
                              env=tenure.env)
    waiting.wait_log("To move web, the drain waits for room on another host.")
    Host(steady, "b").join()
    waiting.wait_log("To move web, the drain waits for the host a to report on it.")
    assert a.report(web, "deleted")["applied"]
    assert waiting.wait() == 0 and waiting.log().count("to report on it") == 1


def test_ls_shows_a_service_that_is_in_trouble(steady, tenure):
    def statuses():
        return {row["SANDBOX"]: row["STATUS"] for row in tenure.table("ls")}

    a = Host(steady, "a", features=["ports", "restart"], resources={"published_ports": 9}).join()
    a.run(steady.place(id="plain"))
    web = a.run(steady.place(id="web", command="true", restart="always", ports=[80]))
    assert statuses() == {"plain": "running", "web": "running (not serving)"}
    a.report(web, "running", exits=3, restarts=2)
    assert statuses()["web"] == "running (restarting, 2 restarts)"
    a.report(web, "running", exits=3, restarts=3, accepting=True,
             endpoints=[{"port": 80, "address": "127.0.0.1:1"}])
    assert statuses()["web"] == "running (3 restarts)"


def test_port_flag_says_what_it_takes(tenure):
    for port in "80:8080", "0", "65536":
        assert "one port from 1 to 65535, the one inside the sandbox" in \
            tenure("create", "--port", port, status=2).stderr


def test_the_brake_is_shown_and_set(steady, tenure):
    assert "is off" in tenure("brake").stdout
    assert "is engaged" in tenure("brake", "hold").stdout
    assert steady.get("/v1/brake")["mode"] == "hold"
    assert tenure.json("brake", "auto")["mode"] == "auto"


def test_orphans_are_listed_adopted_and_stopped(steady, tenure, racks):
    def copies(name):
        return [{"id": f"{name}-vm{n}", "cpu": 1, "memory_mb": 64} for n in (1, 2)]

    for name, host in racks.items():
        host.inventory(*copies(name))
    assert len(tenure.table("orphans")) == 6 and len(tenure.table("orphans", "-l", "rack=a")) == 4
    assert "no orphan nope" in tenure("adopt", "a1-vm1", "nope", status=1).stderr
    for command in ["adopt"], ["orphans", "--stop"]:
        assert "no orphan is on such a host" in tenure(*command, "--host", "al").stderr
    assert tenure.json("adopt", "--host", "a1") == {"applied": 2, "refused": []}
    assert sorted(tenure("ls", "-q").stdout.split()) == ["a1-vm1", "a1-vm2"]

    assert "b1-vm2" in tenure("orphans", "--stop", "b1-vm2", input="n\n", status=1).stderr
    assert set(racks["b1"].inventory(*copies("b1")).values()) == {"leave"}
    tenure("orphans", "--stop", "b1-vm2", input="y\n")
    assert racks["b1"].inventory(*copies("b1")) == {"b1-vm1": "leave", "b1-vm2": "stop"}


def test_events_are_filtered_and_followed_through_a_restart(steady, tenure, racks, processes):
    assert tenure.json("events", "--host", "a1") == steady.events(agent_id="a1")
    assert tenure.json("events", "--after", 0) == steady.events()
    assert len(tenure.table("events", "--last", 2)) == 2

    steady.operate("a1", "drain")
    following = processes.start(BUILD / "tenure", "events", "-f", "--kind", "drain", env=tenure.env)
    following.wait_log("host=a1")
    steady.operate("a2", "drain")
    following.wait_log("host=a2")
    following.pause()
    steady.restart(kill=True).operate("b1", "drain")
    following.resume()
    following.wait_log("host=b1")
    assert re.findall(r"drain +host=(\w+)", following.log()) == ["a1", "a2", "b1"]


def test_audit_fails_when_a_promise_is_broken(steady, tenure, racks):
    racks["a1"].run(steady.place(labels={"name": "a1"}))
    assert {row["RESULT"] for row in tenure.table("audit")} == {"ok"}
    steady.database.execute("ALTER TABLE sandboxes DISABLE TRIGGER USER")
    steady.database.execute("UPDATE sandboxes SET lease_gen = lease_gen + 1000000000")
    assert "FAILED" in tenure("audit", status=1).stdout
    assert not tenure.json("audit", status=1)["ok"]


def test_psql_opens_the_database(steady, tenure, racks):
    counted = tenure("psql", "--database", steady.database.conninfo, "--", "-Atc",
                     "SELECT count(*) FROM agents")
    assert counted.stdout == "3\n"


def test_text_from_hosts_cannot_steer_the_terminal(steady, tenure):
    host = Host(steady, "h", labels={"note": ESCAPES}).join()
    sandbox = host.run(steady.place(id="job"))
    host.report(sandbox, "failed", detail=f"{ESCAPES}\nforged line")
    steady.operate("h", "drain", reason=ESCAPES)
    for command in (["host", "h"], ["why", "h"], ["why", "job"], ["events"]):
        for text in (tenure(*command).stdout, tenure(*command, "--json").stdout):
            assert "owned" in text and "\nforged" not in text
            assert text.replace("\n", "").isprintable()


def test_colour_is_only_for_a_terminal(tenure, troubled):
    def on_terminal(**env):
        reader, writer = pty.openpty()
        with open(reader, "rb", buffering=0) as screen, open(writer, "wb") as terminal:
            subprocess.run([BUILD / "tenure", "hosts"], stdout=terminal, check=True,
                           env=clean_env({**tenure.env, "TERM": "xterm", "NO_COLOR": "", **env}))
            seen = []
            wait_for(lambda: seen.append(os.read(screen.fileno(), 4096))
                     or b"full" in b"".join(seen))
            return b"".join(seen)

    assert b"\x1b[31myes" in on_terminal()
    assert b"\x1b" not in on_terminal(NO_COLOR="1")
    assert "\x1b" not in tenure("hosts").stdout


def test_output_that_cannot_be_written_is_a_failure(tenure, racks):
    done = run("/bin/sh", "-c", '"$0" hosts > /dev/full', BUILD / "tenure", env=tenure.env)
    assert done.returncode == 1 and "cannot write" in done.stderr


def test_disk_and_features_are_asked_for_and_shown(tenure, steady):
    Host(steady, "a", features=["disk_limit", "cpu_limit"], disk_mb_total=900,
         artifacts=["t"]).join()
    steady.place(id="s", disk_mb=400, features=["cpu_limit"])
    assert tenure.table("hosts")[0]["DISK_MB"] == "400/900"
    assert re.search(r"Disk \(MB\):? +400/900.*Features:? +disk_limit, ?cpu_limit",
                     tenure("host", "a").stdout, re.S)
    assert re.search(r"Disk \(MB\):? +400\nRequires:? +cpu_limit", tenure("why", "s").stdout)
    tenure("why", "--disk-mb", 500, "--require", "cpu_limit", "--check")
    assert "500 MB of disk free" in tenure("why", "--disk-mb", 501).stdout
    assert "lacks the features x, y, z" in tenure("why", "--require", "x,y", "--require=z").stdout
    assert "--require needs FEATURE" in tenure("why", "--require", "x,", status=2).stderr
    assert 'did you mean "cpu_limit"' in tenure("create", "--require", "cpu_limt", "--template",
                                                "t", status=1).stderr

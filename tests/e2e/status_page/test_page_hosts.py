"""What the status page says of hosts, and its agreement with `tenure why` and psql."""

import json

import pytest
from harness import Client, Host, run
from harness.fleet import age_heartbeat, expire_lease, join, run_on
from harness.tokens import client_for, secure

BASE = {"artifacts": ["base"]}


def verdicts(page):
    return {row["Host"]: row["Verdict"] for row in page.rows("hosts")}


def why(controller, *flags):
    done = run("tenure", "why", *flags, "--json", env={"TENURE_URL": controller.url})
    return {host["id"]: host["verdict"] for host in json.loads(done.stdout)["hosts"]}


def test_why_the_page_and_psql_give_the_same_five_answers(steady, database, page):
    steady.put("/v1/templates/base").expect()
    join(steady, "stale", "fenced", "draining", **BASE)
    join(steady, "full", memory_mb_used=8192, **BASE)
    join(steady, "bare")
    age_heartbeat(database, "stale")
    expire_lease(database, "fenced")
    steady.operate("draining", "drain")
    expected = {"stale": "stale_heartbeat", "fenced": "expired_lease", "draining": "draining",
                "full": "insufficient_capacity", "bare": "missing_artifact"}

    assert why(steady, "--template", "base") == expected
    assert {host["id"]: host["verdict"]
            for host in database.rows("SELECT * FROM host_standing")} == expected
    page.open(steady)
    page.wait(lambda: verdicts(page) == expected)
    assert sorted(page.text("excluded").split()) == sorted([*expected.values(), *"11111"])


def test_verdicts_are_on_a_real_request_that_the_reader_can_change(steady, start_agent, page):
    start_agent(steady, "big", cpu=8)
    start_agent(steady, "small", cpu=1)
    join(steady, "bare")
    steady.put("/v1/templates/base", {"cpu": 2}).expect()
    steady.put("/v1/templates/nowhere").expect()

    def agrees(words, **expected):
        page.wait_text("request", words)
        page.wait(lambda: verdicts(page) == expected)
        assert why(steady, *page.element("#request code").text.split()[2:]) == expected

    page.open(steady)
    agrees("1 of 3 can take base at 2 CPU, 512 MB",
           big="eligible", small="insufficient_capacity", bare="missing_artifact")
    assert "1 eligible" in page.text("tiles")
    assert "3: 1 eligible" in run("tenure", "status", env={"TENURE_URL": steady.url}).stdout
    assert steady.metric("tenure_hosts_eligible") == 1
    page.type("cpu", "0.5")
    agrees("base at 0.5 CPU", big="eligible", small="eligible", bare="missing_artifact")
    page.type("template", "")
    agrees("with no template", big="eligible", small="eligible", bare="eligible")
    page.type("cpu", "lots")
    page.wait_text("mistakes", "cpu must be")
    page.open(steady, "#/hosts?cpu=1,5&memory_mb=-1&disk_mb=7")
    page.wait_text("mistakes", "memory_mb must be")
    assert "cpu must be" in page.text("mistakes") and "--disk-mb 7" in page.text("request")
    assert {"big", "small"} <= set(page.column("hosts", "Host"))
    page.open(steady, "#/hosts?limit=lots")
    page.wait_text("trouble", "refuses this view: limit")
    assert not page.rows("hosts")


def test_holds_and_bars_tell_their_whole_story_after_their_events_have_gone(
        steady, database, start_agent, page):
    start_agent(steady, "held")
    start_agent(steady, "barred")
    reason = "kernel upgrade " * 5 + "x" * 60 + " the end"
    steady.operate("held", "drain", hold="kernel", reason=reason)
    token = secure(steady).post("/v1/tokens", {"role": "operator", "name": "on-call"})["token"]
    Client(steady.url, token).post("/v1/agents/barred/fence", {"reason": "bad disk"}).expect()
    database.execute("DELETE FROM events")

    page.open(steady)
    page.type("token", token + "\n")
    page.wait_column("hosts", "Host", ["barred", "held"])
    for width in 1280, 390:
        page.resize(width)
        assert "Fenced by on-call since" in page.text("hosts") and "bad disk" in page.text("hosts")
        assert reason in page.text("hosts")
        assert page.run("return [...document.querySelectorAll('html, #hosts td')]"
                        ".every((node) => node.scrollWidth <= node.clientWidth)")
    page.click("held")
    page.element("#bands .calm")
    assert "Hold kernel by" in page.text("hosts") and reason in page.text("hosts")


def test_page_is_live_and_shows_a_hosts_timeline_and_the_brake(steady, page):
    (host,) = join(steady, "a", renew_latency_ms=4)
    run_on(host, id="job")
    page.open(steady)
    page.wait_text("tiles", "1 running")
    assert "≤ 5 ms" in page.text("latency") and "stale at 30 min" in page.text("charts")

    page.click("a")
    page.wait_column("sandboxes", "Sandbox", ["job"])
    steady.operate("a", "fence", reason="bad disk")
    steady.post("/v1/brake", {"mode": "hold"}).expect()
    page.wait_text("notices", "Brake ON")
    page.wait_column("hosts", "Standing", ["fenced"])
    page.wait(lambda: "bad disk" in page.column("events", "Detail"))
    page.element("#bands .bad")
    assert page.run("return performance.getEntriesByType('resource')"
                    ".every(entry => entry.name.startsWith(location.origin))")


def test_text_from_hosts_and_clients_stays_text(steady, page):
    markup = "<img src=x onerror=\"document.title='run'\">"
    host = Host(steady, "a", region=markup, artifacts=[markup]).join()
    host.report(run_on(host, id="job", template=markup, metadata={"k": markup}), "failed",
                detail=markup)
    steady.operate("a", "drain", hold=markup, reason=markup)
    for address in "/hosts", "/hosts/a", "/sandboxes", "/sandboxes/job", "/events", markup:
        page.driver.get("about:blank")
        page.open(steady, f"#{address}")
        page.wait_text("view", markup)
        assert not page.run("return document.images.length")


def test_refused_hosts_and_a_disagreement_on_timers_are_shown(steady, start_controller, start_agent,
                                                              page):
    token = client_for(secure(steady), "read-only").token
    start_agent(steady, "stranger", wait=False)
    start_controller(steady=True, interval="4s")
    page.open(steady)
    page.type("token", token + "\n")
    page.wait_column("refused", "Host", ["stranger"])
    assert "tenure token create --role host" in page.text() and "by itself" in page.text()
    page.wait_text("notices", "1 host is refused")
    page.wait_text("notices", "disagree with the fleet's timers")


@pytest.mark.slow
def test_page_finds_the_worst_and_any_other_of_fifty_thousand_hosts(steady, database, page):
    database.execute("""
        WITH leases AS (
            INSERT INTO agent_leases (agent_id, expires_at, ended)
            SELECT 'host-' || n, now() + interval '20 minutes', NULL
            FROM generate_series(1, 50000) AS n RETURNING agent_id)
        INSERT INTO agents (id, heartbeat_at, stale_noted, cpu_total, memory_mb_total,
                            net_slots_total)
        SELECT agent_id, now(), false, 8, 8192, 100 FROM leases""")
    age_heartbeat(database, "host-7777")
    page.open(steady)
    page.wait_text("hosts-note", "50 of 50,000 hosts")
    assert page.column("hosts", "Host")[0] == "host-7777"
    page.type("search", "49998")
    page.wait_column("hosts", "Host", ["host-49998"])

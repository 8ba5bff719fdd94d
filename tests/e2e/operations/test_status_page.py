"""The status page in a real browser, and its agreement with `tenure why` and psql."""

import json
import os
import shutil

import pytest
from harness import Host, run, wait_for
from harness.fleet import age_heartbeat, expire_lease, join, run_on
from harness.tokens import client_for, secure
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

QUIET = ("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
         "--disable-component-update --disable-sync --no-proxy-server --disable-dev-shm-usage "
         "--window-size=1280,1180")


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in QUIET.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.add_argument(f"--user-data-dir={tmp_path_factory.mktemp('profile')}")
    driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    yield driver
    driver.quit()


@pytest.fixture
def browser(chromium):
    yield chromium
    chromium.get("about:blank")


def rows(browser, table):
    return browser.execute_script(
        "return [...document.querySelectorAll(`#${arguments[0]} tbody tr`)]"
        ".map(row => [...row.cells].map(cell => cell.textContent))", table)


def text(browser, element):
    return browser.find_element(By.ID, element).text


def test_why_the_page_and_psql_give_the_same_five_answers(steady, database, browser):
    steady.put("/v1/templates/base").expect()
    join(steady, "stale", "fenced", "draining", artifacts=["base"])
    join(steady, "full", artifacts=["base"], memory_mb_used=8192)
    join(steady, "bare")
    age_heartbeat(database, "stale")
    expire_lease(database, "fenced")
    steady.operate("draining", "drain")
    expected = {"stale": "stale_heartbeat", "fenced": "expired_lease", "draining": "draining",
                "full": "insufficient_capacity", "bare": "missing_artifact"}

    why = run("tenure", "why", "--template", "base", "--json", env={"TENURE_URL": steady.url})
    assert {host["id"]: host["verdict"] for host in json.loads(why.stdout)["hosts"]} == expected
    assert {host["id"]: host["verdict"]
            for host in database.rows("SELECT * FROM host_standing")} == expected
    browser.get(steady.url)
    assert {row[0]: row[2] for row in wait_for(lambda: rows(browser, "hosts"))} == expected
    assert text(browser, "excluded").split()[1::2] == list("11101010")


def test_page_is_live_and_shows_a_hosts_timeline_and_the_brake(steady, browser):
    (host,) = join(steady, "a", renew_latency_ms=4)
    run_on(host, id="job")
    browser.get(steady.url + "/#a")
    wait_for(lambda: "1 running" in text(browser, "summary"))
    assert "≤ 5 ms" in text(browser, "latency") and "stale at 30 min" in text(browser, "thresholds")

    steady.operate("a", "fence", reason="bad disk")
    steady.post("/v1/brake", {"mode": "hold"}).expect()
    wait_for(lambda: "Brake ON" in text(browser, "brake"))
    wait_for(lambda: rows(browser, "hosts")[0][4:7] == ["no", "yes", "no"])
    wait_for(lambda: ["fence", "a", "", "operator", "", "reason=bad disk"]
             in [row[1:] for row in rows(browser, "host-events")])
    assert browser.find_elements(By.CSS_SELECTOR, "#bands .bad")
    assert browser.execute_script("return performance.getEntriesByType('resource')"
                                  ".every(entry => entry.name.startsWith(location.origin))")


def test_text_from_hosts_stays_text(steady, browser):
    markup = "<img src=x onerror=\"document.title='run'\">"
    host = Host(steady, "a", region=markup).join()
    host.report(run_on(host), "failed", detail=markup)
    steady.operate("a", "drain", hold=markup)
    browser.get(steady.url + "/#a")
    assert wait_for(lambda: rows(browser, "hosts"))[0][1] == markup
    assert sum(markup in row[6] for row in rows(browser, "host-events")) == 2
    assert not browser.find_elements(By.TAG_NAME, "img") and browser.title == "Tenure"


def test_page_asks_for_a_token_where_one_is_needed(steady, browser):
    join(steady, "a")
    token = client_for(secure(steady), "read-only").token
    browser.get(steady.url)
    field = browser.find_element(By.ID, "token")
    wait_for(field.is_displayed)
    field.send_keys("wrong\n")
    wait_for(lambda: "unknown or has been revoked" in text(browser, "trouble"))
    assert not rows(browser, "hosts")
    field.send_keys(token + "\n")
    assert wait_for(lambda: rows(browser, "hosts"))[0][0] == "a"
    assert token not in browser.current_url and not field.is_displayed()


def test_page_finds_the_worst_and_any_other_of_ten_thousand_hosts(steady, database, browser):
    database.execute("""
        WITH leases AS (
            INSERT INTO agent_leases (agent_id, expires_at, ended)
            SELECT 'host-' || n, now() + interval '20 minutes', NULL
            FROM generate_series(1, 10000) AS n RETURNING agent_id)
        INSERT INTO agents (id, heartbeat_at, stale_noted, cpu_total, memory_mb_total,
                            net_slots_total)
        SELECT agent_id, now(), false, 8, 8192, 100 FROM leases""")
    age_heartbeat(database, "host-7777")
    browser.get(steady.url)
    shown = wait_for(lambda: rows(browser, "hosts"))
    assert shown[0][0] == "host-7777" and text(browser, "hosts-note").startswith("200 of 10,000")
    browser.find_element(By.ID, "search").send_keys("9998")
    wait_for(lambda: [row[0] for row in rows(browser, "hosts")] == ["host-9998"])


def test_page_shows_the_queue(steady, browser):
    steady.schedule(id="job", queue_seconds=600).expect(202)
    steady.put("/v1/projects/red", {"resources": {"gpu": 4}}).expect()
    browser.get(steady.url)
    wait_for(lambda: "1\nsandboxes queued, for up to" in text(browser, "tiles"))
    wait_for(lambda: "1 queued" in text(browser, "summary"))
    assert ["", "job"] in [row[2:4] for row in rows(browser, "events")]
    assert 'resources={"gpu":4}' in text(browser, "events")

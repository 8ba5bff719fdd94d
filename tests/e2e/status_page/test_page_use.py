"""Using the status page: the keyboard, the pointer, the address and tokens."""

import re

import pytest
from harness.fleet import age_heartbeat, expire_lease, join
from harness.tokens import client_for, secure
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select


def test_focus_selection_and_a_click_outlast_a_reordering(steady, database, page):
    names = [f"h{number}" for number in range(7)]
    join(steady, *names)
    page.open(steady)
    page.wait_column("hosts", "Host", names)

    def put_first(name):
        steady.operate(name, "drain")
        page.refresh()
        page.wait(lambda: page.column("hosts", "Host")[0] == name)

    page.element("#hosts a").send_keys(Keys.TAB * 6)
    put_first("h6")
    assert page.run("return document.activeElement.textContent") == "h6"

    page.run("getSelection().selectAllChildren(document.querySelector('#hosts [data-key=h5] a'))")
    put_first("h5")
    assert page.run("return String(getSelection())") == "h5"

    # The page's clock stands still, so that however slow the machine is, the press is a short one.
    page.run("const now = Date.now(); Date.now = () => now")
    ActionChains(page.driver).click_and_hold(page.element("#hosts [data-key=h4] a")).perform()
    steady.operate("h4", "drain")
    page.run("performance.clearResourceTimings()")
    page.wait(lambda: page.run("return performance.getEntriesByType('resource')"
                               ".filter(({ name }) => name.includes('standing')).length > 1"))
    ActionChains(page.driver).release().perform()
    page.wait(lambda: page.address() == "#/hosts/h4")


@pytest.mark.slow
def test_the_address_holds_the_view(steady, database, page):
    join(steady, "Web-1", "web-2", "web-3", "db-1")
    for name in "Web-1", "web-2", "db-1":
        expire_lease(database, name)
    age_heartbeat(database, "Web-1")
    steady.operate("web-2", "drain")
    page.set_zone("Asia/Kolkata")
    page.open(steady)
    page.type("search", "WEB")
    page.type("cpu", "2")
    Select(page.element("#show")).select_by_visible_text("all fenced")
    for _ in range(2):
        page.wait_column("hosts", "Host", ["Web-1", "web-2"])
        assert [page.element(f"#{name}").get_property("value")
                for name in ("search", "show", "cpu")] == ["WEB", "fenced", "2"]
        page.driver.refresh()

    page.click("web-2")
    page.driver.refresh()
    page.wait_column("hosts", "Host", ["web-2"])
    assert "at 2 CPU" in page.text("request")
    assert re.fullmatch(r"[-\d]{10} [:\d]{8} UTC\+05:30", page.column("events", "Time")[0])
    page.driver.back()
    page.wait_column("hosts", "Host", ["Web-1", "web-2"])


def test_any_address_leads_somewhere(steady, page):
    join(steady, "w-1")
    page.open(steady)
    for address, words in {
        "#50%": "matches 50%", "#w-1)": "matches w-1)", "#nosuch": "matches nosuch",
        "#/hosts/nosuch": "There is no host nosuch",
        "#/sandboxes/nosuch": "There is no sandbox nosuch",
        "#/hosts/..": "matches ..", "#/constructor": "matches constructor", "#w-1": "Host w-1",
    }.items():
        page.open(steady, address)
        page.wait_text("view", words)
        page.wait(lambda: not page.text("trouble"))


def test_signing_in_and_out(steady, page):
    join(steady, "a")
    secure(steady)
    page.open(steady)
    page.type("token", "wrong\n")
    page.wait_text("trouble", "The token is unknown")
    page.type("token", client_for(steady, "client").token + "\n")
    page.wait_text("trouble", "has the role client, which cannot see the whole fleet")

    token = client_for(steady, "read-only").token
    page.type("token", token + "\n")
    page.wait_column("hosts", "Host", ["a"])
    assert token not in page.driver.current_url and not page.text("login")
    page.element("#sign-out").click()
    page.wait_text("login", "needs a token")
    assert not page.text() and not page.text("trouble")
    assert not page.run("return sessionStorage.length")

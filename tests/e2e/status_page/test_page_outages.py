"""The status page when something is down: it says what, and nothing old looks fresh."""

import re

import pytest
from harness import wait_for
from harness.tokens import client_for

GREEN = """const good = getComputedStyle(document.documentElement).getPropertyValue("--good");
const probe = Object.assign(new Option(), { style: `color: ${good}` });
return [...document.querySelectorAll("body *")]
  .filter((node) => getComputedStyle(node).color === probe.style.color).length"""


@pytest.fixture
def link(database, start_proxy, postgres):
    """The way to the database, which a test can cut."""
    return start_proxy(postgres.port)


@pytest.mark.slow
def test_old_figures_look_old_and_unknown_ones_are_not_zero(start_controller, start_agent, database,
                                                            link, page):
    def start(**options):
        return start_controller(database=database.conninfo_at(link.port), steady=True, **options)

    controller = start()
    start_agent(controller, "a")
    page.resize(390, 500)
    page.open(controller)
    page.wait_text("tiles", "1 eligible")
    page.wait(lambda: page.run(GREEN))

    link.cut()
    page.wait_text("trouble", "The controller is up, but the database")
    [row] = page.rows("hosts")
    assert (row["Verdict"], row["Lease left"]) == ("was eligible", "unknown")
    assert re.search(r"is \d+ \w+ old, from .* UTC", page.text("trouble"))
    assert re.search(r"1 eligible \d+ \w+ ago", page.text("tiles")) and not page.run(GREEN)
    assert page.run("scrollTo(0, 9999); return scrollY > 0 && "
                    "document.getElementById('trouble').getBoundingClientRect().top >= 0")

    late = start(wait=False)
    metrics = wait_for(late.metrics)
    assert metrics["tenure_store_up"] == 0
    assert not [name for name in metrics if re.match(
        "tenure_(hosts(_stale|_eligible|_excluded.*)?|queue_length|snapshot_age_seconds)$", name)]
    page.open(late)
    page.wait_text("trouble", "Nothing is known")
    assert "unknown hosts" in page.text("tiles") and not re.search(r"\d", page.text("tiles"))

    link.heal()
    page.wait(lambda: page.column("hosts", "Verdict") == ["eligible"] and not page.text("trouble"))
    late.kill()
    page.wait_text("trouble", "The controller does not answer")


@pytest.mark.slow
def test_page_works_through_tls_and_haproxy_and_says_when_nothing_is_behind_it(start_layout, page):
    layout = start_layout()
    layout.add_host("a")
    layout.front.post("/v1/sandboxes", {"id": "job"}).expect(201)
    page.open(layout.front, "#job")
    page.type("token", client_for(layout.front, "read-only").token + "\n")
    page.wait_column("copies", "Host", ["a"])
    page.click("Hosts")
    page.wait_text("tiles", "1 running")

    layout.roll()
    layout.front.operate("a", "drain", reason="after the roll")
    page.wait_text("hosts", "after the roll")

    for controller in layout.controllers:
        controller.kill()
    page.wait_text("trouble", "No controller answers behind the proxy")
    page.driver.back()
    page.wait_text("view", "Sandbox job as it was")
    layout.controllers[0].start()
    page.wait(lambda: not page.text("trouble") and "as it was" not in page.text())

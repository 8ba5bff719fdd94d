"""The list of endpoints, with simulated hosts."""

import contextlib
import selectors
import time

from harness import Client, Host, free_port, holds_for, wait_for
from harness.fleet import expire_lease, pass_grace, pass_horizon, wait_owner, wait_ticks
from harness.serving import listed
from harness.tokens import client_for, secure


def publisher(controller, name, ports=10):
    return Host(controller, name, features=["ports"], resources={"published_ports": ports}).join()


def accept(host, sandbox, address, accepting=True):
    endpoints = [{"port": port, "address": address} for port in sandbox["ports"]]
    return host.report(sandbox, "running", endpoints=endpoints, accepting=accepting)["applied"]


def place(client, **request):
    return client.post("/v1/schedule", {"ports": [80], "group": "web", **request}).expect(201)


def test_ports_are_reserved_and_need_a_host_that_publishes(steady):
    Host(steady, "old").join()
    assert steady.schedule(ports=[80]).expect(503)["excluded"]["missing_feature"] == 1
    host = publisher(steady, "a", ports=3)
    first = place(steady, ports=[80, 81], resources={"published_ports": 1})
    assert steady.schedule(ports=[80, 81]).expect(503)["excluded"]["insufficient_capacity"] == 1
    steady.schedule(id="queued", ports=[80, 81], queue_seconds=600).expect(202)
    host.report(first, "running")
    host.report(first, "deleted")
    assert steady.wait_status("queued", "creating")["owner_agent_id"] == "a"
    assert "ports" not in steady.place(ports=[]) and steady.violations() == {}


def test_bad_ports_and_addresses_are_refused(steady):
    for ports in [0], [65536], [80, 80], ["80"], [1.5], 80, list(range(1, 18)):
        assert "different ports" in steady.schedule(ports=ports).expect(400)["error"]
    host, sandbox = publisher(steady, "a"), place(steady)
    for address in "h", ":80", "h:0", "h:80/x", "u@h:80", "[::1:80", "h:80\n":
        reply = host.post(f"sandboxes/{sandbox['id']}/status", status="running", lease_gen=1,
                          endpoints=[{"port": 80, "address": address}])
        assert "HOST:PORT" in reply.expect(400)["error"]
    assert accept(host, sandbox, "[::1]:80")
    for text in "a`) || Host(`b", 'a"', "a b":
        steady.schedule(group=text).expect(400)
        for name in "group", "domain":
            steady.get("/v1/endpoints", format="traefik", **{name: text}).expect(400)


def test_old_copy_is_never_listed_beside_its_successor(steady, database):
    old = publisher(steady, "old")
    first = place(steady, id="web", on_host_loss="replace")
    assert accept(old, first, "old:1")
    new = publisher(steady, "new")

    expire_lease(database, "old")
    wait_ticks(database)
    assert steady.host("old")["fenced"] and listed(steady) == ["web"]

    pass_grace(database, alive=[new])
    second = wait_owner(steady, "web", "new")
    new.report(second, "running")
    assert listed(steady) == [] and steady.sandbox("web")["endpoints"] == []
    assert accept(new, second, "new:1") and not accept(old.join(), first, "old:1")
    assert [item["address"] for item in steady.get("/v1/endpoints")["items"]] == ["new:1"]


def test_former_holders_copies_are_unlisted_once_another_has_the_lease(steady, database,
                                                                       background):
    old = publisher(steady, "a")
    for name in "locked", "web":
        assert accept(old, place(steady, id=name), "a:1")
    expire_lease(database, "a")
    pass_horizon(database)
    before = steady.get("/v1/endpoints")
    held = background(steady.get, "/v1/endpoints", after=before["cursor"])
    assert len(before["items"]) == 2
    with contextlib.closing(database.connect()) as session:
        session.cursor().execute("BEGIN; SELECT FROM sandboxes WHERE id = 'locked' FOR UPDATE")
        Host(steady, "a", holder="rebooted").join()
        assert held.result(10)["items"] == []
    web = steady.sandbox("web")
    assert (web["status"], web["serving"]) == ("running", False) and steady.violations() == {}


def test_request_is_held_until_the_list_changes(steady, start_controller, background):
    other = start_controller(steady=True)
    host, sandbox = publisher(steady, "a"), place(steady, id="web")
    cursor = steady.get("/v1/endpoints", group="web")["cursor"]
    assert steady.get("/v1/endpoints", group="web", after=cursor, wait="50ms")["cursor"] == cursor
    held = [background(each.get, "/v1/endpoints", group="web", after=cursor)
            for each in (steady, other)]
    accept(host, sandbox, "a:1", accepting=False)
    accept(host, place(steady, group="db"), "a:2")
    holds_for(lambda: not any(each.done() for each in held), 0.3)
    accept(host, sandbox, "a:1")
    for each in held:
        assert [item["id"] for item in each.result(10)["items"]] == ["web"]


def test_changes_to_another_group_cost_few_reads_and_hide_no_change(start_controller, background):
    steady = start_controller(steady=True, log_level="debug")
    host, web, other = publisher(steady, "a"), place(steady, id="web"), place(steady, group="db")
    cursor = steady.get("/v1/endpoints", group="web")["cursor"]
    brief, held = (background(steady.get, "/v1/endpoints", group="web", after=cursor, wait=wait)
                   for wait in ("1s", "25s"))
    accepting, began = True, time.monotonic()
    while not brief.done():
        accept(host, other, "a:2", accepting := not accepting)
    assert brief.result()["items"] == [] and not held.done()
    reads = steady.log().count("statements=list_endpoints")
    assert 3 < reads <= 1 + 2 * (4 + 4 * (time.monotonic() - began))
    accept(host, web, "a:1")
    assert [item["id"] for item in held.result(10)["items"]] == ["web"]


def test_project_sees_only_its_own_and_can_hold_only_so_many(steady, cleanup):
    host = publisher(secure(steady), "a")
    ours, theirs = (client_for(steady, "client", project=name) for name in ("ours", "theirs"))
    accept(host, place(ours, id="web"), "a:1")
    assert listed(ours) == listed(steady, project="ours") == ["web"]
    assert listed(theirs, group="web") == listed(steady) == []
    theirs.get("/v1/endpoints", project="ours").expect(403)

    cursor = ours.get("/v1/endpoints")["cursor"]
    held = [cleanup.enter_context(contextlib.closing(ours.connect())) for _ in range(128 + 1)]
    for each in held:
        each.request("GET", f"/v1/endpoints?after={cursor}",
                     headers={"Authorization": f"Bearer {ours.token}"})
    with selectors.PollSelector() as replies:
        for each in held:
            replies.register(each.sock, selectors.EVENT_READ)
        [(answered, _)] = replies.select(20)
    assert b" 429 " in answered.fileobj.recv(64)
    assert listed(ours) == ["web"] and listed(theirs, after="other") == []


def test_database_that_is_down_is_an_error_and_not_an_empty_list(start_controller, database,
                                                                 start_proxy, background):
    proxy = start_proxy(database.cluster.port)
    controller = start_controller(database=database.conninfo_at(proxy.port), steady=True)
    accept(publisher(controller, "a"), place(controller), "a:1")
    cursor = controller.get("/v1/endpoints")["cursor"]
    held = background(controller.get, "/v1/endpoints", after=cursor, wait="1s")
    proxy.cut()
    assert held.result().status == 503
    for form in "json", "traefik", "prometheus":
        assert controller.get("/v1/endpoints", format=form).status == 503


def test_prometheus_discovers_and_scrapes_a_group(steady, processes, tmp_path):
    """The controller's own metrics stand in for a sandbox's."""
    host = publisher(steady, "a")
    accept(host, place(steady, id="web-1"), f"127.0.0.1:{steady.port}")
    (tmp_path / "prometheus.yml").write_text(f"""
scrape_configs:
- job_name: web
  scrape_interval: 200ms
  http_sd_configs:
  - url: {steady.url}/v1/endpoints?format=prometheus&group=web
    refresh_interval: 200ms
  relabel_configs:
  - {{source_labels: [__meta_tenure_sandbox], target_label: sandbox}}
""")
    listen = f"127.0.0.1:{free_port()}"
    processes.start("prometheus", f"--config.file={tmp_path}/prometheus.yml",
                    f"--storage.tsdb.path={tmp_path}/data", f"--web.listen-address={listen}")
    prometheus = Client(f"http://{listen}", checked=False)

    def targets():
        reply = prometheus.get("/api/v1/targets")
        return reply.status == 200 and [(each["labels"]["sandbox"], each["health"])
                                        for each in reply["data"]["activeTargets"]]
    wait_for(lambda: targets() == [("web-1", "up")], timeout=60)

"""What the status page says of sandboxes, projects and the queue."""

from harness.fleet import in_parallel, join, wait_owner


def test_a_sandbox_is_found_by_its_id_with_its_copies_and_why_it_moved(steady, database,
                                                                       start_agent, page):
    start_agent(steady, "a")
    first = steady.post("/v1/sandboxes", {"id": "Web-1", "on_host_loss": "replace",
                                          "env": {"KEY": "hush"}}).expect(201)
    start_agent(steady, "b")
    steady.operate("a", "drain", move=True)
    second = wait_owner(steady, "Web-1", "b")
    steady.wait_status("Web-1", "running")

    page.open(steady)
    page.type("find-text", "Web-1\n")
    page.wait_column("copies", "Host", ["b", "a"])
    assert page.address() == "#/sandboxes/Web-1" and "hush" not in page.text()
    assert page.column("copies", "Fencing token") == [str(copy["fencing_token"])
                                                      for copy in (second, first)]
    now, before = page.column("copies", "What became of it")
    assert now == "running" and "Moved to b" in before and "its host was drained" in before

    page.click("a")
    page.wait(lambda: ("Web-1", "drain", "left for b") in [
        (row["Sandbox"], row["Cause"], row["Detail"]) for row in page.rows("events")])

    database.execute("DELETE FROM events")
    steady.operate("b", "fence")
    page.open(steady, "#/sandboxes/Web-1")
    page.wait_text("doubt", "Its host b is fenced, so it may no longer be running")
    assert page.column("copies", "Host") == ["b"] and "1 earlier move" in page.text()


def test_an_adopted_copy_shows_the_token_that_it_had(steady, page):
    for host, token in zip(join(steady, "a", "b"), (7, 8)):
        host.inventory({"id": "x", "fencing_token": token, "cpu": 1, "memory_mb": 64})
        assert steady.post("/v1/orphans/adopt", {"id": "x", "agent_id": host.id})["applied"] == 1
    page.open(steady, "#/sandboxes/x")
    page.wait_column("copies", "Fencing token", ["8", "7"])


def test_sandboxes_are_listed_in_pages_and_searched_in_either_case(steady, page):
    join(steady, "a", cpu_total=100, memory_mb_total=100000)
    in_parallel(lambda number: steady.place(id=f"job-{number:02}"), range(51), threads=4)
    steady.delete("/v1/sandboxes/" + steady.place(id="Ended-Job")["id"])
    page.open(steady, "#/sandboxes")
    page.click("Next page")
    page.wait_column("sandboxes", "Sandbox", ["job-50", "Ended-Job"])
    page.type("search", "JOB-07")
    page.wait_column("sandboxes", "Sandbox", ["job-07"])
    page.type("find-text", "ended\n")
    page.wait_column("sandboxes", "Status", ["deleted"])


def test_projects_show_their_quotas_and_the_queue_what_it_waits_for(steady, start_agent, page):
    start_agent(steady, "a")
    steady.put("/v1/projects/default", {"cpu": 1, "resources": {"gpu": 4}}).expect()
    steady.post("/v1/sandboxes", {"id": "runs"}).expect(201)
    steady.schedule(id="waits", queue_seconds=6000).expect(202)
    page.open(steady)
    page.wait_text("tiles", "1 queued")
    page.click("Projects")
    page.wait_column("projects", "CPU", ["1 of 1"])
    assert page.column("projects", "Resources") == ["gpu: 0 of 4"]
    [waiter] = page.rows("queue")
    assert waiter["Place"].startswith("1 of 1") and "quota for cpu" in waiter["Waits for"]
    page.click("waits")
    page.wait_text("record", "quota for cpu")
    assert "never been placed" in page.text("copies")

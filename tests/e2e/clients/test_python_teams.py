"""The queue, quotas and usage from Python."""

from datetime import date, datetime, timedelta

import pytest
import tenure
from harness import run
from harness.fleet import join
from harness.release import RELEASE_BUILD, load_dump
from harness.tokens import client_for, secure
from tenure import Client, Project, Sandbox


def test_queued_sandbox_is_followed_through_a_restart_to_its_end(steady, start_agent, background):
    client = Client(steady.url, retry_seconds=0)
    Project.put("default", sandboxes=0, client=client)
    first, job = (Sandbox.create(command="exit 7", queue_seconds=600, priority=priority,
                                 client=client) for priority in (1, 0))
    place = job.queue_place()
    assert job.queued
    assert (place.place, place.waiting, place.waits_for["limit"]) == (2, 2, "sandboxes")
    for wait in job.wait, job.wait_until_running:
        with pytest.raises(TimeoutError):
            wait(0.05)

    ended, started = background(job.wait), background(first.wait_until_running)
    steady.restart(kill=True)
    start_agent(steady)
    Project.remove("default", client=client)
    assert ended.result() == 7 and job.end_reason == "exited" and job.queue_place() is None
    assert "started_at" in started.result().info


def test_sandbox_that_never_runs_says_why(steady):
    client = Client(steady.url)
    late = Sandbox.create(id="late", queue_seconds=0.2, client=client)
    assert late.existed is None
    with pytest.raises(tenure.QueueTimeout, match="none has registered"):
        late.wait_until_running()
    with pytest.raises(tenure.QueueTimeout):
        Sandbox.create(id="late", queue_seconds=0.2, client=client)
    assert late.wait() is None

    with Sandbox.create(queue_seconds=600, client=client) as dropped:
        pass
    with pytest.raises(tenure.NeverRan, match="deleted"):
        dropped.wait_until_running()


def test_quotas_usage_and_filters(steady):
    admin = Client(steady.url, token=secure(steady).token)
    team = client_for(steady, "client", project="red")
    red = Client(steady.url, token=team.token)
    join(steady, "a")
    steady.place(id="other")
    team.post("/v1/schedule", {"id": "mine", "cpu": 1, "metadata": {"repo": "a&b"}}).expect(201)

    Project.put("red", cpu=1.5, queued=3, resources={"gpu": 0}, client=admin)
    project = Project.update("red", share=2, queued=None, client=admin)
    assert (project.cpu, project.queued, project.share, project.resources, project.used.cpu) \
        == (1.5, None, 2, {"gpu": 0}, 1)
    assert Project.list(client=red) == [project]
    with pytest.raises(tenure.QuotaExceeded) as raised:
        Sandbox.create(cpu=1, client=red)
    error = raised.value
    assert (error.project, error.limit, error.quota, error.used, error.needed, error.retryable) \
        == ("red", "cpu", 1.5, 1, 1, True)

    for filters in {"project": "red"}, {"metadata": {"repo": "a&b"}}, {"search": "MIN"}:
        assert [each.id for each in Sandbox.list(**filters, client=admin)] == ["mine"]
    with pytest.raises(ValueError):
        Sandbox.list(metadata={"repo": "a,b=c"}, client=admin)
    events = tenure.list_events(client=red)
    assert events == tenure.list_events(project="red", client=admin)
    assert events[-1:] == tenure.list_events(last=1, client=red) \
        == tenure.list_events(after=events[-2].id, client=red)
    [used] = tenure.usage(by="repo", start=datetime.now() - timedelta(hours=1), client=red)
    assert (used.project, used.value, used.copies) == ("red", "a&b", 1) and used.cpu_seconds > 0
    assert tenure.usage(end=date(2001, 1, 1), client=admin) == []


def test_released_controller_refuses_each_new_thing(database, start_controller):
    token = run(RELEASE_BUILD / "tenure", "token", "create", "--role", "admin",
                "--database", load_dump(database).conninfo).stdout.strip()
    old = start_controller(steady=True, token=token, build=RELEASE_BUILD)
    client = Client(old.url, token=token)
    join(old, "fresh")
    sandbox = Sandbox.get(old.place()["id"], client=client)
    for call in (sandbox.wait, sandbox.queue_place, lambda: Project.list(client=client),
                 lambda: tenure.usage(client=client)):
        with pytest.raises(tenure.Unsupported):
            call()
    for call, option in ((Sandbox.create, "queue_seconds"), (Sandbox.list, "project"),
                         (tenure.list_events, "project")):
        with pytest.raises(tenure.ApiError, match=f"unknown field.*{option}"):
            call(**{option: 1}, client=client)

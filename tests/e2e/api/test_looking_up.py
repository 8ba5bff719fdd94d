"""What the status page asks, as the command line and other callers get it."""

import json

from harness import run, wait_for
from harness.fleet import join, run_on, wait_owner
from harness.tokens import client_for, secure


def tenure(controller, *arguments):
    done = run("tenure", *arguments, env={"TENURE_URL": controller.url})
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_search_is_for_plain_text_in_either_case(steady):
    join(steady, "a")
    for name in "Web_1", "webs1":
        steady.place(id=name)
    for text, found in {"WEB": ["Web_1", "webs1"], "b_": ["Web_1"], "%": [], "é'": []}.items():
        assert tenure(steady, "ls", "-q", "--search", text).split() == found


def test_a_hosts_events_can_include_the_moves_away_from_it(steady):
    [host] = join(steady, "a")
    run_on(host, id="job", on_host_loss="replace")
    join(steady, "b")
    steady.operate("a", "confirm-dead")
    wait_owner(steady, "job", "b")
    steady.operate("a", "unfence")

    def ids(**query):
        return [event["id"] for event in steady.get("/v1/events", agent_id="a", **query)["items"]]

    [move] = [event["id"] for event in steady.events(kind="sandbox_moved")]
    own = ids()
    assert move not in own and ids(departures=True)[:len(own) + 1] == sorted([*own, move])
    assert ids(departures=True, after=move - 1, limit=1) == [move]
    assert ids(departures=True, kind="sandbox_moved", last=1) == [move]
    assert "sandbox_moved" in tenure(steady, "events", "--host", "a", "--departures")
    told = json.loads(tenure(steady, "why", "a", "--json"))
    assert move in [event["id"] for event in told["events"]]


def test_a_search_and_a_hosts_departures_stay_within_a_clients_project(steady):
    [host] = join(secure(steady), "a")
    teams = {name: client_for(steady, "client", project=name) for name in ("red", "blue")}
    for name, team in teams.items():
        host.run(team.post("/v1/schedule", {"id": f"job-{name}", "on_host_loss": "replace"})
                 .expect(201))
    join(steady, "b")
    steady.operate("a", "confirm-dead")
    for name in teams:
        wait_owner(steady, f"job-{name}", "b")
    wait_for(lambda: len(steady.events(kind="sandbox_moved")) == 2)

    for name, team in teams.items():
        assert [found["id"] for found in team.items("/v1/sandboxes", search="JOB")] \
            == [f"job-{name}"]
        moves = team.get("/v1/events", agent_id="a", departures=True, kind="sandbox_moved")
        assert [move["sandbox_id"] for move in moves["items"]] == [f"job-{name}"]


def test_a_bars_story_lasts_as_long_as_the_bar_whoever_lifts_it(steady, database):
    join(steady, "a")
    assert steady.operate("a", "fence", reason="bad disk")["bar"]["reason"] == "bad disk"
    assert "bad disk" in tenure(steady, "host", "a")
    assert steady.get("/v1/standing", fenced=True)["items"][0]["bar"]["reason"] == "bad disk"
    for barred in False, True:  # as a controller that knows nothing of the story does
        database.execute("UPDATE agent_leases SET barred = %s", barred)
    assert "bar" not in steady.host("a")

"""From the last release to this one: its data, its programs, and both at work together."""

import json
import sys

import pytest
from harness import BUILD, run, wait_for
from harness.fleet import (age_renewals, busy_hosts, granted, in_parallel, join, pass_grace,
                           wait_owner)
from harness.release import CREATES, RELEASE, RELEASE_BUILD, columns_of, every_row, load_dump
from harness.sandbox import Sandbox
from harness.schema import logic_version


@pytest.fixture
def token(database):
    """Loads the release's database, and has the release make an admin's token in it."""
    made = run(RELEASE_BUILD / "tenure", "token", "create", "--role", "admin",
               "--database", load_dump(database).conninfo)
    assert made.returncode == 0, made.stderr
    return made.stdout.strip()


@pytest.fixture
def start_old(start_controller, token):
    return lambda: start_controller(steady=True, token=token, build=RELEASE_BUILD)


@pytest.fixture
def start_new(start_controller, token):
    return lambda: start_controller(steady=True, token=token)


def test_every_stored_row_survives(database):
    columns = columns_of(load_dump(database))
    before = every_row(database, columns)
    assert {table for table, rows in before.items() if not rows} == {"commands", "command_output"}

    # Unlike a controller, this upgrades and then leaves the fleet alone.
    assert run("tenure", "token", "list", "--database", database.conninfo).returncode == 0
    after = every_row(database, columns)
    for table in "schema_migrations", "transitions":
        assert set(after.pop(table)) > set(before.pop(table))
    assert after == before


def test_create_from_before_the_upgrade_is_known_as_a_repeat(start_new):
    new = start_new()
    for request in CREATES:
        assert new.schedule(**request).expect(200)["id"] == request["id"]
        new.schedule(**{**request, "env": {"OTHER": "1"}}).expect(409, "id_conflict")
    assert new.violations() == {}


def test_running_controller_of_the_release_works_through_its_neighbours_upgrade(
        start_old, start_controller, token, database):
    old = start_old()
    [host] = join(old, "a", region="here", cpu_total=1000, memory_mb_total=10 ** 6)
    term, new = host.term, start_controller(steady=True, token=token, wait=False)
    wait_for(lambda: host.join().run(old.place(region="here")) and new.ready())
    assert host.term == term and "level=error" not in old.log()

    # The rarer statements too, with the new controller out of the way.
    new.stop()
    host.run(old.place(id="s", region="here", on_host_loss="replace"))
    [spare] = join(old, "spare", region="here")
    old.operate("a", "drain")
    pass_grace(database, alive=[spare])
    spare.run(wait_owner(old, "s", "spare"))
    assert spare.inventory({"id": "stray"}) == {"stray": "leave"}
    assert all(reply.status == 200 for reply in in_parallel(old.get, [
        "/v1/agents", "/v1/sandboxes", "/v1/events", "/v1/tokens", "/v1/advice", "/v1/fleet"]))
    assert old.violations() == {} and "level=error" not in old.log()


def test_releases_controller_is_not_held_to_host_faults_that_it_cannot_see(start_old, start_new):
    old, new = start_old(), start_new()
    join(new, "a", region="here", cannot_start="no shim", template_faults={"base": "a typo"})
    new.schedule(region="here").expect(503, "no_eligible_host")
    assert old.place(region="here")["owner_agent_id"] == "a"


def test_feature_is_refused_while_an_older_controller_runs_and_then_bars_it(start_old, start_new,
                                                                            database):
    old, new = start_old(), start_new()
    [host] = join(old, "a")
    wait_for(lambda: database.column("SELECT logic_version FROM controllers ORDER BY 1")
             == [0, logic_version()])
    database.execute(f"""
        CREATE FUNCTION feature() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            PERFORM require_logic_version({logic_version()}, 'big templates');
            RETURN NULL;
        END $$;
        CREATE TRIGGER feature AFTER INSERT ON templates EXECUTE FUNCTION feature()""")
    refused = new.put("/v1/templates/big", {"cpu": 64}).expect(409, "older_controller")
    assert "big templates" in refused["error"] and "0.1.0" in refused["error"]
    host.join()

    old.pause()
    wait_for(lambda: database.execute("UPDATE controllers SET seen_at = now() - interval '31 min'")
             and new.put("/v1/templates/big", {"cpu": 64}).status == 200)
    old.resume()
    host.lease().expect(503)
    for reply in (old.schedule(), old.post("/v1/tokens", {"role": "admin"}),
                  old.put("/v1/templates/other", {}), old.post("/v1/brake", {"mode": "release"}),
                  old.post("/v1/sandboxes/plain/exec", {"cmd": "true"})):
        reply.expect(503)
    old.wait_log("too old for big templates")
    wait_for(lambda: not old.ready())
    host.client = new
    host.join()


def test_disk_and_features_wait_until_the_releases_controller_has_gone(start_old, start_new,
                                                                       database):
    old, new = start_old(), start_new()
    [host] = join(new, "a", region="here", features=["replace_when", "disk_limit", "keep_files"],
                  disk_mb_total=100)
    wait_for(lambda: database.value("SELECT min(logic_version) FROM controllers") == 0)
    requests = [{"disk_mb": 1}, {}, {"features": ["disk_limit"]}, {"features": []}]
    replies = in_parallel(lambda request: new.schedule(region="here", **request), requests)
    assert [reply.status for reply in replies] == [409, 201, 409, 201]
    for reply, name in ((replies[0], "disk_mb"), (replies[2], "features"),
                        (new.schedule(region="here", keep_files_seconds=1), "keep_files_seconds"),
                        (new.schedule(region="mars", queue_seconds=1), "queue_seconds"),
                        (new.schedule(region="here", on_host_loss="replace", replace_when="silent"),
                         "replace_when"),
                        (new.put("/v1/agents/a/fence-target", {"plug": "a"}), "a fence target"),
                        (new.put("/v1/projects/p", {"cpu": 1}), "a quota"),
                        (new.put("/v1/templates/t", {"disk_mb": 1}), "disk_mb")):
        assert reply.expect(409, "older_controller")["error"].startswith(f"{name} cannot be used")

    # Through the release, nothing tells this agent from a downgraded one.
    host.client = old
    host.heartbeat().expect()
    assert "features" not in new.host("a") and new.host("a")["disk_mb_total"] == 0
    host.client = new
    host.heartbeat().expect()

    old.pause()
    wait_for(lambda: database.execute("UPDATE controllers SET seen_at = now() - interval '31 min'")
             and new.schedule(region="here", disk_mb=1).status == 201)
    old.resume()
    old.schedule(region="here").expect(503)
    old.wait_log("too old for disk_mb")


def test_host_downgraded_to_the_releases_agent_starts_nothing_without_its_limit(steady, database,
                                                                                start_agent):
    agent = start_agent(steady, build=RELEASE_BUILD)

    # Its record stays as a newer agent left it, as if no heartbeat of this one had yet landed.
    database.execute("""
        CREATE FUNCTION as_before() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            NEW.features := '["disk_limit"]';
            NEW.disk_mb_total := 100;
            RETURN NEW;
        END $$;
        CREATE TRIGGER as_before BEFORE UPDATE ON agents
        FOR EACH ROW EXECUTE FUNCTION as_before();
        UPDATE agents SET features = NULL""")
    steady.place(id="limited", disk_mb=10)
    Sandbox(steady, id="later")
    assert steady.status("limited") == "creating" and not agent.shims("limited")

    database.execute("DROP TRIGGER as_before ON agents; UPDATE agents SET features = NULL")
    join(steady, "able", features=["disk_limit"], disk_mb_total=100)
    assert wait_owner(steady, "limited", "able")["cause"] == "missing_feature"


def test_controller_that_a_feature_has_barred_does_not_start(steady, database):
    database.execute("UPDATE schema_logic SET least_version = 9999, required_by = 'quotas'")
    wait_for(lambda: "too old" in steady.get("/v1/sandboxes").text)
    wait_for(lambda: not steady.ready())
    done = run("tenured", "--listen", "127.0.0.1:0", "--database", database.conninfo)
    assert done.returncode == 1 and "too old for quotas" in done.stderr


def test_releases_agent_command_line_and_python_client_work(steady, start_agent):
    start_agent(steady, build=RELEASE_BUILD)
    env = {"TENURE_URL": steady.url, "PYTHONPATH": RELEASE / "src/python"}

    def output(program, *arguments):
        done = run(program, *arguments, env=env)
        assert done.returncode == 0, done.stderr
        return done.stdout

    tenure = RELEASE_BUILD / "tenure"
    assert output(tenure, "run", "--", "uname", "-s") == "Linux\n"
    assert [host["id"] for host in json.loads(output(tenure, "hosts", "--json"))] == ["a"]
    for words in ("status", "why", "events", "audit", "drain a --yes", "undrain a"):
        assert output(tenure, *words.split())
    assert output(sys.executable, "-c", """
import tenure
with tenure.Sandbox.create(ttl_seconds=600) as sandbox:
    sandbox.write_file("note", "hello")
    print(sandbox.exec("cat note").stdout, tenure.__file__)
""") == f"hello {RELEASE}/src/python/tenure/__init__.py\n"


@pytest.mark.parametrize("library", [RELEASE_BUILD, BUILD], ids=["its own", "today's"])
def test_program_linked_to_the_releases_libtenure_works(steady, processes, tmp_path, library):
    hook = tmp_path / "hook"
    hook.write_text(f'#!/bin/sh\nf={tmp_path}/$2\n'
                    'case $1 in start) touch $f;; stop) rm -f $f;; check) test -e $f;; esac\n')
    hook.chmod(0o755)
    processes.start(RELEASE_BUILD / "tests/libtenure/agent", steady.url, "mine", "boot-1", hook,
                    env={"LD_LIBRARY_PATH": library, "ASAN_OPTIONS": "verify_asan_link_order=0"})
    sandbox = Sandbox(steady, id="s")
    assert (tmp_path / "s").exists()
    sandbox.delete()
    assert not (tmp_path / "s").exists()


def test_new_agent_takes_over_the_releases_shims(start_old, start_new, start_agent, token,
                                                 tmp_path):
    old = start_old()
    (tmp_path / "token").write_text(token)
    agent = start_agent(old, build=RELEASE_BUILD, token_file=tmp_path / "token")
    kept, paused = (Sandbox(old, on_host_loss=policy, command="echo started; exec sleep 600")
                    for policy in ("replace", "keep"))

    def processes():  # of these two only: an unclaimed sandbox of the dump's may move here too
        return [(agent.shims(each.id), agent.pids(each.id)) for each in (kept, paused)]
    before = processes()
    kept.write("note", b"from before").expect()
    paused.post("pause").expect()

    new = kept.controller = paused.controller = start_new()
    old.stop()
    agent.stop()
    agent.argv[0], agent.argv[2] = str(BUILD / "tenure-agent"), new.url
    agent.start().wait_eligible(new)
    assert (kept.out("cat note"), kept.logs()) == ("from before", "started\n")
    assert agent.frozen(paused.id)
    paused.post("resume").expect()
    wait_for(lambda: processes() == before)
    kept.delete()
    wait_for(lambda: not agent.shims(kept.id))


def test_releases_controller_never_accepts_a_token_that_expires(start_old, start_new, database):
    old, new = start_old(), start_new()
    wait_for(lambda: database.value("SELECT min(logic_version) FROM controllers") == 0)
    expiring = {"role": "admin", "ttl_seconds": 600}
    for request in expiring, {"role": "join", "ephemeral": True}:
        new.post("/v1/tokens", request).expect(409, "older_controller")

    old.pause()
    old.token = wait_for(
        lambda: database.execute("UPDATE controllers SET seen_at = now() - interval '31 min'")
        and new.post("/v1/tokens", expiring).json.get("token"))
    old.resume()
    old.get("/v1/agents").expect(503)


def start_old_with_busy_hosts(start_controller, token):
    """Under these timers a controller is live for five minutes after a tick."""
    old = start_controller(steady=True, interval="10m", token=token, build=RELEASE_BUILD)
    return old, busy_hosts(old, "uvwxyz")


def make_old_tick(old, database):
    """An operator's action brings a tick forward, though in 0.1.0 not while one is under way."""
    seen = "SELECT max(seen_at) FROM controllers WHERE logic_version = 0"
    for _ in range(2):  # the first may have read the fleet before this call
        before = database.value(seen)
        wait_for(lambda: old.operate("x", "undrain") and database.value(seen) != before)


def miss_a_change(old, new, database):
    """The old controller stalls for long enough that the new one's flags take over. A tick that it
    had already sent can still put it back on record."""
    old.pause()
    wait_for(lambda: database.execute(
        "UPDATE controllers SET live_since = now() - interval '1 hour', seen_at = CASE"
        " logic_version WHEN 0 THEN now() - interval '1 hour' ELSE seen_at END")
        and new.operate("x", "undrain") and new.get("/v1/timing")["renew_interval_ms"] == 5000)
    old.resume()


def test_releases_controller_contests_other_flags_and_is_held_to_the_fleets_timers(
        start_controller, token, database):
    old, hosts = start_old_with_busy_hosts(start_controller, token)
    new = start_controller(steady=True, token=token, lease_ttl="10h", stale_after="10h")
    assert len(new.get("/v1/timing")["disagreeing"]) == 1
    assert new.get("/v1/timing")["lease_ttl_ms"] == 1_800_000

    make_old_tick(old, database)
    refused = new.patch("/v1/timing", {"lease_ttl_ms": 3_600_000}).expect(409, "older_controller")
    assert "tenure timing" in refused["error"]

    miss_a_change(old, new, database)
    assert {granted(host.lease)["ttl_ms"] for host in hosts} == {36_000_000}
    age_renewals(database, 60)
    assert new.get("/v1/fleet")["brake"]["silent"] < len(hosts)
    new.stop()
    make_old_tick(old, database)
    assert not database.value("SELECT brake_tripped FROM fleet")
    assert database.value("SELECT disagrees FROM controllers WHERE logic_version = 0")


def test_releases_controller_with_a_longer_ttl_cuts_no_lease_short_and_lifts_no_brake(
        start_controller, token, database):
    old, hosts = start_old_with_busy_hosts(start_controller, token)
    new = start_controller(steady=True, token=token, lease_ttl="10m")
    make_old_tick(old, database)
    miss_a_change(old, new, database)
    assert granted(hosts[-1].lease)["ttl_ms"] == 600_000
    assert database.value("SELECT expires_at > now() + interval '20 minutes' FROM agent_leases"
                          " WHERE agent_id = 'z'")

    # Six minutes of silence are over half of the fleet's TTL, and under half of its own.
    database.execute("UPDATE agent_leases SET expires_at = least(expires_at, now() + '5 minutes')")
    for host in hosts:
        granted(host.lease)
    age_renewals(database, 6)
    wait_for(lambda: new.get("/v1/brake")["engaged"])
    new.stop()
    make_old_tick(old, database)
    assert database.value("SELECT brake_engaged FROM fleet")


def test_longer_timers_do_not_lift_the_brake_from_hosts_cut_off_since_the_upgrade(
        start_controller, start_new, token, database):
    old, hosts = start_old_with_busy_hosts(start_controller, token)
    old.stop()
    new = start_new()
    age_renewals(database, 16)
    for hours in 10, 20:
        timers = dict.fromkeys(["lease_ttl_ms", "stale_after_ms"], hours * 3_600_000)
        new.patch("/v1/timing", timers).expect()
        assert new.get("/v1/brake")["silent"] >= len(hosts)

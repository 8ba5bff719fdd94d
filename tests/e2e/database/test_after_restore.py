"""What follows a real dump and restore: tokens, refused hosts and orphans, by docs/backup.md."""

import json
from datetime import datetime, timezone

import pytest
from harness import BUILD, PG_BIN, ROOT, Client, Host, run, wait_for
from harness.manual import follow_manual
from harness.release import RELEASE_BUILD, load_dump
from harness.sandbox import Sandbox
from harness.serving import fetch, listed, own_address, serve, wait_serving
from harness.tokens import client_for, secure

# Quick to notice a change, and slow to give anyone up.
PATIENT = {"steady": True, "interval": "300ms"}


def as_admin(controller):
    return {"TENURE_URL": controller.url, "TENURE_TOKEN": controller.token or ""}


def python(controller, code):
    done = run("/usr/bin/python3", "-Bc", "import tenure\n" + code,
               env={"PYTHONPATH": str(ROOT / "src/python"), **as_admin(controller)})
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.fixture
def dump(database, tmp_path):
    return lambda: run(PG_BIN / "pg_dump", "--format=custom", "--no-owner", "--file",
                       tmp_path / "tenure.dump", database.conninfo).check_returncode()


@pytest.fixture
def restore(postgres, cleanup, tmp_path):
    """Stops the controller, whose next start is on the restored database."""
    def load(controller):
        controller.stop()
        restored = postgres.create_database()
        cleanup.callback(restored.drop)
        run(PG_BIN / "pg_restore", "--single-transaction", "--no-owner", "--dbname",
            restored.conninfo, tmp_path / "tenure.dump").check_returncode()
        restored.execute("UPDATE fleet SET brake_mode = 'hold'")
        controller.argv[controller.argv.index("--database") + 1] = restored.conninfo
        controller.database = restored
        return restored
    return load


def orphans(controller, count):
    wait_for(lambda: len(controller.items("/v1/orphans")) == count)
    return {item["id"]: item for item in controller.items("/v1/orphans")}


def test_one_command_lists_what_came_back_and_revokes_the_old_tokens(steady, dump, restore,
                                                                     tmp_path):
    secure(steady)
    leaked = client_for(steady, "admin", name="leaked")
    own = client_for(steady, "host", agent_id="a", name="of-a")
    host = Host(own, "a").join()
    host.run(steady.place(id="brief", ttl_seconds=600))
    steady.place(id="deleted-since")
    steady.operate("a", "drain", hold="kernel")
    Host(steady, "b").join()
    steady.operate("b", "fence")
    steady.put("/v1/projects/red", {"cpu": 4}).expect()
    dump()
    steady.delete("/v1/tokens/leaked").expect(204)
    restored = restore(steady)

    shown = follow_manual("What a restore puts back", tmp_path, DATABASE=restored.conninfo)
    for example in ["leaked (admin)", "a: kernel", "b", 'red: {"cpu": 4, "share": 1}', "hold",
                    "deleted-since (default)", "brief (default)"]:
        assert f"    {example}" in shown.splitlines()
    assert run("tenure", "after-restore", "--revoke-tokens", "--database", restored.conninfo,
               input="").returncode == 1
    assert restored.value("SELECT count(*) FROM tokens WHERE revoked_at IS NULL") == 3

    follow_manual("Revoke the old tokens", tmp_path, DATABASE=restored.conninfo)
    before, steady.token = steady.token, (tmp_path / "admin.token").read_text().strip()
    steady.start().wait_ready()
    for token, status in (before, 401), (leaked.token, 401), (own.token, 200), (steady.token, 200):
        assert Client(steady.url, token).get("/version").status == status
    assert python(steady, "print(tenure.after_restore()[0].count)") == "2"

    client_for(steady, "admin", name="expired", ttl_seconds=1)
    wait_for(lambda: steady.get("/v1/after-restore")["checks"][0]["count"] == 2)
    for name in "of-a", "leaked", "expired", "nobody":
        assert steady.post("/v1/tokens/revoke-all", {"except": name})["code"] == "locked_out"
    assert python(steady, "print(tenure.revoke_all_tokens(keep_hosts=True))") == "1"
    done = run("tenure", "after-restore", "--revoke-tokens", "--yes", "--json",
               env=as_admin(steady))
    wait_for(lambda: steady.get("/version").status == own.get("/version").status == 401)
    steady.token = json.loads(done.stdout)["token"]
    wait_for(lambda: len(steady.events(kind="token_revoked")) == 5)


@pytest.mark.parametrize("way", ["token", pytest.param("join", marks=pytest.mark.slow)])
def test_host_and_sandboxes_from_after_the_dump_come_back_whole(start_controller, start_agent, dump,
                                                                restore, tmp_path, way):
    controller = secure(start_controller(**PATIENT))
    red = client_for(controller, "client", project="red")
    red.sandbox = lambda name: red.get(f"/v1/sandboxes/{name}").expect()
    dump()
    token_file = tmp_path / "token"
    token_file.write_text(client_for(controller, "join").token)
    agent = start_agent(controller, "late", token_file=token_file, advertise_address=own_address())
    web = serve(red, id="web", group="site", env={"KEY": "secret"}, metadata={"a": "b"},
                ttl_seconds=3600, on_host_loss="replace", restart="always")
    red.patch("/v1/sandboxes/web/lifecycle", {"ttl_seconds": 7200.5}).expect()
    crashed = {"id": "crashed", "restart": "always",
               "command": "test -e ran && sleep 999; touch ran"}
    red.post("/v1/sandboxes", crashed).expect(201)
    wait_for(lambda: red.sandbox("crashed")["restarts"] == 1)
    before, shims = red.sandbox("web"), agent.shims()
    [kept] = agent.state_dir.glob("copies/web@*/request")
    assert kept.stat().st_mode & 0o077 == 0
    assert before["env"] == {"KEY": "secret"} and "secret" not in kept.read_text()

    restore(controller)
    agent.restart()  # so that it has only its files to go by
    controller.start().wait_ready()
    wait_for(lambda: controller.items("/v1/refused-hosts"))
    assert python(controller, "print(tenure.list_refused_hosts()[0].agent_id)") == "late"
    assert fetch(web.address) == "web"
    if way == "token":
        follow_manual("Readmit refused hosts", tmp_path, HOST="late", TOKEN_FILE=str(token_file),
                      **as_admin(controller))
    else:
        token_file.write_text(client_for(controller, "join").token)
        (agent.state_dir / "secrets/token-late").unlink()
    agent.wait_eligible(controller)
    assert controller.items("/v1/refused-hosts") == []

    wait_for(lambda: [item.get("project") for item in orphans(controller, 2).values()]
             == ["red", "red"])
    found = orphans(controller, 2)["web"]
    # The start is out by no more than the time that the description took to arrive.
    started, began, seen = map(datetime.fromisoformat, [
        found["started_at"], before["started_at"], found["first_seen_at"]])
    assert started - began <= datetime.now(timezone.utc) - seen
    assert python(controller, "print(tenure.adopt(tenure.list_orphans()[0], project='red'))") \
        == "Adoption(applied=1, refused={})"
    follow_manual("Bring the fleet back", tmp_path, "y\n", **as_admin(controller))
    after = wait_serving(red, "web")
    differing = {name for name in {*before, *after} if before.get(name) != after.get(name)}
    assert differing <= {"adopted", "boot_ms", "cause", "lease_gen", "started_at", "updated_at",
                         "created_at"}
    assert after["started_at"] == found["started_at"]
    assert listed(red) == ["web"] and fetch(web.address) == "web" and agent.shims() == shims
    wait_for(lambda: red.sandbox("crashed")["restarts"] == 1)
    assert red.post("/v1/sandboxes", crashed).expect(200)["adopted"]
    assert red.post("/v1/sandboxes", {**crashed, "command": "true"})["code"] == "id_conflict"
    assert red.get("/v1/projects/red")["used"]["sandboxes"] == 2
    assert controller.violations() == {}

    red.patch("/v1/sandboxes/web/lifecycle", {"ttl_seconds": 0.001}).expect()
    assert controller.wait_status("web", "deleted")["end_reason"] == "ttl"
    assert not kept.exists()


@pytest.mark.slow
@pytest.mark.parametrize("older", ["agent", "controller"])
def test_copy_that_the_last_release_started_is_adopted(start_controller, start_agent, dump, restore,
                                                       database, tmp_path, older):
    builds = {"agent": BUILD, "controller": BUILD, older: RELEASE_BUILD}
    token = run(RELEASE_BUILD / "tenure", "token", "create", "--role", "admin", "--database",
                load_dump(database).conninfo).stdout.strip()
    controller = start_controller(**PATIENT, token=token, build=builds["controller"])
    (tmp_path / "token").write_text(client_for(controller, "host", agent_id="mine").token)
    agent = start_agent(controller, "mine", region="mine", token_file=tmp_path / "token",
                        build=builds["agent"])
    dump()
    Sandbox(controller, id="x", region="mine", ttl_seconds=3600, env={"A": "b"})
    shims = agent.shims("x")
    agent.argv[0], controller.argv[0] = BUILD / "tenure-agent", BUILD / "tenured"
    agent.restart()
    wait_for(lambda: list(agent.state_dir.glob("copies/x@*/request")))
    wait_for(lambda: controller.post("/v1/sandboxes/x/exec", {"cmd": "true"}).status == 200)

    restore(controller)
    controller.start().wait_ready()
    wait_for(lambda: any(item["id"] == "x" and "started_at" in item
                         for item in controller.items("/v1/orphans")))
    assert run(RELEASE_BUILD / "tenure", "adopt", "x", env=as_admin(controller)).returncode == 0
    shown = controller.sandbox("x")
    assert (shown["ttl_seconds"], shown["env"]) == (3600, {"A": "b"} if older != "agent" else {})
    assert agent.shims("x") == shims

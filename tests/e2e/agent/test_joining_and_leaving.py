"""A real agent whose token changes, and one that leaves the fleet."""

import signal

import pytest
from harness import free_port, run, wait_for
from harness.fleet import pass_horizon, wait_owner
from harness.sandbox import Sandbox
from harness.tokens import client_for, secure


@pytest.fixture
def fleet(start_controller):
    return secure(start_controller(steady=True, interval="200ms"))


@pytest.fixture
def token_file(tmp_path):
    return tmp_path / "token"


@pytest.fixture
def start_joiner(fleet, start_agent, token_file):
    def start(host_id="a", ephemeral=False, **options):
        token_file.write_text(client_for(fleet, "join", ephemeral=ephemeral).token)
        return start_agent(fleet, host_id, token_file=token_file, **options)
    return start


def revoke_tokens_of(fleet, host_id):
    for token in fleet.items("/v1/tokens"):
        if token.get("agent_id") == host_id:
            fleet.delete(f"/v1/tokens/{token['name']}").expect(204)


def await_contact(fleet):
    before = fleet.host("a")
    wait_for(lambda: all(fleet.host("a")[field] != before[field]
                         for field in ("lease_gen", "heartbeat_at")))


def leave(agent, *flags):
    return run(*agent.argv, "--leave", *flags, timeout=120)


def test_token_file_is_read_again_on_sighup_and_on_401(fleet, start_agent, token_file):
    first, second, third = (client_for(fleet, "host", agent_id="a") for _ in range(3))
    token_file.write_text(first.token)
    agent = start_agent(fleet, token_file=token_file)
    box, term = Sandbox(fleet), fleet.host("a")["term"]

    token_file.write_text("half a token")
    agent.send_signal(signal.SIGHUP)
    agent.wait_log("must hold one token")
    token_file.write_text(second.token)
    agent.send_signal(signal.SIGHUP)
    agent.wait_log("using a new token")

    token_file.write_text(third.token)
    for old in first, second:
        fleet.delete(f"/v1/tokens/{old.token_name}").expect(204)
    wait_for(lambda: agent.log().count("using a new token") == 2)
    await_contact(fleet)
    assert box.out("echo on") == "on\n" and fleet.host("a")["term"] == term
    assert third.token not in agent.log()


@pytest.mark.parametrize("wrong", [{"role": "host", "agent_id": "b"}, {"role": "client"}])
def test_wrong_token_is_named_and_mending_the_file_is_enough(fleet, start_agent, token_file, wrong):
    own = client_for(fleet, "host", agent_id="a").token
    token_file.write_text(own)
    agent = start_agent(fleet, token_file=token_file)
    token_file.write_text(client_for(fleet, **wrong).token)
    agent.send_signal(signal.SIGHUP)
    agent.wait_log("does not speak for host a; put that host's own in .*/token")
    token_file.write_text(own)
    await_contact(fleet)


@pytest.mark.parametrize("restarts", [True, False])
def test_revoked_host_joins_again_once_its_kept_token_is_deleted(fleet, start_joiner, restarts):
    agent = start_joiner()
    box = Sandbox(fleet)
    revoke_tokens_of(fleet, "a")
    agent.wait_log("cannot renew the lease.*revoked")
    assert agent.log().count("joined, and kept") == 1

    if restarts:
        agent.stop()
    (agent.state_dir / "secrets/token-a").unlink()
    if restarts:
        agent.start()
    wait_for(lambda: agent.log().count("joined, and kept") > 1)
    await_contact(fleet)
    assert box.out("echo on") == "on\n"


def test_ephemeral_host_that_was_forgotten_comes_back_by_itself(fleet, start_joiner, database):
    agent = start_joiner(ephemeral=True)
    agent.pause()
    wait_for(lambda: pass_horizon(database) or fleet.get("/v1/agents/a").status == 404)
    agent.resume()
    agent.wait_eligible(fleet)
    assert fleet.host("a")["ephemeral"]


def test_agent_on_a_fresh_disk_waits_for_the_id(fleet, start_joiner, database):
    old = start_joiner()
    new = start_joiner(wait=False)
    new.wait_log("cannot take over a live host")
    old.kill()
    wait_for(lambda: "joined, and kept" in new.log() or pass_horizon(database), every=0.5)
    new.wait_eligible(fleet)
    assert Sandbox(fleet).id in {name for name, _ in new.shims()}


def test_leaving_moves_what_can_move_and_stops_the_rest_only_at_a_deadline(fleet, start_joiner):
    agent = start_joiner()
    Sandbox(fleet, id="moves", on_host_loss="replace")
    stays = Sandbox(fleet, id="stays")
    refused = leave(agent, "--leave-timeout=0s")
    assert refused.returncode == 1
    assert "moves fits on no other host" in refused.stderr and "stays is a keep" in refused.stderr

    start_joiner("b")
    wait_owner(fleet, "moves", "b")
    assert stays.out("echo on") == "on\n"
    done = leave(agent, "--leave-deadline=0s")
    assert done.returncode == 0, done.stderr
    assert agent.wait() == 3 and fleet.status("stays") == "deleted"
    fleet.get("/v1/agents/a").expect(404)
    assert leave(agent).returncode == 0

    assert not fleet.host(agent.start().wait_eligible(fleet).id)["draining"]
    assert fleet.violations() == {}


def test_leaving_needs_no_token_and_names_what_is_in_its_way(steady, start_agent, tmp_path):
    (tmp_path / "conf").write_text("leave-timeout = 5m\n")
    agent = start_agent(steady, config=tmp_path / "conf")
    for flag in "--leave-deadline", "--leave-timeout":
        stray = run(*agent.argv, flag, "1s")
        assert stray.returncode == 2 and f"{flag} needs --leave" in stray.stderr
    lost = leave(agent, "--state-dir", tmp_path / "nowhere")
    assert lost.returncode == 2 and "--state-dir" in lost.stderr
    unheard = leave(agent, f"--controller=http://127.0.0.1:{free_port()}",
                    "--leave-timeout=0s")
    assert unheard.returncode == 1 and "cannot leave" in unheard.stderr and agent.running()
    assert leave(agent).returncode == 0 and agent.wait() == 3
    assert leave(agent).returncode == 0


def test_leaving_that_cannot_work_says_so_and_spares_the_agent(fleet, start_joiner):
    agent = start_joiner()
    fleet.operate("a", "fence")
    fenced = leave(agent)
    assert fenced.returncode == 1 and "tenure unfence" in fenced.stderr and agent.running()

    (agent.state_dir / "secrets/token-a").unlink()
    nameless = leave(agent)
    assert nameless.returncode == 1 and "has no token" in nameless.stderr and agent.running()

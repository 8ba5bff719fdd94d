"""The Python package against a real controller and agent."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import tenure
from harness import free_port, run, wait_for
from tenure import Client, Sandbox


@pytest.fixture
def fleet(steady, start_agent, monkeypatch):
    start_agent(steady)
    monkeypatch.setenv("TENURE_URL", steady.url)
    monkeypatch.delenv("TENURE_TOKEN", raising=False)
    return steady


def test_a_with_block_runs_commands_and_ends_its_sandbox(fleet):
    with Sandbox.create(template="base", ttl_seconds=900) as sandbox:
        result = sandbox.exec("uname -s", timeout_seconds=30)
        assert (result.exit_code, result.stdout.strip()) == (0, "Linux")
        assert [each.id for each in Sandbox.list()] == [sandbox.id]
    fleet.wait_status(sandbox.id, "deleted")
    assert (sandbox.existed, sandbox.ended, sandbox.end_reason) == (False, False, None)
    again = Sandbox.create(id=sandbox.id, template="base", ttl_seconds=900)
    assert (again.existed, again.ended, again.end_reason) == (True, True, "deleted")
    assert again.ended_at
    sandbox.kill()
    assert Sandbox.list() == []
    assert [each.id for each in Sandbox.list(status="deleted")] == [sandbox.id]
    with pytest.raises(tenure.ApiError) as raised:
        sandbox.exec("true")
    assert raised.value.code == "not_running"


def test_exec_gives_exact_output_and_says_how_the_command_ended(fleet):
    sandbox = Sandbox.create(env={"GREETING": "héllo"})
    result = sandbox.exec(r"printf '\377\0'; echo $GREETING >&2; exit 7")
    assert (result.stdout_bytes, result.stdout) == (b"\xff\0", "\ufffd\0")
    assert (result.stderr, result.exit_code) == ("héllo\n", 7)
    assert sandbox.exec(["printf", "%s|", "a b", "$HOME", ""]).stdout == "a b|$HOME||"
    assert sandbox.exec("head -c 2000000 /dev/zero").truncated
    with pytest.raises(tenure.CommandError, match="timed out") as raised:
        sandbox.exec("sleep 600", timeout_seconds=1, check=True)
    assert raised.value.result.exit_code == 137


def test_a_stream_delivers_output_while_the_command_runs(fleet):
    sandbox = Sandbox.create()
    errors = []
    exit_code = sandbox.exec_stream(
        "printf ready; until [ -s reply ]; do sleep 0.05; done; cat reply >&2; exit 4",
        on_stdout=lambda chunk: sandbox.write_file("reply", f"saw {chunk}"),
        on_stderr=errors.append)
    assert (exit_code, "".join(errors)) == (4, "saw ready")


def test_files_keep_their_bytes_and_their_names(fleet):
    sandbox = Sandbox.create()
    for name, content in {"a b+c&d=é#?%41": os.urandom(300_000), "empty": b""}.items():
        sandbox.write_file(name, content)
        assert sandbox.read_file(name) == sandbox.exec(["cat", name]).stdout_bytes == content
    with pytest.raises(tenure.NotFound):
        sandbox.read_file("missing")


def test_logs_lifecycle_and_pause(fleet):
    sandbox = Sandbox.create(command="echo started; exec sleep 600", ttl_seconds=900)
    wait_for(lambda: sandbox.logs() == "started\n")
    assert sandbox.set_ttl(1200).ttl_seconds == sandbox.lifecycle().ttl_seconds == 1200
    assert sandbox.lifecycle().expires_at is not None
    assert 30 < sandbox.extend(30).ttl_seconds < 900
    unlimited = sandbox.set_persistent()
    assert (unlimited.persistent, unlimited.expires_at) == (True, None)
    sandbox.pause()
    assert sandbox.status == Sandbox.get(sandbox.id).status == "paused"
    sandbox.resume()
    assert sandbox.status == "running"


def test_refusals_become_their_own_exceptions(fleet):
    with pytest.raises(tenure.NoEligibleHost) as raised:
        Sandbox.create("absent")
    assert raised.value.body["excluded"]["missing_artifact"] == 1 and not raised.value.retryable
    with pytest.raises(tenure.ApiError, match="memory_mb"):
        Sandbox.create(memory_mb=-1)
    with pytest.raises(tenure.ApiError, match="disk_mb must be"):
        Sandbox.create(disk_mb=0)
    with pytest.raises(tenure.NoEligibleHost, match='declares the feature "teleport"'):
        Sandbox.create(features=("teleport",))
    with pytest.raises(tenure.NotFound):
        Sandbox.get("nothing")


def test_a_token_is_needed_once_one_exists(fleet, database, monkeypatch):
    sandbox = Sandbox.create()
    printed = run("tenure", "token", "create", "--role", "client", "--database", database.conninfo)
    wait_for(lambda: fleet.get("/v1/sandboxes").status == 401)
    with pytest.raises(tenure.AuthError):
        sandbox.refresh()
    monkeypatch.setenv("TENURE_TOKEN", printed.stdout)
    assert Sandbox.list(status="failed") == []


def test_a_create_whose_answer_is_lost_makes_one_sandbox(fleet, start_proxy):
    proxy = start_proxy(fleet.port)
    proxy.blackhole("down")
    client = Client([f"http://127.0.0.1:{free_port()}", proxy.url, fleet.url])
    with ThreadPoolExecutor(1) as pool:
        creating = pool.submit(Sandbox.create, client=client)
        first, = wait_for(lambda: fleet.items("/v1/sandboxes"))
        proxy.cut()
        sandbox = creating.result()
    assert (sandbox.id, sandbox.status) == (first["id"], "running")
    assert len(fleet.items("/v1/sandboxes")) == 1


def test_an_exec_whose_answer_is_lost_runs_once(fleet, start_proxy):
    direct = Sandbox.create()
    proxy = start_proxy(fleet.port)
    proxied = Sandbox.get(direct.id, client=Client([proxy.url, fleet.url]))
    proxy.blackhole("down")

    def cut_once_it_ran():
        wait_for(lambda: direct.exec("test -s runs").exit_code == 0)
        proxy.cut()

    threading.Thread(target=cut_once_it_ran, daemon=True).start()
    with pytest.raises(tenure.OutcomeUnknown):
        proxied.exec("echo ran >> runs")
    assert proxied.read_file("runs") == b"ran\n"


def test_create_passes_on_a_keyword_that_it_does_not_know(fleet):
    with pytest.raises(tenure.ApiError, match='unknown field "memry_mb"; did you mean "memory_mb"'):
        Sandbox.create(memry_mb=64)

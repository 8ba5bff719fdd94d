"""The controller's side of a command: claimed like a status write, and at most once."""

import base64

import pytest
from harness import Host, wait_for
from harness.fleet import expire_lease, in_parallel, join


def encoded(data):
    return base64.b64encode(data).decode()


@pytest.fixture
def host(steady):
    [joined] = join(steady, "a")
    joined.run(steady.place(id="s"))
    return joined


@pytest.fixture
def pending(steady, host, background):
    """An exec that waits for its host: the caller's Future, and the command's route."""
    answer = background(steady.post, "/v1/sandboxes/s/exec", {"cmd": "true"})
    [command] = wait_for(lambda: host.work()["commands"])
    return answer, f"commands/{command['id']}"


def claim(host, route, attempt="first"):
    return host.post(f"{route}/claim", lease_gen=host.lease_gen, attempt=attempt).expect()


def finish(host, route, **result):
    body = {"lease_gen": host.lease_gen, "exit_code": 0, "duration_ms": 1, **result}
    return host.post(f"{route}/result", **body).expect()["applied"]


def test_one_attempt_wins_the_claim_and_may_repeat_it(host, pending):
    answer, route = pending
    outcomes = in_parallel(lambda attempt: claim(host, route, attempt)["applied"], "abcdefgh")
    assert sorted(outcomes) == [False] * 7 + [True]
    assert claim(host, route, "abcdefgh"[outcomes.index(True)])["cmd"] == "true"
    assert host.work()["commands"] == []
    assert finish(host, route, exit_code=3)
    assert answer.result().expect()["exit_code"] == 3


def test_only_the_owner_under_a_live_lease_can_claim(steady, host, pending):
    answer, route = pending
    clone = Host(steady, "a")
    clone.lease_gen = host.lease_gen
    for stranger in (clone, *join(steady, "b")):
        assert not claim(stranger, route)["applied"]
    expire_lease(steady.database, "a")
    assert claim(host, route)["reason"] == "lease_expired"

    assert claim(host.join(), route)["applied"]
    assert not finish(clone, route, lease_gen=host.lease_gen)
    assert finish(host, route)
    answer.result().expect()


def test_output_lands_after_the_lease_has_ended_and_repeats_are_harmless(host, pending):
    answer, route = pending
    claim(host, route)
    host.release()
    for seq, piece in (1, b"caf\xc3"), (1, b"caf\xc3"), (2, b"\xa9 \xff\x00"):
        assert host.post(f"{route}/output", lease_gen=host.lease_gen, seq=seq, stream="stdout",
                         data=encoded(piece))["applied"]
    assert finish(host, route, stdout=encoded(b"!"))
    text = answer.result().expect()["stdout"]
    assert text.startswith("café \ufffd") and text.endswith("!")


def test_any_controller_takes_the_result(host, start_controller, background):
    caller, host.client = host.client, start_controller(steady=True)
    answer = background(caller.post, "/v1/sandboxes/s/exec", {"cmd": "true"})
    [command] = wait_for(lambda: host.work()["commands"])
    route = f"commands/{command['id']}"
    assert claim(host, route)["applied"] and finish(host, route, stdout=encoded(b"far"))
    assert answer.result().expect()["stdout"] == "far"


def test_command_for_a_sandbox_that_ends_is_withdrawn_and_never_runs(steady, host, pending):
    answer, route = pending
    host.report(steady.sandbox("s"), "deleted")
    answer.result().expect(409, "not_running")
    assert not claim(host, route)["applied"]


@pytest.mark.parametrize("code", ["overloaded", "not_claimed", "invalid_token", "novel"])
def test_host_cannot_answer_with_one_of_the_controllers_own_errors(host, pending, code):
    answer, route = pending
    claim(host, route)
    assert finish(host, route, code=code, error="it broke")
    assert answer.result().expect(502, "command_failed")["error"] == "it broke"

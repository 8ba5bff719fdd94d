"""How many connections an agent holds, and that sharing one makes nothing wait."""

import pytest

from harness import wait_for
from harness.certificates import Pair
from harness.recorder import Recorder


@pytest.fixture
def recorder(start_controller, start_agent, processes):
    """Stands between an agent that has joined and its controller."""
    controller = start_controller(steady=True, interval="500ms")
    pair = Pair.issue(processes.directory, "recorder")
    with Recorder(controller.port, pair, lambda request: None) as recorder:
        recorder.controller = controller
        start_agent(controller, url=recorder.url, ca_file=pair.certificate)
        yield recorder


def test_an_agent_is_back_to_two_connections_after_its_writes(recorder):
    def hold_until_there_is_a_third(request):
        if request.route == "status":
            wait_for(lambda: len(recorder.open_connections()) > 2)

    recorder.before_passing = hold_until_there_is_a_third
    recorder.controller.post("/v1/sandboxes", {"command": ["sleep", "600"]}).expect(201)
    wait_for(recorder.is_at_rest, timeout=60)


@pytest.mark.parametrize("hung, other", [("heartbeat", "lease"), ("lease", "heartbeat")])
def test_a_call_that_hangs_on_the_shared_connection_does_not_hold_up_the_other(recorder, hung,
                                                                               other):
    overtaken = []

    def hang_until_overtaken(request):
        earlier = list(recorder.requests)
        if overtaken or request.route != hung or not any(
                each.route == other and each.connection is request.connection for each in earlier):
            return

        def outcome():
            passed = any(each.route == other and each.answered
                         for each in recorder.requests[len(earlier):])
            return "abandoned" if not request.is_awaited() else passed

        if wait_for(outcome) != "abandoned":
            overtaken.append(request)

    recorder.before_passing = hang_until_overtaken
    wait_for(lambda: overtaken, timeout=90)
    wait_for(recorder.is_at_rest, timeout=60)


@pytest.mark.slow
def test_renewals_fall_between_heartbeats(recorder):
    """Left to chance, three in ten would come within 0.15 intervals of a heartbeat."""
    def times(route):
        return [each.came_at for each in list(recorder.requests) if each.route == route]

    wait_for(lambda: len(times("lease")) >= 80, timeout=90)
    near = [at for at in times("lease")[:80]
            if min(abs(at - beat) for beat in times("heartbeat")) < 0.15 * 0.5]
    assert len(near) < 10

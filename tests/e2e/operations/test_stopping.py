"""SIGTERM to a controller or an agent. A grace of an hour outlasts any wait of a test, so a program
that exits under it did not wait for its end."""

import contextlib
import os
import shutil
import signal
import socket

import pytest

from harness import Client, holds_for, wait_for
from harness.agent import arguments_of
from harness.embedded import Embedded
from harness.fleet import join
from harness.load import Load
from harness.sandbox import Sandbox

LONG = {"shutdown_grace": "1h"}
GATED = "touch began; until [ -e go ]; do sleep 0.05; done; echo through"


def work_file(agent, box, name):
    return next(agent.state_dir.glob(f"copies/{box.id}@*")) / "work" / name


def begin_gated(agent, box, background):
    """An exec that is running, and ends once the file `go` exists."""
    running = background(box.post, "exec", cmd=GATED, timeout_seconds=600)
    wait_for(work_file(agent, box, "began").exists)
    return running


def tell_to_stop(controller):
    controller.send_signal(signal.SIGTERM)
    controller.wait_log("msg=stopping")


def test_controller_fails_readiness_and_finishes_what_is_under_way(start_controller, start_agent,
                                                                   background):
    controller = start_controller(steady=True, create_timeout="10m", **LONG)
    agent = start_agent(controller)
    box = Sandbox(controller)
    [slow] = join(controller, "slow", region="slow")
    create = background(controller.post, "/v1/sandboxes", {"id": "awaited", "region": "slow"})
    wait_for(slow.listed)
    running = begin_gated(agent, box, background)
    with contextlib.closing(controller.connect()) as upload, box.stream(GATED) as stream:
        upload.request("PUT", f"{box.path}/fs?path=f", b"x" * 100000, {"Content-Length": "200000"})
        tell_to_stop(controller)

        assert "shutting down" in controller.get("/readyz").expect(503)["error"]
        assert controller.get("/healthz").status == 200
        assert controller.get(box.path).headers["Connection"] == "close"
        assert box.out("echo late") == "late\n"

        upload.send(b"x" * 100000)
        assert upload.getresponse().status == 200
        work_file(agent, box, "go").touch()
        assert list(stream)[-1]["data"]["exit_code"] == 0
    assert running.result(60).expect()["stdout"] == "through\n"
    holds_for(controller.running, 1.2)
    slow.run(slow.work()["sandboxes"][0])
    assert create.result(60).expect(201)["status"] == "running"
    assert controller.wait() == 0


def test_requests_that_only_wait_are_answered_and_delay_no_stop(start_controller):
    controller = start_controller(steady=True, **LONG)
    [host] = join(controller, "a")
    host.run(controller.place(id="s"))
    paths = {
        f"/v1/agents/a/work?holder={host.holder}&after={host.work()['cursor']}&wait=60s": 200,
        f"/v1/endpoints?after={controller.get('/v1/endpoints')['cursor']}&wait=60s": 200,
        "/v1/sandboxes/s/wait?timeout=10m": 202,
    }
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(contextlib.closing(controller.connect())) for _ in paths]
        for connection, path in zip(held, paths):
            connection.request("GET", path)
        events = stack.enter_context(controller.stream("/v1/events"))
        assert controller.stop() == 0
        assert [connection.getresponse().status for connection in held] == list(paths.values())
        assert list(events)


@pytest.mark.parametrize("ends", [True, False])
def test_wait_without_a_timeout_gets_the_grace(start_controller, ends):
    controller = start_controller(steady=True, **LONG)
    [host] = join(controller, "a")
    copy = host.run(controller.place(id="s"))
    with contextlib.closing(controller.connect()) as held:
        held.request("GET", "/v1/sandboxes/s/wait")
        controller.sandbox("s")
        tell_to_stop(controller)
        if ends:
            holds_for(controller.running, 1.2)
            host.report(copy, "deleted")
        else:
            controller.send_signal(signal.SIGTERM)
        assert held.getresponse().status == (200 if ends else 503)
    assert controller.wait() == 0


def test_embedded_database_serves_through_the_grace_of_a_whole_group(processes, start_agent,
                                                                     tmp_path, cleanup, background):
    """The signal goes to the process group, as a terminal's does."""
    cleanup.callback(shutil.rmtree, tmp_path)
    controller = processes.add(Embedded(processes.directory, tmp_path / "data",
                                        env={"TENURE_SHUTDOWN_GRACE": "1h"},
                                        start_new_session=True)).start().wait_ready()
    server = controller.server_pid()
    agent = start_agent(controller)
    box = Sandbox(controller)
    running = begin_gated(agent, box, background)
    os.killpg(controller.pid, signal.SIGINT)
    controller.wait_log("msg=stopping")
    controller.remember("late")
    assert controller.server_pid() == server
    work_file(agent, box, "go").touch()
    assert running.result(60).expect()["stdout"] == "through\n"
    assert controller.wait(120) == 0 and not (tmp_path / "data/tenure-db/postmaster.pid").exists()


def test_create_waits_for_a_restarting_agent_if_no_other_host_will_do(start_controller, background):
    controller = start_controller(steady=True, create_timeout="10m")
    [host] = join(controller, "a")
    host.release()
    create = background(controller.post, "/v1/sandboxes", {"id": "s"})
    holds_for(lambda: not create.done(), 0.3)
    host.lease().expect()
    wait_for(host.listed)
    host.run(host.work()["sandboxes"][0])
    create.result(60).expect(201)


def test_create_that_waits_for_an_agent_is_refused_cleanly_by_a_stop(start_controller, database):
    steady = start_controller(steady=True, shutdown_grace="300ms")
    [host] = join(steady, "a")
    host.release()
    with contextlib.closing(steady.connect()) as create:
        create.request("POST", "/v1/sandboxes", "{}", {"Content-Type": "application/json"})
        steady.schedule().expect(503, "no_eligible_host")
        assert steady.stop() == 0
        assert b"store_unavailable" in create.getresponse().read()
    assert database.value("SELECT count(*) FROM sandboxes") == 0


def test_create_does_not_wait_for_ever_for_an_agent_that_has_stopped(steady, database):
    [host] = join(steady, "a")
    host.release()
    database.execute("UPDATE agent_leases SET expires_at = expires_at - interval '9.5 s'")
    steady.post("/v1/sandboxes", {}).expect(503, "no_eligible_host")


@pytest.mark.slow
def test_no_create_fails_while_the_only_agent_is_restarted(start_controller, start_agent):
    controller = start_controller(steady=True, create_timeout="10m")
    agent = start_agent(controller, **LONG)
    with Load(creator=controller) as load:
        for _ in range(3):
            load.wait_calls()
            agent.restart()
        load.wait_calls()
    assert load.failures == []


@pytest.mark.parametrize("grace", ["1h", "300ms"], ids=["second signal", "end of the grace"])
@pytest.mark.parametrize("which, status", [("controller", 503), ("agent", 502)])
@pytest.mark.slow
def test_call_that_goes_on_too_long_is_cut_and_told(start_controller, start_agent, background,
                                                    grace, which, status):
    controller = start_controller(steady=True, shutdown_grace=grace)
    agent = start_agent(controller, shutdown_grace=grace)
    running = begin_gated(agent, Sandbox(controller), background)
    program = controller if which == "controller" else agent
    program.send_signal(signal.SIGTERM)
    program.wait_log("stopping")
    if grace == "1h":
        program.send_signal(signal.SIGTERM)
    assert program.wait() == 0
    running.result(60).expect(status)
    controller.kill()


def test_agent_finishes_its_commands_and_those_that_come_meanwhile_are_served(
        start_controller, start_agent, background, database):
    controller = start_controller(steady=True, create_timeout="10m")
    agent = start_agent(controller, **LONG)
    box = Sandbox(controller)
    running = begin_gated(agent, box, background)
    agent.send_signal(signal.SIGTERM)
    agent.wait_log("finishing commands")
    late = background(box.out, "echo late")
    wait_for(lambda: late.done() or database.value(
        "SELECT count(*) FROM commands WHERE claim_gen IS NULL"))
    assert not controller.host("a")["fenced"]

    work_file(agent, box, "go").touch()
    assert running.result(60).expect()["stdout"] == "through\n"
    assert agent.wait() == 0 and controller.host("a")["released"]
    agent.start()
    assert late.result(60) == "late\n"


@pytest.mark.slow
def test_agent_in_a_long_grace_runs_commands_and_moves_deadlines_only_while_it_renews(
        start_controller, start_agent, start_proxy):
    controller = start_controller(lease_ttl="3s", stale_after="3s", create_timeout="10m")
    proxy = start_proxy(controller.port)
    controller.argv += ["--advertise-url", controller.url]
    controller.restart()
    agent = start_agent(controller, url=proxy.url, **LONG)
    kept = Sandbox(controller)
    box = Sandbox(controller, command="exec sleep 600", on_host_loss="replace", grace_seconds=1)
    with kept.stream("echo began; exec sleep 600", timeout_seconds=600) as stream:
        next(stream)
        agent.send_signal(signal.SIGTERM)
        agent.wait_log("finishing commands")
        assert kept.out("echo late") == "late\n"  # after 5 s, which is past the first deadline
        wait_for(lambda: not agent.frozen(box.id))
        assert ["sleep", "600"] in map(arguments_of, agent.pids(box.id))
        proxy.cut()
        wait_for(lambda: agent.frozen(box.id))


@pytest.mark.slow
def test_controller_refuses_new_calls_in_the_second_half_but_serves_hosts(start_controller,
                                                                          background):
    controller = start_controller(steady=True, create_timeout="10m", shutdown_grace="40s")
    [host] = join(controller, "a")
    create = background(Client(controller.url, timeout=120).post, "/v1/sandboxes", {})
    wait_for(host.listed)
    tell_to_stop(controller)
    wait_for(lambda: controller.get("/v1/sandboxes").status == 503, timeout=60, every=0.2)
    host.run(host.work()["sandboxes"][0])
    create.result(60).expect(201)
    assert controller.wait() == 0


@pytest.mark.parametrize("which", ["controller", "agent"])
def test_systemd_is_asked_for_more_time_than_the_grace(start_controller, start_agent, cleanup,
                                                       which):
    systemd = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind("")
    systemd.settimeout(30)
    options = {"env": {"NOTIFY_SOCKET": "@" + systemd.getsockname()[1:].decode()}, "wait": False}
    program = (start_controller(**options, **LONG) if which == "controller"
               else start_agent(start_controller(), **options, **LONG))
    wait_for(lambda: b"READY=1" in systemd.recv(4096))
    program.send_signal(signal.SIGTERM)
    told = wait_for(lambda: systemd.recv(4096).partition(b"STOPPING=1\nEXTEND_TIMEOUT_USEC=")[2])
    assert int(told) > 3600e6 and program.wait() == 0


@pytest.mark.slow
def test_no_call_fails_while_controllers_and_an_agent_are_rolled(start_layout):
    """This HAProxy never tries a second controller, so it must notice before the first has gone."""
    layout = start_layout(**LONG)
    agent = layout.add_host("a", **LONG)
    with Load(Sandbox(layout.front)) as load:
        load.wait_calls()
        layout.roll()
        agent.restart()
        load.wait_calls()
    assert load.failures == []

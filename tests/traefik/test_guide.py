"""The guide "Run a service" in docs/services.md, and what else is promised of Traefik."""

import os
import urllib.error

import pytest
from harness import BUILD, run, wait_for
from harness.serving import fetch, listed, own_address, serve
from harness.tokens import client_for, secure
from harness.traefik import Traefik, Visitors, guide


@pytest.fixture
def start_traefik(processes):
    return lambda *arguments, **options: processes.add(
        Traefik(processes.directory, *arguments, **options)).start()


def status(traefik, host):
    try:
        return fetch(traefik.address, host) and 200
    except urllib.error.HTTPError as error:
        return error.code


def test_service_of_the_guide_fails_no_request_through_a_drain_and_an_outage(
        start_controller, start_agent, start_traefik, start_proxy, database):
    def shell(script):
        done = run("/bin/bash", "-ec", script.replace("127.0.0.1:8000", traefik.address),
                   timeout=120, env={"TENURE_URL": controller.url,
                                     "PATH": f"{BUILD}:{os.environ['PATH']}"})
        assert done.returncode == 0, done.stderr
        return done.stdout

    def hosts():
        return {item["owner_agent_id"] for item in controller.get("/v1/endpoints")["items"]}

    proxy = start_proxy(database.cluster.port)
    controller = start_controller(database=database.conninfo_at(proxy.port), steady=True)
    for number in 1, 2, 3:
        start_agent(controller, f"host-{number}", advertise_address=own_address())
    traefik = start_traefik(controller)
    create, _, visit, drain = guide()

    shell(create)
    wait_for(lambda: hosts() == {"host-1", "host-2", "host-3"})
    start_agent(controller, "host-4", advertise_address=own_address())
    wait_for(lambda: {fetch(traefik.address, "web.localhost") for _ in range(6)}
             == {"web-1\n", "web-2\n", "web-3\n"})
    assert shell(visit).splitlines()[-1].startswith("web-")

    with Visitors(traefik.address, "web.localhost") as visitors:
        shell(drain)
        wait_for(lambda: hosts() == {"host-2", "host-3", "host-4"})
        proxy.cut()
        wait_for(lambda: traefik.log().count("503") >= 2)
        visitors.wait_requests(300)
    assert not visitors.failures


def test_each_group_of_a_tokens_project_is_routed_until_its_last_copy_goes(
        steady, start_agent, start_traefik, tmp_path):
    (tmp_path / "token").write_text(client_for(secure(steady), "host", agent_id="a").token)
    start_agent(steady, advertise_address=own_address(), token_file=tmp_path / "token",
                unlist_delay="0s")
    team = client_for(steady, "client", project="team")
    team.sandbox, team.wait_status = steady.sandbox, steady.wait_status
    groups = ["web", "Shop_2.eu-west", "123", "tenure"]
    boxes = [serve(team, id=f"of-{group}", group=group) for group in groups]
    serve(steady, group="other")
    traefik = start_traefik(steady, f"--providers.http.headers.Authorization=Bearer {team.token}",
                            query="&domain=example.test")
    for group in groups:
        assert wait_for(lambda: fetch(traefik.address, f"{group}.example.test")) == f"of-{group}"
    assert status(traefik, "other.example.test") == 404

    for box in boxes:
        box.delete()
    assert listed(team) == []
    wait_for(lambda: status(traefik, "web.example.test") == 404)


def test_named_group_with_no_copy_is_unavailable_and_not_unknown(steady, start_traefik):
    traefik = start_traefik(steady, query="&group=web")
    wait_for(lambda: status(traefik, "web.localhost") == 503)
    assert "ERR" not in traefik.log()

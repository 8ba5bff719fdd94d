"""docs/production.md, from nothing and through every roll and rotation, under load."""

import re
import signal
import ssl

import pytest

from harness import ROOT, Client, free_port, wait_for
from harness.load import Load
from harness.machines import Machines
from harness.sandbox import Sandbox
from harness.tokens import client_for, secure


def halves_of_the_page(port):
    """Its shell examples as they stand, but with addresses on loopback."""
    page = (ROOT / "docs/production.md").read_text()
    page = page.replace("10.0.0.", "127.0.0.").replace(":7420", f":{port}")
    page = re.sub(r" +(user|group) haproxy\n", "", page)  # only root could become that user
    return ["".join(re.findall(r"```sh\n(.*?)```", half, re.S))
            for half in page.split("## Roll and rotate")]


@pytest.mark.slow
def test_page_sets_a_fleet_up_and_rolls_it_with_no_call_failing(processes, database, tmp_path):
    port, machines = free_port(), Machines(processes, tmp_path)
    set_up, roll = halves_of_the_page(port)
    shell = machines.start_script(
        f"{set_up}touch set-up; until [ -e loaded ]; do sleep 0.05; done\n{roll}",
        DATABASE=database.conninfo)
    machines.serve(shell, until=(tmp_path / "set-up").exists)

    admin = Client(f"https://127.0.0.10:{port}", (tmp_path / "admin.token").read_text().strip(),
                   tmp_path / "ca.crt", timeout=120)
    boxes = {}
    wait_for(lambda: len(boxes) == 2 or boxes.update(
        {(box := Sandbox(admin, cpu=0.1, memory_mb=64)).created["owner_agent_id"]: box}))
    first_client = Client(admin.url, (tmp_path / "web.token").read_text().strip(), admin.ca_file)
    pids = {name: service.pid for name, service in machines.services.items()}

    with Load(*boxes.values()) as load:
        (tmp_path / "loaded").touch()
        machines.serve(shell, until=lambda: shell.child.poll() == 0)
        load.wait_calls()
    assert load.failures == []

    assert [name for name in pids if machines.services[name].pid == pids[name]] == ["127.0.0.10"]
    for server in "127.0.0.1", "127.0.0.2", "127.0.0.10":
        renewed = (tmp_path / f"{server}.crt").read_text()
        wait_for(lambda: ssl.get_server_certificate((server, port)) == renewed)
    wait_for(lambda: first_client.get("/v1/sandboxes").status == 401)
    assert admin.get("/v1/audit")["ok"]

    for name in "host-1", "host-2":
        assert machines.services[name].stop() == 0
    for name in "127.0.0.1", "127.0.0.2":  # two signals, so as not to wait for HAProxy
        machines.services[name].send_signal(signal.SIGINT)


def test_command_whose_claim_bore_the_old_token_survives_a_rotation(
        start_controller, start_agent, start_proxy, background, tmp_path):
    controller = secure(start_controller(steady=True, create_timeout="10m"))
    old, new = (client_for(controller, "host", agent_id="a") for _ in range(2))
    proxy, token_file = start_proxy(controller.port), tmp_path / "token"
    token_file.write_text(old.token)
    start_agent(controller, url=proxy.url, token_file=token_file)
    box = Sandbox(controller)

    proxy.hold_back("/claim")
    running = background(box.out, "echo ran")
    assert proxy.trapped.wait(30)
    token_file.write_text(new.token)
    controller.delete(f"/v1/tokens/{old.token_name}").expect(204)
    wait_for(lambda: old.get("/version").status == 401)
    proxy.heal()
    assert running.result(60) == "ran\n"

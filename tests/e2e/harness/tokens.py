"""Tokens, made as an operator makes them."""

from .client import Client
from .process import run
from .waiting import wait_for


def first_token(database):
    made = run("tenure", "token", "create", "--role", "admin", "--database", database.conninfo)
    assert made.returncode == 0, made.stderr
    return made.stdout.strip()


def secure(controller):
    """Turns tokens on, and gives the controller's own client an admin's."""
    controller.token = first_token(controller.database)
    stranger = Client(controller.url, ca_file=controller.ca_file)
    wait_for(lambda: stranger.get("/version").status == 401)
    return controller


def client_for(controller, role, **fields):
    """A client with a new token of this role, whose name is in `token_name`."""
    made = controller.post("/v1/tokens", {"role": role, **fields}).expect(201)
    client = Client(controller.url, made["token"], controller.ca_file)
    client.token_name = made["name"]
    return client

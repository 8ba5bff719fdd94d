"""The end-to-end fixtures, and an agent that has the microvm template."""

import pytest
from e2e.conftest import *  # noqa: F401, F403
from harness import BUILD
from tenure import Client, Sandbox


@pytest.fixture
def host(steady, start_agent):
    return start_agent(steady, templates=BUILD / "templates")


@pytest.fixture
def create(steady, host):
    """create(**request) gives a running guest."""
    return lambda **request: Sandbox.create("microvm", client=Client(steady.url), **request)

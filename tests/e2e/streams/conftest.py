import pytest

from harness.sandbox import Sandbox


@pytest.fixture
def agent(steady, start_agent):
    return start_agent(steady)


@pytest.fixture
def box(steady, agent):
    return Sandbox(steady)

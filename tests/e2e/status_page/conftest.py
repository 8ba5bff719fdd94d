import pytest
from harness.page import Page, start_chromium


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    driver = start_chromium(tmp_path_factory.mktemp("profile"))
    yield driver
    driver.quit()


@pytest.fixture
def page(chromium):
    """A blank browser tab. The test fails if a script throws in it."""
    page = Page(chromium)
    yield page
    chromium.get("about:blank")
    assert page.faults() == []

"""Every tenure, curl and psql line of the manual is run, here or by a test of its page."""

import os
import re

import pytest
from harness import BUILD, PG_BIN, ROOT, run

RUN_ELSEWHERE = {
    "cli.md": "tests/e2e/test_dev.py",
    "backup.md": "tests/e2e/test_restore.py",
    "fencing.md": "tests/e2e/test_fencing.py",
    "install.md": "tests/system/test_vm.py",
}

# One command, with any lines that a backslash or an open quote joins to it.
COMMAND = re.compile(r"""^(?:export \w+=\$\(|build/)?(?:tenure|curl|psql)\s
                         (?:"[^"]*"|'[^']*'|\\\n|[^\n"'])*""", re.M | re.X)


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(), re.S)
    return COMMAND.findall("".join(blocks))


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
         if commands(page) and page.name not in RUN_ELSEWHERE]


def test_pages_that_are_left_out_have_a_test_of_their_own():
    for page, test in RUN_ELSEWHERE.items():
        assert f"docs/{page}" in (ROOT / test).read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_of_the_page_work(page, steady, database, start_agent, live_host, tmp_path):
    # A plain template stands in for the microVM's, which `make test-microvm` runs for real.
    (tmp_path / "microvm.conf").write_text("network = false\n")
    start_agent(steady, "a", templates=tmp_path)
    live_host(steady, "host-7", labels={"rack": "r12"})

    script = "\n".join(commands(page)).replace("http://127.0.0.1:7420", steady.url)
    script = script.replace("build/tenure", "tenure").replace("curl ", "curl --fail-with-body ")
    done = run("/bin/bash", "-exc", script, cwd=ROOT, timeout=120, env={
        "TENURE_URL": steady.url, "TENURE_DATABASE": database.conninfo,
        "PATH": f"{BUILD}:{PG_BIN}:{os.environ['PATH']}"})
    assert done.returncode == 0 and done.stdout, done.stderr + done.stdout

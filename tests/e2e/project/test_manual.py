"""Every tenure, curl and psql line of the manual is run, here or by a test of its page."""

import json
import os
import re

import pytest
from harness import BUILD, PG_BIN, ROOT, run
from harness.fleet import standing
from harness.serving import own_address

RUN_ELSEWHERE = {
    "cli.md": "tests/e2e/clients/test_dev.py",
    "backup.md": "tests/e2e/database/test_restore.py",
    "fencing.md": "tests/e2e/protocol/test_fencing.py",
    "templates.md": "tests/e2e/clients/test_template_import.py",
    "production.md": "tests/e2e/operations/test_production.py",
    "install.md": "tests/system/test_vm.py",
}

# One command, with any lines that a backslash or an open quote joins to it.
COMMAND = re.compile(r"""^(?:export \w+=\$\(|build/|until\s)?(?:tenure|curl|psql)\s
                         (?:"[^"]*"|'[^']*'|\\\n|[^\n"'])*""", re.M | re.X)


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(), re.S)
    return COMMAND.findall("".join(blocks))


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
         if commands(page) and page.name not in RUN_ELSEWHERE]


def test_pages_that_are_left_out_have_a_test_of_their_own():
    for page, test in RUN_ELSEWHERE.items():
        assert f"docs/{page}" in (ROOT / test).read_text()


def shell(script, controller):
    """Runs a page's lines as they stand, but against this controller and this build."""
    script = script.replace("http://127.0.0.1:7420", controller.url)
    script = script.replace("build/tenure", "tenure").replace("curl ", "curl --fail-with-body ")
    script = script.replace("/usr/share/tenure/inspect", "sql/inspect")
    done = run("/bin/bash", "-exc", script, cwd=ROOT, timeout=120, env={
        "TENURE_URL": controller.url, "TENURE_DATABASE": controller.database.conninfo,
        "PATH": f"{BUILD}:{PG_BIN}:{os.environ['PATH']}"})
    assert done.returncode == 0 and done.stdout, done.stderr + done.stdout
    return done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_of_the_page_work(page, steady, start_agent, live_host, tmp_path):
    # A plain template stands in for the microVM's, which `make test-microvm` runs for real.
    (tmp_path / "microvm.conf").write_text("network = false\n")
    start_agent(steady, "a", advertise_address=own_address(), templates=tmp_path)
    live_host(steady, "host-7", labels={"rack": "r12"})
    shell("\n".join(commands(page)), steady)


def test_readme_example_has_the_outcome_that_it_shows(steady, start_agent):
    for name in ("dev-1", "dev-2", "dev-3"):
        start_agent(steady, name)
    section = (ROOT / "README.md").read_text().partition("## The main job")[2]
    script, shown = re.search(r"```sh\n(.*?)```.*?```text\n(.*?)```", section, re.S).groups()

    for _ in range(2):
        lines = shell(script, steady).splitlines()
        _, lease, placed, write = map(json.loads, lines[:4])
        assert (placed["id"], placed["owner_agent_id"]) == ("hello", "my-host")
        assert lease["term"] < placed["lease_gen"]
        assert write == {"applied": False, "reason": "stale_generation", "status": "creating",
                         "fencing_token": placed["fencing_token"]}
        numbers_blanked = re.sub(r"\d{16}", "…", "\n".join(lines[3:]))
        assert numbers_blanked.split() == shown.split()

    assert steady.sandbox("hello") == placed and standing(steady, "my-host") == set()
    candidates = steady.schedule(dry_run=True).expect()["candidates"]
    assert sorted(host["id"] for host in candidates) == ["dev-1", "dev-2", "dev-3"]

    current = script.replace('"lease_gen": 1}', f'"lease_gen": {placed["lease_gen"]}}}')
    lines = shell(current, steady).splitlines()
    assert json.loads(lines[3]) == {"applied": True}
    assert lines[6].split() == ["hello", "|", "my-host", "|", "running"]

"""Flags, variables and config files, as the real daemons read them."""

import re

import pytest

from harness import BUILD, ROOT, Client, run, wait_for

DAEMONS = ["tenured", "tenure-agent"]


def documented_flags(program):
    """{flag: default} from the program's table in the manual."""
    manual = (ROOT / "docs/settings.md").read_text()
    section = re.search(rf"^## {program}\n(.*?)(?=^## |\Z)", manual, re.M | re.S)[1]
    return dict(re.findall(r"^\| `--([a-z-]+)[^`]*` \|([^|]*)\|", section, re.M))


def flags_in_help(program):
    """{flag: its words} from --help."""
    done = run(program, "--help")
    assert done.returncode == 0
    rows = re.findall(r"^  --([a-z-]+)(.*(?:\n {3,}.*)*)", done.stdout, re.M)
    return {name: " ".join(words.split()) for name, words in rows}


@pytest.mark.parametrize("program", DAEMONS)
def test_the_manual_lists_every_flag_with_its_default(program):
    documented, real = documented_flags(program), flags_in_help(program)
    assert set(documented) == set(real) - {"config", "help", "version"}
    for name, words in real.items():
        if default := re.search(r"\(default: (\S+)\)$", words):
            assert documented[name].strip() == f"`{default[1]}`", name


@pytest.mark.parametrize("program, file", [("tenured", "tenured.conf"),
                                           ("tenure-agent", "agent.conf")])
def test_the_installed_config_shows_only_real_keys(program, file):
    keys = re.findall(r"^#?([a-z-]+) =", (ROOT / "deploy/config" / file).read_text(), re.M)
    assert keys and set(keys) <= set(flags_in_help(program))


def test_an_untidy_file_is_obeyed_except_where_a_variable_or_flag_speaks(
        processes, database, tmp_path):
    config = tmp_path / "tenured.conf"
    config.write_bytes((
        "\ufeff; saved on Windows\r\n"
        "[Controller]\r\n"
        f'  Database = "{database.conninfo}"   # ours\r\n'
        "LISTEN=127.0.0.1:0\r\n"
        "Renew_Interval\t=\t2 S\r\n"
        "lease-ttl = '10s'\r\n"
        "stale-after = 10s\r\n"
    ).encode())
    env = {"TENURE_LEASE_TTL": "20s", "TENURE_STALE_AFTER": "20s", "TENURE_NO_SUCH_THING": "1"}
    controller = processes.start(BUILD / "tenured", f"--config={config}", "--stale-after", "0.5m",
                                 env=env)
    client = Client(controller.wait_log(r"msg=listening url=(\S+)")[1])
    wait_for(lambda: client.get("/readyz").status == 200)

    timing = client.get("/v1/fleet")["timing"]
    assert (timing["renew_interval_ms"], timing["lease_ttl_ms"], timing["stale_after_ms"]) == (
        2000, 20000, 30000)


@pytest.mark.parametrize("program, line, words", [
    ("tenured", "lease_tll = 60s", "did you mean lease-ttl?"),
    ("tenured", "lease-ttl = 60", "did you mean 60s?"),
    ("tenured", "databse = postgres://u:hunter2@127.0.0.1/d", "did you mean database?"),
    ("tenure-agent", "controler = http://127.0.0.1:1", "did you mean controller?"),
    ("tenure-agent", "memory-mb = 4GB", "whole number"),
])
def test_a_slip_in_the_file_is_refused_with_its_line(tmp_path, program, line, words):
    config = tmp_path / "slip.conf"
    config.write_text(f"# one\n\n{line}\n")
    done = run(program, "--config", config)
    assert done.returncode == 2
    assert f"{config}:3: " in done.stderr and words in done.stderr
    assert "hunter2" not in done.stderr


@pytest.mark.parametrize("program", DAEMONS)
def test_version_and_misuse_have_their_own_statuses(program):
    assert re.fullmatch(rf"{program} \d+\.\d+\.\d+\n", run(program, "--version").stdout)
    done = run(program, "--no-such-flag=hunter2")
    assert done.returncode == 2 and done.stdout == ""
    assert "--no-such-flag" in done.stderr and "hunter2" not in done.stderr

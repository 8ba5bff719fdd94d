"""The command line's own manners: parsing, help, completion, and controllers that do not answer."""

import json
import re
import shutil
from pathlib import Path

import pytest

from harness import BUILD, ROOT, free_port, run


@pytest.fixture
def nowhere():
    """The environment of a user whose controller is down."""
    return {"TENURE_URL": f"http://127.0.0.1:{free_port()}"}


def listed_commands():
    return re.findall(r"^  ([a-z][a-z-]*) +(.*)$", run("tenure", "help").stdout, re.M)


@pytest.mark.parametrize("arguments, words", [
    ([], "Usage: tenure COMMAND"),
    (["hsots"], 'did you mean "hosts"'),
    (["frobnicate"], "`tenure help` lists them"),
    (["why", "--tempalte", "x"], "did you mean --template"),
    (["why", "--cpu"], "--cpu needs a value"),
    (["why", "--cpu", "--json"], "--cpu needs a value"),
    (["why", "--cpu", "many"], "--cpu needs a number"),
    (["why", "--cpu=-1"], "--cpu needs a number"),
    (["why", "--cpu=nan"], "--cpu needs a number"),
    (["why", "--label", "rack"], "--label needs K=V"),
    (["why", "h1", "--cpu", "1"], "not both"),
    (["drain", "h1", "--deadline", "30"], "with a unit"),
    (["drain", "h1", "--timeout", "30s"], "--timeout needs --wait"),
    (["drain"], "either host ids or --selector"),
    (["fence", "h1", "-l", "rack=1"], "either host ids or --selector"),
    (["fence", "--yes", "--selector", ""], "--selector needs a value"),
    (["fence", "--yes", "--selector", ","], "--selector needs K=V"),
    (["fence", "--yes", "-l", "rack=1", "-l", "rack=2"], "gives rack two values"),
    (["fence", "--yes=no", "h1"], "--yes takes no value"),
    (["forget", "--yes", ""], "is not a host id"),
    (["rm", "ok", "../agents/h1"], "is not a sandbox id"),
    (["orphans", "--stop", "--yes"], "or else give --all"),
    (["adopt", "--all", "vm-1"], "or else give --all"),
    (["brake", "off"], "hold|release|auto"),
    (["extend", "box", "30"], "with a unit"),
    (["run"], "too few arguments"),
    (["run", "--timeout", "2h", "true"], "at most 1h"),
    (["run", "echo", "\udcff"], "not UTF-8"),
    (["run", "-it", "bash"], "for a terminal, give --tty"),
    (["run", "-i", "--json", "cat"], "not both"),
    (["exec", "-iz", "dev", "sh"], "unknown flag -iz"),
    (["exec", "-d", "--timeout", "0s", "dev", "sh"], "above zero"),
    (["exec", "--detach-keys", "ctrl-", "dev", "sh"], "--detach-keys needs keys"),
    (["attach", "dev", "../x"], "is not an exec id"),
    (["logs", "--stream", "out", "dev"], "stdout or stderr"),
    (["logs", "-f", "dev", "1"], "`tenure attach` follows"),
    (["cp", "a", "./b:c"], "one local path and one SANDBOX:PATH"),
    (["cp", "a:", "b:"], "one local path and one SANDBOX:PATH"),
    (["forward", "dev", "80:70000"], "such as 8080:3000"),
    (["forward", "--address", "here", "dev", "0:80"], "needs an IP address"),
    (["host", "a", "b"], "too many arguments"),
    (["status", "--url", "localhost"], "not like http://"),
    (["status", "--ca-file", "/nonexistent"], "cannot read the CA file"),
    (["status", "--token-file", "/nonexistent"], "--token-file"),
    (["psql", "--database", "password='hunter2"], "neither a connection string"),
])
def test_misuse_is_named_before_anything_is_sent(nowhere, arguments, words):
    done = run("tenure", *arguments, env=nowhere)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr and "hunter2" not in done.stderr


@pytest.mark.parametrize("arguments", [
    ["status"], ["run", "true"], ["create"], ["events", "-f"], ["exec", "dev", "true"],
    ["logs", "-f", "dev"], ["cp", "dev:a", "b"], ["forward", "dev", "0:80"]])
def test_a_controller_that_is_down_is_named(nowhere, arguments):
    done = run("tenure", *arguments, env=nowhere)
    assert (done.returncode, done.stdout) == (1, "")
    assert nowhere["TENURE_URL"] in done.stderr and "is it running?" in done.stderr


def test_a_flag_beats_a_variable_which_beats_the_file(tmp_path):
    in_file, in_variable, in_flag = (f"http://127.0.0.1:{free_port()}" for _ in range(3))
    config = tmp_path / "tenure.conf"
    config.write_text(f'\ufeff# mine\r\nURL = "{in_file}"\r\n')
    status = ["tenure", "status", "--config", config]
    assert in_file in run(*status).stderr
    assert in_variable in run(*status, env={"TENURE_URL": in_variable}).stderr
    assert in_flag in run(*status, "--url", in_flag, env={"TENURE_URL": in_variable}).stderr

    config.write_text(f"url = {in_file}\ntoken-fil = x\n")
    done = run(*status)
    assert done.returncode == 2
    assert ":2: unknown key token-fil; did you mean token-file?" in done.stderr


def test_the_manual_lists_the_commands_as_help_does():
    section = (ROOT / "docs" / "cli.md").read_text().split("## Commands")[1].split("##")[0]
    assert re.findall(r"^\| `(.*)` \| (.*) \|$", section, re.M) == listed_commands()


def test_every_command_has_help_and_a_clean_man_page_with_its_flags(tmp_path):
    assert run("tenure", "man", "--dir", tmp_path).returncode == 0
    typeset = run(shutil.which("groff"), "-man", "-ww", "-z", *tmp_path.iterdir())
    assert (typeset.returncode, typeset.stderr) == (0, "")
    for name, summary in listed_commands():
        text = run("tenure", name, "--help").stdout
        page = (tmp_path / f"tenure-{name}.1").read_text().replace("\\-", "-")
        flags = re.findall(r"^  (?:-\w, )?(--[a-z-]+)", text, re.M)
        assert summary in text and "--json" in flags and len(set(flags)) == len(flags)
        assert [flag for flag in flags if flag not in page] == []


COMPLETE = {
    "bash": 'source <("$1" completion bash); COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1));'
            '_tenure "$1"; echo "${COMPREPLY[@]}"',
    "zsh": 'compdef() { :; }; compadd() { echo ${(P)2}; }; source <("$1" completion zsh);'
           'words=("$@"); CURRENT=$#; _tenure',
}


@pytest.mark.parametrize("shell", COMPLETE)
def test_completion_offers_commands_flags_choices_and_ids(steady, shell):
    steady.post("/v1/agents/rack1-a/lease").expect()

    def complete(*words):
        return run(shutil.which(shell), "-c", COMPLETE[shell], shell, BUILD / "tenure", *words,
                   env={"TENURE_URL": steady.url}).stdout.split()

    assert complete("un") == ["undrain", "unfence"]
    assert complete("") == [name for name, _ in listed_commands()]
    assert complete("drain", "--de") == ["--deadline"]
    assert complete("logs", "--stream", "") == ["stdout", "stderr"]
    assert complete("brake", "") == ["hold", "release", "auto"]
    assert complete("create", "--on-host-loss", "r") == ["replace"]
    assert complete("fence", "ra") == complete("ls", "--host", "") == ["rack1-a"]


def doctor(*arguments, env):
    done = run("tenure", "doctor", "--json", *arguments, env=env)
    return done.returncode, {found["check"]: found for found in json.loads(done.stdout)}


def test_doctor_passes_a_good_host(steady, nowhere, tmp_path):
    config = tmp_path / "agent.conf"
    config.write_text(f"controller = {steady.url}\nregion = eu\nstate-dir = {tmp_path}/new/dir\n")
    status, found = doctor("--config", config, env=nowhere)
    assert status == 0, found
    assert {found[name]["result"] for name in ("bubblewrap", "controller", "state-dir")} == {"ok"}
    assert not (tmp_path / "new").exists()


def test_doctor_names_each_fix(steady, nowhere, tmp_path):
    token = tmp_path / "token"
    token.write_text("abc\n")
    token.chmod(0o644)
    status, found = doctor("--controller", f"{steady.url},{nowhere['TENURE_URL']}", "--token-file",
                           token, "--state-dir", token / "dir", env={**nowhere, "PATH": tmp_path})
    assert status == 1
    assert "apt-get install bubblewrap" in found["bubblewrap"]["fix"]
    assert nowhere["TENURE_URL"] in found["controller"]["problem"]
    assert (found["token-file"]["result"], found["state-dir"]["result"]) == ("warn", "FAIL")
    assert all(("fix" in each) == (each["result"] != "ok") for each in found.values())


def test_doctor_refuses_an_old_kernel(nowhere: dict[str, str]) -> None:
    done = run(shutil.which("setarch"), "--uname-2.6", BUILD / "tenure", "doctor", env=nowhere)
    assert re.search(r"kernel +FAIL +this is Linux 2\.6.*run Linux 5\.7 or", done.stdout, re.S)


def test_doctor_knows_apparmors_restriction(nowhere: dict[str, str], tmp_path: Path) -> None:
    def stand_in(name: str, script: str) -> None:
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    def fixes(restricted: int) -> dict[str, str]:
        (tmp_path / "apparmor_restrict_unprivileged_userns").write_text(f"{restricted}\n")
        done = run(shutil.which("bwrap"), "--dev-bind", "/", "/", "--ro-bind", tmp_path,
                   "/proc/sys/kernel", "--setenv", "PATH", tmp_path,
                   BUILD / "tenure", "doctor", "--json", env=nowhere)
        return {found["check"]: found["fix"] for found in json.loads(done.stdout)
                if found["check"] in ("bubblewrap", "apparmor") and "fix" in found}

    stand_in("bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    stand_in("aa-exec", "echo 'no such profile' >&2; exit 1")
    assert list(fixes(restricted=0)) == ["bubblewrap"]
    (check, fix), = fixes(restricted=1).items()
    assert check == "apparmor" and "apparmor_parser -r /etc/apparmor.d/tenure-agent" in fix
    stand_in("aa-exec", '[ "$1 $2 $4" = "-p tenure-agent bwrap" ]')
    assert fixes(restricted=1) == {}


def test_psql_keeps_the_password_out_of_its_arguments(tmp_path):
    psql = tmp_path / "psql"
    psql.write_text('#!/bin/sh\nprintf "%s\\n" "$PGPASSWORD" "$PGUSER" "$PGDATABASE" "$@"\n')
    psql.chmod(0o755)

    def given(**env):
        return run("tenure", "psql", "--", "-c", "select 1", env={
            "PATH": tmp_path, "TENURE_DATABASE": "postgresql://o%27x:hunter2@/fleet",
            **env}).stdout.splitlines()
    assert given() == ["hunter2", "o'x", "fleet", "--dbname", "", "-c", "select 1"]
    # A service file outranks the environment, so there the settings stay arguments.
    assert given(PGSERVICE="other") == [
        "hunter2", "", "", "--dbname", r"user='o\'x' dbname='fleet' ", "-c", "select 1"]


def test_psql_says_that_the_database_of_a_stopped_dev_is_not_running(tmp_path):
    (tmp_path / "db" / "tenure-db").mkdir(mode=0o700, parents=True)
    done = run("tenure", "psql", "--data-dir", tmp_path)
    assert done.returncode == 1
    assert f"the database in {tmp_path}/db is not running" in done.stderr

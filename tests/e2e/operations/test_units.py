"""What `make install` lays down, and what can be known of the units without a running systemd.
`make test-vm` runs them."""

import os
import re
import shutil
import socket
import subprocess

import pytest

from harness import BUILD, ROOT, Client, free_port, run, wait_for

UNITS = ["tenured.service", "tenure-agent.service", "tenure-sandboxes.service",
         "tenure-disks.socket", "tenure-disks@.service"]


def install(*variables):
    """Installs what is built, and never rebuilds it under the other tests."""
    build = os.path.relpath(BUILD, ROOT)
    done = run(shutil.which("make"), "install", f"BUILD={build}", "--old-file=installables",
               *variables, cwd=ROOT, env={"MAKEFLAGS": ""})
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    directory = tmp_path_factory.mktemp("prefix")
    install(f"PREFIX={directory}")
    return directory


def analyze(*arguments, **options):
    return run(shutil.which("systemd-analyze"), *arguments, **options)


def test_systemd_finds_no_fault_in_the_installed_units(prefix):
    units = [prefix / "lib/systemd/system" / unit for unit in UNITS]
    done = analyze("verify", "--recursive-errors=no", "--man=no", *units)
    assert done.returncode == 0 and str(prefix) not in done.stderr, done.stderr
    assert f"={prefix}/bin/tenured --config {prefix}/etc/" in units[0].read_text()


def test_the_controllers_exposure_is_at_most_two(prefix):
    unit = prefix / "lib/systemd/system/tenured.service"
    done = analyze("security", "--offline=true", "--threshold=20", unit)
    assert done.returncode == 0, done.stdout


def test_the_installed_library_is_found_through_pkg_config(prefix):
    done = run(shutil.which("pkg-config"), "--cflags", "--libs", "tenure",
               env={"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"})
    assert {f"-I{prefix}/include", f"-L{prefix}/lib", "-ltenure"} <= set(done.stdout.split())
    assert (prefix / "lib/libtenure.so").exists() and (prefix / "include/tenure/tenure.h").exists()


def test_a_daemons_manual_page_has_its_flags(prefix):
    assert r".B \-\-lease\-ttl DURATION" in (prefix / "share/man/man8/tenured.8").read_text()


def test_the_runbooks_queries_are_installed_and_packaged_where_it_says(prefix):
    named = re.findall(r"-f /usr/(\S+)", (ROOT / "docs/runbook.md").read_text())
    packaged = (ROOT / "deploy/debian/tenure.install").read_text().split()
    assert named
    for path in named:
        assert (prefix / path).is_file() and f"usr/{os.path.dirname(path)}" in packaged


def test_installing_again_keeps_an_edited_config(prefix):
    config = prefix / "etc/tenure/agent.conf"
    config.write_text("region = mine\n")
    install(f"PREFIX={prefix}")
    assert config.read_text() == "region = mine\n"


def test_destdir_stages_the_files_and_appears_in_none(tmp_path):
    stage = tmp_path / "a stage"
    install(f"DESTDIR={stage}", "PREFIX=/usr")
    assert sorted(os.listdir(stage)) == ["etc", "usr"]
    for program in ["bin/tenured", "bin/tenure-agent", "bin/tenure", "libexec/tenure/tenure-shim",
                    "libexec/tenure/tenure-helper", "libexec/tenure/tenure-ports"]:
        assert os.access(stage / "usr" / program, os.X_OK)
    assert subprocess.run(["grep", "-rlF", stage, stage]).returncode == 1


def test_readiness_and_the_watchdog_do_not_wait_for_the_database(processes, cleanup):
    systemd = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind("")
    systemd.settimeout(30)
    listen = f"127.0.0.1:{free_port()}"
    processes.start(
        BUILD / "tenured", "--listen", listen, "--database", f"host=127.0.0.1 port={free_port()}",
        env={"NOTIFY_SOCKET": "@" + systemd.getsockname()[1:].decode(), "WATCHDOG_USEC": 200000})

    wait_for(lambda: b"READY=1" in systemd.recv(4096))
    assert Client(f"http://{listen}").get("/healthz").status == 200
    for _ in range(3):
        wait_for(lambda: b"WATCHDOG=1" in systemd.recv(4096))

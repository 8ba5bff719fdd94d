"""A newcomer's first hour, on a Debian root that has only make. It clones what is committed."""

import os
import shlex
import shutil
import subprocess

import pytest

from harness import BUILD, ROOT, free_port

pytestmark = pytest.mark.timeout(3600)

# More options for the pytest inside the root, such as "-k embedded" for a shorter run.
SUBSET = os.environ.get("FRESH_PYTEST_FLAGS", "")

BECOME_A_SUDO_USER = """
apt-get -qq update
apt-get -qq install sudo
useradd --create-home newcomer
echo 'newcomer ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/newcomer
"""

# Job control gives make a process group, which Ctrl-C at a terminal would signal whole.
MAKE_RUN = """
set -m
make run > run.log 2>&1 &
trap 'cat run.log' EXIT
until grep -q 'Ctrl-C stops it' run.log; do kill -0 $!; sleep 1; done
{}
kill -INT -- -$!
wait $! || true
! grep -lxE 'postgres|tenure.*|bwrap' /proc/[0-9]*/comm || exit 1
"""


class Root:
    def __init__(self, path):
        self.path = path
        self.user, self.directory = "root", "/"
        self.listen = f"127.0.0.1:{free_port()}"
        path.mkdir()
        subprocess.run(["tar", "-C", path, "-xf", BUILD / "system/root.tar"], check=True)
        # npm trusts what this machine does, which may reach its registry through a proxy.
        shutil.copy("/etc/ssl/certs/ca-certificates.crt", path / "etc/authorities.crt")

    def attempt(self, script):
        exports = (f"export TENURE_LISTEN={self.listen} TENURE_URL=http://{self.listen} "
                   "NODE_EXTRA_CA_CERTS=/etc/authorities.crt")
        return subprocess.run(
            [ROOT / "tests/system/enter.sh", self.path, "runuser", "-l", self.user, "-c",
             f"set -e; cd {self.directory}; {exports}\n{script}", "-s", "/bin/bash"],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def sh(self, script):
        done = self.attempt(script)
        assert done.returncode == 0, done.stdout[-20000:]
        return done.stdout

    def clone_as(self, user):
        if user != "root":
            self.sh(BECOME_A_SUDO_USER)
        directory = "/root/tenure" if user == "root" else f"/home/{user}/tenure"
        subprocess.run(["git", "clone", "-q", f"file://{ROOT}", f"{self.path}{directory}"],
                       check=True)
        self.sh(f"chown -R {user}: {directory}")
        self.user, self.directory = user, directory


@pytest.fixture
def root(tmp_path):
    yield Root(tmp_path / "root")
    shutil.rmtree(tmp_path / "root")


@pytest.mark.parametrize("user", ["root", "newcomer"])
def test_make_run_goes_from_a_clone_to_a_sandbox_and_keeps_its_data(root, user):
    root.clone_as(user)
    packages = root.sh("dpkg-query -W")
    plain = root.attempt("make")
    assert plain.returncode != 0 and "libpq-dev" in plain.stdout
    assert root.sh("dpkg-query -W") == packages

    first = root.sh(MAKE_RUN.format("""
        build/tenure run -- uname -a | grep ^Linux
        apt-get -s upgrade | grep '^0 upgraded'
        grep -e -security /etc/apt/sources.list
        curl -fsS -X PUT $TENURE_URL/v1/templates/kept -d '{"cpu": 1, "memory_mb": 64}'"""))
    assert "Installing missing Debian packages" in first
    second = root.sh(MAKE_RUN.format("curl -fsS $TENURE_URL/v1/templates | grep kept"))
    assert "Installing" not in second


@pytest.mark.parametrize("user", ["root", "newcomer"])
def test_make_test_sets_itself_up_and_passes(root, user):
    root.clone_as(user)
    assert " passed" in root.sh(f"PYTEST_ADDOPTS={shlex.quote(SUBSET)} make test")


def test_the_packages_bring_what_they_need_and_the_agent_needs_no_postgresql(root):
    shutil.copytree(BUILD / "deb", root.path / "debs", ignore=shutil.ignore_patterns("source"))
    install = "DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends"
    root.sh(f"apt-get -qq update; {install} /debs/tenure-agent_*.deb; tenure-agent --version")
    assert root.attempt("dpkg-query -W | grep -E '^(postgresql|libpq)'").stdout == ""

    root.sh(f"""
        {install} /debs/tenure_*.deb /debs/tenure-controller_*.deb
        tenure dev --data-dir /srv/data > dev.log 2>&1 &
        trap 'cat dev.log' EXIT
        until grep -q 'Ctrl-C stops it' dev.log; do kill -0 $!; sleep 1; done
        tenure run -- uname -s | grep -x Linux""")

    root.sh(f"""
        {install} /debs/libtenure0_*.deb /debs/libtenure-dev_*.deb gcc libc6-dev pkgconf
        echo 'int main(void) {{ return tenure_may_act == 0; }}' > main.c
        gcc -include tenure/tenure.h main.c $(pkg-config --cflags --libs tenure)
        ./a.out""")

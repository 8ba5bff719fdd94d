"""The release's packages, upgraded to today's under a real systemd. See docs/upgrading.md."""

import pytest

from guest import Guest
from harness import BUILD, ROOT
from harness.release import CREATES, RELEASE_BUILD
from test_vm import AS_ADMIN, JOIN, SANDBOXES, execute, until, unit

pytestmark = pytest.mark.timeout(1800)

# The release cannot make its schema on today's PostgreSQL, so its database comes from the dump. Its
# first start makes the cluster, and leaves it empty.
INSTALL_RELEASE = """
printf '#!/bin/sh\\nexit 101\\n' | install -m 755 /dev/stdin /usr/sbin/policy-rc.d
dpkg -i /mnt/tenure_0.1.0*.deb /mnt/tenure-controller_0.1.0*.deb /mnt/tenure-agent_0.1.0*.deb
rm /usr/sbin/policy-rc.d
install -d -o tenure -g tenure -m 700 /var/lib/tenured
runuser -u tenure -- tenured --data-dir /var/lib/tenured --listen 127.0.0.1:0 >/root/log 2>&1 &
until grep -q 'uses its row type' /root/log; do sleep 1; done
pkill -STOP -x tenured
tenure psql -- --quiet -v ON_ERROR_STOP=1 --single-transaction -f /mnt/database.sql
tenure token create --role admin > /etc/tenure/admin.token
pkill -TERM -x tenured; pkill -CONT -x tenured; kill -CONT $!; wait
systemctl daemon-reload
systemctl start tenured
"""
UPGRADE = """
dpkg --force-confold -i $(ls /mnt/*.deb | grep -E '/tenure(-controller|-agent)?_' | grep -vF _0.1.0)
"""


@pytest.fixture
def guest(tmp_path):
    machine = Guest(tmp_path, [*RELEASE_BUILD.glob("deb/*.deb"), *BUILD.glob("deb/*.deb"),
                               ROOT / "tests/release/database.sql"])
    try:
        machine.wait_booted()
        yield machine
        print(machine.sh("journalctl --no-pager -n 60 -u 'tenure*'"))
    finally:
        machine.kill()


def wait_joined(guest):
    until(lambda: guest.succeeds("curl -sf http://127.0.0.1:7420/readyz"))
    until(lambda: guest.api("/v1/explain", {"region": "here", "memory_mb": 64})["eligible"])


def test_sandboxes_and_data_outlive_an_upgrade_of_the_packages(guest):
    guest.sh(INSTALL_RELEASE)
    until(lambda: guest.succeeds("curl -sf http://127.0.0.1:7420/readyz"))
    # With room for the dump's sandboxes too, which may move here.
    guest.sh(AS_ADMIN + "printf 'region = here\\ncpu = 64\\nmemory-mb = 65536\\n' "
             ">> /etc/tenure/agent.conf" + JOIN)
    wait_joined(guest)
    assert guest.api("/version") == {"version": "0.1.0"}
    request = {"id": "old", "region": "here", "memory_mb": 64, "command": ["sleep", "86400"]}
    created = guest.api("/v1/sandboxes", request)
    processes = f"find {SANDBOXES}/old@* -name cgroup.procs | xargs sort -n"
    before, agent = guest.sh(processes), unit(guest, "tenure-agent", "MainPID")

    guest.sh(UPGRADE)
    until(lambda: unit(guest, "tenure-agent", "MainPID") not in (agent, "0"))
    wait_joined(guest)
    assert guest.api("/version")["version"] != "0.1.0"
    assert "0.1.0" not in guest.sh("tenure-agent --version")
    assert before and guest.sh(processes) == before
    assert execute(guest, "old", "echo alive")["stdout"] == "alive\n"
    assert guest.api("/v1/sandboxes", request)["fencing_token"] == created["fencing_token"]
    assert guest.api("/v1/schedule", CREATES[-1])["metadata"] == CREATES[-1]["metadata"]
    assert execute(guest, guest.api("/v1/sandboxes", {"region": "here", "memory_mb": 64})["id"],
                   "echo new")["stdout"] == "new\n"

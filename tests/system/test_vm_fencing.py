"""Power fencing from the packaged controller, under its unit's hardening."""

import shlex

import pytest

from guest import Guest
from harness import BUILD, wait_for
from harness.bmc import PASSWORD, USER, bmc_argv, bmc_files

pytestmark = pytest.mark.timeout(1800)

# The steps of docs/services.md, with short timers.
SET_UP = f"""
install -m 640 -g tenure /dev/stdin /etc/tenure/fence.options <<END
username = {USER}
lanplus = 1
cipher = 3
ipmitool_path = /usr/libexec/tenure/ipmitool-env
IPMI_PASSWORD = {PASSWORD}
END
cat >> /etc/tenure/tenured.conf <<END
fence-command = /usr/sbin/fence_ipmilan
fence-options = /etc/tenure/fence.options
fence-timeout = 5m
renew-interval = 5s
END
systemctl restart tenured
"""


def test_fence_ipmilan_works_under_the_unit(tmp_path, request):
    guest = Guest(tmp_path, (BUILD / "deb").glob("*.deb"))
    request.addfinalizer(guest.kill)
    guest.wait_booted()
    guest.sh("dpkg -i /mnt/tenure_*.deb /mnt/tenure-controller_*.deb; mkdir /run/bmc")
    for name, text in bmc_files("/run/bmc", 9623).items():
        guest.sh(f"printf %s {shlex.quote(text)} > /run/bmc/{name}")
    guest.sh(f"ln -s ordered /run/bmc/off; systemd-run {shlex.join(bmc_argv('/run/bmc'))}")
    guest.sh(SET_UP)
    wait_for(lambda: guest.succeeds("curl -sf http://127.0.0.1:7420/readyz"), timeout=300, every=1)

    # A host that claims one sandbox, and is never heard from again.
    def claim():
        generation = api("/v1/agents/lost/lease", {})["lease_gen"]
        api("/v1/agents/lost/heartbeat",
            {"cpu_total": 1, "memory_mb_total": 512, "features": ["replace_when"]})
        token = api("/v1/schedule", {"id": "web", "on_host_loss": "replace", "grace_seconds": 0,
                                     "replace_when": "confirmed"})["fencing_token"]
        return api("/v1/agents/lost/sandboxes/web/status", {
            "status": "running", "lease_gen": max(token, generation), "fencing_token": token
        })["applied"]

    def api(*call):
        """Under emulation a statement can miss its deadline, and wait_for then tries again."""
        try:
            return guest.api(*call)
        except AssertionError as refusal:
            raise OSError(refusal) from None

    wait_for(claim, timeout=300, every=1)
    target = {"ip": "127.0.0.1", "ipport": 9623}
    wait_for(lambda: api("/v1/agents/lost/fence-target", target, "PUT"), timeout=300, every=1)

    def outcome():
        host = api("/v1/agents/lost")
        return host["confirmed_dead"] or host["power_fence"].get("failure")

    assert wait_for(outcome, timeout=600, every=3) is True
    assert guest.succeeds("test -e /run/bmc/ordered")
    # The guest agent logs the commands by which this test wrote the password.
    journal = guest.sh("journalctl --no-pager -u tenured")
    assert "host switched off" in journal and PASSWORD not in journal

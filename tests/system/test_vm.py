"""The Debian packages under a real systemd. One machine serves every test, in this order."""

import pytest

from guest import Guest
from harness import BUILD, wait_for

pytestmark = pytest.mark.timeout(1800)

SANDBOXES = "/sys/fs/cgroup/tenure.slice/tenure-sandboxes.service"
INSTALL = "dpkg -i /mnt/tenure_*.deb /mnt/tenure-controller_*.deb /mnt/tenure-agent_*.deb"
AS_ADMIN = "export TENURE_TOKEN=$(cat /etc/tenure/admin.token)\n"

# The steps of docs/install.md.
JOIN = """
tenure token create --role host --agent guest |
    install -m 640 -g tenure-agent /dev/stdin /etc/tenure/agent.token
echo 'token-file = /etc/tenure/agent.token' >> /etc/tenure/agent.conf
systemctl enable --now tenure-agent
"""


def until(condition):
    return wait_for(condition, timeout=300, every=1)


def wait_eligible(guest):
    until(lambda: guest.succeeds("curl -sf http://127.0.0.1:7420/readyz"))
    until(lambda: guest.api("/v1/fleet")["hosts"]["eligible"] == 1)


def unit(guest, name, field):
    return guest.sh(f"systemctl show --value -p {field} {name}")


def execute(guest, sandbox, command):
    return guest.api(f"/v1/sandboxes/{sandbox}/exec", {"cmd": command, "timeout_seconds": 200})


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    guest = Guest(tmp_path_factory.mktemp("vm"), (BUILD / "deb").glob("*.deb"))
    try:
        guest.wait_booted()
        guest.sh(INSTALL)
        yield guest
    finally:
        guest.kill()


@pytest.fixture(scope="module")
def joined(machine):
    machine.sh(AS_ADMIN + JOIN)
    wait_eligible(machine)


@pytest.fixture
def guest(machine):
    """Pytest shows the journal if the test fails."""
    yield machine
    print(machine.sh("journalctl --no-pager -n 60 -u 'tenure*'"))


@pytest.fixture
def create(guest, joined):
    made = []

    def create_sandbox(**request):
        made.append(guest.api("/v1/sandboxes", {"cpu": 0.5, "memory_mb": 64, **request})["id"])
        return made[-1]

    yield create_sandbox
    for sandbox in made:
        guest.api(f"/v1/sandboxes/{sandbox}", method="DELETE")


def test_the_installed_controller_runs_unprivileged_behind_its_admin_token(guest):
    assert unit(guest, "tenured", "ActiveState") == "active"
    assert set(guest.sh("ps -o user= -C tenured,postgres").split()) == {"tenure"}
    assert guest.sh("stat -c '%U %a' /etc/tenure/admin.token") == "root 600"
    until(lambda: guest.succeeds("curl -si 127.0.0.1:7420/v1/fleet | grep '^HTTP/1.1 401'"))
    assert guest.api("/v1/agents")["items"] == []
    assert not guest.succeeds("journalctl | grep -Ff /etc/tenure/admin.token")
    guest.sh("systemd-analyze security --threshold=20 tenured")


def test_the_agent_waits_to_be_configured(guest):
    assert unit(guest, "tenure-agent", "ActiveState") == "inactive"


def test_root_reaches_the_embedded_database(guest):
    assert guest.sh("tenure psql -- -Atc 'SELECT current_user'") == "tenure"


def test_a_command_runs_in_a_sandbox_that_cannot_read_the_hosts_token(guest, joined):
    assert guest.sh(AS_ADMIN + "tenure run -- uname -s") == "Linux"
    status, output = guest.attempt(AS_ADMIN + "tenure run -- cat /etc/tenure/agent.token")
    assert status == 1 and "No such file" in output


def test_memory_is_limited_and_only_the_glutton_suffers(guest, create):
    agent = unit(guest, "tenure-agent", "MainPID")
    neighbour = create()
    glutton = create(command="until [ -e go ]; do sleep 1; done; tail /dev/zero")
    assert guest.sh(f"cat {SANDBOXES}/{glutton}@*/memory.max") == str(64 << 20)
    guest.attempt(AS_ADMIN + f"tenure exec {glutton} -- touch go")
    until(lambda: guest.api(f"/v1/sandboxes/{glutton}")["status"] == "failed")
    assert guest.api(f"/v1/sandboxes/{glutton}")["exit_code"] == 137
    assert execute(guest, neighbour, "echo alive")["stdout"] == "alive\n"
    assert unit(guest, "tenure-agent", "MainPID") == agent


def test_cpu_is_throttled_at_the_sandboxs_share(guest, create):
    sandbox = create(cpu=0.25, command="while :; do :; done")
    quota, period = guest.sh(f"cat {SANDBOXES}/{sandbox}@*/cpu.max").split()
    assert int(quota) / int(period) == 0.25
    until(lambda: guest.succeeds(f"grep '^nr_throttled [1-9].' {SANDBOXES}/{sandbox}@*/cpu.stat"))


@pytest.mark.parametrize("upheaval", [
    "systemctl restart tenure-agent",
    "systemctl stop tenure-agent; systemctl start tenure-agent",
    "systemctl kill --signal=KILL tenure-agent",
    "systemctl daemon-reexec; ! systemctl restart tenure-sandboxes; systemctl restart tenure-agent",
    INSTALL,
    f"dpkg -r tenure-agent; {INSTALL}",
], ids=["restart", "stop", "kill", "reexec", "upgrade", "reinstall"])
def test_a_sandbox_outlives_the_agents_unit(guest, create, upheaval):
    sandbox = create(command=["sleep", "86400"])
    processes = f"find {SANDBOXES}/{sandbox}@* -name cgroup.procs | xargs sort -n"
    before, agent = guest.sh(processes), unit(guest, "tenure-agent", "MainPID")
    assert before

    guest.sh(upheaval)
    until(lambda: unit(guest, "tenure-agent", "MainPID") not in (agent, "0"))
    wait_eligible(guest)
    assert guest.sh(processes) == before
    assert execute(guest, sandbox, "echo alive")["stdout"] == "alive\n"
    assert guest.sh(f"cat {SANDBOXES}/{sandbox}@*/memory.max") == str(64 << 20)


def test_the_watchdog_replaces_a_hung_controller_with_the_same_data_and_token(guest, joined):
    hung, token = unit(guest, "tenured", "MainPID"), guest.sh("cat /etc/tenure/admin.token")
    assert unit(guest, "tenured", "NRestarts") == "0"
    guest.sh(f"kill -STOP {hung}")
    until(lambda: unit(guest, "tenured", "MainPID") not in (hung, "0"))
    wait_eligible(guest)
    assert guest.sh("cat /etc/tenure/admin.token") == token


def test_everything_comes_back_after_a_reboot(guest, create):
    sandbox = create(grace_seconds=1)
    guest.reboot()
    wait_eligible(guest)
    until(lambda: guest.api(f"/v1/sandboxes/{sandbox}")["status"] != "running")
    assert execute(guest, create(), "echo alive")["stdout"] == "alive\n"


def test_removing_or_purging_the_controller_keeps_the_data(guest):
    guest.api("/v1/templates/kept", {"cpu": 1, "memory_mb": 64}, method="PUT")
    guest.sh("dpkg --remove tenure-controller")
    assert not guest.succeeds("pgrep -u tenure")
    guest.sh(f"""cp /etc/tenure/admin.token /root
                 dpkg --purge tenure-controller
                 test ! -e /etc/tenure/admin.token
                 {INSTALL}
                 cp /root/admin.token /etc/tenure""")
    assert [template["name"] for template in guest.api("/v1/templates")["items"]] == ["kept"]

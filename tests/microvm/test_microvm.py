"""Guests of the microvm template, through a real controller and agent."""

import hashlib
import os
import random
import re
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tenure
from harness import BUILD, holds_for, run, wait_for
from harness.fleet import BRISK
from harness.images import give
from harness.island import HOST, PORT, PRIVATE, PUBLIC, Island
from harness.sandbox import Sandbox, write_templates
from harness.serving import fetch, own_address, refuses, serve
from harness.websocket import Socket, open_exec

COUNTER = "n=0; while :; do n=$((n + 1)); echo $n > next; mv next count; echo $n; sleep 0.05; done"
SPINNER = "while :; do :; done"
RNDADDENTROPY = 0x40085203


def qemu_pids(sandbox):
    """Found by the sandbox's id, which is unique to this test, in their environment."""
    pids = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if ((process / "comm").read_text().startswith("qemu-system")
                    and sandbox.id.encode() in (process / "environ").read_bytes()):
                pids.append(int(process.name))
        except OSError:
            continue
    return pids


def qemu_pid(sandbox):
    pid, = qemu_pids(sandbox)
    return pid


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def stands_still(pid):
    before = cpu_seconds(pid)
    time.sleep(1)
    return cpu_seconds(pid) - before <= 0.02


def output(sandbox, line):
    return sandbox.exec(line, check=True).stdout.strip()


def assert_clock_is_right(sandbox):
    before = time.time()
    guest = int(output(sandbox, "date +%s"))
    assert before - 3 < guest <= time.time() + 1


def seeds_taken(sandbox):
    """The seeds that the guest's kernel was given and reseeded from before it ran any program.

    A reseed counts only in the guest's first process: in any other it is the kernel's own.
    """
    trace = output(sandbox, "cat /tracing/trace")
    seeds, offered = [], None
    for pid, event, rest in re.findall(r"-(\d+) +\[\d+\].*?: (\w+): (.*)", trace):
        if event == "ioctl" and f"request={RNDADDENTROPY:#x} " in rest:
            offered = rest.partition("seed=")[2]
        elif event == "reseed" and pid == "1" and offered:
            seeds.append(offered)
            offered = None
        elif event == "sched_process_exec":
            offered = None
    return seeds


def test_exec_gives_both_streams_and_the_exit_code_from_another_kernel(create):
    guest = create()
    result = guest.exec(r"printf 'out\0\377'; echo err >&2; exit 42")
    assert (result.stdout_bytes, result.stderr, result.exit_code) == (b"out\0\xff", "err\n", 42)
    assert output(guest, "uname -r").endswith("-cloud-amd64")
    assert output(guest, "cat /proc/1/comm") == "microvm-guest"
    assert output(guest, "ip route; ip -o link | grep ,UP | cut -d: -f2") == "lo"
    assert guest.exec("kill -TERM $$").exit_code == 128 + signal.SIGTERM
    assert guest.exec("no-such-program").exit_code == 127
    assert output(guest, "cat; pwd") == "/work"


def test_the_command_line_runs_a_program_in_a_guest(steady, host):
    done = run("tenure", "run", "--template", "microvm", "--", "sh", "-c", "hostname; exit 5",
               env={"TENURE_URL": steady.url})
    assert (done.returncode, done.stdout) == (5, "microvm\n")


def test_each_guest_has_its_own_clock_random_state_token_and_files(create):
    guests = [create() for _ in range(3)]
    for source in ("head -c 16 /dev/urandom | od -x", "cat /proc/sys/kernel/random/boot_id"):
        assert len({output(guest, source) for guest in guests}) == len(guests)
    for guest in guests:
        assert_clock_is_right(guest)
        assert output(guest, "echo $TENURE_SANDBOX_ID $TENURE_FENCING_TOKEN") == (
            f"{guest.id} {guest.info['fencing_token']}")
        assert output(guest, "ls; touch mine") == ""
    assert len({guest.info["fencing_token"] for guest in guests}) == len(guests)


def test_each_start_and_thaw_reseeds_the_kernel_from_a_seed_of_its_own(steady, start_agent,
                                                                       traced_templates):
    """Guests' random bytes can differ with no reseed, since a kernel also seeds itself from its own
    timing. So this looks at what each kernel did, and not at what came out of it."""
    start_agent(steady, templates=traced_templates)
    guests = [tenure.Sandbox.create("microvm", client=tenure.Client(steady.url)) for _ in range(2)]
    first, second = map(seeds_taken, guests)
    assert len(first) == len(second) == 2, "one when the snapshot was made, and one at the start"
    assert first[0] == second[0]
    guests[0].pause()
    guests[0].resume()
    *earlier, at_thaw = seeds_taken(guests[0])
    assert earlier == first
    assert len({first[0], first[1], second[1], at_thaw}) == 4


def test_memory_loads_on_demand_and_the_snapshot_is_never_written(create):
    def digests():
        return [hashlib.sha256(memory.read_bytes()).digest()
                for memory in sorted(BUILD.glob("templates/microvm/*/memory"))]

    before = digests()
    guest = create()
    mapping = Path(f"/proc/{qemu_pid(guest)}/smaps").read_text().partition("/memory\n")[2]
    size_kb, resident_kb = (int(mapping.partition(field)[2].split()[0])
                            for field in ("Size:", "Rss:"))
    assert 0 < resident_kb < size_kb / 2
    output(guest, "head -c 8000000 /dev/urandom > filler")
    assert before and digests() == before


def test_variables_and_long_commands_arrive_as_they_were_given(create):
    env = {"QUOTES": "it's \"$(id)\" `id` \\\n# no comment\nexport X='y'", "EMPTY": "",
           "LONG": "é" * 20_000}
    guest = create(env=env, command=["sh", "-c", 'printf %s "$QUOTES"; exec sleep 600'])
    wait_for(lambda: guest.logs() == env["QUOTES"])
    assert guest.exec('printf %s "$QUOTES${EMPTY-unset}$LONG"').stdout == "".join(env.values())
    assert output(guest, f"echo {'x' * 50_000} | wc -c") == "50001"
    assert "MICROVM" not in output(guest, "env")


def test_files_keep_their_bytes(create):
    guest = create()
    for size in (0, 1, 32768, 32769, 2 << 20):
        content = random.Random(size).randbytes(size)
        guest.write_file("a file", content)
        assert output(guest, "md5sum < 'a file'").split()[0] == hashlib.md5(content).hexdigest()
        assert guest.read_file("a file") == content
    with pytest.raises(tenure.NotFound):
        guest.read_file("missing")


def test_commands_run_at_the_same_time_without_mixing(create):
    guest = create()

    def meet(number):
        return output(guest, f"touch {number}; until set -- *; [ $# = 8 ]; do sleep 0.2; done; "
                             f"yes {number} | head -n 50000")

    with ThreadPoolExecutor(8) as pool:
        for number, text in enumerate(pool.map(meet, range(8))):
            assert text.split() == [str(number)] * 50000


def test_a_timeout_kills_the_command_in_the_guest(create):
    guest = create()
    output(guest, "(sleep 1; echo still here; touch survived; exec sleep 700) &")
    wait_for(lambda: guest.exec("test -e survived").exit_code == 0)
    result = guest.exec("echo before; sleep 600 & sleep 600", timeout_seconds=3)
    assert (result.timed_out, result.exit_code, result.stdout) == (True, 137, "before\n")
    wait_for(lambda: "sleep 600" not in output(guest, "ps -o args"))
    assert "sleep 700" in output(guest, "ps -o args")


@pytest.mark.parametrize("exit_code, status", [(0, "deleted"), (9, "failed")])
def test_the_main_process_ends_the_sandbox_with_its_exit_code(create, steady, exit_code, status):
    guest = create(command=f"exit {exit_code}")
    assert steady.wait_status(guest.id, status)["exit_code"] == exit_code
    assert qemu_pids(guest) == []


def test_a_guest_that_crashes_fails_its_sandbox(create, steady):
    guest = create(command="echo c > /proc/sysrq-trigger")
    assert steady.wait_status(guest.id, "failed")["exit_code"] == 125
    wait_for(lambda: qemu_pids(guest) == [])


def test_a_request_smaller_than_the_snapshot_is_refused_with_the_reason(create):
    with pytest.raises(tenure.ApiError, match="memory_mb of at least"):
        create(memory_mb=32)


def test_a_pause_stops_the_guest_and_resuming_sets_its_clock(create):
    guest = create(command=f"setsid sh -c '{SPINNER}' & {COUNTER}")
    pid = qemu_pid(guest)
    wait_for(guest.logs)
    assert not stands_still(pid)
    guest.pause()
    wait_for(lambda: stands_still(pid), timeout=10)
    paused_log = guest.logs()
    holds_for(lambda: guest.logs() == paused_log, 5)
    guest.resume()
    assert_clock_is_right(guest)
    wait_for(lambda: len(guest.logs()) > len(paused_log))
    counted = guest.logs().split()[:-1]
    assert counted == [str(n + 1) for n in range(len(counted))]


def test_a_guest_can_be_paused_before_its_first_answer(create):
    guest = create()
    guest.pause()
    holds_for(lambda: guest.refresh().status == "paused", 2.5)
    guest.resume()
    assert_clock_is_right(guest)


def test_a_paused_guest_can_be_killed(create, steady):
    guest = create()
    guest.pause()
    guest.kill()
    steady.wait_status(guest.id, "deleted")
    assert qemu_pids(guest) == []


def test_a_guest_keeps_its_memory_when_the_agent_is_killed(create, host):
    guest = create(command=COUNTER)
    pid = qemu_pid(guest)
    secret = output(guest, "head -c 1000000 /dev/urandom | tee in-memory | md5sum")
    counted = int(wait_for(lambda: guest.exec("cat count").stdout))
    host.restart(kill=True)
    assert output(guest, "md5sum < in-memory") == secret
    wait_for(lambda: int(output(guest, "cat count")) > counted)
    assert (qemu_pid(guest), guest.refresh().status) == (pid, "running")


def test_a_replace_guest_freezes_while_its_host_is_cut_off(start_controller, start_agent):
    controller = start_controller(**{**BRISK, "lease_ttl": "4s"})
    agent = start_agent(controller, templates=BUILD / "templates")
    guest = tenure.Sandbox.create("microvm", command=SPINNER, on_host_loss="replace",
                                  client=tenure.Client(controller.url))
    pid = qemu_pid(guest)
    assert not stands_still(pid)
    agent.pause()
    wait_for(lambda: stands_still(pid), timeout=15)
    agent.resume()
    wait_for(lambda: not stands_still(pid) and guest.refresh().status == "running")
    assert_clock_is_right(guest)
    assert qemu_pid(guest) == pid


@pytest.mark.parametrize("unprivileged", [False, True], ids=["own user", "unprivileged"])
def test_a_guest_has_a_private_network_only_if_its_template_says_so(steady, processes, cleanup,
                                                                    unprivileged):
    island = Island(processes, cleanup)
    shutil.copytree(BUILD / "templates", island.templates, dirs_exist_ok=True)
    if unprivileged:
        give(island.templates, 65534, 65534)
    usual = (island.templates / "microvm.conf").read_text()
    write_templates(island.templates, online=usual + "network = private",
                    microvm=usual + "network = false")
    island.agent(steady, unprivileged=unprivileged)
    online, offline = (tenure.Sandbox.create(name, client=tenure.Client(steady.url))
                       for name in ("online", "microvm"))

    def dial(guest, address):
        return guest.exec(f"sleep 1 | nc -w 3 {address} {PORT}").stdout

    assert dial(online, "example.test") == "beyond"
    for address in HOST, PRIVATE[0], "169.254.78.2", "169.254.77.1":
        assert dial(online, address) == ""
    online.pause()
    online.resume()
    assert dial(online, PUBLIC) == "beyond"

    output(offline, "ip link set eth0 up && ip route add default via 169.254.78.2")
    assert dial(offline, PUBLIC) == dial(offline, "169.254.78.2") == ""


@pytest.fixture
def box(steady, host):
    return Sandbox(steady, template="microvm")


def test_a_terminal_takes_keys_a_new_size_and_an_interrupt(box):
    with open_exec(box, ["sh"], tty=True, rows=24, cols=80) as terminal:
        terminal.type(b"tty; stty size\n")
        assert b"/dev/pts/" in terminal.read_until(b"24 80")
        terminal.tell(type="resize", rows=50, cols=120)
        terminal.type(b"sh -c 'stty size; exec sleep 600'\n")
        terminal.read_until(b"50 120")
        terminal.type(b"\x03")
        terminal.read_until(b"# ")
        terminal.type(b"exit 7\n")
        assert terminal.message()["exit_code"] == 7


def test_a_file_too_large_for_the_database_goes_in_and_out(box):
    data = random.randbytes(20 << 20)
    assert box.write("large", data).expect()["bytes"] == len(data)
    assert box.out("md5sum < large").split()[0] == hashlib.md5(data).hexdigest()
    assert box.read("large").body == data


def test_a_port_is_forwarded_from_a_guest_with_no_network(steady, box):
    box.out("echo from the guest > index.html; httpd -p 3000")
    with Socket(steady, f"{box.path}/forward?port=3000") as port:
        port.socket.send_binary(b"GET / HTTP/1.0\r\n\r\n")
        reply = b"".join(iter(lambda: port.receive() or b"", b""))
    assert reply.endswith(b"\r\n\r\nfrom the guest\n")


def test_a_stop_reaches_the_guests_main_process_and_waits_for_it(steady, host):
    polite = """sh -c 'trap "sleep 0.5; echo bye; exit" TERM; echo up
                       while :; do sleep 1; done' 2>&-; echo never"""
    stubborn = "trap '' TERM; echo up; while :; do sleep 1; done"
    for command, grace in (polite, 600), (stubborn, 1), (None, 600):
        box = Sandbox(steady, template="microvm", command=command, stop_grace_seconds=grace)
        wait_for(lambda: not command or "up" in box.logs())
        began = time.monotonic()
        box.delete()
        assert command != stubborn or time.monotonic() - began >= grace
        assert ("bye" in box.logs()) == (command == polite) and not qemu_pids(box)


def test_a_guest_refuses_to_restart(steady, host):
    refusal = steady.post("/v1/sandboxes", {"template": "microvm", "restart": "always"})
    assert refusal["code"] == "start_failed" and "leave out restart" in refusal.text


def test_a_guests_port_is_published_and_answers_nobody_while_it_is_paused(steady, start_agent):
    start_agent(steady, templates=BUILD / "templates", advertise_address=own_address())
    box = serve(steady, "seq 200000 > index.html; exec httpd -f -p 8080", template="microvm")
    assert fetch(box.address).split() == [str(number + 1) for number in range(200000)]
    box.post("pause").expect()
    wait_for(lambda: refuses(box.address))
    box.post("resume").expect()
    assert wait_for(lambda: fetch(box.address)).startswith("1\n")

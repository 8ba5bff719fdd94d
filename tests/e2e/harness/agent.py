"""A running tenure-agent, and a view from the host of the sandboxes that it has started."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from .postgres import unprivileged as leave_root
from .process import BUILD, SANITIZER_REPORT, SHORT_GRACE, Process
from .waiting import wait_for


def read_proc(pid, name):
    """Empty once the process has gone."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except OSError:
        return ""


def state_of(pid):
    """The letter that ps shows, or None for a process that has ended."""
    letter = read_proc(pid, "stat").rpartition(") ")[2][:1]
    return None if letter in "ZX" else letter


def arguments_of(pid):
    return read_proc(pid, "cmdline").split("\0")[:-1]


def descendants(pid):
    found = []
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            for child in map(int, read_proc(pid, f"task/{thread}/children").split()):
                found += [child, *descendants(child)]
    return found


class Agent(Process):
    """Keywords become flags. With unprivileged=True it is not root, even if the tests are. With
    installed=True it runs from a copy of the programs, which a test may damage."""

    def __init__(self, directory, url, host_id, *flags, state_dir=None, unprivileged=False,
                 installed=False, env=None, build=BUILD, **settings):
        self.id = host_id
        self.home = Path(tempfile.mkdtemp(prefix="tenure-agent-")).resolve()
        self.state_dir = Path(state_dir or self.home / "state")
        user = leave_root() if unprivileged else {}
        program = self.install(user) if user or installed else build / "tenure-agent"
        argv = [program, "--controller", url, "--id", host_id, "--state-dir", self.state_dir]
        for name, value in {"cpu": 1000, "memory_mb": 1000000, **settings}.items():
            argv += ["--" + name.replace("_", "-"), value]
        super().__init__(directory, [*argv, *flags], env={**SHORT_GRACE, **(env or {})},
                         name=f"agent-{host_id}", **user)

    def install(self, user):
        """Where that user can reach the programs, laid out as a package has them."""
        if user:
            os.chown(self.home, user["user"], user["group"])
        for program, place in [("tenure-agent", "bin"), ("tenure-shim", "libexec/tenure"),
                               ("tenure-helper", "libexec/tenure"),
                               ("tenure-ports", "libexec/tenure")]:
            (self.home / place).mkdir(parents=True, exist_ok=True)
            shutil.copy(BUILD / program, self.home / place)
        return self.home / "bin/tenure-agent"

    @contextlib.contextmanager
    def without_shim(self, stand_in=None):
        """Takes an installed agent's shim away, or puts another program in its place."""
        shim, kept = self.home / "libexec/tenure/tenure-shim", self.home / "kept"
        os.link(shim, kept)
        if stand_in:
            (self.home / "stand-in").symlink_to(stand_in)
            (self.home / "stand-in").replace(shim)
        else:
            shim.unlink()
        try:
            yield
        finally:
            kept.replace(shim)

    def wait_eligible(self, controller):
        def eligible():
            assert self.running(), self.log()
            reply = controller.get(f"/v1/agents/{self.id}")
            return reply.status == 200 and not reply["stale"] and not reply["fenced"]
        wait_for(eligible, f"{self.id} to be eligible")
        return self

    def shims(self, sandbox_id=None):
        """The pids of this agent's shims, by (sandbox id, fencing token)."""
        copies, found = f"{self.state_dir.resolve()}/copies/", {}
        for pid in filter(str.isdigit, os.listdir("/proc")):
            argv = arguments_of(pid)
            if len(argv) == 2 and argv[0].endswith("/tenure-shim") and argv[1].startswith(copies):
                name, token = argv[1].removeprefix(copies).split("@")
                found.setdefault((name, int(token)), set()).add(int(pid))
        # A shim's child looks just like it until it has executed something.
        return {copy: min(pids - {child for pid in pids for child in descendants(pid)})
                for copy, pids in found.items() if sandbox_id in (None, copy[0])}

    def publishers(self):
        """The pids of its tenure-ports."""
        copies = f"{self.state_dir.resolve()}/copies/"
        return [int(pid) for pid in filter(str.isdigit, os.listdir("/proc"))
                if len(argv := arguments_of(pid)) == 2 and argv[0].endswith("/tenure-ports")
                and argv[1].startswith(copies)]

    def pids(self, sandbox_id):
        """Every process of that sandbox on this host, but for its shim."""
        return {pid for shim in self.shims(sandbox_id).values() for pid in descendants(shim)
                if state_of(pid)}

    def sleepers(self, sandbox_id):
        return [pid for pid in self.pids(sandbox_id) if arguments_of(pid)[:1] == ["sleep"]]

    def frozen(self, sandbox_id):
        states = {state_of(pid) for pid in self.pids(sandbox_id)}
        return "T" in states and states <= {"T", "D"}

    def end_sandboxes(self, number=signal.SIGTERM):
        def none_left():
            shims = self.shims().values()
            for pid in shims:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)
                    # Otherwise it could cancel the stop that LeakSanitizer awaits at exit.
                    if state_of(pid) == "T":
                        os.kill(pid, signal.SIGCONT)
            return not shims
        wait_for(none_left, "the shims to end")

    def reboot(self):
        """Every process dies, and the host comes back as a new holder."""
        self.kill()
        self.end_sandboxes(signal.SIGKILL)
        (self.state_dir / "secrets/holder").unlink()
        return self.start()

    def close(self):
        super().close()
        self.end_sandboxes()
        for errors in [*self.state_dir.glob("copies/*/errors"),
                       *self.state_dir.glob("copies/*/ports/errors")]:
            if SANITIZER_REPORT.search(text := errors.read_text(errors="replace")):
                self.problems.append(f"a shim printed a sanitizer report: {text}")
        subprocess.run(["chmod", "-Rf", "u+rwX", self.home])
        shutil.rmtree(self.home, ignore_errors=True)
        return self.problems

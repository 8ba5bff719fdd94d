"""Programs under test: each has a log file, and is only ever signalled by its own pid."""

import itertools
import os
import re
import signal
import subprocess
from pathlib import Path

from .waiting import wait_for

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("TEST_BUILD", ROOT / "build")).resolve()
SANITIZER_REPORT = re.compile(r"(ERROR|SUMMARY): \w+Sanitizer|:\d+:\d+: runtime error: ")

# So that a test's end waits for no call. As variables, they yield to a flag, and releases that
# lack the setting ignore them.
NO_GRACE, SHORT_GRACE = {"TENURE_SHUTDOWN_GRACE": "0s"}, {"TENURE_SHUTDOWN_GRACE": "1s"}

serial = itertools.count(1)


def clean_env(extra=None):
    """Our environment, less whatever would point a program at somebody's real setup."""
    foreign = ("TENURE_", "PG", "PANDASTACK_", "NOTIFY_SOCKET", "WATCHDOG_")
    kept = {name: value for name, value in os.environ.items()
            if not name.startswith(foreign) and not name.lower().endswith("_proxy")}
    return {**kept, **{name: str(value) for name, value in (extra or {}).items()}}


def run(program, *arguments, env=None, timeout=60, text=True, **options):
    """Runs a program of the build (or an absolute path) to its end. Gives a CompletedProcess."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([BUILD / program, *map(str, arguments)], env=clean_env(env), text=text,
                          capture_output=True, timeout=timeout, **options)
    assert done.returncode >= 0, f"{program} died of signal {-done.returncode}: {done.stderr}"
    assert not SANITIZER_REPORT.search(str(done.stderr)), done.stderr
    return done


class Process:
    """A long-running program that can be started again. `options` go to subprocess.Popen."""

    def __init__(self, directory, argv, env=None, name=None, **options):
        self.argv = [str(argument) for argument in argv]
        self.env = env
        self.options = options
        self.name = f"{name or Path(self.argv[0]).name}-{next(serial)}"
        self.log_path = Path(directory) / f"{self.name}.log"
        self.log_path.touch()
        self.child = None
        self.signals_sent = set()
        self.problems = []

    @property
    def pid(self):
        return self.child.pid

    def start(self):
        assert not self.running()
        self.note_crash()
        self.signals_sent = set()
        with open(self.log_path, "ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.child = subprocess.Popen(self.argv, env=clean_env(self.env),
                                          **{**streams, **self.options})
        return self

    def running(self):
        return self.child is not None and self.child.poll() is None

    def log(self):
        return self.log_path.read_text(errors="replace")

    def wait_log(self, pattern, timeout=30):
        return wait_for(lambda: re.search(pattern, self.log()), f"{pattern!r} in the log", timeout)

    def send_signal(self, number):
        self.signals_sent.add(number)
        self.child.send_signal(number)

    def pause(self):
        self.send_signal(signal.SIGSTOP)

    def resume(self):
        self.send_signal(signal.SIGCONT)

    def wait(self, timeout=30):
        return self.child.wait(timeout)

    def kill(self):
        self.send_signal(signal.SIGKILL)
        self.wait()

    def stop(self, number=signal.SIGTERM, timeout=30):
        """Asks it to end, and returns its exit status."""
        # Only then, since it could cancel the stop that LeakSanitizer awaits at exit.
        if self.signals_sent & {signal.SIGSTOP, signal.SIGTSTP}:
            self.resume()
        self.send_signal(number)
        try:
            return self.wait(timeout)
        except subprocess.TimeoutExpired:
            self.problems.append(f"{self.name} did not stop when asked")
            self.kill()
            return self.child.returncode

    def restart(self, kill=False):
        (self.kill if kill else self.stop)()
        return self.start()

    def note_crash(self):
        status = self.child.returncode if self.child else 0
        if status < 0 and -status not in self.signals_sent:
            self.problems.append(f"{self.name} died of {signal.Signals(-status).name}")

    def close(self):
        """Stops it, and returns what went wrong in its life."""
        if self.running():
            self.stop()
        self.note_crash()
        if SANITIZER_REPORT.search(self.log()):
            self.problems.append(f"{self.name} printed a sanitizer report")
        if 'msg="unheard-of refusal"' in self.log():
            self.problems.append(f"{self.name} got a word from SQL that store/refusal.h lacks")
        return self.problems


class Processes(list):
    """The processes of one test, closed in the reverse of their order."""

    def __init__(self, directory):
        super().__init__()
        self.directory = directory

    def add(self, process):
        self.append(process)
        return process

    def start(self, *argv, **options):
        return self.add(Process(self.directory, argv, **options)).start()

    def close(self):
        problems = [problem for process in reversed(self) for problem in process.close()]
        assert not problems, "; ".join(problems)

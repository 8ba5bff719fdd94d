"""The command line at work on one controller: to its end, in a pipeline, or on a terminal."""

import contextlib
import json
import shlex

from .process import BUILD, run
from .sandbox import Sandbox
from .terminal import Terminal


class Workbench:
    def __init__(self, controller, processes, cleanup, directory, env=None):
        self.controller, self.processes, self.cleanup = controller, processes, cleanup
        self.directory = directory
        self.env = {"TENURE_URL": controller.url, "TERM": "xterm", **(env or {})}

    def create(self, name="dev", **request):
        self.box = Sandbox(self.controller, id=name, **request)
        return self

    def __call__(self, *arguments, **options):
        return run("tenure", *arguments, env=self.env, cwd=self.directory, **options)

    def out(self, *arguments, **options):
        done = self(*arguments, **options)
        assert done.returncode == 0 and not done.stderr, done.stderr
        return done.stdout

    def shell(self, line):
        prelude = f'set -o pipefail; PATH={shlex.quote(str(BUILD))}:$PATH; '
        return run("/bin/bash", "-c", prelude + line, env=self.env, cwd=self.directory)

    def start(self, *arguments, url=None, **options):
        env = {**self.env, "TENURE_URL": url or self.controller.url}
        return self.processes.start(BUILD / "tenure", *arguments, env=env, cwd=self.directory,
                                    **options)

    def start_on_terminal(self, *arguments, url=None, **size):
        terminal = self.cleanup.enter_context(contextlib.closing(Terminal(**size)))
        env = {**self.env, "TENURE_URL": url or self.controller.url}
        return terminal, terminal.start(self.processes, BUILD / "tenure", *arguments, env=env,
                                        cwd=self.directory)

    def execs(self):
        return json.loads(self.out("ps", "dev", "--json"))

    def peak_mb(self, *arguments):
        """The most memory that a run took."""
        done = run("/usr/bin/python3", "-c", """if True:
            import resource, subprocess, sys
            subprocess.run(sys.argv[1:], check=True)
            print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)""",
                   BUILD / "tenure", *arguments, cwd=self.directory,
                   env={**self.env, "ASAN_OPTIONS": "quarantine_size_mb=1"})
        assert done.returncode == 0, done.stderr
        return int(done.stdout.split()[-1]) / 1024

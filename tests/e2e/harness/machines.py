"""Several machines on this one, for a script that sets them up over ssh.

A machine is a directory that stands for its /etc. Stand-ins for ssh, apt-get and systemctl come
first on the script's PATH. The last leaves its request in a file, and waits until we have done to
the service's real program what systemd would."""

import os
import signal

from .agent import Agent
from .process import BUILD, Process
from .waiting import wait_for

STAND_INS = {
    "ssh": r"""export MACHINE=${1#root@}; shift
               localise() { sed "s|/etc/|$MACHINES/$MACHINE/|g; s| -g [a-z-]* | |"; }
               mkdir -p "$MACHINES/$MACHINE/tenure" "$MACHINES/$MACHINE/haproxy"
               case $* in */dev/stdin*) localise ;; esac | sh -ec "$(echo "$*" | localise)" """,
    "apt-get": "true",
    "systemctl": """echo "$MACHINE $*" > "$MACHINES/draft"; mv "$MACHINES/draft" "$MACHINES/request"
                    while [ -e "$MACHINES/request" ]; do sleep 0.05; done""",
}


class Machines:
    """`services` has each running Process, by machine."""

    def __init__(self, processes, directory):
        self.processes, self.directory, self.services = processes, directory, {}
        (directory / "bin").mkdir(parents=True)
        for name, text in STAND_INS.items():
            (directory / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
            (directory / "bin" / name).chmod(0o755)

    def new_service(self, machine, unit):
        etc, logs = self.directory / machine, self.processes.directory
        if unit == "haproxy":
            return Process(logs, ["/usr/sbin/haproxy", "-W", "-db", "-f",
                                  etc / "haproxy/haproxy.cfg"])
        if unit == "tenured":
            return Process(logs, [BUILD / unit, "--config", etc / "tenure/tenured.conf"])
        agent = Agent(logs, "", machine)
        agent.env, agent.argv[1:] = None, ["--config", etc / "tenure/agent.conf",
                                           "--state-dir", agent.state_dir]
        return agent

    def systemctl(self, machine, verb, *arguments):
        unit, service = arguments[-1], self.services.get(machine)
        if verb == "reload":
            service.send_signal(signal.SIGUSR2 if unit == "haproxy" else signal.SIGHUP)
        elif service:
            assert verb == "restart" and service.stop(timeout=120) == 0
            service.start()
        else:
            self.services[machine] = self.processes.add(self.new_service(machine, unit)).start()

    def start_script(self, script, **variables):
        path = f"{self.directory}/bin:{BUILD}:{os.environ['PATH']}"
        return self.processes.start("/bin/bash", "-ec", script, cwd=self.directory,
                                    env={"PATH": path, "MACHINES": self.directory, **variables})

    def serve(self, shell, until):
        """Does what the script asks of systemctl, until that is true."""
        def step():
            request = self.directory / "request"
            if request.exists():
                self.systemctl(*request.read_text().split())
                request.unlink()
            assert shell.child.poll() in (None, 0), shell.log()
            return until()
        wait_for(step, "the script", timeout=300)

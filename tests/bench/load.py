"""Runs the load generator against a server: anything with `port`, `token` and `ca_file`."""

import hashlib
import json
import select
import subprocess
import tempfile

from harness import BUILD, Process, run

LOAD = BUILD / "tests/bench/load"
CALLS = ("renewals", "heartbeats", "polls", "statuses")


def flags(server, options):
    if isinstance(options.get("body"), dict):
        options = {**options, "body": json.dumps(options["body"], separators=(",", ":"))}
    given = {"port": server.port, "ca_file": server.ca_file, **options}
    return [f"--{name.replace('_', '-')}={value}"
            for name, value in given.items() if value is not None]


def flood(server, workload, **options):
    """The tally of a closed loop of requests, with their `rate` a second. Keywords are flags."""
    done = run(LOAD, workload, *flags(server, options), env={"LOAD_TOKEN": server.token or ""},
               timeout=options.get("seconds", 0) + 600)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    return {**report["requests"], "rate": report["requests"]["count"] / report["seconds"]}


def populate(server, workload, count, **options):
    """Sends one request for each of so many keys, and insists that all succeed."""
    tally = flood(server, workload, hosts=count, count=count, **options)
    assert tally["count"] == count, tally


def line(method, path, body=None, token=""):
    """A request, as the workload `script` takes it."""
    return f"{token} {method} {path} {json.dumps(body, separators=(',', ':')) if body else ''}"


def write_lines(directory, lines):
    """Returns the path of a new file, for the flag `lines`."""
    with tempfile.NamedTemporaryFile("w", dir=directory, delete=False) as file:
        file.writelines(f"{each}\n" for each in lines)
    return file.name


def play(directory, server, lines, **options):
    """Sends each line's request once, and insists that all succeed."""
    populate(server, "script", len(lines), lines=write_lines(directory, lines), **options)


class Fleet(Process):
    """Simulated hosts. Each report covers the time since the one before. Keywords are flags."""

    def __init__(self, directory, server, hosts, polls=0, connections=800, **options):
        self.hosts = hosts
        options.update(hosts=hosts, polls=polls, connections=min(connections, hosts))
        super().__init__(directory, [LOAD, "fleet", *flags(server, options)],
                         env={"LOAD_TOKEN": server.token or ""},
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)

    def wait_joined(self, timeout=180):
        joined = select.select([self.child.stdout], [], [], timeout)[0]
        report = self.read_report() if joined else self.report()
        assert report["joined"] == self.hosts, report
        return report

    def read_report(self):
        line = self.child.stdout.readline()
        assert line, self.log()
        return json.loads(line)

    def report(self, rush=False):
        """With rush, every host then renews, heartbeats and polls at once."""
        return self.ask(b"!" if rush else b"\n")

    def settled_report(self):
        """Waits for the calls that are under way, so that a stall at the end is not left out."""
        return self.ask(b".")

    def restart_totals(self):
        """Later reports' `since_joining` leave out all until now."""
        return self.ask(b"0")

    def begin_inventories(self):
        return self.ask(b"i")

    def ask(self, command):
        self.child.stdin.write(command)
        return self.read_report()

    def close(self):
        if self.running():
            self.child.stdin.close()
            self.wait()
        return super().close()


class Agents(Fleet):
    """The hosts with these numbers. Keywords are flags."""

    def __init__(self, directory, server, numbers, **options):
        super().__init__(directory, server, len(numbers), connections=1, first=numbers.start,
                         **options)
        self.argv.append("--agents")


def host_token(fleet_token, name):
    """As load/agent.h has it."""
    return "tenure_host_" + hashlib.sha256((fleet_token + name).encode()).hexdigest()


def issue_tokens(session, fleet_token, hosts):
    names = [f"host-{number}" for number in range(hosts)]
    hashes = [hashlib.sha256(host_token(fleet_token, name).encode()).hexdigest() for name in names]
    session.execute("INSERT INTO tokens (name, hash, role, agent_id) SELECT name, hash, 'host', "
                    "name FROM unnest(%s::text[], %s::text[]) AS made (name, hash)",
                    [names, hashes])

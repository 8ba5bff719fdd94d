"""The fixtures of the end-to-end tests. Whatever one starts is stopped when its test ends."""

import contextlib
import os
import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

pytest.register_assert_rewrite("harness")

from harness import Agent, Cluster, Controller, Host, Processes, Proxy  # noqa: E402
from harness import PG_BIN, free_port, run, wait_for  # noqa: E402
from harness.layout import Layout  # noqa: E402
from harness.postgres import unprivileged  # noqa: E402
from harness.sandbox import Sandbox  # noqa: E402

# For tests that are not about time: nothing goes stale or expires, however busy the machine is.
STEADY = {"interval": "5s", "lease_ttl": "30m", "stale_after": "30m", "claim_timeout": "1m"}


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"Tested on {run(PG_BIN / 'postgres', '--version').stdout.strip()}")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed:
        for process in getattr(item, "processes", []):
            report.sections.append((f"log of {process.name}", process.log()[-6000:]))


@pytest.fixture(scope="session")
def postgres():
    """The cluster that one worker's tests share. To disturb a server, use `start_cluster`."""
    with contextlib.closing(Cluster.create()) as cluster:
        yield cluster


@pytest.fixture
def cleanup():
    """An ExitStack that unwinds after the test's processes have stopped."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def processes(request, tmp_path_factory, cleanup):
    """Starts programs, keeps their logs, and fails the test if one of them crashed."""
    group = request.node.processes = Processes(tmp_path_factory.mktemp("logs"))
    yield group
    group.close()


@pytest.fixture(scope="session")
def with_schema(postgres):
    """The name of a database to copy, which is quicker than installing the schema each time."""
    template = postgres.create_database()
    done = run("tenure", "token", "list", "--database", template.conninfo)
    assert done.returncode == 0, done.stderr
    wait_for(lambda: not postgres.admin(
        f"SELECT count(*) FROM pg_stat_activity WHERE datname = '{template.name}'"))
    return template.name


@pytest.fixture
def database(request, postgres, cleanup):
    """An empty database, owned by a role with no special rights. For a test that is handed a ready
    controller, it has the schema already."""
    is_served = {"controller", "steady"} & set(request.fixturenames)
    fresh = postgres.create_database(*[request.getfixturevalue("with_schema")] if is_served else [])
    cleanup.callback(fresh.drop)
    return fresh


@pytest.fixture
def start_cluster(cleanup):
    """start_cluster(**settings) gives a private server; with replica_of=, a streaming standby."""
    def start(replica_of=None, **settings):
        cluster = replica_of.replicate(**settings) if replica_of else Cluster.create(**settings)
        return cleanup.enter_context(contextlib.closing(cluster))
    return start


@pytest.fixture
def start_proxy(cleanup):
    """start_proxy(port) gives a Proxy in front of that loopback port."""
    return lambda port: cleanup.enter_context(contextlib.closing(Proxy(port)))


@pytest.fixture
def start_pooler(processes, cleanup):
    """start_pooler(database, server_port) gives a connection string for a PgBouncer in transaction
    mode, which has three connections to the server."""
    def start(database, server_port):
        port = free_port()
        settings = cleanup.enter_context(tempfile.NamedTemporaryFile("w", suffix=".ini"))
        os.chmod(settings.name, 0o644)
        print("[databases]", f"{database.name} = {database.conninfo_at(server_port)}",
              "[pgbouncer]", "listen_addr = 127.0.0.1", f"listen_port = {port}",
              "unix_socket_dir =", "auth_type = any", "pool_mode = transaction",
              "default_pool_size = 3", "server_round_robin = 1", "server_login_retry = 1",
              sep="\n", file=settings, flush=True)
        processes.start("/usr/sbin/pgbouncer", settings.name, **unprivileged())
        wait_for(lambda: socket.create_connection(("127.0.0.1", port)).close() is None)
        return database.conninfo_at(port)
    return start


@pytest.fixture
def start_controller(request, processes):
    """start_controller(*flags, database=, interval=, steady=, env=, wait=, any_flag=value).

    It uses the `database` fixture unless given a Database or a connection string.
    """
    def start(*flags, database=None, steady=False, wait=True, **options):
        database = database or request.getfixturevalue("database")
        options = {**STEADY, **options} if steady else options
        controller = processes.add(Controller(processes.directory, database, *flags, **options))
        controller.start()
        if wait:
            controller.wait_ready()
        return controller
    return start


@pytest.fixture
def controller(start_controller):
    """A ready controller that renews every 200 ms: stale after 0.6 s, fenced after 1.2 s."""
    return start_controller()


@pytest.fixture
def steady(start_controller):
    """A ready controller under which no host goes stale or loses its lease by waiting."""
    return start_controller(steady=True)


@pytest.fixture
def start_agent(processes):
    """start_agent(controller, id, *flags, url=, wait=, any_flag=value) gives an eligible Agent.

    It dials `url` if that is given, such as a proxy's. Its sandboxes end with the test.
    """
    def start(controller, host_id="a", *flags, url=None, wait=True, **options):
        agent = Agent(processes.directory, url or controller.url, host_id, *flags, **options)
        processes.add(agent).start()
        return agent.wait_eligible(controller) if wait else agent
    return start


@pytest.fixture
def start_layout(request, processes, start_controller, start_agent):
    """start_layout(database=, steady=True, any_flag=value) gives a Layout with no host yet."""
    def start(database=None, steady=True, **options):
        return Layout(processes, database or request.getfixturevalue("database"),
                      start_controller, start_agent, steady=steady, **options)
    return start


@pytest.fixture
def live_host(processes):
    """live_host(controller, id, obey=False, **offer) gives a Host kept alive by a thread."""
    hosts = []

    def start(controller, host_id, obey=False, **offer):
        hosts.append(Host(controller, host_id, **offer))
        return hosts[-1].join().keep_alive(obey=obey)

    yield start
    for host in hosts:
        host.go_silent()


@pytest.fixture
def background(cleanup):
    """background(function, *arguments) calls it in a thread, and gives a Future."""
    return cleanup.enter_context(ThreadPoolExecutor(64)).submit


@pytest.fixture
def agent(steady, start_agent):
    return start_agent(steady)


@pytest.fixture
def box(steady, agent):
    return Sandbox(steady)

"""Throwaway PostgreSQL servers on loopback. TEST_PG_BIN names the version's bin directory."""

import contextlib
import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg
from psycopg.rows import dict_row

from .ports import free_port
from .process import Process, clean_env, run
from .waiting import wait_for

PG_BIN = Path(os.environ.get("TEST_PG_BIN") or max(
    Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3])
).parent)

ROLE = "tenure"
SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "shared_buffers": "32MB",
    "max_connections": 200,
    # The tests kill processes, never the kernel, so its cache is as good as the disk.
    "fsync": "off",
}

serial = itertools.count(1)


def unprivileged():
    """Options for subprocess that leave root behind, which PostgreSQL and PgBouncer insist on."""
    if os.geteuid() != 0:
        return {}
    user = pwd.getpwnam("nobody")
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": [], "cwd": "/"}


class Database:
    """One database, seen as the plain role that owns it. Parameters are written %s."""

    def __init__(self, cluster, name):
        self.cluster = cluster
        self.name = name
        self.conninfo = self.conninfo_at(cluster.port)
        self.uri = f"postgresql://{ROLE}@127.0.0.1:{cluster.port}/{name}"
        self.connection = None

    def conninfo_at(self, *ports):
        """A connection string through other ports: a proxy, a pooler, or several servers."""
        hosts = ",".join("127.0.0.1" for _ in ports)
        return f"host={hosts} port={','.join(map(str, ports))} user={ROLE} dbname={self.name}"

    def connect(self, autocommit=False):
        return psycopg.connect(self.conninfo, autocommit=autocommit, row_factory=dict_row,
                               prepare_threshold=None, application_name="test")

    def cursor(self, sql, parameters):
        if self.connection is None or self.connection.closed:
            self.connection = self.connect(autocommit=True)
        return self.connection.execute(sql, parameters or None)

    def execute(self, sql, *parameters):
        """Returns the number of rows touched."""
        return self.cursor(sql, parameters).rowcount

    def rows(self, sql, *parameters):
        return self.cursor(sql, parameters).fetchall()

    def column(self, sql, *parameters):
        return [next(iter(row.values())) for row in self.rows(sql, *parameters)]

    def value(self, sql, *parameters):
        return next(iter(self.column(sql, *parameters)), None)

    @contextlib.contextmanager
    def holding(self, sql, *parameters):
        """Runs a statement in a transaction that stays open, with its locks, inside the block."""
        with self.connect() as connection:
            connection.execute(sql, parameters or None)
            yield connection

    def psql(self, *arguments):
        return run(PG_BIN / "psql", "-X", "-v", "ON_ERROR_STOP=1", "-d", self.conninfo, *arguments)

    def disconnect(self):
        if self.connection:
            self.connection.close()

    def drop(self):
        self.disconnect()
        self.cluster.admin(f"DROP DATABASE {self.name} WITH (FORCE)")


class Cluster:
    """A server with a directory and a port of its own. `env` is added to its environment, and
    `wrapper` is a command line that it runs under. `data` puts its data directory elsewhere."""

    def __init__(self, env=None, wrapper=(), data=None, **settings):
        # Not under pytest's directory, which only its owner may enter.
        self.directory = Path(tempfile.mkdtemp(prefix="tenure-test-pg-"))
        if owner := unprivileged():
            os.chown(self.directory, owner["user"], owner["group"])
        self.data = data or self.directory / "data"
        self.port = free_port()
        self.databases = []
        flags = [f"--{name}={value}" for name, value in {**SETTINGS, **settings}.items()]
        argv = [*wrapper, PG_BIN / "postgres", "-D", self.data, "-p", self.port, *flags]
        self.server = Process(self.directory, argv, env=env, **unprivileged())

    @classmethod
    def create(cls, **settings):
        cluster = cls(**settings)
        cluster.populate("initdb", "--no-sync", "--auth=trust", "--username=postgres",
                         "--encoding=UTF8", "--locale=C.UTF-8")
        cluster.admin(f"CREATE ROLE {ROLE} LOGIN")
        return cluster

    def replicate(self, **settings):
        replica = Cluster(**settings)
        replica.populate("pg_basebackup", "--no-sync", "--no-manifest", "--write-recovery-conf",
                         "--checkpoint=fast", "-d", self.admin_conninfo())
        return replica

    def populate(self, tool, *arguments):
        try:
            subprocess.run([PG_BIN / tool, "-D", self.data, *arguments], check=True,
                           stdout=subprocess.DEVNULL, env=clean_env(), **unprivileged())
            self.start()
        except BaseException:
            self.close()
            raise

    def admin_conninfo(self, database="postgres"):
        return f"host=127.0.0.1 port={self.port} user=postgres dbname={database}"

    def admin(self, sql, database="postgres"):
        """Runs a statement as the superuser, and returns its first value, if any."""
        with psycopg.connect(self.admin_conninfo(database), autocommit=True) as connection:
            cursor = connection.execute(sql)
            row = cursor.fetchone() if cursor.description else None
            return row[0] if row else None

    def configure(self, name, value):
        self.admin(f"ALTER SYSTEM SET {name} = '{value}'")
        self.admin("SELECT pg_reload_conf()")
        wait_for(lambda: self.admin(f"SHOW {name}") == value)

    def database(self, name):
        self.databases.append(Database(self, name))
        return self.databases[-1]

    def create_database(self, template="template1"):
        name = f"test_{next(serial)}"
        self.admin(f"CREATE DATABASE {name} OWNER {ROLE} TEMPLATE {template}")
        return self.database(name)

    def answers(self):
        assert self.server.running(), self.server.log()
        with contextlib.suppress(psycopg.OperationalError):
            return self.admin("SELECT true")

    def start(self):
        self.server.start()
        wait_for(self.answers, timeout=60)

    def stop(self, crash=False):
        """A fast shutdown or, with crash, one that leaves recovery to the next start."""
        for database in self.databases:
            database.disconnect()
        self.resume()
        self.server.stop(signal.SIGQUIT if crash else signal.SIGINT)

    def promote(self):
        assert self.admin("SELECT pg_promote()")

    def signal_children(self, number):
        listed = subprocess.run(["pgrep", "-P", str(self.server.pid)], capture_output=True)
        for pid in listed.stdout.split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), number)

    def pause(self):
        """The server hangs while its kernel still accepts connections and acknowledges bytes."""
        self.server.pause()
        self.signal_children(signal.SIGSTOP)

    def resume(self):
        self.signal_children(signal.SIGCONT)
        self.server.resume()

    def close(self):
        if self.server.running():
            self.stop(crash=True)
        shutil.rmtree(self.directory)

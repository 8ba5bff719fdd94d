"""A primary with a synchronous standby, which can change places again and again."""

import collections
import contextlib
import itertools
import random
import shutil
import threading
import types

import psycopg
from harness import Cluster, Proxy, wait_for
from harness.proxy import DIRECTIONS, PARSE_COMMIT, hang_up

from .clock import Clock
from .disks import DATABASE_MB, Disk

# PostgreSQL times replication on the wall clock, so a jump would break off the making of a standby.
SETTINGS = {"wal_sender_timeout": 0, "wal_receiver_timeout": 0, "wal_keep_size": "64MB",
            "wal_retrieve_retry_interval": "100ms", "max_wal_size": "256MB"}

# Only reclaim_host.sql has this parameter.
RECLAIM = b'"spacing_ms"'
Hold = collections.namedtuple("Hold", "reached over")
HALVED_SHARE = 0.1


def wait_follower(server, condition):
    def follows():
        with contextlib.suppress(psycopg.OperationalError):
            return server.admin(f"SELECT count(*) FROM pg_stat_replication WHERE {condition}")
    wait_for(follows, f"a standby with {condition}", timeout=60)


class Link(Proxy):
    """From a controller to a server. It can keep a host's reclaim from arriving, for a while.
    While `halved` is a Counter, some batches or their results get only part of the way."""

    def __init__(self, port, holds):
        self.holds, self.halved = holds, None
        self.losing_results = set()
        super().__init__(port)

    def halve(self, link, data, sink, direction, halved):
        if direction == "up":
            if PARSE_COMMIT not in data or random.random() > HALVED_SHARE:
                return
            if random.random() < 0.5:
                return self.losing_results.add(link)
        elif link not in self.losing_results:
            return
        link.dropped |= DIRECTIONS["both"]
        sink.sendall(data[:random.randrange(len(data))])
        if is_cut := random.random() < 0.5:
            hang_up(*link.ends)
        halved[direction, is_cut] += 1

    def pump(self, link, source, sink, direction):
        def recv(size):
            data = source.recv(size)
            for host, hold in list(self.holds.items()):
                if RECLAIM in data and f'"{host}"'.encode() in data:
                    hold.reached.set()
                    hold.over.wait()
            if data and not link.dropped and (halved := self.halved) is not None:
                self.halve(link, data, sink, direction, halved)
            return data

        super().pump(link, types.SimpleNamespace(recv=recv, shutdown=source.shutdown), sink,
                     direction)


class ReplicatedDatabase:
    """Each controller reaches the two servers through its own two links."""

    def __init__(self, directory, cleanup, has_disks):
        self.directory, self.cleanup, self.has_disks = directory, cleanup, has_disks
        self.clock = self.closing(Clock())
        self.servers, self.disks = [], {}
        cleanup.callback(self.close)
        self.add_server(Cluster.create)
        self.database = self.primary.create_database()
        self.primary.configure("synchronous_standby_names", "*")
        self.replication = self.add_standby()
        self.wait_synchronous()
        self.links, self.holds = {}, {}

    def closing(self, thing):
        return self.cleanup.enter_context(contextlib.closing(thing))

    def add_server(self, make, **settings):
        disk = Disk(DATABASE_MB) if self.has_disks else None
        server = make(env=self.clock.env, data=disk and disk.path / "data", **SETTINGS, **settings)
        self.servers.append(server)
        self.disks[server] = disk

    @property
    def primary(self):
        return self.servers[0]

    @property
    def conninfo(self):
        return self.database.conninfo_at(self.primary.port) + " connect_timeout=2"

    def conninfo_for(self, name):
        self.links[name] = [self.closing(Link(server.port, self.holds)) for server in self.servers]
        return self.database.conninfo_at(*(link.port for link in self.links[name]))

    @contextlib.contextmanager
    def holding_reclaim_of(self, host):
        """Gives an Event that is set once a controller has sent one."""
        self.holds[host] = Hold(threading.Event(), threading.Event())
        try:
            yield self.holds[host].reached
        finally:
            self.holds.pop(host).over.set()

    def add_standby(self):
        """It follows the last server in the chain. Gives the proxy between the two."""
        last = self.servers[-1]
        stream = self.closing(Proxy(last.port))
        self.add_server(self.primary.replicate,
                        primary_conninfo=f"host=127.0.0.1 port={stream.port} user=postgres")
        wait_follower(last, "state = 'streaming'")
        return stream

    def wait_synchronous(self):
        wait_follower(self.primary, "sync_state = 'sync'")

    @contextlib.contextmanager
    def failing_over(self):
        """Inside the block the standby hears nothing, so the primary dies with commits that it
        alone has. A third server is made ready first, to be the new primary's standby."""
        next_replication = self.add_standby()
        # The third is a copy of the primary, and could never follow a standby that forked earlier.
        copied = self.primary.admin("SELECT pg_current_wal_flush_lsn()")
        wait_follower(self.primary, f"sync_state = 'sync' AND flush_lsn >= '{copied}'")
        self.replication.blackhole()
        yield
        old = self.servers.pop(0)
        old.stop(crash=True)
        self.replication.cut()
        self.replication = next_replication
        self.primary.promote()
        for link in itertools.chain(*self.links.values()):
            if link.target_port == old.port:
                link.target_port = self.servers[1].port
        self.discard(old)
        self.wait_synchronous()

    def discard(self, server):
        shutil.copy(server.server.log_path, self.directory)
        server.close()
        if disk := self.disks.pop(server):
            disk.close()

    def close(self):
        for server in self.servers:
            self.discard(server)

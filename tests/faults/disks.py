"""Disks that can be made full. Each is a bounded file system in memory, in a mount namespace that
only this run and its programs are in, so the machine's own disk is never filled."""

import contextlib
import ctypes
import errno
import json
import os
import tempfile
import time
from pathlib import Path

import psycopg
from harness import wait_for

CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
MS_REMOUNT, MS_REC, MS_PRIVATE, MNT_DETACH = 0x20, 0x4000, 0x40000, 2
HOST_MB, DATABASE_MB = 128, 1024
# The log is written in large segments, so it would seldom need room just then by itself.
NEW_SEGMENT_SHARE = 0.4
LIBC = ctypes.CDLL(None, use_errno=True)


def call(name, *arguments):
    if getattr(LIBC, name)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def enter_own_mounts():
    """For good, and before any thread is started. A user who is not root keeps the same id."""
    user, group = os.geteuid(), os.getegid()
    call("unshare", CLONE_NEWNS | (CLONE_NEWUSER if user else 0))
    if user:
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"),
                           ("gid_map", f"{group} {group} 1")):
            Path("/proc/self", name).write_text(text)
    call("mount", None, b"/", None, MS_REC | MS_PRIVATE, None)


class Disk:
    def __init__(self, size_mb):
        self.size_bytes = size_mb << 20
        self.path = Path(tempfile.mkdtemp(prefix="tenure-test-disk-")).resolve()
        self.mount(0, self.size_bytes)

    def mount(self, flags, size_bytes):
        call("mount", b"tmpfs", bytes(self.path), b"tmpfs", flags, b"size=%d" % size_bytes)

    def shrink_to_fit(self):
        """False if it grew meanwhile."""
        room = os.statvfs(self.path)
        try:
            # A size of 0 would mean no bound.
            self.mount(MS_REMOUNT, max(room.f_blocks - room.f_bfree, 1) * room.f_frsize)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
            return False
        return True

    @contextlib.contextmanager
    def full(self):
        """As on any full disk, what is deleted makes room for something else."""
        wait_for(self.shrink_to_fit)
        yield
        self.mount(MS_REMOUNT, self.size_bytes)

    def close(self):
        call("umount2", bytes(self.path), MNT_DETACH)
        self.path.rmdir()


def fill_host_disk(fleet, name, chance):
    """Half of the time, the agent has to start on it too."""
    host, began = fleet.hosts[name], time.monotonic()
    wait_for((host.agent.state_dir / "secrets/holder").exists)
    with host.disk.full():
        if chance.random() < 0.5:
            host.agent.restart(kill=True)
        fleet.users.probe(name)
        yield
    return {"reports of a full host": sum(
        sent["host"] == name and "No space left" in json.dumps(sent["body"])
        for sent in fleet.history.exchanges_since(began))}


def fill_database_disk(fleet, _, chance):
    """Its write-ahead log is there too, so the server may give up, and have to be started."""
    primary, began = fleet.store.primary, time.monotonic()

    def is_back():
        if not primary.server.running():
            primary.server.start()
        with contextlib.suppress(AssertionError):
            return primary.answers()

    with fleet.store.disks[primary].full():
        if chance.random() < NEW_SEGMENT_SHARE:
            with contextlib.suppress(psycopg.Error):
                primary.admin("SELECT pg_switch_wal()")
        yield
    wait_for(is_back, timeout=60)
    fleet.store.wait_synchronous()
    return {"requests refused for a full database": sum(
        sent["status"] == 503 and "disk is full" in json.dumps(sent["reply"])
        for sent in fleet.history.exchanges_since(began))}

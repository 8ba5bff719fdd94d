"""Shims that stop answering. That of a `frozen` copy is left alone, since promise 5 assumes that
it runs at its deadline."""

import contextlib
import ctypes
import os
import signal
import time

from harness.agent import state_of

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
# An agent kills a silent shim after 5 s, if no other fault is in its way.
PATIENCE_S = 12


def ptrace(request, pid):
    return ctypes.CDLL(None).ptrace(request, pid, None, None) == 0


@contextlib.contextmanager
def traced(pid):
    """No SIGCONT wakes it."""
    is_held = (ptrace(PTRACE_SEIZE, pid) and ptrace(PTRACE_INTERRUPT, pid)
               and os.WIFSTOPPED(os.waitpid(pid, 0)[1]))
    try:
        yield
    finally:
        if is_held and not ptrace(PTRACE_DETACH, pid):
            os.waitpid(pid, 0)


@contextlib.contextmanager
def stopped(pid):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            if state_of(pid) == "T":
                os.kill(pid, signal.SIGCONT)


def silence_shims(silenced, state, effect):
    """Two on a host. One's sandbox is deleted, and the other's must come to no harm."""
    def fault(fleet, host, chance):
        shims = [(sandbox, pid) for (sandbox, _), pid in fleet.hosts[host].agent.shims().items()
                 if fleet.users.wanted.get(sandbox) in ("keep", "confirmed", "silent")]
        chosen, ended = chance.sample(shims, min(2, len(shims))), 0
        with contextlib.ExitStack() as held:
            for _, pid in chosen:
                held.enter_context(silenced(pid))
            yield
            for sandbox, pid in chosen[:1]:
                was_silent, deadline = state_of(pid) == state, time.monotonic() + PATIENCE_S
                fleet.users.delete_now(sandbox)
                while state_of(pid) and time.monotonic() < deadline:
                    time.sleep(0.1)
                ended += was_silent and not state_of(pid)
        return {effect: ended}
    return fault


stop_shims = silence_shims(stopped, "T", "copies ended under a stopped shim")
hang_shims = silence_shims(traced, "t", "copies ended under a hung shim")

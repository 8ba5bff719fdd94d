"""Waiting on conditions. Timeouts are generous: they only decide how soon a failure shows."""

import inspect
import time


def describe(condition):
    try:
        return inspect.getsource(condition).strip()
    except (OSError, TypeError):
        return repr(condition)


def wait_for(condition, what=None, timeout=30, every=0.03):
    """Returns the first true value of condition(). One that raises OSError is tried again."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            last = condition()
            if last:
                return last
        except OSError as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what or describe(condition)}: {last!r}")
        time.sleep(every)


def holds_for(condition, seconds, what=None, every=0.05):
    """Fails if condition() is false at any look during that time."""
    deadline = time.monotonic() + seconds
    while True:
        assert condition(), f"stopped being true: {what or describe(condition)}"
        if time.monotonic() > deadline:
            return
        time.sleep(every)


def wait_until_steady(look):
    """Gives what `look` gives, once that has been the same many times running."""
    seen = []
    wait_for(lambda: seen.append(look()) or seen[-20:] == seen[-1:] * 20)
    return seen[-1]

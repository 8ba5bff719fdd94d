"""What a run saw from outside Tenure, as one JSON object a line. The checker reads nothing else.

Every time is CLOCK_MONOTONIC in seconds, which all processes share and no fault touches.

    beat      a workload was running: sandbox, token, process, at, and when that was `heard`
    end       a workload's process was found gone: process, at
    exchange  a request: host (None for a client), method, route, body, began, ended, and
              status and reply, which are None if no answer came
    exec      one that was answered with an exit: sandbox, began, and the stdout and exit_code that
              it should have had (`wanted`) and had (`got`), apart from the copy's `token`
    file      a download that seemed whole: sandbox, and its `size` and count of distinct `lines`
    cut       either kind, if it had no such answer: sandbox, and status, or None
    fault     name, target, began, ended, and how often it had each of its `effects`
    switched_off  power fencing cut a host's power: target, began
    final     the fleet once it was left in peace: at, hosts, sandboxes, orphans, audit
"""

import json
import threading

# The name under which one workload runs outside Tenure, to show when the whole machine stalled.
CONTROL = "control"
# The size of every file that is uploaded. Each is one line, over and over.
FILE_BYTES = 500_000


class History(list):
    def __init__(self, path):
        super().__init__()
        self.file = open(path, "w")
        self.lock = threading.Lock()

    def record(self, kind, **fields):
        with self.lock:
            if not self.file.closed:
                self.append({"kind": kind, **fields})
                print(json.dumps(self[-1]), file=self.file)

    def exchanges_since(self, moment):
        return [record for record in list(self)
                if record["kind"] == "exchange" and record["began"] > moment]

    def so_far(self):
        """A copy of the records, and the length of the file that holds them."""
        with self.lock:
            return list(self), self.file.tell()

    def conclude(self, records, length, final):
        """Ends the history at what `so_far` gave, since `final` does not show what came later."""
        with self.lock, self.file:
            self[:] = [*records, final]
            self.file.seek(length)
            self.file.truncate()
            print(json.dumps(final), file=self.file)

    def close(self):
        with self.lock:
            self.file.close()

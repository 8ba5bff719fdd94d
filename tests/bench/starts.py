"""What a root, a private network and a disk add to a start."""

import os
import random
import statistics
import time

from figures import Bars, Figure
from harness.images import make_tree
from harness.island import Island
from harness.sandbox import write_templates
from rig import Rig
from sandboxes import Scales, create, spread, timed

PLAIN = "plain"
KINDS = {
    PLAIN: {},
    "small root, private network": {"template": "small"},
    "large root, private network": {"template": "large"},
    "large root alone": {"template": "offline"},
    "large root, private network, disk": {"template": "large", "disk_mb": 100},
}


def fill(tree, files, mb):
    data = os.urandom(mb * 2**20 // files)
    for number in range(files):
        directory = tree / "usr" / str(number // 100)
        directory.mkdir(parents=True, exist_ok=True)
        (directory / str(number)).write_bytes(data)
    os.sync()


def beside_plain(samples, files, mb):
    """The kinds take turns on one agent, so that whatever else the machine does falls on all. The
    agent has a network of its own, and its requests pass two relays, for every kind alike."""
    with Rig() as rig:
        controller = rig.controller()
        island = Island(rig.processes, rig)
        make_tree(island.templates / "small")
        fill(make_tree(island.templates / "large"), files, mb)
        write_templates(island.templates, small="rootfs = small\nnetwork = private",
                        large="rootfs = large\nnetwork = private", offline="rootfs = large")
        agent = island.agent(controller)

        found_ms = {kind: [] for kind in KINDS}
        for sample in range(samples):
            for number, (kind, request) in enumerate(KINDS.items()):
                name = f"s-{sample}-{number}"
                time.sleep(random.uniform(0.05, 0.1))
                found_ms[kind].append(1000 * timed(
                    lambda: create(controller, id=name, command=["sleep", "600"], **request)))
                controller.delete(f"/v1/sandboxes/{name}").expect(204)
                controller.wait_status(name, "deleted")

        medians = {kind: statistics.median(each) for kind, each in found_ms.items()}
        for kind in KINDS:
            yield from spread(f"{kind}: create to running", found_ms[kind])
            if kind != PLAIN:
                yield Figure(f"{kind} / plain", medians[kind] / medians[PLAIN], "x",
                             "<= 2" if kind.endswith("network") else "")
        scales = Scales(agent)
        for _ in range(10):
            create(controller, template="large")
        yield Figure("memory for each sandbox with a private network", scales.mb_each(10), "MB")
        yield Bars("Create to running, p50, ms", medians)

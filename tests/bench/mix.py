"""The real mix: a fleet that is 80% full, and requests of thousands of sizes with labels, regions,
groups and projects. It is drawn from a seed, and spelt out for Tenure and for Kubernetes."""

import dataclasses
import itertools
import random

FULL = 0.8
LIVE = 2000  # sandboxes of the mix that are running at any moment, in a fleet of 1,000 or more
REGIONS, ZONES, POOLS, PROJECTS = 4, 3, 5, 20
MEAN_CPU = 2.05


@dataclasses.dataclass
class Host:
    name: str
    cpu: int
    memory_mb: int
    region: str
    labels: dict
    resident: "Request"  # stands for all that is there before the run and after it

    def offer(self):
        return {"cpu_total": self.cpu, "memory_mb_total": self.memory_mb, "region": self.region,
                "labels": self.labels}

    def node(self):
        size = {"cpu": str(self.cpu), "memory": f"{self.memory_mb}Mi", "pods": "640"}
        labels = {**self.labels, "region": self.region, "kubernetes.io/hostname": self.name}
        return {"metadata": {"name": self.name, "labels": labels},
                "status": {"capacity": size, "allocatable": size,
                           "conditions": [{"type": "Ready", "status": "True"}]}}


@dataclasses.dataclass
class Request:
    id: str
    cpu: float
    memory_mb: int
    project: str = "default"
    region: str = ""
    labels: dict = dataclasses.field(default_factory=dict)
    group: str = ""
    spread: str = ""

    def sandbox(self):
        """Its project is that of the token that it is sent with."""
        return {name: value for name, value in vars(self).items() if value and name != "project"}

    def pod(self, **spec):
        size = {"cpu": f"{round(self.cpu * 1000)}m", "memory": f"{self.memory_mb}Mi"}
        spec["containers"] = [{"name": "main", "image": "none", "resources": {"requests": size}}]
        spec["nodeSelector"] = {**self.labels, **({"region": self.region} if self.region else {})}
        members = {"group": self.group} if self.group else {}
        if members:
            place = "kubernetes.io/hostname" if self.spread == "host" else self.spread
            spec["affinity"] = {"podAntiAffinity": {
                "requiredDuringSchedulingIgnoredDuringExecution": [
                    {"labelSelector": {"matchLabels": members}, "topologyKey": place}]}}
        return {"metadata": {"name": self.id, "labels": members}, "spec": spec}


def live(hosts):
    return min(LIVE, 2 * hosts)


def projects():
    return [f"project-{number}" for number in range(PROJECTS)]


def draw_hosts(count):
    """Hosts of 32, 64 and 96 CPUs. With the live sandboxes, their residents make them 80% full."""
    dice = random.Random(1)
    share = FULL - live(count) * MEAN_CPU / (64 * count)
    for number in range(count):
        name, cpu = f"host-{number}", dice.choice([32, 64, 96])
        labels = {"name": name, "zone": f"zone-{number // REGIONS % ZONES}",
                  "pool": f"pool-{number // (REGIONS * ZONES) % POOLS}"}
        cpu_share, memory_share = (share + dice.uniform(-0.1, 0.1) for _ in range(2))
        yield Host(name, cpu, cpu * 4096, f"region-{number % REGIONS}", labels,
                   Request(f"resident-{number}", round(cpu * cpu_share, 1),
                           round(cpu * 4096 * memory_share)))


def draw_requests(hosts):
    """Without end. A group's three members come together, and ask for the same."""
    dice = random.Random(2)
    ids = (f"{dice.getrandbits(128):032x}" for _ in itertools.count())
    while True:
        like = Request("", dice.randrange(100, 4001, 50) / 1000, dice.randrange(128, 16385, 64),
                       dice.choice(projects()))
        members = 1
        if dice.random() < 0.02:  # small, since it has no other host to go to
            like.labels["name"] = f"host-{dice.randrange(hosts)}"
            like.cpu, like.memory_mb = 0.1, 128
        else:
            if dice.random() < 0.3:
                like.region = f"region-{dice.randrange(REGIONS)}"
            if dice.random() < 0.3:
                like.labels["pool"] = f"pool-{dice.randrange(POOLS)}"
            if dice.random() < 0.08:
                members, like.group, like.spread = 3, next(ids), dice.choice(["host", "zone"])
        for _ in range(members):
            yield dataclasses.replace(like, id=next(ids))

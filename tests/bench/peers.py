"""The systems that Tenure is compared with. Each is durable, listens only on loopback, and is set
up to call nobody. Kubernetes and Nomad take TLS and a token."""

import contextlib
import datetime
import json
import os
import re
import secrets
import shutil
import subprocess

import psutil

from harness import Client, Process, free_port, wait_for


def missing(*programs):
    """A note that names those not on PATH; empty if all are."""
    absent = [program for program in programs if not shutil.which(program)]
    return f"not installed: {', '.join(absent)}" if absent else ""


def version(*argv):
    printed = subprocess.run(argv, capture_output=True, text=True, env=peer_env()).stdout
    return re.search(r"\d+\.\d+\.\d+", printed)[0]


def peer_env():
    """Nothing of ours is inherited, so no variable can point a peer at a real cluster."""
    return {"PATH": os.environ["PATH"], "CHECKPOINT_DISABLE": "1"}


def start_peer(rig, program, *arguments):
    bare = ["env", "-i", f"HOME={rig.directory}", *map("=".join, peer_env().items())]
    return rig.start(Process(rig.directory, [*bare, program, *arguments], name=program))


def wait_ready(process, client, path):
    def ready():
        assert process.running(), f"{process.name} exited"
        return client.get(path).status == 200
    wait_for(ready, path, timeout=180, every=0.2)


class Etcd(Client):
    def __init__(self, rig):
        self.port = free_port()
        super().__init__(f"http://127.0.0.1:{self.port}")
        member_url = f"http://127.0.0.1:{free_port()}"
        server = start_peer(
            rig, "etcd", f"--data-dir={rig.directory}/etcd", "--name=bench",
            f"--listen-client-urls={self.url}", f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={member_url}", f"--initial-cluster=bench={member_url}",
            f"--initial-advertise-peer-urls={member_url}")
        wait_ready(server, self, "/health")

    def revision(self):
        """Rises by one with each durable write."""
        return int(self.post("/v3/kv/range", {"key": "AA=="})["header"]["revision"])


class Kubernetes(Client):
    """Its rate limits are lifted, so that they are not what is measured."""

    def __init__(self, rig):
        self.rig = rig
        self.port = free_port()
        super().__init__(f"https://127.0.0.1:{self.port}", secrets.token_hex(16), rig.certificate)
        self.etcd = Etcd(rig)
        tokens = rig.directory / "tokens.csv"
        tokens.write_text(f"{self.token},bench,1,system:masters\n")
        server = start_peer(
            rig, "kube-apiserver", f"--etcd-servers={self.etcd.url}",
            "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}", "--endpoint-reconciler-type=none",
            f"--tls-cert-file={rig.certificate}", f"--tls-private-key-file={rig.key}",
            f"--token-auth-file={tokens}", "--authorization-mode=RBAC",
            f"--service-account-key-file={rig.certificate}",
            f"--service-account-issuer={self.url}",
            f"--service-account-signing-key-file={rig.key}",
            "--service-cluster-ip-range=10.0.0.0/24", "--enable-priority-and-fairness=false",
            "--max-requests-inflight=0", "--max-mutating-requests-inflight=0",
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition")
        for path in "/readyz", "/api/v1/namespaces/kube-node-lease", "/api/v1/namespaces/default":
            wait_ready(server, self, path)

    def start_scheduler(self):
        access, config = self.rig.directory / "kubeconfig", self.rig.directory / "scheduler.json"
        cluster = {"server": self.url, "certificate-authority": str(self.ca_file)}
        access.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "bench",
            "clusters": [{"name": "bench", "cluster": cluster}],
            "users": [{"name": "bench", "user": {"token": self.token}}],
            "contexts": [{"name": "bench", "context": {"cluster": "bench", "user": "bench"}}]}))
        config.write_text(json.dumps({
            "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
            "leaderElection": {"leaderElect": False},
            "clientConnection": {"kubeconfig": str(access), "qps": 10000, "burst": 10000}}))
        return start_peer(self.rig, "kube-scheduler", f"--config={config}", "--secure-port=0",
                          "--v=2")

    def bind_rate(self, pods):
        """Binds a second, from the first of so many waiting pods to the last."""
        scheduler = self.start_scheduler()
        wait_for(lambda: scheduler.log().count("Successfully bound") >= pods, timeout=600, every=1)
        stamps = re.findall(r"^I\d+ (\S+) .*Successfully bound", scheduler.log(), re.MULTILINE)
        first, last = (datetime.datetime.strptime(stamps[at], "%H:%M:%S.%f") for at in (0, -1))
        return (len(stamps) - 1) / ((last - first) % datetime.timedelta(days=1)).total_seconds()


NOMAD_CONFIG = """
name = "{name}"
data_dir = "{directory}/nomad/{name}"
bind_addr = "127.0.0.1"
disable_update_check = true
ports {{ http = {http} rpc = {rpc} serf = {serf} }}
advertise {{ http = "127.0.0.1" rpc = "127.0.0.1" serf = "127.0.0.1" }}
tls {{ http = true ca_file = "{certificate}" cert_file = "{certificate}" key_file = "{key}" }}
acl {{ enabled = true }}
consul {{ auto_advertise = false server_auto_join = false client_auto_join = false }}
server {{ {server} }}
plugin "raw_exec" {{ config {{ enabled = true }} }}
client {{
  {client}
  network_interface = "lo"
  cpu_total_compute = 10000
  gc_disk_usage_threshold = 100
  options = {{
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist" = "raw_exec"
  }}
}}
"""


NOMAD_SERVER = "enabled = true bootstrap_expect = 1"


class Nomad(Client):
    """Server and client in one process. Close it, or its tasks and their mounts outlive it."""

    def __init__(self, rig, server=NOMAD_SERVER, client="enabled = true"):
        port, self.rpc_port = free_port(), free_port()
        super().__init__(f"https://127.0.0.1:{port}", ca_file=rig.certificate)
        self.rig = rig
        self.directory = rig.directory
        self.jobs = []
        self.process = self.start_agent("server", port, self.rpc_port, server, client)
        wait_ready(self.process, self, "/v1/agent/health")
        self.token = self.post("/v1/acl/bootstrap").expect()["SecretID"]
        self.wait_hosts(client == "enabled = true")

    def start_agent(self, name, http_port, rpc_port, server, client):
        config = self.directory / f"nomad-{name}.hcl"
        config.write_text(NOMAD_CONFIG.format(
            name=name, directory=self.directory, http=http_port, rpc=rpc_port, serf=free_port(),
            certificate=self.rig.certificate, key=self.rig.key, server=server, client=client))
        return start_peer(self.rig, "nomad", "agent", f"-config={config}")

    def wait_hosts(self, count):
        wait_for(lambda: sum(node["Status"] == "ready" for node in self.get("/v1/nodes").expect())
                 >= count, timeout=120, every=0.2)

    def submit(self, shell_line):
        self.jobs.append(f"job-{len(self.jobs)}")
        task = {"Name": "task", "Driver": "raw_exec", "Resources": {"CPU": 10, "MemoryMB": 32},
                "Config": {"command": "/bin/sh", "args": ["-c", shell_line]}}
        job = {"ID": self.jobs[-1], "Type": "batch",
               "TaskGroups": [{"Name": "group", "Tasks": [task]}]}
        self.post("/v1/jobs", {"Job": job}).expect()

    def wait_running(self):
        path = f"/v1/job/{self.jobs[-1]}/allocations"
        wait_for(lambda: [found["ClientStatus"] for found in self.get(path).json] == ["running"])

    def stop_agents(self):
        self.process.stop()

    def close(self):
        for job in self.jobs:
            self.delete(f"/v1/job/{job}").expect()
        wait_for(lambda: all(allocation["ClientStatus"] not in ("pending", "running")
                             for allocation in self.get("/v1/allocations").expect()),
                 timeout=120, every=0.3)
        self.stop_agents()
        for mount in psutil.disk_partitions(all=True):
            if mount.mountpoint.startswith(f"{self.directory}/nomad/"):
                subprocess.run(["umount", mount.mountpoint], check=True)


class NomadFleet(Nomad):
    """A server, and a process for each host. They report every 1 to 2 s."""

    def __init__(self, rig, hosts, grace_seconds):
        super().__init__(rig, f'{NOMAD_SERVER} min_heartbeat_ttl = "1s" '
                              f'heartbeat_grace = "{grace_seconds}s"', "enabled = false")
        client = f'enabled = true servers = ["127.0.0.1:{self.rpc_port}"]'
        self.hosts = {name: self.start_agent(name, free_port(), free_port(), "", client)
                      for name in (f"host-{number}" for number in range(hosts))}
        self.wait_hosts(hosts)

    def serve(self, shell_line):
        self.jobs.append("web")
        task = {"Name": "task", "Driver": "raw_exec", "Resources": {"CPU": 10, "MemoryMB": 32},
                "Config": {"command": "/bin/sh", "args": ["-c", shell_line]}}
        group = {"Name": "group", "Tasks": [task],
                 "Networks": [{"DynamicPorts": [{"Label": "http"}]}]}
        self.post("/v1/jobs", {"Job": {"ID": "web", "Type": "service",
                                       "TaskGroups": [group]}}).expect()

    def find(self):
        return [(found["NodeName"], "{HostIP}:{Value}".format(**port))
                for found in self.get("/v1/allocations", resources=True).expect()
                if found["ClientStatus"] == "running"
                for port in found["AllocatedResources"]["Shared"]["Ports"]]

    def kill(self, name):
        tasks = psutil.Process(self.hosts[name].pid).children(recursive=True)
        self.hosts[name].kill()
        for task in tasks:
            with contextlib.suppress(psutil.NoSuchProcess):
                task.kill()

    def revive(self, name):
        self.hosts[name].start()
        self.wait_hosts(len(self.hosts))

    def stop_agents(self):
        for host in self.hosts.values():
            host.stop()
        super().stop_agents()

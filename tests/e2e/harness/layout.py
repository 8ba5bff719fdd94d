"""The production layout: two controllers behind HAProxy, TLS on every hop, a token per host."""

from .certificates import Pair
from .client import Client
from .controller import Controller
from .ports import free_port
from .process import Process
from .tokens import client_for, first_token
from .waiting import wait_for

CONFIG = """
defaults
    mode http
    timeout connect 30s
    timeout client 70m
    timeout server 70m
    timeout check 30s
listen tenure
    bind 127.0.0.1:{port} ssl crt {pem}
    option httpchk GET /readyz
    default-server check inter 2s downinter 200ms fall 2 rise 1
    default-server ssl verify required ca-file {authority}
"""


class Balancer(Controller):
    """An HAProxy, with the methods of the controllers that it stands in front of."""

    def __init__(self, directory, controllers, pair, ca_file, token):
        self.port = free_port()
        self.database = controllers[0].database
        pem, config = directory / f"{self.port}.pem", directory / f"{self.port}.cfg"
        pem.write_text(pair.certificate.read_text() + pair.key.read_text())
        config.write_text(CONFIG.format(port=self.port, pem=pem, authority=ca_file) + "".join(
            f"    server c{each.port} 127.0.0.1:{each.port}\n" for each in controllers))
        Process.__init__(self, directory, ["/usr/sbin/haproxy", "-db", "-n", "400", "-f", config])
        Client.__init__(self, f"https://127.0.0.1:{self.port}", token, ca_file)

    def uses(self, controller):
        """Whether its last check of that controller passed."""
        log, name = self.log(), f"Server tenure/c{controller.port} is "
        return log.rfind(name + "UP") >= log.rfind(name + "DOWN")


class Layout:
    """`front` is the balancer and `controllers` are behind it. Each is a client with an admin's
    token. `authority` signed `pair`, which all three serve. `options` go to start_controller."""

    def __init__(self, processes, database, start_controller, start_agent, **options):
        self.directory = processes.directory
        self.start_agent = start_agent
        self.authority = Pair.issue(self.directory, "authority")
        self.pair = Pair.issue(self.directory, "served", issuer=self.authority)
        self.ca_file, self.token = self.authority.certificate, first_token(database)
        self.controllers = [
            start_controller(database=database, tls_cert=self.pair.certificate, advertised=True,
                             tls_key=self.pair.key, ca_file=self.ca_file, token=self.token,
                             **options) for _ in range(2)]
        self.front = processes.add(
            Balancer(self.directory, self.controllers, self.pair, self.ca_file, self.token))
        self.front.start().wait_ready()

    def add_host(self, host_id, *flags, **options):
        """An eligible Agent that dials the balancer, with a token of its own in `token_file`."""
        token_file = self.directory / f"{host_id}.token"
        token_file.write_text(client_for(self.front, "host", agent_id=host_id).token)
        agent = self.start_agent(self.front, host_id, *flags, token_file=token_file,
                                 ca_file=self.ca_file, **options)
        agent.token_file = token_file
        return agent

    def roll(self):
        """Restarts each controller, once the balancer uses the other."""
        for controller in self.controllers:
            controller.restart()
            wait_for(lambda: self.front.uses(controller))

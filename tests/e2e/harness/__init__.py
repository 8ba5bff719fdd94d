"""Real programs, a real PostgreSQL, and simulated hosts and networks to put around them."""

from .agent import Agent
from .client import Client, Reply
from .controller import Controller
from .host import Host
from .metrics import parse_metrics
from .ports import free_port
from .postgres import PG_BIN, Cluster, Database
from .process import BUILD, ROOT, Process, Processes, clean_env, run
from .proxy import Proxy
from .waiting import holds_for, wait_for

__all__ = [
    "BUILD", "PG_BIN", "ROOT", "Agent", "Client", "Cluster", "Controller", "Database", "Host",
    "Process", "Processes", "Proxy", "Reply", "clean_env", "free_port", "holds_for",
    "parse_metrics", "run", "wait_for",
]

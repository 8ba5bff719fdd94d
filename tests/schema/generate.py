"""Writes the two generated files in sql/. See build.mk."""

import contextlib
import sys
import tempfile

from harness import Cluster, Controller, wait_for
from harness.schema import SCHEMA_FILE, VERSION_FILE, dump_schema, logic_digest, logic_version

HEADING = """\
-- Tenure's whole schema, as pg_dump shows a new database: schema {}, logic {}.
-- It is for reading. `make schema` writes it from sql/migrations and sql/logic, which are what a
-- controller installs.
"""


def write_version():
    if VERSION_FILE.read_text().split()[1] != logic_digest():
        VERSION_FILE.write_text(f"{logic_version() + 1} {logic_digest()}\n")


def write_dump():
    with contextlib.closing(Cluster.create()) as cluster, tempfile.TemporaryDirectory() as logs:
        database = cluster.create_database()
        with contextlib.closing(Controller(logs, database).start()) as controller:
            wait_for(lambda: not controller.running() or controller.ready())
            if not controller.running():
                sys.exit(controller.log())
        version = database.value("SELECT max(version) FROM schema_migrations")
        SCHEMA_FILE.write_text(HEADING.format(version, logic_version()) + dump_schema(database))


if __name__ == "__main__":
    {"version": write_version, "dump": write_dump}[sys.argv[1]]()

"""The schema, as the source has it and as a database has it."""

import hashlib
import re

from .postgres import PG_BIN
from .process import ROOT, run

SCHEMA_FILE = ROOT / "sql/schema.sql"
VERSION_FILE = ROOT / "sql/logic/VERSION"


def logic_version():
    return int(VERSION_FILE.read_text().split()[0])


def logic_digest():
    files = sorted(ROOT.glob("sql/logic/*.sql"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def dump_schema(database, privileges=False):
    """pg_dump's text, less its headings and what differs from one run to the next."""
    done = run(PG_BIN / "pg_dump", "--schema-only", "--no-owner", database.conninfo,
               *([] if privileges else ["--no-privileges"]))
    assert done.returncode == 0, done.stderr
    noise = r"(?m)^(--|\\(un)?restrict |SET (?!check_function_bodies)|SELECT pg_catalog\.).*\n"
    text = re.sub(r"\n{3,}", "\n\n", re.sub(noise, "", done.stdout))
    return re.sub(r"\n\n(?=COMMENT ON )", "\n", text).rstrip() + "\n"

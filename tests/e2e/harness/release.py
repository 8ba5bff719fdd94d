"""The last release: its programs, which tests/release/build.mk builds, and a database of its."""

import json
import os
import re
from pathlib import Path

from .process import ROOT

RELEASE = Path(os.environ.get("TEST_RELEASE", ROOT / "build/release")).resolve()
RELEASE_BUILD = RELEASE / "build"

# The requests from which it made some of the dump's sandboxes.
CREATES = json.loads((ROOT / "tests/release/creates.json").read_text())
DUMP = ROOT / "tests/release/database.sql"


def load_dump(database, dump=DUMP):
    done = database.psql("--quiet", "--single-transaction", "-f", dump)
    assert done.returncode == 0, done.stderr
    return database


def load_unused(database, directory):
    """The dump, with only the rows of a new database. The release cannot make one on every
    version of PostgreSQL."""
    used = r"(?ms)^COPY public\.(?!fleet |event_numbering |schema_migrations |transitions ).*?^\\\."
    dump = directory / "unused.sql"
    dump.write_text(re.sub(used, "", DUMP.read_text()))
    return load_dump(database, dump)


def every_row(database, columns=None):
    """Each table's rows as text. `columns`, from columns_of, says which to look at."""
    return {table: sorted(database.column(f"SELECT ROW({names})::text FROM {table}"))
            for table, names in (columns or columns_of(database)).items()}


def columns_of(database):
    return {row["relname"]: row["names"] for row in database.rows("""
        SELECT relname, string_agg(quote_ident(attname), ', ' ORDER BY attnum) AS names
        FROM pg_class AS c JOIN pg_attribute ON attrelid = c.oid
        WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND attnum > 0
          AND NOT attisdropped GROUP BY relname""")}

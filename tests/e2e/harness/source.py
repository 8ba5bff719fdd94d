"""The tables in the controller's source, read for the tests that hold other things against them."""

import collections
import re

from .process import ROOT

Route = collections.namedtuple("Route", "method path roles operation tables")
Field = collections.namedtuple("Field", "name type least choices")
Operation = collections.namedtuple("Operation", "statements otherwise")


def read(path):
    return (ROOT / path).read_text()


def found(pattern):
    """The files that match, of which there must be some: a test of none would pass."""
    paths = sorted(ROOT.glob(pattern))
    assert paths, pattern
    return paths


def first(pattern, text):
    return next(iter(re.findall(pattern, text)), None)


ROUTES = [Route(method, path, rest.split(",")[0].strip(), first(r"\bOP_\w+", rest),
                re.findall(r"\w+_(?:fields|filters)", rest))
          for method, path, rest in re.findall(r'\{ "([A-Z]+)", "(/[^"]*)",(.*?)\}',
                                               read("src/controller/api/routes.c"), re.S)]

OPERATIONS = {name: Operation("".join(re.findall(r'"(.*)"', texts)).split(),
                              first(r"\bOP_\w+", rest))
              for name, texts, rest in re.findall(
                  r'\[(OP_\w+)\] = \{ LANE_\w+, (?:NULL|"\w+"),((?:\s*"[^"]+")+)(.*?)\}',
                  read("src/store/operations.c"), re.S)}

STATEMENTS = {path.stem: path.read_text() for path in found("sql/statements/**/*.sql")}


def fields_of(table):
    source = read("src/controller/api/route_fields.c")
    for macro, field in re.findall(r"#define (\w+) +(\{.*\})", source):
        source = re.sub(rf"\b{macro},", field, source)
    body = re.search(rf"field {table}\[\] = \{{(.*?)\{{ 0 \}}", source, re.S)[1]
    return [Field(name, kind, first(r"^, (-?[\d.]+),", rest),
                  re.findall(r'"(\w+)"', first(rf"(?s)const {choices}\[\] = (.*?);", source) or "")
                  if (choices := first(r"\.choices = (\w+)", rest)) else None)
            for name, kind, rest in re.findall(r'\{ "(\w+)", +FIELD_(\w+)(.*?)\}', body)]

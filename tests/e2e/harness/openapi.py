"""Holds a controller's replies against docs/openapi.yaml.

The Client passes every reply that it gets in a test through CONTRACT. So each test also shows that
the document is true: the status and the media type are documented for the route, required members
are there, enums are kept, and no member is undocumented.

Validating takes far longer than a request, and most replies differ only in ids and numbers. So a
reply is first reduced to its shape, which keeps all that a reply's schema tells apart, and each
shape is validated once for each route and status. A schema for a reply must therefore not use
`pattern`, `minimum` or the like; test_openapi_replies.py sees to that.
"""

import json
import re

import jsonschema
import yaml

from .process import ROOT

DOCUMENT = yaml.load((ROOT / "docs/openapi.yaml").read_text(), yaml.CSafeLoader)
JSON = "application/json"

TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")
FORMATS = jsonschema.FormatChecker(formats=())
FORMATS.checks("date-time")(lambda value: not isinstance(value, str) or TIME.fullmatch(value))


class Mismatch(Exception):
    """No AssertionError or OSError, since the loops that wait or keep a host alive ignore those."""


def expanded(node, document):
    """A part of the document with its references followed and its objects closed.

    The document leaves objects open, because a later version may add to them. This version's
    controller has no such excuse.
    """
    if isinstance(node, list):
        return [expanded(item, document) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        _, _, section, name = node["$ref"].split("/")
        return expanded(document["components"][section][name], document)
    closed = node.get("type") == "object" and "properties" in node
    return {**({"additionalProperties": False} if closed else {}),
            **{key: expanded(value, document) for key, value in node.items()}}


def enum_words(node):
    if isinstance(node, dict):
        return set(node.get("enum", ())) | enum_words(list(node.values()))
    return set().union(*map(enum_words, node)) if isinstance(node, list) else set()


class Contract:
    """`seen` has the (method, documented path, status) of every reply that has passed."""

    def __init__(self, document):
        self.responses = {(method.upper(), path): expanded(operation["responses"], document)
                          for path, methods in document["paths"].items()
                          for method, operation in methods.items()}
        self.patterns = {path: re.compile(re.sub(r"\\{\w+\\}", "[^/]+", re.escape(path)))
                         for path in document["paths"]}
        self.unrouted = {"default": expanded(document["components"]["responses"]["Error"],
                                             document)}
        self.words = enum_words(document)
        self.valid_shapes = set()
        self.seen = set()

    def route(self, path):
        bare = path.partition("?")[0].removesuffix("/") or "/"
        return next((name for name, pattern in self.patterns.items() if pattern.fullmatch(bare)),
                    None)

    def shape(self, value):
        if isinstance(value, str):
            return value if value in self.words else (str, bool(TIME.fullmatch(value)))
        if isinstance(value, dict):
            return dict, frozenset([(name, self.shape(item)) for name, item in value.items()])
        if isinstance(value, list):
            return list, frozenset(map(self.shape, value))
        if isinstance(value, float):
            return float, value.is_integer()
        return value if isinstance(value, bool) else type(value)

    def thinned(self, value):
        """The value with only one item of each shape in its lists, which may be very long."""
        if isinstance(value, dict):
            return {name: self.thinned(item) for name, item in value.items()}
        if isinstance(value, list):
            return list(map(self.thinned, {self.shape(item): item for item in value}.values()))
        return value

    def check(self, method, path, reply):
        """Raises Mismatch. Outside /v1, a path that the document lacks may be another server's."""
        route = self.route(path)
        if method == "HEAD" or not (route or path.startswith("/v1/")):
            return
        if problem := self.problem(method, route, reply):
            raise Mismatch(f"{method} {path[:200]} breaks docs/openapi.yaml: {problem}, in {reply}")
        self.seen.add((method, route, reply.status))

    def problem(self, method, route, reply):
        responses = self.responses.get((method, route), self.unrouted)
        response = responses.get(str(reply.status), reply.status >= 400 and responses["default"])
        if not response:
            return f"the status {reply.status} is not documented"
        if "content" not in response:
            return "no body is documented" if reply.body else None
        media_type = reply.headers.get("Content-Type", "").partition(";")[0]
        if media_type not in response["content"]:
            return f"the media type {media_type!r} is not documented"
        if media_type != JSON:
            return None
        try:
            body = json.loads(reply.body)
        except ValueError:
            return "the body is not JSON"

        key = method, route, reply.status, self.shape(body)
        if key not in self.valid_shapes:
            validator = jsonschema.Draft202012Validator(response["content"][JSON]["schema"],
                                                        format_checker=FORMATS)
            if errors := list(validator.iter_errors(self.thinned(body))):
                return "; ".join(map(describe, errors))
            self.valid_shapes.add(key)
        return None


def describe(error):
    """An `anyOf` is described by what is wrong with each of its choices."""
    if error.context:
        return " or ".join(map(describe, error.context))
    return f"/{'/'.join(map(str, error.absolute_path))}: {error.message[:300]}"


CONTRACT = Contract(DOCUMENT)

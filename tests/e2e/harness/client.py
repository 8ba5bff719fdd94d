"""A JSON client that keeps one connection alive for each thread, and never repeats a request."""

import contextlib
import http.client
import json
import select
import ssl
import sys
import threading
from urllib.parse import urlencode, urlsplit

# The benchmarks and the fault run use this client too, outside pytest. They check no reply, so
# that they neither need jsonschema nor measure it.
if "pytest" in sys.modules:
    from .openapi import CONTRACT
else:
    CONTRACT = None


class Reply:
    """`reply["field"]` reads the JSON body."""

    def __init__(self, status, headers, body):
        self.status = status
        self.headers = headers
        self.body = body

    @property
    def text(self):
        return self.body.decode()

    @property
    def json(self):
        return json.loads(self.body) if self.body else None

    def __getitem__(self, field):
        return self.json[field]

    def __repr__(self):
        return f"<{self.status} {self.body[:600]!r}>"

    def expect(self, status=200, code=None):
        """Checks the status, and an error's code if one is given. Returns the JSON body."""
        assert self.status == status, self
        assert code is None or self["code"] == code, self
        return self.json


class Client:
    """Whatever goes wrong on the way is raised as an OSError.

    In a test, a reply that breaks docs/openapi.yaml raises openapi.Mismatch. To talk to something
    else, or to an older controller, pass `checked=False` or set that attribute.
    """

    def __init__(self, url, token=None, ca_file=None, timeout=40, checked=True):
        self.url = url
        self.token = token
        self.ca_file = ca_file
        self.timeout = timeout
        self.checked = checked
        self.local = threading.local()

    def connect(self):
        address = urlsplit(self.url)
        if address.scheme == "http":
            return http.client.HTTPConnection(address.netloc, timeout=self.timeout)
        context = ssl.create_default_context(cafile=self.ca_file)
        return http.client.HTTPSConnection(address.netloc, timeout=self.timeout, context=context)

    def kept_connection(self):
        if not hasattr(self.local, "connection"):
            self.local.connection = self.connect()
        connection = self.local.connection
        if connection.sock:
            hangup = select.poll()
            hangup.register(connection.sock, select.POLLIN)
            if hangup.poll(0):
                connection.close()
        return connection

    def send(self, connection, method, path, body, headers, query):
        if not isinstance(body, (bytes, type(None))):
            body = json.dumps(body).encode()
        given = {name: str(value).lower() if isinstance(value, bool) else value
                 for name, value in query.items() if value is not None}
        credentials = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        connection.request(method, path + (f"?{urlencode(given)}" if given else ""), body,
                           {**credentials, **(headers or {})})
        return connection.getresponse()

    def request(self, method, path, body=None, headers=None, **query):
        """A body of bytes is sent as it is, any other as JSON. Keywords become the query."""
        connection = self.kept_connection()
        try:
            response = self.send(connection, method, path, body, headers, query)
            reply = Reply(response.status, response.headers, response.read())
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise ConnectionError(f"{method} {path}: {error!r}") from error
        self.check(method, path, reply)
        return reply

    def check(self, method, path, reply):
        if self.checked and CONTRACT:
            CONTRACT.check(method, path, reply)

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.request("POST", path, body, **options)

    def put(self, path, body=None, **options):
        return self.request("PUT", path, body, **options)

    def patch(self, path, body=None, **options):
        return self.request("PATCH", path, body, **options)

    def delete(self, path, **options):
        return self.request("DELETE", path, **options)

    def items(self, path, **query):
        """Every item of a list, page after page."""
        found, after = [], query.pop("after", None)
        while True:
            page = self.get(path, after=after, **{"limit": 1000, **query}).expect()
            found += page["items"]
            after = page.get("next")
            if after is None or not page["items"]:
                return found

    @contextlib.contextmanager
    def stream(self, path, method="GET", body=None, headers=None, **query):
        """Gives an iterator of server-sent events, each a dict of its fields with `data` parsed."""
        headers = {"Accept": "text/event-stream", **(headers or {})}
        with contextlib.closing(self.connect()) as connection:
            with self.send(connection, method, path, body, headers, query) as response:
                assert response.status == 200, response.read()
                self.check(method, path, Reply(response.status, response.headers, b""))
                yield server_sent_events(response)


def server_sent_events(lines):
    event = {}
    for line in lines:
        name, _, value = line.decode().rstrip("\n").partition(":")
        if name:
            event[name] = json.loads(value) if name == "data" else value.strip()
        elif not line.strip():
            if "data" in event:
                yield event
            event = {}

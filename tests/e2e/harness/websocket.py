"""A sandbox's WebSockets, through a stock client."""

import json
import struct
import time

import websocket

HANDSHAKE = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13",
             "Sec-WebSocket-Key": "A" * 22 + "=="}


def socket_url(controller, path):
    return controller.url.replace("http", "ws", 1) + path


class Socket:
    def __init__(self, controller, path, token=None, origin=None, **options):
        token = token or controller.token
        self.socket = websocket.create_connection(
            socket_url(controller, path), timeout=60, origin=origin, suppress_origin=not origin,
            header=[f"Authorization: Bearer {token}"] if token else [], http_no_proxy=["*"],
            sslopt={"ca_certs": controller.ca_file}, **options)
        self.output = {1: b"", 2: b""}
        self.close_code = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.shutdown()

    def tell(self, **message):
        self.socket.send(json.dumps(message))

    def type(self, data):
        self.socket.send_binary(b"\0" + data)

    def next_frame(self):
        """Pings are passed over. They keep the socket's own timeout from ever coming."""
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            opcode, data = self.socket.recv_data(control_frame=True)
            if opcode not in (websocket.ABNF.OPCODE_PING, websocket.ABNF.OPCODE_PONG):
                return opcode, data
        raise AssertionError("nothing but pings came")

    def receive(self):
        """Bytes, a text message's JSON, or None once it has closed."""
        try:
            opcode, data = self.next_frame()
        except (websocket.WebSocketConnectionClosedException, ConnectionError):
            return None
        if opcode == websocket.ABNF.OPCODE_CLOSE:
            self.close_code, = struct.unpack("!H", data[:2])
            return None
        return json.loads(data) if opcode == websocket.ABNF.OPCODE_TEXT else data

    def message(self):
        """The next text message. Output on the way to it is kept."""
        while isinstance(received := self.receive(), bytes):
            self.output[received[0]] += received[1:]
        return received

    def read_until(self, wanted):
        while wanted not in self.output[1]:
            received = self.receive()
            assert isinstance(received, bytes), (received, self.output)
            self.output[received[0]] += received[1:]
        taken, _, self.output[1] = self.output[1].partition(wanted)
        return taken


def open_exec(box, cmd, token=None, **request):
    """An exec that has started. Its first message is its `record`."""
    socket = Socket(box.controller, f"{box.path}/exec", token)
    socket.tell(cmd=cmd, **request)
    socket.record = socket.message()
    assert socket.record["type"] == "started", socket.record
    return socket


def refused_handshake(controller, path, **headers):
    return controller.get(path, headers={**HANDSHAKE, **headers})

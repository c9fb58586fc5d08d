"""A loopback proxy in front of MinIO, which lists the requests and can cut an answer off."""

import socket
import struct
import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Forward(BaseHTTPRequestHandler):
    def forward(self):
        self.server.requests.append(self.command)
        store = HTTPConnection("127.0.0.1", self.server.store_port)
        store.request(self.command, self.path, headers=dict(self.headers))
        answer = store.getresponse()
        body = answer.read()
        store.close()
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            self.send_header(name, value)
        self.send_header("Connection", "close")
        self.end_headers()
        cut = self.server.cuts.pop(0) if body and self.server.cuts else None
        self.wfile.write(body[: len(body) // 2] if cut else body)
        if cut == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.rfile.close()
            self.connection.close()

    do_GET = do_HEAD = forward


@contextmanager
def proxy(store_port):
    """Yield a server that passes reads on. Add "close" or "reset" to its `cuts` to spoil the next answers."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Forward) as server:
        server.store_port, server.requests, server.cuts = store_port, [], []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

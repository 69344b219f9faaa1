"""A loopback stand-in between Ullage and a real server: for faults, and for what needs a kubelet to be real."""

import contextlib
import http.client
import json
import select
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.live.plane import HOST


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.path).query))

    @property
    def route(self):
        return urlsplit(self.path).path

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.seen.append((self.route, self.query, self.headers))
        with contextlib.suppress(OSError, http.client.HTTPException):
            if not self.server.intercept(self):
                self.forward(self.server.upstream, self.path)
                return
        self.close_connection = True

    def do_PATCH(self):
        self.server.writes.append((self.command, self.route))
        self.reply(405, {})

    do_POST = do_PUT = do_DELETE = do_PATCH  # noqa: N815

    def do_CONNECT(self):
        """Whatever host is asked for, the tunnel leads to the upstream."""
        self.server.seen.append((self.path, {}, self.headers))
        self.send_response(200)
        self.end_headers()
        self.tunnel()

    def upstream_port(self):
        return urlsplit(self.server.upstream).port

    def tunnel(self):
        with socket.create_connection((HOST, self.upstream_port())) as upstream:
            ends = {self.connection: upstream, upstream: self.connection}
            with contextlib.suppress(OSError):
                while data := (ready := select.select(list(ends), [], [])[0][0]).recv(1 << 16):
                    ends[ready].sendall(data)
        self.close_connection = True

    def reply(self, status, body, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), "Connection": "close", **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)
        return True

    def forward(self, upstream, path, edit=None):
        """`edit` changes the decoded reply. Without one the reply is streamed."""
        target = urlsplit(upstream)
        if target.scheme == "https":
            trust = ssl.create_default_context(cafile=self.server.ca_file)
            link = http.client.HTTPSConnection(target.netloc, context=trust)
        else:
            link = http.client.HTTPConnection(target.netloc)
        with contextlib.closing(link):
            link.request("GET", path, headers={"Authorization": self.headers.get("Authorization", "")})
            answer = link.getresponse()
            if edit:
                return self.reply(answer.status, edit(json.load(answer)))
            self.send_response(answer.status)
            self.send_header("Transfer-Encoding", "chunked")
            self.end_headers()
            while True:
                chunk = answer.read1(1 << 16)
                self.server.flowing.wait()
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
                if not chunk:
                    return True


class SocksRequest(Request):
    def handle(self):
        self.connection.recv(99)
        self.connection.sendall(b"\x05\x00")
        self.server.seen.append(self.connection.recv(999)[5:-2])
        self.connection.sendall(b"\x05\x00\x00\x01" + bytes(6))
        self.tunnel()


class Gateway(ThreadingHTTPServer):
    request_queue_size = 64
    block_on_close = False

    def __init__(self, upstream, ca_file=None, certificate=None, handler=Request):
        super().__init__((HOST, 0), handler)
        self.upstream, self.ca_file = upstream, ca_file
        self.url = f"{'https' if certificate else 'http'}://{HOST}:{self.server_port}"
        self.seen, self.writes = [], []
        self.intercept = lambda request: False
        self.flowing = threading.Event()
        """Cleared, it leaves every connection open and silent."""
        self.flowing.set()
        if certificate:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            certificate.configure_cert(context)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        """Clients hang up on purpose here."""

    def __exit__(self, *_):
        self.flowing.set()
        self.shutdown()
        self.server_close()

    def asked(self, route):
        return [query for seen, query, _ in self.seen if seen == route]

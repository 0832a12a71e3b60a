"""Web servers on loopback that fail when they are told to."""

import contextlib
import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit


class Request(NamedTuple):
    method: str
    path: str
    query: str
    headers: dict
    body: bytes


class Answer(NamedTuple):
    status: int
    body: bytes = b""
    headers: tuple = ()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_):
        """A client may hang up before it has read all."""


@contextlib.contextmanager
def answering(answer):
    """Gives the server's URL. `answer` makes an Answer of a Request."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            if self.headers["Expect"]:
                self.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            path, _, query = self.path.partition("?")
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body, headers = answer(Request(self.command, path, query, self.headers, sent))
            self.send_response_only(status)
            usual = {"Content-Length": len(body), "Connection": "close"}
            for name, value in (usual | dict(headers)).items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

    for method in ("GET", "HEAD", "PUT", "POST", "DELETE"):
        setattr(Handler, f"do_{method}", Handler.respond)
    with _Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def forwarded(request, url):
    """What the server at `url` answers."""
    with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        headers = {name: value for name, value in request.headers.items() if name != "Expect"}
        target = f"{request.path}?{request.query}".removesuffix("?")
        connection.request(request.method, target, request.body, headers)
        response = connection.getresponse()
        return Answer(response.status, response.read(), tuple(response.getheaders()))


def s3_error(status, code):
    return Answer(status, f"<Error><Code>{code}</Code><Message>Refused</Message></Error>".encode())

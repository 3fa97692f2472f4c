"""A stand-in for the Hugging Face hub on loopback, which can be told to misbehave."""

import hashlib
import json
import ssl
import subprocess
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

REPOSITORY = "org/model"
LARGE = 2000  # bytes from which a file counts as stored in Git LFS
PAGE = 4  # entries


def etag(content):
    if len(content) >= LARGE:
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def self_signed(folder):
    """A certificate for loopback, in a folder that OpenSSL can search, and a server's context."""
    key, certificate = folder / "key", folder / "certificate.pem"
    make = "openssl req -x509 -newkey ed25519 -noenc -subj /CN=hub -addext".split()  # noqa: SIM905
    make += ["subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    for command in make, ["openssl", "rehash", folder]:
        subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    return certificate, tls


@dataclass
class Request:
    target: str
    file: str | None
    range: str | None
    authorization: str | None
    time: float = field(default_factory=time.monotonic)


class MockHub(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.files = {}
        self.commit = "c0" * 20
        self.requests = []
        self.token = None  # which downloads need
        self.storage = None  # another hub, to which downloads are redirected
        self.honours_ranges = True
        self.listed_hashes = {}
        self.listed_sizes = {}
        # By file, or by the route "revision" or "tree", a function for each coming answer, which
        # sends the body in its own way.
        self.faults = {}
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.005]).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up on purpose."""

    def downloads(self):
        return [request.file for request in self.requests if request.file]

    def ranges(self, file):
        return [request.range for request in self.requests if request.file == file]

    def entry(self, path):
        content = self.files[path]
        oid = self.listed_hashes.get(path, etag(content))
        size = self.listed_sizes.get(path, len(content))
        entry = {"type": "file", "path": path, "size": size, "oid": oid}
        if len(content) >= LARGE:
            entry |= {"oid": "1" * 40, "lfs": {"oid": oid, "size": len(content), "pointerSize": 9}}
        return entry


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        hub, url = self.server, urlsplit(self.path)
        downloads = f"/{REPOSITORY}/resolve/{hub.commit}/"
        file = unquote(url.path[len(downloads) :]) if url.path.startswith(downloads) else None
        headers = self.headers
        hub.requests.append(Request(self.path, file, headers["Range"], headers["Authorization"]))
        if url.path == f"/api/models/{REPOSITORY}/revision/main":
            self.send("revision", 200, json.dumps({"id": REPOSITORY, "sha": hub.commit}).encode())
        elif url.path == f"/api/models/{REPOSITORY}/tree/{hub.commit}":
            self.list_files(url)
        elif file not in hub.files:
            self.answer(404, b"not found")
        elif hub.token and headers["Authorization"] != f"Bearer {hub.token}":
            self.answer(401, b"gated")
        elif hub.storage:
            self.answer(302, b"moved", Location=hub.storage.url + url.path)
        else:
            self.send_file(file)

    def answer(self, status, body, **headers):
        self.begin(status, len(body), **headers)
        self.wfile.write(body)

    def begin(self, status, length, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": length, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def list_files(self, url):
        hub = self.server
        folder = {"type": "directory", "path": "onnx", "oid": "2" * 40}
        entries = [folder, *map(hub.entry, hub.files)]
        first = int(parse_qs(url.query).get("cursor", [0])[0])
        link = f'<{hub.url}{url.path}?recursive=true&cursor={first + PAGE}>; rel="next"'
        headers = {"Link": link} if first + PAGE < len(entries) else {}
        self.send("tree", 200, json.dumps(entries[first : first + PAGE]).encode(), **headers)

    def send_file(self, file):
        hub = self.server
        body, status, headers = hub.files[file], 200, {}
        if self.headers["Range"] and hub.honours_ranges:
            first = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
            headers = {"Content-Range": f"bytes {first}-{len(body) - 1}/{len(body)}"}
            body, status = body[first:], 206
        self.send(file, status, body, **headers)

    def send(self, subject, *answer, **headers):
        faults = self.server.faults.get(subject)
        (faults.pop(0) if faults else Handler.answer)(self, *answer, **headers)


def drop_after(count):
    def send(handler, status, body, **headers):
        handler.begin(status, len(body), **headers)
        handler.wfile.write(body[:count])

    return send


def stall_after(count):
    def send(handler, *arguments, **headers):
        drop_after(count)(handler, *arguments, **headers)
        handler.server.closing.wait()

    return send


def altered(change):
    return lambda handler, status, body, **headers: handler.answer(status, change(body), **headers)


def refuse(status, headers=None):
    return lambda handler, *_, **__: handler.answer(status, b"refused", **headers or {})


def hang_up(*_, **__):
    """Before any answer."""


def held_until(event):
    def send(handler, *answer, **headers):
        event.wait(60)
        handler.answer(*answer, **headers)

    return send

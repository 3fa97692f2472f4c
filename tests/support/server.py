"""Runs `tokenmill serve` on loopback."""

import contextlib
import http.client
import json
import socket
import time
from collections.abc import Iterator
from typing import Any

import openai
from prometheus_client.parser import text_string_to_metric_families

from support.command import TIMEOUT, environment, read_until, started
from support.sanitizers import IS_SANITIZED


class Server:
    def __init__(self, process, port):
        self.process, self.port, self.address = process, port, f"http://127.0.0.1:{port}"

    def client(self, key="none"):
        return openai.OpenAI(base_url=f"{self.address}/v1", api_key=key, max_retries=0)

    def send(self, path: str, body: Any = None, method: Any = None, **headers: str) -> Any:
        """The response, with its body as `text`. A body that is not bytes goes as JSON."""
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)
        with contextlib.closing(connection):
            named = {name.replace("_", "-"): value for name, value in headers.items()}
            connection.request(method or ("GET" if body is None else "POST"), path, body, named)
            response = connection.getresponse()
            response.text = response.read().decode()
        return response

    def post_and_leave_unread(self, path: str, body: object) -> socket.socket:
        content = json.dumps(body).encode()
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(content)}\r\n\r\n"
        connection = socket.create_connection(("127.0.0.1", self.port), TIMEOUT)
        connection.sendall(head.encode() + content)
        return connection

    def metric(self, name: str, **labels: str) -> float:
        families = text_string_to_metric_families(self.send("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        wanted = (f"tokenmill_{name}", labels)
        return sum(sample.value for sample in samples if (sample.name, sample.labels) == wanted)

    def wait_for(self, name: str, value: float, **labels: str) -> None:
        deadline = time.monotonic() + TIMEOUT
        while self.metric(name, **labels) != value:
            assert time.monotonic() < deadline, f"{name} never became {value}"
            time.sleep(0.01)


@contextlib.contextmanager
def serving(model: object, *flags: object, **variables: object) -> Iterator[Server]:
    arguments = ["serve", "-m", model, "--port", 0, "--name", "test", *flags]
    with started(*arguments, env=environment(**variables)) as process:
        read_until(process.stderr.fileno(), b"Serving at http://127.0.0.1:")
        yield Server(process, int(read_until(process.stderr.fileno(), b"\n")))
        if IS_SANITIZED:  # leaks are looked for at a clean exit
            process.terminate()
            process.communicate(timeout=TIMEOUT)


def asking(text: object = "Hi", **parameters: object) -> dict[str, Any]:
    return {"model": "test", "messages": [{"role": "user", "content": text}], **parameters}

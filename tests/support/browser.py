"""Headless Chromium, driven through its DevTools pipe. It can reach nothing but loopback."""

import base64
import contextlib
import json
import os
import socket
import subprocess
import time

from support.command import TIMEOUT
from support.paths import ROOT

UNPACKED = ROOT / ".cache/chromium/usr/lib"
FLAGS = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--remote-debugging-pipe",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Page:
    def __init__(self, channel):
        self.channel, self.unread, self.calls, self.events = channel, b"", 0, []
        self.session = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        self.calls += 1
        message = {"id": self.calls, "method": method, "params": params, **self.session}
        self.channel.sendall(json.dumps(message).encode() + b"\0")
        while True:
            while b"\0" not in self.unread:
                self.unread += (more := self.channel.recv(1 << 20))
                assert more, "Chromium has ended"
            text, _, self.unread = self.unread.partition(b"\0")
            reply = json.loads(text)
            if reply.get("id") == self.calls:
                assert "error" not in reply, reply
                return reply["result"]
            self.events.append(reply)

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def value(self, expression):
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)[
            "result"
        ].get("value")

    def text(self, selector):
        return self.value(f"document.querySelector({json.dumps(selector)})?.textContent")

    def wait_for(self, selector):
        deadline = time.monotonic() + TIMEOUT
        while self.text(selector) is None:
            assert time.monotonic() < deadline, f"there is no {selector}"
            time.sleep(0.02)

    def click(self, selector):
        self.value(f"document.querySelector({json.dumps(selector)}).click()")

    def type(self, selector, text):
        self.value(f"document.querySelector({json.dumps(selector)}).focus()")
        self.call("Input.insertText", text=text)

    def press_enter(self):
        self.call(
            "Input.dispatchKeyEvent",
            type="keyDown",
            key="Enter",
            text="\r",
            windowsVirtualKeyCode=13,
        )

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])


@contextlib.contextmanager
def browser(profile):
    program = os.environ.get("CHROMIUM", UNPACKED / "chromium/chromium-headless-shell")
    libraries = ":".join(map(str, [*UNPACKED.glob("*-linux-gnu"), *UNPACKED.glob("*/pulseaudio")]))
    ours, theirs = socket.socketpair()
    ours.settimeout(TIMEOUT)
    # It reads descriptor 3 and writes 4.
    command = [
        "sh",
        "-c",
        'exec "$@" 3<&0 4<&0',
        "sh",
        program,
        *FLAGS,
        f"--user-data-dir={profile}",
    ]
    env = os.environ | {"LD_LIBRARY_PATH": libraries}
    with ours, subprocess.Popen(command, stdin=theirs, env=env) as process:
        theirs.close()
        try:
            yield Page(ours)
        finally:
            process.terminate()

"""A `tokenmill serve` on loopback, for a process that exists only to hold it."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import Future
from pathlib import Path

_PROGRAM = Path(__file__).parent / "bin" / "tokenmill"
_READY = "Serving at "
_PR_SET_PDEATHSIG = 1


class LocalServer:
    """Returns once it serves. From then on, the end of either process ends the other."""

    def __init__(self, *flags: str) -> None:
        ready: Future[str] = Future()
        threading.Thread(target=_run, args=(flags, ready), daemon=True).start()
        self.address = ready.result()


def _run(flags: tuple[str, ...], ready: Future[str]) -> None:
    """The kernel ties the server to the thread that starts it, so this one stays."""
    prctl = ctypes.CDLL(None).prctl
    try:
        with subprocess.Popen(
            [_PROGRAM, "serve", "--port=0", *flags],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            errors="replace",
            preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
        ) as process:
            line = ""
            for line in process.stderr or ():
                sys.stderr.write(line)
                if line.startswith(_READY):
                    ready.set_result(line.removeprefix(_READY).strip())
    except OSError as error:
        line = str(error)
    if ready.done():
        os._exit(1)
    ready.set_exception(RuntimeError(f"the server did not start: {line.strip()}"))

"""Runs jobs that need PyTorch, transformers or the model builder, which take long to import.

One process imports each job's module once, and forks for the job. So a job starts at once, and
whatever it patches or breaks ends with it.
"""

import functools
import gc
import importlib
import os
import pickle
import subprocess
import tempfile
import threading
import traceback
from pathlib import Path
from typing import Any

from support.sanitizers import PLAIN_PYTHON

_ONE_AT_A_TIME = threading.Lock()


@functools.cache
def _process() -> "subprocess.Popen[bytes]":
    """It ends when we do, since its input closes."""
    settings = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "1", "TQDM_DISABLE": "1"}
    return subprocess.Popen(
        [PLAIN_PYTHON, "-m", __name__],
        cwd=Path(__file__).parents[1],
        env={**os.environ, **settings},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )


def in_workshop(job: str, *arguments: object) -> Any:
    """The result of a function of a `support` module, named like "makers.export"."""
    with _ONE_AT_A_TIME:
        process = _process()
        assert process.stdin and process.stdout
        pickle.dump((job, arguments), process.stdin)
        process.stdin.flush()
        succeeded, result = pickle.load(process.stdout)
    if not succeeded:
        raise RuntimeError(f"{job} failed:\n{result[-3000:]}")
    return result


def _run_in_fork(job: str, arguments: tuple[object, ...]) -> tuple[bool, object]:
    """Whether the job succeeded, and its result or else all that it printed."""
    module, name = job.rsplit(".", 1)
    function = getattr(importlib.import_module(f"support.{module}"), name)
    gc.freeze()  # a collection in the fork would copy every page
    with tempfile.TemporaryFile() as result, tempfile.TemporaryFile() as log:
        child = os.fork()
        if child == 0:
            status = 1
            try:
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
                pickle.dump(function(*arguments), result)
                result.flush()
                status = 0
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(status)
        succeeded = os.waitpid(child, 0)[1] == 0
        result.seek(0)
        log.seek(0)
        return succeeded, pickle.load(result) if succeeded else log.read().decode(errors="replace")


def _serve() -> None:
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    importlib.import_module("torch")  # it needs a newer C++ library than ONNX Runtime would load
    while requests.peek(1):
        job, arguments = pickle.load(requests)
        try:
            reply = _run_in_fork(job, arguments)
        except Exception:
            reply = False, traceback.format_exc()
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    _serve()

"""Runs the built `tokenmill` command."""

import contextlib
import os
import select
import subprocess

from support.paths import COMMAND

TIMEOUT = 120


def environment(**variables):
    """Ours, less all that would steer a download, so that no test can reach a real hub or cache."""

    def steers(name):
        return name.startswith(("HF_", "HUGGING", "SSL_")) or name.endswith(("_PROXY", "_BUNDLE"))

    kept = {name: value for name, value in os.environ.items() if not steers(name.upper())}
    given = {name: str(value) for name, value in variables.items()}
    return kept | {"HF_HUB_OFFLINE": "1", "HF_HOME": "/nonexistent"} | given


def tokenmill(*arguments, piped=b"", env=None, cwd=None):
    result = subprocess.run(
        [COMMAND, *map(str, arguments)],
        input=piped.encode() if isinstance(piped, str) else piped,
        capture_output=True,
        env=env or environment(),
        cwd=cwd,
        timeout=TIMEOUT,
    )
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    return result


def output_of(*arguments, **options):
    result = tokenmill(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def error_of(*arguments, **options):
    result = tokenmill(*arguments, **options)
    assert result.returncode in (1, 2), result.stderr
    assert result.stdout == ""
    return result.stderr


@contextlib.contextmanager
def started(*arguments, env=None, **streams):
    """The running command, whose streams are pipes unless given."""
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | streams
    command = [COMMAND, *map(str, arguments)]
    with subprocess.Popen(command, env=env or environment(), bufsize=0, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(descriptor, ending):
    text = b""
    while not text.endswith(ending):
        assert select.select([descriptor], [], [], TIMEOUT)[0], text
        byte = os.read(descriptor, 1)
        assert byte, text
        text += byte
    return text.decode(errors="replace")

"""The `tokenmill` command: a program inside the package, which takes this process over."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parent / "bin" / "tokenmill"
    # Python ignores these two, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        os.execv(program, ["tokenmill", *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"tokenmill: cannot run {program}: {error.strerror}")


if __name__ == "__main__":
    main()

"""A bar for a slow load, like that of a download."""

import contextlib
import sys
import threading
from collections.abc import Iterator

from tokenmill import _core

_SLOW_SECONDS = 1.0
_SECONDS_PER_BAR = 0.1


def _draw(progress: _core.Progress, ended: threading.Event) -> None:
    if ended.wait(_SLOW_SECONDS):
        return
    from huggingface_hub.utils.tqdm import tqdm  # which obeys HF_HUB_DISABLE_PROGRESS_BARS

    form = "Loading {percentage:3.0f}%|{bar}|"
    with tqdm(total=1, initial=progress.share(), bar_format=form, leave=False) as bar:
        while not ended.wait(_SECONDS_PER_BAR):
            bar.n = progress.share()
            bar.refresh()


@contextlib.contextmanager
def shown_if_slow() -> Iterator[_core.Progress | None]:
    """Another thread draws it, so that the library never waits for the GIL as it loads."""
    try:
        on_terminal = sys.stderr.isatty()
    except (AttributeError, ValueError):  # it is None, a stand-in or closed
        on_terminal = False
    if not on_terminal:
        yield None
        return
    progress, ended = _core.Progress(), threading.Event()
    drawer = threading.Thread(target=_draw, args=(progress, ended), daemon=True)
    drawer.start()
    try:
        yield progress
    finally:
        ended.set()
        drawer.join()

"""Runs functions on the real GenAI, which cannot share a process with our copy of its symbols."""

import functools
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from support.sanitizers import PLAIN_PYTHON


@functools.cache
def _process():
    context = multiprocessing.get_context("spawn")
    context.set_executable(PLAIN_PYTHON)
    return ProcessPoolExecutor(1, mp_context=context)


def on_genai(function, *args, **kwargs):
    """The result of a function from a `support` module, called where `og` is GenAI."""
    return _process().submit(function, *args, **kwargs).result()

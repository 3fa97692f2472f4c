"""Generator calls that GenAI's Python module does not make, or makes only in one order."""

import ctypes
from ctypes import byref, c_bool, c_double, c_int32, c_size_t, c_void_p

import pytest

from support.fixtures import tiny_checkpoint
from support.paths import LIBRARY


def call(name, *arguments, returns=c_void_p):
    function = ctypes.CDLL(str(LIBRARY))[name]
    function.restype = returns
    return function(*arguments)


def succeed(name, *arguments):
    result = call(name, *arguments)
    assert result is None, call("OgaResultGetError", c_void_p(result), returns=ctypes.c_char_p)


@pytest.fixture
def generator():
    """Has room for one more token, and has outlived its model and its parameters."""
    model, params, handle = c_void_p(), c_void_p(), c_void_p()
    succeed("OgaCreateModel", bytes(tiny_checkpoint()), byref(model))
    succeed("OgaCreateGeneratorParams", model, byref(params))
    succeed("OgaGeneratorParamsSetSearchNumber", params, b"max_length", c_double(4))
    succeed("OgaCreateGenerator", model, params, byref(handle))
    call("OgaDestroyModel", model, returns=None)
    call("OgaDestroyGeneratorParams", params, returns=None)
    succeed("OgaGenerator_AppendTokens", handle, (c_int32 * 3)(5, 6, 7), c_size_t(3))
    yield handle
    call("OgaDestroyGenerator", handle, returns=None)


def test_computing_logits_picks_no_token(generator):
    counts = []
    for step in ["ComputeLogits", "ComputeLogits", "GenerateNextToken"]:
        succeed(f"OgaGenerator_{step}", generator)
        counts.append(call("OgaGenerator_TokenCount", generator, returns=c_size_t))
    assert counts == [3, 3, 4]


def test_a_terminated_generator_is_not_done(generator):
    succeed("OgaGenerator_GenerateNextToken", generator)
    for value, terminated in [(b"1", True), (b"0", False)]:
        succeed("OgaGenerator_SetRuntimeOption", generator, b"terminate_session", value)
        assert call("OgaGenerator_IsSessionTerminated", generator, returns=c_bool) == terminated
        assert call("OgaGenerator_IsDone", generator, returns=c_bool) != terminated

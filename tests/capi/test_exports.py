"""The library's symbols, and what each does with nothing but null arguments."""

import ctypes
import importlib.util
import re
import subprocess
from pathlib import Path

import pytest

from support.paths import LIBRARY, ROOT

HEADERS = "".join(
    (ROOT / "include" / name).read_text() for name in ["tokenmill_c.h", "ort_genai_c.h"]
)
SUPPORTED, NOT_SUPPORTED = HEADERS.split("==== Not supported ====")
STUBS = ROOT / "src" / "capi" / "not_supported.cc"
RETURN_TYPES = {"void": None, "bool": ctypes.c_bool, "double": ctypes.c_double}


def exports(library):
    command = ["nm", "--dynamic", "--defined-only", "--format=just-symbols", library]
    return set(subprocess.check_output(command, text=True).split())


def declarations(header):
    """The return type, name and parameters of each function."""
    found = re.findall(r"^OGA_EXPORT (.+?)\sOGA_API_CALL\s(\w+)\((.*?)\);", header, re.M | re.S)
    return [(returns, name, parameters.split(",")) for returns, name, parameters in found]


def call_with_nulls(returns, name, parameters):
    """The function's value, or its error's message."""
    library = ctypes.CDLL(str(LIBRARY))
    function = getattr(library, name)
    function.restype = RETURN_TYPES.get(returns, ctypes.c_void_p)
    value = function(*[None] * len(parameters))
    if returns != "OgaResult*" or value is None:
        return value
    library.OgaResultGetError.restype = ctypes.c_char_p
    message = library.OgaResultGetError(ctypes.c_void_p(value)).decode()
    library.OgaDestroyResult(ctypes.c_void_p(value))
    return message


def test_every_function_of_genai_is_exported():
    package = Path(importlib.util.find_spec("onnxruntime_genai").origin).parent
    theirs = {name for name in exports(package / "libonnxruntime-genai.so") if name[:3] == "Oga"}
    assert len(theirs) == 216
    assert theirs - exports(LIBRARY) == set()


def test_only_the_declared_functions_are_exported():
    ours = exports(LIBRARY)
    assert ours == {name for _, name, _ in declarations(HEADERS)}
    assert all(name.startswith(("Oga", "Tokenmill")) for name in ours)


@pytest.mark.unsanitized("the sanitizers need the shared one")
def test_the_cxx_runtime_is_linked_statically():
    dynamic_section = subprocess.check_output(["readelf", "--dynamic", LIBRARY], text=True)
    assert "libc.so" in dynamic_section
    assert "libstdc++" not in dynamic_section
    assert "libgcc_s" not in dynamic_section


def test_null_arguments_are_named():
    needs_no_pointer = {"TokenmillVersion", "OgaSetLogCallback", "OgaSetCurrentGpuDeviceId"}
    for returns, name, parameters in declarations(SUPPORTED):
        if name in needs_no_pointer:
            continue
        answer = call_with_nulls(returns, name, parameters)
        if returns == "OgaResult*":
            pointers = [parameter.split()[-1] for parameter in parameters if "*" in parameter]
            assert answer in [f"{name}: {pointer} is null" for pointer in pointers]
        else:
            assert not answer, name


def test_what_the_header_marks_as_not_supported_says_so():
    for returns, name, parameters in declarations(NOT_SUPPORTED):
        answer = call_with_nulls(returns, name, parameters)
        if returns == "OgaResult*":
            assert answer == f"{name} is not supported"
        else:
            assert not answer, name


def test_the_docs_name_exactly_what_is_not_supported():
    section = (ROOT / "docs" / "c-api.md").read_text().split("## Not supported\n")[1]
    rows = re.findall(r"^\| ([^|]+) \| (`Oga.*) \|$", section, re.M)
    features = ["Multi-token prediction heads", "Streaming speech models", "Model packages"]
    assert [feature for feature, _ in rows] == features
    named = {name for _, functions in rows for name in re.findall(r"`(\w+)`", functions)}
    stubs = re.findall(r"^\w+\((?:[\w *]+, )??(Oga\w+),", STUBS.read_text(), re.M)
    assert named == set(stubs) == {name for _, name, _ in declarations(NOT_SUPPORTED)}

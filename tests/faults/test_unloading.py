"""A host that loads the library, uses it and unloads it, over and over."""

import json

import pytest

from support import images
from support.fixtures import genai_folder, tiny_checkpoint
from support.paths import LIBRARY, PRESET
from support.python_process import printed_by
from support.toy_graphs import Toy

HOST = """
import _ctypes, ctypes, json, os, sys, threading
from ctypes import byref, c_char_p, c_double, c_int32, c_size_t, c_void_p
from pathlib import Path

path, folder, picture, shuts_down = sys.argv[1:]

def use(library, texts):
    made = []

    def call(name, *arguments):
        function = getattr(library, name)
        function.restype, library.OgaResultGetError.restype = c_void_p, c_char_p
        if result := function(*arguments):
            sys.exit(library.OgaResultGetError(c_void_p(result)))

    def make(kind, name, *arguments):
        made.append((kind, c_void_p()))
        call(name, *arguments, byref(made[-1][1]))
        return made[-1][1]

    make("Images", "OgaLoadImage", picture.encode())
    model = make("Model", "OgaCreateModel", folder.encode())
    params = make("GeneratorParams", "OgaCreateGeneratorParams", model)
    call("OgaGeneratorParamsSetSearchNumber", params, b"max_length", c_double(8))
    generator = make("Generator", "OgaCreateGenerator", model, params)
    call("OgaGenerator_AppendTokens", generator, (c_int32 * 3)(3, 4, 5), c_size_t(3))
    for _ in range(3):
        call("OgaGenerator_GenerateNextToken", generator)
    library.OgaGenerator_GetSequenceData.restype = ctypes.POINTER(c_int32)
    texts.add(tuple(library.OgaGenerator_GetSequenceData(generator, c_size_t(0))[:6]))
    for kind, handle in made:
        getattr(library, "OgaDestroy" + kind)(handle)

def cycles(count, texts=set()):
    for _ in range(count):
        library = ctypes.CDLL(path)
        use(library, texts)
        if shuts_down == "True":
            library.OgaShutdown()
        _ctypes.dlclose(library._handle)
    return {
        "texts": len(texts),
        "threads": len(os.listdir("/proc/self/task")),
        "descriptors": len(os.listdir("/proc/self/fd")),
        "mappings": len(Path("/proc/self/maps").read_text().splitlines()),
        "heap": heap_in_use(),
    }

def heap_in_use():
    class Figures(ctypes.Structure):
        _fields_ = [("all", ctypes.c_int * 10)]

    mallinfo = ctypes.CDLL(None).mallinfo
    mallinfo.restype = Figures
    figures = mallinfo().all
    return figures[4] + figures[7]  # hblkhd and uordblks

print(json.dumps([cycles(10), cycles(40)]))
"""


@pytest.mark.parametrize("shuts_down", [False, True])
@pytest.mark.parametrize("backend", ["cpu", "ort"])
def test_nothing_grows(tmp_path, backend, shuts_down):
    folder = Toy().save(tmp_path) if backend == "ort" else genai_folder(tiny_checkpoint(), "fp32")
    picture = tmp_path / "picture.png"
    picture.write_bytes(images.encoded(images.scene()))
    early, late = json.loads(printed_by(HOST, LIBRARY, folder, picture, shuts_down))
    print(early, late)
    assert late["texts"] == 1
    assert (late["threads"], late["descriptors"]) == (early["threads"], early["descriptors"])
    if PRESET != "thread":  # whose own mappings grow with the threads that have come and gone
        assert late["mappings"] < early["mappings"] + 20  # of 40 cycles: allocators' own vary
    assert late["heap"] < early["heap"] + 100_000

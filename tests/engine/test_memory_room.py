"""A model that is too large is refused with both figures, and one that fits is not."""

import json
import math
import os
import re
import struct

import onnx
import pytest

import tokenmill
from support.fixtures import genai_folder, tiny_checkpoint
from support.folder_trials import Trial, outcome, under_limits
from support.paths import PRESET
from support.random_llama import Llama
from support.toy_graphs import Toy

FIGURES = r"need at least (\d+) MB, and the (?:machine|process's cgroup) can spare (\d+) MB"
HUGE = Llama(250, 32768, 131072, 256, 256, 128, 1024)  # 4 trillion weights
maps_terabytes = pytest.mark.skipif(PRESET == "thread", reason="TSan leaves too few addresses")


def sparse_checkpoint(folder, llama):
    """Its weights are holes, which take no room on the disk."""
    header, end = {}, 0
    for name, shape in (item for shard in llama.shards() for item in shard.items()):
        start, end = end, end + 2 * math.prod(shape)
        header[f"{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    (weights := folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text)
    os.truncate(weights, 8 + len(text) + end)
    (folder / "config.json").write_text(json.dumps({"model_type": "llama", **vars(llama)}))
    return 8 + len(text) + end


def figures_of(folder, file_bytes, **variables):
    """The process has address space for the file, and none for a copy."""
    error = under_limits(outcome, Trial(folder), SPARE_BYTES=file_bytes + 2**30, **variables)
    assert error.startswith(f"too little memory: the weights of {folder}")
    needed, spare = map(int, re.search(FIGURES, error).groups())
    assert 0 < spare < needed
    return needed


@maps_terabytes
@pytest.mark.parametrize(("form", "bits"), [("int4", 4.5), ("int8", 8.5), ("original", 16)])
def test_a_checkpoint_larger_than_the_machine(tmp_path, form, bits):
    needed = figures_of(tmp_path, sparse_checkpoint(tmp_path, HUGE), TOKENMILL_WEIGHTS=form)
    assert needed == pytest.approx(HUGE.weights_per_token() * bits / 8e6, rel=1e-3)


@maps_terabytes
def test_a_graph_larger_than_the_machine(tmp_path):
    model, size = onnx.load(Toy().save(tmp_path) / "model.onnx"), 4 * 10**12
    weight = model.graph.initializer.add(
        name="huge", data_type=1, dims=[10**6] * 2, data_location=1
    )
    for key, value in {"location": "holes", "length": str(size)}.items():
        weight.external_data.add(key=key, value=value)
    model.graph.node.append(onnx.helper.make_node("MatMul", ["logits", "huge"], ["product"]))
    onnx.save(model, tmp_path / "model.onnx")
    with (tmp_path / "holes").open("wb") as file:
        file.truncate(size)
    assert figures_of(tmp_path, size, TOKENMILL_BACKEND="ort") == size // 10**6 + 1


# The head and the two layers. The embedding, which is as large as the head, stays mapped.
WEIGHTS = 49152 * 128 + 2 * 128 * (3 * 128 + 3 * 288)


@pytest.mark.parametrize(
    ("dtype", "backend", "bytes_each"),
    [("float32", "cpu", 4), ("float32", "ort", 4), ("bfloat16", "cpu", 2)],
)
def test_only_what_is_copied_counts(monkeypatch, dtype, backend, bytes_each):
    """fp32 weights that came from bf16 narrow again."""
    folder, megabytes = genai_folder(tiny_checkpoint(dtype), "fp32"), WEIGHTS * bytes_each // 10**6
    monkeypatch.setenv("TOKENMILL_BACKEND", backend)
    monkeypatch.setenv("TOKENMILL_MEMORY_MB", str(megabytes))
    message = f"at least {megabytes + 1} MB, and TOKENMILL_MEMORY_MB allows {megabytes} MB"
    with pytest.raises(RuntimeError, match=message):
        tokenmill.Model(folder)
    monkeypatch.setenv("TOKENMILL_MEMORY_MB", str(megabytes + 1))
    assert tokenmill.Model(folder).type == "llama"

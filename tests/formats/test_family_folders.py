"""Each family's GenAI folders run on our kernels, with GenAI's results."""

import json
import re
from pathlib import Path

import numpy as np
import onnxruntime_genai as og
import pytest
from onnx import TensorProto, numpy_helper

from support import scoring
from support.command import output_of
from support.families import ON_OUR_KERNELS, TOKENS, VOCAB_SIZE, family_checkpoint
from support.fixtures import genai_folder, tiny_checkpoint
from support.folders import (
    OLD_FAMILIES,
    error_against_genai,
    errors,
    family_folder,
    load_on_the_cpu,
    load_without_fusing,
    logits_of_runs,
)
from support.genai import on_genai
from support.graph_editor import GraphEditor, edit_config, set_attributes
from support.peft_adapters import adaptable_folder, onnx_adapter, peft_adapter, peft_logits


@pytest.fixture(autouse=True)
def without_onnx_runtime(monkeypatch):
    monkeypatch.setenv("TOKENMILL_BACKEND", "cpu")


@pytest.mark.parametrize("name", [*ON_OUR_KERNELS, *(f"old {name}" for name in OLD_FAMILIES)])
def test_fp32_logits_are_genais(name, monkeypatch):
    folder = family_folder(name)
    assert error_against_genai(folder) < 1e-4
    monkeypatch.delenv("TOKENMILL_BACKEND")
    assert json.loads(output_of("inspect", folder, "--json"))["backend"] == "cpu"


def load_with_float_activations(config):
    options = {"session_options": {"tokenmill.activations": "fp32"}}
    config.overlay(json.dumps({"model": {"decoder": options}}))
    return og.Model(config)


@pytest.mark.parametrize(
    "build",
    [
        "phi2, int4, block_size=16",
        "phi35, int4, block_size=128, is_symmetric=false, nodes_to_exclude=/lm_head/MatMul",
        "phi4mini, int4, algo_config=k_quant_mixed",
        "mistral, int4, use_qdq=true, is_symmetric=false",
        "qwen3, int4, block_size=256, fuse_qkv=false, prune_lm_head=true",
        "gemma3, int4, fuse_mlp_gate_up=true",
        "granite, int8",
        "llama, int4, use_qdq=true",
        "llama, int4, op_types_to_quantize=MatMul/Gather",
        "old gemma2, int4",
    ],
)
def test_quantised_logits_are_as_near_exact_arithmetic_as_genais(build, tmp_path):
    folder = family_folder(*build.split(", "))
    editor = GraphEditor(folder)
    for node in editor.nodes("MatMulNBits"):
        set_attributes(node, accuracy_level=0)
    exact = on_genai(logits_of_runs, editor.save(tmp_path), load=load_without_fusing)
    assert errors(logits_of_runs(folder, load=load_with_float_activations), exact).max() < 1e-4
    theirs = errors(on_genai(logits_of_runs, folder), exact).mean()
    assert errors(logits_of_runs(folder), exact).mean() <= max(1.1 * theirs, 1e-4)


@pytest.mark.parametrize(
    ("name", "precision"),
    [
        ("phi2", "fp16"),
        ("phi35", "bf16"),
        ("qwen3", "fp16"),
        ("gemma3", "bf16"),
        ("granite", "fp16"),
        ("old phi35", "fp16"),
    ],
)
def test_a_cuda_export_matches_its_cpu_twin(name, precision):
    # A token meets some 16 rounded tensors in a row.
    tolerance = 16 * {"fp16": 2**-11, "bf16": 2**-8}[precision]
    logits = logits_of_runs(family_folder(name, precision, provider="cuda"), load=load_on_the_cpu)
    assert errors(logits, on_genai(logits_of_runs, family_folder(name))).max() < tolerance


def widen_to_fp32(editor):
    constants = [node.attribute[0].t for node in editor.nodes("Constant")]
    for tensor in [*editor.graph.initializer, *constants]:
        if tensor.data_type == TensorProto.FLOAT16:
            values = numpy_helper.to_array(tensor).astype("f4")
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    for port in [*editor.graph.input, *editor.graph.output]:
        if port.type.tensor_type.elem_type == TensorProto.FLOAT16:
            port.type.tensor_type.elem_type = TensorProto.FLOAT
    for cast in editor.nodes("Cast"):
        if cast.attribute[0].i == TensorProto.FLOAT16:
            set_attributes(cast, to=TensorProto.FLOAT)


@pytest.mark.parametrize("name", ["gemma2", "old phi2"])
def test_an_int4_cuda_export_is_computed_in_fp32(name, tmp_path):
    folder = family_folder(name, "int4", provider="cuda")
    editor = GraphEditor(folder)
    widen_to_fp32(editor)
    edit_config(editor.save(tmp_path), lambda model: model["decoder"].update(session_options={}))
    expected = on_genai(logits_of_runs, tmp_path)
    assert errors(logits_of_runs(folder, load=load_on_the_cpu), expected).max() < 1e-4


def test_a_cuda_export_gives_tensors_of_its_own_types():
    def tensors(folder):
        generator = scoring.new_generator(load_on_the_cpu(og.Config(str(folder))))
        generator.append_tokens(TOKENS[:5])
        assert generator.get_logits().dtype == np.float32
        return [generator.get_output(name) for name in ["logits", "present.1.key"]]

    halves = tensors(family_folder("qwen3", "fp16", provider="cuda"))
    assert halves[0].shape == (1, 5, VOCAB_SIZE)
    for half, full in zip(halves, tensors(family_folder("qwen3")), strict=True):
        assert half.dtype == np.float16
        np.testing.assert_allclose(half, full, atol=0.02)


def test_a_cuda_export_names_its_provider_until_that_is_cleared():
    with pytest.raises(RuntimeError, match='is "cpu", and the provider is "cuda"'):
        og.Model(str(family_folder("qwen3", "fp16", provider="cuda")))


def resident_bytes(file):
    """How much of a file this process has mapped and in memory, or None if it maps none."""
    pattern = rf"{re.escape(str(file.resolve()))}\n(?:.*\n)*?Rss: +(\d+) kB"
    sizes = re.findall(pattern, Path("/proc/self/smaps").read_text())
    return 1024 * sum(map(int, sizes)) if sizes else None


@pytest.mark.parametrize("name", ["model.onnx", "model.onnx.data"])
def test_big_tables_stay_mapped_and_unread(name):
    # LongRoPE's tables fill the first graph, and an fp32 embedding most of the second's data.
    in_graph = name == "model.onnx"
    folder = family_folder("old phi35") if in_graph else genai_folder(tiny_checkpoint(), "int4")
    model = scoring.load(folder)
    scoring.logits_after(model, [TOKENS])
    assert resident_bytes(folder / name) < (folder / name).stat().st_size / 2


def logits_with(model, *files):
    adapters = og.Adapters(model)
    generator = scoring.new_generator(model)
    for file in files:
        adapters.load(str(file), file.parent.name)
        generator.set_active_adapter(adapters, file.parent.name)
    rows = []
    for piece in np.split(TOKENS[:24], range(20, 24)):
        generator.append_tokens(piece)
        rows.append(generator.get_logits().ravel())
    return np.array(rows)


def assert_matches_peft(logits, checkpoint, adapter, tolerance=1e-4):
    assert errors(logits, peft_logits(checkpoint, adapter)[19:24]).max() < tolerance


@pytest.mark.parametrize("name", ["llama", "qwen3"])
def test_a_baked_adapter_matches_peft(name):
    checkpoint = family_checkpoint(name)
    adapter = peft_adapter(checkpoint)
    model = scoring.load(genai_folder(checkpoint, "fp32", f"adapter_path={adapter}"))
    assert_matches_peft(logits_with(model), checkpoint, adapter)


def test_a_baked_adapter_may_be_quantised():
    checkpoint = family_checkpoint("llama")
    options = [f"adapter_path={peft_adapter(checkpoint)}", "accuracy_level=0"]
    assert error_against_genai(genai_folder(checkpoint, "int4", *options)) < 1e-4


def test_adapter_files_of_any_rank_and_targets_match_peft():
    checkpoint = family_checkpoint("llama")
    folder = adaptable_folder(checkpoint, peft_adapter(checkpoint))
    model = scoring.load(folder)
    partial = peft_adapter(checkpoint, 1, r=4, target_modules=["v_proj", "up_proj"])
    for adapter in [peft_adapter(checkpoint), partial]:
        assert_matches_peft(logits_with(model, onnx_adapter(adapter)), checkpoint, adapter)
    plain = logits_with(scoring.load(family_folder("llama")))
    np.testing.assert_array_equal(logits_with(model), plain)


def test_an_adapter_inputs_default_applies_until_an_adapter_replaces_it(tmp_path):
    checkpoint = family_checkpoint("llama")
    default, other = peft_adapter(checkpoint), peft_adapter(checkpoint, 1)
    editor = GraphEditor(genai_folder(checkpoint, "fp32", f"adapter_path={default}"))
    for tensor in editor.graph.initializer:
        if ".lora_" in tensor.name:
            editor.add_input(tensor.name, tensor.dims)
    model = scoring.load(editor.save(tmp_path))
    assert_matches_peft(logits_with(model), checkpoint, default)
    assert_matches_peft(logits_with(model, onnx_adapter(other)), checkpoint, other)

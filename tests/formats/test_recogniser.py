"""Altered graphs are either run as GenAI runs them or refused by name, and never misread."""

import mmap
import random
import re

import numpy as np
import onnxruntime_genai as og
import pytest
from onnx import TensorProto, helper

from support.decoding import logits_after_each
from support.fixtures import linked_copy
from support.folders import errors, load_without_fusing
from support.genai import on_genai
from support.graph_editor import edit_config, set_attributes, swap_inputs
from support.graph_forms import (
    ACCEPTED,
    ATTENTION,
    BUILDS,
    DOWN,
    NORM,
    altered,
    built,
)

APPENDS = [list(range(5, 250, 12)), [77], [255, 3, 100]]


@pytest.fixture(autouse=True)
def without_onnx_runtime(monkeypatch):
    """It would run the graphs that are refused, and hide a refusal of those that should not be."""
    monkeypatch.setenv("TOKENMILL_BACKEND", "cpu")


def assert_matches_genai(folder):
    expected = on_genai(logits_after_each, folder, APPENDS, load_without_fusing)
    assert errors(logits_after_each(folder, APPENDS, load_without_fusing), expected).max() < 1e-4


@pytest.mark.parametrize("precision", BUILDS)
def test_the_builders_graph_matches_genai(precision):
    assert_matches_genai(built(precision))


@pytest.mark.parametrize("form", ACCEPTED)
def test_an_accepted_form_matches_genai(form, tmp_path):
    assert_matches_genai(altered(*ACCEPTED[form], tmp_path))


@pytest.mark.parametrize(
    ("form", "names"),
    [
        ("fp32", ["model.onnx", "model.onnx.data"]),
        ("int4", ["model.onnx", "model.onnx.data"]),
        ("int4", ["model.onnx"]),
        ("int4", ["model.onnx.data"]),
        ("untied", ["model.onnx"]),
        ("tied with zero points", ["model.onnx"]),
    ],
)
def test_files_in_memory_are_needed_only_until_the_model_exists(form, names, tmp_path):
    source = built(form) if form in BUILDS else altered(*ACCEPTED[form], tmp_path / "source")
    folder = linked_copy(source, tmp_path / "partial")
    for name in names:
        (folder / name).unlink()

    def load(config):
        # Whole pages, as a mapped file has, so that releasing them by mistake would zero them.
        buffers = {
            name: mmap.mmap(-1, (source / name).stat().st_size, mmap.MAP_PRIVATE) for name in names
        }
        for name, buffer in buffers.items():
            buffer[:] = (source / name).read_bytes()
            config.add_model_data(name, np.frombuffer(buffer, "u1"))
        model = og.Model(config)
        for name, buffer in buffers.items():
            assert buffer[:] == (source / name).read_bytes()
            buffer[:] = b"\xff" * len(buffer)
        return model

    expected = logits_after_each(source, APPENDS)
    np.testing.assert_array_equal(logits_after_each(folder, APPENDS, load), expected)


@pytest.mark.parametrize("precision", BUILDS)
def test_names_and_order_change_nothing(precision, tmp_path):
    def disguise(editor):
        for op_type in ["Mul", "Add", "SkipSimplifiedLayerNormalization"]:
            for node in editor.nodes(op_type):
                swap_inputs(node)
        nodes = list(editor.graph.node)
        random.Random(0).shuffle(nodes)
        for node in nodes:
            node.name = ""
            for names in [node.input, node.output]:
                names[:] = [name and f"é{name}" for name in names]
        del editor.graph.node[:]
        editor.graph.node.extend(nodes)
        for item in [*editor.graph.input, *editor.graph.output, *editor.graph.initializer]:
            item.name = f"é{item.name}"

    def rename_roles(model):
        for roles in [model["decoder"]["inputs"], model["decoder"]["outputs"]]:
            roles.update({role: f"é{name}" for role, name in roles.items()})

    edit_config(altered(precision, disguise, tmp_path), rename_roles)
    expected = logits_after_each(built(precision), APPENDS)
    np.testing.assert_array_equal(logits_after_each(tmp_path, APPENDS), expected)


def refusal(folder):
    with pytest.raises(RuntimeError) as error:
        og.Model(str(folder))
    return str(error.value)


@pytest.mark.parametrize(
    ("node", "attribute", "value"),
    [
        (ATTENTION, "local_window_size", 0),
        (ATTENTION, "softcap", 30.5),
        (ATTENTION, "rotary_interleaved", 1),
        (ATTENTION, "scale", 0.5),
        (ATTENTION, "kv_num_heads", 3),
        (ATTENTION, "num_heads", -4),
        (DOWN, "block_size", 8),
        (DOWN, "bits", 2),
        (DOWN, "weight_prepacked", 1),
        (DOWN, "N", 2**62),
        ("layers.0/input_layernorm", "axis", 1),
        ("GatherBlockQuantized", "gather_axis", 1),
        ("Split", "axis", 1),
        ("Sub/Cast", "to", TensorProto.INT64),
        ("Shape", "start", 1),
        ("prune/Gather", "axis", 0),
    ],
)
def test_an_attributes_value_is_refused(node, attribute, value, tmp_path):
    altered("int4", lambda e: set_attributes(e.node(node), **{attribute: value}), tmp_path)
    assert re.search(f"{node}.* {attribute} = {value}", refusal(tmp_path))


@pytest.mark.parametrize(
    ("node", "index", "value", "message"),
    [
        (ATTENTION, 3, "past_key_values.0.key", 'expect the input "past_key_values.1.key"'),
        (ATTENTION, 3, "past_key_values.1.value", 'expect the input "past_key_values.1.key"'),
        (ATTENTION, 11, np.zeros(4, "f4"), "has an input 11"),
        (DOWN, 2, np.ones((160, 4), "f4"), "has the shape [160, 4], not [160, 5]"),
        (DOWN, 2, np.ones((160, 5), "f2"), "is fp16, not fp32"),
        (DOWN, 3, np.ones((160, 5), "f4"), "is fp32, not uint8"),
        (DOWN, 4, np.zeros(288, "i4"), "has an input 4"),
        ("down_proj/Add", 1, np.ones(1, "f4"), "has 1 biases, not 160"),
        (NORM, 0, "/model/layers.0/post_attention_layernorm/output_3", "where we expect output 3"),
        (NORM, 3, np.ones(160, "f4"), "has an input 3"),
        ("Split", 1, np.array([1, 574]), "splits 576 values into [1, 574]"),
        ("Slice", 1, np.array([32]), "holds [32], not [0]"),
        ("Slice", 2, np.array([128]), "ends at [128]"),
        ("Reshape", 1, np.array([512, 48]), "holds [512, 48], not [256, 96]"),
        ("ReduceSum", 0, "input_ids", 'expect the input "attention_mask"'),
        ("subgraph/Sub", 1, np.array([2]), "holds [2], not [1]"),
        ("subgraph/Gather", 1, np.array(0), "holds [0], not [1]"),
        ("prune/Gather", 1, np.array(0), "holds [0], not [-1]"),
    ],
)
def test_an_input_is_refused(node, index, value, message, tmp_path):
    altered("int4", lambda e: e.set_input(e.node(node), index, value), tmp_path)
    assert re.search(f"{node}.*{re.escape(message)}", refusal(tmp_path))


def port(name, element_type=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, element_type, None)


def cross_presents(editor):
    first, second = editor.nodes("GroupQueryAttention")
    first.output[1], second.output[1] = second.output[1], first.output[1]


def make_a_cycle(editor):
    editor.node(DOWN).input[0] = editor.node("layers.1/mlp/Mul").output[0]


def round_to_fp16(editor):
    node = editor.node(DOWN)
    narrowed = editor.add_node("Cast", [node.input[0]], to=TensorProto.FLOAT16)
    node.input[0] = editor.add_node("Cast", [narrowed], to=TensorProto.FLOAT)


REFUSED = {
    'is output 0 of node "extra 0" (Cast)': round_to_fp16,
    "is also an input, so": lambda e: e.add_input(e.node(DOWN).input[1], [288, 160]),
    "(Neg) is no part": lambda e: e.add_node("Neg", ["logits"]),
    'the input "more" is not': lambda e: e.graph.input.append(port("more")),
    'the output "cos_cache" is not': lambda e: e.graph.output.append(port("cos_cache")),
    '"cos_cache" is also an input': lambda e: e.graph.input.append(port("cos_cache")),
    '"logits" is fp16': lambda e: e.graph.output[0].CopyFrom(port("logits", TensorProto.FLOAT16)),
    '"present.1.key" as output 1': cross_presents,
    "already has another role": make_a_cycle,
    "is of opset 12": lambda e: setattr(e.model.opset_import[0], "version", 12),
    "has perm = [0, 1]": lambda e: set_attributes(e.node("Transpose"), perm=[0, 1]),
    "epsilon of an unexpected type": lambda e: set_attributes(e.node(NORM), epsilon=1),
    "do not fit inputs of [64, 128, 64]": lambda e: swap_inputs(e.node(ATTENTION)),
    "norm has 3 weights": lambda e: e.set_input(e.node(NORM), 2, np.ones(3, "f4")),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_graph_is_refused(message, tmp_path):
    assert message in refusal(altered("fp32", REFUSED[message], tmp_path))


def test_the_configs_vocabulary_must_be_the_graphs(tmp_path):
    edit_config(linked_copy(built("int4"), tmp_path), lambda model: model.update(vocab_size=300))
    assert re.search("vocab_size is 300, but .*model.onnx has 256", refusal(tmp_path))


@pytest.mark.parametrize("name", ["model.onnx", "model.onnx.data"])
@pytest.mark.parametrize("size", [None, 0, 1000, -1], ids=["missing", "empty", "short", "a byte"])
def test_a_cut_off_file_is_named(name, size, tmp_path):
    file = linked_copy(built("int4"), tmp_path) / name
    contents = file.read_bytes()
    file.unlink()
    if size is not None:
        file.write_bytes(contents[:size])
    assert re.search(f"{re.escape(str(file))}(: No such| is empty| is cut off)", refusal(tmp_path))

"""Each kind of node in the builders' graphs is altered in every small way, and never misread."""

import itertools
import re
from functools import partial

import onnxruntime_genai as og
import pytest
from onnx import NodeProto, helper

from support.families import SHORT_CONTEXT, TOKENS, family_checkpoint
from support.fixtures import genai_folder
from support.folders import (
    errors,
    family_folder,
    load_on_the_cpu,
    load_without_fusing,
    logits_of_runs,
)
from support.genai import on_genai
from support.graph_editor import GraphEditor, set_attributes, swap_inputs
from support.peft_adapters import adaptable_folder, peft_adapter

# We are set to ignore the first here, and GenAI's config must agree with the second.
UNCHANGED = ["accuracy_level", "sliding_window_cache"]
RUNS = [[TOKENS[:20], TOKENS[20:21]], [TOKENS[: SHORT_CONTEXT + 1]]]


def lora_folder(as_inputs):
    checkpoint = family_checkpoint("llama")
    adapter = peft_adapter(checkpoint)
    if as_inputs:
        return adaptable_folder(checkpoint, adapter)
    return genai_folder(checkpoint, "fp32", f"adapter_path={adapter}")


def built(name):
    if name.endswith("LoRA"):
        return lora_folder(as_inputs=name == "input LoRA")
    return family_folder(*name.split(", "), provider="cuda" if "bf16" in name else "cpu")


# Each graph, and the names of the nodes that it adds to those before it.
GRAPHS = {
    "mistralwindow": "",
    "phi2": "layernorm|mlp|Add",
    "phi35": "rope_caches|Attention",
    "qwen3": "attn/|embed",
    "gemma2": "embed|layernorm|Attention|act_fn|mlp/Mul|lm_head",
    "gemma3": "Attention",
    "granite": "/Mul|layernorm",
    "smollm3": "Attention",
    "old gemma": "attn_mask|act_fn",
    "mistral, int4, use_qdq=true, is_symmetric=false": "down_proj",
    "qwen3, int4, block_size=256, fuse_qkv=false, prune_lm_head=true": "embed|k_proj|lm_head",
    "gemma3, int4, fuse_mlp_gate_up=true": "Split|mlp/Mul",
    "llama, int4, op_types_to_quantize=MatMul/Gather": "embed",
    "baked LoRA": "k_proj|down_proj",
    "input LoRA": "up_proj",
}


@pytest.fixture(autouse=True)
def exact_and_on_our_kernels(monkeypatch):
    monkeypatch.setenv("TOKENMILL_BACKEND", "cpu")
    monkeypatch.setenv("TOKENMILL_ACTIVATIONS", "fp32")


def open_graph(name):
    editor = GraphEditor(built(name))
    for node in editor.nodes("MatMulNBits"):
        set_attributes(node, accuracy_level=0)
    return editor


def given_inputs(node):
    return [index for index, name in enumerate(node.input) if name]


def refusal(folder):
    try:
        load_on_the_cpu(og.Config(str(folder)))
    except RuntimeError as error:
        return str(error)
    return None


def additions(editor, node):
    """Alterations that add something, each with what its refusal must name."""

    def change_domain():
        node.domain = "" if node.domain else "com.microsoft"

    def negate(index):
        node.input[index] = editor.add_node("Neg", [node.input[index]])

    yield [node.name, "surprise"], partial(set_attributes, node, surprise=1)
    yield [node.name, "input 20"], partial(editor.set_input, node, 20, "input_ids")
    yield [], change_domain
    for index in given_inputs(node):
        yield [], partial(negate, index)


def other_values(value):
    if isinstance(value, int):
        return {0, 1, -1, value + 1, 2 * value, value // 2} - {value}
    if isinstance(value, float):
        return [0.0, -1.0, 2 * value + 0.25]
    if isinstance(value, bytes):
        return ["none", "other"]
    return [value[::-1]] if isinstance(value, list) else []


def changes(editor, node):
    """Alterations of what is there, each with its description."""

    def leave_out(index):
        node.input[index] = ""
        while node.input and not node.input[-1]:  # an empty last name can crash ONNX Runtime
            node.input.pop()

    def swap_branches():
        first, second = node.attribute
        first.name, second.name = second.name, first.name

    for name, old in {a.name: helper.get_attribute_value(a) for a in node.attribute}.items():
        if name not in UNCHANGED:
            for value in [None, *other_values(old)]:
                yield f"{name} = {value}", partial(set_attributes, node, **{name: value})
    for pair in itertools.combinations(given_inputs(node), 2):
        yield f"inputs {pair} swapped", partial(swap_inputs, node, *pair)
    for index in given_inputs(node):
        yield f"input {index} left out", partial(leave_out, index)
        for values in editor.constants(node.input[index]):
            for other in [values + 1, -values] if values.size <= 3 else []:
                yield f"input {index} = {other}", partial(editor.set_input, node, index, other)
    if len(node.output) > 1:
        yield "outputs reversed", node.output.reverse
    if node.op_type == "If":
        yield "branches swapped", swap_branches
        yield "a branch's outputs swapped", lambda: node.attribute[0].g.output.reverse()
    yield "skipped", lambda: editor.skip(node)


def altered_folders(editor, pattern, alterations, folder):
    """Saves the graph with each alteration of each chosen node in turn."""
    nodes = editor.graph.node
    original = [node.SerializeToString() for node in nodes]
    # Constants are altered through their readers.
    chosen = [n for n in nodes if re.search(pattern, n.name) and n.op_type != "Constant"]
    assert chosen
    for name in [node.name for node in chosen]:
        for count in itertools.count():
            node = next(node for node in nodes if node.name == name)
            label, alter = next(itertools.islice(alterations(editor, node), count, None), (0, None))
            if not alter:
                break
            alter()
            editor.save(folder)
            del nodes[:]
            nodes.extend(map(NodeProto.FromString, original))
            yield name, label


@pytest.mark.parametrize("graph", [*GRAPHS, "gemma3, bf16"])
def test_whatever_is_added_is_refused(graph, tmp_path):
    editor = open_graph(graph)
    pattern = GRAPHS.get(graph, "Cast|Attention")
    for node, named in altered_folders(editor, pattern, additions, tmp_path):
        message = refusal(tmp_path)
        assert message and all(part in message for part in named), (node, named, message)


@pytest.mark.parametrize("graph", GRAPHS)
def test_whatever_is_changed_is_refused_or_changes_our_result_to_match(graph, tmp_path):
    accepted, misread = 0, []
    for change in altered_folders(open_graph(graph), GRAPHS[graph], changes, tmp_path):
        if refusal(tmp_path):
            continue
        accepted += 1
        try:
            expected = on_genai(logits_of_runs, tmp_path, RUNS, load_without_fusing)
        except RuntimeError as error:
            misread.append((*change, str(error)))
            continue
        if not errors(logits_of_runs(tmp_path, RUNS), expected).max() < 1e-4:
            misread.append(change)
    assert accepted and not misread, misread

"""Each kind of node in the builders' graphs is altered in every small way, and never misread."""

import pytest

from support.families import SHORT_CONTEXT, TOKENS, family_checkpoint
from support.fixtures import genai_folder
from support.folders import (
    errors,
    family_folder,
    load_without_fusing,
    logits_of_runs,
)
from support.genai import on_genai
from support.graph_editor import GraphEditor, set_attributes
from support.mutations import additions, altered_folders, changes, refusal
from support.peft_adapters import adaptable_folder, peft_adapter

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
    "qwen25vl": "0/attn/._rotary|1/attn/Group",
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

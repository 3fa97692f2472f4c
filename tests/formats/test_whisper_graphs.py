"""Whisper's two graphs are recognised strictly, and any others run on ONNX Runtime."""

import json

import numpy as np
import onnxruntime_genai as og
import pytest
from onnx import TensorProto, helper

from support import scoring
from support.command import output_of
from support.fixtures import genai_folder, linked_copy
from support.genai import on_genai
from support.graph_editor import GraphEditor, edit_config
from support.mutations import additions, altered_folders, changes, refusal
from support.whisper import first_logits, listening, random_features, random_whisper, sequences_of

PROMPT = [1, 17, 45, 8]
# The nodes of each graph that are unlike all others.
GRAPHS = {
    "encoder.onnx": r"preprocessing|layers\.0/(input_|attn/Att|attn/cross|mlp/act)|final",
    "decoder.onnx": r"preprocessing|layers\.0/.*(Attention|layernorm|attn/k_proj|cross_attn/q)",
}


@pytest.fixture(scope="module")
def exported():
    return genai_folder(random_whisper(), "fp32")


@pytest.fixture(scope="module")
def clip():
    return random_features(random_whisper())


@pytest.mark.parametrize("graph", GRAPHS)
def test_whatever_is_added_is_refused(exported, graph, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENMILL_BACKEND", "cpu")
    editor = GraphEditor(exported, graph)
    for node, named in altered_folders(editor, GRAPHS[graph], additions, tmp_path):
        message = refusal(tmp_path)
        assert message and all(part in message for part in [graph, *named]), (node, named, message)


@pytest.mark.parametrize("graph", GRAPHS)
def test_whatever_is_changed_is_refused_or_read_rightly(
    exported, clip, graph, tmp_path, monkeypatch
):
    monkeypatch.setenv("TOKENMILL_BACKEND", "cpu")
    accepted, misread = 0, []
    for change in altered_folders(GraphEditor(exported, graph), GRAPHS[graph], changes, tmp_path):
        if refusal(tmp_path):
            continue
        accepted += 1
        try:
            expected = on_genai(first_logits, tmp_path, clip, PROMPT)
        except RuntimeError as error:
            misread.append((*change, str(error)))
            continue
        if not scoring.relative_error(first_logits(tmp_path, clip, PROMPT), expected) < 1e-4:
            misread.append(change)
    assert accepted and not misread, misread


def test_a_16_bit_export_runs_on_our_kernels(exported, clip):
    folder = genai_folder(random_whisper(), "fp16", provider="cuda")
    config = og.Config(str(folder))
    config.clear_providers()
    logits = listening(og.Model(config), clip, [PROMPT]).get_logits().ravel()
    assert scoring.relative_error(logits, first_logits(exported, clip, PROMPT)) < 0.01


def test_a_decoder_may_take_the_encoders_hidden_states(exported, clip, tmp_path):
    """The decoder of some exports projects them itself, as this one does for its first keys."""
    encoder, editor = (GraphEditor(exported, graph) for graph in GRAPHS)
    weight = encoder.array(encoder.node("layers.0/attn/cross/k_proj/MatMul").input[1])
    editor.add_input("encoder_hidden_states", ["batch", 1500, 32])
    keys = editor.add_node("MatMul", ["encoder_hidden_states", editor.add_tensor(weight)])
    heads = editor.add_node("Reshape", [keys, editor.add_tensor(np.array([-1, 1500, 2, 16]))])
    editor.replace_value(
        "past_key_cross_0", editor.add_node("Transpose", [heads], perm=[0, 2, 1, 3])
    )
    editor.graph.input.remove(next(i for i in editor.graph.input if i.name == "past_key_cross_0"))

    search = {"max_length": 12, "num_beams": 2}
    model = scoring.load(editor.save(tmp_path), backend="auto")
    expected = on_genai(sequences_of, exported, clip, [PROMPT], **search)
    assert sequences_of(model, clip, [PROMPT], **search) == expected


@pytest.mark.parametrize("name", ["past_sequence_length", "cache_indirection"])
def test_a_cache_that_is_reordered_in_place_is_refused(exported, tmp_path, name):
    editor = GraphEditor(exported, "decoder.onnx")
    editor.graph.input.append(helper.make_tensor_value_info(name, TensorProto.INT32, [1]))
    with pytest.raises(RuntimeError, match=f'has the input "{name}".*model builder'):
        scoring.load(editor.save(tmp_path), backend="auto")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: model.pop("encoder"), r"has no model\.encoder"),
        (lambda model: model["encoder"].update(filename="gone.onnx"), r"gone\.onnx"),
        (lambda model: model["encoder"]["inputs"].update(audio_features="mels"), '"mels"'),
        (
            lambda model: model["encoder"]["outputs"].update(cross_present_key_names="k%d"),
            'no output "k0"',
        ),
    ],
)
@pytest.mark.parametrize("backend", ["cpu", "ort"])
def test_a_config_that_does_not_fit_names_the_cause(exported, tmp_path, backend, change, message):
    edit_config(linked_copy(exported, tmp_path), change)
    with pytest.raises(RuntimeError, match=message):
        scoring.load(tmp_path, backend=backend)


def test_inspect_describes_both_forms(exported, monkeypatch):
    for folder, kv_bytes in [(random_whisper(), 2), (exported, 4)]:
        monkeypatch.setenv("TOKENMILL_KV", f"fp{8 * kv_bytes}")
        report = json.loads(output_of("inspect", folder, "--json"))
        assert (report["type"], report["backend"]) == ("whisper", "cpu")
        assert report["speech_encoder"]["mel_bins"] == 80
        # Two layers of two heads; whole pages; keys of 16 values, and values padded to 32.
        assert report["speech_encoder"]["clip_bytes"] == 2 * 2 * 1504 * (16 + 32) * kv_bytes

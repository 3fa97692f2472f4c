"""Checkpoints of each family on our kernels, against transformers."""

import json

import numpy as np
import onnxruntime_genai as og
import pytest

from support import scoring
from support.families import (
    ON_OUR_KERNELS,
    SHORT_CONTEXT,
    TOKENS,
    VOCAB_SIZE,
    WINDOW,
    family_checkpoint,
    reference_logits,
    rotary,
)
from support.fixtures import genai_folder, linked_copy, with_json
from support.scoring import logits_after, relative_error

PROMPT = 20
LONG_TEXT = np.random.default_rng(1).integers(17, VOCAB_SIZE, 240).tolist()
YARN = {"factor": 4.0, "original_max_position_embeddings": 64}
BIASES = {"attention_bias": True, "mlp_bias": True}
# Options that no family's own fixture has.
OPTIONS = {
    "exact gelu": ("llama", {"hidden_act": "gelu"}),
    "layer norms on heads": ("phi2", {"qk_layernorm": True}),
    "clipped qkv": ("olmo", {"clip_qkv": 0.8, "attention_bias": True}),
    "granite with biases": ("granite", BIASES),
    "head size 96": (
        "phi3",
        {"hidden_size": 192, "num_attention_heads": 2, "num_key_value_heads": 2},
    ),
}
ROTARY_SCALINGS = {
    "yarn with defaults": rotary("yarn", **YARN),
    "yarn between pairs": rotary("yarn", **YARN, truncate=False, beta_fast=4.0, beta_slow=2.0),
    "yarn with weights": rotary("yarn", **YARN, mscale=2.0, mscale_all_dim=0.5),
    "yarn with an amplitude": rotary("yarn", **YARN, attention_factor=0.8),
    "longrope with a factor": rotary(
        "longrope",
        short_factor=[1.5] * 16,
        long_factor=[3.0] * 16,
        factor=2.0,
        original_max_position_embeddings=SHORT_CONTEXT,
    ),
}


def exact(folder, **settings):
    return scoring.load(folder, threads=1, weights="original", **settings)


def prefill_and_decode(model, tokens=TOKENS):
    return logits_after(model, [tokens[:PROMPT], *([token] for token in tokens[PROMPT:])])


def distance_from_transformers(folder, tokens=TOKENS):
    expected = reference_logits(folder, tokens)[PROMPT - 1 :]
    return relative_error(prefill_and_decode(exact(folder), tokens), expected).max()


def config_of(folder):
    return json.loads((folder / "config.json").read_text())


@pytest.mark.parametrize("family", ON_OUR_KERNELS)
def test_logits_match_transformers(family):
    assert distance_from_transformers(family_checkpoint(family)) < 1e-4


@pytest.mark.parametrize("option", OPTIONS)
def test_options_match_transformers(option):
    family, overrides = OPTIONS[option]
    assert distance_from_transformers(family_checkpoint(family, **overrides)) < 1e-4


@pytest.mark.parametrize("scaling", ROTARY_SCALINGS)
def test_rotary_scalings_match_transformers(scaling, tmp_path):
    source = family_checkpoint("llama")
    config = config_of(source) | ROTARY_SCALINGS[scaling]
    assert distance_from_transformers(with_json(source, tmp_path, "config.json", config)) < 1e-4


@pytest.mark.parametrize("family", ON_OUR_KERNELS)
def test_fewer_bits_cost_more_accuracy(family):
    folder = family_checkpoint(family)
    expected = reference_logits(folder)[PROMPT - 1 :]
    int8, int4 = (
        relative_error(prefill_and_decode(scoring.load(folder, 1, weights=form)), expected).mean()
        for form in ("int8", "int4")
    )
    assert 1e-4 < int8 < 0.05
    assert 2 * int8 < int4 < 0.5


@pytest.mark.parametrize("weights", ["original", "int4"])
@pytest.mark.parametrize("family", ON_OUR_KERNELS)
def test_logits_have_the_same_bits_however_they_are_computed(family, weights):
    folder, text = family_checkpoint(family), LONG_TEXT[:90]
    at_once = logits_after(scoring.load(folder, threads=1, weights=weights), [text])[-1]
    model = scoring.load(folder, threads=3, weights=weights)
    for chunk_size in (7, 64):
        assert np.array_equal(logits_after(model, [text], chunk_size=chunk_size)[-1], at_once)
    pieces = [text[:30], text[30:85], *([token] for token in text[85:])]
    assert np.array_equal(logits_after(model, pieces)[-1], at_once)
    batch = scoring.new_generator(model, batch_size=3)
    batch.append_tokens(np.array([LONG_TEXT[90:180], text, text[::-1]], np.int32))
    assert np.array_equal(batch.get_logits()[1].ravel(), at_once)


@pytest.mark.parametrize("form", ["checkpoint", "exported"])
@pytest.mark.parametrize("family", ["phi35", "phi4mini"])
def test_long_rope_gives_a_fresh_runs_logits_across_its_original_context(family, form):
    folder = family_checkpoint(family)
    model = exact(folder) if form == "checkpoint" else scoring.load(genai_folder(folder, "fp32"), 1)
    generator = scoring.new_generator(model)
    below, above = SHORT_CONTEXT - 6, SHORT_CONTEXT + 9
    # A jump over it, a rewind that stays over it, one to below it, and steps onto and past it.
    spans = [(0, below), (below, above), (above - 3, above - 2), (below, below + 1)]
    spans += [(below + 1, SHORT_CONTEXT), (SHORT_CONTEXT, SHORT_CONTEXT + 1), (4, above)]
    for start, end in spans:
        if start < generator.token_count():
            generator.rewind_to(start)
        generator.append_tokens(TOKENS[start:end])
        logits = generator.get_logits().ravel()
        assert np.array_equal(logits, logits_after(model, [TOKENS[:end]])[0])
        assert relative_error(logits, reference_logits(folder)[end - 1]) < 1e-4


@pytest.mark.parametrize("family", ["mistralwindow", "gemma2", "gemma3"])
def test_generation_runs_far_past_a_window_and_rewinds_to_any_place(family):
    folder, length = family_checkpoint(family), 15 * WINDOW
    expected = reference_logits(folder, LONG_TEXT)
    generator = scoring.new_generator(exact(folder))
    generator.append_tokens(LONG_TEXT[:PROMPT])
    for position in range(PROMPT, length):
        assert relative_error(generator.get_logits().ravel(), expected[position - 1]) < 1e-4
        generator.set_logits(scoring.favour(LONG_TEXT[position], vocab=VOCAB_SIZE)[1])
        generator.generate_next_token()
    # Into the window, then to where it has long since dropped the keys.
    for position in (length - 3, length - WINDOW - 1, 6 * WINDOW, 2):
        generator.rewind_to(position)
        generator.append_tokens(LONG_TEXT[position : position + 1])
        assert relative_error(generator.get_logits().ravel(), expected[position]) < 1e-4


def test_a_multimodal_checkpoint_gives_its_text_model_under_either_naming(tmp_path):
    from safetensors.numpy import load_file, save_file

    source = family_checkpoint("gemma3vision")
    tensors = load_file(source / "model.safetensors")
    assert "language_model.model.norm.weight" in tensors
    renamed = {
        "model." + name.replace("language_model.model.", "language_model."): tensor
        for name, tensor in tensors.items()
    }
    weights = linked_copy(source, tmp_path) / "model.safetensors"
    weights.unlink()
    save_file(renamed, weights)
    assert np.array_equal(prefill_and_decode(exact(tmp_path)), prefill_and_decode(exact(source)))


def test_token_roles_are_those_that_the_builder_exports(tmp_path):
    source = family_checkpoint("qwen3")
    # Four of the tokenizer's added tokens become the markers.
    markers = {"repo_name": "tool_call", "reponame": "/tool_call"}
    markers |= {"file_sep": "think", "filename": "/think"}
    folder = linked_copy(source, tmp_path / "qwen3-with-markers")
    for file in (folder / "tokenizer.json", folder / "tokenizer_config.json"):
        text = file.read_text()
        for old, new in markers.items():
            text = text.replace(f"<{old}>", f"<{new}>")
        file.unlink()
        file.write_text(text)
    (folder / "generation_config.json").unlink()
    (folder / "generation_config.json").write_text('{"eos_token_id": [0, 9], "pad_token_id": 0}')

    def roles(model_folder):
        tokenizer = og.Tokenizer(og.Model(str(model_folder)))
        names = ["bos", "pad", "bot", "eot", "bor", "eor"]
        return [getattr(tokenizer, f"{name}_token_id") for name in names], [
            *tokenizer.eos_token_ids
        ]

    assert roles(folder) == roles(genai_folder(folder, "fp32")) == ([1, 0, 3, 4, 5, 6], [2, 0, 9])


def test_an_architecture_that_we_lack_names_what_would_work():
    with pytest.raises(RuntimeError, match=r"Lfm2ForCausalLM.*Qwen3ForCausalLM.*model builder"):
        og.Model(str(family_checkpoint("lfm2")))

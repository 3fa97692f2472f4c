"""The families that need ONNX Runtime give GenAI's results, and can be rewound."""

import json

import torch  # noqa: F401  # isort: skip (it needs a newer C++ library than GenAI would load)

import numpy as np
import pytest

from support.command import output_of
from support.decoding import continuations, fresh_outputs, logits_after_each, open_model, start
from support.families import COMMON, ON_ONNX_RUNTIME, TOKENS, family_checkpoint, reference_logits
from support.fixtures import genai_folder
from support.genai import on_genai
from support.gpt2_graph import gpt2_folder
from support.walks import assert_close, tokens, walk

PROMPT = 20
APPENDS = [TOKENS[:PROMPT], *([token] for token in TOKENS[PROMPT:])]
PAD = COMMON["pad_token_id"]
NO_BEAMS_IN_GENAI = ["gptoss", "qwen35"]


def folder_of(family):
    checkpoint = family_checkpoint(family)
    return gpt2_folder(checkpoint) if family == "gpt2" else genai_folder(checkpoint, "fp32")


@pytest.fixture(params=ON_ONNX_RUNTIME)
def folder(request):
    return folder_of(request.param)


def test_it_goes_to_onnx_runtime_unasked(folder):
    assert json.loads(output_of("inspect", folder, "--json"))["backend"] == "ort"


def test_prefill_and_decode_give_genais_logits(folder):
    assert_close(logits_after_each(folder, APPENDS), on_genai(logits_after_each, folder, APPENDS))


def test_the_graph_written_for_gpt2_is_transformers_model():
    expected = reference_logits(family_checkpoint("gpt2"))[PROMPT - 1 :]
    assert_close(logits_after_each(folder_of("gpt2"), APPENDS), expected)


def test_quantised_experts_give_genais_logits():
    # Both run the same kernels on the same steps, so even int8 activations round alike.
    folder = genai_folder(family_checkpoint("gptoss"), "int4")
    assert_close(logits_after_each(folder, APPENDS), on_genai(logits_after_each, folder, APPENDS))


def test_rewinds_give_the_logits_of_a_fresh_run(folder):
    # The first buffer holds 64 positions, and gpt-oss's window 16.
    lengths = [9, 10, 11, 10, 11, 70, 71, 5, 6, 200, 199, 201, 0, 1, 2]
    sequences, logits = walk(start(open_model(folder)), lengths)
    assert_close(logits, on_genai(fresh_outputs, folder, sequences))


def test_greedy_text_is_genais_alone_and_in_a_batch(folder):
    prompts = [TOKENS[:7], TOKENS[7:10], TOKENS[10:17]]
    # GenAI runs them singly, since a short row's padding would enter its recurrent state.
    expected = [
        on_genai(continuations, folder, [prompt], 70, min_length=len(prompt) + 70)[0]
        for prompt in prompts
    ]
    assert continuations(folder, prompts[:1], 70, min_length=77) == expected[:1]
    assert continuations(folder, prompts, 70, pad=PAD, min_length=77) == expected


@pytest.mark.parametrize("family", sorted(ON_ONNX_RUNTIME.keys() - NO_BEAMS_IN_GENAI))
def test_beams_are_genais(family):
    arguments = folder_of(family), [TOKENS[:5]], 20
    search = {"num_beams": 3, "num_return_sequences": 2}
    assert continuations(*arguments, **search) == on_genai(continuations, *arguments, **search)


@pytest.mark.parametrize("family", NO_BEAMS_IN_GENAI)
def test_beams_are_the_likeliest_by_genais_logits(family):
    folder, prompt, count = folder_of(family), TOKENS[:12], 8
    beams, scores = [[]], np.zeros(1)
    for _ in range(count):
        logits = np.vstack(on_genai(fresh_outputs, folder, [prompt + beam for beam in beams]))[:, 0]
        totals = scores[:, None] + logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        parents, picks = np.unravel_index(np.argsort(-totals, axis=None)[:3], totals.shape)
        beams = [[*beams[parent], pick] for parent, pick in zip(parents, picks, strict=True)]
        scores = totals[parents, picks]
    assert continuations(folder, [prompt], count, num_beams=3, num_return_sequences=3) == beams


def test_it_generates_far_past_a_sliding_window_and_rewinds_to_before_it():
    folder = folder_of("gptoss")
    generator = start(open_model(folder), max_length=1000, min_length=1000)
    generator.append_tokens(np.array(tokens(5), np.int32))
    for _ in range(700):
        generator.generate_next_token()
    text = generator.get_sequence(0).tolist()
    logits = [np.array(generator.get_logits())]
    generator.rewind_to(30)
    generator.append_tokens(np.array([7], np.int32))
    logits.append(np.array(generator.get_logits()))
    assert len(text) == 705
    assert_close(logits, on_genai(fresh_outputs, folder, [text, [*text[:30], 7]]))

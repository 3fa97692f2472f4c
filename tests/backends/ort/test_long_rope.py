"""A LongRoPE graph gives the logits of a fresh run, wherever its steps begin and end."""

import json
from dataclasses import replace

import torch  # noqa: F401  # isort: skip (it needs a newer C++ library than GenAI would load)

import numpy as np
import onnx
import pytest

from support.decoding import continuations, fresh_outputs, open_model, start
from support.families import SHORT_CONTEXT as LIMIT
from support.families import TOKENS, family_checkpoint, reference_logits
from support.fixtures import genai_folder
from support.genai import on_genai
from support.shared_steps import outputs_on_threads
from support.toy_graphs import Toy
from support.walks import assert_close, tokens, walk

ON_ORT = {"tokenmill.backend": "ort"}
# A wider mask makes a run long for the first two. The others need filler tokens.
TOYS = {
    "shared buffers": Toy(rotary_limit=LIMIT),
    "pruned head": Toy(rotary_limit=LIMIT, pruned=True),
    "unshared buffers": Toy(rotary_limit=LIMIT, share_buffer=False),
    "chosen by position": Toy(rotary_limit=LIMIT, position_rank=2),
    "chosen by position, pruned": Toy(rotary_limit=LIMIT, position_rank=2, pruned=True),
}
# Over the limit by one token and by a jump, and back to it and under it.
LENGTHS = [LIMIT - 1, LIMIT, LIMIT + 1, LIMIT + 2, 10, 11, 90, LIMIT - 1, LIMIT, 40, LIMIT, 41]


@pytest.mark.parametrize("chunk_size", [0, 1, 7, LIMIT])
@pytest.mark.parametrize("form", TOYS)
def test_crossing_the_limit_either_way(form, chunk_size, tmp_path):
    folder = TOYS[form].save(tmp_path)
    sequences, logits = walk(start(open_model(folder), chunk_size=chunk_size), LENGTHS)
    assert_close(logits, on_genai(fresh_outputs, folder, sequences))


@pytest.mark.parametrize("chunk_size", [0, 7])
def test_the_builders_phi_gives_transformers_logits(chunk_size):
    checkpoint = family_checkpoint("phi35")
    generator = start(open_model(genai_folder(checkpoint, "fp32"), ON_ORT), chunk_size=chunk_size)
    expected = reference_logits(checkpoint)
    for first, end in [(0, 20), (20, 45), (45, 46), (25, LIMIT), (LIMIT, LIMIT + 1)]:
        generator.rewind_to(first)
        generator.append_tokens(np.array(TOKENS[first:end], np.int32))
        assert_close([generator.get_logits().ravel()], [expected[end - 1]])


@pytest.mark.parametrize("name", ["logits", "hidden"])
@pytest.mark.parametrize("form", ["shared buffers", "unshared buffers", "chosen by position"])
def test_an_output_by_name_has_no_padding(form, name, tmp_path):
    folder = replace(TOYS[form], rotary_limit=600).save(tmp_path)
    expected = on_genai(fresh_outputs, folder, [tokens(700)], name)
    # Generators that share a step get only a part of it, which ends short of the limit.
    for outputs in outputs_on_threads(folder, [([tokens(700)], None)] * 6, name):
        assert_close(outputs, expected)


@pytest.mark.parametrize("form", ["shared buffers", "chosen by position"])
def test_the_rows_of_a_batch_cross_at_their_own_lengths(form, tmp_path):
    folder = TOYS[form].save(tmp_path)
    prompts = [tokens(length, length) for length in [20, 40, 28, 21]]
    for prompt, text in zip(prompts, continuations(folder, prompts, 20), strict=True):
        logits = on_genai(fresh_outputs, folder, [prompt + text[:count] for count in range(20)])
        assert text == [row.argmax() for row in logits]


@pytest.mark.parametrize(("form", "longest"), [({}, 512), ({"share_buffer": False}, 601)])
def test_a_long_prompt_runs_each_token_once(form, longest, tmp_path):
    folder = Toy(("fused",), rotary_limit=600, **form).save(tmp_path)
    continuations(folder, [tokens(700)], 1, {"enable_profiling": str(tmp_path / "profile")})
    events = json.loads(next(tmp_path.glob("profile*")).read_text())
    runs = [event["args"] for event in events if event["args"].get("op_name") == "Tanh"]
    assert [run["input_type_shape"][0]["float"][1] for run in runs] == [longest, 700 - longest]


def test_a_graph_that_hides_its_choice_has_the_limit_of_its_type(tmp_path):
    folder = Toy(("fused",), "phi3", context_length=5000, rotary_limit=4096).save(tmp_path)
    model = onnx.load(folder / "model.onnx")
    for node in model.graph.node:
        if node.op_type == "Greater":
            node.op_type = "Less"
            node.input.reverse()
    onnx.save(model, folder / "model.onnx")
    sequences, logits = walk(start(open_model(folder)), [4000, 4200])
    assert_close(logits, on_genai(fresh_outputs, folder, sequences))

"""Graphs that run on ONNX Runtime give what GenAI gives, however their cache came to be."""

import json

import torch  # noqa: F401  # isort: skip (it needs a newer C++ library than GenAI would load)

import numpy as np
import onnxruntime_genai as og
import pytest
from onnx import TensorProto

from support.decoding import continuations, fresh_outputs, open_model, start
from support.fixtures import genai_folder, tiny_checkpoint
from support.genai import on_genai
from support.shared_steps import outputs_on_threads
from support.toy_graphs import VOCABULARY, WIDTH, Toy
from support.walks import assert_close, tokens, walk

PLAIN = {"layers": ("plain", "plain"), "share_buffer": False}
TOYS = {
    "shared buffers": Toy(),
    "unshared buffers": Toy(share_buffer=False),
    "position ids": Toy(position_rank=2),
    "three planes of positions": Toy(type="qwen2_5_vl_text", position_rank=3),
    "length inputs": Toy(lengths=True),
    "pruned head": Toy(pruned=True),
    "sliding window": Toy(window=8),
    "window wider than the first buffer": Toy(window=128),
    "window without shared buffers": Toy(window=8, share_buffer=False),
    "fixed cache": Toy(fixed_positions=1400),
    "plain attention": Toy(**PLAIN, position_rank=2),
    "fp16": Toy(**PLAIN, floats=TensorProto.FLOAT16),
    "gpt2": Toy(("combined",) * 2, "gpt2", integers=TensorProto.INT32, position_rank=2),
    "lfm2": Toy(("conv", "fused", "conv", "fused"), "lfm2"),
}
# GenAI sizes these graphs' buffers in ways of its own, so it runs an equivalent.
EQUIVALENTS = {"fixed cache": Toy(), "window without shared buffers": Toy(window=8)}
BATCHED = ["shared buffers", "unshared buffers", "position ids", "sliding window", "gpt2", "lfm2"]
ON_ORT = {"tokenmill.backend": "ort"}


@pytest.mark.parametrize("form", TOYS)
def test_appends_and_rewinds_give_the_logits_of_a_fresh_run(form, tmp_path):
    # The first buffer holds 64 positions, and a step takes 512 tokens.
    lengths = [5, 6, 63, 64, 65, 66, 40, 41, 700, 701, 699, 702, 0, 1, 2, 1400]
    sequences, logits = walk(start(open_model(TOYS[form].save(tmp_path))), lengths)
    oracle = EQUIVALENTS.get(form, TOYS[form]).save(tmp_path / "oracle")
    expected = on_genai(fresh_outputs, oracle, sequences)
    assert_close(logits, expected, 3e-3 if form == "fp16" else 1e-4)


def test_a_window_longer_than_the_context_reserves_nothing(tmp_path):
    config = og.Config(str(Toy().save(tmp_path)))
    window = {"window_size": 2**31 - 1, "slide_key_value_cache": False}
    config.overlay(json.dumps({"model": {"decoder": {"sliding_window": window}}}))
    sequences, logits = walk(start(og.Model(config)), [300])
    assert_close(logits, on_genai(fresh_outputs, tmp_path, sequences))


def test_a_llama_that_is_forced_onto_it_writes_genais_text():
    folder = genai_folder(tiny_checkpoint(), "fp32")
    ours = continuations(folder, [tokens(20)], 70, ON_ORT)
    assert ours == on_genai(continuations, folder, [tokens(20)], 70)
    sequences, logits = walk(start(open_model(folder, ON_ORT)), [9, 10, 4, 90])
    assert_close(logits, on_genai(fresh_outputs, folder, sequences))


@pytest.mark.parametrize("form", BATCHED)
def test_each_row_of_a_batch_has_its_solo_text(form, tmp_path):
    TOYS[form].save(tmp_path)
    prompts = [tokens(length, seed) for seed, length in enumerate([7, 3, 7, 1, 12])]
    expected = [on_genai(continuations, tmp_path, [prompt], 80)[0] for prompt in prompts]
    assert continuations(tmp_path, prompts, 80) == expected


def test_rows_that_end_leave_the_others_their_text(tmp_path):
    config = Toy().save(tmp_path) / "genai_config.json"
    config.write_text(config.read_text().replace('"eos_token_id": 0', '"eos_token_id": [7, 8]'))
    prompts = [tokens(4 + seed, seed) for seed in range(6)]
    expected = on_genai(continuations, tmp_path, prompts, 60)
    assert len({row.count(0) for row in expected}) > 3
    assert continuations(tmp_path, prompts, 60) == expected


@pytest.mark.parametrize("form", ["shared buffers", "plain attention", "gpt2", "lfm2"])
def test_beams_are_genais(form, tmp_path):
    arguments = TOYS[form].save(tmp_path), [tokens(5)], 70
    search = {"num_beams": 4, "num_return_sequences": 3}
    assert continuations(*arguments, **search) == on_genai(continuations, *arguments, **search)


@pytest.mark.parametrize(
    ("prompts", "search"), [([[1], [2, 3], [4, 5, 6]], {}), ([[1, 2]], {"num_beams": 3})]
)
def test_rows_and_beams_decode_in_one_run(prompts, search, tmp_path):
    profile = {"enable_profiling": str(tmp_path / "profile")}
    continuations(Toy(("fused",)).save(tmp_path), prompts, 9, profile, **search)
    events = json.loads(next(tmp_path.glob("profile*")).read_text())
    runs = [event["args"] for event in events if event["args"].get("op_name") == "Tanh"]
    rows = [run["input_type_shape"][0]["float"][0] for run in runs]
    assert rows == [1] * len(prompts) + [3] * 8


@pytest.mark.parametrize("form", ["shared buffers", "gpt2"])
def test_generators_on_several_threads_have_their_solo_logits(form, tmp_path):
    folder, count = TOYS[form].save(tmp_path), 70
    texts = [tokens(count + 3 + seed % 2, seed) for seed in range(8)]
    jobs = [([text[:-count], *([token] for token in text[-count:])], None) for text in texts]
    for text, logits in zip(texts, outputs_on_threads(folder, jobs), strict=True):
        (expected,) = on_genai(fresh_outputs, folder, [text], "logits")
        assert_close(np.vstack(logits)[:, 0], expected[0, -count - 1 :])


@pytest.mark.parametrize(
    ("form", "name"),
    [
        ("shared buffers", "logits"),
        ("shared buffers", "hidden"),
        ("pruned head", "logits"),
        ("unshared buffers", "present.1.value"),
        ("fp16", "present.0.key"),
        ("gpt2", "present_1"),
        ("lfm2", "present.2.conv"),
    ],
)
def test_an_output_by_name_is_genais(form, name, tmp_path):
    arguments = TOYS[form].save(tmp_path), [tokens(9)], name
    assert_close(fresh_outputs(*arguments), on_genai(fresh_outputs, *arguments), 2e-3)


def extra_inputs(rows=1):
    """The graph has a default for `gain`, which GenAI does not let a caller replace."""
    random = np.random.default_rng(0)
    return {
        "order": random.permutation(WIDTH),
        "steering": random.normal(size=(rows, 1, WIDTH)).astype("f4"),
        "gain": np.array([0.5], "f4"),
    }


def test_extra_inputs_reach_every_run(tmp_path):
    inputs = extra_inputs()
    generator = start(open_model(Toy(extra_inputs=True).save(tmp_path)), inputs)
    sequences, logits = walk(generator, [4, 5, 600])
    assert_close(logits, on_genai(fresh_outputs, tmp_path, sequences, inputs=inputs))


def test_each_row_of_a_batch_has_its_row_of_an_extra_input(tmp_path):
    # As many rows as `order` is long, which is still the same for all of them.
    inputs = extra_inputs(WIDTH)
    generator = start(open_model(Toy(extra_inputs=True).save(tmp_path)), inputs, batch_size=WIDTH)
    generator.append_tokens(np.array([tokens(5)] * WIDTH, np.int32))
    for row in [0, 1, WIDTH - 1]:
        own = inputs | {"steering": inputs["steering"][row : row + 1]}
        expected = on_genai(fresh_outputs, tmp_path, [tokens(5)], inputs=own)
        assert_close([generator.get_logits()[row : row + 1]], expected)


@pytest.mark.parametrize("layers", [("fused",), ("plain",), ("conv", "fused")])
def test_a_failed_run_names_its_cause_and_keeps_the_context(layers, tmp_path, capfd):
    model_type = "lfm2" if "conv" in layers else "llama"
    Toy(layers, model_type, share_buffer="fused" in layers, extra_inputs=True).save(tmp_path)
    inputs, half = extra_inputs(), np.array(tokens(5), np.int32)
    generator = start(open_model(tmp_path), {"steering": inputs["steering"]})
    for order, message in [(None, 'needs the input "order"'), (np.full(WIDTH, 99), "idx=99")]:
        if order is not None:
            generator.set_model_input("order", order)
        with pytest.raises(RuntimeError, match=message):
            generator.append_tokens(np.array(tokens(7, seed=1), np.int32))
        generator.set_model_input("order", inputs["order"])
        generator.append_tokens(half)
    assert capfd.readouterr().err == ""
    expected = on_genai(fresh_outputs, tmp_path, [tokens(5) * 2], inputs=inputs)
    assert_close([generator.get_logits()], expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"vocab_size": 99}, f"it has {VOCABULARY} tokens, and vocab_size is 99"),
        ({"decoder": {"head_size": 0}}, 'dimension 3 of the input "past_key_values.0.key"'),
        ({"decoder": {"outputs": {"logits": "scores"}}}, 'no output "scores"'),
        ({"decoder": {"outputs": {"present_key_names": "k%d"}}}, 'no output "k0"'),
        ({"decoder": {"inputs": {"position_ids": "steering"}}}, "should be int32 or int64"),
        ({"decoder": {"filename": "genai_config.json"}}, "genai_config.json is cut off or damaged"),
    ],
)
def test_a_config_that_does_not_fit_its_graph_is_refused(change, message, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENMILL_BACKEND", "ort")
    config = og.Config(str(Toy(extra_inputs=True).save(tmp_path)))
    config.overlay(json.dumps({"model": change}))
    with pytest.raises(RuntimeError, match=message):
        og.Model(config)

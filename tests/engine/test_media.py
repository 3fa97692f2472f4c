"""GenAI's multimodal folders give its results, and can do what its generator cannot."""

import functools
import json

import numpy as np
import onnxruntime_genai as og
import pytest

from support import scoring
from support.c_chat import Chat
from support.command import output_of
from support.decoding import start
from support.fixtures import genai_folder, linked_copy, with_json
from support.folders import errors, family_folder
from support.genai import on_genai
from support.media_folders import TYPES, decoder_checkpoint, media_folder, without_adapters
from support.media_runs import (
    SEARCH,
    answer,
    greedy,
    logits_of,
    processed,
    set_inputs,
    tensors_of_first_run,
)
from support.speculation import speculating

BACKENDS = ["cpu", "ort"]
WIDE, TALL = (160, 90), (60, 200)
# Phi-3.5's images take 2,000 tokens each.
PROMPTS = {name: ("it is {} and {} of a", [WIDE, TALL]) for name in TYPES}
PROMPTS["phi3v"] = ("it is {} of a", [(100, 100)])


@functools.cache
def load(model_type, backend="cpu", **settings):
    exact = {"kv": "fp32"} if backend == "cpu" else {}
    return scoring.load(media_folder(model_type), 1, backend, **exact, **settings)


@functools.cache
def small_prompt(model_type, seed=0):
    """Text, an image and more text. Phi-3.5's has one tile, which its processor never makes."""
    if model_type != "phi3v":
        return processed(load(model_type), "it is " * 20 + "{} of a", [WIDE], seed=seed)
    pixels = np.random.default_rng(seed).normal(seed, 1, (1, 2, 3, 336, 336)).astype(np.float32)
    ids = np.array([[*range(20, 60), *[-1] * 313, 30, 31]], np.int32)
    return {"input_ids": ids, "pixel_values": pixels, "image_sizes": np.array([[336, 336]])}


def joined(first, between, second):
    """One prompt with the images of both."""
    arrays = {name: np.concatenate([first[name], second[name]]) for name in first}
    later = second["input_ids"][0]
    ids = [*first["input_ids"][0], *between, *np.where(later < 0, -2, later)]
    arrays.pop("token_type_ids", None)
    return arrays | {"input_ids": np.array([ids], np.int32)}


def prompted(model, arrays, **search):
    return set_inputs(start(model, **SEARCH | search), arrays)


def assert_same(actual, expected, backend="cpu"):
    if backend == "cpu":
        np.testing.assert_array_equal(actual, expected)
    else:
        assert errors(actual, expected).max() < 1e-4


def assert_genais(model_type, prompt):
    folder = without_adapters(model_type)
    expected, tokens = on_genai(scoring.with_folder, answer, folder, prompt)
    for backend in BACKENDS:
        exact = {"kv": "fp32"} if backend == "cpu" else {}
        logits, own_tokens = answer(scoring.load(folder, 1, backend, **exact), prompt)
        assert own_tokens == tokens
        assert errors(logits, expected).max() < 1e-3


@pytest.mark.parametrize("model_type", TYPES)
def test_files_give_genais_tokens_on_both_backends(model_type):
    assert_genais(model_type, PROMPTS[model_type])


@pytest.mark.parametrize("model_type", TYPES)
def test_text_alone_gives_genais_tokens_however_it_comes(model_type):
    if model_type != "gemma3":  # for which GenAI makes empty features of the wrong rank
        assert_genais(model_type, ("it is a",))
    model = load(model_type)
    ids = processed(model, "it is a")["input_ids"][0].tolist()
    expected = answer(model, ("it is a",))[1]
    assert scoring.generate(model, ids, max_length=len(ids) + 12, min_length=99) == ids + expected


@pytest.mark.parametrize(
    ("prompt", "adapter"),
    [
        (("it is {} and {} of", [], ["one", "one and two"]), "speech"),
        (("it is {} and {} of", [WIDE], ["one"]), "vision"),
    ],
)
def test_sounds_take_the_speech_adapter_unless_there_is_an_image_too(prompt, adapter):
    assert_genais("phi4mm", prompt)
    plain = scoring.load(without_adapters("phi4mm"), kv="fp32")
    expected, _ = answer(plain, prompt, adapter=media_folder("phi4mm") / f"{adapter}.onnx_adapter")
    assert_same(answer(load("phi4mm"), prompt)[0], expected)
    assert errors(answer(plain, prompt, 1)[0], expected[:1]) > 0.1


@pytest.mark.parametrize(("precision", "tolerance"), [("fp16", 2e-2), ("int4", 5e-2)])
def test_narrow_folders_give_genais_logits(precision, tolerance):
    folder, prompt = media_folder("qwen2_5_vl", precision), PROMPTS["qwen2_5_vl"]
    expected, _ = on_genai(scoring.with_folder, answer, folder, prompt, 1)
    for backend in BACKENDS:
        assert errors(answer(scoring.load(folder, 1, backend), prompt, 1)[0], expected) < tolerance


def test_the_form_of_genai_0_4_gives_the_same():
    old = scoring.load(media_folder("phi3v", as_in_0_4=True), kv="fp32")
    arrays = joined(small_prompt("phi3v"), [], small_prompt("phi3v", 1))
    assert_same(greedy(prompted(old, arrays), 3)[0], greedy(prompted(load("phi3v"), arrays), 3)[0])


def test_a_numbered_tag_gets_its_own_image_wherever_it_stands():
    first, second = small_prompt("phi3v"), small_prompt("phi3v", 1)
    for wanted, numbers in [((second, first), (-2, -1)), ((first, first), (-1, -1))]:
        arrays = joined(first, [], second)
        ids = arrays["input_ids"]
        arrays["input_ids"] = np.select([ids == -1, ids == -2], numbers, ids).astype(np.int32)
        expected = prompted(load("phi3v"), joined(wanted[0], [], wanted[1]))
        assert_same(logits_of(prompted(load("phi3v"), arrays)), logits_of(expected))


def test_the_tensors_of_a_run_are_genais():
    arrays = processed(load("qwen2_5_vl"), *PROMPTS["qwen2_5_vl"])
    arguments = arrays, ["position_ids", "inputs_embeds"], ["inputs_embeds", "logits"]
    folder = media_folder("qwen2_5_vl")
    expected = on_genai(scoring.with_folder, tensors_of_first_run, folder, *arguments)
    for backend in BACKENDS:
        actual = tensors_of_first_run(load("qwen2_5_vl", backend), *arguments)
        for ours, theirs in zip(actual, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-3, strict=True)


def test_patches_need_no_padding():
    model = load("qwen2_5_vl")
    padded = processed(model, *PROMPTS["qwen2_5_vl"])
    images = zip(np.split(padded["pixel_values"], 2), padded["image_grid_thw"], strict=True)
    compact = np.concatenate([rows[: grid.prod()] for rows, grid in images])
    assert len(compact) < len(padded["pixel_values"])
    expected = logits_of(prompted(model, padded))
    assert_same(logits_of(prompted(model, padded | {"pixel_values": compact})), expected)


def with_marks(arrays):
    """Gemma 3's processor marks the image's tokens, whose id its config does not give."""
    return arrays | {"token_type_ids": (arrays["input_ids"] == 4).astype(np.int32)}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("model_type", TYPES)
def test_later_turns_and_rewinds_give_what_one_prompt_would(model_type, backend):
    model = load(model_type, backend)
    first, second = small_prompt(model_type), small_prompt(model_type, 1)
    generator = prompted(model, first)
    before, reply = greedy(generator, 4)
    generator.append_tokens([40, 41])
    set_inputs(generator, second)
    whole = joined(first, [*reply, 40, 41], second)
    expected = prompted(model, with_marks(whole) if model_type == "gemma3" else whole)
    assert_same(greedy(generator, 3)[0], greedy(expected, 3)[0], backend)

    # The token that a rewind removes goes back, here from the middle of the second image.
    inside = whole["input_ids"].size - 10
    generator.rewind_to(inside)
    expected = prompted(model, with_marks(whole) if model_type == "gemma3" else whole)
    assert_same(logits_of(generator), expected.get_output("logits")[:, inside], backend)

    generator.rewind_to(first["input_ids"].size)
    generator.append_tokens(reply[:1])
    assert_same(greedy(generator, 3)[0], before[1:], backend)

    # Nothing is left of the image, its grid or its adapter.
    generator.rewind_to(0)
    generator.append_tokens([40, 41])
    assert_same(logits_of(generator), scoring.logits_after(model, [[40, 41]]), backend)


@pytest.mark.parametrize("model_type", TYPES)
def test_the_prefix_cache_never_gives_one_image_for_another(model_type):
    cached = load(model_type, prefix_cache_tokens="2048")
    generators = [prompted(cached, small_prompt(model_type, seed)) for seed in (0, 1, 0)]
    expected = [logits_of(prompted(load(model_type), small_prompt(model_type, n))) for n in (0, 1)]
    assert errors(*expected) > 1e-3
    assert_same([logits_of(each) for each in generators], [*expected, expected[0]])


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_batch_gives_each_rows_own_tokens(backend):
    model = load("qwen2_5_vl", backend)
    rows = [
        processed(model, "it is {} of", [WIDE]),
        processed(model, "a {} is", [(56, 84)], seed=1),
    ]
    rows.insert(1, processed(model, "it is a"))
    ids = np.full((3, rows[0]["input_ids"].size), 2, np.int32)
    for padded, row in zip(ids, rows, strict=True):
        padded[: row["input_ids"].size] = row["input_ids"][0]
    names = ["pixel_values", "image_grid_thw"]
    arrays = {name: np.concatenate([rows[0][name], rows[2][name]]) for name in names}
    generator = prompted(model, arrays | {"input_ids": ids}, batch_size=3)
    for _ in range(6):
        generator.generate_next_token()
    expected = [greedy(prompted(model, row), 6)[1] for row in rows]
    assert [generator.get_sequence(row)[-6:].tolist() for row in range(3)] == expected


@pytest.mark.parametrize("backend", BACKENDS)
def test_beams_are_the_likeliest_by_single_runs(backend):
    model, arrays = load("qwen2_5_vl", backend), small_prompt("qwen2_5_vl")

    def log_chances(beam):
        generator = prompted(model, arrays)
        if beam:
            generator.append_tokens(beam)
        logits = logits_of(generator)[0]
        return logits - np.logaddexp.reduce(logits)

    beams, scores = [[]], np.zeros(1)
    for _ in range(4):
        totals = scores[:, None] + np.array([log_chances(beam) for beam in beams])
        parents, picks = np.unravel_index(np.argsort(-totals, axis=None)[:3], totals.shape)
        beams = [[*beams[parent], pick] for parent, pick in zip(parents, picks, strict=True)]
        scores = totals[parents, picks]
    search = {"num_beams": 3, "num_return_sequences": 3, "min_length": 0}
    generator = prompted(model, arrays, max_length=arrays["input_ids"].size + 4, **search)
    while not generator.is_done():
        generator.generate_next_token()
    assert [generator.get_sequence(row)[-4:].tolist() for row in range(3)] == beams


def edited(model_type, destination, edit):
    config = json.loads((media_folder(model_type) / "genai_config.json").read_text())
    edit(config["model"])
    return with_json(media_folder(model_type), destination, "genai_config.json", config)


@pytest.mark.parametrize("drafter", ["lookup", "model"])
def test_drafts_and_penalties_pass_over_placeholders(drafter, tmp_path):
    # Each of the model's tokens comes before an image, so a naive lookup would draft a placeholder.
    arrays = dict(small_prompt("phi3v"))
    penalties = {**SEARCH, "repetition_penalty": 1.01, "no_repeat_ngram_size": 5}
    model, options = load("phi3v"), {"min_adaptive_k": 3, "ngram_size": 2}
    ending = greedy(prompted(model, arrays), 1)[1]
    arrays["input_ids"] = np.array([[20, *range(17, 500), *ending, *[-1] * 313, 30]], np.int32)
    expected = greedy(set_inputs(start(model, **penalties), arrays), 30)[1]
    if drafter == "model":
        text = genai_folder(decoder_checkpoint("phi4mm"), "fp32")  # a Llama with a long context

        def add_draft(config):
            draft = json.loads((text / "genai_config.json").read_text())["model"]["decoder"]
            config["draft"] = draft | {"filename": "draft/model.onnx"}

        linked_copy(text, edited("phi3v", tmp_path, add_draft) / "draft")
        model, options = scoring.load(tmp_path, kv="fp32"), {"min_adaptive_k": 3}
    generator = set_inputs(speculating(model, options, penalties), arrays)
    assert greedy(generator, 30)[1] == expected
    assert generator.get_speculative_stats()["draft_tokens_proposed"] > 0


def test_tensors_that_come_first_wait_for_their_tokens():
    model, arrays = load("qwen2_5_vl"), small_prompt("qwen2_5_vl")
    media = {name: array for name, array in arrays.items() if name != "input_ids"}
    for generator in (start(model, media), set_inputs(start(model), media)):
        generator.append_tokens(arrays["input_ids"])
        assert_same(logits_of(generator), logits_of(prompted(model, arrays)))
        generator.append_tokens([40])  # and are then used up


def shortened(arrays):
    ids = arrays["input_ids"]
    return {"input_ids": np.delete(ids, np.flatnonzero(ids == 4)[0], axis=1)}


BAD_INPUTS = {
    "has 18 features, and the prompt has 17 tokens": shortened,
    "tokens for image 2, and the inputs' pixel_values holds 1": lambda arrays: {
        "input_ids": np.tile(arrays["input_ids"], 2)
    },
    "pixel_values holds 1, and the prompt has tokens for 0": lambda _: {
        "input_ids": np.array([[20, 21]], np.int32)
    },
    "pixel_values and no image_grid_thw": lambda _: {"image_grid_thw": None},
    "does not fit 72 patches": lambda _: {"image_grid_thw": np.array([[1, 2**40, 2**40]])},
    "videos are not supported": lambda _: {"image_grid_thw": np.array([[2, 6, 6]])},
    "vision.onnx could not be run": lambda _: {"pixel_values": np.zeros((72, 9), np.float32)},
    "sounds are not supported": lambda _: {"audio_embeds": np.zeros((1, 9, 80), np.float32)},
    "do not fit max_length": lambda arrays: {"input_ids": np.tile(arrays["input_ids"], 200)},
}


@pytest.mark.parametrize("cause", BAD_INPUTS)
def test_bad_tensors_name_the_cause_and_change_nothing(cause):
    model, arrays = load("qwen2_5_vl"), small_prompt("qwen2_5_vl")
    bad = {name: a for name, a in (arrays | BAD_INPUTS[cause](arrays)).items() if a is not None}
    generator = start(model, **SEARCH)
    generator.append_tokens([40])
    with pytest.raises(RuntimeError, match=cause):
        set_inputs(generator, bad)
    generator.append_tokens([41])
    assert_same(logits_of(generator), scoring.logits_after(model, [[40, 41]]))


def test_a_text_model_refuses_media():
    with pytest.raises(RuntimeError, match='"llama" takes only tokens'):
        set_inputs(start(scoring.load(family_folder("llama"))), small_prompt("qwen2_5_vl"))


def test_a_type_whose_placeholders_are_unknown_takes_only_text(tmp_path):
    model = scoring.load(edited("gemma3", tmp_path, lambda c: c.update(type="mistral3")), kv="fp32")
    assert_same(*[scoring.logits_after(each, [[40, 41]]) for each in (model, load("gemma3"))])
    with pytest.raises(RuntimeError, match=r"images are not supported .* \"mistral3\""):
        prompted(model, small_prompt("gemma3"))


@pytest.mark.parametrize(
    ("section", "change", "cause"),
    [
        ("vision", {"filename": "../vision.onnx"}, "leaves the model's folder"),
        ("vision", {"adapter_filename": "none.onnx_adapter"}, "none.onnx_adapter"),
        ("vision", {"filename": ""}, "names no model.vision.filename"),
        ("embedding", {"outputs": {"inputs_embeds": "rows"}}, 'no output "rows"'),
    ],
)
def test_a_config_that_does_not_fit_its_graphs_is_refused(section, change, cause, tmp_path):
    with pytest.raises(RuntimeError, match=cause):
        og.Model(str(edited("gemma3", tmp_path, lambda config: config[section].update(change))))


def test_chat_takes_text_and_inspect_names_the_graphs():
    folder = media_folder("phi4mm")
    chat = Chat(folder, max_new_tokens=5)
    chat.ask("it is")
    assert chat.usage("generated_tokens") == 5
    report = json.loads(output_of("inspect", folder, "--json"))
    assert report["backend"] == "cpu"
    assert report["media_graphs"] == ["vision.onnx", "speech.onnx", "embedding.onnx"]

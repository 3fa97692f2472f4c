import numpy as np
import pytest

from support import scoring
from support.fixtures import tiny_checkpoint
from support.genai import on_genai
from support.scoring import GENERATE, append

INPUTS = ["input_ids", "attention_mask", "past_key_values.0.key", "past_key_values.1.value"]
OUTPUTS = ["logits", "present.1.key", "present.0.value"]
PROMPT = append(range(100, 140))
RAGGED = append([5, 6, 7, 8, 9, 10, 2, 2])
UNSHARED = {"past_present_share_buffer": False}

CASES = {
    "prompt": ({}, [PROMPT]),
    "first token": (UNSHARED, [PROMPT, GENERATE]),
    "second token": ({}, [PROMPT, GENERATE, GENERATE]),
    "second token, unshared": (UNSHARED, [PROMPT, GENERATE, GENERATE]),
    "second append": (UNSHARED, [PROMPT, append([7, 8, 9])]),
    "last chunk": ({"chunk_size": 16, **UNSHARED}, [PROMPT]),
    "rewound and appended": (UNSHARED, [PROMPT, ("rewind_to", 9), append([7, 8])]),
    "ragged": ({"batch_size": 2, **UNSHARED}, [RAGGED]),
    "ragged, later": ({"batch_size": 2}, [RAGGED, *[GENERATE] * 4]),
    "beams": ({"num_beams": 3}, [PROMPT]),
    "beams, later": ({"num_beams": 3}, [PROMPT, *[GENERATE] * 3]),
}


def assert_same(actual, expected):
    for name, tensor in expected.items():
        assert (actual[name].dtype, actual[name].shape) == (tensor.dtype, tensor.shape), name
        np.testing.assert_allclose(actual[name], tensor, atol=1e-4, err_msg=name)


def on_real_genai(folder, *arguments, **options):
    return on_genai(scoring.with_folder, scoring.tensors_after, folder, *arguments, **options)


@pytest.mark.parametrize("case", CASES)
def test_tensors_are_genais(case, model, folder):
    options, calls = CASES[case]
    expected = on_real_genai(folder, calls, INPUTS, OUTPUTS, **options)
    actual = scoring.tensors_after(model, calls, INPUTS, OUTPUTS, **options)
    for tensors in (actual, expected):
        logits = tensors["logits"]
        if case == "ragged":  # what is computed for a pad means nothing
            for name in OUTPUTS:
                tensors[name][1, ..., 2:, :] = 0
        if case == "beams, later":  # GenAI has turned these into the beams' scores
            logits -= logits.max(axis=-1, keepdims=True)
    assert_same(actual, expected)


def test_a_rewind_leaves_the_latest_run_readable(model, folder):
    arguments = [PROMPT, ("rewind_to", 3)], INPUTS[:2], OUTPUTS[:1]
    assert_same(scoring.tensors_after(model, *arguments), on_real_genai(folder, *arguments))


def test_a_checkpoint_has_the_tensors_of_its_export(folder):
    model = scoring.load(tiny_checkpoint(), weights="original")
    expected = on_real_genai(folder, [PROMPT], INPUTS, OUTPUTS)
    assert_same(scoring.tensors_after(model, [PROMPT], INPUTS, OUTPUTS), expected)


def test_looking_changes_nothing(model):
    generator = scoring.new_generator(model, max_length=50)
    generator.append_tokens(PROMPT[1])
    while not generator.is_done():
        generator.get_output("logits")
        generator.get_output("present.0.key")
        generator.generate_next_token()
    assert generator.get_sequence(0).tolist() == scoring.generate(model, PROMPT[1], max_length=50)


def test_a_name_must_be_known_and_the_model_must_have_run(model):
    generator = scoring.new_generator(model)
    with pytest.raises(RuntimeError, match="has not run"):
        generator.get_output("logits")
    generator.set_model_input("no_such_input", np.zeros(1, np.float32))
    generator.append_tokens([5])
    with pytest.raises(RuntimeError, match='no input named "logits"'):
        generator.get_input("logits")
    with pytest.raises(RuntimeError, match=r'no output named "present\.2\.key"'):
        generator.get_output("present.2.key")

"""The generator's behaviour on a tiny fp32 model: GenAI's, but for the faults that we mend."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers

from support import scoring
from support.genai import on_genai
from support.scoring import GENERATE, append, favour

VOCAB, EOS, CONTEXT = 49152, 2, 1024
PROMPT = [100, 2000, 30000, 400]


SCRIPTS = {
    "max_length": ({"max_length": 7}, [append(PROMPT), *[GENERATE] * 4, append([5])]),
    "too long": ({"max_length": 3}, [append(PROMPT), append([5]), append(PROMPT[:3]), GENERATE]),
    "nothing to go on": ({}, [GENERATE, append([]), append(PROMPT), append([7, 8]), GENERATE]),
    "end, then go on": ({}, [append(PROMPT), favour(EOS), GENERATE, append([9]), GENERATE]),
    "end in the prompt": ({}, [append([5, EOS, 6]), GENERATE]),
    "min_length": ({"min_length": 5}, [append(PROMPT), favour(EOS), GENERATE]),
    "logits first": ({}, [favour(77), GENERATE, GENERATE]),
    "rewind and append": ({}, [append(PROMPT), GENERATE, ("rewind_to", 2), append([9]), GENERATE]),
    "rewind and generate": ({}, [append(PROMPT), ("rewind_to", 2), GENERATE, ("rewind_to", 9)]),
    "rewind and score": ({}, [append(PROMPT), ("rewind_to", 1), ("get_logits",), GENERATE]),
    "ragged batch": (
        {"batch_size": 2},
        [append([*PROMPT, 9, 8, EOS, EOS]), GENERATE, GENERATE, append([1, 1]), ("rewind_to", 1)],
    ),
    "rows end apart": (
        {"batch_size": 2},
        [
            *(append(PROMPT), favour(EOS, 9), GENERATE, GENERATE),
            *(("get_logits",), favour(9, EOS), GENERATE),
        ],
    ),
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_calls_have_genais_effects(name, model, folder):
    options, calls = SCRIPTS[name]
    expected = on_genai(scoring.with_folder, scoring.transcript, folder, calls, **options)
    assert scoring.transcript(model, calls, **options) == expected


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": 0.5, "top_p": 0.5},
        {"repetition_penalty": 0.3},
        {"repetition_penalty": 0.3, "no_repeat_ngram_size": 2},
        {"do_sample": True, "random_seed": 1},
        {"do_sample": True, "random_seed": 2, "top_k": 5, "temperature": 0.3},
        {"do_sample": True, "random_seed": 3, "top_k": 40, "top_p": 0.6, "temperature": 0.1},
    ],
    ids=str,
)
def test_picks_are_genais(options, model, folder):
    options = {"max_length": 60, "top_k": 50, "top_p": 1.0, **options}
    expected = on_genai(scoring.with_folder, scoring.generate, folder, PROMPT, **options)
    assert scoring.generate(model, PROMPT, **options) == expected


def test_without_a_seed_samples_differ(model):
    first, second = (scoring.generate(model, PROMPT, do_sample=True, max_length=30) for _ in "12")
    assert first != second


def assert_context_is_the_sequence(true_logits, generator):
    expected = true_logits(generator.get_sequence(0))[-1]
    assert scoring.relative_error(generator.get_logits().ravel(), expected) < 1e-4


def test_the_context_always_equals_the_sequence(model, true_logits):
    generator = scoring.new_generator(model)
    generator.append_tokens(PROMPT)
    generator.generate_next_token()
    generator.append_tokens([7, EOS])  # straight after a pick, and ending in the pad id
    assert_context_is_the_sequence(true_logits, generator)

    generator.set_logits(favour(EOS)[1])
    for _ in range(2):
        generator.generate_next_token()
        assert_context_is_the_sequence(true_logits, generator)
        assert (generator.is_done(), generator.token_count()) == (True, 7)


def test_a_prompt_of_max_length_is_done(model):
    generator = scoring.new_generator(model, max_length=len(PROMPT))
    generator.append_tokens(PROMPT)
    assert generator.is_done()


@pytest.mark.parametrize(
    ("tokens", "message"),
    [
        ([5, VOCAB], f"token id {VOCAB}"),
        ([-1], "token id -1"),
        ([5] * CONTEXT, f"{CONTEXT} tokens after the 4 .* {CONTEXT}"),
    ],
    ids=["too high", "negative", "too many"],
)
def test_a_bad_append_names_the_value_and_changes_nothing(model, true_logits, tokens, message):
    generator = scoring.new_generator(model, max_length=CONTEXT)
    generator.append_tokens(PROMPT)
    with pytest.raises(RuntimeError, match=message):
        generator.append_tokens(tokens)
    assert generator.get_sequence(0).tolist() == PROMPT
    assert_context_is_the_sequence(true_logits, generator)


@pytest.mark.parametrize(
    ("name", "value"),
    [("max_length", CONTEXT + 1), ("max_length", -1), ("batch_size", 0), ("num_beams", 33)],
)
def test_options_out_of_range_are_named(model, name, value):
    with pytest.raises(RuntimeError, match=f"{name} is {value}"):
        scoring.new_generator(model, **{name: value})


def test_a_terminated_session_resumes_intact(model):
    generator = scoring.new_generator(model)
    generator.append_tokens(PROMPT)
    generator.set_runtime_option("terminate_session", "1")
    with pytest.raises(RuntimeError, match="terminated"):
        generator.generate_next_token()
    generator.set_runtime_option("terminate_session", "0")
    generator.generate_next_token()
    assert generator.get_sequence(0).tolist() == scoring.generate(model, PROMPT, max_length=5)


def test_generators_on_several_threads_get_their_solo_texts(model):
    def text(seed):
        return scoring.generate(
            model, [seed] * seed, do_sample=True, random_seed=seed, max_length=80
        )

    seeds = [5, 17, 33, 60]
    with ThreadPoolExecutor(len(seeds)) as threads:
        assert list(threads.map(text, seeds)) == [text(seed) for seed in seeds]


def test_logits_can_be_set_straight_after_a_pick(model, true_logits):
    generator = scoring.new_generator(model)
    generator.append_tokens(PROMPT)
    for token in (50, 60):
        generator.set_logits(favour(token)[1])
        generator.generate_next_token()
    assert generator.get_sequence(0).tolist() == [*PROMPT, 50, 60]
    assert_context_is_the_sequence(true_logits, generator)


def test_one_token_can_be_rewound_after_a_pick_without_shared_buffers(model, true_logits):
    generator = scoring.new_generator(model, past_present_share_buffer=False)
    generator.append_tokens(PROMPT)
    generator.generate_next_token()
    generator.rewind_to(len(PROMPT))
    generator.append_tokens([9])
    assert_context_is_the_sequence(true_logits, generator)


def test_a_large_ragged_batch_runs_in_chunks(model, true_logits):
    rows = [[100 + row] * (1 + row % 5) for row in range(40)]
    generator = scoring.new_generator(model, batch_size=len(rows), chunk_size=2)
    generator.append_tokens([row + [EOS] * (5 - len(row)) for row in rows])
    expected = np.array([true_logits(row)[-1] for row in rows])
    assert scoring.relative_error(generator.get_logits()[:, 0], expected).max() < 1e-4


def test_without_top_k_the_nucleus_is_that_of_transformers(model, true_logits):
    logits = true_logits(PROMPT)[-1:]
    scores = transformers.TopPLogitsWarper(0.5)(None, torch.tensor(logits) / 0.22)[0]
    nucleus = set(torch.isfinite(scores).nonzero().ravel().tolist())
    options = {"do_sample": True, "top_k": 0, "top_p": 0.5, "temperature": 0.22, "max_length": 5}
    picks = {scoring.generate(model, PROMPT, random_seed=s, **options)[-1] for s in range(200)}
    assert 1 < len(nucleus) < 20
    assert picks == nucleus


def test_keep_eos_stores_the_closing_token(folder, true_logits):
    generator = scoring.new_generator(scoring.load(folder, keep_eos="true"))
    generator.append_tokens(PROMPT)
    generator.set_logits(favour(EOS)[1])
    generator.generate_next_token()
    assert (generator.is_done(), generator.get_sequence(0).tolist()) == (True, [*PROMPT, EOS])
    generator.append_tokens([9])
    assert_context_is_the_sequence(true_logits, generator)


def test_a_rewound_row_that_is_nearly_full_ends_when_its_token_goes_back(model):
    generator = scoring.new_generator(model, max_length=len(PROMPT))
    generator.append_tokens(PROMPT)
    generator.rewind_to(len(PROMPT) - 1)
    generator.generate_next_token()
    assert (generator.is_done(), generator.get_sequence(0).tolist()) == (True, PROMPT)


def test_profiling_writes_a_trace_for_each_run(model, tmp_path):
    generator = scoring.new_generator(model)
    generator.set_runtime_option("enable_profiling", str(tmp_path / "run"))
    generator.append_tokens(PROMPT)
    generator.append_tokens([9])
    generator.set_runtime_option("enable_profiling", "0")
    generator.append_tokens([9])
    traces = [json.loads(file.read_text()) for file in sorted(tmp_path.glob("run_*.json"))]
    assert [trace[0]["args"]["tokens"] for trace in traces] == [len(PROMPT), 1]

    generator.set_runtime_option("enable_profiling", str(tmp_path / "missing" / "run"))
    with pytest.raises(RuntimeError, match=r"cannot write the profile .*missing"):
        generator.append_tokens([7, 8])
    assert generator.get_sequence(0).tolist() == [*PROMPT, 9, 9]
    assert generator.get_input("input_ids").tolist() == [[7, 8]]

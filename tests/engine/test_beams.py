import random

import pytest

from support import scoring
from support.genai import on_genai
from support.scoring import GENERATE, append, favour

EOS = 2
PROMPT = [100, 2000, 30000, 400]


def random_search(seed):
    """Options and calls. Some steps are steered, since the tiny model never ends a text itself."""
    rng = random.Random(seed)
    beams, prompts = rng.randint(2, 4), rng.randint(1, 2)
    options = {
        "num_beams": beams,
        "batch_size": prompts,
        "num_return_sequences": rng.randint(1, beams),
        "max_length": rng.randint(12, 16),
        "early_stopping": rng.random() < 0.5,
        "length_penalty": rng.choice([0.0, 1.0, 2.5]),
        "repetition_penalty": rng.choice([1.0, 1.0, 1.3]),
        "no_repeat_ngram_size": rng.choice([0, 0, 2]),
        "min_length": rng.choice([0, 0, 7]),
    }
    calls = [append([*PROMPT, 9, 8, EOS, EOS][: 4 * prompts])]
    for step in range(6):
        if rng.random() < 0.6:
            rows = [rng.sample(range(EOS, 13), 11) for _ in range(beams * prompts)]
            if step == 0:  # GenAI may take any of a prompt's beams, which are all the prompt
                rows = [rows[row - row % beams] for row in range(len(rows))]
            name, logits = favour(*rows)
            logits[:, 0, EOS:13] += [[rng.random() / 2 for _ in range(11)] for _ in rows]
            calls += [("get_logits",), (name, logits)]
        calls.append(GENERATE)
    return options, calls


def test_random_searches_are_genais(model, folder):
    ended_early = 0
    for seed in range(40):
        options, calls = random_search(seed)
        notes = scoring.transcript(model, calls, **options)
        calls = calls[: next((i + 1 for i, note in enumerate(notes) if note[-1]), len(calls))]
        expected = on_genai(scoring.with_folder, scoring.beam_search, folder, calls, **options)
        assert scoring.beam_search(model, calls, **options) == expected, (seed, options)
        ended_early += any(len(text) < options["max_length"] for text in expected[1])
    assert ended_early > 10


def test_reading_a_search_early_does_not_disturb_it(model, true_logits):
    options = {"num_beams": 3, "num_return_sequences": 2, "max_length": 40}
    generator = scoring.new_generator(model, **options)
    generator.append_tokens(PROMPT)
    assert generator.get_sequence(1).tolist() == PROMPT
    generator.generate_next_token()
    assert generator.get_sequence(0).tolist() == [*PROMPT, true_logits(PROMPT)[-1].argmax()]
    with pytest.raises(RuntimeError, match="one append"):
        generator.append_tokens([5])
    with pytest.raises(RuntimeError, match="cannot rewind"):
        generator.rewind_to(0)
    while not generator.is_done():
        generator.generate_next_token()
    _, expected = scoring.beam_search(model, [append(PROMPT)], **options)
    assert [generator.get_sequence(i).tolist() for i in range(2)] == expected
    assert generator.get_sequence(2).size == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_beams": 2, "do_sample": True}, "cannot sample"),
        ({"num_beams": 2, "num_return_sequences": 3}, "num_return_sequences is 3"),
    ],
)
def test_options_that_do_not_go_together_are_refused(model, options, message):
    with pytest.raises(RuntimeError, match=message):
        scoring.new_generator(model, **options)

"""Seeded random calls have the same effects as on GenAI, outside the documented differences."""

import random

import pytest

from support import scoring
from support.genai import on_genai
from support.scoring import GENERATE, append, favour

EOS = 2
SCRIPTS_PER_TEST = 12
CALLS = 30


def random_options(rng):
    options = {"max_length": rng.randint(6, 45), "batch_size": rng.choice([1, 1, 1, 2, 3])}
    optional = {
        "min_length": rng.randint(1, 12),
        "repetition_penalty": rng.choice([0.4, 1.5]),
        "no_repeat_ngram_size": rng.randint(1, 3),
        "past_present_share_buffer": False,
    }
    options |= {name: value for name, value in optional.items() if rng.random() < 0.3}
    if rng.random() < 0.5:
        options |= {
            "do_sample": True,
            "random_seed": rng.randrange(1000),
            "top_k": rng.choice([1, 3, 20]),
            "top_p": rng.choice([0.0, 0.7, 1.0]),
            "temperature": rng.choice([0.2, 1.0]),
        }
    return options


class Script:
    """Draws calls one at a time, and steps around those that GenAI gets wrong."""

    def __init__(self, model, seed):
        self.rng = random.Random(seed)
        self.options = random_options(self.rng)
        self.recorder = scoring.Recorder(model, **self.options)
        self.generator = self.recorder.generator
        self.rows = self.options["batch_size"]
        self.calls = []
        self.just_picked = False  # GenAI has not run the latest token yet
        steps = [self.append, self.generate, self.rewind, self.score, self.steer, self.retune]
        while len(self.calls) < CALLS:
            self.rng.choices(steps, [3, 8, 2, 1, 2, 0.5])[0]()

    def call(self, *call):
        self.calls.append(call)
        return self.recorder.call(*call)

    def token(self):
        return self.rng.randrange(3, 12)  # few, so that penalties have work to do

    def append(self):
        length = self.rng.choice([0, 1, 2, 3, 5, 9])
        if self.generator.token_count() + length == self.options["max_length"]:
            return
        if self.just_picked:
            self.score()
        rows = []
        for _ in range(self.rows):
            real = self.rng.randint(1, length) if self.rows > 1 and length else length
            rows += [self.token() for _ in range(real)] + [EOS] * (length - real)
        self.call(*append(rows))

    def generate(self):
        ended = self.generator.is_done() and self.room() > 0
        if not ended and self.call(*GENERATE):
            self.just_picked = not self.generator.is_done()

    def room(self):
        return self.options["max_length"] - self.generator.token_count()

    def rewind(self):
        count = self.generator.token_count()
        target = self.rng.choice([0, self.rng.randint(0, count + 1)])
        unshared = not self.options.get("past_present_share_buffer", True)
        if target == self.options["max_length"] - 1 or (unshared and target == count - 1):
            return
        if self.call("rewind_to", target) and target < count:
            self.just_picked = False

    def score(self):
        if self.generator.is_done() or self.generator.token_count() == 0:
            return False
        self.just_picked = False
        return self.call("get_logits")

    def steer(self):
        if self.score():
            tokens = [self.rng.sample([EOS, *range(3, 9)], 7) for _ in range(self.rows)]
            self.call(*favour(*tokens))
            self.generate()

    def retune(self):
        name, values = self.rng.choice(
            [("temperature", [0.3, 0.8]), ("no_repeat_ngram_size", [0, 2]), ("top_q", [1])]
        )
        self.call("set_search_options", {name: self.rng.choice(values)})


@pytest.mark.parametrize("first_seed", range(0, 5 * SCRIPTS_PER_TEST, SCRIPTS_PER_TEST))
def test_random_calls_have_genais_effects(model, folder, first_seed):
    for seed in range(first_seed, first_seed + SCRIPTS_PER_TEST):
        script = Script(model, seed)
        expected = on_genai(
            scoring.with_folder, scoring.transcript, folder, script.calls, **script.options
        )
        for index, (ours, theirs) in enumerate(zip(script.recorder.notes, expected, strict=True)):
            assert ours == theirs, (seed, script.options, expected[max(index - 4, 0) : index])

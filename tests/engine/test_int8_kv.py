"""KV in int8 changes the logits a little, and nothing that the engine does changes them more."""

from pydoc_data.topics import topics

import numpy as np
import pytest
import tokenizers

from support import scoring
from support.families import VOCAB_SIZE, family_checkpoint
from support.fixtures import hub_checkpoint, tiny_checkpoint
from support.speculation import generate_with_stats

TEXT = np.random.default_rng(2).integers(17, VOCAB_SIZE, 200).tolist()


@pytest.fixture(scope="module", params=["llama", "gemma3"])  # the second has a window
def checkpoint(request):
    return family_checkpoint(request.param)


def loss(checkpoint, length):
    """The mean KL divergence from fp32 KV, and how often the top token is the same, at every
    eighth position of Python's reference manual."""
    tokenizer = tokenizers.Tokenizer.from_file(str(checkpoint / "tokenizer.json"))
    pieces = np.reshape(tokenizer.encode(topics["compound"]).ids[:length], (-1, 8))
    exact, rounded = (
        scoring.logits_after(
            scoring.load(checkpoint, weights="original", kv=kv), pieces, max_length=length + 1
        )
        for kv in ("fp32", "int8")
    )
    agreement = np.mean(rounded.argmax(-1) == exact.argmax(-1))
    return scoring.kl_divergence(rounded, exact).mean(), agreement


def test_a_real_model_loses_little():
    divergence, agreement = loss(hub_checkpoint(), 768)
    print(f"mean KL divergence: {divergence:.5f}; the same top token: {agreement:.3f}")
    assert 0 < divergence < 5e-4
    assert agreement > 0.95


def test_chunks_and_cached_prefixes_give_the_same_bits(checkpoint):
    plain = scoring.load(checkpoint, threads=1, kv="int8")
    cached = scoring.load(checkpoint, threads=3, kv="int8", prefix_cache_tokens="256")
    for shared, chunk_size in ((200, 7), (150, 1), (97, 64)):
        pieces = [TEXT[:shared], [30], [31, 32]]
        np.testing.assert_array_equal(
            scoring.logits_after(cached, pieces, chunk_size=chunk_size),
            scoring.logits_after(plain, pieces),
        )


def test_speculation_leaves_the_text_as_it_is(checkpoint):
    model, prompt = scoring.load(checkpoint, kv="int8"), TEXT[:5] * 3
    search = {"max_length": 200, "min_length": 200}
    lookup = {"ngram_size": 2, "max_draft_tokens": 6, "min_adaptive_k": 3}
    text, stats = generate_with_stats(model, prompt, lookup, search)
    assert text == scoring.generate(model, prompt, **search)
    assert stats["draft_tokens_accepted"] > 0


def test_a_beam_has_the_logits_of_its_own_text(checkpoint):
    model = scoring.load(checkpoint, kv="int8")
    options = {"num_beams": 3, "num_return_sequences": 3, "min_length": 100, "max_length": 100}
    generator = scoring.new_generator(model, **options)
    generator.append_tokens(TEXT[:40])
    for _ in range(30):
        generator.generate_next_token()
    beams = {row.tobytes() for row in generator.get_logits()}
    texts = [generator.get_sequence(beam) for beam in range(3)]
    assert beams == {scoring.logits_after(model, [text]).tobytes() for text in texts}


@pytest.mark.parametrize("name", ["present.0.key", "present.0.value"])
def test_the_cache_reads_back_within_the_rounding(name):
    def read(kv):
        model = scoring.load(tiny_checkpoint(), kv=kv)
        return scoring.tensors_after(model, [scoring.append(TEXT[:40])], [], [name])[name][
            :, :, :40
        ]

    # A step is 1/127 of a row's greatest value, and rounding errs by a step over the root of 12.
    assert 1e-3 < scoring.relative_error(read("int8"), read("fp32")).mean() < 7e-3

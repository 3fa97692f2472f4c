"""What the engine asks of a runner: batches, beams, rewinds, reuse and graphs."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tokenmill
from support.cuda import (
    BF16,
    EOS,
    FP16,
    assert_greedy,
    assert_near,
    on_a_card_but,
    on_cpu,
    on_gpu,
    prefill_and_decode,
)
from support.cuda_models import LONG_TEXT, TEXT, WINDOWED, adapter, checkpoint, true_logits
from support.families import SHORT_CONTEXT, WINDOW
from support.scoring import generate, logits_after, new_generator
from support.speculation import generate_with_stats, speculating

DRAFTS = {"ngram_size": 2, "max_draft_tokens": 4, "min_adaptive_k": 4}
# A window, LongRoPE, and neither.
FAMILIES = ["gemma3", "phi35", "llama"]


def both(family, **settings):
    """int8 weights are multiplied in fp16, which leaves less room for a fault than bf16."""
    return on_gpu(checkpoint(family), "int8", **settings), on_cpu(checkpoint(family), "int8")


def ragged_batch(model, lengths, steps):
    """Each row's text, and its logits before each step."""
    prompts = [LONG_TEXT[row : row + length] for row, length in enumerate(lengths)]
    width = max(lengths)
    generator = new_generator(model, batch_size=len(prompts), min_length=width + steps)
    padded = [prompt + [EOS] * (width - len(prompt)) for prompt in prompts]
    generator.append_tokens(np.array(padded, np.int32))
    logits = []
    for _ in range(steps):
        logits.append(generator.get_logits()[:, 0].copy())
        generator.generate_next_token()
    texts = [[*prompt, *generator.get_sequence(row)[width:]] for row, prompt in enumerate(prompts)]
    return texts, np.stack(logits, axis=1)


def assert_rewinds_match(generator, text, expected, spans):
    for start, end in spans:
        if start < generator.token_count():
            generator.rewind_to(start)
        generator.append_tokens(text[start:end])
        assert_near(generator.get_logits().ravel(), expected[end - 1], BF16)


@pytest.mark.parametrize("rows", on_a_card_but([3], [2, 3, 8, 9, 17, 33, 70]))
@pytest.mark.parametrize("family", on_a_card_but(["gemma3"], FAMILIES))
def test_each_row_of_a_ragged_batch_matches_the_cpu(family, rows):
    model, exact = both(family)
    lengths = [1 + 15 * row % 101 for row in range(rows)]
    for length, text, logits in zip(lengths, *ragged_batch(model, lengths, 4), strict=True):
        assert_near(logits, prefill_and_decode(exact, text[:-1], length)[length - 1 :], FP16)


@pytest.mark.parametrize("rows", on_a_card_but([3], [1, 2, 3, 8, 9, 17, 64]))
@pytest.mark.parametrize("weights", on_a_card_but(["int4"], ["original", "int8", "int4"]))
@pytest.mark.parametrize("family", on_a_card_but(["llama"], FAMILIES))
def test_graphs_change_no_bit_of_the_logits(family, weights, rows):
    lengths = [1 + 15 * row % 101 for row in range(rows)]
    replayed, launched = (
        ragged_batch(on_gpu(checkpoint(family), weights, graphs=graphs), lengths, 4)[1]
        for graphs in (True, False)
    )
    assert np.isfinite(launched).all()
    np.testing.assert_array_equal(replayed, launched)


@pytest.mark.parametrize(("graphs", "count"), [(True, 1), (False, 0)])
def test_a_graph_is_captured_once_if_graphs_are_on(graphs, count):
    generator, lines = new_generator(on_gpu(checkpoint("llama"), graphs=graphs)), []
    tokenmill.set_log_callback(lines.append)
    tokenmill.set_log_options(enabled=True, graph_capture=True)
    try:
        for token in TEXT[:3]:
            generator.append_tokens([token])
    finally:
        tokenmill.set_log_options(enabled=False, graph_capture=False)
        tokenmill.set_log_callback(None)
    assert sum("captured a graph" in line for line in lines) == count


@pytest.mark.card
@pytest.mark.parametrize("family", FAMILIES)
def test_one_graph_serves_a_text_as_it_grows(family):
    replayed, launched = (
        prefill_and_decode(on_gpu(checkpoint(family), graphs=graphs), LONG_TEXT, 1)
        for graphs in (True, False)
    )
    assert_near(replayed, prefill_and_decode(on_cpu(checkpoint(family)), LONG_TEXT, 1), BF16)
    np.testing.assert_array_equal(replayed, launched)


@pytest.mark.parametrize("family", on_a_card_but(["llama"], FAMILIES))
def test_each_beam_has_the_logits_of_its_own_text(family):
    model, exact = both(family)
    search = {"num_beams": 3, "num_return_sequences": 3, "min_length": 40, "max_length": 40}
    generator = new_generator(model, **search)
    generator.append_tokens(TEXT[:29])
    for _ in range(5):
        generator.generate_next_token()
    texts = [generator.get_sequence(beam).tolist() for beam in range(3)]
    assert len(set(map(tuple, texts))) == 3
    expected = [logits_after(exact, [text])[0] for text in texts]
    assert_near(generator.get_logits()[:, 0], np.array(expected), FP16)


@pytest.mark.parametrize("family", on_a_card_but(["phi4mini"], ["phi35", "phi4mini", "llama"]))
def test_rewinds_match_transformers_across_a_page_and_long_ropes_limit(family):
    below, above = SHORT_CONTEXT - 6, SHORT_CONTEXT + 9
    spans = [(0, below), (below, above), (above - 3, above - 2), (below, below + 1)]
    generator = new_generator(on_gpu(checkpoint(family)))
    assert_rewinds_match(generator, TEXT, true_logits(family), spans)


@pytest.mark.card
@pytest.mark.parametrize("family", WINDOWED)
def test_generation_runs_far_past_a_window_and_rewinds_to_any_place(family):
    length = len(LONG_TEXT)
    places = [*range(20, length), length - 3, length - WINDOW - 1, 6 * WINDOW, 2]
    spans = [(0, 20), *((place, place + 1) for place in places)]
    generator = new_generator(on_gpu(checkpoint(family)))
    assert_rewinds_match(generator, LONG_TEXT, true_logits(family, LONG_TEXT), spans)


@pytest.mark.parametrize("family", on_a_card_but(["llama"], FAMILIES))
def test_a_cached_prefix_matches_the_cpu(family):
    model, exact = both(family, prefix_cache_tokens="128")
    for pieces in [LONG_TEXT[:40]], [LONG_TEXT[:35], [30], [31, 32]], [[*LONG_TEXT[:32], 7]]:
        assert_near(logits_after(model, pieces), logits_after(exact, pieces), FP16)


@pytest.mark.parametrize("family", on_a_card_but(["llama"], FAMILIES))
def test_drafts_that_hold_and_drafts_that_fail_leave_the_right_logits(family):
    model, exact = both(family)
    text = [20, 21, 22, 23] * 8 + [20, 30, 21, 22, 23, 20]
    generator = speculating(model, DRAFTS, {"max_length": 64})
    generator.append_tokens(text[:24])
    for piece, expected in zip(text[24:], prefill_and_decode(exact, text, 1)[24:], strict=True):
        generator.append_tokens([piece])
        assert_near(generator.get_logits().ravel(), expected, FP16)
    stats = generator.get_speculative_stats()
    assert 0 < stats["draft_tokens_accepted"] < stats["draft_tokens_proposed"]


@pytest.mark.card
@pytest.mark.parametrize("family", FAMILIES)
def test_speculation_picks_the_best_tokens(family):
    model, exact = both(family)
    search = {"min_length": 200, "max_length": 200}
    text, stats = generate_with_stats(model, TEXT, DRAFTS, search)
    assert_greedy(text, len(TEXT), exact, FP16)
    assert stats["draft_tokens_proposed"] > 0


@pytest.mark.parametrize(
    "search",
    on_a_card_but(
        [{"top_k": 50}],
        [{"top_k": 1}, {"top_k": 50}, {"top_k": 300}, {"top_k": 5, "repetition_penalty": 1.3}],
    ),
)
def test_sampling_from_the_best_candidates_is_sampling_from_all_logits(search):
    model = on_gpu(checkpoint("llama"))
    search = {"do_sample": True, "random_seed": 7, "min_length": 8, "max_length": 8, **search}
    watched = new_generator(model, **search)
    watched.append_tokens(TEXT[:1])
    while not watched.is_done():
        watched.get_logits()
        watched.generate_next_token()
    assert generate(model, TEXT[:1], **search) == watched.get_sequence(0).tolist()


@pytest.mark.card
def test_keys_and_values_read_back_as_the_cpus():
    generators = [new_generator(model) for model in both("qwen3")]
    for generator in generators:
        generator.append_tokens(TEXT)
    for name in "present.0.key", "present.1.value":
        ours, expected = (g.get_output(name)[0, :, : len(TEXT)] for g in generators)
        assert_near(ours.astype(np.float32), expected.astype(np.float32), FP16)


@pytest.mark.card
def test_threads_with_different_adapters_share_steps():
    """GenAI's module holds the interpreter's lock while a model runs, so this uses ours."""
    model = on_gpu(checkpoint("llama"), library=tokenmill)
    adapters = tokenmill.Adapters(model)
    expected = {None: true_logits("llama")}
    for name in "llama", "llama, rank 3":
        _, folder, expected[name] = adapter(name)
        adapters.load(folder, name)

    def run(name, prompt):
        generator = tokenmill.Generator(model, tokenmill.GeneratorParams(model))
        if name:
            generator.set_active_adapter(adapters, name)
        spans = [(0, prompt), *((end - 1, end) for end in range(prompt + 1, len(TEXT)))]
        assert_rewinds_match(generator, TEXT, expected[name], spans)

    with ThreadPoolExecutor(9) as pool:
        list(pool.map(run, [*expected] * 6, range(1, 37, 2)))

"""The prefix cache and speculation skip work, and change no bit of the result."""

import json
import random

import numpy as np
import onnxruntime_genai as og
import pytest

from support import scoring
from support.families import SHORT_CONTEXT, VOCAB_SIZE, family_checkpoint
from support.fixtures import genai_folder, linked_copy
from support.genai import on_genai
from support.peft_adapters import peft_adapter
from support.speculation import generate_with_stats, speculating

# A window, LongRoPE, and neither.
FAMILIES = ["gemma3", "phi35", "llama"]
PROMPT = [20, 21, 22, 23, 24, 20, 21, 22, 25, 20, 21]
SAMPLED = {"do_sample": True, "top_k": 3, "temperature": 0.3, "random_seed": 7}
ALWAYS = {"ngram_size": 2, "max_draft_tokens": 6, "min_adaptive_k": 3}


def own_model(name, **settings):
    return scoring.load(family_checkpoint(name), **settings)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_cached_prefix_gives_the_same_bits(name):
    cached, plain = own_model(name, prefix_cache_tokens="128"), own_model(name)
    text = np.random.default_rng(1).integers(17, VOCAB_SIZE, 200).tolist()
    for shared in (200, 150, SHORT_CONTEXT, 97, 64, 199):
        pieces = [text[:shared], [30], [31, 32]]
        np.testing.assert_array_equal(
            scoring.logits_after(cached, pieces), scoring.logits_after(plain, pieces)
        )


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("search", [{}, SAMPLED, {"repetition_penalty": 1.05}])
def test_prompt_lookup_leaves_the_text_as_it_is(name, search):
    model = own_model(name)
    search = {"max_length": 200, "min_length": 200, **search}
    expected = scoring.generate(model, PROMPT, **search)
    for options in (ALWAYS, {"ngram_size": 2, "ngram_chained_lookup": True, "cooldown": True}):
        text, stats = generate_with_stats(model, PROMPT, options, search)
        assert text == expected
        # The prompt gives the first token's logits, and the last token needs none.
        steps = stats["target_forward_passes"] + stats["draft_tokens_accepted"]
        assert steps == len(text) - len(PROMPT) - 1
        assert stats["ngram_lookup_hits"] > 0


@pytest.mark.parametrize("name", FAMILIES)
def test_random_calls_see_the_same_logits_with_speculation(name):
    model = own_model(name, prefix_cache_tokens="64")
    adapters = og.Adapters(model)
    for seed in (0, 1):
        adapters.load(str(peft_adapter(family_checkpoint(name), seed)), str(seed))
    pair = [speculating(model, options, {"max_length": 256}) for options in ({}, ALWAYS)]
    chance = random.Random(name)
    for _ in range(250):
        count, roll = pair[0].token_count(), chance.random()
        # Few distinct tokens, in a cycle that sometimes breaks, so drafts both hold and fail.
        cycle = [20 + (count + i) % 5 for i in range(3 if roll < 0.1 else 1)]
        for generator in pair:
            if roll > 0.97 or count > 240:
                generator.rewind_to(count // 2)
            elif roll > 0.94:
                generator.set_active_adapter(adapters, str(count % 2))
            generator.append_tokens([30] if 0.1 < roll < 0.2 else cycle)
        np.testing.assert_array_equal(pair[1].get_logits(), pair[0].get_logits())
    np.testing.assert_array_equal(pair[1].get_output("logits"), pair[0].get_output("logits"))
    stats = pair[1].get_speculative_stats()
    kinds = ["full_accept", "partial_accept", "zero_accept", "interrupted"]
    assert all(stats[f"{kind}_rounds"] > 0 for kind in kinds)


@pytest.fixture(scope="module")
def folder_with_draft(tmp_path_factory):
    """An fp32 graph, with the int8 export of the same model as its draft."""
    checkpoint = family_checkpoint("llama")
    folder = linked_copy(genai_folder(checkpoint, "fp32"), tmp_path_factory.mktemp("draft"))
    linked_copy(genai_folder(checkpoint, "int8"), folder / "small")
    config = json.loads((folder / "genai_config.json").read_text())
    config["model"]["draft"] = {**config["model"]["decoder"], "filename": "small/model.onnx"}
    config["speculative"] = {"max_draft_tokens": 3, "min_adaptive_k": 3}
    (folder / "genai_config.json").unlink()
    (folder / "genai_config.json").write_text(json.dumps(config))
    return folder


@pytest.mark.parametrize("search", [{}, SAMPLED])
def test_a_draft_model_leaves_the_text_as_it_is(folder_with_draft, search):
    search = {"max_length": 100, "min_length": 100, **search}
    alone = scoring.load(genai_folder(family_checkpoint("llama"), "fp32"))
    text, stats = generate_with_stats(scoring.load(folder_with_draft), PROMPT, {}, search)
    assert text == scoring.generate(alone, PROMPT, **search)
    assert stats["acceptance_rate"] > (0.2 if "top_k" in search else 0.7)
    assert stats["draft_forward_passes"] == stats["draft_tokens_proposed"]


def test_the_text_and_the_names_of_the_figures_are_genais(folder):
    arguments = (folder, PROMPT, {"ngram_size": 2}, {"max_length": 60})
    text, stats = on_genai(scoring.with_folder, generate_with_stats, *arguments)
    our_text, our_stats = scoring.with_folder(generate_with_stats, *arguments)
    assert our_text == text
    assert {name: type(x) for name, x in our_stats.items()} == {
        name: type(x) for name, x in stats.items()
    }


@pytest.mark.parametrize(
    ("options", "search", "message"),
    [
        ({"ngram_size": 1}, {}, "ngram_size is 1, and should be 0 or 2 to 16"),
        ({"max_draft_tokens": 0}, {}, "max_draft_tokens is 0, and should be 1 to 16"),
        ({"min_adaptive_k": 17}, {}, "min_adaptive_k is 17"),
        ({"ngram_size": 2.5}, {}, "cannot be 2.5"),
        ({"cooldown": 1}, {}, "true or false"),
        ({"depth": 1}, {}, 'no speculative option "depth"'),
        ({"ngram_chained_lookup": True}, {}, "needs an ngram_size"),
        ({"ngram_size": 2}, {"num_beams": 2}, "num_beams of 1"),
    ],
)
def test_bad_options_are_named(options, search, message):
    with pytest.raises(RuntimeError, match=message):
        speculating(own_model("llama"), options, search)


def test_a_bad_budget_is_named():
    with pytest.raises(RuntimeError, match='prefix_cache_tokens is "-1", and should be a whole'):
        own_model("llama", prefix_cache_tokens="-1")

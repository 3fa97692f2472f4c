"""GenAI's `Engine`: its contract against GenAI itself, and what it can do only here."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import onnxruntime_genai
import pytest

import tokenmill as og
from support.genai import on_genai
from support.scripted_model import scripted_model
from support.turns import a_conversation, begin, drain, tokens_of


def load(folder, engine=None, **settings):
    config = og.Config(folder)
    entries = {f"tokenmill.{name}": str(value) for name, value in settings.items()}
    overlay = {"model": {"decoder": {"session_options": entries}}}
    config.overlay(json.dumps(overlay | {"engine": {"dynamic_batching": engine or {}}}))
    return og.Model(config)


def alone(model, prompt, count, seed):
    params = og.GeneratorParams(model)
    params.set_search_options(max_length=len(prompt) + count, do_sample=True, top_k=20)
    params.set_search_options(random_seed=seed)
    generator = og.Generator(model, params)
    generator.append_tokens(prompt)
    while not generator.is_done():
        generator.generate_next_token()
    return generator.get_sequence(0)[len(prompt) :].tolist()


def prompts(count, longest):
    rng = random.Random(7)
    shared = rng.choices(range(3, 49152), k=70)
    return [
        shared[: rng.choice([0, 70])] + rng.choices(range(3, 49152), k=rng.randint(1, longest))
        for _ in range(count)
    ]


@pytest.mark.parametrize("module", ["tokenmill", "onnxruntime_genai"])
def test_a_conversation_goes_as_on_genai(folder, module):
    theirs = on_genai(a_conversation, "onnxruntime_genai", str(folder))
    assert a_conversation(module, str(folder)) == theirs
    assert "MAX_SESSION_TOKENS" in str(theirs)


@pytest.mark.parametrize(
    ("engine", "settings"),
    [
        ({}, {}),
        ({"max_batch_size": 3, "max_scheduled_tokens": 50}, {}),
        ({"num_blocks": 3, "block_size": 128}, {}),
        ({"prefix_caching": False}, {"kv_budget_tokens": 100}),
        ({}, {"backend": "ort", "kv_budget_tokens": 500}),
    ],
)
def test_each_request_gets_the_text_that_it_gets_alone(folder, engine, settings):
    model = load(folder, engine, **settings)
    runner = og.Engine(model)
    texts = prompts(9, 300)
    requests = [runner.create_request() for _ in texts]
    for seed, (request, text) in enumerate(zip(requests, texts, strict=True)):
        begin(og, request, text, max_generated_tokens=12, do_sample=True, top_k=20, seed=seed)
    events = drain(runner, 4)
    for seed, (request, text) in enumerate(zip(requests, texts, strict=True)):
        assert tokens_of(events, request) == alone(model, text, 12, seed)


def test_threads_within_a_small_budget_get_the_text_that_they_get_alone(folder):
    texts, roomy, tight = prompts(8, 150), load(folder), load(folder, kv_budget_tokens=400)
    with ThreadPoolExecutor(len(texts)) as pool:
        shared = list(pool.map(lambda text: alone(tight, text, 40, 1), texts))
    assert shared == [alone(roomy, text, 40, 1) for text in texts]


def test_decoding_goes_on_during_a_long_prompt(folder):
    engine = og.Engine(load(folder, {"max_scheduled_tokens": 100}))
    reader, talker = engine.create_request(), engine.create_request()
    begin(og, talker, [5], max_generated_tokens=20)
    begin(og, reader, range(3, 993), max_generated_tokens=1)
    order = [request for request, _ in drain(engine)]
    assert order.index(reader) == 10  # 99 of its tokens in each step
    assert engine.get_capabilities() == og.EngineCapabilities(64, 100, 1024)


def test_a_prefix_is_counted_as_cached(folder):
    engine = og.Engine(load(folder))
    usages = []
    for ending in (7, 8):
        request = engine.create_request()
        begin(og, request, [*range(3, 103), ending], max_generated_tokens=1)
        usages.append(drain(engine)[-1][1]["usage"])
    assert usages == [(101, 1, 0), (101, 1, 96)]


def test_a_turn_without_a_seed_goes_on_from_the_last(folder):
    def second_turns(*seeds):
        engine = og.Engine(load(folder))
        request, texts = engine.create_request(), []
        for seed in seeds:
            options = {} if seed is None else {"seed": seed}
            turn = begin(og, request, [5], max_generated_tokens=8, do_sample=True, **options)
            texts.append(tokens_of(drain(engine), request))
            request.rewind_to_start_of_turn(turn)
        return texts

    first, unseeded, again, large = second_turns(0, None, 0, 2**32)
    assert first == again
    assert len({tuple(text) for text in (first, unseeded, large)}) == 3
    assert second_turns(0, None)[1] == unseeded


@pytest.fixture
def scripted(tmp_path):
    model = og.Model(scripted_model(tmp_path, ["one", " two", " thr", "ee", "!!"]))
    return og.Engine(model), og.Tokenizer(model)


@pytest.mark.parametrize(
    ("options", "text", "flags", "reason", "stop"),
    [
        ({}, "one two three!!", 2, "EOS", None),
        ({"stop_strings": ["zero", "hree", "o three"]}, "one two three", 3, "STOP_STRING", 2),
        ({"stop_strings": ["e t"], "max_generated_tokens": 2}, "one two", 3, "STOP_STRING", 0),
        ({"stop_strings": ["on"], "min_generated_tokens": 4}, "one", 3, "STOP_STRING", 0),
        ({"min_generated_tokens": 5}, "one two three!!", 2, "EOS", None),
    ],
)
def test_how_a_turn_ends(scripted, options, text, flags, reason, stop):
    engine, tokenizer = scripted
    request = engine.create_request()
    begin(og, request, [5], **options)
    events = drain(engine)
    last = events[-1][1]
    assert tokenizer.decode(tokens_of(events, request)) == text
    assert (last["flags"], last["reason"], last["stop"]) == (flags, reason, stop)


def test_the_least_tokens_hold_off_the_end(scripted):
    engine, _ = scripted
    request = engine.create_request()
    begin(og, request, [5], min_generated_tokens=6)
    assert len(tokens_of(drain(engine), request)) > 6


def test_a_turn_takes_guidance(scripted):
    engine, tokenizer = scripted
    request = engine.create_request()
    options = og.TurnOptions(request)
    options.set_guidance("regex", "one (six|ten)")
    request.begin_turn([5], options)
    assert tokenizer.decode(tokens_of(drain(engine), request)) in ("one six", "one ten")
    options.set_guidance("regex", "(")
    with pytest.raises(RuntimeError, match="regex guidance is refused"):
        request.begin_turn([5], options)
    options.reset()
    assert request.begin_turn([5], options) == 2


@pytest.mark.parametrize("module", [og, onnxruntime_genai])
def test_dropping_or_closing_a_request_abandons_its_work(folder, module):
    model = module.Model(str(folder))
    engine = module.Engine(model)
    dropped, closed, kept = (engine.create_request() for _ in range(3))
    for request in (dropped, closed, kept):
        begin(module, request, [5], max_generated_tokens=3)
    with pytest.raises(RuntimeError, match="49152 is outside the vocabulary"):
        begin(module, engine.create_request(), [49152])
    del dropped
    closed.cancel_turn(1)
    closed.close()
    assert [request for request, _ in drain(engine)] == [kept] * 3


def test_what_belongs_to_another_is_refused(folder):
    model = load(folder)
    engine, other = og.Engine(model), og.Engine(model)
    request = engine.create_request()
    with pytest.raises(RuntimeError, match="another engine's"):
        engine.run(other.create_event_buffer(1))
    with pytest.raises(RuntimeError, match="another request's"):
        request.begin_turn([5], og.TurnOptions(engine.create_request()))
    with ThreadPoolExecutor(1) as pool, pytest.raises(RuntimeError, match="thread that created"):
        pool.submit(request.begin_turn, [5]).result()
    del engine
    with pytest.raises(RuntimeError, match="engine is destroyed"):
        request.begin_turn([5])

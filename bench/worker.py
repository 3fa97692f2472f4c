"""Times a model through GenAI's Python module, on whichever library the loader gives it.

Usage: worker.py FOLDER THREADS [tokenmill]. With the last word it uses our own Python package.
Each line of input is a JSON request, and gets a line of JSON back.
"""

import functools
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness import peak_bytes, random_tokens

if TYPE_CHECKING or sys.argv[3:] == ["tokenmill"]:
    import tokenmill as og
else:
    import onnxruntime_genai as og

STEP_TOKENS = 256  # as many as our CPU backend runs at once


def time_picks(model: og.Model, params: og.GeneratorParams, tokens: list[int]) -> float:
    """The mean time from a step's logits to its token."""
    generator = og.Generator(model, params)
    generator.append_tokens(tokens)
    times = []
    while not generator.is_done():
        generator.get_logits()  # runs the model, so that the next call only picks
        start = time.perf_counter()
        generator.generate_next_token()
        times.append(time.perf_counter() - start)
    return statistics.fmean(times)


@functools.cache
def opened(folder: str) -> og.Model:
    config = og.Config(folder)
    options = {"intra_op_num_threads": int(sys.argv[2])}
    config.overlay(json.dumps({"model": {"decoder": {"session_options": options}}}))
    return og.Model(config)


@functools.cache
def loaded(model: og.Model, adapter: str) -> og.Adapters:
    adapters = og.Adapters(model)
    adapters.load(adapter, adapter)
    return adapters


def side_by_side(plain: og.Generator, other: og.Generator, prompt: list[int]) -> dict[str, float]:
    """The other's speed over the plain one's. They take turns call by call, so that both meet the
    same load on the machine."""
    seconds = {"prefill": [0.0, 0.0], "decode": [0.0, 0.0]}
    order = list(enumerate((plain, other)))

    def take_turns(phase: str, call: Callable[..., None], *arguments: list[int]) -> None:
        order.reverse()  # the first may pay for memory that the second then uses
        for side, generator in order:
            start = time.perf_counter()
            call(generator, *arguments)
            seconds[phase][side] += time.perf_counter() - start

    for first in range(0, len(prompt), STEP_TOKENS):
        take_turns("prefill", og.Generator.append_tokens, prompt[first : first + STEP_TOKENS])
    while not plain.is_done():
        take_turns("decode", og.Generator.generate_next_token)
    return {phase: pair[0] / pair[1] for phase, pair in seconds.items()}


def greedy(model: og.Model, least: int, most: int, **speculative: int) -> og.Generator:
    params = og.GeneratorParams(model)
    params.set_search_options(min_length=least, max_length=most, do_sample=False)
    params.set_speculative_options(**speculative)
    return og.Generator(model, params)


def with_adapter(
    model: og.Model, adapter: str, prompt: int, new: int, seed: int
) -> dict[str, float]:
    plain, adapted = (greedy(model, prompt + new, prompt + new) for _ in range(2))
    adapted.set_active_adapter(loaded(model, adapter), adapter)
    return side_by_side(plain, adapted, random_tokens(seed, prompt))


def with_speculation(
    model: og.Model, message: str, new: int, options: dict[str, int], folder: str | None = None
) -> dict[str, float]:
    """`folder` has the same model, with a draft model."""
    tokenizer = og.Tokenizer(model)
    messages = json.dumps([{"role": "user", "content": message}])
    prompt = tokenizer.encode(tokenizer.apply_chat_template(messages)).tolist()
    plain = greedy(model, 0, len(prompt) + new)
    fast = greedy(opened(folder) if folder else model, 0, len(prompt) + new, **options)
    gain = side_by_side(plain, fast, prompt)["decode"]
    if fast.get_sequence(0).tolist() != plain.get_sequence(0).tolist():
        raise RuntimeError("speculation changed the text")
    stats: dict[str, Any] = fast.get_speculative_stats()
    return {
        "gain": gain,
        "tokens": fast.token_count() - len(prompt),
        "drafted": stats["draft_tokens_proposed"],
        "accepted": stats["draft_tokens_accepted"],
    }


def on_engine(model: og.Model, requests: int, prompt: int, new: int, seed: int) -> dict[str, float]:
    start = time.perf_counter()
    engine = og.Engine(model)
    events = engine.create_event_buffer(requests)
    held = [engine.create_request() for _ in range(requests)]
    for index, request in enumerate(held):
        options = og.TurnOptions(request)
        options.set_min_generated_tokens(new)
        options.set_max_generated_tokens(new)
        request.begin_turn(random_tokens(f"{seed} {index}", prompt), options)
    tokens = 0
    while engine.has_pending_requests():
        tokens += len(engine.run(events))
    assert tokens == requests * new
    return {"rate": tokens / (time.perf_counter() - start)}


def with_guidance(model: og.Model, kind: str, data: str, seed: int) -> dict[str, float]:
    """The time that a guided pick takes beyond a free one's, as a share of a free token's."""
    tokenizer = og.Tokenizer(model)
    messages = json.dumps([{"role": "user", "content": "Invent some people who work at a mill."}])
    prompt = tokenizer.encode(tokenizer.apply_chat_template(messages)).tolist()
    params = og.GeneratorParams(model)
    params.set_search_options(
        max_length=len(prompt) + 128, do_sample=True, top_k=50, random_seed=seed
    )
    free_pick = time_picks(model, params, prompt)
    params.set_guidance(kind, data)
    start = time.perf_counter()
    generator = og.Generator(model, params)
    compiling = time.perf_counter() - start
    generator.append_tokens(prompt)
    steps, picks = [], []
    while not generator.is_done():
        start = time.perf_counter()
        generator.get_logits()
        scored = time.perf_counter()
        generator.generate_next_token()
        steps.append(scored - start)
        picks.append(time.perf_counter() - scored)
    share = (statistics.fmean(picks) - free_pick) / (statistics.fmean(steps) + free_pick)
    return {"compiling": compiling, "share": share}


def measure(
    model: og.Model,
    prompt: int,
    new: int,
    seed: int,
    options: dict[str, float] | None = None,
    shared: int = 0,
    shared_seed: int = 0,
) -> dict[str, float]:
    """On random tokens, of which the first `shared` have a seed of their own."""
    options = options or {}
    length = prompt + new + 1
    rows = int(options.get("batch_size", 1))
    tokens = random_tokens(f"shared {shared_seed}", shared)
    tokens += random_tokens(seed, rows * prompt - shared)
    params = og.GeneratorParams(model)
    # min_length keeps the end-of-sequence token from cutting a run short.
    params.set_search_options(
        **{"max_length": length, "min_length": length, "do_sample": False, **options}
    )
    start = time.perf_counter()
    generator = og.Generator(model, params)
    created = time.perf_counter()
    generator.append_tokens(tokens)
    generator.generate_next_token()
    prefilled = time.perf_counter()
    for _ in range(new):
        generator.generate_next_token()
    end = time.perf_counter()
    assert generator.token_count() == length
    return {
        "prefill": rows * prompt / (prefilled - created),
        "decode": rows * new / (end - prefilled),
        "pick_seconds": time_picks(model, params, tokens) if options.get("do_sample") else 0,
        "seconds": end - start,
        "peak_bytes": peak_bytes(),
    }


JOBS: dict[str, Callable[..., dict[str, float]]] = {
    job.__name__: job for job in (measure, on_engine, with_adapter, with_guidance, with_speculation)
}


def main() -> None:
    start = time.perf_counter()
    model = opened(sys.argv[1])
    print(json.dumps("libtokenmill" in Path("/proc/self/maps").read_text()), flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        figures = JOBS[request.pop("job", "measure")](model, **request)
        print(json.dumps({**figures, "since_opening": time.perf_counter() - start}), flush=True)


if __name__ == "__main__":
    main()

"""Does one job of growth.py at one size, and reports its processor time and peak memory.

Usage: growth_worker.py. Each line of input is a JSON request, and gets a line of JSON back.
A job is a function of a folder and a size, which prepares the work and returns it.
"""

import functools
import json
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tokenmill
from harness import Figures, peak_bytes
from support.passage import PASSAGE

Work = Callable[[], object]

EOS = 2
NEW_TOKENS = 64
# The least of several runs is the one that other programs disturbed least.
MOST_RUNS, ENOUGH_SECONDS = 7, 1.0
TOOLS = [{"type": "function", "function": {"name": "note", "parameters": {}}}]


def open_model(folder: str) -> tokenmill.Model:
    config = tokenmill.Config(folder)
    config.overlay('{"model": {"decoder": {"session_options": {"intra_op_num_threads": 1}}}}')
    return tokenmill.Model(config)


def some_tokens(count: int, seed: int = 0) -> list[int]:
    return random.Random(seed).choices(range(EOS + 1, 256), k=count)


def prose(size: int, seed: int = 0) -> str:
    return " ".join(random.Random(seed).choices(PASSAGE.split(), k=size // 2))[:size]


def messages(turns: int) -> list[dict[str, str]]:
    roles = ["user", "assistant"] * turns
    return [{"role": role, "content": prose(80, seed)} for seed, role in enumerate(roles)]


def encode(folder: str, size: int, unit: str = "") -> Work:
    text = unit * (size // len(unit)) if unit else prose(size)
    return functools.partial(tokenmill.Tokenizer(folder).encode, text)


def stream(folder: str, size: int) -> Work:
    decoder, tokens = tokenmill.Tokenizer(folder).create_stream(), some_tokens(size)
    return lambda: sum(len(decoder.decode(token)) for token in tokens)


def template(folder: str, size: int) -> Work:
    apply = tokenmill.Tokenizer(folder).apply_chat_template
    return functools.partial(apply, json.dumps(messages(size)))


def params_for(model: tokenmill.Model, length: int, **search: float) -> tokenmill.GeneratorParams:
    params = tokenmill.GeneratorParams(model)
    params.set_search_options(min_length=length, max_length=length, **search)
    return params


def finish(generator: tokenmill.Generator) -> None:
    while not generator.is_done():
        generator.generate_next_token()


def prefill(folder: str, size: int) -> Work:
    model, tokens = open_model(folder), some_tokens(size)
    return lambda: tokenmill.Generator(model, params_for(model, size)).append_tokens(tokens)


def decode_after(
    folder: str, prompt: list[int], ngram_size: int = 0, schema: object = None, **search: float
) -> Work:
    model = open_model(folder)
    params = params_for(model, len(prompt) + NEW_TOKENS, **search)
    params.set_speculative_options(ngram_size=ngram_size)
    if schema:
        params.set_guidance("json_schema", json.dumps(schema))
    generator = tokenmill.Generator(model, params)
    generator.append_tokens(prompt)
    return functools.partial(finish, generator)


def decode(folder: str, size: int, **options: Any) -> Work:
    return decode_after(folder, some_tokens(size), **options)


def ban_long_ngrams(folder: str, size: int) -> Work:
    """Each earlier place matches the text's end in all but the last of its tokens."""
    return decode_after(folder, [5] * size + [6], no_repeat_ngram_size=size // 2)


def pick(folder: str, _vocabulary: int, **options: Any) -> Work:
    return decode(folder, 8, **options)


def load(folder: str, _vocabulary: int) -> Work:
    return lambda: tokenmill.Tokenizer(open_model(folder))


def guide(model: tokenmill.Model, properties: int) -> Work:
    schema = {"properties": {f"key{index}": {"type": "string"} for index in range(properties)}}
    params = params_for(model, NEW_TOKENS)
    params.set_guidance("json_schema", json.dumps(schema))
    return lambda: tokenmill.Generator(model, params)


def first_grammar(folder: str, _vocabulary: int) -> Work:
    return guide(open_model(folder), 1)


def compile_schema(folder: str, size: int) -> Work:
    model = open_model(folder)
    guide(model, 1)()
    return guide(model, size)


def generate(folder: str, rows: int = 1, beams: int = 1) -> Work:
    model, prompts = open_model(folder), [some_tokens(100, seed) for seed in range(rows)]
    params = params_for(model, 100 + NEW_TOKENS, batch_size=rows, num_beams=beams)

    def work() -> None:
        generator = tokenmill.Generator(model, params)
        generator.append_tokens(prompts)
        finish(generator)

    return work


def batch(folder: str, size: int) -> Work:
    return generate(folder, rows=size)


def beams(folder: str, size: int) -> Work:
    return generate(folder, beams=size)


def requests(folder: str, size: int) -> Work:
    engine = tokenmill.Engine(open_model(folder))
    prompts = [some_tokens(8, seed) for seed in range(size)]

    def begin(prompt: list[int]) -> tokenmill.Request:
        request = engine.create_request()
        options = tokenmill.TurnOptions(request)
        options.set_max_generated_tokens(4)
        request.begin_turn(prompt, options)
        return request

    def work() -> None:
        waiting, events = set(map(begin, prompts)), engine.create_event_buffer(64)
        while engine.has_pending_requests():
            waiting -= {event.request for event in engine.run(events) if event.finish_reason}

    return work


def turns(folder: str, size: int) -> Work:
    chat = tokenmill.Chat(open_model(folder), max_new_tokens=16, logit_bias={EOS: -100})
    texts = [prose(80, seed) for seed in range(size)]
    return lambda: [chat.send(text).read() for text in texts]


def next_turn(folder: str, size: int) -> Work:
    chat = tokenmill.Chat(open_model(folder), max_new_tokens=16, logit_bias={EOS: -100})
    chat.history = messages(size)
    chat.send("Go on.").read()
    return lambda: chat.send(prose(80)).read()


def reply(folder: str, size: int, **options: Any) -> Work:
    chat = tokenmill.Chat(open_model(folder), max_new_tokens=size, **options)

    def work() -> None:
        answer = chat.send("Go on.")
        answer.read()
        if answer.usage.generated_tokens != size:
            raise RuntimeError(f"the reply ended early: {answer.stop_reason}")

    return work


def long_reply(folder: str, size: int, **options: Any) -> Work:
    return reply(folder, size, logit_bias={EOS: -100}, temperature=1, seed=1, **options)


def long_call(folder: str, size: int) -> Work:
    return reply(folder, size, tools=TOOLS)


def call_after_calls(folder: str, size: int) -> Work:
    """As a server does it, whose every request brings the history to a new chat."""
    history: list[dict[str, Any]] = [{"role": "user", "content": "Go on."}]
    for index in range(1, size + 1):
        call = {"id": f"c{index:08}", "function": {"name": "note", "arguments": {}}}
        history.append({"role": "assistant", "content": "", "tool_calls": [call]})
    model = open_model(folder)

    def work() -> None:
        chat = tokenmill.Chat(model, tools=TOOLS)
        chat.history = history
        if next(chat.send("Again.").pieces()).tool_call is None:
            raise RuntimeError("the model made no call")

    return work


def seconds_of(work: Work) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def measure(job: str, folder: str, size: int, options: dict[str, Any]) -> Figures:
    prepare = functools.partial(globals()[job], folder, size, **options)
    work = prepare()
    Path("/proc/self/clear_refs").write_text("5")  # which sets the peak back to the present
    before = peak_bytes()
    seconds = seconds_of(work)
    memory = peak_bytes() - before
    for _ in range(MOST_RUNS - 1):
        if time.process_time() > ENOUGH_SECONDS:
            break
        seconds = min(seconds, seconds_of(prepare()))
    return {"seconds": seconds, "bytes": memory}


def main() -> None:
    print(json.dumps("libtokenmill" in Path("/proc/self/maps").read_text()), flush=True)
    for line in sys.stdin:
        print(json.dumps(measure(**json.loads(line))), flush=True)


if __name__ == "__main__":
    main()

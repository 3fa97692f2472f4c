"""Many requests at once, beside llama.cpp, and what guidance costs."""

import contextlib
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor

from peers import PEER_WORKER, gguf, peer_environment
from table import FLASH_ATTENTION
from timing import Run, Setup, worker

from harness import Figures, in_turns, python, spread, started
from support.server import Server, serving

CLIENTS = 8
PROMPT, NEW = 16, 128
TEXT = {"type": "string"}
GUIDED = {
    "A record": (
        "json_schema",
        {
            "properties": {"name": TEXT, "age": {"type": "integer"}, "biography": TEXT},
            "required": ["name", "age", "biography"],
        },
    ),
    "A list of records with limits": (
        "json_schema",
        {
            "items": {
                "properties": {
                    "name": {"type": "string", "maxLength": 40},
                    "born": {"type": "string", "format": "date"},
                    "height": {"type": "number", "minimum": 1, "maximum": 2.5},
                    "role": {"enum": ["miller", "baker", "carter"]},
                },
                "required": ["name", "born", "height", "role"],
            },
            "minItems": 3,
        },
    ),
    "Any object": ("json_schema", {"type": "object"}),
    "A regex": ("regex", r"([A-Z][a-z]+( [a-z]+){3,12}\. ){4}"),
    "A grammar": ("lark_grammar", 'start: (LINE "\\n")+\nLINE: "- " /[^\\n]+/'),
}


def through_server(server: Server, clients: int) -> Run:
    def complete(seed: int) -> int:
        # Digits are a token each. The bias bans the end token.
        prompt = f"{seed:04}" * (PROMPT // 4)
        request = {"prompt": prompt, "max_tokens": NEW, "logit_bias": {2: -100}, "stream": True}
        text = server.send(
            "/v1/completions", request | {"stream_options": {"include_usage": True}}
        ).text
        usage = json.loads(text.split("data: ")[-2])["usage"]
        assert usage["total_tokens"] == PROMPT + NEW
        return NEW

    def run(seed: int) -> Figures:
        start = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            tokens = sum(pool.map(complete, range(seed * clients, (seed + 1) * clients)))
        return {"rate": tokens / (time.perf_counter() - start)}

    return run


def concurrency(setup: Setup) -> None:
    print(f"Prompts of {PROMPT} tokens and then {NEW}; new tokens over the whole time")
    os.environ |= {"TOKENMILL_PREFIX_CACHE_TOKENS": "0", "TOKENMILL_CHAT_PROMPT_LOOKUP": "0"}
    file, sizes = gguf(setup.model.checkpoint()), {"prompt": PROMPT, "new": NEW}
    with contextlib.ExitStack() as stack:

        def llama_cpp(flash: int) -> Run:
            settings = json.dumps({"flash_attn_type": flash})
            command = [*python(PEER_WORKER), "llama.cpp", file, str(setup.threads), settings]
            ask = stack.enter_context(started("llama.cpp", command, peer_environment()))
            return lambda seed: ask({"seed": seed, "requests": CLIENTS, **sizes})

        ours = stack.enter_context(worker("Tokenmill", setup))
        server = stack.enter_context(serving(setup.folder, "--threads", setup.threads))
        runs: list[Run] = [
            lambda seed: ours(job="on_engine", seed=seed, requests=1, **sizes),
            lambda seed: ours(job="on_engine", seed=seed, requests=CLIENTS, **sizes),
            through_server(server, 1),
            through_server(server, CLIENTS),
            *map(llama_cpp, FLASH_ATTENTION.values()),
        ]
        rounds = [[run["rate"] for run in row] for row in in_turns(setup.rounds, *runs)]
    print(f"\nllama.cpp, {CLIENTS} at once: {spread((max(row[4:]) for row in rounds), 0)} tokens/s")
    print(f"\n| Tokens/s | One | {CLIENTS} at once | Over one | Over llama.cpp |")
    print("|---|---|---|---|---|")
    for title, one, many in ("Engine", 0, 1), ("Server, streaming", 2, 3):
        cells = [spread((row[column] for row in rounds), 0) for column in (one, many)]
        cells.append(spread((row[many] / row[one] for row in rounds), 2))
        cells.append(spread((row[many] / max(row[4:]) for row in rounds), 2))
        print(f"| {title} | {' | '.join(cells)} |")


def guidance(setup: Setup) -> None:
    print("\n| Guidance | Compiling, ms | Added to a token, first use | Later uses |")
    print("|---|---|---|---|")
    with worker("Tokenmill", setup) as ours:
        ours(job="with_guidance", kind="regex", data="a", seed=0)  # reads the vocabulary
        for title, (kind, grammar) in GUIDED.items():
            data = grammar if isinstance(grammar, str) else json.dumps(grammar)
            first, *later = (
                ours(job="with_guidance", kind=kind, data=data, seed=seed)
                for seed in range(setup.rounds + 1)
            )
            shares = spread((100 * run["share"] for run in later), 1)
            cells = [
                f"{1000 * first['compiling']:.0f}",
                f"{100 * first['share']:.1f}%",
                f"{shares}%",
            ]
            print(f"| {title} | {' | '.join(cells)} |", flush=True)

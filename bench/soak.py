"""A crowd of clients on one server, of whom some leave early and some ask for nonsense."""

import collections
import json
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jsonschema
from timing import Setup

from support.server import Server, asking, serving

CLIENTS, REQUESTS, PARTS = 64, 2000, 5
CHAT = "/v1/chat/completions"
KINDS = {"whole": 6, "streamed": 6, "schema": 2, "choices": 1, "text": 1, "leaves": 2, "bad": 2}
SCHEMA = {"properties": {"n": {"enum": [1, 2, 3]}}, "required": ["n"]}
# The longest run of whitespace that a schema allows fits in this.
SCHEMA_TOKENS = 200


def is_served(server: Server, kind: str, rng: random.Random) -> bool:
    words = " ".join(
        rng.choices(["mill", "river", "wheel", "grain", "stone"], k=rng.randint(1, 30))
    )
    request: dict[str, Any] = asking(words, max_tokens=rng.randint(1, 12), seed=rng.randrange(1000))
    if kind == "leaves":
        with server.post_and_leave_unread(
            CHAT, request | {"stream": rng.random() < 0.5, "max_tokens": 2000}
        ):
            time.sleep(rng.random())
        return True
    if kind == "bad":
        body = rng.choice([b"{", b"[" * 999, request | {"top_p": 7}, request | {"what": 1}])
        return bool(server.send(CHAT, body).status == 400)
    if kind == "streamed":
        return bool(server.send(CHAT, request | {"stream": True}).text.endswith("data: [DONE]\n\n"))
    if kind == "text":
        return bool(server.send("/v1/completions", {"prompt": words, "logprobs": 2}).status == 200)
    if kind == "schema":
        request["response_format"] = {"type": "json_schema", "json_schema": {"schema": SCHEMA}}
        request["max_tokens"] = SCHEMA_TOKENS
    request["n"] = 3 if kind == "choices" else 1
    choices = json.loads(server.send(CHAT, request).text).get("choices", [])
    if kind == "schema" and choices:
        jsonschema.validate(json.loads(choices[0]["message"]["content"]), SCHEMA)
    return bool(len(choices) == request["n"])


def resident_megabytes(server: Server) -> float:
    lines = Path(f"/proc/{server.process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) / 1000 for line in lines if line.startswith("VmRSS"))


def soak(setup: Setup) -> None:
    print(f"{REQUESTS} requests from {CLIENTS} clients\n")
    kinds = random.Random(0).choices(list(KINDS), list(KINDS.values()), k=REQUESTS)
    lost: collections.Counter[str] = collections.Counter()
    # A small prefix cache fills at once, so that any later growth is a leak.
    with (
        serving(
            setup.folder, "--threads", setup.threads, TOKENMILL_PREFIX_CACHE_TOKENS=1024
        ) as server,
        ThreadPoolExecutor(CLIENTS) as pool,
    ):
        print("| Requests | Seconds | Resident, MB |\n|---|---|---|")
        start = time.perf_counter()
        for end in range(REQUESTS // PARTS, REQUESTS + 1, REQUESTS // PARTS):
            indices = range(end - REQUESTS // PARTS, end)
            served = pool.map(lambda at: is_served(server, kinds[at], random.Random(at)), indices)
            lost.update(
                kinds[at] for at, is_done in zip(indices, served, strict=True) if not is_done
            )
            server.wait_for("running", 0)
            seconds = time.perf_counter() - start
            print(f"| {end} | {seconds:.0f} | {resident_megabytes(server):.0f} |", flush=True)
        gone = server.metric("requests_total", status="499")
    print(f"\n{dict(collections.Counter(kinds))}; the server saw {gone:.0f} clients leave")
    if lost:
        sys.exit(f"These were not served as they should be: {dict(lost)}")
    print("None was lost")

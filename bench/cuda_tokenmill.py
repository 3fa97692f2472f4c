"""Tokenmill's side of cuda.py: greedy generation through the Python package, as a user runs it."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tokenmill


@dataclass
class Job:
    folder: str
    weights: str
    graphs: bool
    phases: list[str]
    prompts: list[list[int]]  # the rows of the batch
    long_prompt: list[int]
    new: int
    rounds: int


def load(job: Job) -> tokenmill.Model:
    config = tokenmill.Config(job.folder)
    options = {
        "tokenmill.weights": "original" if job.weights == "bf16" else job.weights,
        "tokenmill.prefix_cache_tokens": "0",
    }
    config.overlay(json.dumps({"model": {"decoder": {"session_options": options}}}))
    config.set_provider_option("cuda", "enable_cuda_graph", str(int(job.graphs)))
    return tokenmill.Model(config)


def prefilled(model: tokenmill.Model, rows: list[list[int]], new: int) -> tokenmill.Generator:
    params = tokenmill.GeneratorParams(model)
    params.set_search_options(
        batch_size=len(rows), max_length=len(rows[0]) + 1 + new, do_sample=False
    )
    generator = tokenmill.Generator(model, params)
    generator.append_tokens(rows)
    generator.generate_next_token()
    return generator


def decode(generator: tokenmill.Generator) -> int:
    """Runs it to its end, and counts the tokens."""
    count = 0
    while not generator.is_done():
        generator.generate_next_token()
        count += len(generator.get_next_tokens())
    return count


def prepare(model: tokenmill.Model, job: Job, phase: str) -> Callable[[], int]:
    """Does what comes before a phase. The result runs the phase, and counts its tokens."""
    if phase == "prefill":
        return lambda: prefilled(model, [job.long_prompt], 0).token_count() - 1
    generator = prefilled(model, job.prompts if phase == "batch" else job.prompts[:1], job.new)
    return lambda: decode(generator)


def measure(job: Job) -> dict[str, Any]:
    start = time.perf_counter()
    model = load(job)
    figures: dict[str, Any] = {"load": time.perf_counter() - start}

    def rate(phase: str) -> float:
        run = prepare(model, job, phase)
        start = time.perf_counter()
        return run() / (time.perf_counter() - start)

    for phase in job.phases:
        figures[phase] = [rate(phase) for _ in range(1 + job.rounds)][1:]
    if "prefill" in job.phases:
        generator = tokenmill.Generator(model, tokenmill.GeneratorParams(model))
        generator.append_tokens(job.long_prompt)
        figures["logits"] = generator.get_logits().ravel().tolist()
    return figures

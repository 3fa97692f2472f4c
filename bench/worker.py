"""Times a model through GenAI's Python module, on whichever library the loader gives it.

Usage: worker.py FOLDER THREADS [tokenmill]. With the last word it uses our own Python package.
Each line of input is a JSON request, and gets a line of JSON back.
"""

import json
import random
import statistics
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING or sys.argv[3:] == ["tokenmill"]:
    import tokenmill as og
else:
    import onnxruntime_genai as og


def peak_bytes() -> int:
    status = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))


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


def measure(
    model: og.Model, prompt: int, new: int, seed: int, options: dict[str, float]
) -> dict[str, float]:
    length = prompt + new + 1
    rows = int(options.get("batch_size", 1))
    tokens = random.Random(seed).choices(range(100, 30000), k=rows * prompt)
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


def main() -> None:
    config = og.Config(sys.argv[1])
    options = {"intra_op_num_threads": int(sys.argv[2])}
    config.overlay(json.dumps({"model": {"decoder": {"session_options": options}}}))
    model = og.Model(config)
    print(json.dumps("libtokenmill" in Path("/proc/self/maps").read_text()), flush=True)
    for line in sys.stdin:
        print(json.dumps(measure(model, **json.loads(line))), flush=True)


if __name__ == "__main__":
    main()

"""PyTorch's side of cuda.py: the card's bandwidth, transformers, and its profiler on our kernels.

Usage: cuda_torch.py DEVICE. Each line of input is a job in JSON, and gets a line of JSON back.
"""

import collections
import json
import os
import re
import runpy
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

DEVICE = sys.argv[1]
ON_CARD = DEVICE == "cuda"
# CUDA graphs, as in transformers' own `generate`. Without a card, the graph is traced and no more.
COMPILING = {"mode": "reduce-overhead"} if ON_CARD else {"backend": "eager"}
# What `prepare` has made ready to time. Each runs once, and gives its rate in tokens a second.
RUNS: dict[str, Callable[[], float]] = {}


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    synchronize = getattr(torch, DEVICE).synchronize
    synchronize()
    start = time.perf_counter()
    for _ in range(repeats):
        work()
    synchronize()
    return (time.perf_counter() - start) / repeats


def bandwidth() -> tuple[str, dict[str, float]]:
    """In bytes a second, over far more than the caches hold. A copy counts both ways."""
    size = 1 << (32 if ON_CARD else 22)
    source = torch.rand(size // 4, device=DEVICE)
    target = torch.empty_like(source)
    ways = {
        "sum": (size, source.sum),
        "sums of rows": (size, lambda: source.view(-1, 8192).sum(1)),
        "copy": (2 * size, lambda: target.copy_(source)),
    }
    rates = {
        name: moved / min(seconds(work, 10) for _ in range(5))
        for name, (moved, work) in ways.items()
    }
    return torch.cuda.get_device_name() if ON_CARD else DEVICE, rates


def import_transformers() -> str:
    import transformers

    transformers.logging.disable_progress_bar()
    transformers.LlamaForCausalLM  # noqa: B018 (most of the importing happens here)
    return f"PyTorch {torch.__version__}, transformers {transformers.__version__}"


def prepare_decode(model: Any, prompt: Any, new: int) -> None:
    """The bare loop, without the work that `generate` does in Python between two steps."""
    from transformers import StaticCache

    cache = StaticCache(config=model.config, max_cache_len=prompt.shape[1] + new)

    def step(tokens: Any) -> Any:
        output = model(input_ids=tokens, past_key_values=cache, use_cache=True, logits_to_keep=1)
        return output.logits.argmax(-1)

    compiled = torch.compile(step, **COMPILING)

    def run() -> float:
        cache.reset()
        token = step(prompt)

        def advance() -> None:
            torch.compiler.cudagraph_mark_step_begin()
            token.copy_(compiled(token)).item()  # a user sees each token, as with ours

        return 1 / seconds(advance, new)

    RUNS["compiled"] = run


def prepare_prefill(model: Any, prompt: Any) -> list[float]:
    """It keeps no cache, which spares it some copies."""

    def forward(tokens: Any) -> Any:
        return model(input_ids=tokens, use_cache=False, logits_to_keep=1).logits

    def rate_of(function: Callable[[Any], Any]) -> Callable[[], float]:
        def run() -> float:
            torch.compiler.cudagraph_mark_step_begin()
            return int(prompt.numel()) / seconds(lambda: function(prompt).argmax().item())

        return run

    RUNS.update(eager=rate_of(forward), compiled=rate_of(torch.compile(forward, **COMPILING)))
    return list(forward(prompt).float().ravel().tolist())


def prepare(folder: str, phase: str, tokens: list[int], new: int) -> list[float] | None:
    """Loads and compiles. For a prefill, it gives the last logits."""
    from transformers import LlamaForCausalLM

    options = {"dtype": torch.bfloat16, "attn_implementation": "sdpa", "device_map": DEVICE}
    model = LlamaForCausalLM.from_pretrained(folder, **options)
    prompt = torch.tensor([tokens], device=DEVICE)
    logits = None
    if phase == "prefill":
        logits = prepare_prefill(model, prompt)
    else:
        prepare_decode(model, prompt, new)
    time_runs(2)  # a graph is recorded on a later call than the first
    return logits


def time_runs(rounds: int) -> dict[str, list[float]]:
    return {name: [run() for _ in range(1 + rounds)][1:] for name, run in RUNS.items()}


def kernel_table(events: list[dict[str, Any]], steps: int) -> str:
    """A row for each kernel and grid, with its share of a step."""
    times = collections.defaultdict(list)
    for event in events:
        name = re.sub(r"void |run_kernel|\w+::|\([^()]*\)(::)?", "", event["name"])
        times[f"{name[:60]} {event['args'].get('grid', '')}"].append(event["dur"])
    span = max(e["ts"] + e["dur"] for e in events) - min(e["ts"] for e in events)
    busy = sum(event["dur"] for event in events)
    rows = [f"{span / steps:.0f} us a step, and {busy / steps:.0f} us in kernels and copies"]
    for name, each in sorted(times.items(), key=lambda item: -sum(item[1]))[:12]:
        count, mean = len(each) / steps, sum(each) / len(each)
        rows.append(f"{count * mean:8.1f} = {count:5.1f} x {mean:7.1f} us  {name}")
    return "\n".join(rows)


def profile(**fields: Any) -> str:
    """The profiler sees every kernel of its process, those in graphs too."""
    ours = runpy.run_path(str(Path(__file__).with_name("cuda_tokenmill.py")))
    job = ours["Job"](**fields)
    job.new = min(job.new, 16)
    model = ours["load"](job)
    activity = getattr(torch.profiler.ProfilerActivity, DEVICE.upper())
    tables = []
    for phase in job.phases:
        ours["prepare"](model, job, phase)()
        run = ours["prepare"](model, job, phase)
        with torch.profiler.profile(activities=[activity]) as profiler:
            run()
        with tempfile.NamedTemporaryFile(suffix=".json") as trace:
            profiler.export_chrome_trace(trace.name)
            events = json.loads(Path(trace.name).read_bytes())["traceEvents"]
        events = [e for e in events if e.get("cat") in ("kernel", "gpu_memcpy", "gpu_memset")]
        steps = 1 if phase == "prefill" else job.new
        tables.append(f"{phase}: {kernel_table(events, steps) if events else 'no kernels seen'}")
    return "\n".join(tables)


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints is no reply
    torch.set_grad_enabled(False)
    for line in sys.stdin:
        job, arguments = json.loads(line)
        print(json.dumps(globals()[job](**arguments)), file=replies, flush=True)


if __name__ == "__main__":
    main()

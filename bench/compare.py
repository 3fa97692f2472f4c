"""Measures Tokenmill beside ONNX Runtime GenAI: one int4 folder, one script, equal threads."""

import argparse
import json
import subprocess
import time
from functools import partial

from languages import languages
from models import MODELS
from reuse import prefix, speculation
from timing import Measure, Setup, print_rates, worker

from harness import Figures, in_turns, processor, spread
from support.paths import COMMAND
from support.peft_adapters import peft_adapter
from text import measure_text

ENGINES = ("GenAI", "Tokenmill")


def speed(setup: Setup) -> None:
    print(f"A prompt of {setup.prompt} tokens, then {setup.new}")

    def after_a_pause(measure: Measure, seed: int) -> Figures:
        time.sleep(0.3)  # until the other engine's threads have stopped spinning
        return measure(**setup.random_tokens(seed))

    with worker("GenAI", setup) as theirs, worker("Tokenmill", setup) as ours:
        rounds = in_turns(
            setup.rounds, partial(after_a_pause, theirs), partial(after_a_pause, ours)
        )
    print_rates(ENGINES, ["prefill", "decode"], rounds)
    peaks = " and ".join(f"{figures['peak_bytes'] / 1e9:.2f}" for figures in rounds[-1])
    print(f"\nPeak resident memory: {peaks} GB")


def adapter(setup: Setup) -> None:
    print("Tokenmill alone; an fp32 PEFT adapter of rank 16 on every projection of every layer")
    folder = str(peft_adapter(setup.model.checkpoint(), r=16))
    with worker("Tokenmill", setup) as ours:
        rounds = in_turns(
            setup.rounds,
            lambda seed: ours(job="with_adapter", adapter=folder, **setup.random_tokens(seed)),
        )
    for phase in ("prefill", "decode"):
        print(f"Its {phase} runs at {spread((run[phase] for (run,) in rounds), 3)} of the speed")


def batch(setup: Setup) -> None:
    print(f"Tokenmill alone; prompts of {setup.prompt} tokens, then {setup.new}")
    with worker("Tokenmill", setup) as ours:
        rounds = in_turns(
            setup.rounds,
            lambda seed: ours(**setup.random_tokens(seed)),
            lambda seed: ours(**setup.random_tokens(seed), options={"batch_size": 8}),
        )
    print_rates(("One row", "Eight rows"), ["decode"], rounds)


def sampling(setup: Setup) -> None:
    options = {"do_sample": True, "top_k": 50, "top_p": 0.9}
    with worker("Tokenmill", setup) as ours:
        rounds = in_turns(
            setup.rounds, lambda seed: ours(**setup.random_tokens(seed), options=options)
        )
    shares = (100 * run["pick_seconds"] * run["decode"] for (run,) in rounds)
    print(f"Sampling with top-k 50 and top-p 0.9 takes {spread(shares, 2)}% of a token's time")


def memory(setup: Setup) -> None:
    print("Peak resident memory, Python's included, and time; a new process for each\n")
    print("| Prompt, then 32 tokens | max_length | Beams | GenAI | Tokenmill |")
    print("|---|---|---|---|---|")
    full = setup.context
    for prompt, max_length, beams in ((40, 128, 1), (40, full, 1), (512, full, 1), (512, full, 4)):
        cells = []
        for engine in ENGINES:
            with worker(engine, setup) as measure:
                options = {"max_length": max_length, "num_beams": beams}
                figures = measure(prompt=prompt, new=32, seed=0, options=options)
            cells.append(f"{figures['peak_bytes'] / 1e9:.2f} GB, {figures['seconds']:.2f} s")
        print(f"| {prompt} | {max_length} | {beams} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    functions = (speed, batch, sampling, memory, adapter, languages, prefix, speculation)
    measurements = {function.__name__: function for function in functions}
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("what", nargs="?", default="speed", choices=[*measurements, "text"])
    parser.add_argument("--model", default="360M", choices=MODELS)
    parser.add_argument("--prompt", type=int, default=512, help="prompt tokens")
    parser.add_argument("--new", type=int, default=48, help="tokens to decode")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--threads", type=int, help="for both; by default, Tokenmill's choice")
    given = parser.parse_args()
    if given.what == "text":
        measure_text(given.rounds)
        return

    model = MODELS[given.model]
    folder = model.folder()
    report = json.loads(subprocess.check_output([COMMAND, "inspect", folder, "--json"]))
    threads = given.threads or report["threads"]
    print(f"{model.title}, {' '.join(['int4', *model.export_options])}")
    print(f"{processor()}; {threads} threads")
    print(f"Our backend: {report['backend']} {report.get('instruction_set', '')}", flush=True)
    context = report["context_length"]
    setup = Setup(model, folder, threads, context, given.prompt, given.new, given.rounds)
    measurements[given.what](setup)


if __name__ == "__main__":
    main()

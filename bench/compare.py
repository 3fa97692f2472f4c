"""Measures Tokenmill beside its peers, in turns, on SmolLM2 at 4 bits and at equal threads."""

import argparse
import sys

from chart import chart
from growth import measure_growth
from languages import languages
from models import MODELS
from quality import quality
from reuse import draft, prefix, speculation
from scaling import crowding, startup, threads
from serving import concurrency, guidance
from soak import soak
from speech import SIZES, measure_speech
from table import ROWS, measure_row, print_table, record_of, recorded
from timing import Setup, inspected, on_random_tokens, print_rates, worker
from vision import measure_vision, measure_vision_loss

from harness import in_turns, processor, spread
from media import measure_media
from support.paths import ROOT
from support.peft_adapters import peft_adapter
from text import measure_text

ENGINES = ("GenAI", "Tokenmill")
CHART = ROOT / "docs" / "speed.svg"


def genai(setup: Setup) -> None:
    print(f"A prompt of {setup.prompt} tokens, then {setup.new}")
    with worker("GenAI", setup) as theirs, worker("Tokenmill", setup) as ours:
        rounds = in_turns(
            setup.rounds, on_random_tokens(theirs, setup), on_random_tokens(ours, setup)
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


def draw_chart() -> None:
    for model, prompt in ROWS:
        if not record_of(model, prompt).exists():
            sys.exit(f"First run ./dev bench --model {model} --prompt {prompt}")
    rows = [recorded(*row) for row in ROWS]
    print_table(rows)
    CHART.write_text(chart(rows))
    print(f"\nWrote {CHART}")


MEASUREMENTS = {
    genai: "beside GenAI alone, on any of the models",
    memory: "peak memory, beside GenAI",
    startup: "the first token of a new process, beside GenAI",
    quality: "our int4 weights and GenAI's, against fp32",
    threads: "all threads against one",
    crowding: "more threads than free cores",
    batch: "eight rows against one",
    concurrency: "eight requests at once, against one and beside llama.cpp",
    soak: "2,000 mixed requests to the server, from 64 clients",
    guidance: "the cost of a grammar's masks",
    sampling: "the cost of top-k and top-p",
    adapter: "the cost of a LoRA adapter",
    languages: "C# and Python against C++",
    prefix: "the prefix cache",
    speculation: "prompt lookup",
    draft: "SmolLM2-135M as a draft model",
}
CHOICES = {
    "peers": "(the default) beside GenAI, llama.cpp and OpenVINO, which it fetches and builds:\n"
    + " " * 16
    + "the whole table, or the one row of --model and --prompt",
    "chart": "prints the table from the recorded rows, and draws docs/speed.svg",
    **{function.__name__: words for function, words in MEASUREMENTS.items()},
    "growth": "time and memory at ten times the usual sizes",
    "text": "the tokenizer",
    "media": "decoding and resizing images, beside Pillow",
    "vision": "SmolVLM's first token, beside transformers",
    "vision-loss": "SmolVLM's int8 and int4 weights, against fp32",
    "speech": "Whisper, beside GenAI and CTranslate2, which it fetches",
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        description=__doc__,
        epilog="WHAT:\n" + "\n".join(f"  {name:14}{words}" for name, words in CHOICES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("what", nargs="?", default="peers", choices=CHOICES, metavar="WHAT")
    parser.add_argument("--model", choices=MODELS, help="by default, 360M")
    parser.add_argument("--whisper", choices=SIZES, default="tiny", help="for speech")
    parser.add_argument("--prompt", type=positive, help="prompt tokens; by default, 512")
    parser.add_argument("--new", type=positive, default=48, help="tokens to decode")
    parser.add_argument("--rounds", type=positive, default=5, help="after one that warms up")
    parser.add_argument("--threads", type=positive, help="for all; by default, Tokenmill's choice")
    given = parser.parse_args()
    if given.what == "peers" and given.model and not MODELS[given.model].is_plain_smollm2():
        parser.error(f"{given.model} is not for the peers: use ./dev bench genai")
    return given


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def set_up(name: str, prompt: int, given: argparse.Namespace) -> Setup:
    model = MODELS[name]
    folder = model.folder()
    report = inspected(folder)
    count = given.threads or report["threads"]
    print(f"{model.title}, {' '.join(['int4', *model.export_options])}")
    print(f"{processor()}; {count} threads")
    print(f"Our backend: {report['backend']} {report.get('instruction_set', '')}", flush=True)
    return Setup(model, folder, count, report["context_length"], prompt, given.new, given.rounds)


def main() -> None:
    given = parse_arguments()
    row = (given.model or "360M", given.prompt or 512)
    if given.what == "text":
        measure_text(given.rounds)
    elif given.what == "growth":
        measure_growth()
    elif given.what == "media":
        measure_media(given.rounds)
    elif given.what == "vision":
        measure_vision(given.rounds, given.threads)
    elif given.what == "vision-loss":
        measure_vision_loss()
    elif given.what == "speech":
        measure_speech(given.whisper, given.threads, given.rounds)
    elif given.what == "chart":
        draw_chart()
    elif given.what == "peers":
        rows = [row] if given.model or given.prompt else ROWS
        print_table([measure_row(model, set_up(model, prompt, given)) for model, prompt in rows])
    else:
        measure = next(function for function in MEASUREMENTS if function.__name__ == given.what)
        measure(set_up(*row, given))


if __name__ == "__main__":
    main()

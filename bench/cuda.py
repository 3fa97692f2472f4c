"""Measures the CUDA backend beside transformers, on random weights in the shapes of real models."""

import argparse
import contextlib
import dataclasses
import json
import math
import multiprocessing
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from cuda_tokenmill import Job, measure

from support.random_llama import Llama

MODELS = {
    "1B": Llama(16, 2048, 8192, 32, 8, 64, 128256, tie_word_embeddings=True),  # Llama-3.2-1B
    "8B": Llama(32, 4096, 14336, 32, 8, 128, 128256),  # Llama-3.1-8B
    "toy": Llama(2, 128, 256, 4, 2, 32, 520),
}
# With a scale of 16 bits for each block of 32.
BYTES_PER_WEIGHT = {"bf16": 2, "int8": 1 + 2 / 32, "int4": 0.5 + 2 / 32}
PHASES = ["decode", "batch", "prefill"]


class TorchWorker(contextlib.AbstractContextManager["TorchWorker"]):
    """A process of cuda_torch.py, which works through the jobs that it is sent."""

    def __init__(self, device: str) -> None:
        # Without -P, this file would hide the package `cuda` from PyTorch.
        command = [sys.executable, "-P", str(Path(__file__).with_name("cuda_torch.py")), device]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def __exit__(self, *error: object) -> None:
        self.process.kill()
        self.process.wait()

    def send(self, job: str, **arguments: object) -> None:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):  # which `receive` reports
            print(json.dumps([job, arguments]), file=self.process.stdin, flush=True)

    def receive(self) -> Any:
        assert self.process.stdout
        if not (line := self.process.stdout.readline()):
            raise RuntimeError("PyTorch's process failed")
        return json.loads(line)

    def ask(self, job: str, **arguments: object) -> Any:
        self.send(job, **arguments)
        return self.receive()


def checkpoint(shape: Llama, name: str) -> Path:
    """Written once and kept for later runs, in memory if that has room."""
    homes = [Path("/dev/shm"), Path(tempfile.gettempdir())]
    label = f"tokenmill-random-{name}-{shape.num_hidden_layers}"
    for home in homes:
        if (home / label / "config.json").exists():
            return home / label
    size = 2 * (shape.weights_per_token() + shape.vocab_size * shape.hidden_size)
    home = homes[0] if shutil.disk_usage(homes[0]).free > 1.1 * size else homes[1]
    start = time.perf_counter()
    shape.write(home / label)
    print(f"Wrote {home / label} in {time.perf_counter() - start:.1f} s")
    return home / label


def spread(rates: list[float]) -> str:
    return f"{median(rates):.0f} ({min(rates):.0f} to {max(rates):.0f})"


class Benchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.shapes = {name: MODELS[name] for name in options.models}
        if options.layers:
            for name, shape in self.shapes.items():
                self.shapes[name] = dataclasses.replace(shape, num_hidden_layers=options.layers)
        self.folders: dict[str, Path] = {}
        self.bandwidth: float = options.bandwidth * 1e9
        self.logits: dict[str, list[float]] = {}  # ours in bf16, after the long prompt
        self.failed = False
        self.process = self.new_process()

    @staticmethod
    def new_process() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))

    def job(self, name: str, weights: str, graphs: bool = True) -> Job:
        options = self.options
        tokens = np.random.default_rng(0).integers(3, self.shapes[name].vocab_size, 16384).tolist()
        return Job(
            folder=str(self.folders[name]),
            weights=weights,
            graphs=graphs,
            phases=[phase for phase in PHASES if phase in options.phases] if graphs else ["decode"],
            prompts=[tokens[row : row + options.prompt] for row in range(options.batch)],
            long_prompt=tokens[: options.prefill],
            new=options.new,
            rounds=options.rounds,
        )

    def report(self, name: str, engine: str, weights: str, figures: dict[str, Any]) -> None:
        cells = [name, engine, weights, "", "", ""]
        if rates := figures.get("decode"):
            size = self.shapes[name].weights_per_token() * BYTES_PER_WEIGHT[weights]
            share = median(rates) * size / self.bandwidth
            cells[3:] = spread(rates), f"{1e3 / median(rates):.3f}", f"{share:.1%}"
        cells += [spread(figures[key]) if key in figures else "" for key in ("batch", "prefill")]
        cells.append(f"{figures['load']:.1f}" if "load" in figures else "")
        print(f"| {' | '.join(cells)} |")

    @contextlib.contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        """One failure should not cost the other figures."""
        try:
            yield
        except RuntimeError as error:
            print(f"{what} FAILED: {error}")
            self.failed = True

    def time_ours(self, name: str, weights: str, graphs: bool = True) -> None:
        with self.attempt(f"{name} {weights}"):
            result = self.process.submit(measure, self.job(name, weights, graphs))
            if result.exception():
                self.process.shutdown()
                self.process = self.new_process()  # a fault on the card spoils a process for good
            figures = result.result()
            if weights == "bf16" and "logits" in figures:
                self.logits[name] = figures["logits"]
            self.report(name, "Tokenmill" if graphs else "Tokenmill, graphs off", weights, figures)

    def time_transformers(self, workers: dict[tuple[str, str], TorchWorker]) -> None:
        """All compile at once, and then each has the card to itself."""
        for (name, phase), worker in workers.items():
            job = self.job(name, "bf16")
            tokens = job.prompts[0] if phase == "decode" else job.long_prompt
            worker.send("prepare", folder=job.folder, phase=phase, tokens=tokens, new=job.new)
        ready = {}
        for key, worker in workers.items():
            with self.attempt(f"Preparing transformers for {key}"):
                ready[key] = worker.receive()
        for name, phase in ready:
            with self.attempt(f"Timing transformers for {name, phase}"):
                rates = workers[name, phase].ask("time_runs", rounds=self.options.rounds)
                for kind in rates:
                    self.report(name, f"transformers, {kind}", "bf16", {phase: rates[kind]})
        for (name, phase), logits in ready.items():
            if phase == "prefill" and name in self.logits:
                gap = np.linalg.norm(np.subtract(self.logits[name], logits))
                print(f"{name}: the engines' logits differ by {gap / np.linalg.norm(logits):.2%}")

    def run(self, stack: contextlib.ExitStack) -> None:
        options = self.options
        phases = [phase for phase in ("decode", "prefill") if phase in options.phases]
        keys = [(name, phase) for name in self.shapes for phase in phases]

        def new_worker() -> TorchWorker:
            return stack.enter_context(TorchWorker(options.torch_device))

        # They import while the models are written, and are idle again before anything is timed.
        theirs = {key: new_worker() for key in keys if "transformers" in options.engines}
        own = new_worker() if math.isnan(self.bandwidth) or options.profile else None
        for worker in theirs.values():
            worker.send("import_transformers")
        self.folders = {name: checkpoint(shape, name) for name, shape in self.shapes.items()}
        with self.attempt("Importing transformers"):
            for versions in {worker.receive() for worker in theirs.values()}:
                print(versions)
        if own:
            with self.attempt("Measuring the bandwidth"):
                card, rates = own.ask("bandwidth")
                self.bandwidth = max(rates.values())
                print(f"{card}, in GB/s:", {way: round(rate / 1e9) for way, rate in rates.items()})

        print(f"\nTokens/s, median (range) of {options.rounds}\n")
        print(
            f"| Model | Engine | Weights | Decode | ms a token | Of bandwidth | "
            f"Batch of {options.batch} | Prefill of {options.prefill} | Load, s |\n{'|---' * 9}|"
        )
        for name in self.shapes if "tokenmill" in options.engines else []:
            for weights in options.weights:
                self.time_ours(name, weights)
            if "graphs-off" in options.phases:
                self.time_ours(name, options.weights[0], graphs=False)
        self.process.shutdown()
        self.time_transformers(theirs)
        if own and options.profile:
            for name in self.shapes:
                for weights in options.weights:
                    job = dataclasses.asdict(self.job(name, weights))
                    print(f"\n{name} {weights}", own.ask("profile", **job), sep="\n")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )

    def some_of(flag: str, choices: Iterable[str], default: list[str] | None = None) -> None:
        names = list(choices)
        parser.add_argument(flag, nargs="+", choices=names, default=default or names, help=" ")

    some_of("--engines", ["tokenmill", "transformers"])
    some_of("--models", MODELS, ["1B", "8B"])
    some_of("--weights", BYTES_PER_WEIGHT)
    some_of("--phases", [*PHASES, "graphs-off"])
    for flag, default, meaning in [
        ("--layers", None, "fewer than the model has"),
        ("--prompt", 128, "tokens before decoding"),
        ("--new", 128, "tokens to decode"),
        ("--batch", 8, "rows of the batch"),
        ("--prefill", 2048, "tokens of the long prompt"),
        ("--rounds", 3, "after one that warms up"),
    ]:
        parser.add_argument(flag, type=int, default=default, help=meaning)
    parser.add_argument("--bandwidth", type=float, default=math.nan, help="in GB/s, if known")
    parser.add_argument("--profile", action="store_true", help="also list our kernels' times")
    parser.add_argument("--torch-device", default="cuda", help="cpu, to try this without a card")
    benchmark = Benchmark(parser.parse_args())
    with contextlib.ExitStack() as stack:
        benchmark.run(stack)
    return int(benchmark.failed)


if __name__ == "__main__":
    sys.exit(main())

"""Measures loading and encoding on one thread, beside GenAI and Hugging Face's tokenizers."""

import contextlib
import functools
import json
import statistics
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from pydoc_data.topics import topics

from harness import Ask, Figures, in_turns, processor, python, spread, started
from support.fixtures import cached
from support.vocabularies import as_genai_wants, hub_tokenizer, phi3, qwen, saved

ENGINES = ("tokenizers", "GenAI", "Tokenmill")
WORKER = Path(__file__).with_name("text_worker.py")
PYTHON = Path(sysconfig.get_path("stdlib"))
PACKAGES = ("asyncio", "email", "http", "idlelib", "logging", "multiprocessing", "unittest", "xml")


def read_all(files: Iterator[Path]) -> list[str]:
    return [file.read_text(encoding="utf-8") for file in sorted(files)]


def samples() -> dict[str, list[str]]:
    # The topics quote each other, and repeats would flatter a cache.
    paragraphs = list(dict.fromkeys(p for topic in topics.values() for p in topic.split("\n\n")))
    prose = ["\n\n".join(paragraphs[i : i + 20]) for i in range(0, len(paragraphs), 20)]
    return {"code": read_all(PYTHON.glob("[a-c]*.py")), "prose": prose, "first text": prose[:1]}


def training_text() -> list[str]:
    """None of the samples is in it."""
    return [text for name in PACKAGES for text in read_all((PYTHON / name).rglob("*.py"))]


def large_vocabulary() -> str:
    pieces = json.loads((hub_tokenizer("xlm_roberta") / "tokenizer.json").read_bytes())
    words = [word.replace("▁", " ") for word, _ in pieces["model"]["vocab"]]
    return str(qwen([*training_text(), *words], 150_000).to_str(pretty=True))


def folder_of(name: str, tokenizer_class: str, describe: Callable[[], str]) -> Path:
    def make(folder: Path) -> None:
        as_genai_wants(saved(describe(), folder), tokenizer_class)

    return cached("tokenizer", name, make)


def vocabularies() -> dict[str, Path]:
    recipes: dict[str, tuple[str, Callable[[], str]]] = {
        "SmolLM2": (
            "GPT2Tokenizer",
            lambda: read_all(hub_tokenizer("smollm2").glob("tokenizer.json"))[0],
        ),
        "Qwen's steps, 150,000 tokens": ("Qwen2Tokenizer", large_vocabulary),
        "Phi-3's steps, 16,000 tokens": (
            "LlamaTokenizer",
            lambda: phi3(training_text(), 16_000).to_str(),
        ),
    }
    return {name: folder_of(name, *recipe) for name, recipe in recipes.items()}


def timing(ask: Ask, folder: Path, texts: list[str], _round: int = 0) -> Figures:
    return ask({"folder": str(folder), "texts": texts})


def side_by_side(workers: list[Ask], folders: dict[str, Path], rounds: int) -> None:
    print(f"\n| MB/s, median of {rounds} | Text | {' | '.join(ENGINES)} | Ratio to GenAI (range) |")
    print("|---|---|---|---|---|---|")
    loads: dict[str, list[list[Figures]]] = {}
    for name, folder in folders.items():
        for kind, texts in samples().items():
            size = sum(len(text.encode()) for text in texts)
            runs = in_turns(
                rounds, *(functools.partial(timing, ask, folder, texts) for ask in workers)
            )
            if any(ours["checksum"] != right["checksum"] for right, _, ours in runs):
                raise RuntimeError(f"our ids for {kind} with {name} are not those of tokenizers")
            rates = " | ".join(f"{size / 1e6 / s:.1f}" for s in medians(runs, "encode"))
            ratio = spread((genai["encode"] / ours["encode"] for _, genai, ours in runs), 1)
            print(f"| {name} | {kind}, {size // 1000} kB | {rates} | {ratio} |", flush=True)
            loads.setdefault(name, []).extend(runs)
    print(f"\n| Loading, ms | {' | '.join(ENGINES)} |\n|---|---|---|---|")
    for name, runs in loads.items():
        print(f"| {name} | {' | '.join(f'{1e3 * s:.0f}' for s in medians(runs, 'load'))} |")


def medians(runs: list[list[Figures]], key: str) -> list[float]:
    return [statistics.median(run[key] for run in engine) for engine in zip(*runs, strict=True)]


def long_runs(ours: Ask, folders: dict[str, Path]) -> None:
    print("\n| Tokenmill, seconds for 1 and 10 MB | Letters | Spaces |\n|---|---|---|")
    for name, folder in folders.items():
        cells = [
            ", ".join(f"{timing(ours, folder, [unit * n])['encode']:.2f}" for n in (10**6, 10**7))
            for unit in "a "
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def measure_text(rounds: int) -> None:
    folders = vocabularies()
    others = {"XLM-RoBERTa": hub_tokenizer("xlm_roberta"), "BERT": hub_tokenizer("bert")}
    print(f"{processor()}; one thread")
    with contextlib.ExitStack() as stack:
        workers = [
            stack.enter_context(started(engine, [*python(WORKER), engine])) for engine in ENGINES
        ]
        side_by_side(workers, folders, rounds)
        long_runs(workers[-1], folders | others)

"""How far 4-bit weights take a model from its original: GenAI's export, and our own quantising."""

import ctypes
import importlib
import inspect
import json
import subprocess
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
from numpy.typing import NDArray
from timing import Setup

from support.paths import COMMAND, LIBRARY

# Prose and code that come with Python. No constant of the quantiser was chosen on them.
TOPICS = ("exceptions", "execmodel", "formatstrings", "import")
MODULES = ("heapq", "textwrap")
PASSAGE_TOKENS = 384

Logits = NDArray[np.float32]


def passages() -> list[str]:
    sources = [inspect.getsource(importlib.import_module(name)) for name in MODULES]
    return [topics[name] for name in TOPICS] + [text[text.index("\ndef ") :] for text in sources]


def in_fp32(checkpoint: Path) -> list[tuple[list[int], Logits]]:
    """Each passage's tokens, and their logits from transformers."""
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    rows = [tokenizer.encode(text)[:PASSAGE_TOKENS] for text in passages()]
    with torch.no_grad():
        return [(tokens, model(torch.tensor([tokens])).logits[0].numpy()) for tokens in rows]


def held_bytes(folder: Path, *options: str) -> int:
    report = json.loads(subprocess.check_output([COMMAND, "inspect", folder, "--json", *options]))
    return int(report["memory"]["weights_bytes"])


def quality(setup: Setup) -> None:
    if setup.model.family:
        raise SystemExit("quality needs trained weights: --model 135M, 360M or 1.7B")
    checkpoint = setup.model.checkpoint()
    truths = in_fp32(checkpoint)
    # As in the tests, GenAI's module then runs on our library here, and on its own in `on_genai`.
    ctypes.CDLL(str(LIBRARY), mode=ctypes.RTLD_GLOBAL)
    scoring, genai = (importlib.import_module(f"support.{name}") for name in ("scoring", "genai"))
    score = partial(scoring.logits_of_all, max_length=PASSAGE_TOKENS + 1)
    ours = scoring.load(checkpoint, setup.threads, weights="int4")

    def on_theirs(tokens: list[int]) -> Any:
        return genai.on_genai(scoring.with_folder, score, setup.folder, tokens)

    def on_ours(tokens: list[int]) -> Any:
        return score(ours, tokens)

    print(f"\n{len(truths)} passages of {PASSAGE_TOKENS} tokens, against transformers in fp32\n")
    print("| Weights | Mean KL divergence | By passage | Same top token | Weights in memory |")
    print("|---|---|---|---|---|")
    for title, run, size in (
        ("GenAI's export, on GenAI", on_theirs, held_bytes(setup.folder)),
        ("Tokenmill's int4", on_ours, held_bytes(checkpoint, "--weights", "int4")),
    ):
        divergences, agreements = [], []
        for tokens, truth in truths:
            logits = run(tokens)
            divergences.append(scoring.kl_divergence(logits, truth).mean())
            agreements.append((logits.argmax(-1) == truth.argmax(-1)).mean())
        each = " ".join(f"{divergence:.3f}" for divergence in divergences)
        cells = f"{np.mean(divergences):.3f} | {each} | {np.mean(agreements):.1%}"
        print(f"| {title} | {cells} | {size / 1e6:.1f} MB |", flush=True)
    exported = (setup.folder / "model.onnx.data").stat().st_size
    print(f"\nBoth sizes are as Tokenmill holds them. GenAI's file has {exported / 1e6:.1f} MB.")

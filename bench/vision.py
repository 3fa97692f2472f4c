"""SmolVLM beside transformers: the time to its first token, and what quantising loses."""

import contextlib
import functools
import importlib
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from timing import inspected

from harness import Ask, Figures, in_turns, processor, python, spread, started
from support.images import scene, shape, sign
from support.paths import BUILD
from support.smolvlm import NAME, real_checkpoint, unsplit, user
from support.workshop import in_workshop

WORKER = Path(__file__).with_name("vision_worker.py")
ENGINES = [("transformers", "float32"), ("transformers", "bfloat16"), ("Tokenmill", "int8")]
PHOTO_SIZE = (1600, 1200)
REPLY_TOKENS = 48


def first_token(ask: Ask, scratch: Path, seed: int) -> Figures:
    """Each round has a new image, so that no cache has met it."""
    file = scratch / f"{seed}.jpg"
    scene(PHOTO_SIZE, seed).save(file, quality=90)
    time.sleep(0.3)  # until the last engine's threads have stopped spinning
    return ask(str(file))


def row_of(folder: Path, scratch: Path, threads: int, rounds: int) -> str:
    path = os.pathsep.join([os.environ["PYTHONPATH"], str(BUILD / "python")])
    with contextlib.ExitStack() as stack:
        runs = []
        for engine, precision in ENGINES:
            command = [*python(WORKER), folder, str(threads), engine, precision]
            ask = stack.enter_context(started(engine, command, {**os.environ, "PYTHONPATH": path}))
            runs.append(functools.partial(first_token, ask, scratch))
        results = in_turns(rounds, *runs)
    (tokens,) = {figures["tokens"] for result in results for figures in result}
    *theirs, ours = np.array([[figures["seconds"] for figures in result] for result in results]).T
    cells = [spread(seconds, 2) for seconds in (*theirs, ours, *(theirs / ours))]
    return f"{tokens} | {' | '.join(cells)}"


def measure_vision(rounds: int, threads: int | None) -> None:
    folder = real_checkpoint()
    threads = threads or inspected(folder)["threads"]
    print(f"{NAME}; {processor()}; {threads} threads")
    print(f"Seconds from a JPEG file of {PHOTO_SIZE} to a token; median (range) of {rounds}\n")
    titles = [" ".join(engine) for engine in ENGINES]
    titles += [f"Ratio to {precision}" for _, precision in ENGINES[:-1]]
    print(f"| Image | Prompt tokens | {' | '.join(titles)} |\n|{'---|' * (len(titles) + 2)}")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        rows = {"One tile": unsplit(folder, scratch / "model"), "Split, as by default": folder}
        for title, model in rows.items():
            print(f"| {title} | {row_of(model, scratch, threads, rounds)} |", flush=True)


def measure_vision_loss() -> None:
    sys.path.append(str(BUILD / "python"))
    ours, scoring = (importlib.import_module(f"support.{n}") for n in ("image_scoring", "scoring"))
    images = [shape("triangle", "green"), shape("circle", "blue"), sign("OPEN 24h"), sign("Zürich")]
    images += [scene((512, 384), seed) for seed in (1, 2)]
    conversations = [([user(None, "Describe this image in detail.")], [image]) for image in images]
    with tempfile.TemporaryDirectory() as scratch:
        folder = unsplit(real_checkpoint(), Path(scratch))
        answers = in_workshop("smolvlm_job.answers", folder, conversations, REPLY_TOKENS)
        truth = np.concatenate([answer["logits"] for answer in answers])
        print(f"{len(truth)} tokens of transformers' fp32 replies to {len(images)} drawn images\n")
        print("| Weights | Mean KL divergence | Same top token |\n|---|---|---|")
        for weights in ("original", "int8", "int4"):
            model = ours.open_model(folder, weights)
            pairs = zip(answers, images, strict=True)
            logits = np.concatenate([ours.logits_along(model, a, [image]) for a, image in pairs])
            same = (logits.argmax(-1) == truth.argmax(-1)).mean()
            divergence = scoring.kl_divergence(logits, truth).mean()
            print(f"| {weights} | {divergence:.2g} | {same:.1%} |", flush=True)

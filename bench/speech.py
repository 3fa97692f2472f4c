"""Whisper, from a sound file to its timed text: beside GenAI and CTranslate2, and for an hour."""

import contextlib
import os
import statistics
import tempfile
import time
from pathlib import Path

import soundfile
from peers import pip, run
from timing import Run, inspected

from harness import Ask, Figures, in_turns, processor, python, spread, started
from support.fixtures import cached, genai_folder, hub_checkpoint
from support.paths import BUILD, FIXTURES
from support.recordings import RATE, TALK
from support.speech import speech, speech_file

WORKER = Path(__file__).with_name("speech_worker.py")
SIZES = ("tiny", "base", "small")
# GenAI hears no more than 30 seconds.
CLIP = TALK[: TALK.index(" It has more")]
# faster-whisper is CTranslate2's usual front, and reads files with av, whose newest it cannot.
WHEELS = ["ctranslate2==4.9.4", "faster-whisper==1.2.1", "av==16.0.1"]


def environment() -> dict[str, str]:
    """In which Python finds CTranslate2, and our own package."""
    (FIXTURES / "peers").mkdir(parents=True, exist_ok=True)
    wheels = cached("peers/speech", WHEELS, lambda to: pip("install", "--target", to, *WHEELS))
    paths = [wheels, BUILD / "python", os.environ["PYTHONPATH"]]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, paths))}


def ctranslate2_folder(checkpoint: Path) -> Path:
    def make(folder: Path) -> None:
        run(*python(WORKER), "convert", checkpoint, folder, env=environment())

    return cached("peers/ctranslate2", [checkpoint.name, WHEELS], make)


def worker(engine: str, folder: Path, threads: int) -> contextlib.AbstractContextManager[Ask]:
    return started(engine, [*python(WORKER), engine, folder, str(threads)], environment())


def on_file(ask: Ask, file: Path) -> Run:
    def transcribe(_: int) -> Figures:
        time.sleep(0.3)  # until the last engine's threads have stopped spinning
        return ask(str(file))

    return transcribe


def compare(checkpoint: Path, threads: int, rounds: int) -> None:
    file = speech_file(CLIP)
    entrants = {
        ("GenAI", "fp32"): genai_folder(checkpoint, "fp32"),
        ("GenAI", "int4"): genai_folder(checkpoint, "int4"),
        ("CTranslate2", "int8"): ctranslate2_folder(checkpoint),
        ("Tokenmill", "int8, from the checkpoint"): checkpoint,
        ("Tokenmill", "GenAI's int4 folder"): genai_folder(checkpoint, "int4"),
    }
    with contextlib.ExitStack() as stack:
        asks = [stack.enter_context(worker(key[0], at, threads)) for key, at in entrants.items()]
        results = in_turns(rounds, *(on_file(ask, file) for ask in asks))
    times = [[figures["seconds"] for figures in runs] for runs in zip(*results, strict=True)]
    genai = min(times[:2], key=statistics.median)
    print(
        f"\n| {soundfile.info(file).duration:.0f} s of speech | Weights | Words | Seconds |", end=""
    )
    print(" Speed over GenAI's faster | Peak memory |\n|---|---|---|---|---|---|")
    for (engine, weights), seconds, last in zip(entrants, times, results[-1], strict=True):
        ratios = spread((theirs / own for theirs, own in zip(genai, seconds, strict=True)), 2)
        cells = [engine, weights, f"{last['words']:.0f}", spread(seconds, 2), ratios]
        print(f"| {' | '.join(cells)} | {last['peak_bytes'] / 1e6:.0f} MB |", flush=True)


def print_long_memory(checkpoint: Path, threads: int) -> None:
    print("\nTokenmill alone, on unbroken speech; a new process for each")
    samples = speech(TALK)
    for minutes in (1, 60):
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch) / "long.wav"
            with soundfile.SoundFile(file, "w", RATE, 1) as sound:
                while left := minutes * 60 * RATE - sound.frames:
                    sound.write(samples[:left])
            with worker("Tokenmill", checkpoint, threads) as ask:
                figures = ask(str(file))
        peak = figures["peak_bytes"] / 1e6
        print(f"{minutes} min: {figures['seconds']:.1f} s, and a peak of {peak:.0f} MB", flush=True)


def measure_speech(size: str, threads: int | None, rounds: int) -> None:
    checkpoint = hub_checkpoint(f"openai/whisper-{size}")
    count = threads or inspected(checkpoint)["threads"]
    print(f"Whisper {size}, greedy, with timestamps\n{processor()}; {count} threads", flush=True)
    compare(checkpoint, count, rounds)
    print_long_memory(checkpoint, count)

"""What the prefix cache and speculation save."""

import inspect
import json
import statistics
import tempfile
import textwrap
from functools import partial
from pathlib import Path

from models import MODELS
from timing import Setup, worker

from harness import in_turns, spread
from support.fixtures import linked_copy, with_json
from support.passage import PASSAGE

CHAT_OPTIONS = {"ngram_size": 2, "max_draft_tokens": 7}
PROSE = PASSAGE.partition("\n")[0]
MESSAGES = {
    "Edit prose": "Correct the spelling, and change nothing else:\n\n"
    + PROSE.replace("wheel", "weel").replace("stones", "stoens"),
    "Edit code": "Rewrite this function with `data` renamed to `values`:\n\n"
    + inspect.getsource(statistics.median),
    "Summarise": "Summarise what this does:\n\n" + str(textwrap.dedent.__doc__),
    "Explain": "Why is the sky blue?",
    "Invent": "Write a short story about a lighthouse keeper.",
    "Advise": "How should I get ready for a job interview?",
}


def prefix(setup: Setup) -> None:
    shared, own = 2000, 20
    with worker("Tokenmill", setup) as ours:
        request = partial(ours, prompt=shared + own, new=1, shared=shared)
        rounds = in_turns(
            setup.rounds,
            lambda seed: request(seed=2 * seed, shared_seed=seed),
            lambda seed: request(seed=2 * seed + 1, shared_seed=seed),
        )
    gains = spread((later["prefill"] / first["prefill"] for first, later in rounds), 0)
    print(f"Sharing {shared} of {shared + own} tokens, the first token comes {gains} times sooner")


def print_gains(setup: Setup, **drafter: object) -> None:
    print("\n| Task | Tokens | Drafted | Accepted | Decode with speculation, over without |")
    print("|---|---|---|---|---|")
    with worker("Tokenmill", setup) as ours:
        for task, message in MESSAGES.items():
            request = {"job": "with_speculation", "message": message, **drafter}
            runs = [ours(**request, new=setup.new) for _ in range(setup.rounds)]
            counts = [f"{runs[-1][name]:.0f}" for name in ("tokens", "drafted", "accepted")]
            gain = spread((run["gain"] for run in runs), 2)
            print(f"| {task} | {' | '.join(counts)} | {gain} |", flush=True)


def speculation(setup: Setup) -> None:
    print("Prompt lookup, as in a chat")
    print_gains(setup, options=CHAT_OPTIONS)


def draft(setup: Setup) -> None:
    small = MODELS["135M"]
    print(f"{small.title} drafts")
    config, small_config = (
        json.loads((folder / "genai_config.json").read_text())
        for folder in (setup.folder, small.folder())
    )
    section = {**small_config["model"]["decoder"], "filename": "draft/model.onnx"}
    section["session_options"]["intra_op_num_threads"] = setup.threads
    config["model"]["draft"] = section
    with tempfile.TemporaryDirectory() as scratch:
        folder = with_json(setup.folder, Path(scratch), "genai_config.json", config)
        linked_copy(small.folder(), folder / "draft")
        print_gains(setup, options={}, folder=scratch)

"""What the prefix cache and prompt lookup save."""

import inspect
import statistics
import textwrap
from functools import partial

from timing import Setup, worker

from harness import in_turns, spread
from support.passage import PASSAGE

CHAT_OPTIONS = {"ngram_size": 3, "max_draft_tokens": 7}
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


def speculation(setup: Setup) -> None:
    print("\n| Task | Tokens | Drafted | Accepted | Decode with prompt lookup, over without |")
    print("|---|---|---|---|---|")
    with worker("Tokenmill", setup) as ours:
        for task, message in MESSAGES.items():
            request = {"job": "with_speculation", "message": message, "options": CHAT_OPTIONS}
            runs = [ours(**request, new=setup.new) for _ in range(setup.rounds)]
            counts = [f"{runs[-1][name]:.0f}" for name in ("tokens", "drafted", "accepted")]
            gain = spread((run["gain"] for run in runs), 2)
            print(f"| {task} | {' | '.join(counts)} | {gain} |", flush=True)

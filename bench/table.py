"""Tokenmill beside every peer. Each row is recorded as it ends, so rows can be run one by one."""

import contextlib
import json
import os
import statistics
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from peers import PEER_WORKER, gguf, peer_environment
from timing import Measure, Run, Setup, inspected, on_random_tokens, probe, worker

from harness import Figures, in_turns, processor, python, spread, started
from support.paths import ROOT

ROWS = [("360M", 512), ("1.7B", 512), ("360M", 4096)]  # a model and the length of a prompt
PHASES = ("prefill", "decode")
PEERS = ("GenAI", "llama.cpp", "OpenVINO")
RECORDS = ROOT / ".cache" / "bench"
# Flash attention tends to prefill faster and decode slower. So both forms run in every round, and
# llama.cpp is credited, phase by phase, with the better.
FLASH_ATTENTION = {"on": 1, "off": 0}
WARM_UP_PROMPT = 512  # a long prompt takes the peers minutes


@dataclass
class Row:
    model: str
    prompt: int
    machine: str
    operations_per_prompt_token: float
    bytes_per_new_token: float
    runs: dict[str, list[Figures]]  # of each round, by engine and setting

    def rates(self, engine: str, phase: str) -> list[float]:
        """Each round's, with the engine's best setting."""
        settings = (runs for name, runs in self.runs.items() if name.startswith(engine))
        return max(([run[phase] for run in runs] for runs in settings), key=statistics.median)

    def ours_over(self, engine: str, phase: str) -> list[float]:
        return ratios(self.rates("Tokenmill", phase), self.rates(engine, phase))


def ratios(these: list[float], those: list[float]) -> list[float]:
    return [this / that for this, that in zip(these, those, strict=True)]


def record_of(model: str, prompt: int) -> Path:
    return RECORDS / f"{model}-{prompt}.json"


def recorded(model: str, prompt: int) -> Row:
    return Row(**json.loads(record_of(model, prompt).read_text()))


@contextlib.contextmanager
def contestants(setup: Setup) -> Iterator[dict[str, Run]]:
    os.environ["TOKENMILL_PREFIX_CACHE_TOKENS"] = "0"
    file = gguf(setup.model.checkpoint())
    warm_up = replace(setup, prompt=min(setup.prompt, WARM_UP_PROMPT))

    def run_of(measure: Measure) -> Run:
        return lambda seed: on_random_tokens(measure, setup if seed > 0 else warm_up)(seed)

    with contextlib.ExitStack() as stack:

        def peer(engine: str, **settings: object) -> Run:
            command = [*python(PEER_WORKER), engine, file, str(setup.threads), json.dumps(settings)]
            ask = stack.enter_context(started(engine, command, peer_environment()))
            return run_of(lambda **request: ask(request))

        # The machine's speed drifts, so ours runs between GenAI and the probe.
        yield {
            **{
                f"llama.cpp, flash attention {name}": peer("llama.cpp", flash_attn_type=value)
                for name, value in FLASH_ATTENTION.items()
            },
            "GenAI": run_of(stack.enter_context(worker("GenAI", setup))),
            "Tokenmill": run_of(stack.enter_context(worker("Tokenmill", setup))),
            "probe": stack.enter_context(probe(setup.threads)),
            "OpenVINO": peer("OpenVINO"),
        }


def work_per_token(setup: Setup) -> tuple[float, float]:
    """Our int8 operations for a token of the prompt, and the bytes that a new token reads."""
    report = inspected(setup.folder)
    shape, memory = report["shape"], report["memory"]
    attention = 2 * (shape["heads"] + shape["kv_heads"]) * shape["head_size"]
    layer_weights = shape["hidden_size"] * (attention + 3 * shape["feed_forward_size"])
    # Most of the last layer runs for one token only, so none of it is counted.
    operations = 2 * (shape["layers"] - 1) * layer_weights
    kv_bytes = memory["kv_bytes_per_token"] * (setup.prompt + setup.new / 2)
    return operations, memory["weights_bytes"] + kv_bytes


def measure_row(model: str, setup: Setup) -> Row:
    print(f"A prompt of {setup.prompt} tokens, then {setup.new}", flush=True)
    with contestants(setup) as runs:
        rounds = in_turns(setup.rounds, *runs.values())
    by_name = {name: [figures[column] for figures in rounds] for column, name in enumerate(runs)}
    machine = f"{processor()}, {setup.threads} threads"
    row = Row(model, setup.prompt, machine, *work_per_token(setup), by_name)
    RECORDS.mkdir(parents=True, exist_ok=True)
    record_of(model, setup.prompt).write_text(json.dumps(asdict(row)))

    print(f"\n| Tokens/s, median (range) of {setup.rounds} | Prefill | Decode |\n|---|---|---|")
    for name, figures in by_name.items():
        if name != "probe":
            cells = (spread((run[phase] for run in figures), 1) for phase in PHASES)
            print(f"| {name} | {' | '.join(cells)} |")
    print(flush=True)
    return row


def print_table(rows: list[Row]) -> None:
    """With a column for each row, since there are more measures than rows."""

    def line(title: str, cell: Callable[[Row], str]) -> None:
        print(f"| {title} | {' | '.join(map(cell, rows))} |")

    def lead(peer: str, phase: str) -> None:
        line(f"{phase.title()} over {peer}", lambda row: spread(row.ours_over(peer, phase), 2))

    def peaks(row: Row) -> str:
        theirs, ours = (row.runs[name][-1]["peak_bytes"] / 1e9 for name in ("GenAI", "Tokenmill"))
        return f"{theirs / ours:.1f}: {theirs:.2f} GB, {ours:.2f} GB"

    def limit(row: Row, name: str) -> str:
        return spread((value / 1e9 for value in row.rates("probe", name)), 0)

    def share(row: Row, phase: str, work: float, name: str) -> str:
        tokens = ratios(row.rates("Tokenmill", phase), row.rates("probe", name))
        return spread((100 * work * value for value in tokens), 0)

    line("Model, prompt", lambda row: f"{row.model}, {row.prompt:,}")
    print("|---" * (len(rows) + 1) + "|")
    for phase in PHASES:
        for peer in PEERS:
            lead(peer, phase)
    line("GenAI's peak memory over ours", peaks)
    line("The machine's int8 peak, GOP/s", lambda row: limit(row, "int8_peak"))
    line(
        "Prefill's share of it, %",
        lambda row: share(row, "prefill", row.operations_per_prompt_token, "int8_peak"),
    )
    line("The machine's read bandwidth, GB/s", lambda row: limit(row, "bandwidth"))
    line(
        "Decode's share of it, %",
        lambda row: share(row, "decode", row.bytes_per_new_token, "bandwidth"),
    )

"""Time and memory at a usual size and at ten times it, on models so small that the rest shows."""

import json
import os
import random
import shutil
import string
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from harness import Figures, processor, python, started
from support.fixtures import cached
from support.paths import BUILD
from support.random_llama import Llama
from support.scripted_model import scripted_model
from support.vocabularies import hub_tokenizer

WORKER = Path(__file__).with_name("growth_worker.py")
FACTOR = 10
# With a window, attention costs the same for each token, and cannot hide what does not.
WINDOWED = {"model_type": "mistral", "architectures": ["MistralForCausalLM"], "sliding_window": 64}
LONG = {"max_position_embeddings": 1 << 17}
SPECIAL_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]  # as in SmolLM2
CALL = '<tool_call>{"name": "note", "arguments": {"text": "'
CALLS_TEMPLATE = "{{ tools }}{{ messages[-2:] }}"


def random_tokenizer(size: int) -> Tokenizer:
    """Byte-level BPE, in which each further token is an earlier one and a letter."""
    tokens = [*SPECIAL_TOKENS, *sorted(pre_tokenizers.ByteLevel.alphabet())]
    ids = {token: index for index, token in enumerate(tokens)}
    words, merges, rng = ["Ġ", *string.ascii_lowercase], [], random.Random(0)
    while len(ids) < size:
        word, letter = rng.choice(words), rng.choice(string.ascii_lowercase)
        if word + letter not in ids:
            ids[word + letter] = len(ids)
            words.append(word + letter)
            merges.append((word, letter))
    tokenizer = Tokenizer(models.BPE(ids, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(SPECIAL_TOKENS)
    return tokenizer


def tiny_model(vocabulary: int, settings: dict[str, object]) -> Path:
    # Two layers, as the last attends only for the tokens whose logits are wanted.
    def make(folder: Path) -> None:
        Llama(2, 32, 32, 1, 1, 32, vocabulary).write(folder, **LONG, **settings)
        random_tokenizer(vocabulary).save(str(folder / "tokenizer.json"))
        shutil.copy(hub_tokenizer("smollm2") / "tokenizer_config.json", folder)

    return cached("growth", [vocabulary, settings | LONG], make)


def speaker(script: list[str], after: dict[str, str]) -> Path:
    def make(folder: Path) -> None:
        config = scripted_model(folder, script, CALLS_TEMPLATE, after=after) / "config.json"
        settings = json.loads(config.read_text())
        settings["num_key_value_heads"] = settings["num_attention_heads"]
        config.write_text(json.dumps(settings | WINDOWED | LONG))

    return cached("growth", [script, after, CALLS_TEMPLATE, WINDOWED | LONG], make)


def of_vocabulary(size: int) -> Path:
    return tiny_model(size, WINDOWED)


def windowed(_size: int) -> Path:
    return of_vocabulary(1000)


def attending_to_all(_size: int) -> Path:
    return tiny_model(1000, {})


def smollm2(_size: int) -> Path:
    return hub_tokenizer("smollm2")


def calling(_size: int) -> Path:
    return speaker([CALL, '"}}'], {})


def calling_for_ever(_size: int) -> Path:
    return speaker([CALL, "and so on "], {"and so on ": "and so on "})


@dataclass(frozen=True)
class Case:
    title: str
    job: str  # in the worker
    size: int
    unit: str
    options: dict[str, object] = field(default_factory=dict)
    folder: Callable[[int], Path] = windowed

    def measure(self, size: int) -> Figures:
        path = os.pathsep.join([os.environ["PYTHONPATH"], str(BUILD / "python")])
        request = {"job": self.job, "folder": str(self.folder(size)), "options": self.options}
        with started("Tokenmill", python(WORKER), {**os.environ, "PYTHONPATH": path}) as ask:
            return ask(request | {"size": size})


def of_tokens(title: str, job: str, **options: object) -> Case:
    return Case(title, job, 25_000, "tokens", options, of_vocabulary)


PENALTIES: dict[str, object] = {"repetition_penalty": 1.2, "no_repeat_ngram_size": 3}
SAMPLING = {"do_sample": True, "random_seed": 1}
STOPS = [f"{'e' * 1000}{index}" for index in range(16)]
NUMBERS = {"type": "array", "items": {"minimum": 0, "maximum": 9}, "minItems": 100_000}
CASES = {
    "Prompt": [
        Case("Encode prose", "encode", 100_000, "bytes", folder=smollm2),
        Case("Encode one word", "encode", 100_000, "bytes", {"unit": "mill"}, smollm2),
        Case("Encode spaces", "encode", 100_000, "bytes", {"unit": " "}, smollm2),
        Case("Decode, a token at a time", "stream", 10_000, "tokens", folder=smollm2),
        Case("Prefill", "prefill", 10_000, "tokens"),
        Case("Prefill, with no window", "prefill", 2000, "tokens", folder=attending_to_all),
        Case("64 more tokens", "decode", 2000, "tokens"),
        Case("The same, with both penalties", "decode", 2000, "tokens", PENALTIES),
        Case("The same, with n-grams of half the text", "ban_long_ngrams", 2000, "tokens"),
        Case("The same, with prompt lookup", "decode", 2000, "tokens", {"ngram_size": 3}),
        Case("Compile a schema", "compile_schema", 50, "properties"),
    ],
    "Batch": [
        Case("Generate", "batch", 32, "rows"),
        Case("Search", "beams", 3, "beams"),
        Case("Serve an engine's queue", "requests", 2000, "requests"),
    ],
    "Vocabulary": [
        of_tokens("Load the model and tokenizer", "load"),
        of_tokens("64 greedy tokens", "pick"),
        of_tokens("The same, with top-k 50", "pick", **SAMPLING, top_k=50),
        of_tokens("The same, with top-p 0.9 alone", "pick", **SAMPLING, top_k=0, top_p=0.9),
        of_tokens("The same, under a schema", "pick", schema=NUMBERS),
        of_tokens("Compile the first grammar", "first_grammar"),
    ],
    "Conversation": [
        Case("Apply the template", "template", 100, "turns", folder=smollm2),
        Case("One more turn", "next_turn", 20, "turns"),
        Case("All the turns", "turns", 20, "turns"),
        Case("A reply", "long_reply", 1000, "tokens"),
        Case("The same, with 16 stop strings", "long_reply", 1000, "tokens", {"stop": STOPS}),
        Case("The same, under a schema", "long_reply", 1000, "tokens", {"json_schema": NUMBERS}),
        Case("A tool call", "long_call", 1000, "tokens", folder=calling_for_ever),
        Case("One more call", "call_after_calls", 200, "calls", folder=calling),
    ],
}


def row_of(case: Case) -> str:
    usual, large = case.measure(case.size), case.measure(FACTOR * case.size)
    cells = [
        case.title,
        f"{case.size:,} {case.unit}",
        ", ".join(f"{1e3 * figures['seconds']:,.1f}" for figures in (usual, large)),
        f"{large['seconds'] / usual['seconds']:.1f}",
        ", ".join(f"{figures['bytes'] / 1e6:.1f}" for figures in (usual, large)),
    ]
    return f"| {' | '.join(cells)} |"


def measure_growth() -> None:
    print(f"{processor()}; one thread; processor time, at each size and at {FACTOR} times it")
    for kind, cases in CASES.items():
        print(f"\n| {kind} | Usual size | Milliseconds | Ratio | MB more |\n|---|---|---|---|---|")
        for case in cases:
            print(row_of(case), flush=True)

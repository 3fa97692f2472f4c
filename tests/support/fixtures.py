"""Model folders for tests and benchmarks, made on first use and kept in an ignored cache."""

import functools
import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from support.paths import FIXTURES
from support.workshop import in_workshop

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKENIZER_FILES = ["tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]
ASKED_FOR: set[Path] = set()  # by this process


@functools.cache
def hub_checkpoint(name: str = SMALL) -> Path:
    from huggingface_hub import snapshot_download

    files = ["config.json", "generation_config.json", "model*.safetensors*", *TOKENIZER_FILES]
    return Path(snapshot_download(name, allow_patterns=[*files, "preprocessor_config.json"]))


def cached(label: str, recipe: object, make: Callable[[Path], None]) -> Path:
    """The folder that `make` fills. It is renamed into place, so a half-made one never counts."""
    digest = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:10]
    folder = FIXTURES / f"{label}-{digest}"
    if not folder.exists():
        FIXTURES.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FIXTURES) as scratch:
            make(Path(scratch) / "model")
            if not folder.exists():
                (Path(scratch) / "model").rename(folder)
    ASKED_FOR.add(folder)
    return folder


def tiny_checkpoint(
    dtype: str = "float32", max_shard_size: str = "1GB", **overrides: object
) -> Path:
    """A seeded two-layer Llama with SmolLM2's tokenizer. `overrides` go to its LlamaConfig."""
    settings = {
        "vocab_size": 49152,
        "hidden_size": 128,
        "intermediate_size": 288,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 1024,
        "bos_token_id": 1,
        "eos_token_id": 2,
        "pad_token_id": 2,
        "tie_word_embeddings": False,
        **overrides,
    }

    def make(folder: Path) -> None:
        in_workshop("makers.tiny_llama", folder, settings, dtype, max_shard_size)
        for name in TOKENIZER_FILES:
            shutil.copyfile(hub_checkpoint() / name, folder / name)

    return cached("tiny", [dtype, max_shard_size, settings], make)


def genai_folder(
    checkpoint: Path, precision: str, *extra_options: str, provider: str = "cpu"
) -> Path:
    """What GenAI's model builder makes of a checkpoint. No provider needs its hardware for that."""

    def make(folder: Path) -> None:
        source = checkpoint.absolute()
        in_workshop("makers.export", source, folder, precision, provider, extra_options)

    label = precision if provider == "cpu" else f"{provider}-{precision}"
    return cached(label, [checkpoint.name, extra_options], make)


def linked_copy(source: Path, destination: Path) -> Path:
    """A folder of links to a fixture's files. Unlink one before writing in its place."""
    destination.mkdir(parents=True, exist_ok=True)
    for file in source.iterdir():
        (destination / file.name).symlink_to(file.resolve())
    return destination


def with_json(source: Path, destination: Path, name: str, contents: object) -> Path:
    """A linked copy in which one JSON file is replaced."""
    file = linked_copy(source, destination) / name
    file.unlink(missing_ok=True)
    file.write_text(json.dumps(contents))
    return destination

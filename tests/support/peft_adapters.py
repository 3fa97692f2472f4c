"""LoRA adapters with seeded random weights, in PEFT's form and GenAI's, and their true logits."""

from collections.abc import Sequence
from pathlib import Path

from support.families import TOKENS, Logits, saved_logits
from support.fixtures import cached, genai_folder
from support.workshop import in_workshop


def peft_adapter(checkpoint: Path, seed: int = 0, **options: object) -> Path:
    """A PEFT folder. `options` go to LoraConfig; by default it adapts every layer's projections."""
    settings = {"r": 8, "lora_alpha": 16, "target_modules": "all-linear", **options}

    def make(folder: Path) -> None:
        in_workshop("adapter_makers.random_adapter", folder, checkpoint, seed, settings)

    return cached("peft", [checkpoint.name, seed, settings], make)


def peft_logits(checkpoint: Path, adapter: Path, tokens: Sequence[int] = TOKENS) -> Logits:
    """peft's logits in fp32, a row for each token."""
    return saved_logits("adapter_makers.logits", [checkpoint, adapter], tokens)


def adaptable_folder(checkpoint: Path, adapter: Path, precision: str = "fp32", *more: str) -> Path:
    """A GenAI folder with an input of any rank, empty by default, for each of the adapter's
    matrices. The checkpoint's projections must be separate ones, as Llama's are."""
    options = [f"adapter_path={adapter}", *more]
    if precision != "fp32":
        options.append("nodes_to_exclude=" + ",".join(in_workshop("adapter_makers.nodes", adapter)))
    baked = genai_folder(checkpoint, precision, *options)

    def make(folder: Path) -> None:
        in_workshop("adapter_makers.open_slots", baked, folder)

    return cached("adaptable", baked.name, make)


def onnx_adapter(adapter: Path, dtype: str = "float32") -> Path:
    """A PEFT folder's weights as an .onnx_adapter file for `adaptable_folder`."""

    def make(folder: Path) -> None:
        folder.mkdir()
        in_workshop("adapter_makers.export", adapter, folder / "lora.onnx_adapter", dtype)

    return cached("onnx-adapter", [adapter.name, dtype], make) / "lora.onnx_adapter"

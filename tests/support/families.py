"""A tiny checkpoint with seeded random weights for each model family, and its true logits."""

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from support.fixtures import TOKENIZER_FILES, cached, hub_checkpoint
from support.paths import FIXTURES
from support.workshop import in_workshop

Settings = dict[str, Any]
Logits = np.ndarray[Any, np.dtype[np.float32]]

VOCAB_SIZE = 520  # the builder takes any projection of this width for the head
WINDOW = 16
SHORT_CONTEXT = 32  # LongRoPE's original one
TOKENS: list[int] = np.random.default_rng(0).integers(17, VOCAB_SIZE, 48).tolist()

COMMON: Settings = {
    "vocab_size": VOCAB_SIZE,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 2,
    "tie_word_embeddings": False,
}
TIED: Settings = {"tie_word_embeddings": True}
ALTERNATING: Settings = {
    "sliding_window": WINDOW,
    "layer_types": ["sliding_attention", "full_attention"],
}
GEMMA2: Settings = {**TIED, **ALTERNATING, "head_dim": 64, "query_pre_attn_scalar": 48}
VISION: Settings = {"hidden_size": 32, "intermediate_size": 32}
QWEN_VISION: Settings = {**VISION, "depth": 1, "num_heads": 2, "out_hidden_size": 128}


def rotary(kind: str, theta: float = 1e4, /, **more: object) -> Settings:
    return {"rope_parameters": {"rope_type": kind, "rope_theta": theta, **more}}


def long_rope(pairs: int, original: int = SHORT_CONTEXT, **more: object) -> Settings:
    context = {"original_max_position_embeddings": original}
    short = np.linspace(1, 1.4, pairs).tolist()
    long = np.linspace(1.1, 9, pairs).tolist()
    factors: Settings = {"type": "longrope", "short_factor": short, "long_factor": long}
    return context | rotary("longrope", **factors, **context, **more)


def yarn(theta: float, **more: object) -> Settings:
    """The builder needs both betas, and an original context of over 200."""
    scaling: Settings = {"factor": 4.0, "beta_fast": 32.0, "beta_slow": 1.0, **more}
    context: Settings = {"max_position_embeddings": 1024}
    return context | rotary("yarn", theta, original_max_position_embeddings=256, **scaling)


# Each is transformers' class and its settings. With a vision_config, the rest are the text model's.
ON_OUR_KERNELS: dict[str, tuple[str, Settings]] = {
    "llama": ("LlamaForCausalLM", {}),
    "llama32": (
        "LlamaForCausalLM",
        TIED
        | rotary(
            "llama3",
            5e5,
            factor=8.0,
            low_freq_factor=1.0,
            high_freq_factor=4.0,
            original_max_position_embeddings=64,
        ),
    ),
    "mistral": ("MistralForCausalLM", {"sliding_window": None}),
    "mistralwindow": ("MistralForCausalLM", {"sliding_window": WINDOW}),
    "phi2": ("PhiForCausalLM", {"num_key_value_heads": 4, "partial_rotary_factor": 0.5}),
    "phi3": (
        "Phi3ForCausalLM",
        {"num_key_value_heads": 4, "original_max_position_embeddings": 256},
    ),
    "phi35": ("Phi3ForCausalLM", {"num_key_value_heads": 4} | long_rope(16)),
    "phi4mini": (
        "Phi3ForCausalLM",
        {**TIED, "num_attention_heads": 2, "num_key_value_heads": 1}
        | long_rope(24, partial_rotary_factor=0.75),
    ),
    "qwen2": ("Qwen2ForCausalLM", TIED),
    "qwen2yarn": ("Qwen2ForCausalLM", yarn(1e6)),
    "qwen3": ("Qwen3ForCausalLM", {**TIED, "head_dim": 64}),
    "gemma": ("GemmaForCausalLM", {**TIED, "head_dim": 64}),
    "gemma2": (
        "Gemma2ForCausalLM",
        {**GEMMA2, "attn_logit_softcapping": 5.0, "final_logit_softcapping": 3.0},
    ),
    "gemma3": ("Gemma3ForCausalLM", GEMMA2),
    "gemma3vision": (
        "Gemma3ForConditionalGeneration",
        {
            **GEMMA2,
            "rope_parameters": {
                "full_attention": {"rope_type": "linear", "rope_theta": 1e6, "factor": 8.0},
                "sliding_attention": {"rope_type": "default", "rope_theta": 1e4},
            },
            "vision_config": {**VISION, "num_hidden_layers": 1, "num_attention_heads": 2},
        },
    ),
    "granite": (
        "GraniteForCausalLM",
        {
            **TIED,
            "embedding_multiplier": 12.0,
            "attention_multiplier": 0.1,
            "residual_multiplier": 0.22,
            "logits_scaling": 8.0,
        },
    ),
    "smollm3": ("SmolLM3ForCausalLM", {**TIED, "no_rope_layers": [1, 0]}),
    "olmo": ("OlmoForCausalLM", {}),
}
ON_ONNX_RUNTIME: dict[str, tuple[str, Settings]] = {
    "gptoss": (
        "GptOssForCausalLM",
        {**ALTERNATING, "head_dim": 64, "intermediate_size": 128}
        | {"num_local_experts": 4, "num_experts_per_tok": 2}
        | yarn(1.5e5, truncate=False),
    ),
    "lfm2": ("Lfm2ForCausalLM", {**TIED, "layer_types": ["conv", "full_attention"]}),
    "qwen35": (
        "Qwen3_5ForConditionalGeneration",
        {
            "head_dim": 64,
            "layer_types": ["linear_attention", "full_attention"],
            "linear_key_head_dim": 32,
            "linear_value_head_dim": 32,
            "linear_num_key_heads": 2,
            "linear_num_value_heads": 4,
            "vision_config": QWEN_VISION,
        }
        | rotary(
            "default",
            1e6,
            partial_rotary_factor=0.25,
            mrope_section=[3, 3, 2],
            mrope_interleaved=True,
        ),
    ),
    "nemotron": ("NemotronForCausalLM", {}),
    "ernie": ("Ernie4_5ForCausalLM", {**TIED, "head_dim": 32}),
    "hunyuan": ("HunYuanDenseV1ForCausalLM", {"head_dim": 32}),
    "gpt2": ("GPT2LMHeadModel", TIED),  # which the builder does not export
}
FAMILIES = ON_OUR_KERNELS | ON_ONNX_RUNTIME
# On our kernels, but only from a GenAI folder.
ONLY_EXPORTED: dict[str, tuple[str, Settings]] = {
    "qwen25vl": (
        "Qwen2_5_VLForConditionalGeneration",
        {"vision_config": QWEN_VISION} | rotary("default", 1e3, mrope_section=[4, 6, 6]),
    ),
}


def family_checkpoint(
    name: str, dtype: str = "float32", max_shard_size: str = "50GB", **overrides: object
) -> Path:
    """`overrides` go to the family's config class. The tokenizer is what fits of SmolLM2's."""
    architecture, own = (FAMILIES | ONLY_EXPORTED)[name]
    text: Settings = {**COMMON, **own, **overrides}
    settings = text
    if vision := text.pop("vision_config", None):
        tied = text["tie_word_embeddings"]
        settings = {"text_config": text, "vision_config": vision, "tie_word_embeddings": tied}

    def make(folder: Path) -> None:
        in_workshop("makers.random_model", folder, architecture, settings, dtype, max_shard_size)
        write_tokenizer(folder, text["vocab_size"])
        if name == "mistralwindow":
            # The builder writes a window only where layer_types asks for one.
            config = json.loads((folder / "config.json").read_text())
            config["layer_types"] = ["sliding_attention"] * text["num_hidden_layers"]
            (folder / "config.json").write_text(json.dumps(config, indent=2))

    return cached(name, [architecture, settings, dtype, max_shard_size], make)


def write_tokenizer(folder: Path, vocab_size: int) -> None:
    for name in TOKENIZER_FILES:
        shutil.copyfile(hub_checkpoint() / name, folder / name)
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    model = tokenizer["model"]
    vocab = {token: index for token, index in model["vocab"].items() if index < vocab_size}
    model["vocab"] = vocab
    model["merges"] = [pair for pair in model["merges"] if pair.replace(" ", "") in vocab]
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))


def reference_logits(checkpoint: Path, tokens: Sequence[int] = TOKENS) -> Logits:
    """transformers' logits in fp32. Row i ends a fresh run of the tokens up to i."""
    return saved_logits("makers.logits", [checkpoint], tokens)


def saved_logits(job: str, folders: list[Path], tokens: Sequence[int]) -> Logits:
    """A copy of a fixture may stand among the folders, with links for the files it keeps."""
    ids = [int(token) for token in tokens]
    files = [file for folder in folders for file in sorted(folder.iterdir())]
    configs = [file.read_text() for file in files if file.name.endswith("config.json")]
    # Relative, so that the cache still serves in another place.
    paths = [file.resolve() for file in files if file.suffix == ".safetensors"]
    weights = [os.path.relpath(path, FIXTURES.resolve()) for path in paths]

    def make(folder: Path) -> None:
        folder.mkdir()
        sources = [source.absolute() for source in folders]
        np.save(folder / "logits.npy", in_workshop(job, *sources, ids))

    logits: Logits = np.load(cached("logits", [configs, weights, ids], make) / "logits.npy")
    return logits

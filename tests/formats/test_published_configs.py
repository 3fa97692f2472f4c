"""Configs in the manner of the published ones, read by us and by transformers.

Each has the keys, spellings and omissions of a release by transformers 4, with the sizes of a tiny
fixture and short windows. They were written from memory, so transformers says what they mean.
"""

import json

import pytest

from support import scoring
from support.families import SHORT_CONTEXT, TOKENS, WINDOW, family_checkpoint, reference_logits
from support.fixtures import with_json

SIZES = ["vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers"]
SIZES += ["num_attention_heads", "num_key_value_heads"]
SILU = {"hidden_act": "silu", "attention_dropout": 0.0, "torch_dtype": "bfloat16"}
QWEN = SILU | {"rope_theta": 1e6, "tie_word_embeddings": True, "use_sliding_window": False}
GEMMA = {"head_dim": 64, "rms_norm_eps": 1e-6, "attention_bias": False}
GEMMA3 = {"query_pre_attn_scalar": 64, "sliding_window": WINDOW}
SIX_LAYERS = {"num_hidden_layers": 6, "layer_types": None}


def phi3(pairs, kind):
    factors = {"short_factor": [1.05] * pairs, "long_factor": [1.0 + i for i in range(pairs)]}
    return SILU | {
        "max_position_embeddings": 131072,
        "original_max_position_embeddings": SHORT_CONTEXT,
        "rope_scaling": {"type": kind, **factors},
        "rope_theta": 10000.0,
        "sliding_window": 262144,
        "attention_bias": False,
    }


# Each is the fixture whose weights it takes, overrides for that fixture, and its own keys.
RELEASES = {
    "Llama 2": (
        "llama",
        {},
        SILU | {"rms_norm_eps": 1e-5, "rope_scaling": None, "pretraining_tp": 1},
    ),
    "Llama 3.2": (
        "llama32",
        {},
        SILU
        | {"max_position_embeddings": 131072, "rope_theta": 5e5, "tie_word_embeddings": True}
        | {
            "rope_scaling": {
                "rope_type": "llama3",
                "factor": 32.0,
                "low_freq_factor": 1.0,
                "high_freq_factor": 4.0,
                "original_max_position_embeddings": 8192,
            }
        },
    ),
    "Mistral 0.1": ("mistral", {}, SILU | {"sliding_window": WINDOW, "rope_theta": 1e4}),
    "Mistral 0.3": ("mistral", {}, SILU | {"sliding_window": None, "rope_theta": 1e6}),
    "Phi-2": (
        "phi2",
        {},
        {"hidden_act": "gelu_new", "layer_norm_eps": 1e-5, "partial_rotary_factor": 0.45}
        | {"qk_layernorm": False, "rope_scaling": None, "num_key_value_heads": None},
    ),
    "Phi-3 4k": ("phi3", {}, SILU | {"rope_scaling": None, "sliding_window": WINDOW - 1}),
    "Phi-3 128k": ("phi3", {}, phi3(16, "su")),
    "Phi-3 with LongRoPE called YaRN": ("phi3", {}, phi3(16, "yarn")),
    "Phi-3.5": ("phi3", {}, phi3(16, "longrope")),
    "Phi-4-mini": (
        "phi4mini",
        {},
        phi3(24, "longrope")
        | {"partial_rotary_factor": 0.75, "tie_word_embeddings": True, "full_attn_mod": 1}
        | {"interpolate_factor": 1, "lm_head_bias": False, "mlp_bias": False},
    ),
    "Qwen2.5": ("qwen2", {}, QWEN | {"sliding_window": WINDOW, "max_window_layers": 1}),
    "Qwen2 with its window on": (
        "qwen2",
        {},
        QWEN | {"sliding_window": WINDOW, "max_window_layers": 1, "use_sliding_window": True},
    ),
    "Qwen2.5 with YaRN added": (
        "qwen2",
        {},
        QWEN
        | {
            "rope_scaling": {
                "type": "yarn",
                "factor": 4.0,
                "original_max_position_embeddings": 32768,
            }
        },
    ),
    "Qwen3": ("qwen3", {}, QWEN | {"head_dim": 64, "sliding_window": None, "rope_scaling": None}),
    "Gemma": ("gemma", {}, GEMMA | {"hidden_act": "gelu", "hidden_activation": None}),
    "Gemma 2": (
        "gemma2",
        {},
        GEMMA
        | {"hidden_act": "gelu_pytorch_tanh", "hidden_activation": "gelu_pytorch_tanh"}
        | {"attn_logit_softcapping": 50.0, "final_logit_softcapping": 30.0}
        | {"query_pre_attn_scalar": 56, "cache_implementation": "hybrid"}
        | {"sliding_window": WINDOW, "sliding_window_size": WINDOW},
    ),
    "Gemma 2 without caps": (
        "gemma2",
        {},
        GEMMA | {"attn_logit_softcapping": None, "final_logit_softcapping": None},
    ),
    "Gemma 3 1B": (
        "gemma3",
        SIX_LAYERS,
        GEMMA
        | GEMMA3
        | {"attn_logit_softcapping": None, "final_logit_softcapping": None, "rope_scaling": None}
        | {"rope_local_base_freq": 10000, "rope_theta": 1000000, "sliding_window_pattern": 6},
    ),
    "Gemma 3 4B": (
        "gemma3vision",
        SIX_LAYERS | {"head_dim": 256},
        GEMMA3 | {"rope_scaling": {"factor": 8.0, "rope_type": "linear"}},
    ),
    "Granite 3": (
        "granite",
        {},
        SILU
        | {"attention_multiplier": 0.015625, "embedding_multiplier": 12.0, "logits_scaling": 8.0}
        | {"residual_multiplier": 0.22, "rope_theta": 5e6, "tie_word_embeddings": True},
    ),
    "SmolLM3": (
        "smollm3",
        {},
        SILU
        | {"no_rope_layer_interval": 2, "no_rope_layers": [1, 0], "rope_theta": 5e6}
        | {"layer_types": ["full_attention"] * 2, "max_window_layers": 28}
        | {"sliding_window": None, "use_sliding_window": False},
    ),
    "SmolLM3 with its window on": (
        "smollm3",
        {},
        {"no_rope_layer_interval": 2, "sliding_window": WINDOW, "use_sliding_window": True},
    ),
    "OLMo 0424": ("olmo", {}, SILU | {"clip_qkv": 8.0, "rope_scaling": None}),
}
# What must be said beside the sizes, for the fixture's tensors to fit.
NEEDED = ["head_dim", "tie_word_embeddings"]
CLASSES = ["llama", "mistral", "phi2", "phi3", "qwen2", "qwen3", "gemma", "gemma2", "gemma3"]
CLASSES += ["granite", "smollm3", "olmo"]


def distance_from_transformers(source, destination, keys, kept=()):
    """With a config that has those keys, and keeps only the source's sizes and `kept`."""
    saved = json.loads((source / "config.json").read_text())
    text = saved.get("text_config", saved)
    config = {key: text[key] for key in [*SIZES, *kept, "model_type"] if key in text}
    config |= {"pad_token_id": 2} | keys  # a class's default may lie past our vocabulary
    if text is not saved:
        config = {key: saved[key] for key in ("model_type", "vision_config")} | {
            "text_config": config
        }
    config["architectures"] = saved["architectures"]
    folder = with_json(source, destination, "config.json", config)
    model = scoring.load(folder, threads=1, weights="original")
    logits = scoring.logits_after(model, [TOKENS[:24], TOKENS[24:]])
    return scoring.relative_error(logits, reference_logits(folder)[[23, -1]]).max()


@pytest.mark.parametrize("release", RELEASES)
def test_a_release_means_what_it_does_to_transformers(release, tmp_path):
    family, overrides, keys = RELEASES[release]
    source = family_checkpoint(family, **overrides)
    assert distance_from_transformers(source, tmp_path, keys) < 2e-5


@pytest.mark.parametrize("family", CLASSES)
def test_absent_keys_take_the_defaults_of_the_familys_class(family, tmp_path):
    assert distance_from_transformers(family_checkpoint(family), tmp_path, {}, NEEDED) < 2e-5

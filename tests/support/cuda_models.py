"""The fixtures of the CUDA tests, which tools/gpu_bundle.py takes along to a card."""

import numpy as np

from support.families import ON_OUR_KERNELS, VOCAB_SIZE, family_checkpoint, reference_logits
from support.fixtures import genai_folder
from support.peft_adapters import peft_adapter, peft_logits

# Each is a family, and the builder's provider, precision and options.
FOLDERS = [
    "qwen3 cuda fp16",
    "phi2 cuda fp16",
    "gemma3 cuda bf16",
    "phi35 cuda int4",
    "gemma2 cuda int4",
    "llama cpu int4",
    "phi2 cpu int4 block_size=16",
    "mistral cpu int4 use_qdq=true is_symmetric=false",
    "llama cpu int4 block_size=128 is_symmetric=false",
    "phi4mini cpu int4 algo_config=k_quant_mixed",
    "llama cpu int4 op_types_to_quantize=MatMul/Gather",
    "granite cpu int8",
    "smollm3 cpu fp32",
]
ADAPTERS = {
    "llama": ("llama", {}),
    "llama, rank 3": ("llama", {"seed": 1, "r": 3}),
    "llama, the head": ("llama", {"target_modules": ["lm_head", "v_proj"]}),
    "phi2": ("phi2", {}),
    "phi4mini": ("phi4mini", {}),
    "gemma2": ("gemma2", {}),
    "granite": ("granite", {}),
}
WINDOWED = ["mistralwindow", "gemma2", "gemma3"]
LONG_TEXT = np.random.default_rng(1).integers(17, VOCAB_SIZE, 240).tolist()
TEXT = LONG_TEXT[:99]


def checkpoint(family):
    return family_checkpoint(family, "bfloat16")


def true_logits(family, tokens=TEXT):
    return reference_logits(checkpoint(family), tokens)


def exported(name):
    family, provider, precision, *options = name.split()
    return genai_folder(checkpoint(family), precision, *options, provider=provider)


def adapter(name):
    """Its family, its folder and peft's logits."""
    family, options = ADAPTERS[name]
    folder = peft_adapter(checkpoint(family), **options)
    return family, folder, peft_logits(checkpoint(family), folder, TEXT)


def make_all() -> None:
    for family in ON_OUR_KERNELS:
        true_logits(family)
    for family in WINDOWED:
        true_logits(family, LONG_TEXT)
    for name in FOLDERS:
        exported(name)
    for name in ADAPTERS:
        adapter(name)

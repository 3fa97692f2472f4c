"""The int4 GenAI folders that are timed: SmolLM2, and random weights in other models' shapes."""

from dataclasses import dataclass, field
from pathlib import Path

from support.families import Settings, family_checkpoint, long_rope
from support.fixtures import genai_folder, hub_checkpoint


@dataclass
class Model:
    title: str
    family: str | None = None  # of random weights; None for the hub's model of that title
    shape: Settings = field(default_factory=dict)
    export_options: tuple[str, ...] = ()

    def is_plain_smollm2(self) -> bool:
        return self.family is None and not self.export_options

    def checkpoint(self) -> Path:
        if self.family is None:
            return hub_checkpoint(f"HuggingFaceTB/{self.title}-Instruct")
        return family_checkpoint(self.family, "bfloat16", **self.shape)

    def folder(self) -> Path:
        # With fewer layers the head is a larger share, and projecting every position of a prompt
        # would cost GenAI more than it does in the whole model.
        pruned = ["prune_lm_head=true"] if self.family else []
        return genai_folder(self.checkpoint(), "int4", *pruned, *self.export_options)


def shape(layers: int, hidden: int, inner: int, heads: int, kv_heads: int, vocab: int) -> Settings:
    return {
        "num_hidden_layers": layers,
        "hidden_size": hidden,
        "intermediate_size": inner,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "vocab_size": vocab,
        "max_position_embeddings": 8192,
    }


PHI35 = shape(8, 3072, 8192, 32, 32, 32064) | long_rope(48, 4096)
PHI4 = shape(4, 3072, 8192, 24, 8, 200064) | long_rope(48, 4096, partial_rotary_factor=0.75)
QWEN3 = shape(14, 1024, 3072, 16, 8, 151936) | {"head_dim": 128}
GEMMA3 = shape(12, 1152, 6912, 4, 1, 262144) | {
    "head_dim": 256,
    "query_pre_attn_scalar": 256,
    "sliding_window": 512,
    "layer_types": 2 * (5 * ["sliding_attention"] + ["full_attention"]),
}

MODELS = {
    **{size: Model(f"SmolLM2-{size}") for size in ("135M", "360M", "1.7B")},
    # Its steps are so short that a binding's own time shows.
    "toy": Model("A toy of two layers", "llama", shape(2, 64, 128, 2, 2, 32000)),
    "360M-float": Model("SmolLM2-360M", export_options=("accuracy_level=0",)),
    "360M-pruned": Model("SmolLM2-360M", export_options=("prune_lm_head=true",)),
    "phi3.5": Model("Phi-3.5-mini, 8 of 32 layers", "phi35", PHI35),
    "phi3.5-128": Model(
        "Phi-3.5-mini, 8 of 32 layers",
        "phi35",
        PHI35,
        ("block_size=128", "is_symmetric=false", "nodes_to_exclude=/lm_head/MatMul"),
    ),
    "phi4": Model("Phi-4-mini, 4 of 32 layers", "phi4mini", PHI4, ("shared_embeddings=false",)),
    "qwen3": Model("Qwen3-0.6B, 14 of 28 layers", "qwen3", QWEN3),
    "gemma3": Model("Gemma-3-1B, 12 of 26 layers", "gemma3", GEMMA3),
}

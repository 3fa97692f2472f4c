"""Llama checkpoints of any size with random bf16 weights, written at the speed of a copy."""

import json
import math
import struct
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

# Every tensor is read off one ring of random values. Its length is prime, so no two rows are alike.
RING = 4_194_301
Tensors = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Llama:
    num_hidden_layers: int
    hidden_size: int
    intermediate_size: int
    num_attention_heads: int
    num_key_value_heads: int
    head_dim: int
    vocab_size: int
    tie_word_embeddings: bool = False

    def layer(self) -> Tensors:
        hidden, inner = self.hidden_size, self.intermediate_size
        queries = self.num_attention_heads * self.head_dim
        keys = self.num_key_value_heads * self.head_dim
        return {
            "input_layernorm": (hidden,),
            "self_attn.q_proj": (queries, hidden),
            "self_attn.k_proj": (keys, hidden),
            "self_attn.v_proj": (keys, hidden),
            "self_attn.o_proj": (hidden, queries),
            "post_attention_layernorm": (hidden,),
            "mlp.gate_proj": (inner, hidden),
            "mlp.up_proj": (inner, hidden),
            "mlp.down_proj": (hidden, inner),
        }

    def weights_per_token(self) -> int:
        """Those of the projections and the head. A token reads just one row of the embedding."""
        layer = sum(math.prod(shape) for shape in self.layer().values() if len(shape) == 2)
        return self.num_hidden_layers * layer + self.vocab_size * self.hidden_size

    def shards(self) -> list[Tensors]:
        table = (self.vocab_size, self.hidden_size)
        shards: list[Tensors] = [{"model.embed_tokens": table, "model.norm": (self.hidden_size,)}]
        if not self.tie_word_embeddings:
            shards.append({"lm_head": table})
        for index in range(self.num_hidden_layers):
            shards.append({f"model.layers.{index}.{k}": v for k, v in self.layer().items()})
        return shards

    def write(self, folder: Path, **settings: object) -> Path:
        """`settings` go to config.json, which comes last and so marks a whole checkpoint."""
        folder.mkdir(parents=True, exist_ok=True)
        noise = np.random.default_rng(0).standard_normal(RING, np.float32)
        rings = {1: _bf16(1 + noise / 10), 2: _bf16(noise * self.hidden_size**-0.5)}
        shards = {f"model-{n}.safetensors": shard for n, shard in enumerate(self.shards())}

        def write_shard(seed: int, name: str) -> None:
            _write_safetensors(folder / name, shards[name], rings, np.random.default_rng(seed))

        with ThreadPoolExecutor() as pool:
            list(pool.map(write_shard, range(len(shards)), shards))
        places = {f"{key}.weight": name for name, shard in shards.items() for key in shard}
        index = {"metadata": {}, "weight_map": places}
        (folder / "model.safetensors.index.json").write_text(json.dumps(index))
        config = {
            "architectures": ["LlamaForCausalLM"],
            "model_type": "llama",
            "dtype": "bfloat16",
            "max_position_embeddings": 16384,
            "rope_theta": 5e5,
            "bos_token_id": 1,
            "eos_token_id": 2,
        }
        (folder / "config.json").write_text(json.dumps(config | asdict(self) | settings))
        return folder


def _bf16(values: np.ndarray) -> memoryview:
    return (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16).data


def _write_safetensors(
    path: Path, tensors: Tensors, rings: dict[int, memoryview], chance: np.random.Generator
) -> None:
    header: dict[str, object] = {"__metadata__": {"format": "pt"}}
    end = 0
    for name, shape in tensors.items():
        start, end = end, end + 2 * math.prod(shape)
        header[f"{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for shape in tensors.values():
            first, left = int(chance.integers(RING)), math.prod(shape)
            while left > 0:
                piece = rings[len(shape)][first : first + left]
                file.write(piece)
                first, left = 0, left - len(piece)

"""Seeds with safetensors. Their sizes are those of kTinyShape, in models.h."""

import json
import math
import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime

from support.families import ON_OUR_KERNELS, long_rope

from .parts import Parts

Tensors = dict[str, tuple[int, ...]]
WIDTH, INNER, TOKENS, HEAD = 4, 3, 5, 2
SIZES = {
    "vocab_size": TOKENS,
    "hidden_size": WIDTH,
    "intermediate_size": INNER,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "head_dim": HEAD,
}


def safetensors_file(tensors: Tensors, dtype: str = "BF16") -> bytes:
    header: dict[str, object] = {"__metadata__": {"format": "pt"}}
    end = 0
    for name, shape in tensors.items():
        start, end = end, end + math.prod(shape) * int(dtype[-2:]) // 8
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header, separators=(",", ":")).encode()
    return struct.pack("<Q", len(text)) + text + bytes(56 + byte % 7 for byte in range(end))


def weights(prefix: str, modules: Tensors, biased: bool = False) -> Tensors:
    tensors = {f"{prefix}{name}.weight": shape for name, shape in modules.items()}
    biases = {f"{prefix}{name}.bias": shape[:1] for name, shape in modules.items()}
    return tensors | biases if biased else tensors


def norms(*names: str) -> Tensors:
    return dict.fromkeys(names, (WIDTH,))


def attention(prefix: str, output: str) -> Tensors:
    return {f"{prefix}.{name}": (WIDTH, WIDTH) for name in ("q_proj", "k_proj", "v_proj", output)}


PLAIN_MLP = {"mlp.fc1": (INNER, WIDTH), "mlp.fc2": (WIDTH, INNER)}
DOWN = {"mlp.down_proj": (WIDTH, INNER)}
NORMS = norms("input_layernorm", "post_attention_layernorm")
GATED = {"mlp.gate_proj": (INNER, WIDTH), "mlp.up_proj": (INNER, WIDTH)}
LLAMA = attention("self_attn", "o_proj") | GATED | DOWN | NORMS
HEAD_NORMS = {"self_attn.q_norm": (HEAD,), "self_attn.k_norm": (HEAD,)}
SANDWICH = LLAMA | norms("pre_feedforward_layernorm", "post_feedforward_layernorm")
FUSED = {"self_attn.qkv_proj": (3 * WIDTH, WIDTH), "mlp.gate_up_proj": (2 * INNER, WIDTH)}
# For some of the tests' families: the model's type, a layer's modules, and other settings.
FAMILIES: dict[str, tuple[str, Tensors, dict[str, object]]] = {
    "llama32": ("llama", LLAMA, {}),
    "qwen2yarn": ("mistral", LLAMA, {"sliding_window": 2}),
    "qwen3": ("qwen3", LLAMA | HEAD_NORMS, {"use_sliding_window": True, "max_window_layers": 0}),
    "gemma2": ("gemma2", SANDWICH, {}),
    "gemma3vision": ("gemma3_text", SANDWICH | HEAD_NORMS, {}),
    "granite": ("granite", LLAMA, {}),
    "smollm3": ("smollm3", LLAMA, {}),
    "olmo": ("olmo", attention("self_attn", "o_proj") | GATED | DOWN, {"clip_qkv": 1}),
    "phi35": ("phi3", FUSED | {"self_attn.o_proj": (WIDTH, WIDTH)} | DOWN | NORMS, long_rope(1)),
}


def decoder(layer: Tensors, prefix: str = "model.") -> Tensors:
    ends = {"embed_tokens": (TOKENS, WIDTH)} | (norms("norm") if "input_layernorm" in layer else {})
    head = {"lm_head.weight": (TOKENS, WIDTH)}
    return weights(f"{prefix}layers.0.", layer) | weights(prefix, ends) | head


def checkpoint(config: dict[str, object], tensors: Tensors, dtype: str = "BF16") -> Parts:
    return {"config.json": config, "model.safetensors": safetensors_file(tensors, dtype)}


def phi2() -> Parts:
    layer = attention("self_attn", "dense") | PLAIN_MLP | norms("input_layernorm")
    ends = norms("model.final_layernorm") | {"lm_head": (TOKENS, WIDTH)}
    tensors = weights("model.layers.0.", layer, True) | weights("", ends, True)
    tensors["model.embed_tokens.weight"] = (TOKENS, WIDTH)
    return checkpoint(SIZES | {"model_type": "phi", "partial_rotary_factor": 1}, tensors, "F16")


def whisper() -> Parts:
    config = {"model_type": "whisper", "vocab_size": TOKENS, "d_model": WIDTH, "num_mel_bins": 2}
    config |= {"max_source_positions": 2, "max_target_positions": 2}
    tensors = weights("model.encoder.", {"conv1": (WIDTH, 2, 3), "conv2": (WIDTH, WIDTH, 3)}, True)
    tensors["model.decoder.embed_tokens.weight"] = (TOKENS, WIDTH)
    for side, blocks in [("encoder", ["self_attn"]), ("decoder", ["self_attn", "encoder_attn"])]:
        config |= {f"{side}_layers": 1, f"{side}_attention_heads": 2, f"{side}_ffn_dim": INNER}
        layer = {"fc1": (INNER, WIDTH), "fc2": (WIDTH, INNER)} | norms("final_layer_norm")
        for block in blocks:
            layer |= attention(block, "out_proj") | norms(f"{block}_layer_norm")
        tensors |= weights(f"model.{side}.layers.0.", layer, True)
        tensors |= weights(f"model.{side}.", norms("layer_norm"), True)
        tensors[f"model.{side}.embed_positions.weight"] = (2, WIDTH)
    return checkpoint(config, {k: v for k, v in tensors.items() if not k.endswith("k_proj.bias")})


def smolvlm() -> Parts:
    vision = SIZES | {"image_size": 2, "patch_size": 1}
    config = {"model_type": "idefics3", "text_config": SIZES, "vision_config": vision}
    layer = attention("self_attn", "out_proj") | PLAIN_MLP | norms("layer_norm1", "layer_norm2")
    ends = norms("post_layernorm") | {"embeddings.patch_embedding": (WIDTH, 3, 1, 1)}
    tensors = decoder(LLAMA, "model.text_model.") | weights("model.vision_model.", ends, True)
    tensors |= weights("model.vision_model.encoder.layers.0.", layer, True)
    tensors["model.vision_model.embeddings.position_embedding.weight"] = (4, WIDTH)
    tensors["model.connector.modality_projection.proj.weight"] = (WIDTH, 4 * WIDTH)
    return checkpoint(config | {"image_token_id": 1}, tensors)


def checkpoints() -> Iterator[Parts]:
    for index, (family, (kind, layer, own)) in enumerate(FAMILIES.items()):
        config = ON_OUR_KERNELS[family][1] | SIZES | own | {"model_type": kind}
        config["max_position_embeddings"] = 1024 + index  # which picks the weights' form
        yield checkpoint(config, decoder(layer), ["BF16", "F32"][index % 2])
    yield from (phi2(), whisper(), smolvlm())


def peft_folder() -> Parts:
    config = {"peft_type": "LORA", "r": 1, "lora_alpha": 2, "use_rslora": True, "bias": "none"}
    config |= {"rank_pattern": {"up_proj": 2}, "alpha_pattern": {r"layers\.\d+.*": 3.5}}
    modules = {"q_proj.lora_A": (1, WIDTH), "q_proj.lora_B": (WIDTH, 1)}
    tensors = weights("base_model.model.model.layers.0.self_attn.", modules)
    modules = {"up_proj.lora_A": (2, WIDTH), "up_proj.lora_B": (INNER, 2)}
    tensors |= weights("base_model.model.model.layers.0.mlp.", modules)
    return {"adapter_config.json": config, "adapter_model.safetensors": safetensors_file(tensors)}


def onnx_adapter() -> Parts:
    arrays = {"a": np.ones((WIDTH, 1), "f4"), "b": np.ones((1, WIDTH), "f2")}
    adapter = onnxruntime.AdapterFormat()
    adapter.set_parameters(
        {name: onnxruntime.OrtValue.ortvalue_from_numpy(array) for name, array in arrays.items()}
    )
    with tempfile.NamedTemporaryFile() as file:
        adapter.export_adapter(file.name)
        return {"lora.onnx_adapter": Path(file.name).read_bytes()}


def safetensors() -> Iterator[Parts]:
    yield from checkpoints()
    layer = weights("model.layers.0.", LLAMA)
    shards = {
        "a.safetensors": layer,
        "b.safetensors": decoder({}) | weights("model.", norms("norm")),
    }
    places = {tensor: file for file, tensors in shards.items() for tensor in tensors}
    yield {file: safetensors_file(tensors) for file, tensors in shards.items()} | {
        "config.json": SIZES | {"model_type": "llama"},
        "model.safetensors.index.json": {"weight_map": places},
    }
    yield from (peft_folder(), onnx_adapter())

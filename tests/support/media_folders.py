"""Tiny GenAI folders of the four multimodal types. The builder makes their decoders."""

import json
import shutil
from pathlib import Path

import numpy as np
from onnx import TensorProto

from support import media_graphs
from support.families import COMMON, VOCAB_SIZE, family_checkpoint, long_rope
from support.fixtures import cached, genai_folder, with_json
from support.peft_adapters import adaptable_folder, onnx_adapter, peft_adapter
from support.processor_configs import processor_files

TYPES = ["phi3v", "gemma3", "qwen2_5_vl", "phi4mm"]
CONTEXT = 8192

# These take the ids of some of SmolLM2's special tokens. GenAI fixes Phi-4's, which lie far past
# the decoder's vocabulary here.
SPECIAL_TOKENS = {
    "phi3v": {},
    "gemma3": {"<start_of_image>": 3, "<image_soft_token>": 4, "<end_of_image>": 5},
    "qwen2_5_vl": {"<|vision_start|>": 3, "<|image_pad|>": 4, "<|vision_end|>": 5},
    "phi4mm": {"<|endoftext10|>": 200010, "<|endoftext11|>": 200011},
}
# For each input of an embedding graph: its leading dimensions, and the id that stands for it.
PLACEHOLDERS = {
    "phi3v": {"image_features": (["image_tokens"], None)},
    "gemma3": {"image_features": (["images", "image_tokens"], 4)},
    "qwen2_5_vl": {"image_features": (["image_tokens"], 4)},
    "phi4mm": {
        "image_features": (["image_tokens"], 200010),
        "audio_features": (["audio_tokens"], 200011),
    },
}


def tag(model_type, number=1):
    """What stands for an image in a prompt for the processor."""
    own = {
        "gemma3": "<start_of_image>",
        "qwen2_5_vl": "<|vision_start|><|image_pad|><|vision_end|>",
    }
    return own.get(model_type, f"<|image_{number}|>")


def decoder_checkpoint(model_type):
    """Phi-4's is a Llama, whose separate projections `adaptable_folder` needs."""
    family, settings = {
        "phi3v": ("phi35", long_rope(16, original=4096)),
        "gemma3": ("gemma3", {}),
        "qwen2_5_vl": ("qwen25vl", {}),
        "phi4mm": ("llama", {}),
    }[model_type]
    return family_checkpoint(family, max_position_embeddings=CONTEXT, **settings)


def media_adapter(section):
    """The PEFT folder of phi4mm's adapter for "vision" or "speech"."""
    return peft_adapter(decoder_checkpoint("phi4mm"), seed=["vision", "speech"].index(section))


def media_folder(model_type, precision="fp32", as_in_0_4=False) -> Path:
    """In GenAI 0.4's form, phi3v's embedding graph takes only ids. For fp16 the builder has to be
    told CUDA, but the folder names no provider."""
    checkpoint = decoder_checkpoint(model_type)
    if model_type == "phi4mm":
        decoder = adaptable_folder(
            checkpoint, media_adapter("vision"), precision, "exclude_embeds=true"
        )
    else:
        provider = "cuda" if precision == "fp16" else "cpu"
        decoder = genai_folder(checkpoint, precision, "exclude_embeds=true", provider=provider)

    def make(folder):
        shutil.copytree(decoder, folder)
        floats = TensorProto.FLOAT16 if precision == "fp16" else TensorProto.FLOAT
        config = json.loads((folder / "genai_config.json").read_text())
        config["model"] |= _write_graphs(folder, model_type, floats, as_in_0_4)
        config["model"] |= {"type": model_type}
        config["model"]["decoder"]["session_options"]["provider_options"] = []
        if model_type == "qwen2_5_vl":
            config["model"] |= {"vision_start_token_id": 3, "image_token_id": 4}
            config["model"] |= {"video_token_id": 6}
        for name, contents in {"genai_config.json": config, **processor_files(model_type)}.items():
            (folder / name).write_text(json.dumps(contents, indent=1))
        _add_tokens(folder, SPECIAL_TOKENS[model_type])

    sources = [Path(file).read_text() for file in (__file__, media_graphs.__file__)]
    return cached(model_type, [decoder.name, as_in_0_4, processor_files(model_type), sources], make)


def without_adapters(model_type) -> Path:
    """GenAI 0.18 applies no adapter to a multimodal decoder, so only this form can be compared."""
    source = media_folder(model_type)
    config = json.loads((source / "genai_config.json").read_text())
    for section in ("vision", "speech"):
        config["model"].get(section, {}).pop("adapter_filename", None)
    return cached(
        "plain", source.name, lambda to: with_json(source, to, "genai_config.json", config)
    )


def _write_graphs(folder, model_type, floats, as_in_0_4):
    """Gives their sections of the config."""
    sections = {}

    def write(section, output, build, *arguments):
        graph = media_graphs.Graph(COMMON["hidden_size"], floats)
        value, shape = build(graph, *arguments)
        if as_in_0_4 and section == "vision":
            value, shape = graph.Unsqueeze(value, np.array([0])), [1, *shape]
        graph.save(folder / f"{section}.onnx", output, value, shape)
        names = [port.name for port in graph.inputs]
        inputs = {"attention_mask" if "mask" in name else name: name for name in names}
        sections[section] = {
            "filename": f"{section}.onnx",
            "inputs": inputs,
            "outputs": {output: output},
        }

    features = "visual_features" if as_in_0_4 else "image_features"
    write("vision", features, getattr(media_graphs, f"{model_type}_vision"))
    placeholders = {} if as_in_0_4 else PLACEHOLDERS[model_type]
    write("embedding", "inputs_embeds", media_graphs.embedding, VOCAB_SIZE, placeholders)
    if model_type == "phi4mm":
        write("speech", "audio_features", media_graphs.phi4mm_speech)
        for section in ("vision", "speech"):
            name = sections[section]["adapter_filename"] = f"{section}.onnx_adapter"
            shutil.copyfile(onnx_adapter(media_adapter(section)), folder / name)
    return sections


def _add_tokens(folder, tokens):
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocab, added = tokenizer["model"]["vocab"], tokenizer["added_tokens"]
    replaced = set(tokens.values())
    others = {text: number for text, number in vocab.items() if number not in replaced}
    tokenizer["model"]["vocab"] = others | tokens
    kept = [token for token in added if token["id"] not in replaced]
    new = [added[0] | {"id": number, "content": text} for text, number in tokens.items()]
    tokenizer["added_tokens"] = sorted(kept + new, key=lambda token: token["id"])
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    settings = json.loads((folder / "tokenizer_config.json").read_text())
    for key in ("added_tokens_decoder", "additional_special_tokens", "extra_special_tokens"):
        settings.pop(key, None)
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))

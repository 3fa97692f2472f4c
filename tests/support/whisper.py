"""Whisper models, and ways to drive one through `og`: ours, or GenAI's by `on_genai`."""

import functools
import json
from pathlib import Path

import numpy as np
import onnxruntime_genai as og

from support.decoding import open_model, start
from support.families import write_tokenizer
from support.fixtures import cached, hub_checkpoint
from support.workshop import in_workshop

# <|startoftranscript|><|en|><|transcribe|><|notimestamps|>
ENGLISH = [50258, 50259, 50359, 50363]


def trained_whisper() -> Path:
    return hub_checkpoint("openai/whisper-tiny")


def random_whisper(dtype="float32", **overrides) -> Path:
    """A seeded checkpoint. `overrides` go to its WhisperConfig; the builder needs 30 seconds."""
    settings = {
        "vocab_size": 300,
        "d_model": 32,
        "num_mel_bins": 80,
        "encoder_layers": 2,
        "decoder_layers": 2,
        "encoder_attention_heads": 2,
        "decoder_attention_heads": 2,
        "encoder_ffn_dim": 64,
        "decoder_ffn_dim": 64,
        "bos_token_id": 2,
        "eos_token_id": 2,
        "pad_token_id": 2,
        "decoder_start_token_id": 1,
        "begin_suppress_tokens": None,
        **overrides,
    }

    def make(folder: Path) -> None:
        in_workshop("makers.random_whisper", folder, settings, dtype)
        write_tokenizer(folder, settings["vocab_size"])

    return cached("whisper", [settings, dtype], make)


def random_features(checkpoint, clips=1, seed=0):
    """Each clip has a spectrum of its own, so that clips do not all average to the same."""
    config = json.loads((checkpoint / "config.json").read_text())
    shape = clips, config["num_mel_bins"], 2 * config["max_source_positions"]
    random = np.random.default_rng(seed)
    return (random.normal(size=shape) + random.normal(size=(*shape[:2], 1))).astype(np.float32) / 2


def tensors_of(features, prompts):
    tensors = og.NamedTensors()
    # GenAI may empty the features.
    tensors["audio_features"] = np.array(features)
    tensors["input_ids"] = np.array(prompts, np.int32)
    return tensors


def listening(model, features, prompts, **search):
    generator = start(model, batch_size=len(prompts), **search)
    generator.set_inputs(tensors_of(features, prompts))
    return generator


def finish(generator, sequences=1):
    while not generator.is_done():
        generator.generate_next_token()
    return [generator.get_sequence(row).tolist() for row in range(sequences)]


def logits_along(model, features, tokens, prompt_length=1):
    """The logits after the prompt, and after each later token, for one clip."""
    generator = listening(model, features, [tokens[:prompt_length]])
    rows = [generator.get_logits().ravel()]
    for token in tokens[prompt_length:]:
        generator.append_tokens(np.array([token], np.int32))
        rows.append(generator.get_logits().ravel())
    return np.array(rows)


def first_logits(folder, features, prompt):
    model = open_model(folder, {"intra_op_num_threads": 1})
    return listening(model, features, [prompt]).get_logits().ravel()


@functools.lru_cache(maxsize=1)
def _model_of(folder):
    return open_model(folder, {"intra_op_num_threads": 1})


def sequences_of(model, features, prompts, **search):
    """`model` may be a folder, which can be sent to GenAI."""
    model = _model_of(model) if isinstance(model, Path) else model
    count = len(prompts) * search.get("num_return_sequences", 1)
    return finish(listening(model, features, prompts, **search), count)

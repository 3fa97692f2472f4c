"""Recordings to transcribe, and a Whisper checkpoint that says what a test needs."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from support.speech import Samples, speech_file

RATE = 16000
TALK = """Good morning, and welcome to the weekly report. The weather in the north was cold and wet.
Many people stayed at home and read books. On Tuesday the train to the city was one hour late.
The driver said that there was snow on the line. In the afternoon the children went to the park.
They played football until it was dark. A new library will open in the center of town next month.
It has more than twenty thousand books. The price of bread and milk has gone up again.
Farmers say that the summer was too dry. Our football team won the game on Saturday.
Thousands of people came to watch. Tomorrow will be warm and sunny, with a light wind from the west.
That is the end of the news. Thank you for listening, and have a good day.""".replace("\n", " ")
GERMAN = "Guten Morgen. Das Wetter ist heute sehr schön, und wir gehen mit den Kindern in den Park."


def talk() -> Path:
    """A minute of English."""
    return speech_file(TALK)


def noise(seconds: float, loudness: float = 0.01) -> Samples:
    return np.random.default_rng(0).standard_normal(int(seconds * RATE), np.float32) * loudness


def saved(file: Path, *parts: Samples) -> Path:
    soundfile.write(file, np.concatenate(parts), RATE)
    return file


def scripted_whisper(folder: Path, script: Sequence[str | float], language: str = "de") -> Path:
    """It gives every window the texts and times of `script`, a token each, and then ends.

    Each token depends on its position alone, so earlier text spoils it. It knows "en" and "de",
    and hears `language`. With "" it is an English model.
    """
    width, context = 64, 448
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({byte: index for index, byte in enumerate(alphabet)}, []))
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer, tokenizer.decoder = splitter, decoders.ByteLevel()
    spellings = {s: splitter.pre_tokenize_str(s)[0][0] for s in script if isinstance(s, str)}
    tokenizer.add_tokens(list(spellings.values()))
    special = (
        "endoftext startoftranscript en de translate transcribe startofprev nospeech notimestamps"
    )
    tokenizer.add_special_tokens([f"<|{name}|>" for name in special.split()])
    ids = tokenizer.get_vocab()
    end, first_timestamp = ids["<|endoftext|>"], len(ids)

    said = [ids[f"<|{language}|>"], ids["<|transcribe|>"]] if language else []
    said += [
        ids[spellings[s]] if isinstance(s, str) else first_timestamp + round(s * 50) for s in script
    ]
    distinct, dimensions = np.unique([*said, *[end] * context][:context], return_inverse=True)
    one_hot = np.eye(width, dtype=np.float32)
    embedding = np.zeros((first_timestamp + 1501, width), np.float32)
    embedding[distinct] = 4 * one_hot[: len(distinct)]

    weights = {
        "decoder.embed_tokens.weight": embedding,
        "decoder.embed_positions.weight": 1000 * one_hot[dimensions],
        "encoder.embed_positions.weight": np.zeros((1500, width), np.float32),
    }

    def add(name: str, weight: Samples) -> None:
        weights[f"{name}.weight"] = weight
        if not name.endswith("k_proj"):
            weights[f"{name}.bias"] = np.zeros(width, np.float32)

    add("encoder.conv1", np.zeros((width, 80, 3), np.float32))
    add("encoder.conv2", np.zeros((width, width, 3), np.float32))
    config = {"model_type": "whisper", "d_model": width, "vocab_size": len(embedding)}
    for side, attentions in ("encoder", ["self_attn"]), ("decoder", ["self_attn", "encoder_attn"]):
        for name in ["fc1", "fc2", *(f"{a}.{p}_proj" for a in attentions for p in [*"qkv", "out"])]:
            add(f"{side}.layers.0.{name}", np.zeros_like(one_hot))
        for name in ["", *(f"layers.0.{part}_" for part in [*attentions, "final"])]:
            add(f"{side}.{name}layer_norm", np.ones(width, np.float32))
        config |= {f"{side}_layers": 1, f"{side}_attention_heads": 1, f"{side}_ffn_dim": width}
    config |= {"num_mel_bins": 80, "max_source_positions": 1500, "max_target_positions": context}
    config |= dict.fromkeys(["bos_token_id", "eos_token_id", "pad_token_id"], end)

    folder.mkdir(exist_ok=True)
    save_file({f"model.{name}": w for name, w in weights.items()}, folder / "model.safetensors")
    tokenizer.save(str(folder / "tokenizer.json"))
    for name, contents in {
        "config": config,
        "generation_config": {"suppress_tokens": [], "is_multilingual": bool(language)},
        "preprocessor_config": {"feature_size": 80, "chunk_length": 30},
    }.items():
        (folder / f"{name}.json").write_text(json.dumps(contents))
    return folder

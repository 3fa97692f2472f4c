"""The model and the conversations of the saved files that the tests keep."""

import hashlib
import json

import numpy as np
from safetensors.numpy import load_file, save_file

import tokenmill
from support.saving import SAMPLED, Case, generate
from support.scripted_model import WIDTH, scripted_model


def pinned_model(folder):
    """No library's random numbers go into its weights."""
    width = 32
    scripted_model(folder, [])
    weights = {}
    for name, scripted in load_file(folder / "model.safetensors").items():
        shape = [width] * scripted.ndim
        shape[0] = WIDTH if "embed" in name or "head" in name else width
        noise = np.frombuffer(hashlib.shake_128(name.encode()).digest(np.prod(shape)), np.int8)
        weights[name] = noise.reshape(shape).astype(np.float32) / 256
    weights["lm_head.weight"][94:] = 0  # so that replies are ASCII
    save_file(weights, folder / "model.safetensors")
    config = json.loads((folder / "config.json").read_text())
    config |= {"hidden_size": width, "intermediate_size": width, "num_attention_heads": 1}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def pinned_chat(model):
    chat = tokenmill.Chat(model, system="Hi", max_new_tokens=5)
    chat.send("Olá").read()
    return chat


def pinned_case(folder):
    def begin(generator, *_):
        generator.append_tokens(range(20))
        generate(generator, 5)

    return Case(begin, lambda: folder, SAMPLED, {"weights": "original"})

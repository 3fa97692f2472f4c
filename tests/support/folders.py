"""GenAI folders of the tiny families, from both builders, and their comparison with GenAI."""

import json

import numpy as np
import onnxruntime_genai as og

from support.decoding import logits_after_each
from support.families import SHORT_CONTEXT, TOKENS, family_checkpoint
from support.fixtures import genai_folder
from support.genai import on_genai
from support.old_builder import old_genai_folder

# The families that the old builder knows, with the contexts by which it tells Phi-3's apart.
OLD_FAMILIES = {
    **{name: {} for name in ["llama", "llama32", "mistral", "phi2", "qwen2", "gemma", "gemma2"]},
    "phi3": {"max_position_embeddings": 4096, "original_max_position_embeddings": 4096},
    "phi35": {"max_position_embeddings": 131072},
}


def appends(prompt, end):
    return [TOKENS[:prompt], *([token] for token in TOKENS[prompt:end])]


# Both pass the window. One ends at LongRoPE's limit and one starts past it, since GenAI is wrong
# when a sequence crosses it.
RUNS = [appends(13, SHORT_CONTEXT), appends(SHORT_CONTEXT + 1, SHORT_CONTEXT + 8)]


def family_folder(name, precision="fp32", *options, provider="cpu"):
    """A name such as "old phi2" asks for the old builder."""
    family = name.removeprefix("old ")
    if family == name:
        return genai_folder(family_checkpoint(name), precision, *options, provider=provider)
    assert not options
    return old_genai_folder(family_checkpoint(family, **OLD_FAMILIES[family]), precision, provider)


def logits_of_runs(folder, runs=RUNS, load=None):
    return np.concatenate([logits_after_each(folder, run, load) for run in runs])


def load_on_the_cpu(config):
    config.clear_providers()
    return og.Model(config)


def load_without_fusing(config):
    """ONNX Runtime would round the activations of products with DequantizeLinear to int8."""
    options = {"session_options": {"session.disable_quant_qdq": "1"}}
    config.overlay(json.dumps({"model": {"decoder": options}}))
    return og.Model(config)


def errors(logits, expected):
    """The relative RMS error of each row."""
    return np.linalg.norm(logits - expected, axis=1) / np.linalg.norm(expected, axis=1)


def error_against_genai(folder, runs=RUNS):
    return errors(logits_of_runs(folder, runs), on_genai(logits_of_runs, folder, runs)).max()

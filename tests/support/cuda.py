"""Runs a model on the CUDA backend, and judges its logits by the precision."""

import json

import numpy as np
import onnxruntime_genai as og
import pytest

from support.cuda_models import TEXT
from support.scoring import new_generator, relative_error

# A token meets some 16 rounded tensors in a row. Their errors are independent, so they come to 4
# times the largest of one rounding, and a softmax or a norm may double that.
BF16 = 8 * 2**-8
FP16 = 8 * 2**-11
EOS = 2  # which also pads


def on_a_card_but(in_ci, values):
    """Parameters, of which only those in `in_ci` also run on the slow emulated plug-in."""
    assert all(value in values for value in in_ci)
    return [
        pytest.param(value, marks=[] if value in in_ci else pytest.mark.card, id=str(value))
        for value in values
    ]


def configured(folder, weights, settings, library=og):
    settings = {"prefix_cache_tokens": "0", **settings} | ({"weights": weights} if weights else {})
    options = {f"tokenmill.{name}": value for name, value in settings.items()}
    options["intra_op_num_threads"] = 2
    config = library.Config(str(folder))
    config.clear_providers()
    config.overlay(json.dumps({"model": {"decoder": {"session_options": options}}}))
    return config


def on_gpu(folder, weights="original", *, graphs=True, library=og, **settings):
    """`weights` is None for a GenAI folder."""
    config = configured(folder, weights, {"backend": "cuda", **settings}, library)
    config.set_provider_option("cuda", "enable_cuda_graph", str(int(graphs)))
    model = library.Model(config)
    assert model.device_type == "CUDA"
    return model


def on_cpu(folder, weights="original"):
    """The same weights, with all arithmetic in fp32."""
    settings = {"backend": "cpu", "kv": "fp32", "activations": "fp32"}
    return og.Model(configured(folder, weights, settings))


def tolerance_of(weights):
    """For a bf16 checkpoint."""
    return BF16 if weights == "original" else FP16


def prefill_and_decode(model, tokens, prompt, adapter=None):
    """A row of logits for each token: those of the prompt from one run, and then a step each."""
    generator = new_generator(model, max_length=len(tokens) + 1)
    if adapter:
        adapters = og.Adapters(model)
        adapters.load(str(adapter), "lora")
        generator.set_active_adapter(adapters, "lora")
    generator.append_tokens(tokens[:prompt])
    rows = list(generator.get_output("logits")[0])
    for token in tokens[prompt:]:
        generator.append_tokens([token])
        rows.append(generator.get_logits().ravel())
    return np.array(rows, np.float32)


def text_logits(model, adapter=None):
    """A row for each token of TEXT. The first run is short enough for the kernels of decoding, and
    leaves its page and LongRoPE's original context. The second takes those of prefill."""
    short = prefill_and_decode(model, TEXT[:34], 31, adapter)
    return np.concatenate([short, prefill_and_decode(model, TEXT, 95, adapter)[len(short) :]])


def assert_near(logits, expected, tolerance):
    errors = np.atleast_1d(relative_error(logits, expected))
    wrong = np.flatnonzero(~(errors < tolerance))
    assert wrong.size == 0, (
        f"error {errors.max():.2g} over {tolerance:.2g}, in {wrong.size} of {errors.size} rows: "
        f"{wrong[:12].tolist()}"
    )


def assert_greedy(text, prompt, exact_model, tolerance):
    """Each token after the prompt is the best but EOS, or so near that rounding may decide."""
    logits = prefill_and_decode(exact_model, text[:-1], prompt)[prompt - 1 :]
    regret = (
        np.delete(logits, EOS, axis=1).max(axis=1) - logits[np.arange(len(logits)), text[prompt:]]
    )
    assert (regret / logits.std(axis=1)).max() < 4 * tolerance

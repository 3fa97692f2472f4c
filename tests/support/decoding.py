"""Runs a model folder on whichever library `onnxruntime_genai` has in this process."""

import json

import numpy as np


def logits_after_each(folder, appends, load=None):
    """The last position's logits after each of the token lists, with keys and values in fp32.

    `load` makes the model from its config, in place of `og.Model`.
    """
    import onnxruntime_genai as og

    config = og.Config(str(folder))
    options = {"session_options": {"tokenmill.kv": "fp32", "intra_op_num_threads": 1}}
    config.overlay(json.dumps({"model": {"decoder": options}}))
    model = (load or og.Model)(config)
    generator = og.Generator(model, og.GeneratorParams(model))
    rows = []
    for tokens in appends:
        generator.append_tokens(np.array(tokens, np.int32))
        rows.append(np.array(generator.get_logits()).ravel())
    return np.stack(rows)

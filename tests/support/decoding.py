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


def open_model(folder, session_options=None):
    import onnxruntime_genai as og

    config = og.Config(str(folder))
    config.overlay(json.dumps({"model": {"decoder": {"session_options": session_options or {}}}}))
    return og.Model(config)


def start(model, inputs=None, **search):
    """A generator with those extra inputs and search options."""
    import onnxruntime_genai as og

    params = og.GeneratorParams(model)
    params.set_search_options(**search)
    generator = og.Generator(model, params)
    for name, array in (inputs or {}).items():
        generator.set_model_input(name, array)
    return generator


def fresh_outputs(folder, sequences, name=None, inputs=None):
    """Each sequence's last logits, or the output of that name, from one run of a new generator."""
    model = open_model(folder)
    outputs = []
    for tokens in sequences:
        generator = start(model, inputs)
        generator.append_tokens(np.array(tokens, np.int32))
        outputs.append(np.array(generator.get_output(name) if name else generator.get_logits()))
    return outputs


def continuations(folder, prompts, count, session_options=None, pad=0, **search):
    """The sequences after `count` picks. The prompts are a batch, padded with `pad`."""
    width = max(map(len, prompts))
    model = open_model(folder, session_options)
    generator = start(model, batch_size=len(prompts), max_length=width + count, **search)
    padded = [prompt + [pad] * (width - len(prompt)) for prompt in prompts]
    generator.append_tokens(np.array(padded, np.int32))
    while not generator.is_done():
        generator.generate_next_token()
    returned = len(prompts) * search.get("num_return_sequences", 1)
    return [generator.get_sequence(row)[width:].tolist() for row in range(returned)]


def logits_with_adapters(folder, appends, files, session_options=None):
    """The last position's logits after each append. `files[n]` become active before the nth."""
    import onnxruntime_genai as og

    model = open_model(folder, session_options)
    adapters, generator = og.Adapters(model), start(model)
    rows = []
    for turn, tokens in enumerate(appends):
        for file in map(str, files.get(turn, [])):
            adapters.load(file, file)
            generator.set_active_adapter(adapters, file)
        generator.append_tokens(np.array(tokens, np.int32))
        rows.append(np.array(generator.get_logits()).ravel())
    return np.stack(rows)

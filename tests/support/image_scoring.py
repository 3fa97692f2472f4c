"""Drives a model that takes images through our Python package."""

import json

import numpy as np

import tokenmill
from support.images import encoded


def open_model(folder, weights="original", threads=0):
    session = {"tokenmill.weights": weights, "intra_op_num_threads": threads}
    config = tokenmill.Config(folder)
    config.overlay(json.dumps({"model": {"decoder": {"session_options": session}}}))
    return tokenmill.Model(config)


def start(model, rows=1):
    params = tokenmill.GeneratorParams(model)
    params.set_search_options(max_length=512, batch_size=rows)
    return tokenmill.Generator(model, params)


def processed(model, prompt, images):
    files = tokenmill.Images.open_bytes(*map(encoded, images)) if images else None
    return tokenmill.MultiModalProcessor(model)(prompt, images=files)


def logits_along(model, answer, images):
    """Before each token of transformers' answer."""
    generator = start(model)
    generator.set_inputs(processed(model, answer["prompt"], images))
    rows = []
    for token in answer["tokens"]:
        rows.append(generator.get_logits().ravel())
        generator.append_tokens([token])
    return np.array(rows)

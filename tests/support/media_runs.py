"""Runs the multimodal folders through `og`: ours when called directly, and GenAI by `on_genai`."""

import numpy as np
import onnxruntime_genai as og

from support.decoding import start
from support.images import encoded, scene
from support.media_folders import tag
from support.speech import speech_file

# No text ends early.
SEARCH = {"max_length": 6000, "min_length": 6000}


def processed(model, text, sizes=(), sounds=(), seed=0):
    """The tensors for a text in which each `{}` is an image of the next size, or then a sound."""
    tags = [tag(model.type, number + 1) for number in range(len(sizes))]
    tags += [f"<|audio_{number + 1}|>" for number in range(len(sounds))]
    media = {}
    if sizes:
        pictures = [encoded(scene(size, seed + index)) for index, size in enumerate(sizes)]
        media["images"] = og.Images.open_bytes(*pictures)
    if sounds:
        media["audios"] = og.Audios.open(*[str(speech_file(words)) for words in sounds])
    return arrays_of(model.create_multimodal_processor()(text.format(*tags), **media))


def arrays_of(tensors):
    arrays = {name: tensors[name].as_numpy() for name in tensors.keys()}  # noqa: SIM118
    # GenAI's module gives NumPy's longlong, and takes only the int64 of the same size.
    return {name: array.astype(array.dtype.name) for name, array in arrays.items()}


def set_inputs(generator, arrays):
    tensors = og.NamedTensors()
    for name, array in arrays.items():
        tensors[name] = array
    generator.set_inputs(tensors)
    return generator


def logits_of(generator):
    return np.array(generator.get_logits())[:, 0]


def greedy(generator, count):
    """The logits from which each token was picked, and the tokens."""
    logits, tokens = [], []
    for _ in range(count):
        logits.append(logits_of(generator)[0])
        generator.generate_next_token()
        tokens.append(int(generator.get_next_tokens()[0]))
    return np.array(logits), tokens


def answer(model, prompt, count=12, adapter=None):
    """`prompt` has the arguments of `processed`. `adapter` is a file to activate first."""
    generator = start(model, **SEARCH)
    if adapter:
        adapters = og.Adapters(model)
        adapters.load(str(adapter), "own")
        generator.set_active_adapter(adapters, "own")
    return greedy(set_inputs(generator, processed(model, *prompt)), count)


def tensors_of_first_run(model, arrays, inputs, outputs):
    generator = set_inputs(start(model, **SEARCH), arrays)
    return [*map(generator.get_input, inputs), *map(generator.get_output, outputs)]

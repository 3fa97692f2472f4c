"""A multimodal folder's decoder runs on CUDA, with its embeddings and grid positions."""

import numpy as np

from support.cuda import FP16, assert_near, on_cpu, on_gpu
from support.decoding import start
from support.media_folders import media_folder
from support.media_runs import logits_of, processed, set_inputs


def logits_around_an_image(model):
    generator = set_inputs(start(model), processed(model, "it is {} of", [(160, 90)]))
    rows = list(generator.get_output("logits")[0])
    for token in (40, 41):
        generator.append_tokens([token])
        rows.extend(logits_of(generator))
    return np.array(rows)


def test_an_image_and_the_steps_after_it_give_the_cpus_logits():
    folder = media_folder("qwen2_5_vl")
    expected = logits_around_an_image(on_cpu(folder, None))
    assert_near(logits_around_an_image(on_gpu(folder, None)), expected, FP16)

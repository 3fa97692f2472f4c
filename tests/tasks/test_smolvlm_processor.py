"""SmolVLM's processor, against that of transformers on Pillow."""

import io
import json
import re

import numpy as np
import pytest
import transformers
from PIL import Image

from support.fixtures import with_json
from support.processing import assert_same_tensors, png, processed, processor_of
from support.smolvlm import PREPROCESSOR, real_checkpoint, tiny_checkpoint


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(tiny_checkpoint())


@pytest.fixture(scope="module")
def assert_like_transformers(tokenizer):
    def check(folder, prompt, images):
        oracle = transformers.Idefics3Processor(
            transformers.Idefics3ImageProcessorPil.from_pretrained(folder),
            tokenizer,
            json.loads((folder / "processor_config.json").read_text())["image_seq_len"],
        )
        pictures = [Image.open(io.BytesIO(image)) for image in images]
        expected = oracle(text=prompt, images=pictures or None, return_tensors="np")
        del expected["attention_mask"]
        expected["input_ids"] = expected["input_ids"].astype(np.int32)
        assert_same_tensors(processed(folder, prompt, images), expected)

    return check


def published():
    return json.loads((real_checkpoint() / PREPROCESSOR).read_text())


def edited(destination, changes):
    settings = json.loads((tiny_checkpoint() / PREPROCESSOR).read_text())
    return with_json(tiny_checkpoint(), destination, PREPROCESSOR, settings | changes)


def test_the_published_settings(assert_like_transformers, tmp_path):
    prompt = "<|im_start|>User:<image>What is this?<end_of_utterance>\nAssistant:"
    assert_like_transformers(edited(tmp_path, published()), prompt, [png(640, 300)])


@pytest.mark.parametrize("family", ["Idefics3", "SmolVLM"])
def test_several_images_and_none(assert_like_transformers, family):
    folder = tiny_checkpoint(family)
    images = [png(200, 130), png(31, 90), png(50, 50)]
    assert_like_transformers(folder, "A\n<image><image> and\n\n<image>\n", images)
    assert_like_transformers(folder, "Only text.", [])


def test_images_of_many_shapes(assert_like_transformers, tmp_path):
    folder = edited(tmp_path, {"size": {"longest_edge": 330}})  # past the 6 x 6 tiles with tokens
    sizes = np.random.default_rng(0).integers(20, 400, (30, 2)).tolist()
    assert_like_transformers(folder, "<image>" * len(sizes), [png(*size) for size in sizes])


@pytest.mark.parametrize(
    "changes",
    [
        {"do_image_splitting": False},
        {"do_resize": False, "resample": 3},
        {"size": {"width": 100, "height": 40}, "resample": 2},
        {"size": {"longest_edge": 40}, "resample": 0},
        {"do_normalize": False, "rescale_factor": 0.01, "do_pad": False},
        {"do_rescale": False, "image_mean": [10, 20, 30], "image_std": 7},
    ],
    ids=str,
)
def test_the_settings_of_the_checkpoint_are_obeyed(assert_like_transformers, changes, tmp_path):
    assert_like_transformers(
        edited(tmp_path, changes), "<image><image>", [png(150, 97), png(9, 30)]
    )


def test_settings_as_transformers_5_saves_them(assert_like_transformers, tmp_path):
    nested = {"image_seq_len": 3, "image_processor": published() | {"size": {"longest_edge": 99}}}
    folder = with_json(tiny_checkpoint(), tmp_path, "processor_config.json", nested)
    (folder / PREPROCESSOR).unlink()
    assert_like_transformers(folder, "<image>", [png(70, 50)])


def test_a_sliver_fills_a_row_of_tiles():
    pixels = processed(tiny_checkpoint(), "<image>", [png(5000, 1)])["pixel_values"]
    assert pixels.shape == (1, 3, 3, 48, 48)


def test_tags_and_images_must_be_as_many():
    with pytest.raises(RuntimeError, match=r"2 image tags for 1 image file;.* <image>"):
        processed(tiny_checkpoint(), "<image><image>", [png(8, 8)])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"resample": 5}, "resample is 5, and should be 0 to 3"),
        ({"size": {"shortest_edge": 50}}, "size.shortest_edge is an unknown"),
        ({"max_image_size": {"longest_edge": 10**6}}, "should be at most 4096"),
    ],
)
def test_a_config_that_is_not_implemented_is_refused(changes, message, tmp_path):
    with pytest.raises(RuntimeError, match=re.escape(message)):
        processor_of(edited(tmp_path, changes))

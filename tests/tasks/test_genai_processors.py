"""The processors of GenAI's four multimodal types, against GenAI's."""

import json
import re

import numpy as np
import pytest

from support.fixtures import with_json
from support.genai import on_genai
from support.media_folders import TYPES, media_folder, tag
from support.processing import assert_same_tensors, noise, png, processed, processor_of, wav
from support.processor_configs import IMAGE_FILE, SOUND_FILE, processor_files, step

# A few roundings of values up to 2.7, whose sums we take in another order.
PIXELS = 2e-6
# Both transforms are in fp32, and the logarithm magnifies their errors in the weakest bands.
SOUND = 2e-3
QWEN = "qwen2_5_vl"


def assert_like_genai(folder, prompt, images=(), sounds=(), tolerance=PIXELS):
    expected = on_genai(processed, folder, prompt, images, sounds)
    assert_same_tensors(processed(folder, prompt, images, sounds), expected, tolerance)


def edited(model_type, destination, changes, file=IMAGE_FILE):
    """`changes` has attributes for each type of step, or a whole step, or None to remove it."""
    config = processor_files(model_type)[file]
    (section,) = config.values()
    key = "transforms" if file == IMAGE_FILE else "sequence"
    steps = {each["operation"]["type"]: each for each in section[key]}
    for kind, change in changes.items():
        if change is None or "operation" in change:
            steps[kind] = change
        else:
            operation = steps[kind]["operation"]
            operation["attrs"] = operation.get("attrs", {}) | change
    section[key] = [each for each in steps.values() if each]
    return with_json(media_folder(model_type), destination, file, config)


@pytest.mark.parametrize("model_type", TYPES)
def test_a_prompt_with_two_images_and_one_with_none(model_type):
    folder = media_folder(model_type)
    prompt = f"Compare\n{tag(model_type, 1)} with {tag(model_type, 2)}\n, s'il vous plaît."
    assert_like_genai(folder, prompt, [png(301, 200), png(130, 517)])
    assert_like_genai(folder, "Only text.")


@pytest.mark.parametrize(
    ("model_type", "size"),
    [
        ("phi3v", (64, 64)),
        ("phi3v", (1000, 37)),
        (QWEN, (5, 4)),  # under the least area
        (QWEN, (70, 126)),  # halfway between steps
        (QWEN, (1000, 13)),
        ("phi4mm", (448, 448)),
        ("phi4mm", (1000, 20)),
        ("phi4mm", (160, 90)),  # a whole number of pixels, but not in every arithmetic
    ],
)
def test_an_image_of_an_awkward_size(model_type, size):
    assert_like_genai(media_folder(model_type), tag(model_type), [png(*size)])


SMALL = {"width": 60, "height": 44}


@pytest.mark.parametrize(
    ("model_type", "changes"),
    [
        ("gemma3", {"Resize": SMALL | {"interpolation": "LINEAR", "keep_aspect_ratio": 1}}),
        ("gemma3", {"Resize": SMALL | {"interpolation": "LANCZOS"}, "Normalize": None}),
        ("gemma3", {"Resize": step("Resize"), "Normalize": step("Normalize")}),
        (QWEN, {"Resize": {"max_pixels": 50_000}, "Rescale": {"rescale_factor": 0.002}}),
        (QWEN, {"Resize": {"smart_resize": 0, "width": 84, "height": 56}, "ConvertRGB": None}),
        (QWEN, {"Resize": {"patch_size": 16}, "PatchImage": {"patch_size": 16}}),
        (QWEN, {"DecodeImage": {"color_space": "BGR"}, "PatchImage": {"temporal_patch_size": 1}}),
        ("phi3v", {"ConvertRGB": None}),
        ("phi4mm", {"Phi4VisionDynamicPreprocess": {"dynamic_hd": 3}}),
        ("phi4mm", {"Phi4VisionProcessor": {"interpolation": "LINEAR"}}),
    ],
)
def test_the_settings_of_the_folder_are_obeyed(model_type, changes, tmp_path):
    assert_like_genai(edited(model_type, tmp_path, changes), tag(model_type), [png(500, 470)])


@pytest.mark.parametrize(
    ("model_type", "prompt", "count"),
    [
        ("phi3v", "<|image_2|> <|image_x|><|image_01|> and <|image_2|><|image_", 2),
        ("phi4mm", "<|image_7|><|image_|> <|endoftext10|>", 2),
        (QWEN, "<|vision_start|>gone<|vision_end|> <|vision_start|>kept", 2),
        (QWEN, "", 2),
        ("gemma3", "", 2),
    ],
)
def test_unusual_tags(model_type, prompt, count):
    assert_like_genai(media_folder(model_type), prompt, [png(40, 30), png(30, 90)][:count])


def test_images_and_sounds_in_one_prompt():
    sounds = [wav(noise(20_000)), wav(noise(4321), 8000), wav(noise(400))]
    prompt = "<|audio_1|><|image_1|> Who says <|audio_2|><|audio_3|>?"
    assert_like_genai(media_folder("phi4mm"), prompt, [png(90, 60)], sounds, SOUND)


def test_a_long_sound_is_cut_where_genai_cuts_it(tmp_path):
    changes = {"Phi4AudioEmbed": {"audio_compression_rate": 5}}
    folder = edited("phi4mm", tmp_path, changes, SOUND_FILE)
    assert_like_genai(folder, "<|audio_1|>", sounds=[wav(noise(490_000))], tolerance=SOUND)


@pytest.mark.parametrize(("rate", "bands"), [(4000, 62), (11025, 62), (44100, 80)])
def test_a_rate_under_16_khz_fills_the_lower_bands(rate, bands):
    tensors = processed(media_folder("phi4mm"), "<|audio_1|>", sounds=[wav(noise(rate), rate)])
    assert tensors["audio_embeds"].shape == (1, 98, 80)
    assert np.count_nonzero(tensors["audio_embeds"][0].max(0)) == bands


def test_a_sound_shorter_than_a_frame_is_padded_with_silence():
    short, padded = (
        processed(media_folder("phi4mm"), "<|audio_1|>", sounds=[wav(np.pad(noise(100), (0, n)))])
        for n in (0, 300)
    )
    assert_same_tensors(short, padded)


def test_floats_take_the_type_of_the_graph():
    folder = media_folder("gemma3", "fp16")
    assert_like_genai(folder, tag("gemma3"), [png(40, 30)], tolerance=2**-11)
    assert processed(folder, tag("gemma3"), [png(40, 30)])["pixel_values"].dtype == np.float16


@pytest.mark.parametrize(
    ("model_type", "size"), [("phi3v", (1, 9000)), ("phi4mm", (20_000, 1)), ("gemma3", (1, 1))]
)
def test_an_image_one_pixel_across_gives_whole_tensors(model_type, size, tmp_path):
    few = {"Phi4VisionDynamicPreprocess": {"dynamic_hd": 2}} if model_type == "phi4mm" else {}
    tensors = processed(edited(model_type, tmp_path, few), tag(model_type), [png(*size)])
    assert np.isfinite(tensors["pixel_values"]).all()
    assert tensors["input_ids"].size >= tensors["num_image_tokens"].item() > 0


@pytest.mark.parametrize("model_type", TYPES)
def test_tags_and_images_must_be_as_many(model_type):
    folder, image = media_folder(model_type), png(8, 8)
    with pytest.raises(RuntimeError, match="has 1 image tag for 2 image files") as error:
        processed(folder, tag(model_type), [image, image])
    assert tag(model_type) in str(error.value)
    with pytest.raises(RuntimeError, match="has 1 image tag for 0 image files"):
        processed(folder, tag(model_type))


@pytest.mark.parametrize(
    ("model_type", "prompt", "images", "sounds", "message"),
    [
        ("phi3v", "<|image_2|>", 1, 0, "the tag <|image_2|>, but its images are numbered from 1"),
        ("phi3v", f"<|image_{10**30}|>", 1, 0, "numbered from 1 to 1"),
        ("phi3v", "<|image_1|>" * 10_000, 1, 0, "would have over 16777216 tokens"),
        ("phi3v", "Listen", 0, 1, 'of type "phi3v", takes no audio'),
        ("phi4mm", "<|image_1|>", 1, 1, "0 audio tags for 1 audio file"),
        ("gemma3", "<start_of_image><image_soft_token>", 1, 0, "<image_soft_token> outside"),
        ("gemma3", ["A prompt of some length"] * 2, 0, 0, "one prompt at a time, not 2"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_named(model_type, prompt, images, sounds, message):
    with pytest.raises(RuntimeError, match=re.escape(message)):
        processed(media_folder(model_type), prompt, [png(8, 8)] * images, [wav(noise(9))] * sounds)


def test_a_list_of_one_prompt_is_that_prompt():
    folder = media_folder(QWEN)
    assert_same_tensors(processed(folder, ["Hello"]), processed(folder, "Hello"))


def test_qwen_refuses_a_sliver():
    with pytest.raises(RuntimeError, match="3000 x 5 pixels is too narrow"):
        processed(media_folder(QWEN), tag(QWEN), [png(3000, 5)])


@pytest.mark.parametrize(
    ("model_type", "changes", "message"),
    [
        ("gemma3", {"Resize": {"crop": 1}}, "transforms[1].operation.attrs.crop is an unknown"),
        ("gemma3", {"Permute3D": {"flip": 1}}, "attrs.flip is an unknown"),
        ("gemma3", {"Rescale": step("CenterCrop")}, '"CenterCrop", and should be "Rescale"'),
        ("gemma3", {"Last": step("Rescale")}, "no further step"),
        ("gemma3", {"Permute3D": None}, "lacks the step Permute3D"),
        ("gemma3", {"Permute3D": {"dims": [2, 1, 0]}}, "should be [2, 0, 1]"),
        ("gemma3", {"Resize": {"width": 2**30}}, "width is 1073741824, and should be at most 4096"),
        ("gemma3", {"Resize": {"interpolation": "AREA"}}, '"AREA", and should be CUBIC'),
        ("gemma3", {"Normalize": {"std": [1, 0, 1]}}, "should be above 0"),
        ("gemma3", {"Normalize": {"mean": [1, 1]}}, "should be three numbers"),
        ("gemma3", {"DecodeImage": {"color_space": "HSV"}}, '"HSV", and should be'),
        (QWEN, {"PatchImage": {"patch_size": 0}}, "patch_size is 0, and should be 1 or more"),
        (QWEN, {"PatchImage": {"patch_size": 16}}, "cannot cut into squares of 32"),
        (QWEN, {"PatchImage": {"merge_size": 1}}, "spatial_merge_size is 2"),
        ("phi4mm", {"Rescale": step("Rescale", ["decodeimage:0"])}, "image of the step before"),
        ("phi4mm", {"Phi4AudioEmbed": {"logmel/n_mel": 128}}, "n_mel is 128, and should be 80"),
    ],
)
def test_a_config_that_is_not_implemented_is_refused(model_type, changes, message, tmp_path):
    file = SOUND_FILE if "Phi4AudioEmbed" in changes else IMAGE_FILE
    with pytest.raises(RuntimeError, match=re.escape(message)) as error:
        processor_of(edited(model_type, tmp_path, changes, file))
    assert file in str(error.value)


def test_the_processor_config_is_the_file_that_the_folder_names(tmp_path):
    config = json.loads((media_folder(QWEN) / "genai_config.json").read_text())
    config["model"]["vision"]["config_filename"] = "other.json"
    with pytest.raises(RuntimeError, match=r"other\.json"):
        processor_of(with_json(media_folder(QWEN), tmp_path, "genai_config.json", config))


def test_decoding_whole_and_in_a_stream_skips_special_tokens():
    folder = media_folder(QWEN)
    ids = processed(folder, f"Où {tag(QWEN)}est 🙂?", [png(8, 8)])["input_ids"][0]
    stream = processor_of(folder).create_stream()
    assert processor_of(folder).decode(ids) == "".join(map(stream.decode, ids)) == "Où est 🙂?"

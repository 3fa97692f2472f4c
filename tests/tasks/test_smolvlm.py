"""SmolVLM from a checkpoint, against transformers in fp32."""

import json
import threading

import numpy as np
import pytest

import tokenmill
from support.command import output_of
from support.fixtures import with_json
from support.image_scoring import logits_along, open_model, processed, start
from support.images import encoded, scene, shape
from support.scoring import kl_divergence, relative_error
from support.smolvlm import (
    IMAGE_TOKEN,
    TILE_TOKENS,
    real_checkpoint,
    tiny_checkpoint,
    unsplit,
    user,
)
from support.workshop import in_workshop

NEW_TOKENS = 6
WIDE, SQUARE, TALL = scene((160, 70), 1), scene((64, 64), 2), scene((30, 90), 3)
CONVERSATIONS = [
    ([user(None, "What is this?")], [WIDE]),
    ([user("Compare ", None, " with ", None, None)], [SQUARE, TALL, WIDE]),
    ([user("Only words")], []),
]


# The published 2.2B model's tiles, too, have pixels past their last patch.
@pytest.mark.parametrize(("family", "pixels"), [("Idefics3", 48), ("SmolVLM", 51)])
def test_logits_and_replies_match_transformers(family, pixels):
    folder = tiny_checkpoint(family, pixels)
    model = open_model(folder)
    answers = in_workshop("smolvlm_job.answers", folder, CONVERSATIONS, NEW_TOKENS)
    for (messages, images), answer in zip(CONVERSATIONS, answers, strict=True):
        assert relative_error(logits_along(model, answer, images), answer["logits"]).max() < 1e-5
        chat = tokenmill.Chat(model, max_new_tokens=NEW_TOKENS)
        chat.set_history(messages, images=[encoded(image) for image in images])
        reply = chat.send()
        assert (reply.read(), reply.usage.prompt_tokens) == (
            answer["text"],
            answer["prompt_tokens"],
        )


def test_the_published_model_matches_and_int8_stays_close(tmp_path):
    folder = unsplit(real_checkpoint(), tmp_path)
    images = [shape("circle", "red")]
    conversation = [user(None, "Describe this image in detail.")], images
    (answer,) = in_workshop("smolvlm_job.answers", folder, [conversation], 24)
    assert "red" in answer["text"].lower()
    exact = logits_along(open_model(folder), answer, images)
    assert relative_error(exact, answer["logits"]).max() < 1e-4
    assert exact.argmax(-1).tolist() == answer["tokens"]
    rounded = logits_along(open_model(folder, "int8"), answer, images)
    assert kl_divergence(rounded, answer["logits"]).mean() < 0.01


def test_cancelling_stops_the_encoder_and_takes_the_images_back():
    chat = tokenmill.Chat(real_checkpoint())
    reply = chat.send("Which?", images=[encoded(scene(seed=seed)) for seed in range(6)])
    threading.Timer(0.3, reply.cancel).start()  # of the many seconds that 78 tiles take
    assert (reply.read(), reply.stop_reason, chat.history) == ("", "cancelled", [])
    assert chat.send("Hi", max_new_tokens=1).read()


@pytest.fixture(scope="module")
def model():
    return open_model(tiny_checkpoint())


def arrays_for(model, image):
    tensors = processed(model, "<image>Hi", [image])
    return {name: tensors[name].as_numpy().copy() for name in tensors.keys()}  # noqa: SIM118


def logits_of(model, arrays):
    generator = start(model, len(arrays["input_ids"]))
    tensors = tokenmill.NamedTensors()
    for name, array in arrays.items():
        tensors[name] = array
    generator.set_inputs(tensors)
    return generator.get_logits()


def test_each_row_of_a_batch_has_its_own_tiles_and_padding(model):
    rows = [arrays_for(model, image) for image in (SQUARE, WIDE)]
    length = rows[0]["input_ids"].size
    rows[1]["input_ids"] = np.pad(rows[1]["input_ids"], [(0, 0), (0, length)], "edge")[:, :length]
    alone = np.concatenate([logits_of(model, row) for row in rows])
    for name in ("pixel_values", "pixel_attention_mask"):
        rows[1][name] = np.concatenate([rows[1][name], 0 * rows[1][name][:, :2]], axis=1)
    batch = {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}
    assert np.array_equal(logits_of(model, batch), alone)


def test_tensors_that_do_not_fit_are_refused(model):
    good = arrays_for(model, WIDE)
    ids, pixels, mask = good["input_ids"], good["pixel_values"], good["pixel_attention_mask"]
    one_less = np.delete(ids, np.argmax(ids == IMAGE_TOKEN), axis=1)
    for changed, message in [
        ({"input_ids": one_less}, f"{TILE_TOKENS - 1} image tokens .* a tile takes {TILE_TOKENS}"),
        ({"input_ids": ids[:, :1]}, "places for 0 tiles of images, and pixel_values has 3"),
        ({"pixel_values": pixels[:, :2].copy()}, "places for 3 tiles .* has 2"),
        ({"pixel_values": pixels[0]}, r"takes \[1, tiles, 3, 48, 48\]"),
        ({"pixel_values": pixels[..., :40, :40].copy()}, r"takes \[1, tiles, 3, 48, 48\]"),
        ({"pixel_values": pixels.astype(np.float64)}, "float64"),
        ({"pixel_attention_mask": mask[:, :1].copy()}, r"should have \[1, 3, 48, 48\]"),
        ({"pixel_attention_mask": np.triu(mask)}, "hides part of a tile"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            logits_of(model, good | changed)


@pytest.mark.parametrize(
    ("section", "changed", "message"),
    [
        (None, {"scale_factor": 4}, "scale_factor .* a divisor of the 6 patches"),
        (None, {"image_token_id": 50000}, "image_token_id .* a token of the vocabulary"),
        ("text_config", {"model_type": "mistral"}, "mistral.* only llama"),
        ("vision_config", {"image_size": 10**9}, "image_size .* 1 to 128 times patch_size"),
        ("vision_config", {"num_attention_heads": 5}, "a divisor of hidden_size"),
        ("vision_config", {"num_hidden_layers": 1}, "encoder.layers.1.* does not use"),
        ("vision_config", {"num_hidden_layers": 10**9}, "no tensor .*encoder.layers.2"),
        ("vision_config", {"hidden_act": "relu"}, "relu.* supported activations"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(tmp_path, section, changed, message):
    config = json.loads((tiny_checkpoint() / "config.json").read_text())
    (config[section] if section else config).update(changed)
    with pytest.raises(RuntimeError, match=message):
        open_model(with_json(tiny_checkpoint(), tmp_path, "config.json", config))


def test_inspect_describes_the_encoder():
    report = json.loads(output_of("inspect", tiny_checkpoint(), "--json"))
    encoder = report["image_encoder"]
    assert (report["type"], report["backend"], encoder["backend"]) == ("idefics3", "cpu", "cpu")
    assert (encoder["layers"], encoder["tile_pixels"], encoder["tile_tokens"]) == (2, 48, 9)
    assert "  Tokens per tile   9\n" in output_of("inspect", tiny_checkpoint())

"""Whisper through a generator: checkpoints against transformers, and folders against GenAI."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime_genai as og
import pytest

from support import scoring
from support.decoding import start
from support.fixtures import genai_folder, with_json
from support.genai import on_genai
from support.speech import speech
from support.whisper import (
    ENGLISH,
    finish,
    listening,
    logits_along,
    random_features,
    random_whisper,
    sequences_of,
    tensors_of,
    trained_whisper,
)
from support.workshop import in_workshop

PROMPT = [1, 17, 45]
SENTENCE = "Please call me tomorrow morning, and tell me what you think about the new house."


def compare(model, features, prompt, truth):
    """Our logits along transformers' greedy tokens, and theirs."""
    tokens, logits = truth
    return logits_along(model, features, tokens[:-1], len(prompt)), logits


@pytest.fixture(scope="module")
def sentence():
    return in_workshop("makers.whisper_features", [speech(SENTENCE)])


@pytest.fixture(scope="module")
def heard(sentence):
    return in_workshop("makers.whisper_greedily", trained_whisper(), sentence, ENGLISH, 60)[0]


def test_original_weights_give_transformers_tokens_and_logits(sentence, heard):
    model = scoring.load(trained_whisper(), weights="original")
    [tokens] = sequences_of(model, sentence, [ENGLISH])
    assert tokens == heard[0][:-1]
    assert "call me tomorrow morning" in og.Tokenizer(model).decode(np.array(tokens, np.int32))
    assert scoring.relative_error(*compare(model, sentence, ENGLISH, heard)).max() < 1e-4


@pytest.mark.parametrize(("weights", "bound"), [("int8", 0.003), ("int4", 0.1)])
def test_quantised_weights_stay_close(sentence, heard, weights, bound):
    model = scoring.load(trained_whisper(), weights=weights)
    assert 0 < scoring.kl_divergence(*compare(model, sentence, ENGLISH, heard)).mean() < bound


SHAPES = {
    "large-v3": {"num_mel_bins": 128, "dtype": "float16"},
    "turbo": {"num_mel_bins": 128, "encoder_layers": 3, "decoder_layers": 1},
    # transformers ignores scale_embedding.
    "odd": {
        "num_mel_bins": 21,
        "d_model": 36,
        "encoder_attention_heads": 3,
        "decoder_ffn_dim": 45,
        "activation_function": "gelu_new",
        "tie_word_embeddings": False,
        "scale_embedding": True,
    },
}


@pytest.mark.parametrize("shape", SHAPES)
def test_other_shapes_match_transformers(shape):
    checkpoint = random_whisper(max_source_positions=150, **SHAPES[shape])
    features = random_features(checkpoint)
    [truth] = in_workshop("makers.whisper_greedily", checkpoint, features, PROMPT, 40)
    model = scoring.load(checkpoint, weights="original")
    assert scoring.relative_error(*compare(model, features, PROMPT, truth)).max() < 2e-5


@pytest.fixture(scope="module")
def exported():
    return genai_folder(random_whisper(), "fp32")


@pytest.fixture(scope="module")
def clips():
    return random_features(random_whisper(), 3)


@pytest.fixture(scope="module", params=["checkpoint", "cpu", "ort"])
def whisper(request, exported):
    """With the prefix cache on, which must never give one clip another's keys."""
    if request.param == "checkpoint":
        return scoring.load(random_whisper(), weights="original", prefix_cache_tokens="4096")
    return scoring.load(exported, backend=request.param, prefix_cache_tokens="4096")


SEARCHES = {
    "one": (1, {}),
    "batch": (3, {}),
    "beams": (1, {"num_beams": 4, "num_return_sequences": 3}),
    "batch of beams": (2, {"num_beams": 3, "num_return_sequences": 2}),
}


@pytest.mark.parametrize("search", SEARCHES)
def test_batches_and_beams_give_genais_tokens(whisper, exported, clips, search):
    count, options = SEARCHES[search]
    arguments = clips[:count], [PROMPT] * count
    expected = on_genai(sequences_of, exported, *arguments, max_length=40, **options)
    assert len({tuple(tokens) for tokens in expected}) == len(expected)
    assert sequences_of(whisper, *arguments, max_length=40, **options) == expected


@pytest.mark.parametrize("precision", ["fp32", "int4"])
def test_the_builders_whisper_tiny_gives_genais_tokens(sentence, precision):
    folder = genai_folder(trained_whisper(), precision)
    expected = on_genai(sequences_of, folder, sentence, [ENGLISH], max_length=60)
    for backend in ["cpu", "ort"]:
        model = scoring.load(folder, backend=backend)
        assert sequences_of(model, sentence, [ENGLISH], max_length=60) == expected


def test_a_long_prompt_is_not_shared_between_clips(whisper, clips):
    prompt = [list(range(3, 103))]
    first, other, again = (listening(whisper, clips[[i]], prompt).get_logits() for i in (0, 1, 0))
    assert scoring.relative_error(other, first) > 0.01
    assert scoring.relative_error(again, first) < 1e-6


def test_a_rewind_keeps_the_audio(whisper, clips):
    generator = listening(whisper, clips[:1], [PROMPT], max_length=40)
    [expected] = finish(generator)
    for kept in (20, 2, 0):
        generator.rewind_to(kept)
        generator.append_tokens(np.array(expected[kept : max(kept + 1, len(PROMPT))], np.int32))
        assert finish(generator) == [expected]


def test_a_generator_takes_another_clip_after_a_rewind(whisper, clips):
    generator = listening(whisper, clips[:1], [PROMPT], max_length=20)
    finish(generator)
    generator.rewind_to(0)
    generator.set_inputs(tensors_of(clips[1:2], [PROMPT]))
    assert finish(generator) == sequences_of(whisper, clips[1:2], [PROMPT], max_length=20)


def test_generators_on_several_threads_keep_their_own_audio(whisper, clips):
    def run(index):
        return sequences_of(whisper, clips[[index]], [PROMPT], max_length=60)

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, range(3))) == [run(index) for index in range(3)]


def test_the_decoder_fills_its_positions(whisper, clips):
    [tokens] = sequences_of(whisper, clips[:1], [list(range(3, 300)) + PROMPT * 48], min_length=448)
    assert len(tokens) == 448


def test_text_without_audio_names_the_cause_and_changes_nothing(whisper, clips):
    generator = start(whisper, max_length=10)
    with pytest.raises(RuntimeError, match=r"needs audio.*SetInputs"):
        generator.append_tokens(np.array(PROMPT, np.int32))
    generator.set_inputs(tensors_of(clips[:1], [PROMPT]))
    assert finish(generator) == sequences_of(whisper, clips[:1], [PROMPT], max_length=10)


def test_wrong_features_name_the_cause(whisper, clips):
    for features, message in [
        (clips[:1, :, :100], r"\[1, 80, 100\].*\[clips, 80, 3000\]"),
        (clips[0], r"\[80, 3000\]"),
        (clips[:1].astype(np.float64), "is float64"),
        (clips[:2], "each of the 2 clips"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            listening(whisper, features, [PROMPT])


def test_features_may_have_16_bits(whisper, clips):
    halves = clips[:1].astype(np.float16)
    logits = [listening(whisper, f, [PROMPT]).get_logits() for f in (halves, np.float32(halves))]
    assert np.array_equal(*logits)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"architectures": ["WhisperForAudioClassification"]}, "WhisperForAudioClassification"),
        ({"encoder_layers": 1}, r"has a tensor model\.encoder\.layers\.1\."),
        ({"decoder_layers": 3}, r"has no tensor model\.decoder\.layers\.2\."),
        ({"num_mel_bins": 128}, r"conv1\.weight has the shape \[32, 80, 3\]"),
        ({"encoder_attention_heads": 5}, "5 heads cannot share a d_model of 32"),
        ({"quantization_config": {"quant_method": "gptq"}}, "gptq"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(tmp_path, change, message):
    config = json.loads((random_whisper() / "config.json").read_text()) | change
    with pytest.raises(RuntimeError, match=message):
        og.Model(str(with_json(random_whisper(), tmp_path, "config.json", config)))


def test_cuda_says_why_it_refuses():
    with pytest.raises(RuntimeError, match=r"CUDA kernels have no .*cross-attention"):
        scoring.load(random_whisper(), backend="cuda")

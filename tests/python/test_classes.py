"""Where the classes do more than GenAI's: the flow of 0.5, checks, lifetimes and adapters."""

import gc
import json
import os
import sys
import weakref

import numpy as np
import onnx
import pytest

import tokenmill
from support import decoding
from support.families import TOKENS, family_checkpoint
from support.fixtures import linked_copy
from support.genai import on_genai
from support.peft_adapters import peft_adapter, peft_logits
from support.toy_graphs import VOCABULARY, WIDTH, Toy

PROMPTS = [[5, 6, 7], [8, 9, 10]]


def older_params(model, input_ids, **options):
    params = tokenmill.GeneratorParams(model)
    params.set_search_options(max_length=9, **options)
    params.input_ids = input_ids
    return params


@pytest.fixture(scope="module")
def expected(folder):
    rests = on_genai(decoding.continuations, folder, PROMPTS, 6)
    return [prompt + rest for prompt, rest in zip(PROMPTS, rests, strict=True)]


@pytest.mark.parametrize("form", [list, np.array, lambda rows: tokenmill.Tensor(np.int32(rows))])
def test_generate_continues_the_input_ids(model, expected, form):
    sequences = model.generate(older_params(model, form(PROMPTS)))
    assert sequences == expected
    assert type(sequences[0][0]) is int


def test_the_older_loop_has_flat_logits(model, expected):
    params = older_params(model, PROMPTS[0])
    generator = tokenmill.Generator(model, params)
    while not generator.is_done():
        generator.compute_logits()
        logits = generator.get_logits()
        generator.generate_next_token()
        assert logits.shape == (params.vocab_size,)
        assert generator.get_next_tokens().tolist() == [logits.argmax()]
    assert generator.get_sequence(0).tolist() == expected[0]


def test_generate_returns_each_beam_asked_for(model, folder):
    options = {"num_beams": 3, "num_return_sequences": 2}
    rests = on_genai(decoding.continuations, folder, PROMPTS, 6, **options)
    assert [row[3:] for row in model.generate(older_params(model, PROMPTS, **options))] == rests


def test_the_older_params_describe_the_model(model):
    params = tokenmill.GeneratorParams(model)
    assert (params.pad_token_id, params.eos_token_id, params.vocab_size) == (2, 2, 49152)
    params.try_graph_capture_with_max_batch_size(1)
    params.try_use_cuda_graph_with_max_batch_size(1)
    with pytest.raises(tokenmill.OrtException, match="no prompt"):
        model.generate(params)
    inputs = tokenmill.NamedTensors()
    inputs["input_ids"] = np.int32(PROMPTS)
    params.set_inputs(inputs)
    assert params.input_ids.tolist() == PROMPTS
    assert params.get_search_options()["batch_size"] == 2


def test_a_batch_of_texts_goes_round_as_a_tensor_an_array_or_lists(model):
    tokenizer, texts = tokenmill.Tokenizer(model), ["Crème brûlée", "你好 🙂", "a b"]
    batch = tokenizer.encode_batch(texts)
    ragged = [tokenizer.encode(text).tolist() for text in texts]
    for rows in (batch, np.asarray(batch), batch.as_numpy().astype(np.int64), ragged):
        assert tokenizer.decode_batch(rows) == texts
    assert (len(batch), batch.type()) == (3, np.int32)
    assert batch[2][:2].tolist() == ragged[2]


@pytest.mark.parametrize(
    ("batch_size", "tokens", "error", "message"),
    [
        (1, PROMPTS, RuntimeError, r"shape \[2, 3\], and batch_size is 1"),
        (3, PROMPTS, RuntimeError, "batch_size is 3"),
        (1, [PROMPTS], RuntimeError, r"shape \[1, 2, 3\]"),
        (2, [[5], [6, 7]], TypeError, "one length"),
        (1, [5, 2**32 + 5], RuntimeError, "4294967301 is not a 32-bit integer"),
        (1, [5.5], RuntimeError, "5.5 is not"),
        (1, [np.nan], RuntimeError, "nan is not"),
        (1, [49152], RuntimeError, "49152"),
        (1, "Hello", TypeError, "integers, not 'Hello'"),
    ],
)
def test_bad_tokens_change_nothing(start, batch_size, tokens, error, message):
    generator = start(batch_size=batch_size)
    with pytest.raises(error, match=message):
        generator.append_tokens(tokens)
    assert generator.token_count() == 0


@pytest.mark.parametrize("index", [-1, 2])
def test_a_sequence_that_does_not_exist_is_an_error(start, index):
    with pytest.raises(RuntimeError, match=f"no sequence {index}"):
        start(batch_size=2).get_sequence(index)


def test_a_rewind_may_put_back_the_last_token_that_fits(start):
    generator = start(max_length=3)
    generator.append_tokens(PROMPTS[0])
    generator.rewind_to(2)
    generator.generate_next_token()
    assert generator.is_done()
    assert generator.get_sequence(0).tolist() == PROMPTS[0]


def test_numpy_scalars_are_search_options(model):
    params = tokenmill.GeneratorParams(model)
    params.set_search_options(top_k=np.int64(3), top_p=np.float32(0.5), do_sample=np.True_)
    options = params.get_search_options()
    assert (options["top_k"], options["top_p"], options["do_sample"]) == (3, 0.5, True)


def test_a_tensor_takes_any_layout():
    array = np.arange(6, dtype=">i4").reshape(2, 3).T
    assert tokenmill.Tensor(array).as_numpy().tolist() == array.tolist()


@pytest.mark.parametrize("name", ["modèle 模型 🙂", os.fsdecode(b"not \xff UTF-8")])
def test_a_folder_may_have_any_name(folder, tmp_path, name):
    with pytest.raises(RuntimeError, match=name[:3]):
        tokenmill.Model(tmp_path / name)
    linked_copy(folder, tmp_path / name)
    for path in (tmp_path / name, str(tmp_path / name)):
        assert tokenmill.Model(path).type == "llama"
    with pytest.raises(ValueError, match="null character"):
        tokenmill.Config(tmp_path / f"{name}\0more")


def test_a_config_holds_its_model_data_and_a_model_does_not(folder, tmp_path, expected):
    config = tokenmill.Config(linked_copy(folder, tmp_path))
    held = []
    for file in tmp_path.glob("model.onnx*"):
        data = np.fromfile(file, np.uint8)
        config.add_model_data(file.name, data)
        held.append(weakref.ref(data))
        file.unlink()
    del data
    model = tokenmill.Model(config)
    assert held and all(data() is not None for data in held)
    del config
    assert all(data() is None for data in held)
    assert model.generate(older_params(model, PROMPTS)) == expected


def test_a_model_input_is_borrowed_and_kept_alive(tmp_path, start):
    folder = Toy(extra_inputs=True).save(tmp_path)
    inputs = {"order": np.arange(WIDTH), "steering": np.ones((1, 1, WIDTH), np.float32)}
    (wanted,) = on_genai(decoding.fresh_outputs, folder, [[3, 4]], inputs=inputs)
    model = tokenmill.Model(folder)
    params = tokenmill.GeneratorParams(model)
    params.set_model_input("order", np.arange(WIDTH))
    generator = tokenmill.Generator(model, params)
    steering = np.zeros_like(inputs["steering"])
    generator.set_model_input("steering", steering)
    steering += 1
    del model, params, steering
    gc.collect()
    generator.append_tokens([3, 4])
    np.testing.assert_allclose(generator.get_logits(), wanted, atol=1e-5)


def test_bfloat16_comes_out_as_float32(tmp_path, start):
    generator = start(tokenmill.Model(Toy(floats=onnx.TensorProto.BFLOAT16).save(tmp_path)))
    generator.append_tokens([3, 4])
    logits = generator.get_output("logits")
    assert (logits.dtype, logits.shape) == (np.float32, (1, 2, VOCABULARY))
    np.testing.assert_array_equal(logits[:, -1:], generator.get_logits())


def test_the_log_reaches_a_callback_that_may_use_the_generator_or_raise(start, monkeypatch):
    generator, lines, unraisable = start(), [], []
    monkeypatch.setattr(sys, "unraisablehook", lambda caught: unraisable.append(caught.exc_type))
    try:
        tokenmill.set_log_options(enabled=True, append_next_tokens=True)
        tokenmill.set_log_callback(lambda line: lines.append((line, generator.token_count())))
        generator.append_tokens(PROMPTS[0])
        tokenmill.set_log_callback(json.loads)
        generator.append_tokens(PROMPTS[1])
    finally:
        tokenmill.set_log_callback(None)
        tokenmill.set_log_options(enabled=False, append_next_tokens=False)
    ((line, count),) = lines
    assert "5 6 7" in line
    assert (count, generator.token_count(), unraisable) == (3, 6, [json.JSONDecodeError])


def test_an_adapter_applies_to_a_generator_and_a_chat(start, tmp_path):
    checkpoint = family_checkpoint("llama")
    adapter = linked_copy(peft_adapter(checkpoint), tmp_path / "adaptateur é")
    config = tokenmill.Config(checkpoint)
    options = {"session_options": {"tokenmill.weights": "original"}}
    config.overlay(json.dumps({"model": {"decoder": options}}))
    model = tokenmill.Model(config)
    adapters = tokenmill.Adapters(model)
    adapters.load(adapter, "mine")

    generator = start(model)
    generator.set_active_adapter(adapters, "mine")
    generator.append_tokens(TOKENS)
    wanted = peft_logits(checkpoint, peft_adapter(checkpoint))[-1]
    np.testing.assert_allclose(generator.get_logits().ravel(), wanted, atol=1e-3)
    with pytest.raises(RuntimeError, match="mine"):
        adapters.unload("mine")

    plain, adapted = (tokenmill.Chat(model, max_new_tokens=20) for _ in range(2))
    adapted.set_active_adapter(adapters, "mine")
    assert adapted.send("a").read() != plain.send("a").read()
    del generator, adapted
    adapters.unload("mine")

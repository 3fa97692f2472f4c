"""Which device a model gets, and the options of CUDA. The two cards are emulated."""

import json
from ctypes import c_char_p

import numpy as np
import onnxruntime_genai as og
import pytest

import tokenmill
from support.c_chat import check, get
from support.command import environment, error_of, output_of
from support.families import TOKENS, VOCAB_SIZE, family_checkpoint
from support.fixtures import with_json
from support.folders import family_folder
from support.paths import BUILD, LIBRARY
from support.scoring import generate, new_generator
from support.toy_graphs import Toy

SPY = {
    "ORT_LIB_PATH": BUILD / "tests/libspy_runtime.so",
    "SPY_REAL_RUNTIME": LIBRARY.with_name("libonnxruntime.so").resolve(),
}


@pytest.fixture(autouse=True)
def emulated_card(monkeypatch):
    monkeypatch.setenv("TOKENMILL_CUDA_LIB", str(BUILD / "tests/libtokenmill-cuda-emulated.so"))


@pytest.fixture
def checkpoint():
    return family_checkpoint("llama")


@pytest.fixture
def exported():
    """Its config names the provider, with enable_cuda_graph "0"."""
    return family_folder("qwen3", "fp16", provider="cuda")


@pytest.fixture
def log():
    lines = []
    tokenmill.set_log_callback(lines.append)
    tokenmill.set_log_options(enabled=True, graph_capture=True)
    yield lines
    tokenmill.set_log_options(enabled=False, graph_capture=False)
    tokenmill.set_log_callback(None)


def on_cuda(folder, settings=None, library=og, **options):
    config = library.Config(str(folder))
    config.overlay(json.dumps({"model": {"decoder": {"session_options": settings or {}}}}))
    config.append_provider("cuda")
    for key, value in options.items():
        config.set_provider_option("cuda", key, value)
    return library.Model(config)


def inspect(folder, *flags, **variables):
    return json.loads(output_of("inspect", folder, "--json", *flags, env=environment(**variables)))


def captures(log):
    return sum("captured a graph" in line for line in log)


def test_the_flag_the_config_and_the_setting_choose_the_backend(checkpoint, exported):
    assert inspect(checkpoint)["backend"] == "cpu"
    assert inspect(checkpoint, "--device", "cuda")["backend"] == "cuda"
    assert inspect(checkpoint, TOKENMILL_BACKEND="cuda")["backend"] == "cuda"
    assert inspect(exported)["backend"] == "cuda"
    assert inspect(exported, "--device", "cpu")["backend"] == "cpu"
    assert inspect(exported, TOKENMILL_BACKEND="ort", **SPY)["backend"] == "ort"
    for backend, device in ("cpu", "cuda"), ("cuda", "cpu"):
        reason = inspect(checkpoint, "--device", device, TOKENMILL_BACKEND=backend)["reason"]
        assert reason == f'tokenmill.backend is "{backend}", and the provider is "{device}"'


def test_inspect_describes_the_card_and_what_it_would_hold(checkpoint, exported):
    described = inspect(checkpoint, "--device", "cuda:1")
    assert (described["device"], described["card"]["id"]) == ("CUDA", 1)
    assert described["weights"] == inspect(checkpoint)["weights"] == ["int8, blocks of 32"]
    assert (described["activations"], described["kv"]) == (["fp16"], "fp16")
    assert 0 < described["memory"]["weights_bytes"] < described["card"]["free_bytes"]
    assert (described["cuda_graphs"], inspect(exported)["cuda_graphs"]) == (True, False)
    assert f"Card                {described['card']['name']}\n" in output_of("inspect", exported)


def test_onnx_runtime_takes_a_folder_that_we_cannot_if_it_has_cuda(exported, tmp_path):
    toy = Toy().save(tmp_path / "toy")
    for folder, variables, cause in [
        (toy, {}, "model.onnx"),
        (exported, {"TOKENMILL_CUDA_LIB": "/absent.so"}, "plug-in"),
    ]:
        taken = inspect(folder, "--device", "cuda", **variables, **SPY)
        assert (taken["backend"], taken["device"]) == ("ort", "CUDA")
        assert cause in taken["reason"]
        refused = inspect(folder, "--device", "cuda", **variables)
        assert refused["backend"] is None
        assert refused["reason"].startswith(f"{taken['reason']}. Nor can ONNX Runtime")
    assert inspect(toy, TOKENMILL_BACKEND="cuda", **SPY)["backend"] is None


def test_without_the_plugin_everything_says_so(checkpoint, monkeypatch):
    assert tokenmill.is_cuda_available()
    monkeypatch.setenv("TOKENMILL_CUDA_LIB", "/absent.so")
    assert not tokenmill.is_cuda_available()
    for call in [
        lambda: on_cuda(checkpoint),
        lambda: tokenmill.set_current_gpu_device_id(0),
        tokenmill.get_current_gpu_device_id,
    ]:
        with pytest.raises(RuntimeError, match=r"plug-in.*/absent.so"):
            call()
    assert "plug-in" in error_of("run", "-m", checkpoint, "--device", "cuda", "Hi")


def test_the_current_card_serves_later_models_unless_they_name_one(checkpoint):
    config = get("OgaCreateConfig", str(checkpoint))
    check("OgaConfigAppendProvider", config, "cuda")

    def card():
        return json.loads(get("TokenmillInspect", config, kind=c_char_p).value)["card"]["id"]

    assert (tokenmill.get_current_gpu_device_id(), card()) == (0, 0)
    tokenmill.set_current_gpu_device_id(1)
    try:
        with pytest.raises(RuntimeError, match=r"99.*no such device"):
            tokenmill.set_current_gpu_device_id(99)
        assert (tokenmill.get_current_gpu_device_id(), card()) == (1, 1)
        check("OgaConfigSetProviderOption", config, "cuda", "device_id", "0")
        assert card() == 0
    finally:
        tokenmill.set_current_gpu_device_id(0)


@pytest.mark.parametrize("device", ["gpu", "cuda:", "cuda:-1", "cuda:x", "cpu:0"])
def test_the_flag_takes_only_devices(checkpoint, device):
    assert "should be cpu, cuda or cuda:N" in error_of("inspect", checkpoint, "--device", device)


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({}, {"device_id": "7"}, "7.*no such device"),
        ({}, {"device_id": "-1"}, 'device_id is "-1"'),
        ({}, {"device_id": "0x"}, 'device_id is "0x"'),
        ({}, {"device_id": "9" * 20}, "device_id is"),
        ({}, {"enable_cuda_graph": "yes"}, 'enable_cuda_graph is "yes"'),
        ({}, {"user_compute_stream": "1"}, 'no option "user_compute_stream"'),
        ({"tokenmill.kv": "fp32"}, {}, "tokenmill.kv should be auto or fp16"),
        ({"tokenmill.kv": "int8"}, {}, "tokenmill.kv should be auto or fp16"),
        ({"tokenmill.activations": "int8"}, {}, "tokenmill.activations should be auto"),
    ],
)
def test_a_bad_option_is_named(exported, settings, options, message):
    with pytest.raises(RuntimeError, match=message):
        on_cuda(exported, settings, **options)


def test_an_option_that_tunes_onnx_runtime_is_only_logged(exported, log):
    model = on_cuda(exported, {"tokenmill.kv": "fp16"}, enable_skip_layer_norm_strict_mode="1")
    assert model.device_type == "CUDA"
    assert any("enable_skip_layer_norm_strict_mode" in line for line in log)


def test_graphs_are_captured_as_asked_and_change_no_token(checkpoint, log):
    def run(max_batch, **options):
        model = on_cuda(checkpoint, library=tokenmill, **options)
        params = tokenmill.GeneratorParams(model)
        params.set_search_options(min_length=4, max_length=4)
        params.input_ids = np.array([TOKENS[:1], TOKENS[1:2]], np.int32)
        if max_batch is not None:
            params.try_graph_capture_with_max_batch_size(max_batch)
        log.clear()
        return model.generate(params), captures(log) > 0

    text, captured = run(None)
    assert captured
    assert run(2) == (text, True)
    assert run(1) == (text, False)
    assert run(2, enable_cuda_graph="0") == (text, False)


@pytest.mark.parametrize(
    "search", [{}, {"do_sample": True, "top_k": 60, "random_seed": 1, "repetition_penalty": 9}]
)
def test_asking_for_logits_midway_changes_no_token(checkpoint, search):
    model, search = on_cuda(checkpoint), {"min_length": 6, "max_length": 6, **search}
    texts = []
    for first_asked in 1, 3:
        generator = new_generator(model, **search)
        generator.append_tokens(TOKENS[:1])
        while not generator.is_done():
            if generator.token_count() >= first_asked:
                generator.set_logits(generator.get_logits())
            generator.generate_next_token()
        texts.append(generator.get_sequence(0).tolist())
    assert texts == [generate(model, TOKENS[:1], **search)] * 2


def test_tensors_have_the_graphs_types_and_logits_are_fp32(exported):
    generator = new_generator(og.Model(str(exported)))
    generator.append_tokens(TOKENS[:3])
    every, last = generator.get_output("logits"), generator.get_logits()
    assert (every.dtype, every.shape) == (np.float16, (1, 3, VOCAB_SIZE))
    assert (last.dtype, last.shape) == (np.float32, (1, 1, VOCAB_SIZE))
    np.testing.assert_allclose(every[0, 2], last[0, 0], atol=0.02)
    assert generator.get_output("present.1.key").dtype == np.float16


def test_a_chat_and_the_command_sample_as_a_generator_does_from_logits(exported, tmp_path):
    config = json.loads((exported / "genai_config.json").read_text())
    config["model"]["decoder"]["session_options"]["provider_options"] = [{"cuda": {}}]
    with_graphs = with_json(exported, tmp_path, "genai_config.json", config)
    model = tokenmill.Model(exported)
    tokenizer = tokenmill.Tokenizer(model)
    params = tokenmill.GeneratorParams(model)
    params.set_search_options(do_sample=True, temperature=1, top_k=50, top_p=1, random_seed=3)
    generator = tokenmill.Generator(model, params)
    generator.append_tokens(tokenizer.encode("a"))
    for _ in range(3):
        generator.get_logits()
        generator.generate_next_token()
    # A stream holds back a character that is cut off.
    expected = tokenizer.decode(generator.get_sequence(0)[-3:]).rstrip("\ufffd")
    assert expected.strip()
    assert tokenmill.Chat(model, raw=True, seed=3, max_new_tokens=3).send("a").read() == expected
    for folder in exported, with_graphs:
        flags = ["--device", "cuda:0", "--raw", "--seed", 3, "--max-tokens", 3]
        assert output_of("run", "-m", folder, *flags, "a").strip() == expected.strip()


def test_bench_names_the_card(checkpoint):
    flags = ["--device", "cuda", "--prompt-tokens", 1, "--new-tokens", 1, "--repeats", 1]
    card = inspect(checkpoint, "--device", "cuda")["card"]["name"]
    assert f": {card}, median of 1 runs" in output_of("bench", checkpoint, *flags)

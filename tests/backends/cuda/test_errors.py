"""A card that is missing or full gives an error that says so."""

import contextlib
import ctypes

import onnxruntime_genai as og
import pytest

from support.command import environment, error_of, output_of
from support.cuda import FP16, assert_near, configured, on_cpu, on_gpu, text_logits
from support.cuda_models import checkpoint
from support.families import TOKENS
from support.paths import LIBRARY
from support.random_llama import Llama
from support.scoring import logits_after, new_generator

MB = 1 << 20


def command(folder):
    return "run", "-m", folder, "--device", "cuda", "--max-tokens", "3", "Hi"


@contextlib.contextmanager
def card_filled(spare):
    """Takes all the first card's memory but about `spare` bytes, as another program might."""
    driver = ctypes.CDLL("libcuda.so.1")
    context, free, total = ctypes.c_void_p(), ctypes.c_size_t(), ctypes.c_size_t()
    blocks = []
    assert driver.cuInit(0) == 0
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert driver.cuCtxSetCurrent(context) == 0
    try:
        for size in 1024 * MB, 16 * MB:
            while driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)) == 0:
                if free.value < spare + size:
                    break
                blocks.append(ctypes.c_uint64())
                assert driver.cuMemAlloc_v2(ctypes.byref(blocks[-1]), ctypes.c_size_t(size)) == 0
        assert 0 < free.value < spare + 16 * MB
        yield
    finally:
        for block in blocks:
            driver.cuMemFree_v2(block)


def test_a_device_that_does_not_exist_is_named():
    config = configured(checkpoint("llama"), "int8", {})
    config.set_provider_option("cuda", "device_id", "99")
    with pytest.raises(RuntimeError, match=r"99.*no such device"):
        og.Model(config)


@pytest.mark.plugin
def test_the_real_plugin_loads_and_says_that_it_sees_no_card():
    plugin = LIBRARY.with_name("libtokenmill-cuda.so")
    variables = environment(TOKENMILL_CUDA_LIB=plugin, CUDA_VISIBLE_DEVICES="")
    error = error_of(*command(checkpoint("llama")), env=variables)
    assert "no NVIDIA driver" in error or "no CUDA-capable device" in error


@pytest.mark.card
def test_the_command_answers():
    assert output_of(*command(checkpoint("llama"))).strip()


@pytest.mark.card
@pytest.mark.whole_card
def test_weights_that_do_not_fit_are_refused_and_load_once_there_is_room(tmp_path):
    folder = Llama(4, 2048, 8192, 32, 8, 64, 520).write(tmp_path)  # 490 MB
    with card_filled(128 * MB), pytest.raises(RuntimeError, match="memory"):
        on_gpu(folder)
    expected = text_logits(on_cpu(folder, "int8"))
    assert_near(text_logits(on_gpu(folder, "int8")), expected, 2 * FP16)


@pytest.mark.card
@pytest.mark.whole_card
def test_a_text_that_does_not_fit_is_refused_and_its_generator_goes_on(tmp_path):
    folder = Llama(2, 128, 128, 64, 64, 256, 520).write(tmp_path)  # 128 kB of KV a token
    generator = new_generator(on_gpu(folder, "int8"), max_length=16384)
    generator.append_tokens(TOKENS[:40])
    with card_filled(64 * MB), pytest.raises(RuntimeError, match="memory"):
        generator.append_tokens(TOKENS * 300)
    generator.append_tokens(TOKENS[40:])
    expected = logits_after(on_cpu(folder, "int8"), [TOKENS])
    assert_near(generator.get_logits()[0], expected, FP16)

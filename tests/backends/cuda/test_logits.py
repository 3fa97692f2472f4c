"""Each family and form of weights, against transformers and the CPU backend."""

import numpy as np
import pytest

from support.cuda import (
    BF16,
    FP16,
    assert_greedy,
    assert_near,
    on_a_card_but,
    on_cpu,
    on_gpu,
    prefill_and_decode,
    text_logits,
    tolerance_of,
)
from support.cuda_models import ADAPTERS, FOLDERS, adapter, checkpoint, exported, true_logits
from support.families import ON_OUR_KERNELS
from support.fixtures import linked_copy
from support.random_llama import Llama
from support.scoring import generate, relative_error

FORMS = ["original", "int8", "int4"]
# The heads of these models, on a narrow residual.
HEADS = {
    "SmolLM2": Llama(2, 576, 256, 9, 3, 64, 520),
    "Llama-3.2-1B": Llama(2, 256, 256, 32, 8, 64, 520),
    "Phi-2": Llama(2, 256, 256, 4, 4, 80, 520),
    "Phi-3": Llama(2, 256, 256, 4, 4, 96, 520),
    "Llama-3.1-8B": Llama(2, 256, 256, 16, 4, 128, 520),
    "Qwen2.5-7B": Llama(2, 224, 256, 14, 2, 128, 520),
    "Gemma-2B": Llama(2, 256, 256, 8, 1, 256, 520),
}
# One whole layer of each.
WIDTHS = {
    "Qwen2.5-0.5B": Llama(1, 896, 4864, 14, 2, 64, 4099),
    "Llama-3.2-1B": Llama(1, 2048, 8192, 32, 8, 64, 4099),
    "Llama-3.1-8B": Llama(1, 4096, 14336, 32, 8, 128, 4099),
}


def random_text(count):
    return np.random.default_rng(2).integers(3, 520, count).tolist()


def in_fp16(source, folder):
    """fp16 holds a bf16 weight to within 2^-25, so the true logits stay as they are."""
    file = linked_copy(source, folder) / "model.safetensors"
    contents = file.read_bytes()
    start = 8 + int.from_bytes(contents[:8], "little")
    values = (np.frombuffer(contents[start:], np.uint16).astype(np.uint32) << 16).view(np.float32)
    file.unlink()
    file.write_bytes(contents[:start].replace(b'"BF16"', b' "F16"') + values.astype("f2").tobytes())
    return folder


@pytest.mark.parametrize("family", on_a_card_but(["gemma3"], ON_OUR_KERNELS))
def test_bf16_logits_match_transformers(family):
    assert_near(text_logits(on_gpu(checkpoint(family))), true_logits(family), BF16)


@pytest.mark.parametrize("family", on_a_card_but(["phi2"], ON_OUR_KERNELS))
def test_fp16_logits_match_transformers(family, tmp_path):
    model = on_gpu(in_fp16(checkpoint(family), tmp_path))
    assert_near(text_logits(model), true_logits(family), FP16)


@pytest.mark.parametrize("weights", ["int8", "int4"])
@pytest.mark.parametrize("family", on_a_card_but(["qwen3"], ON_OUR_KERNELS))
def test_quantised_logits_match_the_cpu(family, weights):
    folder = checkpoint(family)
    expected = text_logits(on_cpu(folder, weights))
    assert_near(text_logits(on_gpu(folder, weights)), expected, FP16)


@pytest.mark.parametrize("name", on_a_card_but(["gemma2 cuda int4"], FOLDERS))
def test_a_genai_folder_matches_the_cpu(name):
    folder = exported(name)
    expected = text_logits(on_cpu(folder, None))
    assert_near(text_logits(on_gpu(folder, None)), expected, BF16 if "bf16" in name else FP16)


@pytest.mark.parametrize("name", on_a_card_but(["llama"], ADAPTERS))
def test_an_adapter_matches_peft(name):
    family, folder, expected = adapter(name)
    assert relative_error(true_logits(family), expected).mean() > 2 * BF16
    logits = text_logits(on_gpu(checkpoint(family)), adapter=folder)
    assert_near(logits, expected, BF16)


@pytest.mark.card
@pytest.mark.parametrize("name", ADAPTERS)
def test_an_adapter_on_int4_weights_matches_the_cpu(name):
    family, folder, _ = adapter(name)
    expected = text_logits(on_cpu(checkpoint(family), "int4"), adapter=folder)
    logits = text_logits(on_gpu(checkpoint(family), "int4"), adapter=folder)
    assert_near(logits, expected, FP16)


@pytest.mark.card
@pytest.mark.parametrize("window", [None, 700])
@pytest.mark.parametrize("name", HEADS)
def test_a_long_prompt_with_real_heads_matches_the_cpu(name, window, tmp_path):
    mistral = {"model_type": "mistral", "architectures": ["MistralForCausalLM"]}
    folder = HEADS[name].write(tmp_path, **mistral, sliding_window=window)
    text, prompt = random_text(2600), 2550
    expected = prefill_and_decode(on_cpu(folder, "int8"), text, prompt)
    assert_near(prefill_and_decode(on_gpu(folder, "int8"), text, prompt), expected, FP16)


@pytest.mark.card
@pytest.mark.parametrize("weights", FORMS)
@pytest.mark.parametrize("name", WIDTHS)
def test_real_widths_match_the_cpu_in_steps_of_any_size(name, weights, tmp_path):
    folder, text = WIDTHS[name].write(tmp_path), random_text(140)
    expected = prefill_and_decode(on_cpu(folder, weights), text, len(text))
    model = on_gpu(folder, weights)
    for prompt in 2, 8, 9, 16, 17, 33, 64, 65, 137:
        logits = prefill_and_decode(model, text[: prompt + 3], prompt)
        assert_near(logits, expected[: prompt + 3], tolerance_of(weights))


@pytest.mark.card
@pytest.mark.parametrize("weights", FORMS)
def test_the_best_token_is_found_in_a_real_vocabulary(weights, tmp_path):
    folder = Llama(1, 128, 256, 4, 2, 64, 128256).write(tmp_path)
    text = generate(on_gpu(folder, weights), random_text(5), min_length=60, max_length=60)
    assert_greedy(text, 5, on_cpu(folder, weights), tolerance_of(weights))

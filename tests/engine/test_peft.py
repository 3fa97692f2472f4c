"""Adapters through GenAI's module, against peft."""

import json
import re
import shutil

import numpy as np
import onnxruntime_genai as og
import pytest
from safetensors.numpy import load_file, save_file

from support import scoring
from support.families import TOKENS, family_checkpoint, reference_logits
from support.fixtures import genai_folder, linked_copy, with_json
from support.peft_adapters import adaptable_folder, onnx_adapter, peft_adapter, peft_logits
from support.scoring import relative_error

PROMPT = 40
SCALINGS = {
    "patterns": {
        "rank_pattern": {"q_proj": 2, r"^model\.layers\.1\.mlp\..*": 13},
        "alpha_pattern": {"1.self_attn.q_proj": 1, "q_proj": 7, "(k|v)_proj": 30, "proj": 99},
    },
    "rsLoRA": {"use_rslora": True, "lora_alpha": 5, "rank_pattern": {"down_proj": 3}},
    "the head": {"target_modules": ["lm_head", "v_proj"]},
    "one layer": {"target_modules": ["up_proj", "k_proj"], "layers_to_transform": [1]},
}
REFUSED_OPTIONS = [
    ({"use_dora": True}, "use_dora is true, and DoRA is not supported"),
    ({"modules_to_save": ["lm_head"]}, "modules_to_save is .*replacing modules"),
    ({"bias": "all"}, 'bias is "all"'),
    ({"lora_bias": True}, "lora_bias is true"),
    ({"peft_type": "IA3"}, 'peft_type is "IA3"'),
    ({"init_lora_weights": "pissa"}, "pissa.*changes the model's own weights"),
    ({"layer_replication": [[0, 2], [1, 2]]}, "layer_replication is"),
    ({"alora_invocation_tokens": [5]}, "alora_invocation_tokens is"),
    ({"use_a_future_variant": True}, "use_a_future_variant is true"),
    ({"r": 4}, r"\[8, 256\], and by the config should have \[4, 256\]"),
    ({"r": 2000}, "rank 2000, which should be 1 to 1024"),
    ({"alpha_pattern": {"(": 1}}, "alpha_pattern: the pattern .* is not valid"),
]
QUERY = "base_model.model.model.layers.0.self_attn.q_proj"


def open_exactly(checkpoint):
    return scoring.load(checkpoint, threads=1, weights="original")


def adapted(model, adapters, *names):
    generator = scoring.new_generator(model)
    for name in names:
        generator.set_active_adapter(adapters, name)
    return generator


def prefill_and_decode(generator):
    rows = []
    for piece in [TOKENS[:PROMPT], *([token] for token in TOKENS[PROMPT:])]:
        generator.append_tokens(piece)
        rows.append(generator.get_logits().ravel())
    return np.array(rows)


def logits_with(model, path):
    adapters = og.Adapters(model)
    adapters.load(str(path), "lora")
    return prefill_and_decode(adapted(model, adapters, "lora"))


def assert_matches_peft(model, checkpoint, adapter, path=None):
    expected = peft_logits(checkpoint, adapter)[PROMPT - 1 :]
    assert relative_error(reference_logits(checkpoint)[PROMPT - 1 :], expected).min() > 0.01
    assert relative_error(logits_with(model, path or adapter), expected).max() < 1e-4


@pytest.fixture(scope="module")
def llama():
    return family_checkpoint("llama")


@pytest.fixture(scope="module")
def assert_refused(llama):
    """Checks the error that an adapter gives, and that the model and the name are still usable."""
    good = peft_adapter(llama)
    model = scoring.load(adaptable_folder(llama, good), threads=1)
    expected = logits_with(model, good)

    def check(path, message):
        adapters = og.Adapters(model)
        with pytest.raises(RuntimeError, match=message):
            adapters.load(str(path), "lora")
        adapters.load(str(good), "lora")
        assert np.array_equal(prefill_and_decode(adapted(model, adapters, "lora")), expected)

    return check


@pytest.mark.parametrize(
    "family", ["llama", "phi2", "phi4mini", "qwen3", "gemma2", "gemma3vision", "granite"]
)
def test_a_peft_folder_loads_onto_a_checkpoint(family):
    checkpoint = family_checkpoint(family)
    assert_matches_peft(open_exactly(checkpoint), checkpoint, peft_adapter(checkpoint))


@pytest.mark.parametrize("family", ["llama", "phi4mini", "qwen3"])
def test_a_peft_folder_loads_onto_a_genai_folder(family):
    checkpoint = family_checkpoint(family)
    model = scoring.load(genai_folder(checkpoint, "fp32"), threads=1)
    assert_matches_peft(model, checkpoint, peft_adapter(checkpoint))


@pytest.mark.parametrize("scaling", SCALINGS)
def test_options_that_choose_ranks_scales_and_modules(llama, scaling):
    assert_matches_peft(open_exactly(llama), llama, peft_adapter(llama, **SCALINGS[scaling]))


def test_a_quantised_model_follows_its_adapter(llama):
    adapter = peft_adapter(llama)
    logits = logits_with(scoring.load(llama, threads=1, weights="int8"), adapter)
    assert relative_error(logits, peft_logits(llama, adapter)[PROMPT - 1 :]).mean() < 0.05


@pytest.mark.parametrize("backend", ["cpu", "ort"])
def test_an_adapter_file_of_another_rank_fills_a_graphs_inputs(llama, backend):
    model = scoring.load(adaptable_folder(llama, peft_adapter(llama)), 1, backend)
    adapter = peft_adapter(llama, seed=1, r=3)
    assert_matches_peft(model, llama, adapter, onnx_adapter(adapter))


def test_generators_with_different_adapters_take_turns_on_one_model(llama):
    model = open_exactly(llama)
    folders = {"first": peft_adapter(llama), "second": peft_adapter(llama, seed=1, r=3)}
    adapters = og.Adapters(model)
    runs = [(adapted(model, adapters), reference_logits(llama))]
    for name, folder in folders.items():
        adapters.load(str(folder), name)
        runs.append((adapted(model, adapters, name), peft_logits(llama, folder)))
    for start, end in [(0, PROMPT), (PROMPT, PROMPT + 1), (PROMPT + 1, len(TOKENS))]:
        for generator, expected in runs:
            generator.append_tokens(TOKENS[start:end])
            assert relative_error(generator.get_logits().ravel(), expected[end - 1]) < 1e-4


def test_the_later_of_two_active_adapters_takes_the_projections_that_they_share(llama):
    model, later = open_exactly(llama), peft_adapter(llama)
    adapters = og.Adapters(model)
    adapters.load(str(peft_adapter(llama, **SCALINGS["one layer"])), "earlier")
    adapters.load(str(later), "later")
    logits = prefill_and_decode(adapted(model, adapters, "earlier", "later"))
    assert np.array_equal(logits, logits_with(model, later))


def test_adapted_logits_have_the_same_bits_however_they_are_computed(llama):
    adapter = peft_adapter(llama)
    model = scoring.load(llama, threads=3, weights="int4")
    adapters = og.Adapters(model)
    adapters.load(str(adapter), "lora")
    at_once = adapted(model, adapters, "lora")
    at_once.append_tokens(TOKENS)
    in_pieces = logits_with(scoring.load(llama, threads=1, weights="int4"), adapter)
    assert np.array_equal(at_once.get_logits().ravel(), in_pieces[-1])


def test_an_adapter_follows_the_rescaling_of_int4_weights(llama, tmp_path):
    def unequal(source, file):
        """The same function, with half of the inputs so large that quantising must rescale them."""
        folder = shutil.copytree(source, tmp_path / file)
        tensors = load_file(source / file)
        for name, tensor in tensors.items():
            if name.endswith("layernorm.weight"):
                tensor[::2] *= 4
            elif re.search(r"(q|k|v|gate|up)_proj\.(lora_A\.)?weight", name):
                tensor[:, ::2] /= 4
        save_file(tensors, folder / file)
        return folder

    adapter = peft_adapter(llama)
    model = scoring.load(unequal(llama, "model.safetensors"), weights="int4")
    logits = logits_with(model, unequal(adapter, "adapter_model.safetensors"))
    expected, unadapted = peft_logits(llama, adapter), reference_logits(llama)
    rounding = relative_error(
        prefill_and_decode(scoring.new_generator(model)), unadapted[PROMPT - 1 :]
    )
    assert relative_error(logits, expected[PROMPT - 1 :]).mean() < 1.3 * rounding.mean()


def test_a_loaded_adapter_no_longer_needs_its_files(llama, tmp_path):
    model, adapter = open_exactly(llama), peft_adapter(llama)
    folder = shutil.copytree(adapter, tmp_path / "entraîné")
    adapters = og.Adapters(model)
    adapters.load(str(folder), "lora")
    weights = folder / "adapter_model.safetensors"
    weights.write_bytes(bytes(weights.stat().st_size))
    logits = prefill_and_decode(adapted(model, adapters, "lora"))
    assert np.array_equal(logits, logits_with(model, adapter))


@pytest.mark.parametrize(("options", "message"), REFUSED_OPTIONS)
def test_an_option_that_we_lack_is_named(llama, assert_refused, tmp_path, options, message):
    source = peft_adapter(llama)
    config = json.loads((source / "adapter_config.json").read_text()) | options
    assert_refused(with_json(source, tmp_path, "adapter_config.json", config), message)


@pytest.mark.parametrize(
    ("name", "shape", "message"),
    [
        (f"{QUERY}.lora_B.weight", None, "has no tensor .*q_proj.lora_B.weight"),
        (f"{QUERY}.lora_A.weight", (8, 64), r"\[8, 64\].*\[8, 128\].*of this one's sizes"),
        (QUERY.replace(".0.", ".2.") + ".lora_A.weight", (8, 128), "layers.2.*lacks.* 2 layers"),
        ("base_model.model.h.0.attn.c_attn.lora_A.weight", (8, 128), "c_attn, which this model"),
        ("base_model.model.model.norm.weight", (128,), "norm.weight, and replacing modules"),
    ],
)
def test_a_tensor_that_does_not_fit_is_named(llama, assert_refused, tmp_path, name, shape, message):
    weights = linked_copy(peft_adapter(llama), tmp_path) / "adapter_model.safetensors"
    tensors = load_file(weights)
    tensors.pop(name, None)
    weights.unlink()
    save_file(tensors | ({name: np.ones(shape, np.float32)} if shape else {}), weights)
    assert_refused(tmp_path, message)


def test_an_adapted_embedding_is_refused(llama, assert_refused):
    adapter = peft_adapter(llama, target_modules=["embed_tokens", "q_proj"])
    assert_refused(adapter, "adapting the embedding is not supported; merge")


def test_files_that_are_cut_off_or_missing_are_named(llama, assert_refused, tmp_path):
    adapter = peft_adapter(llama)
    cut = tmp_path / "cut.onnx_adapter"
    cut.write_bytes(onnx_adapter(adapter).read_bytes()[:5000])
    assert_refused(cut, "cut.onnx_adapter is cut off")
    weights = linked_copy(adapter, tmp_path) / "adapter_model.safetensors"
    assert_refused(weights, "not an .onnx_adapter file.*the whole folder")
    whole = weights.read_bytes()
    weights.unlink()
    assert_refused(tmp_path, "has no adapter_model.safetensors")
    weights.write_bytes(whole[:-10])
    assert_refused(tmp_path, "adapter_model.safetensors is cut off")

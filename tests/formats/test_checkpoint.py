"""Hugging Face checkpoints, opened directly, against transformers."""

import json
import shutil

import torch  # isort: skip (it needs a newer C++ library than the one GenAI would load)

import numpy as np
import onnxruntime_genai as og
import pytest
import transformers

from support.fixtures import genai_folder, linked_copy, tiny_checkpoint

TOKENS = np.random.default_rng(0).integers(3, 256, 80, dtype=np.int32)
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
VARIANTS = {
    "fp32": {},
    "fp16": {"dtype": "float16"},
    "bf16 in shards": {"dtype": "bfloat16", "max_shard_size": "200KB"},
    "tied": {"tie_word_embeddings": True},
    "biases": {"attention_bias": True, "mlp_bias": True},
    "head_dim": {"head_dim": 48, "num_key_value_heads": 1},
    "odd sizes": {"hidden_size": 72, "intermediate_size": 101, "vocab_size": 259},
    "linear": {"rope_parameters": {"rope_type": "linear", "factor": 4.0, "rope_theta": 500.0}},
    "llama3": {"rope_parameters": {**LLAMA3, "rope_theta": 500000.0}},
}


def small_checkpoint(**overrides):
    return tiny_checkpoint(**{"vocab_size": 256, **overrides})


def our_logits(model_name, weights=None):
    config = og.Config(str(model_name))
    if weights:
        options = {"session_options": {"tokenmill.weights": weights}}
        config.overlay(json.dumps({"model": {"decoder": options}}))
    model = og.Model(config)
    generator = og.Generator(model, og.GeneratorParams(model))
    generator.append_tokens(TOKENS)
    return np.array(generator.get_logits()).ravel()


def distance_from_transformers(folder, weights="original"):
    model = transformers.LlamaForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        expected = model(torch.from_numpy(TOKENS).long()[None]).logits[0, -1].numpy()
    return np.linalg.norm(our_logits(folder, weights) - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("variant", VARIANTS)
def test_logits_match_transformers(variant):
    assert distance_from_transformers(small_checkpoint(**VARIANTS[variant])) < 1e-4


def test_the_spelling_of_transformers_4(tmp_path):
    folder = linked_copy(small_checkpoint(), tmp_path)
    config = json.loads((folder / "config.json").read_text())
    del config["rope_parameters"], config["head_dim"]
    config.update(rope_theta=500000.0, rope_scaling=LLAMA3)
    (folder / "config.json").unlink()
    (folder / "config.json").write_text(json.dumps(config))
    assert distance_from_transformers(folder) < 1e-4


def test_fewer_bits_cost_more_accuracy():
    folder = small_checkpoint(**VARIANTS["odd sizes"])
    int8, int4 = (distance_from_transformers(folder, weights) for weights in ("int8", "int4"))
    assert 1e-4 < int8 < 0.05 < int4 < 0.5


def test_a_hub_name_loads_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(RuntimeError, match="tokenmill pull org/tiny"):
        og.Model("org/tiny")
    repository = tmp_path / "models--org--tiny"
    linked_copy(small_checkpoint(), repository / "snapshots" / "0123abc")
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("0123abc")
    np.testing.assert_array_equal(our_logits("org/tiny"), our_logits(small_checkpoint()))


def test_genai_config_wins_where_a_folder_has_both(tmp_path):
    exported = genai_folder(tiny_checkpoint(), "fp32")
    folder = linked_copy(exported, tmp_path)
    for name in ("config.json", "model.safetensors"):
        shutil.copyfile(small_checkpoint() / name, folder / name)
    np.testing.assert_array_equal(our_logits(folder), our_logits(exported))


def test_defaults_are_those_that_the_builder_exports():
    def defaults(folder):
        model = og.Model(str(folder))
        tokenizer = og.Tokenizer(model)
        ids = [tokenizer.bos_token_id, tokenizer.pad_token_id, *tokenizer.eos_token_ids]
        return model.type, ids, og.GeneratorParams(model).get_search_options()

    assert defaults(tiny_checkpoint()) == defaults(genai_folder(tiny_checkpoint(), "fp32"))

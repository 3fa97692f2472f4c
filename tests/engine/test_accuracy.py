"""The real SmolLM2-135M, against transformers and GenAI."""

import numpy as np
import onnx
import pytest
import torch
import transformers

from support import scoring
from support.fixtures import genai_folder, hub_checkpoint, linked_copy
from support.genai import on_genai
from support.passage import PASSAGE

POSITIONS = 200


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(hub_checkpoint())


@pytest.fixture(scope="module")
def tokens(tokenizer):
    ids = tokenizer.encode(PASSAGE)
    assert len(ids) >= POSITIONS
    return ids[:POSITIONS]


@pytest.fixture(scope="module")
def oracle():
    return transformers.AutoModelForCausalLM.from_pretrained(hub_checkpoint(), dtype=torch.float32)


@pytest.fixture(scope="module")
def expected_logits(oracle, tokens):
    with torch.no_grad():
        return oracle(torch.tensor([tokens])).logits[0].numpy()


@pytest.fixture(scope="module", params=["checkpoint", "genai folder"])
def unquantised(request):
    if request.param == "checkpoint":
        return scoring.load(hub_checkpoint(), weights="original")
    return scoring.load(genai_folder(hub_checkpoint(), "fp32"))


def test_fp32_logits_are_those_of_transformers(unquantised, tokens, expected_logits):
    ends = [1, 2, 3, 40, 41, 170, 171, POSITIONS]
    logits = scoring.logits_after(unquantised, np.split(tokens, ends[:-1]))
    assert scoring.relative_error(logits, expected_logits[np.array(ends) - 1]).max() < 1e-4


def test_fp32_greedy_text_is_that_of_transformers(unquantised, oracle, tokenizer):
    question = [{"role": "user", "content": "Why is the sky blue?"}]
    prompt = tokenizer.apply_chat_template(question, add_generation_prompt=True)["input_ids"]
    expected = oracle.generate(torch.tensor([prompt]), do_sample=False, max_length=80)[0].tolist()
    assert scoring.generate(unquantised, prompt, max_length=80) == expected


def test_a_checkpoint_is_close_to_fp32_by_default(tokens, expected_logits):
    logits = scoring.logits_of_each(scoring.load(hub_checkpoint()), tokens)
    divergence = scoring.kl_divergence(logits, expected_logits).mean()
    print(f"mean KL divergence at int8: {divergence:.4f}")
    assert divergence < 0.01


def test_a_checkpoint_at_int4_is_far_closer_than_genais_export(tokens, expected_logits):
    def divergence(model):
        return scoring.kl_divergence(scoring.logits_of_each(model, tokens), expected_logits).mean()

    exported = divergence(scoring.load(genai_folder(hub_checkpoint(), "int4")))
    ours = divergence(scoring.load(hub_checkpoint(), weights="int4"))
    print(f"mean KL divergence at int4: {ours:.4f}, and {exported:.4f} for GenAI's export")
    assert ours < 0.55 * exported


def with_float_activations(folder, destination):
    """The same weights with no accuracy_level, which GenAI then multiplies in fp32."""
    graph = onnx.load(folder / "model.onnx", load_external_data=False)
    for node in graph.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 0
    linked_copy(folder, destination)
    for name in ("model.onnx", "model.onnx.data"):  # ONNX Runtime follows no link out of a folder
        (destination / name).unlink()
    (destination / "model.onnx").write_bytes(graph.SerializeToString())
    (destination / "model.onnx.data").write_bytes((folder / "model.onnx.data").read_bytes())
    return destination


def test_int4_is_as_near_exact_arithmetic_as_genai_is(tokens, tmp_path):
    folder = genai_folder(hub_checkpoint(), "int4")
    exact_folder = with_float_activations(folder, tmp_path)
    exact = on_genai(scoring.with_folder, scoring.logits_of_all, exact_folder, tokens)
    theirs = on_genai(scoring.with_folder, scoring.logits_of_each, folder, tokens)
    ours = scoring.logits_of_each(scoring.load(folder), tokens)
    distances = [scoring.relative_error(logits, exact).mean() for logits in (ours, theirs)]
    print("distance from exact arithmetic: ours {:.4f}, GenAI's {:.4f}".format(*distances))
    assert distances[0] <= 1.1 * distances[1]

    # Whichever asks for float activations, the graph or the setting, gets them.
    for model in (
        scoring.load(exact_folder, kv="fp32"),
        scoring.load(folder, kv="fp32", activations="fp32"),
    ):
        logits = scoring.logits_after(model, [tokens[:-1], tokens[-1:]])
        assert scoring.relative_error(logits, exact[-2:]).max() < 1e-4


@pytest.mark.parametrize("source", ["int4 folder", "int8 checkpoint"])
def test_logits_have_the_same_bits_however_they_are_computed(source, tokens):
    folder = genai_folder(hub_checkpoint(), "int4") if "folder" in source else hub_checkpoint()
    text = (tokens * 2)[:290]  # more than one step
    options = {"max_length": 300}
    at_once = scoring.logits_after(scoring.load(folder, threads=1), [text], **options)[-1]
    model = scoring.load(folder, threads=3)
    for chunk_size in (1, 5, 64):
        chunked = scoring.logits_after(model, [text], chunk_size=chunk_size, **options)
        assert np.array_equal(chunked[-1], at_once)
    pieces = [text[:270], *([token] for token in text[270:])]
    assert np.array_equal(scoring.logits_after(model, pieces, **options)[-1], at_once)


def test_the_instruction_set_can_be_forced(monkeypatch, tokens, expected_logits):
    monkeypatch.setenv("TOKENMILL_ISA", "portable")
    logits = scoring.logits_after(scoring.load(hub_checkpoint(), weights="original"), [tokens[:9]])
    assert scoring.relative_error(logits, expected_logits[8]) < 1e-4
    monkeypatch.setenv("TOKENMILL_ISA", "mmx")
    with pytest.raises(RuntimeError, match=r'TOKENMILL_ISA is "mmx".*portable'):
        scoring.load(hub_checkpoint())

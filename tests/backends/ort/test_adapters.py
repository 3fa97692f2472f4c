"""An .onnx_adapter file gives a graph on ONNX Runtime the results of peft and of GenAI."""

import torch  # noqa: F401  # isort: skip (it needs a newer C++ library than GenAI would load)

import numpy as np
import onnxruntime_genai as og
import pytest

from support.decoding import fresh_outputs, logits_with_adapters, open_model, start
from support.families import TOKENS, family_checkpoint, reference_logits
from support.fixtures import genai_folder
from support.genai import on_genai
from support.peft_adapters import adaptable_folder, onnx_adapter, peft_adapter, peft_logits
from support.shared_steps import outputs_on_threads
from support.toy_graphs import WIDTH, Toy
from support.walks import assert_close, tokens
from support.workshop import in_workshop

ON_ORT = {"tokenmill.backend": "ort"}
PROMPT = 20
APPENDS = [TOKENS[:PROMPT], *([token] for token in TOKENS[PROMPT:])]
A, B = (f"model.layers.0.attn.q_proj.lora_{part}.MatMul.weight" for part in "AB")
OPTIONS = {
    "wide": {},
    "narrow": {"seed": 1, "r": 4},
    "partial": {"seed": 2, "r": 2, "target_modules": ["q_proj", "down_proj"]},
}


def peft_folder(name):
    return peft_adapter(family_checkpoint("llama"), **OPTIONS[name])


def expected_logits(name):
    checkpoint = family_checkpoint("llama")
    rows = peft_logits(checkpoint, peft_folder(name)) if name else reference_logits(checkpoint)
    return rows[PROMPT - 1 :]


def adapter_file(folder, arrays):
    in_workshop("adapter_makers.write_onnx_adapter", folder / "made.onnx_adapter", arrays)
    return folder / "made.onnx_adapter"


@pytest.fixture
def folder():
    return adaptable_folder(family_checkpoint("llama"), peft_folder("wide"))


@pytest.mark.parametrize("name", [None, *OPTIONS])
def test_logits_are_pefts(folder, name):
    files = {0: [onnx_adapter(peft_folder(name))]} if name else {}
    assert_close(logits_with_adapters(folder, APPENDS, files, ON_ORT), expected_logits(name))


@pytest.mark.parametrize(
    "turns",
    [
        {0: ["wide", "narrow"]},
        {0: ["wide", "partial"]},
        {0: ["partial", "wide"]},
        {3: ["narrow"], 9: ["partial"]},
    ],
    ids=str,
)
def test_the_later_wins_from_the_next_run_on_as_in_genai(folder, turns):
    files = {
        turn: [onnx_adapter(peft_folder(name)) for name in names] for turn, names in turns.items()
    }
    expected = on_genai(logits_with_adapters, folder, APPENDS, files)
    assert_close(logits_with_adapters(folder, APPENDS, files, ON_ORT), expected)


def test_generators_that_share_steps_keep_their_own_adapters(folder):
    names = [None, *OPTIONS] * 3
    jobs = [(APPENDS, name and onnx_adapter(peft_folder(name))) for name in names]
    for name, logits in zip(names, outputs_on_threads(folder, jobs), strict=True):
        assert_close(np.vstack(logits)[:, 0], expected_logits(name))


def test_it_may_give_inputs_that_have_no_default(tmp_path):
    folder = Toy(extra_inputs=True).save(tmp_path)
    random = np.random.default_rng(0)
    inputs = {"order": random.permutation(WIDTH), "steering": random.random((1, 1, WIDTH), "f4")}
    logits = logits_with_adapters(folder, [tokens(9)], {0: [adapter_file(tmp_path, inputs)]})
    (expected,) = on_genai(fresh_outputs, folder, [tokens(9)], inputs=inputs)
    assert_close(logits, expected[0])


@pytest.mark.parametrize(
    ("shapes", "dtype", "message"),
    [
        ({"lora": (128, 4)}, "f4", 'no input "lora".* 28 inputs, such as "model.layers.0'),
        ({"input_ids": (1, 4)}, "i8", 'no input "input_ids"'),
        ({A: (128, 4)}, "f2", "is float16, and the graph takes float32"),
        ({A: (4, 128)}, "f4", r"shape \[4, 128\], and the graph takes \[128, any\]"),
        ({B: (128,)}, "f4", r"shape \[128\], and the graph takes \[any, 128\]"),
        ({A: (128, 4), B: (5, 128)}, "f4", "has rank 4 .*lora_B.* has rank 5"),
    ],
)
def test_one_that_does_not_fit_is_refused(folder, shapes, dtype, message, tmp_path):
    file = adapter_file(tmp_path, {name: np.ones(shape, dtype) for name, shape in shapes.items()})
    model = open_model(folder, ON_ORT)
    adapters = og.Adapters(model)
    with pytest.raises(RuntimeError, match=message):
        adapters.load(str(file), "one")
    adapters.load(str(onnx_adapter(peft_folder("narrow"))), "one")
    generator = start(model)
    generator.set_active_adapter(adapters, "one")
    generator.append_tokens(np.array(APPENDS[0], np.int32))
    assert_close(generator.get_logits()[0], expected_logits("narrow")[:1])


def test_a_graph_without_such_inputs_says_how_to_get_them():
    model = open_model(genai_folder(family_checkpoint("llama"), "fp32"), ON_ORT)
    with pytest.raises(RuntimeError, match="Export it with its LoRA weights as inputs"):
        og.Adapters(model).load(str(onnx_adapter(peft_folder("wide"))), "one")

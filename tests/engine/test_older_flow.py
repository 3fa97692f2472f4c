"""GenAI 0.5's calls, through the C ABI, since today's Python module has dropped them."""

import ctypes
import json
from ctypes import POINTER, byref, c_char_p, c_double, c_int32, c_size_t, c_void_p

import pytest

from support import scoring
from support.fixtures import linked_copy
from support.media_folders import media_folder
from support.media_runs import greedy, processed, set_inputs
from support.paths import LIBRARY

BOS, EOS = 1, 2
PROMPT = [100, 2000, 30000, 400]

library = ctypes.CDLL(str(LIBRARY))


def call(name, *arguments, returns=None):
    function = getattr(library, f"Oga{name}")
    function.restype = returns or c_void_p
    result = function(*arguments)
    if returns is None and result:
        raise RuntimeError(call("ResultGetError", c_void_p(result), returns=c_char_p).decode())
    return result


def create(name, *arguments):
    handle = c_void_p()
    call(name, *arguments, byref(handle))
    return handle


def array(tokens):
    return (c_int32 * len(tokens))(*tokens), c_size_t(len(tokens))


def read(prefix, handle, index):
    count = call(f"{prefix}GetSequenceCount", handle, c_size_t(index), returns=c_size_t)
    data = call(f"{prefix}GetSequenceData", handle, c_size_t(index), returns=POINTER(c_int32))
    return data[:count]


def sequences_of(rows):
    sequences = create("CreateSequences")
    for row in rows:
        call("AppendTokenSequence", *array(row), sequences)
    return sequences


def new_params(model, rows=None, **options):
    params = create("CreateGeneratorParams", model)
    for name, value in options.items():
        call("GeneratorParamsSetSearchNumber", params, name.encode(), c_double(value))
    if rows:
        call("GeneratorParamsSetInputSequences", params, sequences_of(rows))
    return params


def generate(folder, rows, **options):
    model = create("CreateModel", bytes(folder))
    result = create("Generate", model, new_params(model, rows, **options))
    count = call("SequencesCount", result, returns=c_size_t)
    return [read("Sequences", result, index) for index in range(count)]


def continuation(true_logits, prompt, count):
    tokens = list(prompt)
    for _ in range(count):
        tokens.append(int(true_logits(tokens)[-1].argmax()))
    return tokens[len(prompt) :]


def edited(folder, destination, name, edit):
    file = linked_copy(folder, destination) / name
    contents = json.loads(file.read_text())
    edit(contents)
    file.unlink()
    file.write_text(json.dumps(contents))
    return destination


def test_generate_returns_each_prompt_with_its_pads_and_its_text(folder, true_logits):
    assert generate(folder, [PROMPT, [9]], max_length=9) == [
        PROMPT + continuation(true_logits, PROMPT, 5),
        [9, EOS, EOS, EOS, *continuation(true_logits, [9], 5)],
    ]


def test_generate_returns_the_best_beams(folder):
    options = {"num_beams": 3, "num_return_sequences": 2, "max_length": 10}
    _, expected = scoring.beam_search(scoring.load(folder), [scoring.append(PROMPT)], **options)
    assert generate(folder, [PROMPT], **options) == expected


def test_the_loop_stores_the_closing_eos(folder, true_logits, tmp_path):
    text = continuation(true_logits, PROMPT, 2)
    ending = edited(
        folder, tmp_path, "genai_config.json", lambda c: c["model"].update(eos_token_id=text[-1])
    )
    model = create("CreateModel", bytes(ending))
    params = new_params(model)
    call("GeneratorParamsTryGraphCaptureWithMaxBatchSize", params, 1)
    call("GeneratorParamsSetInputIDs", params, *array(PROMPT), c_size_t(4), c_size_t(1))
    generator = create("CreateGenerator", model, params)
    streamed = []
    while not call("Generator_IsDone", generator, returns=ctypes.c_bool):
        for _ in range(len(streamed)):  # it may be left out or repeated
            call("Generator_ComputeLogits", generator)
        call("Generator_GenerateNextToken", generator)
        streamed.append(read("Generator_", generator, 0)[-1])
    assert streamed == text


def test_the_model_sees_a_bos_that_the_tokenizer_asks_for(folder, true_logits, tmp_path):
    def ask_for_bos(tokenizer):
        name = "<|im_start|>"
        parts = [
            {"SpecialToken": {"id": name, "type_id": 0}},
            {"Sequence": {"id": "A", "type_id": 0}},
        ]
        tokenizer["post_processor"] = {
            "type": "TemplateProcessing",
            "single": parts,
            "pair": parts,
            "special_tokens": {name: {"id": name, "ids": [BOS], "tokens": [name]}},
        }

    with_bos = edited(folder, tmp_path, "tokenizer.json", ask_for_bos)
    text = continuation(true_logits, [BOS, *PROMPT], 5)
    assert text != continuation(true_logits, PROMPT, 5)
    assert generate(with_bos, [PROMPT], max_length=9) == [PROMPT + text]
    assert generate(with_bos, [[BOS, *PROMPT]], max_length=10) == [[BOS, *PROMPT, *text]]


def test_mistakes_are_named(folder):
    model = create("CreateModel", bytes(folder))
    params = new_params(model)
    with pytest.raises(RuntimeError, match="no prompt"):
        create("Generate", model, params)
    with pytest.raises(RuntimeError, match=r"4 tokens .* 2 rows of 3"):
        call("GeneratorParamsSetInputIDs", params, *array(PROMPT), c_size_t(3), c_size_t(2))
    with pytest.raises(RuntimeError, match="max_length, 4"):
        create("CreateGenerator", model, new_params(model, [PROMPT], max_length=4))
    generator = create("CreateGenerator", model, params)
    with pytest.raises(RuntimeError, match=r"3 sequences .* batch_size is 1"):
        call("Generator_AppendTokenSequences", generator, sequences_of([PROMPT] * 3))


def test_a_processors_tensors_on_the_params_are_the_prompt():
    folder = media_folder("qwen2_5_vl")
    reference = scoring.load(folder)
    arrays = processed(reference, "it is {} of", [(160, 90)])
    tensors = create("CreateNamedTensors")
    for name, values in arrays.items():
        kind = {"float32": 1, "int32": 6, "int64": 7}[values.dtype.name]
        shape = values.ctypes.shape_as(ctypes.c_int64), c_size_t(values.ndim)
        tensor = create("CreateTensorFromBuffer", c_void_p(values.ctypes.data), *shape, kind)
        call("NamedTensorsSet", tensors, name.encode(), tensor)
    prompt = arrays["input_ids"][0].tolist()
    model = create("CreateModel", bytes(folder))
    params = new_params(model, max_length=len(prompt) + 5)
    call("GeneratorParamsSetInputs", params, tensors)
    _, expected = greedy(set_inputs(scoring.new_generator(reference), arrays), 5)
    assert read("Sequences", create("Generate", model, params), 0) == prompt + expected

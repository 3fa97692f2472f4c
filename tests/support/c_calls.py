"""Corner cases of the C ABI's small objects, for whichever library is given."""

import ctypes
import json
from ctypes import byref, c_bool, c_char_p, c_double, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path

INT32, STRING = 6, 8


class FailedError(Exception):
    pass


class Library:
    def __init__(self, path):
        self.functions = ctypes.CDLL(str(path))

    def value(self, returns, name, *arguments):
        function = self.functions[f"Oga{name}"]
        function.restype = returns
        return function(*arguments)

    def call(self, name, *arguments):
        if result := self.value(c_void_p, name, *arguments):
            self.value(None, "DestroyResult", c_void_p(result))
            raise FailedError

    def get(self, kind, name, *arguments):
        """What the function writes through its last parameter."""
        out = kind()
        self.call(name, *arguments, byref(out))
        return out if kind is c_void_p else out.value

    def new(self, name, *arguments):
        return self.get(c_void_p, name, *arguments)

    def tensor(self, shape, element_type=INT32, data=None):
        return self.new("CreateTensorFromBuffer", data, *array(c_int64, shape), element_type)

    def describe(self, tensor):
        shape, rank = array(c_int64, [0] * self.get(c_size_t, "TensorGetShapeRank", tensor))
        self.call("TensorGetShape", tensor, shape, rank)
        return self.get(c_int32, "TensorGetType", tensor), list(shape)

    def strings(self, handle):
        indexes = map(c_size_t, range(self.get(c_size_t, "StringArrayGetCount", handle)))
        return [self.get(c_char_p, "StringArrayGetString", handle, index) for index in indexes]


def array(kind, values):
    return (kind * len(values))(*values), c_size_t(len(values))


def outcome(action, *arguments):
    try:
        return action(*arguments)
    except FailedError:
        return "fails"


def tensors(oga, _folder):
    def made(shape, element_type=INT32, data=None):
        return outcome(lambda: oga.describe(oga.tensor(shape, element_type, data)))

    buffer = (c_int32 * 8)()
    borrowing = oga.tensor([2, 4], data=buffer)
    return {
        **{f"type {code}": made([2], code) for code in [*range(1, 8), *range(9, 14), 16]},
        **{f"shape {shape}": made(shape) for shape in [[], [0], [3, 0], [2, -1], [1] * 9]},
        "scalar in a buffer": made([], data=buffer),
        "undefined": made([2], 0),
        "string": made([2], STRING),
        "borrowed": oga.new("TensorGetData", borrowing).value == ctypes.addressof(buffer),
        "rank 1": outcome(oga.call, "TensorGetShape", borrowing, *array(c_int64, [0])),
        "rank 3": outcome(oga.call, "TensorGetShape", borrowing, *array(c_int64, [0] * 3)),
    }


def named_tensors(oga, _folder):
    named = oga.new("CreateNamedTensors")
    for size, name in enumerate([b"b", b"", b"a", b"b", b"gone"], 1):
        oga.call("NamedTensorsSet", named, name, oga.tensor([size]))
    return {
        "deleted": [outcome(oga.call, "NamedTensorsDelete", named, b"gone") for _ in range(2)],
        "count": oga.get(c_size_t, "NamedTensorsCount", named),
        "names": sorted(oga.strings(oga.new("NamedTensorsGetNames", named))),
        "replaced": oga.describe(oga.new("NamedTensorsGet", named, b"b")),
        "missing": oga.new("NamedTensorsGet", named, b"gone").value,
    }


def sequences(oga, _folder):
    rows = oga.new("CreateSequences")
    for row in [[1, 2], []]:
        oga.call("AppendTokenSequence", *array(c_int32, row), rows)
    indexes = [c_size_t(index) for index in [0, 2, 2, 4]]
    seen = {"appended": [outcome(oga.call, "AppendTokenToSequence", -7, rows, i) for i in indexes]}
    for index in range(4):
        count = oga.value(c_size_t, "SequencesGetSequenceCount", rows, c_size_t(index))
        data = oga.value(ctypes.POINTER(c_int32), "SequencesGetSequenceData", rows, c_size_t(index))
        seen[f"row {index}"] = data[:count] if data else None
    return {**seen, "count": oga.value(c_size_t, "SequencesCount", rows)}


def string_arrays(oga, _folder):
    strings = oga.new("CreateStringArrayFromStrings", *array(c_char_p, [b"", b"\xff"]))
    oga.call("StringArrayAddString", strings, "é".encode())
    return {
        "all": oga.strings(strings),
        "none": oga.strings(oga.new("CreateStringArrayFromStrings", *array(c_char_p, []))),
        "past the end": outcome(oga.get, c_char_p, "StringArrayGetString", strings, c_size_t(3)),
    }


def batches(oga, folder):
    tokenizer = oga.new("CreateTokenizerFromPath", bytes(folder))
    ids = (c_int32 * 8)(19556, 28, 2, 2, 1, 905, 2, 17)

    def encoded(texts):
        return oga.describe(oga.new("TokenizerEncodeBatch", tokenizer, *array(c_char_p, texts)))

    def decoded(shape):
        tensor = oga.tensor(shape, data=ids)
        return oga.strings(oga.new("TokenizerDecodeBatch", tokenizer, tensor))

    lists = [[], [b""], [b"", b""], [b"", b"a b"], [b"a b c"]]
    shapes = [[2, 4], [2, 1], [8], [2, 2, 2], [2, 0]]
    return {
        **{f"encode {texts}": outcome(encoded, texts) for texts in lists},
        **{f"decode {shape}": outcome(decoded, shape) for shape in shapes},
    }


OVERLAYS = [
    "",
    "{}",
    "[]",
    '{"search": {"top_k": 3}',
    '{"search": {"top_k": 3, "top_k": 4}}',
    {"colour": {}},
    {"colour": "red", "search": {"top_k": 3}},
    {"colour": []},
    {"search": {"top_k": 3, "colour": 1}},
    {"search": {"top_k": None}},
    {"search": {"top_k": "3"}},
    {"search": {"top_k": True}},
    {"search": {"top_k": 3.0}},
    {"search": {"top_k": 3.5}},
    {"search": {"do_sample": 1}},
    {"search": {"max_length": 10}},
    {"model": {"context_length": 10}},
    {"model": {"context_length": 0}},
    {"model": {"eos_token_id": 7}},
    {"model": {"eos_token_id": [7, 8]}},
    {"model": {"eos_token_id": []}},
    {"model": {"pad_token_id": 7}},
    {"model": {"decoder": {"colour": "red"}}},
    {"model": {"decoder": {"inputs": {"colour": "red"}}}},
    {"model": {"decoder": {"session_options": {"colour": "red"}}}},
    {"model": {"decoder": {"session_options": {"colour": 1}}}},
    {"model": {"decoder": {"session_options": {"provider_options": [{"cuda": {"a": "b"}}]}}}},
    {"model": {"decoder": {"session_options": {"provider_options": [{"cuda": {"a": 1}}]}}}},
]


def overlays(oga, folder):
    def loaded(config):
        model = oga.new("CreateModelFromConfig", config)
        params = oga.new("CreateGeneratorParams", model)
        tokenizer = oga.new("CreateTokenizer", model)
        eos = ctypes.POINTER(c_int32)()
        count = oga.get(c_size_t, "TokenizerGetEosTokenIds", tokenizer, byref(eos))
        seen = [eos[:count], oga.get(c_int32, "TokenizerGetPadTokenId", tokenizer)]
        for name in [b"top_k", b"max_length"]:
            seen.append(oga.get(c_double, "GeneratorParamsGetSearchNumber", params, name))
        for kind, handle in [
            ("Tokenizer", tokenizer),
            ("GeneratorParams", params),
            ("Model", model),
        ]:
            oga.value(None, f"Destroy{kind}", handle)
        return seen

    seen = {}
    config = oga.new("CreateConfig", bytes(folder))
    for overlay in OVERLAYS:
        text = overlay if isinstance(overlay, str) else json.dumps(overlay)
        seen[text] = outcome(oga.call, "ConfigOverlay", config, text.encode())
        # What a failed overlay left behind would show in the next one that loads.
        if seen[text] is None:
            seen[text] = outcome(loaded, config)
            config = oga.new("CreateConfig", bytes(folder))
    return seen


def model_data(oga, folder):
    config = oga.new("CreateConfig", bytes(folder))
    graph = (folder / "model.onnx").read_bytes()

    def add(name, data):
        return outcome(oga.call, "ConfigAddModelData", config, name, data, c_size_t(len(data)))

    def remove(name):
        return outcome(oga.call, "ConfigRemoveModelData", config, name)

    def loads():
        return outcome(lambda: bool(oga.new("CreateModelFromConfig", config)))

    return {
        "empty": add(b"model.onnx", b""),
        "no name": [add(b"", graph), remove(b"")],
        "unused": [add(b"other.onnx", b"junk"), loads()],
        "junk": [add(b"model.onnx", b"junk"), add(b"model.onnx", graph), loads()],
        "removed": [remove(b"model.onnx"), remove(b"model.onnx"), loads()],
        "the graph": [add(b"model.onnx", graph), loads()],
    }


def runtime_settings(oga, folder):
    settings = oga.new("CreateRuntimeSettings")

    def device(handle):
        model = oga.new("CreateModelWithRuntimeSettings", bytes(folder), handle)
        return oga.get(c_char_p, "ModelGetDeviceType", model)

    seen = {"null": outcome(device, None), "empty": outcome(device, settings)}
    for name in [b"colour", b"dawnProcTable"]:
        answer = outcome(oga.call, "RuntimeSettingsSetHandle", settings, name, settings)
        seen[name] = answer, outcome(device, settings)
    return seen


def process(oga, _folder):
    names = ["enabled", "ort_lib", "graph_capture", "hit_eos", "filename", "colour"]
    return {
        "bools": [outcome(oga.call, "SetLogBool", name.encode(), c_bool(False)) for name in names],
        "strings": [outcome(oga.call, "SetLogString", name, b"") for name in [b"filename", b"a"]],
        "set GPU": outcome(oga.call, "SetCurrentGpuDeviceId", 0),
        "get GPU": outcome(oga.get, c_int32, "GetCurrentGpuDeviceId"),
    }


CASES = [
    tensors,
    named_tensors,
    sequences,
    string_arrays,
    batches,
    overlays,
    model_data,
    runtime_settings,
    process,
]


def with_genai(case, folder):
    import onnxruntime_genai

    package = Path(onnxruntime_genai.__file__).parent
    return case(Library(package / "libonnxruntime-genai.so"), folder)

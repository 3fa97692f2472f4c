"""Small decoders in the forms that exporters write, none of which our own backend takes."""

import itertools
import json
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

VOCABULARY = 61
HEADS, HEAD_SIZE = 2, 16
WIDTH = HEADS * HEAD_SIZE
CONV_STATE = 2
FLOAT, INT32, INT64 = TensorProto.FLOAT, TensorProto.INT32, TensorProto.INT64


@dataclass(frozen=True)
class Toy:
    # "fused" is GroupQueryAttention, "plain" is written out over a cache that it appends to,
    # "combined" is that with keys and values in one tensor, and "conv" has state alone.
    layers: tuple[str, ...] = ("fused", "fused")
    type: str = "llama"
    context_length: int = 1400
    share_buffer: bool = True
    integers: int = INT64
    floats: int = FLOAT  # of the logits, and of a plain layer's cache
    position_rank: int = 0  # of position_ids, if it has them
    lengths: bool = False  # whether it reads the length inputs of some PyTorch exports
    pruned: bool = False
    window: int = 0
    fixed_positions: int = 0
    rotary_limit: int = 0  # past which it rotates with other tables, by its positions or its mask
    extra_inputs: bool = False

    def save(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(_Builder(self).build(), folder / "model.onnx")
        (folder / "genai_config.json").write_text(json.dumps(self._config()))
        return folder

    def _config(self):
        decoder = {
            "filename": "model.onnx",
            "hidden_size": WIDTH,
            "head_size": HEAD_SIZE,
            "num_attention_heads": HEADS,
            "num_key_value_heads": HEADS,
            "num_hidden_layers": len(self.layers),
            "session_options": {"intra_op_num_threads": 1},
        }
        if "combined" in self.layers:
            decoder["inputs"] = {"past_names": "past_%d"}
            decoder["outputs"] = {"present_names": "present_%d"}
        if "conv" in self.layers:
            decoder["inputs"] = {"past_conv_names": "past.%d.conv"}
            decoder["outputs"] = {"present_conv_names": "present.%d.conv"}
            decoder["conv_cache_size"] = CONV_STATE
            decoder["layer_types"] = [
                "conv" if kind == "conv" else "full_attention" for kind in self.layers
            ]
        if self.window:
            slides = {"slide_inputs": False, "slide_key_value_cache": False}
            decoder["sliding_window"] = {"window_size": self.window, **slides}
        ids = {"eos_token_id": 0, "pad_token_id": 0}
        sizes = {"vocab_size": VOCABULARY, "context_length": self.context_length}
        search = {"past_present_share_buffer": self.share_buffer, "top_k": 1}
        return {"model": {"type": self.type, "decoder": decoder, **ids, **sizes}, "search": search}


class GraphWriter:
    def __init__(self):
        self.graph = helper.make_graph([], "toy", [], [])
        self.names = (f"value {serial}" for serial in itertools.count())

    def constant(self, array, name=None):
        name = name or next(self.names)
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def op(self, op_type, *inputs, outputs=None, **attributes):
        """The first output's name. An input is a name or a constant."""
        inputs = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        outputs = outputs or [next(self.names)]
        self.graph.node.append(helper.make_node(op_type, inputs, outputs, **attributes))
        return outputs[0]

    def input(self, name, element_type, *shape):
        self.graph.input.append(helper.make_tensor_value_info(name, element_type, shape))
        return name

    def output(self, name, element_type, *shape):
        self.graph.output.append(helper.make_tensor_value_info(name, element_type, shape))
        return name

    def model(self):
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(self.graph, opset_imports=opsets, ir_version=8)


class _Builder(GraphWriter):
    def __init__(self, toy):
        super().__init__()
        self.toy = toy
        self.random = np.random.default_rng(0)

    def weights(self, *shape, scale=WIDTH**-0.5):
        return self.random.normal(0, scale, shape).astype("f4")

    def project(self, x, width=WIDTH):
        return self.op("MatMul", x, self.weights(WIDTH, width))

    def build(self):
        toy = self.toy
        ids = self.input("input_ids", toy.integers, "batch", "tokens")
        mask = self.input("attention_mask", toy.integers, "batch", toy.fixed_positions or "total")
        self.mask = self.op("Cast", mask, to=INT64)
        self.total = self.op("Gather", self.op("Shape", mask), 1)
        x = self.add_inputs(self.op("Gather", self.weights(VOCABULARY, WIDTH, scale=1), ids))
        for layer, kind in enumerate(toy.layers):
            x = self.op("Add", x, getattr(self, kind)(self.op("Tanh", x), layer))
        if toy.extra_inputs:  # a bad index here fails a run once its cache has been written
            x = self.op("Gather", x, self.input("order", INT64, WIDTH), axis=2)
        self.op("Identity", x, outputs=[self.output("hidden", FLOAT, "batch", "tokens", WIDTH)])
        if toy.pruned:
            x = self.op("Gather", x, [-1], axis=1)
        logits = self.output(
            "logits", toy.floats, "batch", 1 if toy.pruned else "tokens", VOCABULARY
        )
        # The end token is held down, so that a text's length is its max_length.
        bias = np.where(np.arange(VOCABULARY) == 0, -9, 0).astype("f4")
        self.op(
            "Cast",
            self.op("Add", self.project(x, VOCABULARY), bias),
            outputs=[logits],
            to=toy.floats,
        )
        return self.model()

    def add_inputs(self, x):
        toy = self.toy
        table = self.weights(3 * toy.context_length, WIDTH, scale=1)
        if toy.position_rank:
            shape = [3, "batch", "tokens"][-toy.position_rank :]
            positions = self.input("position_ids", toy.integers, *shape)
            if toy.position_rank == 3:
                positions = self.op("ReduceSum", positions, [0], keepdims=0)
            x = self.op("Add", x, self.op("Gather", table, positions))
        if toy.lengths:
            current = self.input("current_sequence_length", INT32, 1)
            past = self.input("past_sequence_length", INT32, 1, 1)
            kept = self.input("num_logits_to_keep", INT64, 1)
            # This is 1 whatever the length, if all three are fed as they should be.
            index = self.op(
                "Sub", self.op("Add", self.total, self.op("Cast", current, to=INT64)), [1]
            )
            index = self.op("Sub", index, self.op("Mul", self.op("Cast", past, to=INT64), [2]))
            x = self.op("Add", x, self.op("Gather", table, self.op("Add", index, kept)))
        if toy.extra_inputs:
            x = self.op("Add", x, self.input("steering", FLOAT, "batch", 1, WIDTH))
            gain = self.constant(np.ones(1, "f4"), self.input("gain", FLOAT, 1))
            x = self.op("Mul", x, gain)
        return x

    def cache(self, layer, part, element_type):
        fixed = self.toy.fixed_positions
        past, present = f"past_key_values.{layer}.{part}", f"present.{layer}.{part}"
        return (
            self.input(past, element_type, "batch", HEADS, fixed or "past", "kv_cache_dim"),
            self.output(present, element_type, "batch", HEADS, fixed or "total", "kv_cache_dim"),
        )

    def rotary_table(self, function):
        def table(base):
            speeds = base ** -np.linspace(0, 1, HEAD_SIZE // 2)
            return function(np.outer(np.arange(self.toy.context_length), speeds)).astype("f4")

        if not self.toy.rotary_limit:
            return table(100)
        if self.toy.position_rank:
            last = self.op("ReduceMax", "position_ids", keepdims=0)
            is_long = self.op("GreaterOrEqual", last, self.toy.rotary_limit)
        else:
            is_long = self.op("Greater", self.total, self.toy.rotary_limit)
        return self.op("Where", is_long, table(10000), table(100))

    def fused(self, x, layer):
        pasts, presents = zip(
            *(self.cache(layer, part, FLOAT) for part in ["key", "value"]), strict=True
        )
        last = self.op("Sub", self.op("ReduceSum", self.mask, [1], keepdims=0), [1])
        lengths = [self.op("Cast", length, to=INT32) for length in [last, self.total]]
        tables = [self.rotary_table(np.cos), self.rotary_table(np.sin)]
        window = {"local_window_size": self.toy.window, "sliding_window_cache": 1}
        return self.op(
            "GroupQueryAttention",
            *[self.project(x, 3 * WIDTH), "", "", *pasts, *lengths, *tables],
            outputs=[next(self.names), *presents],
            domain="com.microsoft",
            num_heads=HEADS,
            kv_num_heads=HEADS,
            do_rotary=1,
            scale=1.5,
            **(window if self.toy.window else {}),
        )

    def heads(self, x):
        split = self.op("Reshape", self.project(x), [0, 0, HEADS, HEAD_SIZE])
        return self.op("Transpose", split, perm=[0, 2, 1, 3])

    def plain(self, x, layer):
        cached = []
        for part in ["key", "value"]:
            past, present = self.cache(layer, part, self.toy.floats)
            new = self.op("Cast", self.heads(x), to=self.toy.floats)
            cached.append(
                self.op("Cast", self.op("Concat", past, new, outputs=[present], axis=2), to=FLOAT)
            )
        return self.attend(x, *cached)

    def combined(self, x, layer):
        past = self.input(f"past_{layer}", FLOAT, 2, "batch", HEADS, "past", HEAD_SIZE)
        present = self.output(f"present_{layer}", FLOAT, 2, "batch", HEADS, "total", HEAD_SIZE)
        new = self.op("Concat", *(self.op("Unsqueeze", self.heads(x), [0]) for _ in "kv"), axis=0)
        self.op("Concat", past, new, outputs=[present], axis=3)
        return self.attend(x, *(self.op("Gather", present, part) for part in [0, 1]))

    def attend(self, x, keys, values):
        columns = self.op("Range", 0, self.total, 1)
        first = self.op("Sub", self.total, self.op("Gather", self.op("Shape", x), 1))
        rows = self.op("Unsqueeze", self.op("Range", first, self.total, 1), [1])
        real = self.op("Unsqueeze", self.op("Equal", self.mask, 1), [1, 2])
        seen = self.op("And", self.op("LessOrEqual", columns, rows), real)
        scores = self.op("MatMul", self.heads(x), self.op("Transpose", keys, perm=[0, 1, 3, 2]))
        shares = self.op("Softmax", self.op("Where", seen, scores, np.float32(-1e9)))
        mixed = self.op("Transpose", self.op("MatMul", shares, values), perm=[0, 2, 1, 3])
        return self.op("Reshape", mixed, [0, 0, WIDTH])

    def conv(self, x, layer):
        shape = ["batch", WIDTH, CONV_STATE]
        past = self.input(f"past.{layer}.conv", FLOAT, *shape)
        present = self.output(f"present.{layer}.conv", FLOAT, *shape)
        joined = self.op("Concat", past, self.op("Transpose", x, perm=[0, 2, 1]), axis=2)
        self.op("Slice", joined, [-CONV_STATE], [2**31], [2], outputs=[present])
        mixed = self.op(
            "Conv", joined, self.weights(WIDTH, 1, CONV_STATE + 1, scale=1), group=WIDTH
        )
        return self.op("Transpose", mixed, perm=[0, 2, 1])

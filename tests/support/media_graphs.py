"""Small encoders and embedding graphs with the inputs and outputs of GenAI's multimodal folders.

Each feature depends on its own image or sound and on its place among the features, so that a
swap, a shift or a padding row shows in the logits.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL


class Graph:
    """`graph.MatMul(a, b)` adds a node and gives its output. Arrays and lists become constants."""

    def __init__(self, width, floats):
        self.width, self.floats = width, floats
        self.inputs, self.nodes, self.constants = [], [], []
        self.random = np.random.default_rng(0)

    def __getattr__(self, op_type):
        def add(*operands, **attributes):
            output = f"{op_type}_{len(self.nodes)}"
            names = [self._name(operand) for operand in operands]
            self.nodes.append(helper.make_node(op_type, names, [output], **attributes))
            return output

        return add

    def _name(self, operand):
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def input(self, name, kind, shape):
        """One of floats comes in the graph's type, and goes on in fp32."""
        declared = self.floats if kind == FLOAT else kind
        self.inputs.append(helper.make_tensor_value_info(name, declared, shape))
        return name if declared == kind else self.Cast(name, to=FLOAT)

    def projected(self, rows, size):
        return self.MatMul(rows, self.random.normal(0, 2 / size**0.5, (size, self.width)))

    def mean(self, value, axes):
        return self.ReduceMean(self.Cast(value, to=FLOAT), axes=axes, keepdims=0)

    def features(self, summaries, count):
        """[files, width] to [files, count, width]."""
        places = self.Unsqueeze(self.Cast(self.Range(0, count, 1), to=FLOAT), [1])
        turns = self.Mul(places, self.random.uniform(0, 0.2, self.width))
        return self.Sin(self.Add(self.Unsqueeze(summaries, [1]), turns))

    def ragged_features(self, summaries, counts):
        """Each file's own number of rows, one file after another."""
        most = self.ReduceMax(counts, keepdims=0)
        kept = self.Less(self.Range(0, most, 1), self.Unsqueeze(counts, [1]))
        rows = self.Reshape(self.features(summaries, most), [-1, self.width])
        return self.Compress(rows, self.Reshape(kept, [-1]), axis=0)

    def save(self, file, name, value, shape):
        self.nodes.append(helper.make_node("Cast", [value], [name], to=self.floats))
        outputs = [helper.make_tensor_value_info(name, self.floats, [*shape, self.width])]
        graph = helper.make_graph(self.nodes, file.stem, self.inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", 17)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), file)


def _tiled_image(graph, side):
    """A summary of each image's overall view, and how many tiles it has down and across."""
    pixels = graph.input("pixel_values", FLOAT, ["images", "crops", 3, side, side])
    tiles = graph.Div(graph.input("image_sizes", INT64, ["images", 2]), side)
    summaries = graph.projected(graph.mean(graph.Gather(pixels, 0, axis=1), [2, 3]), 3)
    return summaries, graph.Gather(tiles, 0, axis=1), graph.Gather(tiles, 1, axis=1)


def phi3v_vision(graph):
    summaries, down, across = _tiled_image(graph, 336)
    counts = graph.Add(graph.Mul(graph.Add(graph.Mul(across, 144), 12), down), 157)
    return graph.ragged_features(summaries, counts), ["tokens"]


def phi4mm_vision(graph):
    summaries, down, across = _tiled_image(graph, 448)
    mask = graph.input("image_attention_mask", FLOAT, ["images", "crops", 32, 32])
    cells = graph.Cast(graph.Slice(mask, [1, 0, 0], [99, 32, 32], [1, 2, 3], [1, 2, 2]), to=INT64)
    tile = graph.Range(0, graph.Gather(graph.Shape(cells), 1), 1)
    real = graph.Less(tile, graph.Unsqueeze(graph.Mul(down, across), [1]))
    leftmost = graph.Equal(graph.Mod(tile, graph.Unsqueeze(across, [1])), 0)
    rows = graph.ReduceSum(graph.Gather(cells, 0, axis=3), [2], keepdims=0)
    each = graph.Add(graph.ReduceSum(cells, [2, 3], keepdims=0), graph.Where(leftmost, rows, 0))
    counts = graph.Add(graph.ReduceSum(graph.Where(real, each, 0), [1], keepdims=0), 273)
    return graph.ragged_features(summaries, counts), ["tokens"]


def gemma3_vision(graph):
    pixels = graph.input("pixel_values", FLOAT, ["images", 3, "height", "width"])
    return graph.features(graph.projected(graph.mean(pixels, [2, 3]), 3), 256), ["images", 256]


def qwen2_5_vl_vision(graph):
    """Like the real one, it takes one image, whose patches must fill its grid."""
    pixels = graph.input("pixel_values", FLOAT, ["patches", 1176])
    grid = graph.input("image_grid_thw", INT64, [1, 3])
    tokens = graph.Div(graph.ReduceProd(grid, axes=[1], keepdims=0), 4)
    groups = graph.mean(graph.Reshape(pixels, graph.Concat(tokens, [12, 392], axis=0)), [2])
    return graph.Sin(graph.projected(groups, 12)), ["tokens"]


def phi4mm_speech(graph):
    frames = graph.input("audio_embeds", FLOAT, ["sounds", "frames", 80])
    mask = graph.Cast(graph.input("audio_attention_mask", BOOL, ["sounds", "frames"]), to=FLOAT)
    counts = graph.input("audio_sizes", INT64, ["sounds"])
    mode = graph.Cast(graph.input("audio_projection_mode", INT64, [1]), to=FLOAT)
    heard = graph.mean(graph.Mul(frames, graph.Unsqueeze(graph.Mul(mask, 0.1), [2])), [1])
    return graph.ragged_features(graph.Add(graph.projected(heard, 80), mode), counts), ["tokens"]


def embedding(graph, vocab_size, placeholders):
    """`placeholders` has, for each input of features, its leading dimensions and its token's id,
    or None for any negative id. Features take the places of those tokens in order."""
    ids = graph.input("input_ids", INT64, ["batch", "tokens"])
    table = graph.random.normal(0, 0.7, (vocab_size, graph.width))
    rows = graph.Gather(table, graph.Clip(ids, 0, vocab_size - 1))
    for name, (shape, token) in placeholders.items():
        given = graph.Reshape(graph.input(name, FLOAT, [*shape, graph.width]), [-1, graph.width])
        taken = graph.Less(ids, 0) if token is None else graph.Equal(ids, token)
        order = graph.CumSum(graph.Reshape(graph.Cast(taken, to=INT64), [-1]), 0)
        # A random model may say the placeholder itself, which then gets the first row.
        order = graph.Min(graph.Reshape(order, graph.Shape(ids)), graph.Shape(given, end=1))
        features = graph.Gather(graph.Concat(np.ones((1, graph.width)), given, axis=0), order)
        rows = graph.Where(graph.Unsqueeze(taken, [2]), features, rows)
    return rows, ["batch", "tokens"]

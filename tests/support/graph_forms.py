"""The forms of a graph that the recogniser accepts, as edits of the builder's."""

import numpy as np
from onnx import TensorProto, helper

from support.fixtures import genai_folder, tiny_checkpoint
from support.graph_editor import GraphEditor, set_attributes, swap_inputs

# A build takes seconds, so the other forms are edits of these. 160 leaves a block of 64 part full.
BUILDS = {
    "fp32": ["fuse_qkv=false"],
    "int4": ["accuracy_level=0", "block_size=64", "fuse_mlp_gate_up=true", "prune_lm_head=true"],
}
ATTENTION = "layers.1/attn/GroupQueryAttention"
DOWN = "layers.0/mlp/down_proj/MatMul"
NORM = "layers.1/post_attention_layernorm"


def built(precision):
    sizes = {"vocab_size": 256, "hidden_size": 160, "head_dim": 32}
    checkpoint = tiny_checkpoint(
        **sizes, tie_word_embeddings=True, attention_bias=True, mlp_bias=True
    )
    return genai_folder(checkpoint, precision, *BUILDS[precision])


def altered(precision, alter, folder):
    editor = GraphEditor(built(precision))
    alter(editor)
    return editor.save(folder)


def quantise(editor, node, bits, block_size, zero_points=False):
    """Turns a MatMul into a MatMulNBits with random weights."""
    rng = np.random.default_rng(list(node.name.encode()))
    columns, rows = editor.array(node.input[1]).shape
    blocks = -(-columns // block_size)
    node.op_type, node.domain = "MatMulNBits", "com.microsoft"
    set_attributes(node, K=columns, N=rows, bits=bits, block_size=block_size)
    editor.set_input(node, 1, rng.integers(0, 256, (rows, blocks, block_size * bits // 8), "u1"))
    editor.set_input(node, 2, rng.normal(0, 0.2 / 2**bits, (rows, blocks)).astype("f4"))
    if zero_points:
        editor.set_input(node, 3, rng.integers(0, 256, (rows, -(-blocks * bits // 8)), "u1"))


def untie(editor):
    (transpose,) = editor.nodes("Transpose")
    table = editor.array(transpose.input[0]).T[::-1]
    editor.replace_value(transpose.output[0], editor.add_tensor(table))
    editor.remove(transpose)


def quantised(*form):
    def alter(editor):
        untie(editor)
        for node in editor.nodes("MatMul"):
            quantise(editor, node, *form)

    return alter


def random_integers(shape, element_type):
    values = np.random.default_rng(shape).integers(-128, 128, shape)
    return values.astype("i1").astype(helper.tensor_dtype_to_np_dtype(element_type))


def add_integer_tensors(editor, shape, axis, element_type, zero_points):
    """Codes in blocks of 64 along the axis, their scales and any zero points."""
    blocks = [-(-size // 64) if index == axis else size for index, size in enumerate(shape)]
    largest = 256 if element_type in (TensorProto.INT8, TensorProto.UINT8) else 16
    scales = np.random.default_rng(0).normal(0, 0.2 / largest, blocks).astype("f4")
    arrays = [random_integers(shape, element_type), scales, random_integers(blocks, element_type)]
    return [editor.add_tensor(array) for array in arrays[: 2 + zero_points]]


def dequantised(axis, *form):
    def alter(editor):
        untie(editor)
        for node in editor.nodes("MatMul"):
            shape = editor.array(node.input[1]).shape[:: -1 if axis else 1]
            tensors = add_integer_tensors(editor, shape, axis, *form)
            weight = editor.add_node("DequantizeLinear", tensors, axis=-axis, block_size=64)
            node.input[1] = editor.add_node("Transpose", [weight]) if axis else weight

    return alter


def integer_embedding(*form):
    def alter(editor):
        gather = editor.node("embed_tokens/Gather")
        codes, *rest = add_integer_tensors(editor, (256, 160), 1, *form)
        gather.op_type, gather.domain = "GatherBlockQuantized", "com.microsoft"
        gather.input[:] = [codes, "input_ids", *rest]
        set_attributes(gather, block_size=64)
        editor.remove(*editor.nodes("Transpose"))

    return alter


def mix_forms(editor):
    quantise(editor, editor.node("q_proj/MatMul"), 4, 64)
    quantise(editor, editor.node("k_proj/MatMul"), 4, 16, True)
    quantise(editor, editor.node("v_proj/MatMul"), 8, 32)
    quantise(editor, editor.node("up_proj/MatMul"), 4, 32)


def use_gelu(op_type, domain):
    def alter(editor):
        for sigmoid in editor.nodes("Sigmoid"):
            sigmoid.op_type, sigmoid.domain = op_type, domain
            product = editor.node(sigmoid.name.replace("Sigmoid", "Mul"))
            swap_inputs(product)
            editor.skip(product)

    return alter


def tie_with_zero_points(editor):
    zero_points = editor.add_tensor(np.random.default_rng(0).integers(0, 256, (256, 2), "u1"))
    for node in [editor.node("GatherBlockQuantized"), editor.node("lm_head/MatMul")]:
        editor.set_input(node, 3, zero_points)


def share_codes_but_not_scales(editor):
    gather = editor.node("GatherBlockQuantized")
    editor.set_input(gather, 2, editor.array(gather.input[2])[::-1])


def move_biases_into_products(editor):
    for add in editor.nodes("Add"):
        product = next(node for node in editor.graph.node if add.input[0] in node.output)
        editor.set_input(product, 5, add.input[1])
        product.output[0] = add.output[0]
        editor.remove(add)


def rotate_half_of_each_head(editor):
    for table in editor.node(ATTENTION).input[7:9]:
        editor.replace_value(table, editor.add_tensor(editor.array(table)[:, :8]))


def change_numbers(editor):
    for node in editor.nodes("GroupQueryAttention"):
        set_attributes(node, scale=0.3)
    set_attributes(editor.node(NORM), epsilon=0.5)
    set_attributes(editor.node("layers.0/input_layernorm"), epsilon=None)


def swap_projections(editor):
    swap_inputs(editor.node(ATTENTION), 1, 2)


def spell_as_the_old_builder(editor):
    quantised(4, 32, True)(editor)
    editor.model.ir_version = 7
    editor.model.opset_import[0].version = 14
    set_attributes(editor.node("ReduceSum"), keepdims=None)
    for node in editor.nodes("GroupQueryAttention"):
        del node.input[9:]
        set_attributes(node, softcap=None, local_window_size=None, scale=0.0)
    for node in editor.nodes("MatMulNBits"):
        for index in (2, 3):
            editor.set_input(node, index, editor.array(node.input[index]).ravel())


ACCEPTED = {
    "untied": ("fp32", untie),
    "int4 in blocks of 16": ("fp32", quantised(4, 16)),
    "int4 in blocks of 32": ("fp32", quantised(4, 32)),
    "int4 in blocks of 256 with zero points": ("fp32", quantised(4, 256, True)),
    "int8 in blocks of 32": ("fp32", quantised(8, 32)),
    "int8 in blocks of 128 with zero points": ("fp32", quantised(8, 128, True)),
    "one quantised projection": ("fp32", lambda editor: quantise(editor, editor.node(DOWN), 8, 64)),
    "mixed forms of one input": ("fp32", mix_forms),
    "QDQ int4 with zero points": ("fp32", dequantised(0, TensorProto.INT4, True)),
    "QDQ uint8": ("fp32", dequantised(0, TensorProto.UINT8, False)),
    "QDQ uint4 before a Transpose": ("fp32", dequantised(1, TensorProto.UINT4, True)),
    "QDQ int8 before a Transpose": ("fp32", dequantised(1, TensorProto.INT8, False)),
    "an embedding of uint4": ("fp32", integer_embedding(TensorProto.UINT4, False)),
    "an embedding of int4 with zero points": ("fp32", integer_embedding(TensorProto.INT4, True)),
    "exact GELU": ("fp32", use_gelu("Gelu", "")),
    "the old builder's exact GELU": ("fp32", use_gelu("Gelu", "com.microsoft")),
    "tied with zero points": ("int4", tie_with_zero_points),
    "tied codes alone": ("int4", share_codes_but_not_scales),
    "biases inside products": ("int4", move_biases_into_products),
    "partial rotation": ("fp32", rotate_half_of_each_head),
    "other numbers": ("fp32", change_numbers),
    "keys and values swapped": ("fp32", swap_projections),
    "old spellings": ("fp32", spell_as_the_old_builder),
}

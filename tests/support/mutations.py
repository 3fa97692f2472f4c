"""Alters each node of a graph in every small way."""

import itertools
import re
from functools import partial

import onnxruntime_genai as og
from onnx import NodeProto, helper

from support.folders import load_on_the_cpu
from support.graph_editor import set_attributes, swap_inputs

# The tests set us to ignore the first, and GenAI's config must agree with the second.
UNCHANGED = ["accuracy_level", "sliding_window_cache"]


def given_inputs(node):
    return [index for index, name in enumerate(node.input) if name]


def refusal(folder):
    try:
        load_on_the_cpu(og.Config(str(folder)))
    except RuntimeError as error:
        return str(error)
    return None


def additions(editor, node):
    """Alterations that add something, each with what its refusal must name."""

    def change_domain():
        node.domain = "" if node.domain else "com.microsoft"

    def negate(index):
        node.input[index] = editor.add_node("Neg", [node.input[index]])

    yield [node.name, "surprise"], partial(set_attributes, node, surprise=1)
    yield [node.name, "input 20"], partial(editor.set_input, node, 20, editor.graph.input[0].name)
    yield [], change_domain
    for index in given_inputs(node):
        yield [], partial(negate, index)


def other_values(value):
    if isinstance(value, int):
        return {0, 1, -1, value + 1, 2 * value, value // 2} - {value}
    if isinstance(value, float):
        return [0.0, -1.0, 2 * value + 0.25]
    if isinstance(value, bytes):
        return ["none", "other"]
    return [value[::-1]] if isinstance(value, list) else []


def changes(editor, node):
    """Alterations of what is there, each with its description."""

    def leave_out(index):
        node.input[index] = ""
        while node.input and not node.input[-1]:  # an empty last name can crash ONNX Runtime
            node.input.pop()

    def swap_branches():
        first, second = node.attribute
        first.name, second.name = second.name, first.name

    for name, old in {a.name: helper.get_attribute_value(a) for a in node.attribute}.items():
        if name not in UNCHANGED:
            for value in [None, *other_values(old)]:
                yield f"{name} = {value}", partial(set_attributes, node, **{name: value})
    for pair in itertools.combinations(given_inputs(node), 2):
        yield f"inputs {pair} swapped", partial(swap_inputs, node, *pair)
    for index in given_inputs(node):
        yield f"input {index} left out", partial(leave_out, index)
        for values in editor.constants(node.input[index]):
            for other in [values + 1, -values] if values.size <= 3 else []:
                yield f"input {index} = {other}", partial(editor.set_input, node, index, other)
    if len(node.output) > 1:
        yield "outputs reversed", node.output.reverse
    if node.op_type == "If":
        yield "branches swapped", swap_branches
        yield "a branch's outputs swapped", lambda: node.attribute[0].g.output.reverse()
    yield "skipped", lambda: editor.skip(node)


def altered_folders(editor, pattern, alterations, folder):
    """Saves the graph with each alteration of each chosen node in turn."""
    nodes = editor.graph.node
    original = [node.SerializeToString() for node in nodes]
    # Constants are altered through their readers.
    chosen = [n for n in nodes if re.search(pattern, n.name) and n.op_type != "Constant"]
    assert chosen
    for name in [node.name for node in chosen]:
        for count in itertools.count():
            node = next(node for node in nodes if node.name == name)
            label, alter = next(itertools.islice(alterations(editor, node), count, None), (0, None))
            if not alter:
                break
            alter()
            editor.save(folder)
            del nodes[:]
            nodes.extend(map(NodeProto.FromString, original))
            yield name, label

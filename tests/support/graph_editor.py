"""Alters the graph of a GenAI folder."""

import itertools
import json

import numpy as np
import onnx
from onnx import helper, numpy_helper

from support.fixtures import linked_copy


class GraphEditor:
    def __init__(self, folder, file="model.onnx"):
        self.source = folder
        self.file = file
        self.model = onnx.load(folder / file)
        self.graph = self.model.graph
        del self.graph.value_info[:]
        self.serials = itertools.count()

    def save(self, folder):
        """A copy of the folder with the altered graph, whose tensors are all inline."""
        if not (folder / self.file).exists():
            linked_copy(self.source, folder)
            (folder / f"{self.file}.data").unlink()
        (folder / self.file).unlink()
        onnx.save(self.model, folder / self.file)
        return folder

    def nodes(self, op_type):
        return [node for node in self.graph.node if node.op_type == op_type]

    def node(self, name_part):
        return next(node for node in self.graph.node if name_part in node.name)

    def array(self, name):
        return numpy_helper.to_array(next(t for t in self.graph.initializer if t.name == name))

    def constants(self, name):
        """The array that a Constant node gives that name, in a list, or an empty list."""
        nodes = [node for node in self.nodes("Constant") if name in node.output]
        return [numpy_helper.to_array(node.attribute[0].t) for node in nodes]

    def add_input(self, name, shape):
        self.graph.input.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))

    def add_tensor(self, array):
        name = f"tensor {next(self.serials)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
        return name

    def add_node(self, op_type, inputs, **attributes):
        name = f"extra {next(self.serials)}"
        self.graph.node.append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return name

    def remove(self, *nodes):
        for node in nodes:
            self.graph.node.remove(node)

    def skip(self, node):
        """Removes a node, whose readers get its first input."""
        self.replace_value(node.output[0], node.input[0])
        self.remove(node)

    def set_input(self, node, index, value):
        """`value` is a name or an array."""
        node.input.extend([""] * (index + 1 - len(node.input)))
        node.input[index] = value if isinstance(value, str) else self.add_tensor(value)

    def replace_value(self, old, new):
        for node in self.graph.node:
            node.input[:] = [new if name == old else name for name in node.input]


def edit_config(folder, change):
    """`change` alters the "model" object of a saved folder's config."""
    path = folder / "genai_config.json"
    config = json.loads(path.read_text())
    change(config["model"])
    path.unlink()
    path.write_text(json.dumps(config))


def set_attributes(node, **values):
    """A value of None removes the attribute."""
    kept = [attribute for attribute in node.attribute if attribute.name not in values]
    added = [
        helper.make_attribute(key, value) for key, value in values.items() if value is not None
    ]
    del node.attribute[:]
    node.attribute.extend(kept + added)


def swap_inputs(node, first=0, second=1):
    node.input[first], node.input[second] = node.input[second], node.input[first]

"""Seeds for the ONNX reader: the tests' graphs, less their weights and long names."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

from onnx import GraphProto, TensorProto

from support.families import family_checkpoint
from support.fixtures import genai_folder
from support.folders import family_folder
from support.graph_editor import GraphEditor
from support.graph_forms import ACCEPTED, built
from support.media_folders import decoder_checkpoint
from support.peft_adapters import adaptable_folder, peft_adapter
from support.whisper import random_whisper

from .parts import Parts

LARGEST_INLINE = 64
BUILDS = [
    "gemma2",
    "granite",
    "phi2",
    "phi35",
    "qwen3",
    "gemma3, int4, fuse_mlp_gate_up=true",
    "llama, int4, op_types_to_quantize=MatMul/Gather",
]


def move_out(tensor: TensorProto) -> None:
    """To a file that targets/onnx.cc makes up."""
    if len(tensor.raw_data) > LARGEST_INLINE:
        tensor.external_data.add(key="location", value=str(len(tensor.raw_data)))
        tensor.data_location = TensorProto.EXTERNAL
        tensor.ClearField("raw_data")


def shrink(graph: GraphProto, short: Callable[[str], str]) -> None:
    for field in ("value_info", "metadata_props", "doc_string"):
        graph.ClearField(field)
    for item in [*graph.initializer, *graph.output]:
        item.name = short(item.name)
    for tensor in graph.initializer:
        move_out(tensor)
    for node in graph.node:
        node.ClearField("name")
        node.input[:], node.output[:] = map(short, node.input), map(short, node.output)
        for attribute in node.attribute:
            if attribute.HasField("t"):
                attribute.t.ClearField("name")
                move_out(attribute.t)
            if attribute.HasField("g"):
                shrink(attribute.g, short)


def shrunk(editor: GraphEditor) -> bytes:
    names = {port.name: port.name for port in [*editor.graph.input, *editor.graph.output]}
    shrink(editor.graph, lambda name: name and names.setdefault(name, f"v{len(names)}"))
    return editor.model.SerializeToString()


def seed(folder: Path, alter: Callable[[GraphEditor], None] | None = None, **more: object) -> Parts:
    """The config is not named as JSON, so that it is seldom what changes."""
    model = json.loads((folder / "genai_config.json").read_text())["model"] | more
    del model["decoder"]["session_options"]
    parts: Parts = {"config": {"model": model}}
    for file in sorted(folder.glob("*.onnx")):
        editor = GraphEditor(folder, file.name)
        if alter:
            alter(editor)
        parts[file.name] = shrunk(editor)
    return parts


def onnx() -> Iterator[Parts]:
    for precision, alter in ACCEPTED.values():
        yield seed(built(precision), alter)
    for build in BUILDS:
        yield seed(family_folder(*build.split(", ")))
    yield seed(family_folder("qwen3", "fp16", provider="cuda"))
    yield seed(genai_folder(random_whisper(), "fp32"))
    llama = family_checkpoint("llama")
    yield seed(genai_folder(llama, "fp32", f"adapter_path={peft_adapter(llama)}"))
    yield seed(adaptable_folder(llama, peft_adapter(llama)))
    on_a_grid = genai_folder(decoder_checkpoint("qwen2_5_vl"), "fp32", "exclude_embeds=true")
    yield seed(on_a_grid, embedding={"filename": "unread"})

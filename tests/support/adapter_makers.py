"""The workshop's jobs for LoRA adapters."""

import json
import re
import shutil

import numpy as np
import onnx
import onnxruntime
import peft
import safetensors.numpy
import torch

from support import makers


@torch.no_grad()
def random_adapter(folder, checkpoint, seed, settings):
    model = peft.get_peft_model(makers.load(checkpoint), peft.LoraConfig(**settings))
    torch.manual_seed(seed)
    for name, parameter in model.named_parameters():
        if "lora_" in name:
            parameter.normal_(0, 0.2 if "lora_B" in name else 1).div_(parameter.shape[-1] ** 0.5)
    model.save_pretrained(folder)


def logits(checkpoint, adapter, tokens):
    model = peft.PeftModel.from_pretrained(makers.load(checkpoint), adapter)
    return makers.logits_of(model, tokens)


def _weights_by_graph_name(adapter):
    """Transposed and scaled, under names such as model.layers.0.attn.q_proj.lora_A.MatMul."""
    config = json.loads((adapter / "adapter_config.json").read_text())
    assert not (config["use_rslora"] or config["rank_pattern"] or config["alpha_pattern"])
    weights = {}
    for key, weight in safetensors.numpy.load_file(adapter / "adapter_model.safetensors").items():
        if match := re.fullmatch(r"base_model\.model\.(.*\.lora_([AB]))\.weight", key):
            scale = config["lora_alpha"] / config["r"] if match[2] == "B" else 1
            weights[match[1].replace("self_attn", "attn") + ".MatMul"] = weight.T * scale
    return weights


def nodes(adapter):
    names = _weights_by_graph_name(adapter)
    return ["/" + re.sub(r"(?<!layers)\.", "/", name) for name in names]


def export(adapter, file, dtype):
    arrays = {
        f"{name}.weight": np.ascontiguousarray(weight, dtype)
        for name, weight in _weights_by_graph_name(adapter).items()
    }
    write_onnx_adapter(file, arrays)


def write_onnx_adapter(file, arrays):
    result = onnxruntime.AdapterFormat()
    result.set_adapter_version(1)
    result.set_model_version(1)
    result.set_parameters(
        {name: onnxruntime.OrtValue.ortvalue_from_numpy(array) for name, array in arrays.items()}
    )
    result.export_adapter(str(file))


def open_slots(baked, folder):
    """Turns the LoRA weights that the builder baked into a graph into inputs."""
    shutil.copytree(baked, folder)
    model = onnx.load(folder / "model.onnx", load_external_data=False)
    graph = model.graph
    for weight in graph.initializer:
        if ".lora_" in weight.name:
            declared, empty = list(weight.dims), list(weight.dims)
            axis = 1 if ".lora_A." in weight.name else 0
            declared[axis], empty[axis] = weight.name.split(".lora_")[0] + ".rank", 0
            name, kind = weight.name, weight.data_type
            graph.input.append(onnx.helper.make_tensor_value_info(name, kind, declared))
            weight.CopyFrom(onnx.helper.make_tensor(name, kind, empty, b"", raw=True))
    for value in [value for value in graph.value_info if "lora_" in value.name]:
        graph.value_info.remove(value)
    onnx.save(model, folder / "model.onnx")

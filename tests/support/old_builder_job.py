"""The workshop's job that runs the old builder on today's ONNX Runtime and transformers."""

import json
import runpy
import sys
from types import SimpleNamespace

from support import makers  # isort: skip (it imports PyTorch first)

from onnxruntime.quantization import QuantFormat, matmul_nbits_quantizer


def export(script, checkpoint, folder, precision, provider):
    sys.modules["onnxruntime.quantization.matmul_4bits_quantizer"] = SimpleNamespace(
        MatMul4BitsQuantizer=matmul_nbits_quantizer.MatMulNBitsQuantizer, QuantFormat=QuantFormat
    )
    create_model = runpy.run_path(str(script))["create_model"]
    model = makers.load(checkpoint)
    for layer in model.model.layers:
        layer.self_attn.rotary_emb = None  # the builder hands it around, and never reads it
    config = _config_of_transformers_4(checkpoint)
    loaded = {"AutoConfig": config, "GenerationConfig": config, "AutoModelForCausalLM": model}
    for name, result in loaded.items():
        create_model.__globals__[name] = SimpleNamespace(
            from_pretrained=lambda *_, result=result, **__: result
        )
    paths = map(str, (checkpoint, folder))
    create_model(None, *paths, precision, provider, str(folder.parent / "cache"), hf_token="false")


def _config_of_transformers_4(checkpoint):
    keys = json.loads((checkpoint / "config.json").read_text())
    rotary = keys.pop("rope_parameters")
    keys["_name_or_path"] = str(checkpoint)
    keys["rope_theta"] = rotary["rope_theta"]
    keys["partial_rotary_factor"] = rotary.get("partial_rotary_factor", 1.0)
    if rotary["rope_type"] != "default":
        keys["rope_scaling"] = rotary
    return SimpleNamespace(**{key: value for key, value in keys.items() if value is not None})

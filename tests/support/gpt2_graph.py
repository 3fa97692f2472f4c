"""GPT-2 as a GenAI folder, which the model builder does not make.

It has the form that ONNX Runtime's optimiser gives it: int32 inputs, and a fused Attention that
keeps a layer's keys and values in one tensor.
"""

import json

import onnx
import safetensors.numpy

from support.fixtures import cached
from support.toy_graphs import FLOAT, INT32, GraphWriter


def gpt2_folder(checkpoint):
    def make(folder):
        config = json.loads((checkpoint / "config.json").read_text())
        stored = safetensors.numpy.load_file(checkpoint / "model.safetensors")
        weights = {name.removeprefix("transformer."): array for name, array in stored.items()}
        folder.mkdir()
        onnx.save(_Gpt2(config, weights).build(), folder / "model.onnx")
        (folder / "genai_config.json").write_text(json.dumps(_genai_config(config)))

    return cached("gpt2-graph", checkpoint.name, make)


def _genai_config(config):
    decoder = {
        "filename": "model.onnx",
        "head_size": config["n_embd"] // config["n_head"],
        "num_key_value_heads": config["n_head"],
        "num_hidden_layers": config["n_layer"],
        "inputs": {"past_names": "past_%d"},
        "outputs": {"present_names": "present_%d"},
    }
    ids = dict.fromkeys(["eos_token_id", "pad_token_id"], config["eos_token_id"])
    sizes = {"vocab_size": config["vocab_size"], "context_length": config["n_positions"]}
    return {"model": {"type": "gpt2", "decoder": decoder, **ids, **sizes}}


class _Gpt2(GraphWriter):
    def __init__(self, config, weights):
        super().__init__()
        self.config, self.weights = config, weights

    def parameters(self, module):
        return self.weights[f"{module}.weight"], self.weights[f"{module}.bias"]

    def norm(self, x, module):
        epsilon = self.config["layer_norm_epsilon"]
        return self.op("LayerNormalization", x, *self.parameters(module), epsilon=epsilon)

    def linear(self, x, module):
        weight, bias = self.parameters(module)
        return self.op("Add", self.op("MatMul", x, weight), bias)

    def attend(self, x, mask, layer):
        heads = self.config["n_head"]
        size = self.config["n_embd"] // heads
        past = self.input(f"past_{layer}", FLOAT, 2, "batch", heads, "past", size)
        present = self.output(f"present_{layer}", FLOAT, 2, "batch", heads, "total", size)
        return self.op(
            "Attention",
            *[x, *self.parameters(f"h.{layer}.attn.c_attn"), mask, past],
            outputs=[next(self.names), present],
            domain="com.microsoft",
            num_heads=heads,
            unidirectional=1,
        )

    def build(self):
        words, places = self.weights["wte.weight"], self.weights["wpe.weight"]
        ids = self.input("input_ids", INT32, "batch", "tokens")
        positions = self.input("position_ids", INT32, "batch", "tokens")
        mask = self.input("attention_mask", INT32, "batch", "total")
        logits = self.output("logits", FLOAT, "batch", "tokens", len(words))
        x = self.op("Add", self.op("Gather", words, ids), self.op("Gather", places, positions))
        for layer in range(self.config["n_layer"]):
            block = f"h.{layer}"
            mixed = self.attend(self.norm(x, f"{block}.ln_1"), mask, layer)
            x = self.op("Add", x, self.linear(mixed, f"{block}.attn.c_proj"))
            wide = self.linear(self.norm(x, f"{block}.ln_2"), f"{block}.mlp.c_fc")
            wide = self.op("FastGelu", wide, domain="com.microsoft")
            x = self.op("Add", x, self.linear(wide, f"{block}.mlp.c_proj"))
        self.op("MatMul", self.norm(x, "ln_f"), words.T, outputs=[logits])
        return self.model()

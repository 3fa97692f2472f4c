"""The workshop's jobs: making checkpoints, exporting them, and running them in transformers."""

import json
import runpy
import shutil
import sys

import torch  # isort: skip (it needs a newer C++ library than the one GenAI would load)

import safetensors.torch
import transformers
from onnxruntime_genai.models import builder
from transformers.initialization import no_init_weights

# Imported on first use, which would otherwise be in every fork.
_ = transformers.LlamaForCausalLM, transformers.GPT2Tokenizer, transformers.AutoModelForCausalLM


def tiny_llama(folder, settings, dtype, max_shard_size):
    torch.manual_seed(0)
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**settings))
    # Fresh norms are all 1 and fresh biases all 0, which would hide mistakes in both.
    with torch.no_grad():
        for parameter in model.parameters():
            noise = 0.08 * torch.randn_like(parameter)
            parameter.copy_(parameter + noise if parameter.ndim == 1 else noise)
    model.to(getattr(torch, dtype)).save_pretrained(folder, max_shard_size=max_shard_size)


@torch.no_grad()
def random_model(folder, architecture, settings, dtype, max_shard_size):
    model_class = getattr(transformers, architecture)
    with no_init_weights():
        model = model_class(model_class.config_class(**settings))
    model.tie_weights()
    torch.manual_seed(0)
    spread = model.config.get_text_config().hidden_size ** -0.5
    neutral_norm = 0 if architecture.startswith(("Gemma", "Qwen3_5")) else 1
    for name, parameter in model.named_parameters():
        if parameter.ndim > 1:
            parameter.normal_(0, spread)
        else:
            parameter.normal_(neutral_norm if name.endswith("weight") else 0, 0.1)
    packed = _draw_mxfp4_experts(model) if architecture == "GptOssForCausalLM" else {}
    model.to(getattr(torch, dtype)).save_pretrained(folder, max_shard_size=max_shard_size)
    if packed:
        file = folder / "model.safetensors"
        tensors = safetensors.torch.load(file.read_bytes())
        safetensors.torch.save_file(tensors | packed, file, {"format": "pt"})


def _draw_mxfp4_experts(model):
    """The builder takes gpt-oss's int4 experts from MXFP4 tensors. The floats get their values."""
    packed = {}
    for name, parameter in model.named_parameters():
        if name.endswith("_proj"):
            experts, inputs, outputs = parameter.shape
            codes = torch.randint(16, (experts, outputs, inputs // 32, 32), dtype=torch.uint8)
            exponents = torch.randint(-6, -4, codes.shape[:-1])
            magnitudes = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])[(codes & 7).long()]
            values = torch.where(codes < 8, magnitudes, -magnitudes) * 2.0 ** exponents[..., None]
            parameter.copy_(values.flatten(2).mT)
            packed[f"{name}_blocks"] = codes[..., ::2] + 16 * codes[..., 1::2]
            packed[f"{name}_scales"] = (exponents + 127).to(torch.uint8)
    return packed


@torch.no_grad()
def random_whisper(folder, settings, dtype):
    """Its blocks outweigh its tied embedding, or else each token would predict itself."""
    model = transformers.WhisperForConditionalGeneration(transformers.WhisperConfig(**settings))
    torch.manual_seed(0)
    for name, parameter in model.named_parameters():
        if parameter.ndim > 1:
            gain = 1 if "embed" in name else 2
            parameter.normal_(0, gain * parameter[0].numel() ** -0.5)
        else:
            parameter.normal_(1 if name.endswith("weight") else 0, 0.1)
    model.to(getattr(torch, dtype)).save_pretrained(folder)


@torch.no_grad()
def whisper_greedily(checkpoint, features, prompt, most):
    """For each clip, its likeliest tokens to the first EOS, and the logits that chose them."""
    model = load(checkpoint)
    results = []
    for clip in torch.tensor(features):
        heard = model.get_encoder()(clip[None])
        tokens, rows, cache = list(prompt), [], None
        while len(tokens) < most and tokens[-1] != model.config.eos_token_id:
            new = torch.tensor([tokens[-1:] if cache else tokens])
            output = model(encoder_outputs=heard, decoder_input_ids=new, past_key_values=cache)
            cache = output.past_key_values
            rows.append(output.logits[0, -1])
            tokens.append(int(rows[-1].argmax()))
        results.append((tokens, torch.stack(rows).numpy()))
    return results


def whisper_features(sounds, mel_bins=80):
    extractor = transformers.WhisperFeatureExtractor(mel_bins)
    return extractor(sounds, sampling_rate=16000, return_tensors="np").input_features


def load(checkpoint):
    architecture = json.loads((checkpoint / "config.json").read_text())["architectures"][0]
    # The other implementations of attention leave out Gemma 2's cap.
    options = {"dtype": torch.float32, "attn_implementation": "eager"}
    return getattr(transformers, architecture).from_pretrained(checkpoint, **options)


@torch.no_grad()
def logits_of(model, tokens):
    def run(count):
        return model(input_ids=torch.tensor([tokens[:count]])).logits[0]

    logits = run(len(tokens))
    rotary = getattr(model.config, "rope_parameters", None) or {}
    if rotary.get("rope_type") == "longrope":
        short = rotary["original_max_position_embeddings"]
        logits[:short] = run(short)
    return logits.numpy()


def logits(checkpoint, tokens):
    return logits_of(load(checkpoint), tokens)


def export(checkpoint, folder, precision, provider, extra_options):
    _mend_gemma3()
    _mend_smollm3()
    arguments = ["-i", checkpoint, "-o", folder, "-p", precision, "-e", provider]
    arguments += ["-c", folder.parent / "cache", "--extra_options", "hf_token=false"]
    sys.argv[1:] = [*map(str, arguments), *extra_options]
    runpy.run_module(builder.__name__, run_name="__main__")
    # The builder names a tokenizer class that GenAI refuses.
    if "Qwen3_5Tokenizer" in (folder / "tokenizer_config.json").read_text():
        for name in ("tokenizer.json", "tokenizer_config.json"):
            shutil.copyfile(checkpoint / name, folder / name)


def _mend_gemma3():
    """The builder expects transformers 4's rotary settings, which were not by type of layer."""
    read = transformers.AutoConfig.from_pretrained

    def read_for_builder(*arguments, **options):
        config = read(*arguments, **options)
        by_builder = sys._getframe(1).f_globals["__name__"] == "__main__"
        if by_builder and config.model_type.startswith("gemma3"):
            text = config.get_text_config()
            text.rope_local_base_freq = text.rope_parameters["sliding_attention"]["rope_theta"]
            text.rope_parameters = text.rope_parameters["full_attention"]
        return config

    transformers.AutoConfig.from_pretrained = read_for_builder


def _mend_smollm3():
    """The builder fails on the layers that do not turn their queries and keys."""
    make_attention = builder.SmolLM3Model.make_attention

    def mended(self, layer, *arguments, **options):
        self.attention_attrs["rope"] = self.no_rope_layers[layer] == 1
        make_attention(self, layer, *arguments, **options)

    builder.SmolLM3Model.make_attention = mended

"""Seeds for the readers of configs."""

from collections.abc import Iterator

from support.processor_configs import SOUND_FILE, processor_files, sound_config, step

from .checkpoints import SIZES, checkpoints, peft_folder
from .parts import Parts

FILTER = {"hardware_device_type": "GPU", "hardware_vendor_id": 1, "hardware_device_id": 2}
SESSION = {
    "intra_op_num_threads": 2,
    "graph_optimization_level": "ORT_ENABLE_ALL",
    "custom_ops_library": "ops.so",
    "ep_context_enable": False,
    "config_entries": {"tokenmill.kv": "int8", "tokenmill.prefix_cache_tokens": "64"},
    "provider_options": [{"cuda": {"device_id": "0", "device_filtering_options": FILTER}}],
}
DECODER = {
    "filename": "model.onnx",
    "head_size": 2,
    "inputs": {"past_key_names": "past.%d.key"},
    "outputs": {"logits": "out"},
    "sliding_window": {"window_size": 4, "layers": [0]},
    "run_options": {"a": "b"},
    "session_options": SESSION,
}
SECTIONS = {
    "search": {"max_length": 8, "do_sample": True, "top_p": 0.5, "num_beams": 2},
    "speculative": {"max_draft_tokens": 4},
    "engine": {"dynamic_batching": {"block_size": 16, "gpu_utilization_factor": 0.5}},
}


def genai(kind: str, **keys: object) -> dict[str, object]:
    return {"model": {"type": kind, "context_length": 8, "eos_token_id": [1, 2], **keys}}


def whisper_steps() -> dict[str, object]:
    frames = {"n_fft": 400, "hop_length": 160}
    steps = [step("STFTNorm", **frames), step("LogMelSpectrum", chunk_size=30, n_mel=80, **frames)]
    return sound_config(step("AudioDecoder"), *steps)


def configs() -> Iterator[Parts]:
    plain = genai("llama", decoder=DECODER, pad_token_id=0, tokenizer_dir="words") | SECTIONS
    yield {"genai_config.json": plain}
    yield {"genai_config.json": genai("llama"), "overlay.json": genai("phi3", draft=DECODER)}
    for kind in ("phi3v", "gemma3", "qwen2_5_vl", "phi4mm"):
        graphs = {name: {"filename": "a.onnx"} for name in ("vision", "speech", "embedding")}
        yield {"genai_config.json": genai(kind, **graphs), **processor_files(kind)}
    yield {"genai_config.json": genai("whisper", encoder={}), SOUND_FILE: whisper_steps()}
    yield {
        "config.json": {"model_type": "whisper"},
        "preprocessor_config.json": {"feature_size": 80, "chunk_length": 30, "n_fft": 400},
    }
    tiles = {"size": {"longest_edge": 32}, "max_image_size": {"longest_edge": 16}}
    yield {
        "config.json": {"model_type": "idefics3", "text_config": SIZES},
        "preprocessor_config.json": tiles | {"image_mean": [0.5] * 3, "resample": 1},
        "processor_config.json": {"image_seq_len": 4},
    }
    yield {
        "config.json": SIZES | {"model_type": "llama", "eos_token_id": 1},
        "generation_config.json": {"eos_token_id": [2], "do_sample": True, "top_k": 5, "top_p": 1},
        "tokenizer_config.json": {"eos_token": {"content": "a"}, "bos_token": "a"},
        "tokenizer.json": {"added_tokens": [{"id": 3, "content": "a"}]},
    }
    overlay = {"model": {"context_length": 64, "decoder": {"head_size": 2}}}
    for parts in checkpoints():
        yield parts | {"overlay.json": overlay}
    yield peft_folder()

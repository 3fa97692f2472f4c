"""Times llama.cpp or OpenVINO GenAI on a GGUF file, as worker.py times the other two.

Usage: peer_worker.py ENGINE FILE THREADS SETTINGS, where SETTINGS is JSON for the engine
       peer_worker.py quantise FROM TO
"""

import functools
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from harness import random_tokens

# From a prompt and a count, the seconds until the first token, and for that many more.
Generate = Callable[[list[int], int], tuple[float, float]]


def quiet_llama() -> Any:
    import llama_cpp
    from llama_cpp._logger import set_verbose

    set_verbose(False)
    llama_cpp.llama_backend_init()
    return llama_cpp


def quantise(source: str, result: str) -> None:
    llama = quiet_llama()
    params = llama.llama_model_quantize_default_params()
    params.ftype, params.pure = llama.LLAMA_FTYPE_MOSTLY_Q4_0, True
    sys.exit(llama.llama_model_quantize(source.encode(), result.encode(), params))


def on_llama_cpp(file: str, threads: int, settings: dict[str, object]) -> Generate:
    """Through its C API. The settings are fields of llama_context_params."""
    llama = quiet_llama()
    model = llama.llama_model_load_from_file(file.encode(), llama.llama_model_default_params())
    vocab_size = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))

    @functools.cache  # so that only the warm-up pays for touching its buffers
    def context_for(length: int) -> object:
        params = llama.llama_context_default_params()
        params.n_ctx = params.n_batch = length
        params.n_threads = params.n_threads_batch = threads
        for name, value in settings.items():
            setattr(params, name, value)
        return llama.llama_init_from_model(model, params)

    def next_token(context: object, tokens: list[int]) -> int:
        array = (llama.llama_token * len(tokens))(*tokens)
        if llama.llama_decode(context, llama.llama_batch_get_one(array, len(tokens))) != 0:
            raise RuntimeError("llama_decode failed")
        logits = llama.llama_get_logits_ith(context, -1)
        return int(np.ctypeslib.as_array(logits, (vocab_size,)).argmax())

    def generate(prompt: list[int], new: int) -> tuple[float, float]:
        context = context_for(len(prompt) + new)
        llama.llama_memory_clear(llama.llama_get_memory(context), False)
        start = time.perf_counter()
        token = next_token(context, prompt)
        prefilled = time.perf_counter()
        for _ in range(new):
            token = next_token(context, [token])
        return prefilled - start, time.perf_counter() - prefilled

    return generate


def on_openvino(file: str, threads: int, settings: dict[str, object]) -> Generate:
    """The settings are the pipeline's properties."""
    import openvino
    import openvino_genai

    # What the pipeline chooses for itself, but without the prefix cache.
    scheduler = openvino_genai.SchedulerConfig()
    scheduler.max_num_batched_tokens = sys.maxsize
    scheduler.enable_prefix_caching = False
    pipeline = openvino_genai.LLMPipeline(
        file, "CPU", INFERENCE_NUM_THREADS=threads, scheduler_config=scheduler, **settings
    )

    def generate(prompt: list[int], new: int) -> tuple[float, float]:
        config = openvino_genai.GenerationConfig(max_new_tokens=new + 1, ignore_eos=True)
        result = pipeline.generate(openvino.Tensor(np.array([prompt], np.int64)), config)
        assert len(result.tokens[0]) == new + 1
        metrics = result.perf_metrics  # in milliseconds
        return metrics.get_ttft().mean / 1000, new * metrics.get_tpot().mean / 1000

    return generate


def serve(engine: str, file: str, threads: str, settings: str) -> None:
    load = {"llama.cpp": on_llama_cpp, "OpenVINO": on_openvino}[engine]
    generate = load(file, int(threads), json.loads(settings))
    print(json.dumps(False), flush=True)  # to the question of whether this is our library
    for line in sys.stdin:
        request = json.loads(line)
        prompt, new = request["prompt"], request["new"]
        prefill, decode = generate(random_tokens(request["seed"], prompt), new)
        print(json.dumps({"prefill": prompt / prefill, "decode": new / decode}), flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "quantise":
        quantise(*sys.argv[2:])
    else:
        serve(*sys.argv[1:])

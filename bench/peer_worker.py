"""Times llama.cpp or OpenVINO GenAI on a GGUF file, as worker.py times the other two.

Usage: peer_worker.py ENGINE FILE THREADS SETTINGS, where SETTINGS is JSON for the engine
       peer_worker.py quantise FROM TO
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from harness import random_tokens

# From equal prompts and a count, the seconds until the first tokens, and for that many more.
Generate = Callable[[list[list[int]], int], tuple[float, float]]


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


class LlamaCpp:
    """Through its C API. The settings are fields of llama_context_params."""

    def __init__(self, file: str, threads: int, settings: dict[str, object]) -> None:
        self.api = llama = quiet_llama()
        self.model = llama.llama_model_load_from_file(
            file.encode(), llama.llama_model_default_params()
        )
        self.vocab_size = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(self.model))
        self.settings = {"n_threads": threads, "n_threads_batch": threads, **settings}
        # Kept, so that only the warm-up pays for touching their buffers.
        self.contexts: dict[tuple[int, int], object] = {}

    def empty_context(self, length: int, sequences: int) -> object:
        if (length, sequences) not in self.contexts:
            params = self.api.llama_context_default_params()
            # It rounds a context up to 256 positions, and then shares that among the sequences.
            each = length if sequences == 1 else -(-length // 256) * 256
            params.n_ctx = params.n_batch = each * sequences
            params.n_seq_max = sequences
            for name, value in self.settings.items():
                setattr(params, name, value)
            self.contexts[length, sequences] = self.api.llama_init_from_model(self.model, params)
        context = self.contexts[length, sequences]
        self.api.llama_memory_clear(self.api.llama_get_memory(context), False)
        return context

    def step(self, context: object, rows: list[list[int]], first: int) -> list[list[int]]:
        """Runs equal rows, a sequence each, from position `first`. Gives each one's next token."""
        length = len(rows[0])
        batch = self.api.llama_batch_init(len(rows) * length, 0, 1)
        batch.n_tokens = len(rows) * length
        for at in range(batch.n_tokens):
            row, column = divmod(at, length)
            batch.token[at], batch.pos[at] = rows[row][column], first + column
            batch.n_seq_id[at], batch.seq_id[at][0], batch.logits[at] = 1, row, column == length - 1
        if self.api.llama_decode(context, batch) != 0:
            raise RuntimeError("llama_decode failed")
        self.api.llama_batch_free(batch)
        lasts = range(length - 1, len(rows) * length, length)
        logits = (self.api.llama_get_logits_ith(context, at) for at in lasts)
        return [[int(np.ctypeslib.as_array(row, (self.vocab_size,)).argmax())] for row in logits]

    def generate(self, prompts: list[list[int]], new: int) -> tuple[float, float]:
        length = len(prompts[0])
        context = self.empty_context(length + new, len(prompts))
        start = time.perf_counter()
        tokens = self.step(context, prompts, 0)
        prefilled = time.perf_counter()
        for position in range(length, length + new):
            tokens = self.step(context, tokens, position)
        return prefilled - start, time.perf_counter() - prefilled


def on_llama_cpp(file: str, threads: int, settings: dict[str, object]) -> Generate:
    return LlamaCpp(file, threads, settings).generate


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

    def generate(prompts: list[list[int]], new: int) -> tuple[float, float]:
        config = openvino_genai.GenerationConfig(max_new_tokens=new + 1, ignore_eos=True)
        result = pipeline.generate(openvino.Tensor(np.array(prompts, np.int64)), config)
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
        if count := request.get("requests"):
            prompts = [
                random_tokens(f"{request['seed']} {index}", prompt) for index in range(count)
            ]
            figures = {"rate": count * new / sum(generate(prompts, new - 1))}
        else:
            prefill, decode = generate([random_tokens(request["seed"], prompt)], new)
            figures = {"prefill": prompt / prefill, "decode": new / decode}
        print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "quantise":
        quantise(*sys.argv[2:])
    else:
        serve(*sys.argv[1:])

"""A program written for GenAI. Given a model folder, it prints what it sees as JSON."""

import contextlib
import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime_genai as og

MESSAGES = json.dumps([{"role": "user", "content": "What is the capital of France?"}])


def fails(action):
    try:
        action()
    except RuntimeError:
        return True
    return False


def new_generator(model, **options):
    params = og.GeneratorParams(model)
    params.set_search_options(**options)
    return og.Generator(model, params)


def libraries():
    mapped = {
        Path(line.split(maxsplit=5)[-1]).name
        for line in Path("/proc/self/maps").read_text().splitlines()
    }
    return sorted(mapped & {"libtokenmill.so", "libonnxruntime-genai.so"})


def greedy_text(model, tokenizer):
    prompt = tokenizer.encode(tokenizer.apply_chat_template(MESSAGES))
    generator = new_generator(model, max_length=len(prompt) + 20, do_sample=False)
    generator.append_tokens(prompt)
    stream = tokenizer.create_stream()
    pieces = []
    while not generator.is_done():
        generator.generate_next_token()
        pieces.append(stream.decode(generator.get_next_tokens()[0]))
    return {"pieces": pieces, "whole": tokenizer.decode(generator.get_sequence(0))}


def tokenizer_object(folder):
    tokenizer = og.Tokenizer(folder)
    batch = tokenizer.encode_batch(["Hello, wörld!", "a", "<|im_start|>Hi"])
    skipped = tokenizer.decode_batch(batch)
    tokenizer.update_options(skip_special_tokens=False)
    return {
        "batch": batch.as_numpy().tolist(),
        "decoded": [skipped, tokenizer.decode_batch(batch)],
        "ids": [tokenizer.bos_token_id, tokenizer.pad_token_id, *tokenizer.eos_token_ids.tolist()],
        "lookups": [tokenizer.to_token_id(spelling) for spelling in ["ĠHello", " Hello"]],
        "no texts": fails(lambda: tokenizer.encode_batch([])),
        "unknown option": fails(lambda: tokenizer.update_options(colour="red")),
        "markers": [marker_tokens(folder, name) for name in ["llama", "phi3", "qwen2", "qwen3"]],
    }


def marker_tokens(folder, model_type):
    config = og.Config(folder)
    config.overlay(json.dumps({"model": {"type": model_type}}))
    tokenizer = og.Tokenizer(config)
    ids = {}
    for name in ["bot", "eot", "bor", "eor"]:
        with contextlib.suppress(RuntimeError):
            ids[name] = getattr(tokenizer, f"{name}_token_id")
    return ids


def generator_object(model):
    generator = new_generator(model, max_length=8, batch_size=2)
    generator.append_tokens([[504, 3575, 282], [19556, 28, 905]])
    logits = generator.get_logits()
    forced = np.zeros_like(logits)
    forced[0, 0, 100] = forced[1, 0, 200] = 1
    generator.set_logits(forced)
    generator.generate_next_token()
    seen = {
        "logits": [logits.shape, str(logits.dtype), logits.argmax(-1).tolist()],
        "rows": [generator.get_sequence(row).tolist() for row in range(2)],
        "inputs": fails(lambda: generator.set_inputs(og.NamedTensors())),
        "bad value": fails(lambda: generator.set_runtime_option("terminate_session", "yes")),
        "unknown key": fails(lambda: generator.set_runtime_option("colour", "red")),
    }
    for value in "10":
        generator.set_runtime_option("terminate_session", value)
        seen[f"terminate {value}"] = [fails(generator.generate_next_token), generator.token_count()]
    generator.rewind_to(0)
    return {**seen, "rewound": generator.token_count()}


def main(folder):
    config = og.Config(folder)
    config.append_provider("cuda")
    no_cuda = fails(lambda: og.Model(config))
    config.clear_providers()
    config.overlay(json.dumps({"search": {"top_k": 7}}))
    model = og.Model(config)
    seen = {
        "libraries": libraries(),
        "model": [model.type, model.device_type, no_cuda],
        "search options": og.GeneratorParams(model).get_search_options(),
        "greedy text": greedy_text(model, og.Tokenizer(model)),
        "tokenizer": tokenizer_object(folder),
        "generator": generator_object(model),
    }
    print(json.dumps(seen))


if __name__ == "__main__":
    main(sys.argv[1])

"""Times SmolVLM from an image file to its first token.

Usage: vision_worker.py FOLDER THREADS ENGINE PRECISION. Each line of input is the JSON path of an
image, and gets a line of JSON back.
"""

import json
import sys
import time
from collections.abc import Callable

QUESTION = "What is in this picture?"
FirstToken = Callable[[str], int]  # gives the length of the prompt


def on_tokenmill(folder: str, threads: int, weights: str) -> FirstToken:
    import tokenmill
    from support.image_scoring import open_model

    opened: Callable[..., tokenmill.Model] = open_model
    model = opened(folder, weights, threads)

    def first_token(file: str) -> int:
        reply = tokenmill.Chat(model, max_new_tokens=1).send(QUESTION, images=[file])
        reply.read()
        return reply.usage.prompt_tokens

    return first_token


def on_transformers(folder: str, threads: int, dtype: str) -> FirstToken:
    """With its defaults, which are SDPA and the best image processor that is installed."""
    import torch
    import transformers

    from support.smolvlm import user

    torch.set_num_threads(threads)
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=dtype)
    processor = transformers.Idefics3Processor.from_pretrained(folder)

    def first_token(file: str) -> int:
        prompt = processor.apply_chat_template([user(None, QUESTION)], add_generation_prompt=True)
        image = transformers.image_utils.load_image(file)
        inputs = processor(text=prompt, images=[image], return_tensors="pt")
        model.generate(**inputs, max_new_tokens=1)
        return int(inputs["input_ids"].shape[1])

    return first_token


def main() -> None:
    folder, threads, engine, precision = sys.argv[1:]
    ours = engine == "Tokenmill"
    first_token = (on_tokenmill if ours else on_transformers)(folder, int(threads), precision)
    print(json.dumps(ours), flush=True)
    for line in sys.stdin:
        start = time.perf_counter()
        tokens = first_token(json.loads(line))
        print(json.dumps({"seconds": time.perf_counter() - start, "tokens": tokens}), flush=True)


if __name__ == "__main__":
    main()

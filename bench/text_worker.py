"""Times a tokenizer: Hugging Face's, or GenAI's module on whichever library the loader gives it.

Usage: text_worker.py ENGINE. Each line of input is a JSON request, and gets a line of JSON back.
"""

import json
import os
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime_genai as og
import tokenizers


def encoder(engine: str, folder: str) -> Callable[[str], object]:
    if engine != "tokenizers":
        encode: Callable[[str], object] = og.Tokenizer(folder).encode
        return encode
    tokenizer = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json")
    # Its fastest call, which leaves out the offsets.
    return lambda text: tokenizer.encode_batch_fast([text], add_special_tokens=False)[0].ids


def measure(engine: str, folder: str, texts: list[str]) -> dict[str, float]:
    """A new tokenizer sees each text once, so that no cache has met it before. The clock is the
    processor's, which other programs disturb less."""
    start = time.process_time()
    encode = encoder(engine, folder)
    loaded = time.process_time()
    rows = [encode(text) for text in texts]
    end = time.process_time()
    checksum = zlib.crc32(b"".join(np.array(row, np.int32).tobytes() for row in rows))
    return {"load": loaded - start, "encode": end - loaded, "checksum": checksum}


def main() -> None:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    print(json.dumps("libtokenmill" in Path("/proc/self/maps").read_text()), flush=True)
    for line in sys.stdin:
        print(json.dumps(measure(sys.argv[1], **json.loads(line))), flush=True)


if __name__ == "__main__":
    main()

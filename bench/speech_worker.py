"""Times an engine's transcription of English, greedy and with timestamps.

Usage: speech_worker.py ENGINE FOLDER THREADS. Each line of input is a file's path as JSON, and gets
a line of JSON back. `speech_worker.py convert CHECKPOINT FOLDER` makes CTranslate2's model.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

from harness import peak_bytes

Transcribe = Callable[[str], str]


def overlay(threads: int, *graphs: str) -> str:
    options = {"session_options": {"intra_op_num_threads": threads}}
    return json.dumps({"model": dict.fromkeys(graphs, options)})


def tokenmill(folder: str, threads: int) -> Transcribe:
    import tokenmill

    config = tokenmill.Config(folder)
    config.overlay(overlay(threads, "decoder"))
    transcriber = tokenmill.Transcriber(config)
    return lambda file: transcriber.transcribe(file, language="en").read()


def genai(folder: str, threads: int) -> Transcribe:
    import onnxruntime_genai as og

    config = og.Config(folder)
    config.overlay(overlay(threads, "encoder", "decoder"))
    model = og.Model(config)
    processor = model.create_multimodal_processor()
    # It has no rules for timestamps, but the model keeps them up once it has the first.
    prompt = "<|startoftranscript|><|en|><|transcribe|><|0.00|>"

    def transcribe(file: str) -> str:
        params = og.GeneratorParams(model)
        params.set_search_options(do_sample=False, num_beams=1)
        generator = og.Generator(model, params)
        generator.set_inputs(processor([prompt], audios=og.Audios.open(file)))
        while not generator.is_done():
            generator.generate_next_token()
        return str(processor.decode(generator.get_sequence(0)))

    return transcribe


def ctranslate2(folder: str, threads: int) -> Transcribe:
    sys.modules["torch"] = None  # type: ignore[assignment]  # only its converters need it
    from faster_whisper import WhisperModel

    model = WhisperModel(folder, device="cpu", compute_type="int8", cpu_threads=threads)
    options = {"beam_size": 1, "temperature": 0, "condition_on_previous_text": False}
    return lambda file: "".join(s.text for s in model.transcribe(file, "en", **options)[0])


def convert(checkpoint: str, folder: str) -> None:
    import torch  # noqa: F401 (it needs a newer C++ library than the others would load)
    from ctranslate2.converters import TransformersConverter

    files = ["tokenizer.json", "preprocessor_config.json"]
    TransformersConverter(checkpoint, copy_files=files).convert(folder, quantization="int8")


def serve(engine: str, folder: str, threads: str) -> None:
    opener = {"Tokenmill": tokenmill, "GenAI": genai, "CTranslate2": ctranslate2}[engine]
    transcribe = opener(folder, int(threads))
    print(json.dumps("libtokenmill" in Path("/proc/self/maps").read_text()), flush=True)
    for line in sys.stdin:
        start = time.perf_counter()
        text = transcribe(json.loads(line))
        figures = {"seconds": time.perf_counter() - start, "peak_bytes": peak_bytes()}
        print(json.dumps({**figures, "words": len(text.split())}), flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "convert":
        convert(*sys.argv[2:])
    else:
        serve(*sys.argv[1:])

"""A picture and a sound in one prompt, for the tests of each binding. GenAI says what is right."""

import functools

import soundfile
import tokenizers

from support.decoding import open_model, start
from support.fixtures import cached
from support.genai import on_genai
from support.images import scene
from support.media_folders import without_adapters
from support.speech import speech

PROMPTS = {
    "image": "<|image_1|>Où?",
    "audio": "<|audio_1|>Où?",
    "both": "<|image_1|><|audio_1|>Où?",
}
NEW_TOKENS = 6


def answers(folder, image, audio):
    """For each of the prompts, the new tokens and their text."""
    import onnxruntime_genai as og

    model, found = open_model(folder), {}
    processor = model.create_multimodal_processor()
    # GenAI loses text after broken UTF-8, which random weights write.
    decoder = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json")
    for kind, prompt in PROMPTS.items():
        files = {} if kind == "audio" else {"images": og.Images.open(image)}
        files |= {} if kind == "image" else {"audios": og.Audios.open(audio)}
        generator = start(model)
        generator.set_inputs(processor(prompt, **files))
        for _ in range(NEW_TOKENS):
            generator.generate_next_token()
        tokens = generator.get_sequence(0).tolist()
        found[kind] = {"tokens": tokens, "text": decoder.decode(tokens[-NEW_TOKENS:])}
    return found


@functools.cache
def media_facts():
    def make(folder):
        folder.mkdir()
        scene((90, 60)).save(folder / "été.png")
        soundfile.write(folder / "音.wav", speech()[:8000], 16000)

    folder, files = without_adapters("phi4mm"), cached("media", 1, make)
    paths = {"folder": str(folder), "image": str(files / "été.png"), "audio": str(files / "音.wav")}
    return paths | {"prompts": PROMPTS, "answers": on_genai(answers, **paths)}

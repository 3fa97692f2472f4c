"""How far rounded weights take Whisper from its original, on speech from espeak-ng."""

import ctypes
import importlib

import numpy as np

from support.fixtures import genai_folder, hub_checkpoint
from support.paths import LIBRARY
from support.speech import speech
from support.workshop import in_workshop

# Voices, and what they say.
CLIPS = [
    ("en-us", "The train to the coast leaves at seven. If you miss it, there is a bus at noon."),
    ("en-us", "She opened the window, looked at the garden, and decided to stay home all day."),
    ("en-us", "Our company sold more computers this year than in any other year of its history."),
    ("en-us", "Add two cups of water, wait for ten minutes, and then turn down the heat."),
    ("en-gb", "The government said on Monday that the new road would not be ready before winter."),
    ("en-gb", "Most people believe that children learn a language faster than their parents do."),
    ("en-gb", "Thank you for calling. Please leave your name and number, and we will call back."),
    ("en-gb", "When the music stopped, nobody in the room knew what to say, so they all left."),
]
MOST_TOKENS = 48


def measure_speech_quality(size: str) -> None:
    # As in the tests, GenAI's module then runs on our library.
    ctypes.CDLL(str(LIBRARY), mode=ctypes.RTLD_GLOBAL)
    scoring, whisper = (importlib.import_module(f"support.{n}") for n in ("scoring", "whisper"))
    checkpoint, prompt = hub_checkpoint(f"openai/whisper-{size}"), whisper.ENGLISH
    sounds = [speech(text, voice=voice) for voice, text in CLIPS]
    features = in_workshop("makers.whisper_features", sounds)
    truths = in_workshop("makers.whisper_greedily", checkpoint, features, prompt, MOST_TOKENS)
    true_logits = np.concatenate([logits for _, logits in truths])

    print(f"Whisper {size}: {len(true_logits)} tokens of {len(CLIPS)} clips, against fp32\n")
    print("| Weights | Mean KL divergence | Same top token |\n|---|---|---|")
    for title, folder, settings in (
        *((name, checkpoint, {"weights": name}) for name in ("original", "int8", "int4")),
        ("GenAI's int4 export", genai_folder(checkpoint, "int4"), {}),
    ):
        model = scoring.load(folder, **settings)
        logits = np.concatenate(
            [
                whisper.logits_along(model, clip[None], tokens[:-1], len(prompt))
                for clip, (tokens, _) in zip(features, truths, strict=True)
            ]
        )
        divergence = scoring.kl_divergence(logits, true_logits).mean()
        agreement = (logits.argmax(-1) == true_logits.argmax(-1)).mean()
        print(f"| {title} | {divergence:.2g} | {agreement:.1%} |", flush=True)

"""Speech for tests and benchmarks, from the espeak-ng that `./dev test` installs."""

import os
import subprocess
from pathlib import Path

import numpy as np
import numpy.typing as npt
import soundfile

from support.fixtures import cached
from support.paths import ESPEAK

PANGRAM = "The quick brown fox jumps over the lazy dog."
Samples = npt.NDArray[np.float32]


def resampled(samples: Samples, source_rate: int, rate: int) -> Samples:
    """The ideal change of rate, by padding or cutting the spectrum."""
    count = round(len(samples) * rate / source_rate)
    changed = np.fft.irfft(np.fft.rfft(samples), count) * count / len(samples)
    return changed.astype(np.float32)


def speech_file(
    text: str = PANGRAM, rate: int = 16000, voice: str = "en-us", words_a_minute: int = 140
) -> Path:
    """A mono WAV of 16 bits. Voices are named for languages: "de", "es", "fr"."""

    def make(folder: Path) -> None:
        folder.mkdir()
        file = folder / "speech.wav"
        data = next(ESPEAK.glob("usr/lib/*/espeak-ng-data"))
        libraries = sorted({str(library.parent) for library in ESPEAK.rglob("lib*.so*")})
        options = ["--path", data.parent, "-v", voice, "-s", str(words_a_minute), "-w", file]
        subprocess.run(
            [ESPEAK / "usr/bin/espeak-ng", *map(str, options), "--stdin"],
            input=text.encode(),
            env={**os.environ, "LD_LIBRARY_PATH": ":".join(libraries)},
            check=True,
        )
        samples, source_rate = soundfile.read(file, dtype="float32")
        soundfile.write(file, resampled(samples, source_rate, rate).clip(-1, 1), rate, "PCM_16")

    return cached("speech", [text, rate, voice, words_a_minute], make) / "speech.wav"


def speech(
    text: str = PANGRAM, rate: int = 16000, voice: str = "en-us", words_a_minute: int = 140
) -> Samples:
    """The samples of `speech_file`, exactly."""
    samples: Samples
    samples, _ = soundfile.read(speech_file(text, rate, voice, words_a_minute), dtype="float32")
    return samples

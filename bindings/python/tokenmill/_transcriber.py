"""Speech to timed text, with Whisper."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tokenmill import _core
from tokenmill._chat import _to_json
from tokenmill._model import Config, Model, StrPath, encode_path


@dataclass(frozen=True, kw_only=True)
class Segment:
    """Times are in seconds. The text keeps its leading space, so that segments join."""

    start: float
    end: float
    text: str


class Transcription:
    """An iterator over a recording's segments. The model runs only while it is being read.

    Any thread may call `cancel` and read the properties.
    """

    __slots__ = ("__weakref__", "_handle", "_texts")

    def __init__(self, handle: _core.Transcription) -> None:
        self._handle = handle
        self._texts: list[str] = []

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Segment:
        if (given := self._handle.next()) is None:
            raise StopIteration
        start, end, text = given
        self._texts.append(text)
        return Segment(start=start, end=end, text=text)

    def read(self) -> str:
        """Runs to the end of the recording, and returns all of its text."""
        for _ in self:
            pass
        return "".join(self._texts).strip()

    def cancel(self) -> None:
        """Makes the iteration end soon."""
        self._handle.cancel()

    @property
    def language(self) -> str | None:
        """The code of the spoken language, once it is known."""
        return self._handle.language() or None

    @property
    def position(self) -> float:
        """The seconds that are done."""
        return self._handle.position()

    @property
    def duration(self) -> float:
        """The seconds in all, exact at the end. Until then, the file's header's or 0."""
        return self._handle.duration()


class Transcriber:
    """A Whisper model that takes recordings of any length. Threads may share it."""

    __slots__ = ("__weakref__", "_handle")

    def __init__(self, model: Model | Config | StrPath) -> None:
        loaded = model if isinstance(model, Model) else Model(model)
        self._handle = _core.Transcriber(loaded._handle)

    def transcribe(
        self,
        audio: StrPath | bytes | bytearray | memoryview,
        *,
        language: str | None = None,
        translate: bool = False,
        prompt: str | None = None,
        beams: int = 1,
    ) -> Transcription:
        """Begins on a WAV, FLAC, MP3 or Ogg file: its path, or its bytes."""
        options = _to_json(
            {"language": language, "translate": translate, "prompt": prompt, "beams": beams}
        )
        if isinstance(audio, bytes | bytearray | memoryview):
            file = np.frombuffer(audio, np.uint8)
            return Transcription(self._handle.transcribe_bytes(file, options))
        return Transcription(self._handle.transcribe_file(encode_path(audio), options))

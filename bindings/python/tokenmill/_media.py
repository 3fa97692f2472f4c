"""Images, audio, and the processor that turns them into a model's inputs."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tokenmill import _core
from tokenmill._model import Model, StrPath, encode_path, expect
from tokenmill._tensor import NamedTensors, to_tokens
from tokenmill._tokenizer import TokenizerStream

Bytes: TypeAlias = bytes | bytearray | memoryview | NDArray[np.uint8]


class _Files:
    __slots__ = ("__weakref__", "_handle")
    _native: ClassVar[type[_core.Images] | type[_core.Audios]]

    def __init__(self, handle: Any, /) -> None:
        if not isinstance(handle, self._native):
            raise TypeError(f"use {type(self).__name__}.open or open_bytes")
        self._handle: Any = handle

    @classmethod
    def open(cls, *paths: StrPath) -> Self:
        """One file or more. Their contents tell their formats."""
        return cls(cls._native.open([encode_path(path) for path in paths]))

    @classmethod
    def open_bytes(cls, *files: Bytes) -> Self:
        """The contents of one file or more, which are not needed afterwards."""
        return cls(cls._native.open_bytes([np.frombuffer(file, np.uint8) for file in files]))


class Images(_Files):
    """JPEG, PNG or WebP files, decoded. Threads may share them."""

    __slots__ = ()
    _native = _core.Images


class Audios(_Files):
    """WAV, FLAC, MP3 or Ogg files, of any rate. Threads may share them."""

    __slots__ = ()
    _native = _core.Audios


class MultiModalProcessor:
    """Makes the tensors for `Generator.set_inputs`. Threads may share it."""

    __slots__ = ("__weakref__", "_handle")

    def __init__(self, model: Model, /) -> None:
        self._handle = _core.MultiModalProcessor(expect(model, Model)._handle)

    def __call__(
        self,
        prompt: str | Sequence[str] | None = None,
        *,
        images: Images | None = None,
        audios: Audios | None = None,
    ) -> NamedTensors:
        """The prompt has the model's tag for each file. A list of prompts is a batch."""
        tensors = self._handle.process(
            "" if prompt is None else prompt,
            None if images is None else expect(images, Images)._handle,
            None if audios is None else expect(audios, Audios)._handle,
        )
        return NamedTensors._from_handle(tensors)

    def decode(self, tokens: ArrayLike, /) -> str:
        return self._handle.decode(to_tokens(tokens))

    def create_stream(self) -> TokenizerStream:
        return TokenizerStream._around(_core.TokenizerStream(self._handle))

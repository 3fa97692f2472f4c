"""A model, its config and its adapters."""

import os
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from tokenmill import _core, _hub, _progress

if TYPE_CHECKING:
    from tokenmill._generator import GeneratorParams
    from tokenmill._media import MultiModalProcessor

StrPath: TypeAlias = str | os.PathLike[str]
T = TypeVar("T")


def expect(value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}, not {type(value).__name__}")
    return value


def encode_path(path: StrPath) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError(f"the path {path!r} holds a null character")
    return encoded


def read_config(path: StrPath, *, with_weights: bool) -> _core.Config:
    """Only a string can be a hub name."""
    if isinstance(path, str):
        path = _hub.find_or_download(path, with_weights=with_weights)
    return _core.Config(encode_path(path))


class Config:
    """The settings of a model folder or a hub name, to change before the model loads."""

    __slots__ = ("__weakref__", "_handle", "_model_data")

    def __init__(self, path: StrPath, /) -> None:
        self._handle = read_config(path, with_weights=True)
        self._model_data: dict[str, NDArray[np.uint8]] = {}  # which the library only borrows

    def overlay(self, json: str, /) -> None:
        """Merges a JSON object, in the form of genai_config.json, into the settings."""
        self._handle.overlay(json)

    def clear_providers(self) -> None:
        self._handle.clear_providers()

    def append_provider(self, provider: str, /) -> None:
        self._handle.append_provider(provider)

    def set_provider_option(self, provider: str, key: str, value: str, /) -> None:
        """Also appends the provider."""
        self._handle.set_provider_option(provider, key, value)

    def set_decoder_provider_options_hardware_device_type(
        self, provider: str, device_type: str, /
    ) -> None:
        """Keeps a provider library to its devices of one type: "CPU", "GPU" or "NPU"."""
        self._handle.set_device_type(provider, device_type)

    def clear_decoder_provider_options_hardware_device_type(self, provider: str, /) -> None:
        self._handle.clear_device_type(provider)

    def set_decoder_provider_options_hardware_device_id(
        self, provider: str, device_id: int, /
    ) -> None:
        self._handle.set_device_id(provider, device_id)

    def clear_decoder_provider_options_hardware_device_id(self, provider: str, /) -> None:
        self._handle.clear_device_id(provider)

    def set_decoder_provider_options_hardware_vendor_id(
        self, provider: str, vendor_id: int, /
    ) -> None:
        self._handle.set_vendor_id(provider, vendor_id)

    def clear_decoder_provider_options_hardware_vendor_id(self, provider: str, /) -> None:
        self._handle.clear_vendor_id(provider)

    def add_model_data(
        self, name: str, data: bytes | bytearray | memoryview | NDArray[Any], /
    ) -> None:
        """Gives the bytes of the graph or of a weight file. The config holds them, uncopied."""
        try:
            array = np.frombuffer(data, np.uint8)
        except (BufferError, TypeError, ValueError) as error:
            raise RuntimeError(f'the model data for "{name}" is not bytes: {error}') from error
        self._handle.add_model_data(name, array)
        self._model_data[name] = array

    def remove_model_data(self, name: str, /) -> None:
        self._handle.remove_model_data(name)
        del self._model_data[name]


class Model:
    """A model from a folder, a hub name or a config. Threads may share it."""

    __slots__ = ("__weakref__", "_handle")

    def __init__(self, source: StrPath | Config, /) -> None:
        config = source if isinstance(source, Config) else Config(source)
        with _progress.shown_if_slow() as progress:
            self._handle = _core.Model(config._handle, progress)

    @property
    def type(self) -> str:
        """The family, such as "llama"."""
        return self._handle.type()

    @property
    def device_type(self) -> str:
        return self._handle.device_type()

    def create_multimodal_processor(self) -> "MultiModalProcessor":
        """Fails for a model that takes only text."""
        from tokenmill._media import MultiModalProcessor

        return MultiModalProcessor(self)

    def generate(self, params: "GeneratorParams", /) -> list[list[int]]:
        """As in GenAI 0.5: continues `params.input_ids` to the end, and returns them too."""
        from tokenmill._generator import generate

        return generate(self, params)


class Adapters:
    """LoRA adapters for one model, by name. `set_active_adapter` puts one to use."""

    __slots__ = ("__weakref__", "_handle")

    def __init__(self, model: Model, /) -> None:
        self._handle = _core.Adapters(expect(model, Model)._handle)

    def load(self, path: StrPath, name: str, /) -> None:
        self._handle.load(encode_path(path), name)

    def unload(self, name: str, /) -> None:
        """Fails while a generator or a chat that activated it lives."""
        self._handle.unload(name)

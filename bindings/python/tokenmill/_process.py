"""What belongs to the whole process: the log, telemetry and devices."""

import atexit
import os
from collections.abc import Callable

from tokenmill import _core
from tokenmill._model import StrPath, encode_path

# What scripts for GenAI 0.5 catch.
OrtException = RuntimeError


def set_log_options(**options: bool | str | os.PathLike[str]) -> None:
    """Sets the log's switches, such as `enabled`, and its `filename`."""
    for name, value in options.items():
        if isinstance(value, bool):
            _core.set_log_bool(name, value)
        elif isinstance(value, str | os.PathLike):
            _core.set_log_string(name, os.fsencode(value))
        else:
            raise RuntimeError(f'the log option "{name}" is {value!r}, not a bool or a string')


def set_log_callback(callback: Callable[[str], object] | None, /) -> None:
    """Sends each line of the log to `callback`, on any thread, or with None to standard error."""
    _core.set_log_callback(callback)
    atexit.unregister(_stop_calling_back)
    if callback is not None:
        atexit.register(_stop_calling_back)


def _stop_calling_back() -> None:
    """A daemon thread may go on logging while the interpreter is taken apart."""
    _core.set_log_bool("enabled", False)
    _core.set_log_callback(None)


def enable_telemetry_events() -> None:
    """Has no effect: Tokenmill has no telemetry."""
    _core.set_telemetry_enabled(True)


def disable_telemetry_events() -> None:
    """Has no effect: Tokenmill has no telemetry."""
    _core.set_telemetry_enabled(False)


def set_current_gpu_device_id(device_id: int, /) -> None:
    """Chooses the card of later CUDA models that have no `device_id`. Fails if it is unusable."""
    _core.set_current_gpu_device_id(device_id)


def get_current_gpu_device_id() -> int:
    """That card, at first 0. Fails if it is unusable."""
    return _core.get_current_gpu_device_id()


def register_execution_provider_library(name: str, path: StrPath, /) -> None:
    """Loads a provider's library into ONNX Runtime, so that a config can append its provider."""
    _core.register_provider_library(name, encode_path(path))


def unregister_execution_provider_library(name: str, /) -> None:
    """Fails while a model uses the library."""
    _core.unregister_provider_library(name)


def is_cuda_available() -> bool:
    """Whether Tokenmill's CUDA backend has its plug-in, a driver and a card that it can use."""
    try:
        get_current_gpu_device_id()
    except RuntimeError:
        return False
    return True


def _needs_a_backend() -> bool:
    """False, as in GenAI's CPU package: this build has no backend for the device."""
    return False


def _is_left_to_onnxruntime() -> bool:
    """True, as in GenAI's CPU package: ONNX Runtime is asked when a model names the provider."""
    return True


is_dml_available = is_rocm_available = _needs_a_backend
is_webgpu_available = is_qnn_available = is_openvino_available = _is_left_to_onnxruntime

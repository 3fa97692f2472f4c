"""Fast models in your program: `Chat`, `Transcriber`, and the classes of ONNX Runtime GenAI."""

import importlib

try:
    importlib.import_module("tokenmill._core")
except ImportError as error:
    raise ImportError(
        f"Tokenmill's native library could not be loaded: {error}. It needs Linux on x86-64 with "
        "glibc 2.28 or later; if a file of the package is missing, reinstall tokenmill"
    ) from error

from tokenmill import _core, _onnxruntime
from tokenmill._chat import (
    Chat,
    ChatOptions,
    Piece,
    Reply,
    StopReason,
    TokenLogprob,
    ToolCall,
    Usage,
)
from tokenmill._engine import (
    Engine,
    EngineCapabilities,
    EngineErrorCode,
    EngineEvent,
    EngineEventBuffer,
    EngineEventFlags,
    FinishReason,
    Request,
    RequestOptions,
    TurnOptions,
    TurnUsage,
)
from tokenmill._generator import Generator, GeneratorParams
from tokenmill._media import Audios, Images, MultiModalProcessor
from tokenmill._model import Adapters, Config, Model
from tokenmill._process import (
    OrtException,
    disable_telemetry_events,
    enable_telemetry_events,
    get_current_gpu_device_id,
    is_cuda_available,
    is_dml_available,
    is_openvino_available,
    is_qnn_available,
    is_rocm_available,
    is_webgpu_available,
    register_execution_provider_library,
    set_current_gpu_device_id,
    set_log_callback,
    set_log_options,
    unregister_execution_provider_library,
)
from tokenmill._tensor import NamedTensors, Tensor
from tokenmill._tokenizer import Tokenizer, TokenizerStream
from tokenmill._transcriber import Segment, Transcriber, Transcription

__version__ = _core.version()

__all__ = [
    "Adapters",
    "Audios",
    "Chat",
    "ChatOptions",
    "Config",
    "Engine",
    "EngineCapabilities",
    "EngineErrorCode",
    "EngineEvent",
    "EngineEventBuffer",
    "EngineEventFlags",
    "FinishReason",
    "Generator",
    "GeneratorParams",
    "Images",
    "Model",
    "MultiModalProcessor",
    "NamedTensors",
    "OrtException",
    "Piece",
    "Reply",
    "Request",
    "RequestOptions",
    "Segment",
    "StopReason",
    "Tensor",
    "TokenLogprob",
    "Tokenizer",
    "TokenizerStream",
    "ToolCall",
    "Transcriber",
    "Transcription",
    "TurnOptions",
    "TurnUsage",
    "Usage",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_current_gpu_device_id",
    "is_cuda_available",
    "is_dml_available",
    "is_openvino_available",
    "is_qnn_available",
    "is_rocm_available",
    "is_webgpu_available",
    "register_execution_provider_library",
    "set_current_gpu_device_id",
    "set_log_callback",
    "set_log_options",
    "unregister_execution_provider_library",
]

_onnxruntime.use_installed_library()

"""Puts GenAI's Python module on our library: here, `import onnxruntime_genai` is Tokenmill.

Symbols that are loaded globally come before those of the library that the module names. GenAI
itself is reached through `support.genai`, in another process.
"""

import ctypes
import os

from support.paths import LIBRARY

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
ctypes.CDLL(str(LIBRARY), mode=ctypes.RTLD_GLOBAL)

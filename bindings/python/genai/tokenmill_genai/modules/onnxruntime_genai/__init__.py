"""The Python package of ONNX Runtime GenAI, on Tokenmill."""

import sys
from pathlib import Path

from onnxruntime_genai import onnxruntime_genai as onnxruntime_genai
from onnxruntime_genai.onnxruntime_genai import *  # noqa: F403

__id__ = "onnxruntime-genai"
__version__ = "0.18.0"  # the release of GenAI that Tokenmill matches

# Where GenAI's wheel is installed too, its model builder is our subpackage `models`.
_folders = (Path(entry, __name__).absolute() for entry in sys.path)
if _genai := next((folder for folder in _folders if (folder / "models").is_dir()), None):
    sys.modules[__name__].__path__.append(str(_genai))

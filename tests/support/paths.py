import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PRESET = os.environ.get("TOKENMILL_PRESET", "release")
BUILD = ROOT / "build" / PRESET
LIBRARY = BUILD / "lib" / "libtokenmill.so"
COMMAND = BUILD / "bin" / "tokenmill"
ESPEAK = ROOT / ".cache" / "espeak"
FIXTURES = ROOT / ".cache" / "fixtures"

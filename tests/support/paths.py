from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build" / "release"
LIBRARY = BUILD / "lib" / "libtokenmill.so"
COMMAND = BUILD / "bin" / "tokenmill"
ESPEAK = ROOT / ".cache" / "espeak"
FIXTURES = ROOT / ".cache" / "fixtures"

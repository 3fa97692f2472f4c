"""The form of an input, which harness.cc splits."""

import json

# Bytes and text stand as they are, and the rest as JSON.
Parts = dict[str, object]


def encoded(contents: object) -> bytes:
    if isinstance(contents, bytes):
        return contents
    if not isinstance(contents, str):
        contents = json.dumps(contents, ensure_ascii=False, separators=(",", ":"))
    return contents.encode()


def joined(parts: Parts) -> bytes:
    return b"".join(f"\n==> {name}\n".encode() + encoded(parts[name]) for name in sorted(parts))

"""Reads and writes the files of saved conversations, as docs/saving.md describes them."""

import io
import struct

import numpy as np
from xxhash import xxh3_64_intdigest

HEADER = b"TKMLSAVE" + struct.pack("<Q", 1)

# A dict is a record, a list is a list, a tuple is optional, and a dtype an array.
TOKENS, FLOATS, BYTES = np.dtype("<i4"), np.dtype("<f4"), np.dtype("u1")
SPAN = dict.fromkeys(["first", "count", "grid_width", "embeddings", "first_row"], int)
PROMPT = {"tokens": TOKENS, "spans": [SPAN], "clip": (int,), "adapter": (int,)}
SEQUENCE = {
    "prompts": [PROMPT],
    "cache_salt": BYTES,
    "adapter_changes": [{"first": int, "adapters": [int]}],
    **dict.fromkeys(["tokens_run", "tokens_with_kv", "long_rotary"], int),
    **{"whole_pages": [int], "windowed_pages": [int]},
}
ROW = {"context": SEQUENCE} | dict.fromkeys(
    ["hidden_tokens", "padding_begin", "padding_end", "needs_logits"], int
)
SEARCH = {"sums": FLOATS, "finished": [{"tokens": TOKENS, "score": float}], "done": int}
PICKS = {"random": BYTES, "ended": int, "guided": [TOKENS], "forced": TOKENS}
PICKS |= {"beams_started": int, "searches": [SEARCH]}
GENERATOR = {"beams": int, "rows": [ROW], "run_first": int, "run_end": int, "picks": PICKS}
GENERATOR |= {"next_tokens": TOKENS, "logits": FLOATS, "removed": (PROMPT,), "clips": [int]}
IMAGE = {"id": BYTES, "width": int, "height": int, "pixels": BYTES, "encoded": (PROMPT,)}
STATE = {
    "model": dict.fromkeys(["name", "weights", "arithmetic"], BYTES),
    "chat": ({"options": BYTES, "history": BYTES, "images": [IMAGE], "calls_made": int},),
    "generator": GENERATOR,
    "adapters": [{"name": BYTES, "digest": BYTES, "comes_with_model": int}],
    "embeddings": [FLOATS],
    "clips": [{"mel_bins": int, "features": FLOATS}],
    "pages": [{"windowed": int, "positions": int}],
}


def _read(kind, stream):
    if isinstance(kind, dict):
        return {name: _read(field, stream) for name, field in kind.items()}
    if kind is float:
        return struct.unpack("<f", stream.read(4))[0]
    (number,) = struct.unpack("<Q", stream.read(8))
    if kind is int:
        return number
    if isinstance(kind, np.dtype):
        return np.frombuffer(stream.read(number * kind.itemsize), kind)
    return [_read(kind[0], stream) for _ in range(number)]


def _bytes(kind, value):
    if isinstance(kind, dict):
        return b"".join(_bytes(field, value[name]) for name, field in kind.items())
    if kind is float or kind is int:
        return struct.pack("<f" if kind is float else "<Q", value)
    if isinstance(kind, np.dtype):
        return _bytes(int, len(value)) + np.asarray(value, kind).tobytes()
    return _bytes(int, len(value)) + b"".join(_bytes(kind[0], item) for item in value)


def sealed(contents):
    return contents + struct.pack("<Q", xxh3_64_intdigest(contents))


def read_state(file):
    """An optional part is a list of none or one, and "kv" has the pages' bytes."""
    contents = file.read_bytes()
    assert contents.startswith(HEADER) and contents == sealed(contents[:-8])
    stream = io.BytesIO(contents[len(HEADER) : -8])
    return _read(STATE, stream) | {"kv": stream.read()}


def write_state(file, state):
    file.write_bytes(sealed(HEADER + _bytes(STATE, state) + state["kv"]))
    return file


def forgeries(value, kind=STATE):
    """Copies of a state, each with one wrong part. Of a list, its two ends are tried."""
    if isinstance(kind, dict):
        for name, field in kind.items():
            yield from (value | {name: wrong} for wrong in forgeries(value[name], field))
    elif kind is int:
        yield from {0, 1, max(value - 1, 0), value + 1, value + 32, 2**31 - 1, 2**63} - {value}
    elif kind is float:
        yield float("nan")
    elif isinstance(kind, np.dtype):
        yield from (value[:0], value[:-1], np.append(value, np.ones(300, kind)))
        for wrong in {"i": [-1, 2**31 - 1], "f": [np.nan, np.inf], "u": [255]}[kind.kind]:
            yield np.full_like(value, wrong)
    else:
        if value:
            yield from ([], value[1:], value[::-1])
        if kind[0] is int and not value:
            yield [0]
        if value and isinstance(kind, list):
            yield value + value[-1:]
        for index in {0, len(value) - 1} if value else ():
            for wrong in forgeries(value[index], kind[0]):
                yield [*value[:index], wrong, *value[index + 1 :]]

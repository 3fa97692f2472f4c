"""Chat as the C API has it, call for call."""

import ctypes
import json
from ctypes import byref, c_char_p, c_double, c_void_p

from support.paths import LIBRARY

library = ctypes.CDLL(str(LIBRARY))
KINDS = ["text", "reasoning", "tool_call"]
REASONS = ["none", "end", "tool_calls", "max_new_tokens", "context_full", "cancelled"]


def call(name, *arguments, returns=c_void_p):
    function = library[name]
    function.restype = returns
    return function(*[value.encode() if isinstance(value, str) else value for value in arguments])


def check(name, *arguments):
    if result := call(name, *arguments):
        message = call("OgaResultGetError", c_void_p(result), returns=c_char_p).decode()
        call("OgaDestroyResult", c_void_p(result))
        raise RuntimeError(message)


def get(name, *arguments, kind=c_void_p):
    value = kind()
    check(name, *arguments, byref(value))
    return value


class Chat:
    model = handle = None

    def __init__(self, folder, **options):
        self.model = get("OgaCreateModel", str(folder))
        self.handle = get("TokenmillCreateChat", self.model, json.dumps(options))

    def __del__(self):
        call("OgaDestroyModel", self.model)
        call("TokenmillDestroyChat", self.handle)

    def send(self, text=None, **options):
        """Gives (kind, text) for each piece, and for a call its name and id too."""
        check("TokenmillChatSend", self.handle, text, json.dumps(options))
        return iter(self.next, None)

    def next(self):
        if not (piece := get("TokenmillChatNext", self.handle)):
            return None
        kind = KINDS[call("TokenmillPieceGetKind", piece, returns=ctypes.c_int)]
        parts = ["Text", "ToolName", "ToolCallId"] if kind == "tool_call" else ["Text"]
        texts = [call(f"TokenmillPieceGet{part}", piece, returns=c_char_p) for part in parts]
        return kind, *(text.decode() for text in texts)

    def ask(self, text=None, **options):
        return "".join(piece[1] for piece in self.send(text, **options) if piece[0] == "text")

    def cancel(self):
        call("TokenmillChatCancel", self.handle)

    def add_tool_result(self, call_id, result):
        check("TokenmillChatAddToolResult", self.handle, call_id, result)

    def activate(self, adapter):
        adapters = get("OgaCreateAdapters", self.model)
        check("OgaLoadAdapter", adapters, str(adapter), "lora")
        check("TokenmillChatSetActiveAdapter", self.handle, adapters, "lora")
        call("OgaDestroyAdapters", adapters)

    def usage(self, name):
        return get("TokenmillChatGetUsage", self.handle, name, kind=c_double).value

    @property
    def stop_reason(self):
        return REASONS[call("TokenmillChatGetStopReason", self.handle, returns=ctypes.c_int)]

    @property
    def history(self):
        text = get("TokenmillChatGetHistory", self.handle, kind=c_char_p)
        messages = json.loads(text.value)
        call("OgaDestroyString", text)
        return messages

    @history.setter
    def history(self, messages):
        check("TokenmillChatSetHistory", self.handle, json.dumps(messages))

"""Seeds for the server's requests."""

from collections.abc import Iterator

from support.schemas import SCHEMAS

from .parts import Parts

HELLO = [{"role": "user", "content": "Hé"}]
IMAGE = {
    "type": "image_url",
    "image_url": {"url": "data:image/png;base64,AAECAw==", "detail": "auto"},
}
CALL = {"id": "c1", "type": "function", "function": {"name": "add", "arguments": '{"a": [1]}'}}
TOOL = {"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}
CONVERSATION = [
    {"role": "developer", "content": "Be brief.", "name": "a"},
    {"role": "user", "content": [{"type": "text", "text": "This?"}, IMAGE]},
    {"role": "assistant", "content": None, "reasoning_content": "Hm", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "2"},
]
SAMPLING = {"temperature": 0.5, "top_p": 0.9, "top_k": 5, "seed": 1, "n": 2, "max_tokens": 9}
PENALTIES = {"frequency_penalty": 1, "repetition_penalty": 1.5, "logit_bias": {"7": -1}}
STREAM = {"stream": True, "stream_options": {"include_usage": True}}
LARK = 'start: ("a\\"" | <image> | <[1-2]> | /[(]+\\//)+ b # c\nb[x]: %json {"type": "null"}'


def server() -> Iterator[Parts]:
    thinking = {"reasoning_effort": "none", "chat_template_kwargs": {"a": 1}}
    for request in [
        {"messages": CONVERSATION, "tools": [TOOL], "tool_choice": TOOL, "model": "m"},
        {"messages": HELLO, "logprobs": True, "top_logprobs": 2, **SAMPLING, **thinking},
        {"messages": HELLO, "stop": ["a", "bé"], "modalities": ["text"], **PENALTIES, **STREAM},
    ]:
        yield {"chat.json": request}
    for request in [
        {"prompt": ["a", "b"], "echo": True, "best_of": 2, "suffix": "", **SAMPLING},
        {"prompt": "a", "logprobs": 1, "regex": "(a|/[)\\]]\n)+"},
        {"prompt": "a", "lark_grammar": LARK},
    ]:
        yield {"text.json": request}
    for schema in SCHEMAS.values():
        wanted = {"type": "json_schema", "json_schema": {"schema": schema}}
        yield {"text.json": {"prompt": "", "response_format": wanted}}

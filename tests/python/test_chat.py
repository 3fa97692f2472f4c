"""Chat's Python form. The conversation itself is tested in tests/tasks."""

import numpy as np
import pytest

import tokenmill
from support.fixtures import hub_checkpoint
from support.paths import ROOT
from support.python_process import python
from support.scripted_model import scripted_model

WORDS = ["La crème", " 你好", " 🙂"]
CALL = ["<tool_call>", '{"name":"wea', 'ther","arguments":', '{"city":"Bern"}}', "</tool_call>"]
TOOLS = [{"type": "function", "function": {"name": "weather"}}]
# A result is followed by a token of its own, so that the model can tell.
TOOL_TEMPLATE = (
    "{{ tools|tojson }}{% for m in messages %}{{ m.content }}{% if m.tool_calls %}<tool_call>"
    "{{ m.tool_calls|tojson }}</tool_call>{% endif %}{% endfor %}"
    "{{ '<result>' if messages[-1].role == 'tool' else ':' }}"
)


@pytest.fixture
def chat(tmp_path):
    return tokenmill.Chat(scripted_model(tmp_path / "modèle", WORDS))


def caller(folder):
    script = ["<think>", "Hmm", "</think>", *CALL]
    return scripted_model(folder, script, TOOL_TEMPLATE, after={"<result>": "Fine", "Fine": "</s>"})


def contents(chat):
    return [message["content"] for message in chat.history]


def test_a_reply_is_an_iterator_that_tells_how_it_ended(chat):
    reply = chat.send("Où?🐈")
    assert (next(reply), reply.text, reply.stop_reason) == (WORDS[0], WORDS[0], None)
    assert reply.usage.generated_tokens == 1
    assert list(reply) == WORDS[1:]
    assert (reply.read(), reply.stop_reason) == ("".join(WORDS), "end")
    assert contents(chat) == ["Où?🐈", reply.text]
    assert reply.usage.prompt_tokens == len("user: Où?🐈\nassistant:".encode())
    assert (type(reply.usage.prompt_tokens), type(reply.usage.prompt_seconds)) == (int, float)


def test_options_hold_for_one_reply_and_each_reply_keeps_its_figures(chat):
    short = chat.send("a", max_new_tokens=np.int64(2), system=None)
    assert short.read() == "".join(WORDS[:2])
    whole = chat.send("b")
    assert whole.read() == "".join(WORDS)
    assert (short.stop_reason, short.usage.generated_tokens) == ("max_new_tokens", 2)
    assert (short.usage.cached_tokens, whole.usage.cached_tokens > 0) == (0, True)


def test_a_later_message_ends_the_reply_before_it(chat):
    first = chat.send("a")
    next(first)
    second = chat.send("b")
    first.cancel()
    assert (list(first), first.stop_reason) == ([], "cancelled")
    assert list(second) == WORDS
    assert contents(chat) == ["a", WORDS[0], "b", second.text]


def test_a_reply_can_be_cancelled_and_the_history_replaced(chat):
    reply = chat.send("a")
    for _ in reply:
        reply.cancel()
    assert (reply.text, reply.stop_reason) == (WORDS[0], "cancelled")
    chat.history = [{"role": "user", "content": "b"}]
    assert chat.send().read() == "".join(WORDS)
    assert contents(chat) == ["b", "".join(WORDS)]


def test_a_reply_outlives_its_chat(chat):
    assert tokenmill.Chat(chat.model).send("a").read() == "".join(WORDS)


def test_reasoning_and_calls_come_apart_from_the_text(tmp_path):
    chat = tokenmill.Chat(caller(tmp_path), tools=TOOLS)
    reply = chat.send("a")
    reasoning, calling = reply.pieces()
    assert reasoning == tokenmill.Piece(kind="reasoning", text="Hmm")
    (call,) = reply.tool_calls
    assert (calling.kind, calling.tool_call) == ("tool_call", call)
    assert (call.name, call.arguments) == ("weather", {"city": "Bern"})
    assert (reply.text, reply.reasoning, reply.stop_reason) == ("", "Hmm", "tool_calls")
    chat.add_tool_result(call, "21 °C")
    assert chat.history[-1]["tool_call_id"] == call.id
    assert chat.send().read() == "Fine"


@pytest.mark.parametrize(
    ("text", "options", "error", "message"),
    [
        ("a", {"colour": 1}, RuntimeError, "colour"),
        ("a", {"max_new_tokens": 0}, RuntimeError, "max_new_tokens"),
        ("a", {"tools": [print]}, TypeError, "print.* cannot be written as JSON"),
        ("a\0b", {}, RuntimeError, "NUL"),
        ("a" * 9000, {}, RuntimeError, "8192"),
        (["a"], {}, TypeError, "list"),
    ],
    ids=range(6),
)
def test_a_bad_message_leaves_the_chat_usable(chat, text, options, error, message):
    with pytest.raises(error, match=message):
        chat.send(text, **options)
    assert chat.history == []
    assert list(chat.send("a")) == WORDS


def example(name, folder, **options):
    result = python(ROOT / "examples" / "python" / name, folder, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_the_chat_example():
    printed = example("chat.py", hub_checkpoint(), piped="What is the capital of France?\n")
    assert "Paris" in printed
    assert printed.splitlines()[-1].startswith("[end: ")


def test_the_token_loop_example():
    assert "Paris" in example("generate.py", hub_checkpoint())


def test_the_tools_example(tmp_path):
    assert example("tools.py", caller(tmp_path)) == "\n[weather: {'city': 'Bern'}]\nFine\n"

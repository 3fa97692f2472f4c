"""Tools and reasoning through Chat, with real templates and models that say their lines."""

import json

import pytest
import torch  # noqa: F401  (It needs a newer C++ library than the one that GenAI would load.)
from transformers import PreTrainedTokenizerFast

from support.c_chat import Chat
from support.real_templates import real_templates
from support.scripted_model import scripted_model

FUNCTION = {
    "name": "forecast",
    "description": "The météo",
    "parameters": {
        "type": "object",
        "required": ["unit"],
        "properties": {"unit": {"type": "string", "enum": ["C", "F"]}, "days": {"type": "integer"}},
    },
}
TOOLS = [{"type": "function", "function": FUNCTION}]
ARGUMENTS = '{"unit": "C", "days": 2}'
CALL = ['{"name":"fore', 'cast","arguments":', '{"unit":"C","days":2}}']

# What each model says, and which of that is special tokens.
MODELS = {
    "Qwen-Qwen2.5-7B-Instruct": (["<tool_call>", *CALL, "</tool_call>"], []),
    "NousResearch-Hermes-3-Llama-3.1-8B-tool_use": (["<tool_call>", *CALL, "</tool_call>"], [0, 4]),
    "meta-llama-Llama-3.1-8B-Instruct": (["<|python_tag|>", *CALL], [0]),
    "meta-llama-Llama-3.2-3B-Instruct": ([CALL[0], 'cast","parameters":', CALL[2]], []),
    "mistralai-Mistral-Nemo-Instruct-2407": (["[TOOL_CALLS]", "[ ", *CALL, " ]"], [0]),
    "Mistral-Small-3.2-24B-Instruct-2506": (
        ["[TOOL_CALLS]", "forecast", "[ARGS]", '{"unit":"C","days":2}'],
        [0, 2],
    ),
}

# As Phi-4-mini's, it takes tools from the system message and has no place for calls.
PHI = (
    "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}"
    "{{ '<|tool|>' + m.tools + '<|/tool|>' if m.role == 'system' and m.tools }}<|end|>"
    "{% endfor %}<|assistant|>"
)


def assert_prompt_was(chat, expected):
    """The cache holds the prompt, so a prompt of the same tokens finds them all there."""
    length = chat.usage("prompt_tokens")
    chat.history = []
    chat.ask(expected, template="{{ messages[0].content }}", system=None, tools=None)
    assert (chat.usage("prompt_tokens"), chat.usage("cached_tokens")) == (length, length - 1)


def calling(call_id, name="forecast", arguments=ARGUMENTS):
    function = {"name": name, "arguments": json.loads(arguments)}
    return {"id": call_id, "type": "function", "function": function}


@pytest.mark.parametrize("name", MODELS)
def test_a_round_trip_gives_the_prompt_of_transformers(tmp_path, name):
    script, special = MODELS[name]
    folder = scripted_model(tmp_path, script, real_templates()[name], [script[i] for i in special])
    chat = Chat(folder, tools=TOOLS, system="Be brief.")
    [(kind, arguments, tool, call_id)] = chat.send("Weather?")
    assert (kind, tool, arguments) == ("tool_call", "forecast", ARGUMENTS)
    assert chat.stop_reason == "tool_calls"
    chat.add_tool_result(call_id, "21 °C")
    messages = [
        {"role": "user", "content": "Weather?"},
        {"role": "assistant", "content": "", "tool_calls": [calling(call_id)]},
        {"role": "tool", "content": "21 °C", "tool_call_id": call_id, "name": "forecast"},
    ]
    assert chat.history == messages
    [again] = chat.send()
    assert again[3] != call_id

    expected = PreTrainedTokenizerFast.from_pretrained(folder).apply_chat_template(
        [{"role": "system", "content": "Be brief."}, *messages],
        tools=TOOLS,
        add_generation_prompt=True,
        tokenize=False,
    )
    assert "21 °C" in expected
    assert_prompt_was(chat, expected)


@pytest.mark.parametrize("system", [None, "Be brief."])
def test_tools_go_into_the_system_message_where_the_template_reads_them(tmp_path, system):
    markers = ["<|tool_call|>", "<|/tool_call|>"]
    folder = scripted_model(tmp_path, [markers[0], "[ ", *CALL, " ]", markers[1]], PHI, markers)
    chat = Chat(folder, tools=TOOLS, system=system)
    [call] = chat.send("Weather?")
    chat.add_tool_result(call[3], "rain")
    chat.ask()
    assert_prompt_was(
        chat,
        f"<|system|>{system or ''}<|tool|>{json.dumps([FUNCTION], ensure_ascii=False)}<|/tool|>"
        "<|end|><|user|>Weather?<|end|><|assistant|>"
        f'<|tool_call|>[{{"name": "forecast", "arguments": {ARGUMENTS}}}]<|/tool_call|><|end|>'
        "<|tool|>rain<|end|><|assistant|>",
    )


def test_calls_go_into_the_content_in_the_convention_that_the_prompt_teaches(tmp_path):
    template = "Use <tool_call>: {{ tools | length }}{{ messages | join('|', 'content') }}."
    chat = Chat(scripted_model(tmp_path, ["Done"], template), tools=TOOLS)
    chat.history = [{"role": "assistant", "content": "So", "tool_calls": [calling("1")]}]
    chat.ask()
    call = f'{{"name": "forecast", "arguments": {ARGUMENTS}}}'
    assert_prompt_was(chat, f"Use <tool_call>: 1So\n<tool_call>\n{call}\n</tool_call>.")


@pytest.mark.parametrize("name", ["microsoft-Phi-3.5-mini-instruct", "google-gemma-2-2b-it"])
def test_tools_that_cannot_reach_the_prompt_are_an_error(tmp_path, name):
    chat = Chat(scripted_model(tmp_path, ["Done"], real_templates()[name]))
    with pytest.raises(RuntimeError, match="no place for tools"):
        chat.send("Weather, by forecast?", tools=TOOLS)
    assert (chat.history, chat.ask("Hi")) == ([], "Done")


def test_so_is_a_result(tmp_path):
    template = "{{ tools }}{{ messages | rejectattr('role', 'eq', 'tool') | list }}"
    chat = Chat(scripted_model(tmp_path, CALL, template), tools=TOOLS)
    [call] = chat.send("Weather?")
    chat.add_tool_result(call[3], "rain")
    with pytest.raises(RuntimeError, match="no place for a tool's result"):
        chat.send()


def test_results_may_come_during_the_reply_and_in_any_order(tmp_path):
    script = [f'<tool_call>{{"name": "{name}"}}</tool_call>' for name in "abc"]
    template = real_templates()["Qwen-Qwen2.5-7B-Instruct"]
    chat = Chat(scripted_model(tmp_path, script, template), tools=TOOLS)
    reply = chat.send("Go")
    first = next(reply)
    chat.add_tool_result(first[3], "A")
    second, third = reply
    chat.add_tool_result(third[3], "C")
    chat.add_tool_result(second[3], "B")
    for wrong in [first[3], "other"]:
        with pytest.raises(RuntimeError, match=f'"{wrong}" awaits'):
            chat.add_tool_result(wrong, "again")
    assert [m["name"] + m["content"] for m in chat.history[2:]] == ["aA", "bB", "cC"]


def test_without_tools_a_call_is_text_and_other_special_tokens_vanish(tmp_path):
    script = ["<|other|>", "<tool_call>", *CALL]
    chat = Chat(scripted_model(tmp_path, script, special=script[:1]))
    assert (chat.ask("Hi"), chat.stop_reason) == ("".join(script[1:]), "end")


@pytest.mark.parametrize(
    ("name", "opening", "variables"),
    [("Qwen-Qwen3-0.6B", ["<think>"], {}), ("Qwen-QwQ-32B", [], {"enable_thinking": True})],
)
def test_reasoning_is_kept_apart(tmp_path, name, opening, variables):
    script = [*opening, "\nHm.\n", "</think>", "\n\nYes."]
    folder = scripted_model(tmp_path, script, real_templates()[name], ["<think>", "</think>"])
    chat = Chat(folder, template_variables=variables)
    assert list(chat.send("Well?")) == [("reasoning", "Hm."), ("text", "Yes.")]
    assert chat.history[1] == {"role": "assistant", "content": "Yes.", "reasoning_content": "Hm."}

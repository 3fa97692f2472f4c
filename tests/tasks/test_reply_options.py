"""The options of `Chat` that shape a reply: stop strings, biases, logprobs, formats and tools."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest
import torch
import transformers

import tokenmill
from support.fixtures import hub_checkpoint, tiny_checkpoint
from support.schemas import SCHEMAS, record
from support.scripted_model import PLAIN, scripted_model

WITH_TOOLS = "{{ tools | tojson }}" + PLAIN
CITY = record(city={"enum": ["Oslo", "Lima"]})
TOOLS = [
    {"type": "function", "function": {"name": "weather", "parameters": CITY}},
    {"type": "function", "function": {"name": "clock"}},
]


@pytest.fixture
def saying(tmp_path):
    def chat(*script, template=PLAIN, special=(), after=None, **options):
        folder = scripted_model(tmp_path, script, template, special, after)
        return tokenmill.Chat(folder, max_new_tokens=300, **options)

    return chat


@pytest.fixture(scope="module")
def real_model():
    return tokenmill.Model(hub_checkpoint())


@pytest.mark.parametrize(
    ("stop", "pieces", "reason", "scored"),
    [
        ("two", ["one", " "], "stop_string", ["one", " tw"]),
        ([" two", "!"], ["one"], "stop_string", ["one"]),
        ("twin", ["one", " ", "two é", "!!"], "end", ["one", " tw", "o é", "!!"]),
        ("!!?", ["one", " tw", "o é", "!!"], "end", ["one", " tw", "o é", "!!"]),
        ("one", [], "stop_string", []),
    ],
)
def test_a_reply_ends_before_a_stop_string(saying, stop, pieces, reason, scored):
    chat = saying("one", " tw", "o é", "!!")
    reply = chat.send("Hi", stop=stop, logprobs=0)
    assert (list(reply), reply.stop_reason) == (pieces, reason)
    assert [token.token for token in reply.logprobs] == scored
    assert chat.history[-1]["content"] == "".join(pieces)


def test_reasoning_may_hold_a_stop_string_and_comes_before_the_format(saying):
    chat = saying("<think>", "so stop", "</think>", "words")
    reply = chat.send("Hi", stop="stop", regex="[0-9]{3}")
    assert re.fullmatch("[0-9]{3}", reply.read())
    assert (reply.reasoning, reply.usage.reasoning_tokens) == ("so stop", 3)


def test_logprobs_and_biases_are_those_of_transformers():
    config = tokenmill.Config(tiny_checkpoint())
    entries = {"tokenmill.weights": "original"}
    config.overlay(json.dumps({"model": {"decoder": {"session_options": entries}}}))
    bias = {400: 3.0, 500: 2.5, 600: 2.2}
    reply = tokenmill.Chat(config, raw=True, max_new_tokens=12, logprobs=3).send(
        "Once", logit_bias=bias, frequency_penalty=0.3, presence_penalty=0.4
    )
    reply.read()
    oracle = transformers.AutoModelForCausalLM.from_pretrained(tiny_checkpoint())
    prompt, chosen = (
        transformers.AutoTokenizer.from_pretrained(tiny_checkpoint())("Once").input_ids,
        [],
    )
    for token in reply.logprobs:
        with torch.no_grad():
            scores = oracle(torch.tensor([prompt + chosen])).logits[0, -1].log_softmax(0)
        assert token.logprob == pytest.approx(scores[token.id].item(), abs=1e-4)
        assert [other.id for other in token.top_logprobs] == scores.topk(3).indices.tolist()
        for known in {*bias, *chosen}:
            scores[known] += (
                bias.get(known, 0) - 0.3 * chosen.count(known) - 0.4 * (known in chosen)
            )
        chosen.append(scores.argmax().item())
    assert [token.id for token in reply.logprobs] == chosen
    assert len(chosen) == 12 and len(set(chosen)) > 2
    assert b"".join(token.bytes for token in reply.logprobs).decode() == reply.text


def test_a_trained_model_keeps_to_its_schemas_also_on_many_threads(real_model):
    names = ["record", "tagged union", "list", "lengths", "pattern", "odd keys"]

    def answer(job):
        seed, name = job
        chat = tokenmill.Chat(real_model, max_new_tokens=400, seed=seed, system="JSON.")
        reply = chat.send("Describe a pet.", json_schema=SCHEMAS[name])
        return reply.read(), reply.stop_reason

    with ThreadPoolExecutor(len(names)) as pool:
        together = list(pool.map(answer, enumerate(names)))
    assert together[:2] == [answer(job) for job in enumerate(names[:2])]
    for name, (text, reason) in zip(names, together, strict=True):
        assert reason == "end"
        jsonschema.validate(json.loads(text), SCHEMAS[name])


@pytest.mark.parametrize(
    "markers",
    [[], ["<tool_call>", "</tool_call>"], ["<|tool_call|>", "<|/tool_call|>"], ["[TOOL_CALLS]"]],
    ids=str,
)
def test_a_call_that_is_required_fits_its_tool(saying, markers):
    chat = saying("Just words", template=WITH_TOOLS, special=markers, tools=TOOLS)
    names = set()
    for seed in range(8):
        chat.history = []
        reply = chat.send(
            "Hi", tool_choice="required", seed=seed, top_k=0, parallel_tool_calls=False
        )
        assert (reply.read(), reply.stop_reason) == ("", "tool_calls")
        [call] = reply.tool_calls
        jsonschema.validate(call.arguments, CITY if call.name == "weather" else {"const": {}})
        names.add(call.name)
    assert names == {"weather", "clock"}
    chat.history = []
    reply = chat.send("Hi", tool_choice={"type": "function", "function": {"name": "clock"}}, seed=0)
    assert (reply.read(), [call.name for call in reply.tool_calls]) == ("", ["clock"])


@pytest.mark.parametrize("special", [[], ["<tool_call>", "</tool_call>"]])
def test_a_strict_tool_holds_only_a_call_that_the_model_chooses(saying, special):
    strict = [{"type": "function", "function": TOOLS[0]["function"] | {"strict": True}}]
    script = ["Wait.", "<tool_call>", '{"name": "other"}']
    chat = saying(*script, template=WITH_TOOLS, special=special, after={"</tool_call>": "</s>"})
    reply = chat.send("Hi", tools=strict, seed=0, parallel_tool_calls=False)
    assert reply.read() == "Wait."
    jsonschema.validate(reply.tool_calls[0].arguments, CITY)


def test_with_tools_and_a_format_a_reply_is_one_or_the_other(saying):
    chat = saying("Just words", template=WITH_TOOLS, tools=TOOLS, regex="[ab]{3}")
    kinds = set()
    for seed in range(12):
        chat.history = []
        reply = chat.send("Hi", seed=seed, top_k=0, parallel_tool_calls=False, logit_bias={1: 5})
        assert re.fullmatch("[ab]{3}", reply.read()) or reply.tool_calls
        kinds.add(reply.stop_reason)
    assert "end" in kinds


def test_no_choice_of_tools_hides_them(saying):
    chat = saying("Words", template="{% if tools %}{{ tools | tojson }}{% endif %}" + PLAIN)
    hidden = chat.send("Hi", tools=TOOLS, tool_choice="none").usage.prompt_tokens
    assert hidden == len("user: Hi\nassistant:")


def test_a_salt_keeps_cached_prompts_apart(saying):
    model = saying("Yes").model

    def cached(chat, salt):
        chat.history = []
        reply = chat.send("x" * 100, cache_salt=salt)
        reply.read()
        return reply.usage.cached_tokens

    assert [cached(tokenmill.Chat(model), salt) for salt in ("a", "b", None, "a")] == [0, 0, 0, 96]
    chat = tokenmill.Chat(model)
    assert [cached(chat, salt) for salt in ("c", "d")] == [0, 0]


def test_without_dropping_turns_a_long_history_is_an_error(saying):
    chat = saying("Yes", max_context_tokens=60, drop_turns=False)
    chat.send("x" * 20).read()
    with pytest.raises(RuntimeError, match="the prompt has"):
        chat.send("y" * 20)


@pytest.mark.parametrize(
    "options",
    [
        {"stop": [""]},
        {"stop": [1]},
        {"stop": list("abcdefghijklmnopq")},
        {"frequency_penalty": 3},
        {"logit_bias": {"x": 1}},
        {"logit_bias": {320: 1}},
        {"logit_bias": {1: 101}},
        {"logprobs": 21},
        {"json_schema": {"not": {}}},
        {"regex": "a", "lark_grammar": "b"},
        {"tool_choice": "required"},
        {"tool_choice": "some"},
        {"tool_choice": {"name": "other"}, "tools": TOOLS},
    ],
    ids=str,
)
def test_a_bad_option_is_named(saying, options):
    chat = saying("Yes")
    with pytest.raises(RuntimeError, match=f'option "{next(iter(options))}"'):
        chat.send("Hi", **options)
    assert chat.history == []

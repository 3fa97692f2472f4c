"""OpenAI's routes, through OpenAI's client."""

import base64
import io
import json
import math
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import openai
import pydantic
import pytest

from support import smolvlm
from support.fixtures import tiny_checkpoint
from support.image_scoring import open_model
from support.images import scene
from support.peft_adapters import peft_adapter
from support.recordings import noise, saved, scripted_whisper
from support.server import asking, serving
from tokenmill import Adapters, Chat, Model

WEATHER = {"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}
STRICT = WEATHER | {"function": WEATHER["function"] | {"strict": True}}


@pytest.fixture(scope="module")
def client(server):
    return server.client()


@pytest.fixture(scope="module")
def tiny():
    """Random weights, with an adapter."""
    with serving(tiny_checkpoint(), "--adapter", f"tuned={peft_adapter(tiny_checkpoint())}") as own:
        yield own.client()


def answer(client, text="Hi", **parameters):
    """The whole response's first choice, once a stream has been seen to give the same."""
    whole = client.chat.completions.create(**asking(text, **parameters))
    with client.chat.completions.stream(**asking(text, **parameters)) as stream:
        streamed = stream.until_done().current_completion_snapshot
    for one, other in zip(whole.choices, streamed.choices, strict=True):
        assert (one.message.content or "") == (other.message.content or "")
        assert (one.finish_reason, one.index) == (other.finish_reason, other.index)
        assert (one.logprobs and one.logprobs.content) == (
            other.logprobs and other.logprobs.content
        )
    return whole.choices[0]


@pytest.mark.parametrize(
    ("parameters", "text", "reason"),
    [
        ({}, "One, 二, three.", "stop"),
        ({"max_tokens": 1}, "One", "length"),
        ({"max_completion_tokens": 2}, "One, 二", "length"),
        ({"stop": ["二, t"]}, "One, ", "stop"),
        ({"top_p": 0, "user": "me", "store": False}, "One, 二, three.", "stop"),
    ],
)
def test_a_reply_whole_and_streamed(client, parameters, text, reason):
    choice = answer(client, "<count>", **parameters)
    assert (choice.message.content, choice.finish_reason) == (text, reason)


def test_usage_counts_cached_tokens_within_a_salt(client):
    def usage(salt):
        request = asking("x" * 60 + "<count>", extra_body={"cache_salt": salt}, n=2, seed=1)
        *_, last = client.chat.completions.create(
            **request, stream=True, stream_options={"include_usage": True}
        )
        assert last.choices == []
        return last.usage

    first, second, other = usage("a"), usage("a"), usage("b")
    assert (first.prompt_tokens, first.completion_tokens, first.total_tokens) == (128, 6, 134)
    assert [own.prompt_tokens_details.cached_tokens for own in (first, second, other)] == [0, 96, 0]


def test_reasoning_is_apart_and_can_be_turned_off(client):
    response = client.chat.completions.create(**asking("<ponder>"))
    message = response.choices[0].message
    assert (message.reasoning_content, message.content) == ("Let me see.", "Yes.")
    assert response.usage.completion_tokens_details.reasoning_tokens == 3
    quiet = client.chat.completions.create(**asking("<ponder>", reasoning_effort="none"))
    assert quiet.usage.prompt_tokens == response.usage.prompt_tokens + len("<quiet>")


def test_a_tool_is_called_and_answered(client):
    choice = answer(client, "<call>", tools=[STRICT])
    [call] = choice.message.tool_calls
    assert (choice.finish_reason, choice.message.content) == ("tool_calls", None)
    assert (call.function.name, json.loads(call.function.arguments)) == (
        "weather",
        {"city": "Oslo"},
    )
    result = {"role": "tool", "tool_call_id": call.id, "content": "<count>"}
    messages = [*asking()["messages"], choice.message, result]
    final = client.chat.completions.create(model="test", messages=messages, tools=[WEATHER])
    assert final.choices[0].message.content == "One, 二, three."


class Order(pydantic.BaseModel):
    size: Literal["small", "large"]
    count: int = pydantic.Field(ge=1, le=9)
    iced: bool | None


def test_a_schema_and_a_choice_of_tool_are_enforced(client):
    parsed = client.chat.completions.parse(**asking(response_format=Order, seed=1))
    assert list(json.loads(parsed.choices[0].message.content)) == ["size", "count", "iced"]
    assert isinstance(parsed.choices[0].message.parsed, Order)
    tool = openai.pydantic_function_tool(Order)
    choice = {"type": "function", "function": {"name": "Order"}}
    called = client.chat.completions.parse(
        **asking(tools=[STRICT, tool], tool_choice=choice, seed=1)
    )
    assert isinstance(called.choices[0].message.tool_calls[0].function.parsed_arguments, Order)
    # The bias is on "}".
    any_object = answer(client, response_format={"type": "json_object"}, logit_bias={92: 50})
    assert json.loads(any_object.message.content) == {}


def test_sampling_is_the_librarys_also_under_load(tiny):
    options = {"temperature": 0.8, "top_p": 0.9, "frequency_penalty": 0.5, "presence_penalty": 0.5}
    model = Model(tiny_checkpoint())
    expected = [
        Chat(model, seed=s, max_new_tokens=20, **options).send("Hi").read() for s in range(14)
    ]

    def texts(seed):
        response = tiny.chat.completions.create(**asking(seed=seed, n=3, max_tokens=20, **options))
        return [choice.message.content for choice in response.choices]

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(texts, range(12))) == [expected[s : s + 3] for s in range(12)]
    assert len(set(expected)) == 14


def test_logprobs(client):
    tokens = answer(client, "<count>", logprobs=True, top_logprobs=2).logprobs.content
    assert [token.token for token in tokens] == ["One", ", 二", ", three."]
    assert bytes(tokens[1].bytes).decode() == ", 二"
    # One logit is the square root of the width, and the other 319 are 0.
    expected = -math.log1p(319 * math.exp(-math.sqrt(320)))
    assert tokens[0].logprob == pytest.approx(expected, abs=1e-4)
    assert tokens[0].top_logprobs[1].logprob == pytest.approx(-math.sqrt(320), abs=0.1)


def test_completions(client):
    request = {"model": "test", "prompt": ["<count>", "<forever>"], "logprobs": 1}
    counted, endless = client.completions.create(**request).choices
    assert (counted.text, counted.finish_reason) == ("One, 二, three.", "stop")
    assert counted.logprobs.text_offset == [0, 3, 6]
    assert (endless.text, endless.finish_reason, endless.index) == (" on and" * 8, "length", 1)
    chunks = client.completions.create(model="test", prompt="<count>", echo=True, stream=True)
    assert "".join(chunk.choices[0].text for chunk in chunks) == "<count>One, 二, three."


def test_an_adapter_is_a_model_of_its_own(tiny):
    assert [model.id for model in tiny.models.list()] == ["test", "tuned"]
    assert tiny.models.retrieve("tuned").object == "model"
    chat = Chat(tiny_checkpoint(), max_new_tokens=8)
    adapters = Adapters(chat.model)
    adapters.load(peft_adapter(tiny_checkpoint()), "own")
    chat.set_active_adapter(adapters, "own")
    plain, tuned = (answer(tiny, model=name, max_tokens=8).message for name in ("test", "tuned"))
    assert plain.content != tuned.content == chat.send("Hi").read()
    with pytest.raises(openai.NotFoundError, match="other"):
        answer(tiny, model="other")


def image_part(url):
    return {"type": "image_url", "image_url": {"url": url}}


def test_images_come_as_data_urls():
    file = io.BytesIO()
    scene(seed=1).save(file, "PNG")
    url = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
    chat = Chat(open_model(smolvlm.tiny_checkpoint(), "int8"), max_new_tokens=6)
    with serving(smolvlm.tiny_checkpoint()) as server:
        parts = [image_part(url), {"type": "text", "text": "What?"}]
        seen = answer(server.client(), parts, max_tokens=6).message.content
        with pytest.raises(openai.BadRequestError, match="PNG"):
            answer(server.client(), [image_part(url[:222])])
    assert seen == chat.send("What?", images=[file.getvalue()]).read()


def test_transcriptions(scripted, tmp_path):
    whisper = scripted_whisper(tmp_path, [0, " Hallo.", 0.58, 1, " <Welt>", 2.5])
    file = saved(tmp_path / "größe.wav", noise(3))
    with serving(scripted, "--speech-model", whisper) as server:
        create = server.client().audio.transcriptions.create
        assert create(model="whisper-1", file=file).text == "Hallo. <Welt>"
        assert create(model=str(whisper), file=file, response_format="text") == "Hallo. <Welt>\n"
        assert "02.500\n&lt;Welt&gt;" in create(model="whisper-1", file=file, response_format="vtt")
        verbose = create(model="whisper-1", file=file, response_format="verbose_json")
        assert (verbose.language, verbose.duration, verbose.segments[1].end) == ("de", 3, 2.5)
        for wrong in {"file": b"no sound"}, {"temperature": 0.5}, {"language": "xx"}:
            with pytest.raises(openai.BadRequestError):
                create(**{"model": "whisper-1", "file": file} | wrong)
        assert server.metric("audio_seconds_total") == 12
    with serving(whisper) as server:
        assert server.client().audio.translations.create(model="test", file=file).text
        assert server.send("/v1/chat/completions", asking()).status == 404


@pytest.mark.parametrize(
    ("change", "param"),
    [
        ({"messages": None}, "messages"),
        ({"messages": [{"role": "boss", "content": "Hi"}]}, "messages[0].role"),
        ({"messages": [{"role": "user", "content": 1}]}, "messages[0].content"),
        (
            {"messages": [{"role": "tool", "content": "", "tool_call_id": "a"}]},
            "messages[0].tool_call_id",
        ),
        (asking([image_part("http://127.0.0.1:9/a.png")]), "messages[0].content[0].image_url.url"),
        (asking([image_part("data:image/png;base64,*")]), "messages[0].content[0].image_url.url"),
        (asking([{"type": "input_audio"}]), "messages[0].content[0].type"),
        (asking("x" * 5000), "messages"),
        ({"temperature": -1}, "temperature"),
        ({"temperature": "hot"}, "temperature"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"n": 33}, "n"),
        ({"stop": [""]}, "stop"),
        ({"top_logprobs": 2}, "top_logprobs"),
        ({"stream_options": {}}, "stream_options"),
        ({"store": True}, "store"),
        ({"audio": {"voice": "a"}}, "audio"),
        ({"tools": [{"type": "web_search"}]}, "tools[0].type"),
        ({"tool_choice": "required"}, "tool_choice"),
        (
            {
                "response_format": {"type": "json_schema", "json_schema": {"schema": {"not": {}}}},
                "stream": True,
            },
            "response_format",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_honoured_is_refused_by_name(server, change, param):
    response = server.send("/v1/chat/completions", asking() | change)
    error = json.loads(response.text)["error"]
    assert (response.status, error["type"], error["param"]) == (400, "invalid_request_error", param)
    assert f'"{param}"' in error["message"] or error["code"] == "context_length_exceeded"

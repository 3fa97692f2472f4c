"""Our prompts against those of transformers, byte for byte."""

import itertools
import json
from pathlib import Path

import pytest
import torch  # noqa: F401  (It needs a newer C++ library than the one that GenAI would load.)

# isort: split
import onnxruntime_genai as og
from jinja2 import TemplateError
from transformers import AutoTokenizer

from support.fixtures import hub_checkpoint
from support.real_templates import real_templates

TEMPLATES = Path(__file__).parent / "chat_templates"
EXPRESSIONS = (TEMPLATES / "expressions.txt").read_text(encoding="utf-8").splitlines()

TOOL = {
    "type": "function",
    "function": {
        "name": "forecast",
        "description": 'The <météo> for "a place"',
        "parameters": {
            "type": "object",
            "required": ["unit"],
            "properties": {
                "unit": {"type": "string", "enum": ["°C", "°F"]},
                "days": {"type": "array", "items": {"type": "number", "maximum": 1e21}},
                "at": {"type": "object", "properties": {"id": {"maximum": 2**70, "default": None}}},
            },
        },
    },
}
CALL = {"id": "call_123456789", "function": {"name": "forecast", "arguments": {"days": [1, 2.0]}}}


def said(role, content, **fields):
    return {"role": role, "content": content, **fields}


HELLO = [said("user", "Hello")]
CHATS = {
    "plain": HELLO,
    "system": [
        said("system", " Be brief.\r\n"),
        said("user", "\u3000Où? 😀 {{ 1 + 1 }} {% if"),
        said("assistant", "<think>\nHm.\n</think>\n\nHere."),
        said("user", ""),
        said("assistant", "<think>\nSo.\n</think>\n\nYes. "),
    ],
    "tool result": [
        *HELLO,
        said("assistant", "", tool_calls=[CALL, CALL], reasoning="Ask twice."),
        said("tool", '{"high": 21}'),
        said("tool", "rain"),
        said("assistant", "Wet.", tool_calls=None),
    ],
}

STATEMENTS = [
    "{% set a = 1 %}{% for i in [1, 2] %}{{ a }}{% set a = a + i %}{{ a }}{% endfor %}{{ a }}",
    "{% if 1 %}{% set a = 1 %}{% endif %}{{ a }}{% for i in [1] %}{% endfor %}{{ i }}",
    "{% for c in 'abcd' if c != 'b' %}{{ loop.index, loop.revindex, loop.revindex0, loop.length,"
    " loop.previtem, loop.nextitem, loop.last, loop.cycle('x', 'y') }}{% endfor %}",
    "{% for a, (b, c) in [(1, 'xy')] %}{% for i in {a: 0} %}{{ i }}{% endfor %}{{ c }}{% endfor %}",
    "{% for i in missing %}a{% else %}b{% endfor %}{% for i in [1] %}c{% else %}d{% endfor %}",
    "{% for i in [1] %}{% break %}{% else %}e{% endfor %}",
    "{% macro m(a, b=a ~ '!', c=none) %}{{ a, b, c, late }}{% set late = 2 %}{% endmacro %}"
    "{% set late = 1 %}{{ m('x') }}{{ m(c=3, a=4) | upper }}{{ m() }}{{ late }}",
    "{% macro m() %}{{ i }}{% endmacro %}{% for i in [1] %}{{ m() }}{% endfor %}",
    "{% set a = 1 %}{% with a = 2, b = a %}{% set c = 3 %}{{ a, b }}{% endwith %}{{ a, b, c }}",
    "{% for i in [1, 2] %}{% with %}{{ i }}{% break %}{% endwith %}{% endfor %}",
    "{% macro m(a) %}<{{ caller(a, 2) if caller }}>{% endmacro %}{% for i in [1] %}"
    "{% call(x, y, z=3) m(7) %}{{ x, y, z, i }}{% endcall %}{% endfor %}{{ m(1) }}",
    "{% macro m(a, b=0) %}{{ a, b, varargs, kwargs }}{% endmacro %}"
    "{{ m(1, 2, 3, c=4) }}{{ m(*[1], **{'b': 2}) }}{{ '{}{x}'.format(*'a', **{'x': 1}) }}",
    "{% for n in [[1, [2, 0]], 3] if n recursive %}{{ loop.depth }}"
    "{{ loop(n) if n is iterable else (n, loop.depth0, loop.index) }}{% endfor %}",
    "{% for i in [1, 1, 2] %}{% for j in [1] %}{% endfor %}{{ loop.changed(i) }}{% endfor %}",
    "{% set comma = joiner('+') %}{% for i in 'abc' %}{{ comma() }}{{ i }}{% endfor %}",
    "{% for g in [{'k': 'b'}, {'k': 'A'}, {'k': 'a'}, {}] | groupby('k', 'z') %}"
    "{{ g.grouper, g.list, g }}{% endfor %}",
    "{% for m in messages %}{% generation %}{{ m.content }}{% endgeneration %}{% endfor %}",
    "{% set s | trim | upper %} a {{ 1 }} {% endset %}{% filter lower %}{{ s }}B{% endfilter %}",
    "a\r\n  {% if 1 %}\r\nb\rc\r\n  {% endif %}\r\n{{ 'd\r\ne' }}\r\n\r\n",
    "  {% raw %}\n {{ a }} {% if %}\n  {% endraw %}\nb {%- raw -%} c {%- endraw -%} d",
    "{ {{ {'a': {'b': '}}'}} }} } {#- {{ #}{",
    "{{ messages, tools, documents, bos_token, eos_token, pad_token, add_generation_prompt }}",
]
MISTAKES = [
    "{{ missing.field }}",
    "{{ missing + 'a' }}",
    "{{ 'a' + 1 }}",
    "{{ 1 < 'a' }}",
    "{{ 'a' in none }}",
    "{{ none | length }}",
    "{{ missing | tojson }}",
    "{{ [].append(1) }}",
    "{% for i in none %}{% endfor %}",
    "{% set d = {} %}{% set d.a = 1 %}",
    "{% macro m() %}{% endmacro %}{{ m(1) }}",
    "{% macro m() %}{% endmacro %}{% call m() %}{% endcall %}",
    "{% for i in [1] %}{{ loop([]) }}{% endfor %}",
    "{{ raise_exception('no') }}",
]


class Renderers:
    def __init__(self, folder):
        self.tokenizer = og.Tokenizer(str(folder))
        self.reference = AutoTokenizer.from_pretrained(folder)

    def ours(self, template, messages=HELLO, tools=None, prompt=True, **variables):
        self.tokenizer.update_options(chat_template_kwargs=json.dumps(variables))
        return self.tokenizer.apply_chat_template(
            json.dumps(messages),
            template_str=template,
            tools=tools and json.dumps(tools),
            add_generation_prompt=prompt,
        )

    def theirs(self, template, messages=HELLO, tools=None, prompt=True, **variables):
        return self.reference.apply_chat_template(
            messages,
            chat_template=template,
            tools=tools,
            add_generation_prompt=prompt,
            tokenize=False,
            **variables,
        )

    def check(self, template, *arguments, **variables):
        expected = self.theirs(template, *arguments, **variables)
        assert self.ours(template, *arguments, **variables) == expected, template


@pytest.fixture(scope="module")
def renderers():
    return Renderers(hub_checkpoint())


def template_named(name):
    return (TEMPLATES / f"{name}.jinja").read_text(encoding="utf-8")


@pytest.mark.parametrize("chat", CHATS)
@pytest.mark.parametrize("name", [None, "alternating", "headers", "reasoning"])
def test_chats(renderers, name, chat):
    for tools, prompt in itertools.product([None, [TOOL, TOOL]], [True, False]):
        renderers.check(name and template_named(name), CHATS[chat], tools, prompt)


def test_real_templates(renderers):
    call = {**CALL, "id": "abcDEF123", "type": "function"}
    answered = [said("assistant", "Hi."), said("user", "Is it wet?")]
    result = [
        said("assistant", "", tool_calls=[call], reasoning_content="Ask."),
        said("tool", '{"high": 21}', tool_call_id=call["id"], name="forecast"),
    ]
    cases = {
        "plain": (HELLO + answered, None),
        "system": (CHATS["system"][:-1], None),
        "tools": (CHATS["system"][:2], [TOOL]),
        "tool result": (HELLO + result, [TOOL]),
    }
    compared, different = 0, []
    for (name, template), (case, chat) in itertools.product(
        real_templates().items(), cases.items()
    ):
        try:
            expected = renderers.theirs(template, *chat)
        except (TemplateError, TypeError):
            continue
        compared += 1
        try:
            assert renderers.ours(template, *chat) == expected
        except (AssertionError, RuntimeError) as error:
            different.append(f"{name}, {case}: {error}")
    assert not different
    assert compared > 280


def test_a_tools_schema_reaches_the_prompt_whole_and_in_order(renderers):
    prompt = renderers.ours(real_templates()["Qwen-Qwen2.5-7B-Instruct"], tools=[TOOL])
    assert json.dumps(TOOL, ensure_ascii=False) in prompt


def test_content_in_parts(renderers):
    parts = [{"type": "image"}, {"type": "text", "text": " What's this? "}]
    for name in ["alternating", "headers"]:
        renderers.check(template_named(name), [said("user", parts)])


def test_variables(renderers):
    renderers.check(template_named("reasoning"), enable_thinking=False)
    renderers.check(template_named("headers"), today="Friday")


def test_a_templates_own_error_reaches_the_caller(renderers):
    with pytest.raises(RuntimeError, match="line 13, column 12: Turn 2 is out of order"):
        renderers.ours(template_named("alternating"), HELLO * 2)


@pytest.mark.parametrize("template", STATEMENTS + ["{{ " + line + " }}" for line in EXPRESSIONS])
def test_language(renderers, template):
    renderers.check(template)


@pytest.mark.parametrize("template", MISTAKES)
def test_what_transformers_refuses_is_an_error(renderers, template):
    with pytest.raises((TemplateError, TypeError)):
        renderers.theirs(template)
    with pytest.raises(RuntimeError, match="line 1, column"):
        renderers.ours(template)


def test_whitespace_around_every_kind_of_tag(renderers):
    tags = [f"{{%{left} set a = 1 {right}%}}" for left in "-+ " for right in ["-", "+", ""]]
    tags += [f"{{#{left} note {right}#}}" for left in "-+ " for right in ["-", "+", ""]]
    tags += [f"{{{{{left} 1 {right}}}}}" for left in "-+ " for right in ["-", ""]]
    gaps = ["", " \t", "\n", " \n\n\u00a0", "x ", "\n x"]
    for first, gap in itertools.product(tags, gaps):
        renderers.check("".join(gap + first + gap + second for second in tags) + gap)

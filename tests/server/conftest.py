import pytest

from support.scripted_model import scripted_model
from support.server import serving

# It shows all that a request's messages may hold.
TEMPLATE = """{% if tools %}{{ tools | tojson }}{% endif %}
{%- for m in messages %}{{ m.role }}: {{ m.content }}
{%- if m.tool_calls %}{{ m.tool_calls | tojson }}{% endif %}{% endfor %}
{%- if enable_thinking is false %}<quiet>{% endif %}{{ messages[-1].content }}"""
CALL = '{"name": "weather", "arguments": {"city": "Oslo"}}'
MARKUP = "<img src=x onerror=alert(1)> & <b>bold</b>"
CODE = "\n```html\n<script>alert(2)</script>\n```\n"
# A prompt's last token chooses the reply.
REPLIES = {
    "<count>": ["One", ", 二", ", three."],
    "<ponder>": ["<think>", "Let me see.", "</think>", "Yes."],
    "<call>": ["<tool_call>", CALL, "</tool_call>"],
    "<markup>": [MARKUP, CODE],
}


@pytest.fixture(scope="session")
def scripted(tmp_path_factory):
    after = {"<forever>": " on", " on": " and", " and": " on"}
    for cue, reply in REPLIES.items():
        after |= dict(zip([cue, *reply], [*reply, "</s>"], strict=True))
    return scripted_model(tmp_path_factory.mktemp("model"), ["Hello"], TEMPLATE, after=after)


@pytest.fixture(scope="session")
def server(scripted):
    with serving(scripted) as running:
        yield running

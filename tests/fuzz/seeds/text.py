"""Seeds for the parsers in src/text."""

import base64
import itertools
import struct
from collections.abc import Iterator

from support.paths import ROOT
from support.vocabularies import PATTERNS

from .parts import Parts

TEMPLATES = ROOT / "tests" / "text" / "chat_templates"
CALL = {"id": "c1", "type": "function", "function": {"name": "add", "arguments": {"a": [1, 2.5]}}}
MESSAGES = [
    {"role": "system", "content": " Où? 😀\r\n"},
    {"role": "user", "content": "<b>Hi</b> 1"},
    {"role": "assistant", "content": "", "reasoning": "Hm", "tool_calls": [CALL]},
]
TOOLS = [{"type": "function", "function": {"name": "add", "parameters": {"maximum": 2**70}}}]
STATEMENTS = [
    "{% set n = namespace(a=[]) %}{% for m in messages if m %}{% set n.a = n.a + [loop] %}"
    "{{ loop.cycle(1, 2), loop.changed(m), loop.previtem }}{% else %}{% endfor %}{{ n }}",
    "{% macro m(a, b=a ~ 1) %}{{ caller(varargs, kwargs) }}{% endmacro %}"
    "{% call(x, y=2) m(*[1, 2, 3], **{'c': 4}) %}{{ x, y }}{% endcall %}",
    "{% for n in [[1, [2]], 3] recursive %}{{ loop(n) if n is iterable else loop.depth }}"
    "{% if n == 1 %}{% continue %}{% elif n == 3 %}{% break %}{% endif %}{% endfor %}",
    "{% set s | trim %} a {% endset %}{% filter upper %}{{ s }}{% endfilter %}{# c #}\r\n"
    "{%- raw -%} {{ {% endraw %}{% with (a, b) = 'xy' %}{{ a }}{% endwith %}",
    "{% generation %}{{ strftime_now('%d %b') if joiner()() }}{% endgeneration %}",
]


def jinja() -> Iterator[Parts]:
    variables = {"messages": MESSAGES, "tools": TOOLS, "eos_token": "</s>"}
    expressions = (TEMPLATES / "expressions.txt").read_text(encoding="utf-8").splitlines()
    whole = [file.read_text(encoding="utf-8") for file in sorted(TEMPLATES.glob("*.jinja"))]
    for template in [*STATEMENTS, *whole]:
        yield {"template": template, "variables.json": variables}
    for line in expressions:
        yield {"template": f"{{{{ {line} }}}}", "variables.json": {}}
    request: Parts = {"messages.json": MESSAGES, "tools.json": TOOLS, "variables.json": {"a": 1}}
    named = [{"name": name, "template": "{{ 1 }}"} for name in ("default", "tool_use")]
    config = {"bos_token": {"content": "<s>"}, "eos_token": "</s>", "chat_template": named}
    yield request | {"tokenizer_config.json": config}
    yield request | {"chat_template.jinja": "{{ 1 }}"}
    yield request | {"chat_template.json": {"chat_template": "{{ 1 }}"}}


def tool_calls() -> Iterator[Parts]:
    call = '{"name": "add", "arguments": {"a": [1.5e3, null], "é": "\\"}\\u00e9"}}'
    for reply in [
        f" <think>\nHm, é.\n</think>\n\nSo <tool_call>\n{call}\n</tool_call> done",
        f"[THINK]a[/THINK][TOOL_CALLS] [{call}, {call}]",
        '[TOOL_CALLS]add[CALL_ID]a1[ARGS]{"a": 1}[TOOL_CALLS]b[ARGS]{}',
        f'<|tool_call|>[{{"function": {call}}}]<|/tool_call|>',
        'functools[{"name": "add", "arguments": "{\\"a\\": 1}"}]',
        f'{call}; <|python_tag|>{{"name": "add", "parameters": {{}}}}',
    ]:
        yield {"reply": reply}


def step(kind: str, **options: object) -> dict[str, object]:
    return {"type": kind, **options}


def split(pattern: str, behavior: str = "Isolated") -> dict[str, object]:
    return step("Split", pattern={"Regex": pattern}, behavior=behavior, invert=False)


def replace(old: str, new: str, kind: str = "String") -> dict[str, object]:
    return step("Replace", pattern={kind: old}, content=new)


def character_map() -> str:
    """SentencePiece's trie, in which the byte 1 becomes "é"."""
    units = struct.pack("<3I", 0, 3 << 10 | 0x100 | 1, 1 << 31)
    return base64.b64encode(struct.pack("<I", len(units)) + units + "é\0".encode()).decode()


SPELLINGS = ["?", "a", "b", "ab", "aab", "▁", "▁a", "Ġ", "Ġa", "Ã", "©", "##b", "b</w>", "<0xC3>"]
VOCAB = {spelling: index for index, spelling in enumerate([*SPELLINGS, "<0xA9>"])}
MERGES = ["a b", ["a", "ab"], "▁ a", "Ġ a"]
MODELS = [
    step("BPE", vocab=VOCAB, merges=MERGES, ignore_merges=True),
    step("BPE", vocab=VOCAB, merges=MERGES, unk_token="?", fuse_unk=True, byte_fallback=True),
    step("BPE", vocab=VOCAB, merges=[], continuing_subword_prefix="##", end_of_word_suffix="</w>"),
    step("Unigram", vocab=[[s, -i / 2] for s, i in VOCAB.items()], unk_id=0, byte_fallback=True),
    step("WordLevel", vocab=VOCAB, unk_token="?"),
    step("WordPiece", vocab=VOCAB, unk_token="?", continuing_subword_prefix="##")
    | {"max_input_chars_per_word": 100},
]
NORMALIZERS = [
    [],
    [step("NFKC"), step("Prepend", prepend="▁"), replace(" ", "▁")],
    [step("BertNormalizer", clean_text=True, handle_chinese_chars=True, lowercase=True)],
    [step("Precompiled", precompiled_charsmap=character_map()), replace(" {2,}|^", "b", "Regex")],
    [step("Strip", strip_left=True, strip_right=True), step("NFD"), step("StripAccents")],
    [step("Nmt"), step("Lowercase"), step("ByteLevel")],
    [step("NFC")],
]
METASPACE = step("Metaspace", replacement="▁", prepend_scheme="first", split=True)
PRE_TOKENIZERS = [
    [step("ByteLevel", add_prefix_space=True)],
    [METASPACE],
    [step("BertPreTokenizer"), step("Digits", individual_digits=False)],
    [step("Whitespace"), step("FixedLength", length=3), step("Punctuation", behavior="Removed")],
    [step("WhitespaceSplit"), step("CharDelimiterSplit", delimiter="水")],
    [split(r"(?i)[\p{L}&&[^\p{Han}a]]+|\h{,2}+|[[:punct:]\u6c34-\x{7000}]", "MergedWithNext")],
    [split(r"\b(?<x>.)\k<x>|(?<=a)\G\w{2}?$|\P{^Upper}", "Contiguous")],
    *([split(pattern)] for pattern in PATTERNS.values()),
]
DECODERS = [
    [step("ByteLevel")],
    [replace("▁", " "), step("ByteFallback"), step("Fuse"), step("Strip", content=" ", start=1)],
    [METASPACE, step("Strip", content="a", start=1)],
    [step("BPEDecoder", suffix="</w>"), step("WordPiece", prefix="##", cleanup=True)],
    [step("CTC", pad_token="?", word_delimiter_token="b", cleanup=True)],
]
POST_PROCESSORS = [
    step("BertProcessing", cls=["a", 1], sep=["b", 2]),
    step(
        "TemplateProcessing",
        single=[{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}],
        special_tokens={"<s>": {"ids": [15]}},
    ),
]
TEXT = " aab é<s> It's A1234\x01 ǅ水ﬁe\u0301\u0323가\r\n\n<\ufdd0s> ab.. 🙂<é>  "


def tokenizer() -> Iterator[Parts]:
    kinds = [MODELS, NORMALIZERS, PRE_TOKENIZERS, DECODERS, POST_PROCESSORS]
    flags = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    for index in range(3 * len(PRE_TOKENIZERS)):
        model, normalizers, pre_tokenizers, decoders, post = (k[index % len(k)] for k in kinds)
        on = itertools.cycle(bit == "1" for bit in f"{index:05b}")
        added = [
            {"id": 15 + offset, "content": content} | {flag: next(on) for flag in flags}
            for offset, content in enumerate(["<s>", "<é>"])
        ]
        file = {
            "added_tokens": added,
            "normalizer": step("Sequence", normalizers=normalizers),
            "pre_tokenizer": step("Sequence", pretokenizers=pre_tokenizers),
            "model": model,
            "post_processor": post,
            "decoder": step("Sequence", decoders=[each | {"stop": 0} for each in decoders]),
        }
        yield {"tokenizer.json": file, "text": TEXT}

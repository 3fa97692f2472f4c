"""Guided text from random logits, which try every corner of a grammar, checked by other code."""

import json
import random
import re

import jsonschema
import numpy as np
import pytest

import tokenmill as og
from support.fixtures import genai_folder, tiny_checkpoint
from support.genai import on_genai
from support.guided import guided_tokens
from support.schemas import SCHEMAS, record
from support.scripted_model import EOS, WIDTH, scripted_model

MARKS = ["<call>", "</call>"]


@pytest.fixture(scope="module")
def folder():
    return genai_folder(tiny_checkpoint(), "fp32")


@pytest.fixture(scope="module")
def bytewise(tmp_path_factory):
    """A token for each byte, and a few that span the parts of a document."""
    words = ['":', '",', '"}', '{"', "true", "12", ", ", "日本"]
    return og.Model(scripted_model(tmp_path_factory.mktemp("model"), words, special=MARKS))


def start(model, kind, data, fast_forward=False, **options):
    params = og.GeneratorParams(model)
    params.set_search_options(**{"max_length": 600} | options)
    params.set_guidance(kind, data, fast_forward)
    generator = og.Generator(model, params)
    generator.append_tokens([[5]] * options.get("batch_size", 1))
    return generator


def random_texts(model, kind, data, count=12):
    """Those that come to their end. Closing marks grow likelier, so that nearly all do."""
    tokenizer, rng = og.Tokenizer(model), np.random.default_rng(1)
    tokenizer.update_options(skip_special_tokens="false")
    closers = [tokenizer.to_token_id(token) for token in ['"', "]", "}", "@", EOS]]
    tempting = [int(tokenizer.encode(text)[0]) for text in ["\t", "\n", "\\", "\x01", MARKS[0]]]
    generator, texts = start(model, kind, data), []
    for _ in range(count):
        while not generator.is_done():
            logits = rng.gumbel(size=WIDTH)
            logits[tempting] += 2
            logits[closers] += generator.token_count() / 6
            generator.set_logits(logits)
            generator.generate_next_token()
        if generator.token_count() < 600:
            texts.append(tokenizer.decode(generator.get_sequence(0)[1:]))
        generator.rewind_to(1)
    assert len(texts) > count / 2
    return texts


@pytest.mark.parametrize("name", SCHEMAS)
def test_every_finished_text_is_valid(bytewise, name):
    checker = jsonschema.Draft202012Validator.FORMAT_CHECKER
    validator = jsonschema.Draft202012Validator(SCHEMAS[name], format_checker=checker)
    for text in random_texts(bytewise, "json_schema", json.dumps(SCHEMAS[name])):
        validator.validate(json.loads(text))


@pytest.mark.parametrize(("wanted", "count"), [(0, 150), (200, 200)])
@pytest.mark.parametrize(
    ("schema", "marks"),
    [({"items": {"const": 7}, "minItems": 150}, "[7,]"), ({"minLength": 150}, '"7"')],
)
def test_a_high_least_count_has_no_most(bytewise, schema, marks, wanted, count):
    kind = {"type": "array" if "items" in schema else "string"}
    tokenizer = og.Tokenizer(bytewise)
    generator, text = start(bytewise, "json_schema", json.dumps(schema | kind)), ""
    while not generator.is_done():
        logits = np.zeros(WIDTH)
        logits[[tokenizer.encode(mark)[0] for mark in marks[:-1]]] = 1
        logits[tokenizer.encode("7")] = 2
        logits[tokenizer.encode(marks[-1])] += 3 * (text.count("7") >= wanted)
        generator.set_logits(logits)
        generator.generate_next_token()
        text = tokenizer.decode(generator.get_sequence(0)[1:])
    assert len(json.loads(text)) == count


@pytest.mark.parametrize(
    "pattern",
    [r"\d{2,4}/[a-f]+", "(yes|no)\n", "é{2}.日本", r'[^"]{3}"', r"^a\/b$", "(?:ab)*c?", "a(bc+)?"],
)
def test_every_text_matches_its_regex(bytewise, pattern):
    for text in random_texts(bytewise, "regex", pattern):
        assert re.fullmatch(pattern, text), text


def random_pattern(rng, depth=3):
    if depth == 0:
        return rng.choice(["a", "b", "é", "[a-c]", "[éü-ÿ]", r"\.", r"\d"])
    parts = [random_pattern(rng, rng.randrange(depth)) for _ in range(rng.randint(1, 3))]
    repetition = rng.choice(["", "?", "*", "+", "{2}", "{1,3}"])
    return f"({rng.choice(['', '', '|']).join(parts)}){repetition}"


@pytest.mark.parametrize("seed", range(12))
def test_random_patterns(bytewise, seed):
    rng = random.Random(seed)
    pattern = f"^x{random_pattern(rng)}{random_pattern(rng)}$"
    for text in random_texts(bytewise, "regex", pattern, 6):
        assert re.fullmatch(pattern, text), (pattern, text)
    for text in random_texts(bytewise, "json_schema", json.dumps({"pattern": pattern}), 6):
        assert re.fullmatch(pattern, json.loads(text)), (pattern, text)


def test_a_grammar_has_schemas_and_special_tokens(bytewise):
    schema = json.dumps(record(**{"%json /": {"enum": ["<call>", "}"]}}))
    grammar = f"""
        // A comment's %json and "quote
        start: TEXT | <call> call (";" call)? </call>
        call: %json {schema}
        TEXT: /[a-z]{{1,3}}/ "<no>"
    """
    call = r'\{\s*"%json /"\s*:\s*"(<call>|\})"\s*\}'
    texts = random_texts(bytewise, "lark_grammar", grammar, 40)
    assert all(re.fullmatch(f"[a-z]{{1,3}}<no>|<call>{call}(;{call})?</call>", t) for t in texts)
    assert {text.startswith("<call>") for text in texts} == {False, True}


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        *[({word: {}}, f'"{word}"') for word in ("not", "if", "contains", "patternProperties")],
        (record(tags={"uniqueItems": True}), 'at #/properties/tags, "uniqueItems"'),
        ({"type": "number", "multipleOf": 0.5}, "multipleOf"),
        ({"type": "string", "format": "colour"}, '"format" "colour"'),
        ({"pattern": "a", "maxLength": 3}, '"maxLength" is not supported beside "pattern"'),
        ({"pattern": "a(?=b)"}, '"pattern" with a lookaround'),
        ({"pattern": r"\bword"}, r'"pattern" with \b'),
        ({"enum": ["ab"], "maxLength": 1}, '"maxLength"'),
        ({"oneOf": [{"type": "integer"}, {"type": "number"}]}, '"oneOf"'),
        ({"$ref": "https://example.com/schema"}, '"$ref"'),
        ({"$ref": "#/$defs/none"}, "leads nowhere"),
        ({"$ref": "#"}, "recursive"),
        ({"allOf": [{"type": "string"}, {"type": "null"}]}, "no value"),
        ({"type": "object", "required": 3}, "at #, "),
        ({**record(**{f"k{n}": {} for n in range(129)}), "maxProperties": 5}, "up to 128"),
        ({"type": "thing"}, "thing"),
        ({"x-guidance": {"lenient": True}}, '"lenient"'),
    ],
)
def test_what_cannot_be_enforced_is_refused_by_name(bytewise, schema, cause):
    for kind, data in ("json_schema", "{}"), ("lark_grammar", "start: %json {}"):
        with pytest.raises(RuntimeError, match=re.escape(cause)):
            start(bytewise, kind, data.format(json.dumps(schema)))


@pytest.mark.parametrize(
    ("kind", "data", "cause"),
    [
        ("yaml", "a", "should be json_schema, regex or lark_grammar"),
        ("regex", "", "is empty"),
        ("", "a", "guidance type"),
        ("json_schema", "{", "not valid JSON"),
        ("regex", "(a", "refused"),
        ("regex", r"(?=a)b", "refused"),
        ("regex", "(" * 5000 + ")" * 5000, "64 levels"),
        ("regex", "(a|b)" * 40_000, "more than 16384 bytes"),
        ("regex", "a" * 300_000, "the limit is 262144"),
        ("lark_grammar", "start: " + "(" * 5000, "64 levels"),
        ("lark_grammar", "start: <none>", "no token <none>"),
        ("lark_grammar", "start: missing", "missing"),
        ("lark_grammar", "start: a\na[temperature=1]: /a/", '"temperature"'),
    ],
    ids=lambda value: value[:20],
)
def test_bad_guidance_fails_when_the_generator_is_made(bytewise, kind, data, cause):
    with pytest.raises(RuntimeError, match=cause):
        start(bytewise, kind, data)


def text_of(model, generator, row=0):
    while not generator.is_done():
        generator.generate_next_token()
    return og.Tokenizer(model).decode(generator.get_sequence(row)[1:])


def test_the_grammar_beats_min_length_and_beams_are_refused(bytewise):
    assert text_of(bytewise, start(bytewise, "regex", "ab", min_length=50)) == "ab"
    with pytest.raises(RuntimeError, match="beam search cannot take guidance"):
        start(bytewise, "regex", "ab", num_beams=2)


@pytest.mark.parametrize("top_k", [1, 20])
def test_trying_the_best_tokens_picks_as_a_whole_mask_does(folder, top_k):
    model, grammar = og.Model(folder), 'start: (words /[0-9]/ ", ")+\nwords{}: /[a-z ]{{9,30}}/'
    options = {"max_length": 60, "do_sample": True, "top_k": top_k, "random_seed": 1}
    # A rule's budget makes it use masks, even one that is never spent.
    texts = [
        text_of(model, start(model, "lark_grammar", grammar.format(budget), **options))
        for budget in ("", "[max_tokens=1000]")
    ]
    assert texts[0] == texts[1]


@pytest.mark.parametrize("budget", ["max_tokens", "max_chars"])
def test_a_rule_ends_where_its_budget_does(bytewise, budget):
    # Were it not for the budget, the likeliest of so many tokens would seldom be the one that ends.
    grammar = f'start: word "!"\nword[{budget}=3]: /[ "-~]+/'
    options = {"max_length": 60, "do_sample": True, "top_k": 1}
    generator = start(bytewise, "lark_grammar", grammar, **options)
    word, end = text_of(bytewise, generator).rsplit("!")
    spent = {"max_tokens": generator.token_count() - 2, "max_chars": len(word)}
    assert 0 < spent[budget] <= 3 and end == ""


def test_each_row_has_its_own_state(bytewise):
    options = {"batch_size": 6, "do_sample": True, "temperature": 100, "random_seed": 1}
    generator = start(bytewise, "regex", "a|bbb|ccccc", top_k=0, top_p=1, **options)
    texts = {text_of(bytewise, generator, row) for row in range(6)}
    assert len(texts) > 1 and texts <= {"a", "bbb", "ccccc"}


def test_the_grammar_restarts_after_the_end_but_not_on_an_append(bytewise):
    generator, [mark] = start(bytewise, "regex", "abc"), og.Tokenizer(bytewise).encode("-")
    generator.generate_next_token()
    generator.append_tokens([mark])
    assert text_of(bytewise, generator) == "a-bc"
    generator.append_tokens([mark])
    assert text_of(bytewise, generator) == "a-bc-abc"


def test_forced_tokens_are_each_reported_and_take_no_step(bytewise):
    generator, runs, streamed = start(bytewise, "regex", "[xy]abcdefg[01]", True), [], []
    og.set_log_options(enabled=True, model_logits=True)
    og.set_log_callback(runs.append)
    try:
        while generator.generate_next_token() or not generator.is_done():
            streamed.append(generator.get_next_tokens()[0])
    finally:
        og.set_log_options(enabled=False, model_logits=False)
        og.set_log_callback(None)
    assert re.fullmatch("[xy]abcdefg[01]", og.Tokenizer(bytewise).decode(streamed))
    assert 2 <= "".join(runs).count("model_logits") <= 3


@pytest.mark.parametrize(
    ("kind", "data"),
    [("regex", r"[a-z]{5,30}[0-9]{2}"), ("lark_grammar", 'start: W (" " W)?\nW: /[a-z]{3,9}/')],
)
def test_a_real_vocabulary_gives_genais_tokens(folder, kind, data):
    theirs = on_genai(guided_tokens, "onnxruntime_genai", str(folder), kind, data)
    assert len(theirs) > 3
    for module in ("tokenmill", "onnxruntime_genai"):
        assert guided_tokens(module, str(folder), kind, data) == theirs


def test_a_grammar_that_would_take_the_whole_stack_is_refused(bytewise):
    chain = "".join(f"T{index}: T{index + 1}\n" for index in range(9000))
    with pytest.raises(RuntimeError, match="compiling it needs more than the limit"):
        start(bytewise, "lark_grammar", f'start: T0\n{chain}T9000: "a"')

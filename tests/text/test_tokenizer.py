"""Ids and text, through GenAI's Python module on our library, against Hugging Face's tokenizers."""

import argparse
import inspect
import itertools
import json
import random
import unicodedata

import numpy as np
import onnxruntime_genai as og
import pytest
from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

from support.fixtures import hub_checkpoint, linked_copy

LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN_PATTERN = LLAMA3_PATTERN.replace(r"\p{N}{1,3}", r"\p{N}")

SPACES = "\t\n\v\f\r\x1c \x85\xa0\u1680\u180e\u2003\u200b\u2028\u2029\u202f\u205f\u3000\ufeff"
SAMPLES = [
    "",
    "The mill's wheel didn't turn in 1887; they'd sold 12,500.75 sacks. WE'LL SEE, it'ſ true.",
    "Größe, déjà vu, Ærø, İstanbul, Việt Nam. Ο μύλος γυρίζει. Мельница мелет муку.",
    "水车在转。「粉を挽く」カタカナ、ﾊﾝｶｸ。물레방아가 돈다. กังหันน้ำหมุน पनचक्की चलती है",
    "الطاحونة تَدُور ١٢٣٤ הַטַּחֲנָה ௧௨௩ ½ x² Ⅻ ①② １２３４",
    "🙂🙂 👩🏽‍🔬 👨‍👩‍👧 🇳🇴 ❤️ 1️⃣ 𝔘𝔫𝔦 𠜎 \U0010ffff \ufffd",
    "e\u0301 a\u0323\u0307 a\u0307\u0323 \u212b \u0958 \u1112\u1161\u11ab \uac00\u11a7 \u0344",
    f"  a  b   \n\n  c\r\n\r\n\td \t{SPACES} {' x'.join(SPACES)}   ",
    "controls \x01\x04\x06a\x13\x7f\x1db \x04",
    "<|im_start|>user\nHi <|im_end|>\n<|im_end|><|im_end<|endoftext|> <s><think>x</s>",
    inspect.getsource(argparse)[:20_000],
    inspect.getdoc(random),
]
RUNS = [unit * 3000 + end for unit in ["a", "ab", " ", "\n ", "7", "=", "水"] for end in ["", "x"]]


def random_texts(pieces, count, length=24):
    rng = random.Random(0)
    return ["".join(rng.choices(pieces, k=rng.randrange(length))) for _ in range(count)]


def every_character(step=1):
    """All but NUL, which ends a text in the C ABI, and the surrogates."""
    return [chr(code) for code in range(1, 0x110000, step) if not 0xD800 <= code < 0xE000]


@pytest.fixture(scope="module")
def texts():
    words = " ".join(SAMPLES[:-2]).split(" ")
    return [
        *SAMPLES,
        *RUNS,
        *random_texts([*words, *SPACES, *" " * 30], 300),
        *random_texts([*"aZ9'sStTlL.-é水\u0301   ", *SPACES], 600),
        *random_texts(every_character(37) + list(" a1") * 3000, 300),
    ]


def split(pattern, behavior="isolated", invert=False):
    return pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(pattern, behavior, invert),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )


def trained(pre_tokenizer, corpus=SAMPLES, size=1500):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=size, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(corpus, trainer)
    return tokenizer


def smollm2():
    return (hub_checkpoint() / "tokenizer.json").read_text(encoding="utf-8")


def gpt2_style():
    """With the habits of early files: no model type, and each merge in one string."""
    description = json.loads(trained(pre_tokenizers.ByteLevel(add_prefix_space=True)).to_str())
    model = description["model"]
    del model["type"], description["pre_tokenizer"]["use_regex"]
    model["merges"] = [" ".join(pair) for pair in model["merges"]]
    model["continuing_subword_prefix"] = model["end_of_word_suffix"] = ""
    return json.dumps(description)


def llama3_style():
    tokenizer = trained(split(Regex(LLAMA3_PATTERN)))
    tokenizer.add_special_tokens(["<s>", "</s>"])
    special = [(token, tokenizer.token_to_id(token)) for token in ["<s>", "</s>"]]
    template = processors.TemplateProcessing(single="<s> $A </s>", special_tokens=special)
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])
    description = json.loads(tokenizer.to_str())
    # Tokens that no merge leads to are what shows whether ignore_merges is honoured.
    description["model"]["ignore_merges"] = True
    del description["model"]["merges"][-300:]
    return json.dumps(description)


def qwen_style():
    tokenizer = trained(split(Regex(QWEN_PATTERN)))
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.post_processor = processors.ByteLevel()
    tokenizer.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    tokenizer.add_tokens([AddedToken("<think>", normalized=False)])
    return tokenizer.to_str()


def load_both(description, folder):
    file = linked_copy(hub_checkpoint(), folder) / "tokenizer.json"
    file.unlink()
    file.write_text(description, encoding="utf-8")
    return og.Tokenizer(str(folder)), Tokenizer.from_str(description)


@pytest.fixture(scope="module", params=[smollm2, gpt2_style, llama3_style, qwen_style])
def both(request, tmp_path_factory):
    return load_both(request.param(), tmp_path_factory.mktemp("tokenizer"))


def assert_same_ids(ours, theirs, texts, add_special_tokens=False):
    ours.update_options(add_special_tokens=str(add_special_tokens))
    for text in texts:
        expected = theirs.encode(text, add_special_tokens=add_special_tokens).ids
        assert ours.encode(text).tolist() == expected, ascii(text[:200])


def test_ids(both, texts):
    assert_same_ids(*both, texts)


def test_ids_with_special_tokens_added(both):
    assert_same_ids(*both, SAMPLES, add_special_tokens=True)


@pytest.mark.parametrize("skip", [False, True])
def test_text_whole_and_streamed(both, skip):
    ours, theirs = both
    ours.update_options(skip_special_tokens=str(skip))
    # Single bytes break characters in every way. NUL would end the text in the C ABI.
    spellings = sorted(pre_tokenizers.ByteLevel.alphabet())
    pool = [theirs.token_to_id(spelling) for spelling in spellings if spelling != "Ā"]
    pool = [token for token in pool if token is not None]
    pool += [*theirs.get_added_tokens_decoder(), theirs.get_vocab_size() + 5] * 4
    rng = random.Random(0)
    sequences = [theirs.encode(text[:500]).ids for text in SAMPLES[1:]]
    sequences += [rng.choices(pool, k=rng.randrange(1, 12)) for _ in range(400)]
    for ids in sequences:
        assert ours.decode(np.array(ids, np.int32)) == theirs.decode(ids, skip), ids
        finished = [*ids, theirs.token_to_id(".")]
        stream = ours.create_stream()
        assert "".join(map(stream.decode, finished)) == theirs.decode(finished, skip), ids


def test_token_ids(both):
    ours, theirs = both
    vocabulary = theirs.get_vocab()
    assert {spelling: ours.to_token_id(spelling) for spelling in vocabulary} == vocabulary
    assert ours.to_token_id(" the") == -1


def cut_revealing(pre_tokenizer, texts):
    """A tokenizer trained on whole texts, so that its tokens span every cut that could be made."""
    whole = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer = trained(whole, texts, size=20_000)
    tokenizer.pre_tokenizer = pre_tokenizer
    return tokenizer.to_str()


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize(
    "behavior", ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
)
def test_split_behaviors(behavior, invert, tmp_path):
    texts = random_texts("aé..", 60, length=9)
    for name, pattern in {"literal": ".", "may_be_empty": Regex(r"\.*")}.items():
        description = cut_revealing(split(pattern, behavior, invert), texts)
        assert_same_ids(*load_both(description, tmp_path / name), texts)


@pytest.mark.parametrize("individual", [False, True])
def test_digits(individual, tmp_path):
    texts = random_texts("a 12٣½Ⅻ三", 60)
    spell = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    steps = pre_tokenizers.Sequence([pre_tokenizers.Digits(individual), spell])
    assert_same_ids(*load_both(cut_revealing(steps, texts), tmp_path), texts)


@pytest.mark.parametrize(
    "pattern",
    [
        r"\s+",
        r"[^\S\n]",
        r"\w+",
        r"[\w]+",
        r"[^\W\d]+|\v",
        r"\h+",
        r"^.|.$",
        r"\p{N}{1,2}+",
        r"(a|1){2}?f",
        r"a{,2}f|{",
        r"\p{Han}+|\p{^L}\P{Latin}",
        r"[\p{L}&&[^\p{Han}a]]+",
        r" ?[^(\s|[.。])]+",
        r"[]a||~~]+",
        r"[\u6c34\x61-\x{66}]+",
        r"(?i)a(?<=a)f",
    ],
)
def test_patterns_mean_what_they_do_to_oniguruma(pattern, tmp_path):
    texts = random_texts("aaaffA1112²_ \t\n\r\v\u180e水。.|~]{\u0903\u24b6", 150)
    description = cut_revealing(split(Regex(pattern), "removed", invert=True), texts)
    assert_same_ids(*load_both(description, tmp_path), texts)


def test_added_token_flags(tmp_path):
    tokenizer = trained(pre_tokenizers.ByteLevel(add_prefix_space=True))
    tokenizer.normalizer = normalizers.NFC()
    flags = ["single_word", "lstrip", "rstrip", "normalized"]
    tokens = [
        AddedToken(f"<e\u0301{number}>", **dict(zip(flags, values, strict=True)))
        for number, values in enumerate(itertools.product([False, True], repeat=len(flags)))
    ]
    tokenizer.add_tokens([*tokens, "<é", "  ", "   ", "the"])
    pieces = [token.content for token in tokens] + [f"<é{number}>" for number in range(4)]
    pieces += [*"a_1.²水\u0903\u200d     ", "the", *SPACES]
    assert_same_ids(*load_both(tokenizer.to_str(), tmp_path), random_texts(pieces, 1500, 10))


@pytest.mark.parametrize("fuse", [False, True])
def test_unknown_characters(fuse, tmp_path):
    vocabulary = {"?": 0, "a": 1, "水": 2, "a水": 3, "a?": 4}
    merges = [("a", "水"), ("a", "?")]
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, unk_token="?", fuse_unk=fuse))
    tokenizer.decoder = decoders.ByteLevel()
    assert_same_ids(*load_both(tokenizer.to_str(), tmp_path), random_texts("a水b火", 100))


def test_nfc(tmp_path):
    tokenizer = trained(split(Regex(QWEN_PATTERN)), size=256)
    tokenizer.normalizer = normalizers.NFC()
    ours, _ = load_both(tokenizer.to_str(), tmp_path)
    characters = every_character()
    marks = [c for c in characters if unicodedata.combining(c)]
    composites = [c for c in characters if unicodedata.decomposition(c)[:1] not in ("", "<")]
    texts = [
        "".join(f"x\u0345{mark}\u0334" for mark in marks),
        " ".join(composites),
        unicodedata.normalize("NFD", " ".join(composites)),
        *random_texts([*"aeoαι가각\u1100\u1161\u11a7\u11a8\u0b47\u0b3e\u0f73", *marks[:40]], 500),
    ]
    for text in filter(None, texts):
        assert ours.decode(ours.encode(text)) == tokenizer.normalizer.normalize_str(text)

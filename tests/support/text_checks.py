"""Texts that are hard to tokenize, and the comparison with Hugging Face's tokenizers."""

import argparse
import inspect
import itertools
import random

import numpy as np
import onnxruntime_genai as og
from tokenizers import Tokenizer

from support.vocabularies import saved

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
    " <s> a</s>b <|user|>\n\n  Soup?<|end|> [INST]▁▁x ▁ <think> y",
    "<unk>[MASK] <mask> <extra_id_7><0x41>",
    inspect.getsource(argparse)[:20_000],
    inspect.getdoc(random),
]
RUNS = [unit * 3000 + end for unit in ["a", "ab", " ", "\n ", "7", "=", "水"] for end in ["", "x"]]


def random_texts(pieces, count, length=24):
    rng = random.Random(0)
    return ["".join(rng.choices(pieces, k=rng.randrange(length))) for _ in range(count)]


def every_character(step=1, skipping=()):
    """All but NUL, which ends a text in the C ABI, and the surrogates."""
    edges = sorted([1, *itertools.chain(*skipping), 0xD800, 0xE000, 0x110000])
    spans = zip(edges[::2], edges[1::2], strict=True)
    return [chr(code) for first, end in spans for code in range(first, end, step)]


def load_both(source, folder=None):
    """Ours and theirs, from a folder, or from a tokenizer that is first saved in `folder`."""
    folder = saved(source, folder) if folder else source
    return og.Tokenizer(str(folder)), Tokenizer.from_file(str(folder / "tokenizer.json"))


def assert_same_ids(ours, theirs, texts, add_special_tokens=False):
    ours.update_options(add_special_tokens=str(add_special_tokens))
    for text in texts:
        expected = theirs.encode(text, add_special_tokens=add_special_tokens).ids
        assert ours.encode(text).tolist() == expected, ascii(text[:200])


def decoded(tokenizer, ids):
    """The whole text, and a stream's pieces."""
    stream = tokenizer.create_stream()
    return tokenizer.decode(np.array(ids, np.int32)), [stream.decode(token) for token in ids]


def decoded_from_folder(folder, sequences):
    tokenizer = og.Tokenizer(str(folder))
    return [decoded(tokenizer, ids) for ids in sequences]

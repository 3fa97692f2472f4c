"""Each kind of step in a tokenizer.json, on its own, against Hugging Face's tokenizers."""

import itertools
import random
import unicodedata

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

from support.text_checks import (
    SAMPLES,
    SPACES,
    assert_same_ids,
    decoded,
    every_character,
    load_both,
    random_texts,
)
from support.vocabularies import (
    BYTE_TOKENS,
    PATTERNS,
    byte_level,
    hub_tokenizer,
    splitting,
    then_bytes,
)

SPELL = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
# Unicode's planes 4 to 13 are empty, and each of the large blocks is all of one kind.
UNIFORM = [
    (0x3500, 0x9F00),
    (0xAD00, 0xD700),
    (0xE100, 0xF800),
    (0x17100, 0x18700),
    (0x20100, 0x2A600),
    (0x2D000, 0x2F700),
    (0x30100, 0xE0000),
    (0xE0200, 0x10FFF0),
]


@pytest.fixture(scope="module")
def characters():
    return every_character(skipping=UNIFORM)


def assert_same_words(steps, texts, folder, normalizer=None):
    """Each of Hugging Face's words is a token, so any other cut gives other ids."""
    tokenizer = Tokenizer(models.WordLevel())
    tokenizer.pre_tokenizer = steps
    normalized = map(normalizer.normalize_str, texts) if normalizer else texts
    words = {word for text in normalized for word, _ in steps.pre_tokenize_str(text)}
    tokenizer.model = models.WordLevel({w: i for i, w in enumerate(["<?>", *words])}, "<?>")
    tokenizer.normalizer = normalizer
    assert_same_ids(*load_both(tokenizer, folder), texts)


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("behavior", BEHAVIORS)
@pytest.mark.parametrize("pattern", [".", Regex(r"\.*")], ids=["literal", "may_be_empty"])
def test_split_behaviors(pattern, behavior, invert, tmp_path):
    steps = pre_tokenizers.Split(pattern, behavior, invert)
    assert_same_words(steps, random_texts("aé..", 60, length=9), tmp_path)


@pytest.mark.parametrize("engine", ["plain code", "regex"])
@pytest.mark.parametrize("name", PATTERNS)
def test_common_patterns(name, engine, tmp_path):
    pattern = PATTERNS[name] if engine == "plain code" else f"(?:{PATTERNS[name]})"
    pieces = [
        *"aaAAǅʰ水\u0301\u0301'''sStTmdſ12½./🙂\r\n\n\t\xa0\u3000    ",
        "re",
        "VE",
        "lL",
        "ll",
    ]
    texts = [*SAMPLES, *random_texts(pieces, 2500, length=12), "".join(every_character(101))]
    assert_same_words(splitting(pattern), texts, tmp_path)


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
        r"\b.|f\B",
        r"(.)\1+",
        r"(?<twice>[a1])\k<twice>",
        r"\G[af]|1",
        r"[[:alpha:][:digit:]]+",
        r"[[:punct:]]+|[^[:^space:]\n]",
        r"\p{Punct}+|\P{Graph}|[\p{Upper}\p{Number}]",
        r"\p{Ideographic}|\p{Alphabetic}{2}",
    ],
)
def test_patterns_mean_what_they_do_to_oniguruma(pattern, tmp_path):
    texts = random_texts("aaaffA1112²_ \t\n\r\v\u180e水。.|~]{\u0903\u24b6", 150)
    assert_same_words(splitting(pattern, "removed"), texts, tmp_path)


@pytest.mark.parametrize(
    "steps",
    [
        pre_tokenizers.BertPreTokenizer(),
        pre_tokenizers.CharDelimiterSplit("水"),
        pre_tokenizers.Digits(individual_digits=False),
        then_bytes(pre_tokenizers.Digits(individual_digits=True)),
        pre_tokenizers.FixedLength(3),
        pre_tokenizers.Whitespace(),
        pre_tokenizers.WhitespaceSplit(),
        *map(pre_tokenizers.Punctuation, BEHAVIORS),
        *(
            pre_tokenizers.Metaspace("▁", scheme, split)
            for scheme in ["always", "first", "never"]
            for split in [False, True]
        ),
        pre_tokenizers.Sequence(
            [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace("_", "first")]
        ),
        pre_tokenizers.Sequence([pre_tokenizers.ByteLevel(), pre_tokenizers.Digits()]),
    ],
    ids=lambda steps: type(steps).__name__,
)
def test_pre_tokenizers(steps, tmp_path):
    texts = random_texts([*"aé水_▁.$。12٣½Ⅻ\u0301\u200d     ", *SPACES[:8]], 300, length=12)
    assert_same_words(steps, texts, tmp_path)


@pytest.mark.parametrize(
    "steps",
    [
        pre_tokenizers.BertPreTokenizer(),
        pre_tokenizers.Digits(),
        pre_tokenizers.Whitespace(),
        pre_tokenizers.Split(Regex(PATTERNS["o200k"]), "isolated"),
    ],
    ids=lambda steps: type(steps).__name__,
)
def test_the_class_of_every_character(steps, characters, tmp_path):
    assert_same_words(steps, ["a".join(characters)], tmp_path)


@pytest.mark.parametrize(
    "normalizer",
    [
        normalizers.Strip(),
        normalizers.StripAccents(),
        normalizers.Replace(" ", ""),
        normalizers.Replace(Regex(" +"), "b"),
        normalizers.Lowercase(),
    ],
    ids=lambda normalizer: type(normalizer).__name__,
)
def test_metaspace_knows_whether_the_first_character_is_gone(normalizer, tmp_path):
    steps = pre_tokenizers.Metaspace(prepend_scheme="first")
    assert_same_words(steps, random_texts("aA \u0301", 100, length=6), tmp_path, normalizer)


def assert_normalizes_alike(normalizer, texts, folder):
    tokenizer = byte_level(SPELL, [], 256)
    tokenizer.normalizer = normalizer
    ours, _ = load_both(tokenizer, folder)
    for text in texts:
        ids = ours.encode(text)
        # Lists, since a difference between long strings takes pytest minutes to show.
        found = ours.decode(ids) if len(ids) else ""
        assert found.split("|") == normalizer.normalize_str(text).split("|")


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC", "NFKD"])
def test_normal_forms(form, characters, tmp_path):
    marks = [c for c in characters if unicodedata.combining(c)]
    composites = [c for c in characters if unicodedata.decomposition(c)]
    texts = [
        "|".join(characters),
        "|".join(f"x\u0345{mark}\u0334" for mark in marks),
        unicodedata.normalize("NFD", "|".join(composites)),
        *random_texts(
            [*"aeéαι水ﬁｶﾞ가각\u1100\u1161\u11a7\u11a8\u0b47\u0b3e\u0f73", *marks[:40]], 500
        ),
    ]
    assert_normalizes_alike(getattr(normalizers, form)(), texts, tmp_path)


@pytest.mark.parametrize(
    "name", ["Lowercase", "Nmt", "StripAccents", "BertNormalizer", "Precompiled"]
)
def test_normalizers_on_every_character(name, characters, tmp_path):
    if name == "Precompiled":
        normalizer = Tokenizer.from_file(str(hub_tokenizer("t5") / "tokenizer.json")).normalizer
    else:
        normalizer = getattr(normalizers, name)()
    clusters = random_texts(
        "aeΣªｶﾞ가\u1100\u1161\u0301\u0323\u200d\u0600🇳❤\ufe0f\r\n\x01\x7f ", 1500, 8
    )
    assert_normalizes_alike(normalizer, ["|".join(characters), *clusters], tmp_path)


@pytest.mark.parametrize(
    "normalizer",
    [
        *(
            normalizers.BertNormalizer(*flags)
            for flags in [
                (False, True, False, True),
                (True, False, True, False),
                (False, False, None, False),
            ]
        ),
        normalizers.ByteLevel(),
        normalizers.Replace("é", "e"),
        normalizers.Replace("..", ""),
        normalizers.Replace("", "-"),
        normalizers.Replace(Regex(" {2,}|^"), "▁"),
        normalizers.Strip(left=False),
        normalizers.Sequence([normalizers.Strip(), normalizers.Prepend("▁")]),
    ],
    ids=lambda normalizer: type(normalizer).__name__,
)
def test_normalizers(normalizer, tmp_path):
    assert_normalizes_alike(normalizer, random_texts("aÉé水..\x01\n\u3000   ", 200, 10), tmp_path)


def test_added_token_flags(tmp_path):
    tokenizer = byte_level(pre_tokenizers.ByteLevel(add_prefix_space=True), SAMPLES, 1500)
    tokenizer.normalizer = normalizers.NFC()
    flags = ["single_word", "lstrip", "rstrip", "normalized"]
    tokens = [
        AddedToken(f"<e\u0301{number}>", **dict(zip(flags, values, strict=True)))
        for number, values in enumerate(itertools.product([False, True], repeat=len(flags)))
    ]
    tokenizer.add_tokens([*tokens, "<é", "  ", "   ", "the"])
    pieces = [token.content for token in tokens] + [f"<é{number}>" for number in range(4)]
    pieces += [*"a_1.²水\u0903\u200d     ", "the", *SPACES]
    assert_same_ids(*load_both(tokenizer, tmp_path), random_texts(pieces, 1500, 10))


@pytest.mark.parametrize("fallback", [False, True])
@pytest.mark.parametrize("fuse", [False, True])
def test_characters_that_bpe_lacks(fuse, fallback, tmp_path):
    spellings = ["?", "a", "水", "a水", "a?", "<0x62>", "<0xE7>", "a<0x62>"]
    ids = {spelling: i for i, spelling in enumerate(spellings)}
    merges = [("a", "水"), ("a", "?"), ("a", "<0x62>")]
    model = models.BPE(ids, merges, unk_token="?", fuse_unk=fuse, byte_fallback=fallback)
    assert_same_ids(*load_both(Tokenizer(model), tmp_path), random_texts("a水bc火", 100))


@pytest.mark.parametrize("seed", range(8))
def test_long_words_with_merges_in_any_order(seed, tmp_path):
    """Such merges reach far back, over the windows that a long word is merged in."""
    rng = random.Random(seed)
    spellings, merges = ["a", "b"], []
    while len(merges) < 60:
        pair = tuple(rng.choices(spellings[: 2 + len(spellings) // 3], k=2))
        if pair not in merges:
            merges.append(pair)
            spellings = list(dict.fromkeys([*spellings, "".join(pair)]))
    rng.shuffle(merges)
    model = models.BPE({spelling: i for i, spelling in enumerate(spellings)}, merges)
    texts = [*random_texts("ab", 10, 5000), *random_texts(spellings, 10, 1000), "a" * 2049]
    assert_same_ids(*load_both(Tokenizer(model), tmp_path), texts)


def test_a_last_character_that_changes_every_token_before_it(tmp_path):
    letters = [chr(0x4E00 + i) for i in range(3000)]
    merges = list(itertools.pairwise(letters))[::-1]
    ids = {spelling: i for i, spelling in enumerate([*letters, *map("".join, merges)])}
    texts = ["".join(letters[:size]) for size in [513, 1024, 2999, 3000]]
    assert_same_ids(*load_both(Tokenizer(models.BPE(ids, merges)), tmp_path), texts)


@pytest.mark.parametrize(
    "affixes", [{"end_of_word_suffix": "</w>"}, {"continuing_subword_prefix": "##"}]
)
def test_bpe_with_affixes(affixes, tmp_path):
    tokenizer = Tokenizer(models.BPE(unk_token="?", **affixes))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    trainer = trainers.BpeTrainer(
        vocab_size=900, special_tokens=["?"], show_progress=False, **affixes
    )
    tokenizer.train_from_iterator(SAMPLES[3:], trainer)
    assert_same_ids(*load_both(tokenizer, tmp_path), SAMPLES)


@pytest.mark.parametrize("fallback", [False, True])
def test_unigram_with_ties_repeats_and_unknown_characters(fallback, tmp_path):
    scores = [("?", 0), ("a", -1), ("aa", -2), ("水", -3), ("b火", -30), ("a水", -4), ("a", -1.5)]
    scores += [(token, 0) for token in BYTE_TOKENS[:0xF0]]
    tokenizer = Tokenizer(models.Unigram(scores, 0, fallback))
    assert_same_ids(*load_both(tokenizer, tmp_path), random_texts("aaa水b火?🙂", 400, 12))


@pytest.mark.parametrize("kind", [processors.BertProcessing, processors.RobertaProcessing])
def test_post_processors(kind, tmp_path):
    tokenizer = byte_level(SPELL, [], 256)
    tokenizer.post_processor = kind(("sep", 7), ("cls", 9))
    assert_same_ids(*load_both(tokenizer, tmp_path), ["", "mill"], add_special_tokens=True)


@pytest.mark.parametrize(
    "decoder",
    [
        None,
        decoders.BPEDecoder("</w>"),
        decoders.CTC(),
        decoders.CTC(cleanup=False),
        decoders.Fuse(),
        decoders.Metaspace(prepend_scheme="never"),
        decoders.Replace(Regex("x+"), "y"),
        decoders.Strip("x", 1, 1),
        decoders.WordPiece(),
        decoders.WordPiece(cleanup=False),
        decoders.Sequence([decoders.Fuse(), decoders.Replace("▁", " "), decoders.Strip("x", 3, 0)]),
    ],
    ids=lambda decoder: type(decoder).__name__,
)
def test_decoders(decoder, tmp_path):
    spellings = ["a", "xxa", "xx", "▁b▁", "##c", "d</w>", "<pad>", "|", ".", "n't", "do not", "' s"]
    tokenizer = Tokenizer(models.WordLevel({s: i for i, s in enumerate(spellings)}, "a"))
    tokenizer.decoder = decoder
    ours, theirs = load_both(tokenizer, tmp_path)
    rng = random.Random(0)
    for _ in range(200):
        ids = rng.choices(range(len(spellings)), k=rng.randrange(1, 7))
        whole, pieces = decoded(ours, ids)
        assert whole == "".join(pieces) == theirs.decode(ids), ids

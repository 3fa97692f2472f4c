"""Whole tokenizers, through GenAI's Python module on our library, against Hugging Face's."""

import json
import random
import shutil

import onnxruntime_genai as og
import pytest
from tokenizers import pre_tokenizers

from support.genai import on_genai
from support.text_checks import (
    RUNS,
    SAMPLES,
    SPACES,
    assert_same_ids,
    decoded,
    decoded_from_folder,
    every_character,
    load_both,
    random_texts,
)
from support.vocabularies import FAMILIES, HUB_NAMES, as_genai_wants, hub_tokenizer

CORPUS = [*SAMPLES, "go up down Hello Soup? " * 50]


@pytest.fixture(scope="module")
def texts():
    words = " ".join(SAMPLES[:-2]).split(" ")
    return [
        *SAMPLES,
        *RUNS,
        # Orders of the same tokens tie, but for the last bits of Unigram's scores.
        *(unit * size for unit in "-.=*_!0" for size in range(2, 40)),
        *random_texts([*words, *SPACES, *" " * 30], 300),
        *random_texts([*"aZ9'sStTlL.-é水\u0301   ", *SPACES], 600),
        *random_texts(every_character(37) + list(" a1") * 3000, 300),
    ]


@pytest.fixture(scope="module", params=[*HUB_NAMES, *FAMILIES])
def both(request, tmp_path_factory):
    if request.param in HUB_NAMES:
        return load_both(hub_tokenizer(request.param))
    return load_both(FAMILIES[request.param](CORPUS, 1500), tmp_path_factory.mktemp("tokenizer"))


def test_ids(both, texts):
    assert_same_ids(*both, texts)


def test_ids_with_special_tokens_added(both):
    assert_same_ids(*both, SAMPLES, add_special_tokens=True)


def expected_text(theirs, ids, skip):
    """Hugging Face's, but a first token keeps its space, as it does there after another token."""
    special = {i for i, token in theirs.get_added_tokens_decoder().items() if token.special}
    if theirs.token_to_id("▁") is None or (skip and ids[0] in special):
        return theirs.decode(ids, skip)
    return theirs.decode([theirs.token_to_id("."), *ids], skip)[1:]


@pytest.mark.parametrize("skip", [False, True])
def test_text_whole_and_streamed(both, skip):
    ours, theirs = both
    ours.update_options(skip_special_tokens=str(skip))
    # Single bytes break characters in every way. NUL would end the text in the C ABI.
    spellings = [*sorted(set(pre_tokenizers.ByteLevel.alphabet()) - {"Ā"}), *["▁", "▁the"] * 20]
    pool = [token for token in map(theirs.token_to_id, spellings) if token is not None]
    pool += [*theirs.get_added_tokens_decoder()][:20] * 4
    rng = random.Random(0)
    sequences = [theirs.encode(text[:500]).ids for text in SAMPLES[1:]]
    sequences += [rng.choices(pool, k=rng.randrange(1, 12)) for _ in range(300)]
    for ids in sequences:
        assert decoded(ours, ids)[0] == expected_text(theirs, ids, skip), ids
        finished = [*ids, 1 << 20, theirs.token_to_id(".")]
        assert "".join(decoded(ours, finished)[1]) == expected_text(theirs, finished, skip), ids


def test_token_ids(both):
    ours, theirs = both
    vocabulary = theirs.get_vocab()
    assert {spelling: ours.to_token_id(spelling) for spelling in vocabulary} == vocabulary
    assert ours.to_token_id(" the") == -1


def test_a_large_batch_is_each_of_its_texts(both):
    ours, _ = both
    batch = ours.encode_batch(SAMPLES)
    rows = batch.as_numpy()
    for row, text, found in zip(rows, SAMPLES, ours.decode_batch(batch), strict=True):
        ids = ours.encode(text).tolist()
        assert row.tolist() == ids + [ours.pad_token_id] * (len(row) - len(ids))
        assert found == ours.decode(row)


def test_a_folder_with_only_a_tokenizer_names_its_tokens(tmp_path):
    shutil.copyfile(hub_tokenizer("t5") / "tokenizer.json", tmp_path / "tokenizer.json")
    roles = {"eos_token": "</s>", "pad_token": "<unk>"}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(roles))
    ours = og.Tokenizer(str(tmp_path))
    assert (ours.bos_token_id, list(ours.eos_token_ids), ours.pad_token_id) == (-1, [1], 2)


@pytest.fixture(scope="module")
def phi3(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phi3")
    return *load_both(FAMILIES["phi3"](CORPUS, 1500), folder), folder


def ids_of(tokenizer, spellings):
    return [tokenizer.token_to_id(spelling) for spelling in spellings.split()]


def test_a_role_token_brings_no_extra_space(phi3, tmp_path):
    text = "<|user|>\n\n  Soup?"
    ours, theirs, _ = phi3
    assert ours.encode(text).tolist() == ids_of(theirs, "<|user|> ▁Soup ?")
    ours, theirs = load_both(FAMILIES["mistral"](CORPUS, 1500), tmp_path)
    spellings = map(theirs.id_to_token, ours.encode(text).tolist())
    assert "".join(spellings) == "<|user|><0x0A><0x0A>▁▁Soup?"


@pytest.mark.parametrize(
    ("spellings", "pieces"),
    [
        ("u p <0xE2> d own", ["u", "p", "", "\ufffdd", "own"]),
        ("▁up <0xE2> <0x82> ▁down", [" up", "", "", "\ufffd\ufffd down"]),
        (
            "<0xE2> <0x82> <0xAC> <0x0A> <0xAC> <0xE2> <0x41>",
            ["", "", "€", "\n", "\ufffd", "", "\ufffdA"],
        ),
    ],
)
def test_a_broken_character_swallows_nothing(phi3, spellings, pieces):
    ours, theirs, _ = phi3
    assert decoded(ours, ids_of(theirs, spellings)) == ("".join(pieces), pieces)


def test_a_sentence_decoded_a_token_at_a_time_keeps_its_spaces(phi3):
    for ours in [phi3[0], og.Tokenizer(str(hub_tokenizer("t5")))]:
        singles = [
            decoded(ours, [token]) for token in ours.encode("Hello, go up the mill").tolist()
        ]
        assert "".join(whole for whole, _ in singles) == " Hello, go up the mill"
        assert "".join(piece for _, (piece,) in singles) == " Hello, go up the mill"


def test_the_leading_space_is_as_in_genai(phi3):
    ours, theirs, folder = phi3
    starts = [
        "▁Hello",
        "<s> ▁Hello",
        "<s> <|user|> ▁Hello",
        "<s> ▁",
        "<s> ▁▁",
        "<s> <0x20>",
        "<s> <0x0A>",
        "▁▁",
    ]
    sequences = [ids_of(theirs, f"{start} ▁up") for start in starts]
    expected = on_genai(decoded_from_folder, as_genai_wants(folder, "LlamaTokenizer"), sequences)
    assert [decoded(ours, ids) for ids in sequences] == expected

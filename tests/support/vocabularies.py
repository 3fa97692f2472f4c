"""Tokenizers from the hub, and ones trained here with the pipeline of each family of models."""

import functools
import json
from collections.abc import Callable, Iterable
from pathlib import Path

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

from support.fixtures import SMALL, TOKENIZER_FILES

HUB_NAMES = {
    "smollm2": SMALL,
    "gpt2": "openai-community/gpt2",
    "t5": "google-t5/t5-small",
    "xlm_roberta": "FacebookAI/xlm-roberta-base",
    "bert": "google-bert/bert-base-uncased",
}

_ENDINGS = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_PREFIX = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_CL100K = rf"{_ENDINGS}|{_PREFIX}\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}"
_O200K = (
    rf"{_PREFIX}{_UPPER}*{_LOWER}+{_ENDINGS}?|{_PREFIX}{_UPPER}+{_LOWER}*{_ENDINGS}?"
    rf"|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"
)
PATTERNS = {
    "gpt2": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "cl100k": _CL100K,
    "qwen": _CL100K.replace("{1,3}", ""),
    "qwen3.5": _CL100K.replace("{1,3}", "")
    .replace(r"\p{L}+", r"[\p{L}\p{M}]+")
    .replace(r"\s\p{L}", r"\s\p{L}\p{M}"),
    "o200k": _O200K,
    "tekken": _O200K.replace("{1,3}", "").replace(f"{_ENDINGS}?", ""),
}
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


@functools.cache
def hub_tokenizer(name: str) -> Path:
    """The folder of one of HUB_NAMES, with no weights fetched."""
    from huggingface_hub import snapshot_download

    files = ["config.json", *TOKENIZER_FILES]
    return Path(snapshot_download(HUB_NAMES[name], allow_patterns=files))


def then_bytes(step: pre_tokenizers.PreTokenizer) -> pre_tokenizers.PreTokenizer:
    spell = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    return pre_tokenizers.Sequence([step, spell])


def splitting(pattern: str, behavior: str = "isolated") -> pre_tokenizers.PreTokenizer:
    return then_bytes(pre_tokenizers.Split(Regex(pattern), behavior, behavior == "removed"))


def byte_level(steps: pre_tokenizers.PreTokenizer, corpus: Iterable[str], size: int) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = steps
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=size, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(corpus, trainer)
    return tokenizer


def sentence_piece(corpus: Iterable[str], size: int, word: str, strip: bool = True) -> Tokenizer:
    """BPE with byte fallback. It is trained on matches of `word`, and then splits nothing."""
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre_tokenizers.Split(Regex(word), "removed", invert=True)
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=["<unk>", "<s>", "</s>", *BYTE_TOKENS],
        limit_alphabet=150,
        max_token_length=17,
        show_progress=False,
    )
    learner.train_from_iterator((text.replace(" ", "▁") for text in corpus), trainer)
    ids = learner.get_vocab()
    # Converting from SentencePiece lists every way to make a token, so that a merge can lead to one
    # of an earlier rank.
    merges = [
        (token[:cut], token[cut:])
        for token in sorted(ids, key=ids.__getitem__)
        for cut in range(1, len(token))
        if token[:cut] in ids and token[cut:] in ids
    ]
    model = models.BPE(ids, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True)
    tokenizer = Tokenizer(model)
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    tokenizer.post_processor = framing(tokenizer, "<s> $A")
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    tokenizer.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1, 0)] if strip else steps)
    return tokenizer


def framing(tokenizer: Tokenizer, template: str) -> processors.PostProcessor:
    ids = [(token, tokenizer.token_to_id(token)) for token in template.split() if token != "$A"]
    return processors.TemplateProcessing(single=template, special_tokens=ids)


def early_gpt2(corpus: Iterable[str], size: int) -> str:
    """With the habits of early files: no model type, and each merge in one string."""
    tokenizer = byte_level(pre_tokenizers.ByteLevel(add_prefix_space=True), corpus, size)
    description = json.loads(tokenizer.to_str())
    model = description["model"]
    del model["type"], description["pre_tokenizer"]["use_regex"]
    model["merges"] = [" ".join(pair) for pair in model["merges"]]
    model["continuing_subword_prefix"] = model["end_of_word_suffix"] = ""
    return json.dumps(description)


def llama2(corpus: Iterable[str], size: int) -> Tokenizer:
    tokenizer = sentence_piece(corpus, size, r"▁?\p{L}+|▁?[^▁\s\p{L}\d]+|▁+(?=▁)|\S")
    steps = [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    tokenizer.normalizer = normalizers.Sequence(steps)
    tokenizer.add_tokens([AddedToken("<think>", normalized=True)])
    return tokenizer


def phi3(corpus: Iterable[str], size: int) -> Tokenizer:
    tokenizer = llama2(corpus, size)
    roles = ["<|user|>", "<|end|>"]
    tokenizer.add_special_tokens([AddedToken(s, rstrip=True, normalized=False) for s in roles])
    return tokenizer


def mistral(corpus: Iterable[str], size: int) -> Tokenizer:
    tokenizer = sentence_piece(corpus, size, r"▁*[^▁\s]+|▁+")
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    tokenizer.add_special_tokens(["[INST]", "<|user|>"])
    return tokenizer


def gemma(corpus: Iterable[str], size: int) -> Tokenizer:
    """Its tokens may span spaces and tabs."""
    tokenizer = sentence_piece(corpus, size, r".{1,40}", strip=False)
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_previous")
    tokenizer.add_tokens([AddedToken(s, normalized=False) for s in ["\n", "\n\n", "▁▁", "<think>"]])
    return tokenizer


def llama3(corpus: Iterable[str], size: int) -> str:
    tokenizer = byte_level(splitting(PATTERNS["cl100k"]), corpus, size)
    tokenizer.add_special_tokens(["<s>", "</s>"])
    steps = [processors.ByteLevel(), framing(tokenizer, "<s> $A </s>")]
    tokenizer.post_processor = processors.Sequence(steps)
    description = json.loads(tokenizer.to_str())
    # Tokens that no merge leads to are what shows whether ignore_merges is honoured.
    description["model"]["ignore_merges"] = True
    del description["model"]["merges"][-300:]
    return json.dumps(description)


def phi4(corpus: Iterable[str], size: int) -> Tokenizer:
    tokenizer = byte_level(splitting(PATTERNS["o200k"], "removed"), corpus, size)
    flags = {"lstrip": True, "rstrip": True, "normalized": False}
    tokenizer.add_special_tokens([AddedToken(s, **flags) for s in ["<|im_start|>", "<|im_end|>"]])
    return tokenizer


def qwen(corpus: Iterable[str], size: int) -> Tokenizer:
    tokenizer = byte_level(splitting(PATTERNS["qwen"]), corpus, size)
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.post_processor = processors.ByteLevel()
    tokenizer.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    tokenizer.add_tokens([AddedToken("<think>", normalized=False)])
    return tokenizer


FAMILIES: dict[str, Callable[[Iterable[str], int], Tokenizer | str]] = {
    make.__name__: make for make in (early_gpt2, llama2, llama3, phi3, phi4, qwen, gemma, mistral)
}


def saved(tokenizer: Tokenizer | str, folder: Path) -> Path:
    """A folder that holds only a tokenizer.json."""
    folder.mkdir(parents=True, exist_ok=True)
    description = tokenizer if isinstance(tokenizer, str) else tokenizer.to_str(pretty=True)
    (folder / "tokenizer.json").write_text(description, encoding="utf-8")
    return folder


def as_genai_wants(folder: Path, tokenizer_class: str) -> Path:
    """Adds the two files without which GenAI opens no tokenizer."""
    ids = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 2}
    model = {"type": "llama", "vocab_size": 1 << 18, "context_length": 8, **ids}
    (folder / "genai_config.json").write_text(json.dumps({"model": model}))
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": tokenizer_class}))
    return folder

"""Text to tokens and back."""

import operator
from collections.abc import Sequence
from typing import Self, SupportsIndex

from numpy.typing import ArrayLike

from tokenmill import _core
from tokenmill._model import Config, Model, StrPath, expect, read_config
from tokenmill._tensor import Tensor, Tokens, borrow, from_token_bytes, to_tokens


def _text(given: str | bytes) -> str:
    return given.decode() if isinstance(given, bytes) else given


class Tokenizer:
    """The tokenizer of a model, a config, a folder or a hub name. Threads may share it."""

    __slots__ = ("__weakref__", "_handle")

    def __init__(self, source: Model | Config | StrPath, /) -> None:
        if isinstance(source, Model | Config):
            self._handle = _core.Tokenizer(source._handle)
        else:
            self._handle = _core.Tokenizer(read_config(source, with_weights=False))

    def update_options(self, **options: object) -> None:
        """Sets `add_special_tokens`, `skip_special_tokens` or `chat_template_kwargs` (JSON)."""
        self._handle.update_options(list(options), [str(value) for value in options.values()])

    def encode(self, text: str | bytes, /) -> Tokens:
        return from_token_bytes(self._handle.encode(_text(text)))

    def encode_batch(self, texts: Sequence[str], /) -> Tensor:
        """A row for each text, padded on the right."""
        if isinstance(texts, str):
            raise TypeError("encode_batch takes a list of texts; for one text, use encode")
        return Tensor._around(self._handle.encode_batch([_text(text) for text in texts]))

    def decode(self, tokens: ArrayLike, /) -> str:
        return self._handle.decode(to_tokens(tokens))

    def decode_batch(self, rows: ArrayLike, /) -> list[str]:
        """The text of each row of a tensor, an array or a list, whose rows may differ in length."""
        if isinstance(rows, list | tuple):
            return [self.decode(row) for row in rows]
        return self._handle.decode_batch(borrow(to_tokens(rows)))

    def create_stream(self) -> "TokenizerStream":
        return TokenizerStream(self)

    def apply_chat_template(
        self,
        messages: str,
        *,
        template_str: str | None = None,
        tools: str | None = None,
        add_generation_prompt: bool = True,
    ) -> str:
        """The prompt for `messages` and `tools`, both JSON, by the model's template or this one."""
        return self._handle.apply_chat_template(
            template_str or "", messages, tools or "", bool(add_generation_prompt)
        )

    def to_token_id(self, spelling: str, /) -> int:
        """The id of a token as the vocabulary spells it, or -1."""
        return self._handle.to_token_id(spelling)

    @property
    def bos_token_id(self) -> int:
        return self._handle.bos_token_id()

    @property
    def eos_token_ids(self) -> Tokens:
        return from_token_bytes(self._handle.eos_token_ids())

    @property
    def pad_token_id(self) -> int:
        return self._handle.pad_token_id()

    @property
    def bot_token_id(self) -> int:
        """What begins a tool call. This and the next three fail if the model has no such token."""
        return self._handle.bot_token_id()

    @property
    def eot_token_id(self) -> int:
        """What ends a tool call."""
        return self._handle.eot_token_id()

    @property
    def bor_token_id(self) -> int:
        """What begins reasoning."""
        return self._handle.bor_token_id()

    @property
    def eor_token_id(self) -> int:
        """What ends reasoning."""
        return self._handle.eor_token_id()


class TokenizerStream:
    """Decodes a token at a time."""

    __slots__ = ("__weakref__", "_handle")

    def __init__(self, tokenizer: Tokenizer, /) -> None:
        self._handle = _core.TokenizerStream(expect(tokenizer, Tokenizer)._handle)

    @classmethod
    def _around(cls, handle: _core.TokenizerStream) -> Self:
        stream = cls.__new__(cls)
        stream._handle = handle
        return stream

    def decode(self, token: SupportsIndex, /) -> str:
        """The new text, which is empty while a character is incomplete."""
        return self._handle.decode(operator.index(token))

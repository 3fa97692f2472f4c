"""A conversation with a model, without the token loop."""

import dataclasses
import json
import os
import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias, TypedDict, Unpack, get_args

import numpy as np

from tokenmill import _core
from tokenmill._media import Bytes, Images
from tokenmill._model import Adapters, Config, Model, StrPath, encode_path, expect

# Both are in the order of their enums in tokenmill_c.h, where stop reasons begin with "none".
PieceKind: TypeAlias = Literal["text", "reasoning", "tool_call"]
StopReason: TypeAlias = Literal[
    "end", "tool_calls", "max_new_tokens", "context_full", "cancelled", "stop_string"
]
_PIECE_KINDS: tuple[PieceKind, ...] = get_args(PieceKind)
_STOP_REASONS: tuple[StopReason | None, ...] = (None, *get_args(StopReason))

ImageFiles: TypeAlias = Images | Sequence[StrPath | Bytes]


class ChatOptions(TypedDict, total=False):
    """The keywords of `Chat` and `Chat.send`. None means the default."""

    system: str | None
    max_new_tokens: int | None
    max_context_tokens: int | None
    drop_turns: bool | None
    stop: str | Sequence[str] | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    seed: int | None
    repetition_penalty: float | None
    frequency_penalty: float | None
    presence_penalty: float | None
    logit_bias: Mapping[int, float] | Mapping[str, float] | None
    logprobs: int | None
    json_schema: Mapping[str, Any] | str | None
    regex: str | None
    lark_grammar: str | None
    tools: Sequence[Mapping[str, Any]] | None
    tool_choice: Literal["auto", "none", "required"] | Mapping[str, Any] | None
    parallel_tool_calls: bool | None
    cache_salt: str | None
    template: str | None
    template_variables: Mapping[str, Any] | None
    raw: bool | None


@dataclass(frozen=True, kw_only=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class TokenLogprob:
    id: int
    token: str
    bytes: bytes
    logprob: float
    top_logprobs: "tuple[TokenLogprob, ...]" = ()


def _read_logprob(fields: dict[str, Any]) -> TokenLogprob:
    fields["bytes"] = bytes(fields["bytes"])
    fields["top_logprobs"] = tuple(fields.get("top_logprobs", ()))
    return TokenLogprob(**fields)


@dataclass(frozen=True, kw_only=True)
class Piece:
    """A part of a reply. For a tool call, `text` is its arguments as JSON."""

    kind: PieceKind
    text: str
    tool_call: ToolCall | None = None
    logprobs: tuple[TokenLogprob, ...] = ()  # with that option, of the tokens since the last piece


@dataclass(frozen=True, kw_only=True)
class Usage:
    prompt_tokens: int
    cached_tokens: int  # those of the prompt that did not have to run again
    generated_tokens: int
    reasoning_tokens: int  # among those
    dropped_messages: int  # from the history, to make room
    prompt_seconds: float
    generation_seconds: float


def _to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, default=_plain)


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"{value!r:.60} cannot be written as JSON")


def _decoded(files: ImageFiles | None) -> Images | None:
    if files is None or isinstance(files, Images):
        return files
    if isinstance(files, str | bytes) or not isinstance(files, Sequence):
        raise TypeError(f"images should be a list of paths or of files' bytes, not {files!r:.60}")
    paths = [file for file in files if isinstance(file, str | os.PathLike)]
    if len(paths) == len(files):  # so that errors name them
        return Images.open(*paths) if paths else None
    return Images.open_bytes(
        *(
            Path(file).read_bytes() if isinstance(file, str | os.PathLike) else file
            for file in files
        )
    )


class Reply:
    """An iterator over a reply's text. The model runs only while the reply is being read.

    The properties tell of what has been read so far.
    """

    __slots__ = ("__weakref__", "_chat", "_pieces", "_stop_reason", "_usage")

    def __init__(self, chat: _core.Chat) -> None:
        self._chat: _core.Chat | None = chat  # until the reply stops
        self._pieces: list[Piece] = []
        self._stop_reason: StopReason | None = None
        self._usage = _usage_of(chat)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        while piece := self._next_piece():
            if piece.kind == "text":
                return piece.text
        raise StopIteration

    def pieces(self) -> Iterator[Piece]:
        """The rest of the reply, with its reasoning and tool calls as they come."""
        return iter(self._next_piece, None)

    def read(self) -> str:
        """Runs the reply to its end, and returns all of its text."""
        for _ in self:
            pass
        return self.text

    def cancel(self) -> None:
        """Makes the iteration end soon. Any thread may call it."""
        if chat := self._chat:
            chat.cancel()

    @property
    def text(self) -> str:
        return "".join(piece.text for piece in self._pieces if piece.kind == "text")

    @property
    def reasoning(self) -> str:
        return "".join(piece.text for piece in self._pieces if piece.kind == "reasoning")

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [piece.tool_call for piece in self._pieces if piece.tool_call]

    @property
    def logprobs(self) -> list[TokenLogprob]:
        return [token for piece in self._pieces for token in piece.logprobs]

    @property
    def stop_reason(self) -> StopReason | None:
        """None until the iteration has ended, and if it failed."""
        return self._stop_reason

    @property
    def usage(self) -> Usage:
        return _usage_of(chat) if (chat := self._chat) else self._usage

    def _next_piece(self) -> Piece | None:
        if not (chat := self._chat):
            return None
        try:
            given = self._run_model(chat)
        except BaseException:  # the library's error, or what a signal handler raised
            self._stop()
            raise
        if given is None:
            self._stop()
            return None
        kind, text, name, call_id, scores = given
        call = ToolCall(id=call_id, name=name, arguments=json.loads(text)) if name else None
        logprobs = tuple(json.loads(scores, object_hook=_read_logprob)) if scores else ()
        piece = Piece(kind=_PIECE_KINDS[kind], text=text, tool_call=call, logprobs=logprobs)
        self._pieces.append(piece)
        return piece

    def _run_model(self, chat: _core.Chat) -> tuple[int, str, str, str, str] | None:
        if threading.current_thread() is not threading.main_thread():
            return chat.next()
        if not self._pieces:  # the prompt is yet to run
            return chat.next_interruptibly()
        # Later pieces are too many for a thread each, yet one may take long: a whole tool call, or
        # the prompt again after turns are dropped.
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            return chat.next_until_ctrl_c()
        return chat.next()

    def _stop(self) -> None:
        if not (chat := self._chat):
            return
        self._chat = None
        chat.cancel()
        chat.next()  # which closes a cancelled reply
        self._stop_reason = _STOP_REASONS[chat.stop_reason()]
        self._usage = _usage_of(chat)


def _usage_of(chat: _core.Chat) -> Usage:
    fields: tuple[Any, ...] = dataclasses.fields(Usage)
    return Usage(**{field.name: field.type(chat.usage(field.name)) for field in fields})


class Chat:
    """A conversation, with its history and the model's cache of it. Chats may share a `Model`."""

    __slots__ = ("__weakref__", "_handle", "_model", "_reply")

    def __init__(self, model: Model | Config | StrPath, **options: Unpack[ChatOptions]) -> None:
        self._model = model if isinstance(model, Model) else Model(model)
        self._handle = _core.Chat(self._model._handle, _to_json(options))
        self._reply: Reply | None = None

    @classmethod
    def resume(
        cls,
        model: Model | Config | StrPath,
        path: StrPath,
        /,
        *,
        adapters: Adapters | None = None,
        **options: Unpack[ChatOptions],
    ) -> Self:
        """Goes on from a file that `save` wrote. The options replace its own, key by key.

        `adapters` holds those that the chat used, under the same names.
        """
        chat = cls.__new__(cls)
        chat._model = model if isinstance(model, Model) else Model(model)
        loaded = None if adapters is None else expect(adapters, Adapters)._handle
        chat._handle = _core.Chat(chat._model._handle, _to_json(options), encode_path(path), loaded)
        chat._reply = None
        return chat

    def save(self, path: StrPath, /) -> None:
        """Replaces the file, whole or not at all. A reply under way counts as far as it is read."""
        self._handle.save(encode_path(path))

    @property
    def model(self) -> Model:
        return self._model

    def send(
        self,
        text: str | None = None,
        *,
        images: ImageFiles | None = None,
        **options: Unpack[ChatOptions],
    ) -> Reply:
        """Adds the user's message and begins the reply, for which alone the options hold.

        `images` are paths or files' bytes, and come before the text. With neither, the reply is to
        the history as it stands, such as after tool results.
        """
        decoded = _decoded(images)
        self._stop_reply()
        if decoded:
            self._handle.send_with_images(text or "", decoded._handle, _to_json(options))
        elif text is None:
            self._handle.respond(_to_json(options))
        else:
            self._handle.send(text, _to_json(options))
        self._reply = Reply(self._handle)
        return self._reply

    def add_tool_result(self, call: ToolCall | str, result: str) -> None:
        """Answers a call, or the one with that id. After the last, call `send()`."""
        self._handle.add_tool_result(call.id if isinstance(call, ToolCall) else call, result)

    @property
    def history(self) -> list[dict[str, Any]]:
        """A copy of the messages, as chat templates take them. Assign a list to replace them."""
        messages: list[dict[str, Any]] = json.loads(self._handle.history())
        return messages

    @history.setter
    def history(self, messages: Sequence[Mapping[str, Any]]) -> None:
        self.set_history(messages)

    def set_history(
        self, messages: Sequence[Mapping[str, Any]], *, images: ImageFiles | None = None
    ) -> None:
        """Replaces the messages. Each part `{"type": "image"}` takes the next of `images`.

        A part with an "id", as `history` gives it, is that one of them or of the present history's.
        """
        decoded = _decoded(images)
        self._stop_reply()
        if decoded:
            self._handle.set_history_with_images(_to_json(messages), decoded._handle)
        else:
            self._handle.set_history(_to_json(messages))

    def set_active_adapter(self, adapters: Adapters, name: str, /) -> None:
        """Applies a loaded adapter to the replies that follow."""
        self._stop_reply()
        self._handle.set_active_adapter(expect(adapters, Adapters)._handle, name)

    def _stop_reply(self) -> None:
        if self._reply:
            self._reply._stop()

"""Many requests at once: GenAI's `Engine`. It belongs to the thread that made it."""

import enum
import operator
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike

from tokenmill import _core
from tokenmill._model import Model, expect
from tokenmill._speculation import Statistics, read_statistics
from tokenmill._tensor import to_tokens


class FinishReason(enum.IntEnum):
    NONE = 0
    EOS = 1
    STOP_STRING = 2
    MAX_GENERATED_TOKENS = 3
    MAX_SESSION_TOKENS = 4
    CANCELLED = 5
    FAILED = 6


class EngineErrorCode(enum.IntEnum):
    NONE = 0
    CAPACITY_DEFERRED = 1
    EXECUTION_CAPACITY_EXCEEDED = 2
    RETRYABLE_EXECUTION = 3
    REQUEST_UNSERVICEABLE = 4
    ENGINE_CONTRACT_FAILURE = 5
    ENGINE_EXECUTION_FAILURE = 6


class EngineEventFlags(enum.IntFlag):
    NONE = 0
    TOKEN = 1
    TURN_FINISHED = 2
    CAPACITY_BLOCKED = 4
    FAILED = 8
    RETRYABLE = 16


@dataclass(frozen=True, slots=True)
class TurnUsage:
    prompt_tokens: int
    generated_tokens: int
    cached_prompt_tokens: int


@dataclass(frozen=True, slots=True)
class EngineCapabilities:
    configured_max_batch_size: int
    max_scheduled_tokens: int
    max_request_length: int


@dataclass(frozen=True, slots=True, kw_only=True)
class EngineEvent:
    """A token, the end of a turn, or both. `usage` is all 0 until the end."""

    flags: EngineEventFlags
    request: "Request | None"
    turn_id: int
    token: int | None
    finish_reason: FinishReason
    matched_stop_string_index: int | None
    error_code: EngineErrorCode
    usage: TurnUsage


class RequestOptions:
    __slots__ = ("__weakref__", "_max_session_tokens")

    def __init__(self) -> None:
        self._max_session_tokens = 0

    def set_max_session_tokens(self, count: int, /) -> None:
        """Of all turns together. 0 is the config's `max_length`."""
        self._max_session_tokens = operator.index(count)


class Request:
    """A conversation, from `Engine.create_request`. Dropping it abandons its work."""

    __slots__ = ("__weakref__", "_handle")

    def __init__(self, handle: _core.Request, /) -> None:
        self._handle = expect(handle, _core.Request)

    def begin_turn(self, tokens: ArrayLike, turn_options: "TurnOptions | None" = None) -> int:
        """Adds the tokens and queues a reply, whose id it returns."""
        options = None if turn_options is None else expect(turn_options, TurnOptions)._handle
        return self._handle.begin_turn(to_tokens(tokens), options)

    def cancel_turn(self, turn_id: int, /) -> bool:
        """Whether that turn was under way. If so, its last event follows."""
        return self._handle.cancel_turn(turn_id)

    def rewind_to_start_of_turn(self, turn_id: int) -> None:
        """Between turns, forgets that one and all later ones."""
        self._handle.rewind_to_start_of_turn(turn_id)

    def set_draft_tokens(self, tokens: ArrayLike, /) -> None:
        """Fails, as `Engine.max_draft_tokens_per_proposal` is 0."""
        self._handle.set_draft_tokens(to_tokens(tokens))

    def close(self) -> None:
        """Frees its KV, and drops its work and its events."""
        self._handle.close()


class TurnOptions:
    """For the turns of one request. What is not set takes the config's value."""

    __slots__ = ("__weakref__", "_handle")

    def __init__(self, request: Request, /) -> None:
        self._handle = expect(request, Request)._handle.create_turn_options()

    def set_max_generated_tokens(self, count: int, /) -> None:
        self._handle.set_max_generated_tokens(count)

    def set_min_generated_tokens(self, count: int, /) -> None:
        self._handle.set_min_generated_tokens(count)

    def set_do_sample(self, value: bool, /) -> None:
        self._handle.set_do_sample(value)

    def set_temperature(self, value: float, /) -> None:
        self._handle.set_temperature(value)

    def set_top_k(self, value: int, /) -> None:
        self._handle.set_top_k(value)

    def set_top_p(self, value: float, /) -> None:
        self._handle.set_top_p(value)

    def set_repetition_penalty(self, value: float, /) -> None:
        self._handle.set_repetition_penalty(value)

    def set_no_repeat_ngram_size(self, value: int, /) -> None:
        self._handle.set_no_repeat_ngram_size(value)

    def set_seed(self, seed: int, /) -> None:
        self._handle.set_seed(seed)

    def clear_seed(self) -> None:
        self._handle.clear_seed()

    def set_stop_strings(self, stops: Sequence[str], /) -> None:
        self._handle.set_stop_strings(stops)

    def set_guidance(self, type: str, data: str, /) -> None:
        self._handle.set_guidance(type, data)

    def clear_guidance(self) -> None:
        self._handle.clear_guidance()

    def reset(self) -> None:
        self._handle.reset()


class EngineEventBuffer:
    """The events of the latest `Engine.run` that it was given to."""

    __slots__ = ("__weakref__", "_events", "_handle")

    def __init__(self, handle: _core.EngineEventBuffer, /) -> None:
        self._handle = expect(handle, _core.EngineEventBuffer)
        self._events: list[EngineEvent] = []

    def __len__(self) -> int:
        return len(self._events)

    def __getitem__(self, index: int, /) -> EngineEvent:
        return self._events[index]

    def __iter__(self) -> Iterator[EngineEvent]:
        return iter(self._events)


class Engine:
    __slots__ = ("__weakref__", "_handle", "_requests")

    def __init__(self, model: Model, /) -> None:
        self._handle = _core.Engine(expect(model, Model)._handle)
        self._requests: weakref.WeakValueDictionary[int, Request] = weakref.WeakValueDictionary()

    def create_request(self, *, options: RequestOptions | None = None) -> Request:
        limit = 0 if options is None else expect(options, RequestOptions)._max_session_tokens
        request = Request(self._handle.create_request(limit))
        self._requests[request._handle.address()] = request
        return request

    def create_event_buffer(self, capacity: int) -> EngineEventBuffer:
        return EngineEventBuffer(_core.EngineEventBuffer(self._handle, capacity))

    def has_pending_requests(self) -> bool:
        """Whether a turn is under way, or an event is undelivered."""
        return self._handle.has_pending_requests()

    def run(self, buffer: EngineEventBuffer) -> EngineEventBuffer:
        """Refills it with the events that did not fit before, or else with those of one step."""
        expect(buffer, EngineEventBuffer)._events = []  # which may be all that holds a request
        events = self._handle.run(buffer._handle)
        buffer._events = [
            EngineEvent(
                flags=EngineEventFlags(flags),
                request=self._requests.get(address),
                turn_id=turn_id,
                token=token if flags & EngineEventFlags.TOKEN else None,
                finish_reason=FinishReason(reason),
                matched_stop_string_index=stop,
                error_code=EngineErrorCode(code),
                usage=TurnUsage(*usage),
            )
            for flags, address, turn_id, token, reason, stop, code, *usage in events
        ]
        return buffer

    def get_capabilities(self) -> EngineCapabilities:
        return EngineCapabilities(*self._handle.capabilities())

    def max_draft_tokens_per_proposal(self) -> int:
        return self._handle.max_draft_tokens()

    def get_speculative_stats(self) -> Statistics:
        return read_statistics(self._handle.speculative_stats())

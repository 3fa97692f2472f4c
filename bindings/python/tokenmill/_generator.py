"""The token loop and its options, in today's flow and in that of GenAI 0.5."""

import numbers
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tokenmill import _core
from tokenmill._model import Adapters, Model, StrPath, encode_path, expect
from tokenmill._speculation import OPTION_BOOLS, OPTION_NUMBERS, Statistics, read_statistics
from tokenmill._tensor import NamedTensors, Tokens, borrow, from_token_bytes, to_array, to_tokens
from tokenmill._tokenizer import Tokenizer

# So many take one step, which Ctrl-C could not cut short, and a thread would add a third of a
# millisecond.
_STEP_TOKENS = 256
_SEARCH_BOOLS = ("do_sample", "early_stopping", "past_present_share_buffer")
_SEARCH_NUMBERS = (
    "batch_size",
    "chunk_size",
    "diversity_penalty",
    "length_penalty",
    "max_length",
    "min_length",
    "no_repeat_ngram_size",
    "num_beams",
    "num_return_sequences",
    "random_seed",
    "repetition_penalty",
    "temperature",
    "top_k",
    "top_p",
)


def _set_options(
    kind: str,
    options: dict[str, bool | float],
    set_number: Callable[[str, float], None],
    set_bool: Callable[[str, bool], None],
) -> None:
    for name, value in options.items():
        if isinstance(value, bool | np.bool_):
            set_bool(name, bool(value))
        elif isinstance(value, numbers.Real):
            set_number(name, float(value))
        else:
            raise RuntimeError(f'the {kind} option "{name}" is {value!r}, not a number or bool')


class GeneratorParams:
    """Search options, which start as the model's. A generator keeps reading them as it runs."""

    __slots__ = ("__weakref__", "_borrowed", "_handle", "_model", "_prompt", "_tokenizer")

    def __init__(self, model: Model, /) -> None:
        self._model = expect(model, Model)
        self._handle = _core.GeneratorParams(model._handle)
        self._borrowed: dict[str, _core.Tensor] = {}
        self._prompt: Tokens | None = None
        self._tokenizer: Tokenizer | None = None

    def set_search_options(self, **options: bool | float) -> None:
        _set_options("search", options, self._handle.set_number, self._handle.set_bool)

    def get_search_options(self) -> dict[str, bool | float]:
        """All of them, with every number as a float."""
        options = {name: self._handle.get_number(name) for name in _SEARCH_NUMBERS}
        options |= {name: self._handle.get_bool(name) for name in _SEARCH_BOOLS}
        return dict(sorted(options.items()))

    def set_speculative_options(self, **options: bool | float) -> None:
        """Such as `ngram_size=3`, for the generators made from now on."""
        handle = self._handle
        _set_options(
            "speculative", options, handle.set_speculative_number, handle.set_speculative_bool
        )

    def get_speculative_options(self) -> dict[str, bool | float]:
        options = {name: self._handle.get_speculative_number(name) for name in OPTION_NUMBERS}
        return options | {name: self._handle.get_speculative_bool(name) for name in OPTION_BOOLS}

    def set_guidance(self, type: str, data: str, enable_ff_tokens: bool = False) -> None:
        """Makes the generated text match a "json_schema", a "regex" or a "lark_grammar"."""
        self._handle.set_guidance(type, data, enable_ff_tokens)

    # The remaining members are those of GenAI 0.5.

    @property
    def input_ids(self) -> Tokens:
        """The prompt: one row, or several, which set the batch size. Reading gives a copy."""
        return np.zeros(0, np.int32) if self._prompt is None else self._prompt.copy()

    @input_ids.setter
    def input_ids(self, tokens: ArrayLike) -> None:
        inputs = NamedTensors()
        inputs["input_ids"] = to_tokens(tokens)
        self.set_inputs(inputs)

    @property
    def whisper_input_features(self) -> NDArray[Any] | None:
        """Whisper's log-mel spectrograms, as [clips, bins, frames]."""
        features = self._borrowed.get("audio_features")
        return None if features is None else to_array(features)

    @whisper_input_features.setter
    def whisper_input_features(self, features: ArrayLike) -> None:
        self.set_model_input("audio_features", features)

    def set_inputs(self, tensors: NamedTensors, /) -> None:
        """Takes the prompt from "input_ids", and the others as its media or the graph's inputs."""
        self._handle.set_inputs(expect(tensors, NamedTensors)._to_handle())
        if "input_ids" in tensors:
            self._prompt = to_tokens(tensors["input_ids"])

    def set_model_input(self, name: str, array: ArrayLike, /) -> None:
        """As `Generator.set_model_input`, for the generators made from now on."""
        tensor = borrow(array)
        self._handle.set_model_input(name, tensor)
        self._borrowed[name] = tensor

    def try_graph_capture_with_max_batch_size(self, size: int, /) -> None:
        """On CUDA, the largest batch whose steps are captured in graphs. No effect on the CPU."""
        self._handle.try_graph_capture(size)

    try_use_cuda_graph_with_max_batch_size = try_graph_capture_with_max_batch_size

    @property
    def pad_token_id(self) -> int:
        return self._special_tokens().pad_token_id

    @property
    def eos_token_id(self) -> int:
        """The first, if the model has several."""
        return int(self._special_tokens().eos_token_ids[0])

    @property
    def vocab_size(self) -> int:
        """Runs the model on one token, as only its logits tell."""
        params = GeneratorParams(self._model)
        params.set_search_options(batch_size=1)
        generator = Generator(self._model, params)
        generator.append_tokens([0])
        return int(generator.get_logits().shape[-1])

    def _special_tokens(self) -> Tokenizer:
        self._tokenizer = self._tokenizer or Tokenizer(self._model)
        return self._tokenizer


class Generator:
    """Rows of tokens that grow in step. A call that fails or is interrupted changes nothing."""

    __slots__ = (
        "__weakref__",
        "_batch_size",
        "_borrowed",
        "_had_prompt",
        "_handle",
        "_may_prefill",
        "_sequence_count",
    )

    def __init__(self, model: Model, params: GeneratorParams, /) -> None:
        options = expect(params, GeneratorParams)._handle
        self._take(_core.Generator(expect(model, Model)._handle, options), params)

    @classmethod
    def resume(
        cls,
        model: Model,
        params: GeneratorParams,
        path: StrPath,
        /,
        *,
        adapters: Adapters | None = None,
    ) -> Self:
        """Goes on from a file that `save` wrote, which holds neither params nor adapters."""
        options = expect(params, GeneratorParams)._handle
        loaded = None if adapters is None else expect(adapters, Adapters)._handle
        handle = _core.Generator(expect(model, Model)._handle, options, encode_path(path), loaded)
        generator = cls.__new__(cls)
        generator._take(handle, params)
        generator._may_prefill = handle.token_count() > 0
        return generator

    def save(self, path: StrPath, /) -> None:
        """Replaces the file, whole or not at all."""
        self._handle.save(encode_path(path))

    def _take(self, handle: _core.Generator, params: GeneratorParams) -> None:
        options = params._handle
        self._handle = handle
        self._borrowed = dict(params._borrowed)
        self._had_prompt = params._prompt is not None
        # Whether the next logits may cost a whole prompt. Only then is Ctrl-C worth a thread.
        self._may_prefill = self._had_prompt
        self._batch_size = int(options.get_number("batch_size"))
        if params._prompt is not None:
            self._batch_size = len(np.atleast_2d(params._prompt))
        self._sequence_count = self._batch_size * int(options.get_number("num_return_sequences"))

    def append_tokens(self, tokens: ArrayLike, /) -> None:
        """Adds tokens and runs the model. They are `batch_size` rows, or flat and cut into such."""
        array = to_tokens(tokens)
        if array.ndim > 1 and array.shape[:-1] != (self._batch_size,):
            raise RuntimeError(
                f"the tokens have the shape {list(array.shape)}, and batch_size is "
                f"{self._batch_size}: set that search option to the number of rows"
            )
        if self._may_prefill or array.size > _STEP_TOKENS:
            self._handle.append_tokens_interruptibly(array)
        else:
            self._handle.append_tokens(array)
        self._may_prefill = False

    def generate_next_token(self) -> None:
        if self._may_prefill and not self.is_done():
            self.compute_logits()
            if self.is_done():  # the token that a rewind removed was the last to fit
                return
        self._handle.generate_next_token()

    def compute_logits(self) -> None:
        """Runs the model if its logits are due. GenAI 0.5 needed this before each token."""
        if self._may_prefill:
            self._handle.compute_logits_interruptibly()
            self._may_prefill = False
        else:
            self._handle.compute_logits()

    def is_done(self) -> bool:
        """Whether every row has ended, or reached `max_length`."""
        if self._handle.is_terminated():
            raise RuntimeError('the session is terminated; set terminate_session to "0" to go on')
        return self._handle.is_done()

    def get_next_tokens(self) -> Tokens:
        """The latest token of each row or beam."""
        return from_token_bytes(self._handle.get_next_tokens())

    def get_sequence(self, index: int, /) -> Tokens:
        """A row's prompt and generated tokens, or a result of the beam search."""
        if not 0 <= index < self._sequence_count:
            raise RuntimeError(f"there is no sequence {index}, only {self._sequence_count} from 0")
        return from_token_bytes(self._handle.get_sequence(index))

    def token_count(self) -> int:
        """The length of a row, with its prompt."""
        return self._handle.token_count()

    def rewind_to(self, count: int, /) -> None:
        """Cuts the rows to that many tokens."""
        changes = count != self.token_count()
        self._handle.rewind_to(count)
        self._may_prefill |= changes  # a model with recurrent state computes the rest again

    def get_logits(self) -> NDArray[np.float32]:
        """Raw scores for the coming token, as [rows, 1, vocabulary]; flat after `input_ids`."""
        if self._may_prefill:
            self.compute_logits()
        logits = to_array(self._handle.get_logits())
        return logits.ravel() if self._had_prompt else logits

    def set_logits(self, logits: ArrayLike, /) -> None:
        """Replaces the scores that the next token is picked from."""
        self._handle.set_logits(borrow(np.asarray(logits, np.float32)))

    def get_input(self, name: str, /) -> NDArray[Any]:
        """An input of the model's latest run, by its name in the graph."""
        return to_array(self._handle.get_input(name))

    def get_output(self, name: str, /) -> NDArray[Any]:
        """An output of the model's latest run, by its name in the graph."""
        return to_array(self._handle.get_output(name))

    def set_model_input(self, name: str, array: ArrayLike, /) -> None:
        """Feeds an extra input of the graph. Later writes to a C-contiguous array are seen."""
        tensor = borrow(array)
        self._handle.set_model_input(name, tensor)
        self._borrowed[name] = tensor

    def set_inputs(self, tensors: NamedTensors, /) -> None:
        """Adds a processor's prompt, with its images and audio, and runs the model."""
        self._handle.set_inputs(expect(tensors, NamedTensors)._to_handle())

    def set_active_adapter(self, adapters: Adapters, name: str, /) -> None:
        """Applies a loaded adapter from the model's next run on."""
        self._handle.set_active_adapter(expect(adapters, Adapters)._handle, name)

    def get_speculative_stats(self) -> Statistics:
        """The figures of speculation so far, which are all 0 without it."""
        return read_statistics(self._handle.get_speculative_stats())

    def set_runtime_option(self, key: str, value: str, /) -> None:
        """`terminate_session` as "1", from any thread, makes calls fail until it is "0"."""
        self._handle.set_runtime_option(key, value)

    def snapshot_state(self) -> None:
        """Has no effect, as a rewind needs no snapshot."""
        self._handle.snapshot_state()

    def set_hidden_states(self, states: ArrayLike, /) -> None:
        """For a multi-token prediction head. Other models ignore them, with a logged warning."""
        self._handle.set_hidden_states(borrow(states))


def generate(model: Model, params: GeneratorParams) -> list[list[int]]:
    """The loop is here and not in the library, so that Ctrl-C ends it."""
    generator = Generator(model, params)
    if not generator._had_prompt:
        raise RuntimeError("the params hold no prompt: set their input_ids first")
    while not generator.is_done():
        generator.generate_next_token()
    return [generator.get_sequence(row).tolist() for row in range(generator._sequence_count)]

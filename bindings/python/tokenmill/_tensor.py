"""Tensors, and the ways between them and NumPy."""

from collections.abc import Iterator
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tokenmill import _core

Tokens: TypeAlias = NDArray[np.int32]


def to_tokens(given: ArrayLike) -> Tokens:
    """An int32 copy of the same shape. An id is never rounded or wrapped around to fit."""
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise TypeError("rows of tokens must have one length; encode_batch pads them") from error
    if array.dtype.kind not in "iuf":
        raise TypeError(f"token ids are integers, not {given!r:.60}")
    with np.errstate(invalid="ignore"):
        tokens = array.astype(np.int32, order="C")
    if array.dtype != tokens.dtype and (changed := tokens != array).any():
        raise RuntimeError(f"the token id {array[changed][0]} is not a 32-bit integer")
    return tokens


def from_token_bytes(data: bytearray) -> Tokens:
    return np.frombuffer(data, np.int32)


def _plain_array(given: ArrayLike) -> NDArray[Any]:
    """`given` itself, if it is laid out as the library reads it."""
    array = np.asarray(given)
    if array.dtype.kind not in "biuf":
        raise RuntimeError(f"a tensor holds booleans, integers or floats, not {array.dtype}")
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])


def borrow(array: ArrayLike) -> _core.Tensor:
    """A tensor over the array's memory. Keep it for as long as the library may read that."""
    return _core.Tensor.borrowing(_plain_array(array))


def to_array(tensor: _core.Tensor) -> NDArray[Any]:
    """An array over the tensor's memory, or for bfloat16, which NumPy lacks, a float32 copy."""
    array: NDArray[Any] = tensor.view()
    return (array.astype(np.uint32) << 16).view(np.float32) if tensor.is_bfloat16() else array


class Tensor:
    """A copy of an array, in the library's memory."""

    __slots__ = ("__weakref__", "_handle")

    def __init__(self, array: ArrayLike, /) -> None:
        self._handle = _core.Tensor.copy_of(_plain_array(array))

    @classmethod
    def _around(cls, handle: _core.Tensor) -> Self:
        tensor = cls.__new__(cls)
        tensor._handle = handle
        return tensor

    def shape(self) -> list[int]:
        return list(to_array(self._handle).shape)

    def type(self) -> np.dtype[Any]:
        return to_array(self._handle).dtype

    def data(self) -> object:
        """A capsule with the address of the elements, valid while the tensor lives."""
        return self._handle.data()

    def as_numpy(self) -> NDArray[Any]:
        """A copy. `numpy.asarray(tensor)` makes none."""
        return to_array(self._handle).copy()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        array = to_array(self._handle)
        return np.asarray(array, dtype) if copy is None else np.array(array, dtype, copy=copy)

    # Scripts for GenAI 0.5 index the result of encode_batch, which was an array.
    def __len__(self) -> int:
        return len(to_array(self._handle))

    def __getitem__(self, index: Any) -> Any:
        return to_array(self._handle)[index]


class NamedTensors:
    """Tensors by name. An array that is stored is copied into one."""

    __slots__ = ("__weakref__", "_tensors")

    def __init__(self) -> None:
        self._tensors: dict[str, Tensor] = {}

    def __getitem__(self, name: str) -> Tensor:
        if name not in self._tensors:
            raise RuntimeError(f'there is no tensor named "{name}"')
        return self._tensors[name]

    def __setitem__(self, name: str, value: Tensor | ArrayLike) -> None:
        self._tensors[name] = value if isinstance(value, Tensor) else Tensor(value)

    def __delitem__(self, name: str) -> None:
        self._tensors.pop(name, None)

    def __contains__(self, name: object) -> bool:
        return name in self._tensors

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)

    def keys(self) -> list[str]:
        return list(self._tensors)

    @classmethod
    def _from_handle(cls, handle: _core.NamedTensors) -> Self:
        tensors = cls()
        tensors._tensors = {name: Tensor._around(handle.get(name)) for name in handle.names()}
        return tensors

    def _to_handle(self) -> _core.NamedTensors:
        handle = _core.NamedTensors()
        for name, tensor in self._tensors.items():
            handle.set(name, tensor._handle)
        return handle

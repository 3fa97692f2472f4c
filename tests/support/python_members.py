"""What a Python module offers, a line for each member. No caller depends on annotations."""

import dataclasses
import enum
import inspect
import typing

OURS = ("tokenmill", "onnxruntime_genai")
# What every class has, or what only describes one.
PLUMBING = {"__init_subclass__", "__new__", "__repr__", "__subclasshook__"}


def python_members(module) -> set[str]:
    return {line for name in module.__all__ for line in _lines(name, getattr(module, name))}


def _lines(name, value):
    if isinstance(value, enum.Enum):
        yield f"{name} = {value.value!r}"
    elif isinstance(value, property):
        yield f"{name}: get"
        if value.fset:
            yield f"{name}: set"
    elif typing.get_origin(value) is typing.Literal:
        yield from (f"{name}: may be {choice!r}" for choice in typing.get_args(value))
    elif typing.is_typeddict(value):
        yield from (f"{name}[{key!r}]" for key in value.__annotations__)
    elif inspect.isclass(value) and value.__module__.startswith(OURS):
        yield from _class_lines(name, value)
    elif inspect.isclass(value):
        yield f"{name} = {value.__name__}"
    elif isinstance(value, staticmethod | classmethod):
        yield f"{name}{_signature(value.__func__)}: {type(value).__name__}"
    elif inspect.isfunction(value):
        yield f"{name}{_signature(value)}"
    else:
        yield name


def _class_lines(name, kind):
    yield f"{name}: class"
    own = [base for base in kind.__mro__ if base.__module__.startswith(OURS)]
    for base in set(kind.__mro__) - {*own, object, typing.Generic}:
        yield f"{name}: is a {base.__name__}"
    if issubclass(kind, enum.Enum):
        members = kind.__members__
    else:
        members = {key: value for base in reversed(own) for key, value in vars(base).items()}
    if dataclasses.is_dataclass(kind):
        members |= {field.name: None for field in dataclasses.fields(kind)}
    for key, value in members.items():
        is_operator = key.startswith("__") and inspect.isfunction(value) and key not in PLUMBING
        if is_operator or not key.startswith("_"):
            yield from _lines(f"{name}.{key}", value)


def _signature(function):
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature([each.replace(annotation=each.empty) for each in parameters])

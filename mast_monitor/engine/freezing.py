"""Copies of a run's state as bytes. They may come back from a store, so loading makes only the analysis's own types."""

import io
import pickle
import re
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields
from enum import Enum
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import asdict, astuple, replace

from mast_monitor.inputs.assembly.sent import GoneHistory
from mast_monitor.inputs.dialects.observation import Observation
from mast_monitor.steps import Action, Message, Novelty, Step, ToolCall

LONG_TEXT = 1024

# No class in these reads or writes anything outside the run.
_OWN_MODULES = re.compile(
    r"mast_monitor\.(?:attribution\.risk|common\.forgetting|findings|steps|meaning\.(?!speech).*|detectors\.(?!settings).*"
    r"|engine\.(?!replay).*|inputs\.(?:assembly\..*|calls|dialects\.observation))|mast_monitor\.meaning\.speech\.acts"
)
# Several times as quick as what pickle does with slots.
_FIELDS = {
    kind: attrgetter(*(each.name for each in fields(kind))) for kind in (Action, Message, Novelty, Step, ToolCall)
}


class Frozen(NamedTuple):
    pickled: bytes
    texts: Sequence[str]  # the long ones, which are shared and not copied


def freeze(state: object, shared: Mapping[str, object]) -> Frozen:
    """The `shared` objects are left out, and `thaw` is given others by the same names."""
    pickler = _Pickler(file := io.BytesIO(), shared)
    pickler.dump(state)
    return Frozen(file.getvalue(), list(pickler.texts))


def thaw(frozen: Frozen, shared: Mapping[str, object], modules: Collection[str]) -> Any:
    """`modules` are those of other packages whose classes may be made too."""
    return _Unpickler(frozen, shared, modules).load()


def _struct(kind: type[Struct], values: dict[str, object]) -> Struct:
    return kind(**values)


_PLAIN: dict[tuple[str, str], Any] = {
    (each.__module__, each.__name__): each
    for each in (Counter, OrderedDict, defaultdict, deque, dict, float, int, list, set, _struct)
}


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, shared: Mapping[str, object]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.texts: dict[str, int] = {}
        self._names = {id(value): name for name, value in shared.items() if value is not None}

    def persistent_id(self, value: Any) -> int | str | None:
        if type(value) is str:
            return self.texts.setdefault(value, len(self.texts)) if len(value) >= LONG_TEXT else None
        return self._names.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind in _FIELDS:
            return kind, _FIELDS[kind](value)
        if kind is Observation:
            has_history = type(value.inputs) is tuple and value.inputs
            return kind, astuple(replace(value, inputs=GoneHistory(value.inputs)) if has_history else value)
        if issubclass(kind, Struct):
            return _struct, (kind, asdict(value))
        return (kind, (value.value,)) if issubclass(kind, Enum) else NotImplemented


class _Unpickler(pickle.Unpickler):
    def __init__(self, frozen: Frozen, shared: Mapping[str, object], modules: Collection[str]) -> None:
        super().__init__(io.BytesIO(frozen.pickled))
        self._texts, self._shared, self._modules = frozen.texts, shared, modules

    def persistent_load(self, name: Any) -> object:
        return self._texts[name] if isinstance(name, int) else self._shared[name]

    def find_class(self, module: str, name: str) -> Any:
        if plain := _PLAIN.get((module, name)):
            return plain
        is_known = _OWN_MODULES.fullmatch(module) or module in self._modules
        found = getattr(sys.modules.get(module), name, None) if is_known else None
        if not isinstance(found, type) or found.__module__ != module or found in (_Pickler, _Unpickler):
            raise pickle.UnpicklingError(f"{module}.{name} is no part of a run's state")
        return found

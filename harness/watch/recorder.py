"""Decides which of a process's calls to record.

There is no lock, since one could deadlock with Numba's or be inherited by a fork. Threads that race may each keep a
call that only one of them needed to.
"""

from __future__ import annotations

import contextlib
import itertools
import math
import os
import sys
import threading
import weakref
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from ...oracles.ordinary.calls import Built, Call, Pickled, Unrecordable, leaves_of
from ...oracles.ordinary.decorators import Jitted, jitted
from ...oracles.ordinary.discovery import Misfit
from ...oracles.ordinary.effects import describe_error
from ...oracles.ordinary.frozen import constants_of
from ...oracles.ordinary.literals import Unwritable
from ...oracles.ordinary.standalone import Place, Standalone, standalone
from .arguments import Traits, call_of, traits
from .recording import MOST_CALLS, Origin, Recording, Sampled

# These limits are for one function in one process.
MOST_LOOKS = 10_000
FUNCTION_BYTES = 256 << 20
MOST_CLOSURES = 32
# Calls that differ only in their values: the first few, and then ever rarer ones.
_FIRST_REPEATS, _LATER_REPEATS = 8, (16, 64, 256, 1024, 4096)
# Past the first of these, a call with no new types must be small, or far smaller than the others.
_AMPLE_BYTES, _SMALL_BYTES = 16 << 20, 1 << 20


@dataclass(slots=True)
class _Sample:
    """What has been seen of one function.

    `module` is its text with the constants of its latest compilation, and `modules` those that earlier calls met, by
    their types. `latest` is the call that is being made, with its file, if it was kept.
    """

    origin: Origin
    module: Standalone | None = None
    modules: dict[object, Standalone] = field(default_factory=dict)
    latest: tuple[Traits, Path, Call] | None = None
    looks: int = 0
    repeats: int = 0
    size: int = 0
    smallest: float = math.inf
    types: set[object] = field(default_factory=set)
    shapes: set[object] = field(default_factory=set)

    def wants(self, types: object, shapes: object, size: int) -> bool:
        if types not in self.types and len(self.types) < MOST_CALLS:
            self.types.add(types)
        elif self.size > _AMPLE_BYTES and size > max(_SMALL_BYTES, self.smallest / 2):
            return False
        elif (types, shapes) in self.shapes or len(self.shapes) >= MOST_CALLS:
            self.repeats += 1
            return self.repeats <= _FIRST_REPEATS or self.repeats in _LATER_REPEATS
        self.shapes.add((types, shapes))
        return True


class Recorder:
    """None of its methods raises an Exception."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._samples: weakref.WeakKeyDictionary[Any, _Sample | None] = weakref.WeakKeyDictionary()
        self._frozen: weakref.WeakKeyDictionary[FunctionType, dict[str, Any]] = weakref.WeakKeyDictionary()
        self._closures: Counter[tuple[CodeType, str]] = Counter()
        self._numbers = itertools.count()
        self._busy: set[int] = set()

    def called(self, function: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> bool:
        """Looks at a call that is about to be made. Returns whether the function's later calls are wanted."""
        # Copying a typed List calls jitted functions.
        if (thread := threading.get_ident()) in self._busy:
            return True
        self._busy.add(thread)
        try:
            if function not in self._samples:
                self._samples[function] = self._new_sample(function)
            if (sample := self._samples[function]) is None:
                return False
            sample.looks, sample.latest = sample.looks + 1, None
            if sample.wants(*(seen := traits(arguments, keywords))):
                self._record(function, sample, arguments, keywords, seen)
            is_open = sample.looks < MOST_LOOKS and len(sample.types) < MOST_CALLS
            # No later call will come here to say that this one is over.
            sample.latest = sample.latest if is_open else None
            return is_open
        except Exception:
            return False
        finally:
            self._busy.discard(thread)

    def compiled(self, function: Any) -> None:
        """Notes the constants that Numba has just frozen into a function, since the program may change them."""
        with contextlib.suppress(Exception):
            if not _is_internal(function.py_func):
                self._frozen[function.py_func] = constants_of(function.py_func)

    def will_compile(self, function: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> None:
        """Records a call for which Numba is about to compile again, with the constants as they are now."""
        with contextlib.suppress(Exception):
            sample = self._samples.get(function)
            if sample is None or self._frozen.pop(_parts(function).python, None) is None:
                return
            seen = traits(arguments, keywords)
            if sample.latest:
                seen, path, call = sample.latest
                path.unlink()
                call.discard()
                sample.size -= call.size
            sample.module = None
            sample.modules.pop(seen[0], None)
            self._record(function, sample, arguments, keywords, seen)
            sample.latest = None

    def _new_sample(self, function: Any) -> _Sample | None:
        python = _parts(function).python
        code = python.__code__
        if code.co_varnames[:1] == ("__numba_self_",) and code.co_name == "method":
            self._miss_method()
        if _is_internal(python):
            return None
        origin = Origin(Place(code.co_filename, code.co_firstlineno), python.__qualname__)
        self._closures[code, code.co_filename] += 1
        if self._closures[code, code.co_filename] <= MOST_CLOSURES:
            return _Sample(origin)
        self._recording.miss(origin, f"it was decorated more than the limit of {MOST_CLOSURES} times")
        return None

    def _miss_method(self) -> None:
        frame = sys._getframe()
        while frame.f_back and (frame.f_globals.get("__name__") or "").startswith((f"{__package__}.", "numba.")):
            frame = frame.f_back
        origin = Origin(Place(frame.f_code.co_filename, frame.f_lineno), "a method of a jitclass")
        self._recording.miss(origin, "an instance of a jitclass cannot be copied")

    def _record(
        self, function: Any, sample: _Sample, arguments: Sequence[Any], keywords: Mapping[str, Any], seen: Traits
    ) -> None:
        call = sample.latest = None
        try:
            sample.module = sample.module or standalone(function, self._frozen)
            module = sample.modules.setdefault(seen[0], sample.module)
            left = FUNCTION_BYTES - sample.size
            call = call_of(_parts(function), arguments, keywords, self._frozen, self._recording.folder, left)
            imports = module.imported or any(isinstance(leaf, Built | Pickled) for leaf in leaves_of(call.arguments))
            roots = tuple(map(os.path.abspath, sys.path)) if imports else ()
            sampled = Sampled(call, ascii(seen[0]), ascii(seen[1]), next(self._numbers), roots)
            if path := self._recording.add(sample.origin, module, sampled):
                sample.latest, sample.size = (seen, path, call), sample.size + call.size
                sample.smallest = min(sample.smallest, call.size)
                return
        except Misfit:
            # Numba raises TypeError for this call, so there is nothing to check.
            pass
        except Exception as error:
            is_expected = isinstance(error, Unrecordable | Unwritable)
            self._recording.miss(sample.origin, str(error) if is_expected else describe_error(error))
        if call:
            call.discard()


def _parts(function: Any) -> Jitted:
    parts = jitted(function)
    assert parts is not None
    return parts


def _is_internal(python: FunctionType) -> bool:
    """Whether a function is Numba's own. Those that it makes for a jitclass belong to no module."""
    names = {*python.__code__.co_names, *python.__code__.co_varnames}
    return (python.__module__ or "").startswith("numba.") or bool(names & {"__numba_self_", "__numba_cls_"})

"""Samples the Python until a difference is explained, the samples run out, or the time does."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..calls import Call
from ..compare import Mismatch
from ..descriptions import python_of
from ..effects import ARRAY, Effect, effect_of
from ..subjects import positional
from ..timing import OutOfTime, limited
from .arguments import changed, has_floats, update
from .differences import Differences, Elements, Test
from .instrument import Arithmetic
from .noisy import Noise, Noisy
from .rounding import UNBOUNDED, Nearer, Rounding
from .wide import Wide

# About how many times slower than the Python a sample is.
_SLOWDOWN = 30
_SAMPLES, _ARGUMENT_SAMPLES, _FEW = 48, 8, 8
# Once this is spent, sampling goes on only while it explains more.
_PATIENCE_SECONDS = 0.5
# The arguments of a larger call are not copied, unless nothing else can give evidence.
LARGE_CALL_BYTES = 256 << 20
# ULPs, bias and growth of each sample in turn. Errors that lean one way add up, as they do in a long sum of tenths.
_SCHEDULE = ((1, 0, 0.5), (1, 0, 0), (2, 0, 0.5), (0.5, 0.5, 1), (0.5, -0.5, 1), (1, 0, 0.75), (4, 0, 0.25), (2, 0, 1))
_FIRST_LEANING = 3
# On smooth data, neighbours are rounded alike, so errors lean a little. These samples fill the gap between those that
# lean and those that do not. They leave open a gap that a branch makes.
_SLIGHT_BIASES = tuple(sign * 0.5 / 8**power for power in (1, 2, 3) for sign in (1, -1))


@dataclass(frozen=True, slots=True)
class Evidence:
    """What the samples say of a difference in the leaves at `paths`.

    If they explain all of it, there is a `rounding`, and `mismatches` are the largest. If not, those are what is left,
    and without `is_conclusive` there were too few samples to rule rounding out.
    """

    mismatches: tuple[Mismatch, ...]
    rounding: Rounding | None
    is_conclusive: bool
    paths: frozenset[str]


@dataclass(frozen=True, slots=True)
class Question:
    """Whether rounding explains how `got` differs from `expected`, to be answered within about `seconds` of CPU time.

    `recheck` is empty for a call that is being judged. For one made up to check an answer, it has the paths to look at,
    and only a clear fault in a finite value counts.
    """

    call: Call
    expected: Effect
    got: Effect
    fastmath: bool
    seconds: float
    recheck: frozenset[str] = frozenset()


def examine(function: Any, names: Sequence[str], question: Question) -> Evidence:
    """Answers a question on a function, as its module defines it. `names` are its parameters'."""
    with np.errstate(all="ignore"):
        return _Sampler(function, names, question).evidence()


class _Sampler:
    def __init__(self, function: Any, names: Sequence[str], question: Question) -> None:
        self.function, self.names, self.question = function, names, question
        self.started = time.process_time()
        self.differences = Differences.between(question.expected, question.got, question.call)
        self.noisy = self.of_arguments = 0
        self.is_exact = self.knows_truth = False
        # On large arrays, perturbing the arguments costs as much as perturbing the operations.
        affordable = question.seconds / _SLOWDOWN / (1 if question.call.size > LARGE_CALL_BYTES else _FEW / 2)
        self.is_slow = question.expected.seconds > affordable and not question.recheck
        self.test = Test.RANGE if self.is_slow or question.recheck else Test.CLUSTERS

    @property
    def left(self) -> float:
        return self.question.seconds - (time.process_time() - self.started)

    def evidence(self) -> Evidence:
        question, differences = self.question, self.differences
        self._excuse()
        if self.is_slow:
            self._perturb_arguments()
            self._perturb_operations()
        if not self.is_slow or self.left / 2 > _SLOWDOWN * question.expected.seconds:
            self._widen()
        if not self.is_slow:
            self._perturb_operations()
        is_conclusive = self.noisy >= (2 if question.recheck else _FEW) or self.is_exact
        differences.settle(Test.CLUSTERS_AT_LAST if is_conclusive and self.test is Test.CLUSTERS else Test.RANGE)
        paths = frozenset(differences.forms) | {each.key[0] for each in differences.elements}
        largest = max((each.ulps.max() for each in differences.elements), default=0)
        ulps = UNBOUNDED if differences.forms or largest >= UNBOUNDED else max(1, math.ceil(largest))
        nearer, comparison = _nearer(differences.elements if self.knows_truth else [])
        mismatches = differences.mismatches(question.expected, question.got, question.call)
        rounding = None if differences.pending else Rounding(ulps, nearer, (*self._lines(), *comparison))
        return Evidence(mismatches, rounding, is_conclusive, paths)

    def _excuse(self) -> None:
        """Takes off the list what needs no explanation."""
        question, differences = self.question, self.differences
        for each in differences.elements:
            if question.fastmath or question.recheck:
                each.pending &= ~each.zeros
            if question.recheck:
                each.pending &= (each.key[0] in question.recheck) & np.isfinite(each.expected) & np.isfinite(each.got)
        if question.recheck:
            differences.pending_forms.clear()

    def _widen(self) -> None:
        question = self.question
        if question.call.size > LARGE_CALL_BYTES:
            return
        dtypes = [each.dtype for each in self.differences.elements]
        # Long doubles are slow, and have no BLAS.
        is_narrow = bool(dtypes) and all(dtype.kind == "f" and dtype.itemsize < 8 for dtype in dtypes)
        wide = Wide(np.float64 if is_narrow else np.longdouble)
        seconds = min(self.left / 2, 3 + 10 * _SLOWDOWN * question.expected.seconds)
        if self._sample(wide.arguments(question.call, None), wide, seconds, is_true=True):
            is_wider = np.finfo(np.longdouble).nmant > np.finfo(np.float64).nmant
            self.knows_truth = is_narrow or (is_wider and not wide.fell_back)

    def _perturb_operations(self) -> None:
        question, differences = self.question, self.differences
        eps, at_first, before = _coarsest_eps(question), differences.followed, math.inf
        seconds = 1 + 10 * _SLOWDOWN * question.expected.seconds
        slight: list[float] = []
        for number in range(_SAMPLES):
            if not differences.pending or self.left <= 0:
                return
            if number == _FEW and any(each.is_in_a_gap for each in differences.elements):
                slight = list(_SLIGHT_BIASES)
            elif number % _FEW == 0:
                # A few elements that are left over may hang on a branch that is seldom flipped.
                patience = _PATIENCE_SECONDS * (10 if differences.pending < at_first / 16 else 1)
                is_idle = differences.pending == before and question.seconds - self.left > patience
                if number and (self.is_exact or is_idle):
                    return
                before = differences.pending
            # A slow call may get only one sample, and one that leans explains most.
            ulps, bias, growth = _SCHEDULE[(number + _FIRST_LEANING * self.is_slow) % len(_SCHEDULE)]
            if slight:
                ulps, bias, growth = 0.5, slight.pop(0), 1
            fastmath = question.fastmath and number % 2 == 0
            noise = Noise(number, ulps, bias, growth, fastmath, bool(question.recheck), self.is_slow)
            noisy, started = Noisy(noise, eps), time.process_time()
            # Noise may keep a loop from ever converging.
            if self._sample(question.call, noisy, min(self.left, seconds)):
                self.is_exact = noisy.is_exact and not self.is_slow and (self.is_exact or not self.noisy)
                self.noisy += 1
                seconds = min(seconds, 0.1 + 10 * (time.process_time() - started))

    def _perturb_arguments(self) -> None:
        """Samples at the Python's own speed. The noise is larger, since it stands for that of all the operations."""
        question = self.question
        for number in range(_ARGUMENT_SAMPLES if has_floats(question.call) else 0):
            if not self.differences.pending or self.left < max(question.expected.seconds, question.seconds / 4):
                break
            generator, bias = np.random.default_rng(number), (1, 0, -1, 0)[number % 4]

            def perturb(array: np.ndarray, generator: np.random.Generator = generator, bias: int = bias) -> None:
                size = float(np.finfo(array.dtype).eps) ** (5 / 6)
                if array.ndim or array != np.rint(array):
                    update(array, lambda x: x * (1 + size * (bias + generator.uniform(-1, 1, x.shape))))

            self.of_arguments += self._sample(changed(question.call, perturb, None), None, self.left)

    def _sample(self, call: Call, arithmetic: Arithmetic | None, seconds: float, is_true: bool = False) -> bool:
        """Runs the Python, and records what it gives. Returns False if it raised, or took too long."""
        try:
            with arithmetic.installed() if arithmetic else contextlib.nullcontext(), limited(seconds):
                function = arithmetic.callee(self.function) if arithmetic else self.function
                sample = effect_of(positional(function, python_of(self.function)), call, self.names)
        except (OutOfTime, MemoryError):
            return False
        if sample.raised:
            return False
        self.differences.add(sample, call, is_true)
        self.differences.settle(self.test)
        return True

    def _lines(self) -> Iterator[str]:
        elements = self.differences.elements
        if self.question.fastmath and any(each.zeros.any() for each in elements):
            yield "Signs of zeros differ, which fastmath permits."
        if self.noisy:
            yield f"The Python moves as far when its operations are rounded otherwise ({_runs(self.noisy)})."
        if self.of_arguments:
            yield f"The Python moves as far with the last places of its arguments ({_runs(self.of_arguments)})."
        if not self.noisy and not self.of_arguments and any(each.true is not None for each in elements):
            yield "The Python moves as far when it is computed in higher precision."
        count, followed = sum(each.count for each in elements), self.differences.followed
        if followed < count:
            yield f"Of {count:,} numbers that differ, {followed:,} were examined, the worst among them."


def _runs(count: int) -> str:
    return f"{count} run{'s' * (count != 1)}"


def _coarsest_eps(question: Question) -> float:
    """Returns the precision of the narrowest array that the target gave in the place of a wider one, or else 0."""
    expected, got = question.expected.arrays(question.call), question.got.arrays(question.call)
    pairs = [
        (expected[path], got[path]) for path in expected if path in got and question.got.leaves[path].form == ARRAY
    ]
    floats = [(np.finfo(a.dtype), np.finfo(b.dtype)) for a, b in pairs if a.dtype.kind in "fc" and b.dtype.kind in "fc"]
    return max((float(b.eps) for a, b in floats if b.eps > a.eps), default=0.0)


def _nearer(elements: Sequence[Elements]) -> tuple[Nearer, tuple[str, ...]]:
    """Compares the two sides' errors, each relative to its element, and words the worst case."""
    known = [each for each in elements if each.true is not None]
    if not known:
        return Nearer.UNKNOWN, ("The true value could not be computed.",)
    true, expected, got = (
        np.concatenate([getattr(each, name) for each in known]) for name in ("true", "expected", "got")
    )
    size = np.fmax.reduce([np.where(np.isfinite(x), abs(x), 0) for x in (true, expected, got)])
    python, compiled = (
        np.where(x == true, 0, np.nan_to_num(abs(x - true) / size, nan=1, posinf=1)) for x in (expected, got)
    )
    worst = int(np.argmax(abs(python - compiled)))
    values = float(expected[worst]), float(got[worst]), true[worst]
    line = "Where the Python gives {} and the compiled function {}, higher precision gives {!s}.".format(*values)
    if min(np.median(python), np.median(compiled)) > 2**-6:
        # A few more bits do not outlast such a growth of errors either.
        return Nearer.UNKNOWN, (line, "Both sides have lost most of their digits.")
    if abs(python.sum() - compiled.sum()) <= max(python.sum(), compiled.sum()) / 8:
        return Nearer.NEITHER, (line,)
    return Nearer.PYTHON if python.sum() < compiled.sum() else Nearer.COMPILED, (line,)

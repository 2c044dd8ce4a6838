"""Writes expressions that are likely to be valid, by looking at the values that one input gives the variables."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...choices import Choices, Weights
from .functions import ROWS, Row, Sort
from .rules import LARGEST_EXPONENT, Invalid, require

# The subscripts of one axis, in families whose members select equally many elements. `I` and `N` are variables.
_WHOLE, _SHORTER, _ELEMENT = (
    (":", ":", "::-1"),
    ("1:", ":-1", "1:", ":-1", ":0:-1", "-2::-1"),
    ("0", "-1", "1", "I", "I"),
)
_WINDOW = (":N", "I:I + N", "I:I + N", "I + 1:I + 1 + N", "I + 1:I + 1 + N", "1:N + 1", "N:2 * N", "-N:")
_PAIRS = ("I:I + 2", "N:N + 2", "I + 1:I + 3", "1:3", "2:4", "-2:", "N + 1:N - 1:-1")
_ANY = ("I:", ":I", "I::-1", "N:I:-1", "-9:9", "I:N", "I::N", ":I:-N", "9:-9:-2", "N::I")
_FAMILIES = Weights(
    [
        *((_WHOLE, 4), (_SHORTER, 4), (_ELEMENT, 4), (_WINDOW, 4)),
        *((("1:-1", "2:", ":-2"), 1.5), (("::2", "::-2"), 1.5), (("1::2", ":-1:2"), 1), (("N:", ":-N"), 1)),
        *((_PAIRS, 1.5), (("::N", "::-N"), 0.5), (_ANY, 1.5)),
    ]
)
ARITHMETIC = Weights({"+": 6, "-": 5, "*": 6, "/": 2, "//": 1.5, "%": 1.5}.items())
BITWISE = ("&", "|", "^")
_COMPARISONS = (">", "<", ">=", "<=", "==", "!=")
_DTYPES = ("float64", "int64", "float32", "int32", "bool_", "int8", "uint8", "int16", "uint32", "uint64", "complex128")
# A list, since a weighted choice from one byte could not reach every row.
VALUES = [row for row in ROWS if row.sort is not Sort.WRITES for _ in range(round(row.weight * 5))]
_NESTED_SHARE = 0.15
# Of so many calls, the one that has been tried least is taken.
_DRAWS = 3
_SCALAR_OPERATORS = ("+", "-", "*", "/", "//", "%", "**", "**", "**", "<", "==", ">=", "&", "|", "^", "<<", ">>")
_SCALAR_FUNCTIONS = (
    *("min({0}, {1})", "max({0}, {1})", "abs({0})", "int({0})", "float({0})", "bool({0})"),
    *("round({0})", "round({0}, 1)", "round({0}, -1)", "(-{0})", "(~{0})", "{2}({0})"),
)


@dataclass(frozen=True, slots=True)
class Expression:
    """`text` can be an operand as it stands. A subscript has the `shape` of its variable, and the `parts` for its
    axes, each from one of the `families`."""

    text: str
    value: Any
    shape: tuple[int, ...] = ()
    families: tuple[Sequence[str], ...] = ()
    parts: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.text


@dataclass(slots=True)
class Writer:
    """Writes expressions in the `variables`. `index` and `count` name small integers. Any method may raise Invalid.

    `calls` gets three names for each call of a row: its function, its form, and that with its subject's dtype. A call
    with fewer of them among `agreed` is favoured.
    """

    choices: Choices
    variables: Mapping[str, Any]
    index: str = "i"
    count: str = "n"
    agreed: Set[str] = frozenset()
    calls: list[str] = field(default_factory=list)
    may_nest: bool = True

    def also(self, **variables: Any) -> Writer:
        """Returns a writer that has more variables."""
        return replace(self, variables={**self.variables, **variables})

    def of(self, text: str) -> Expression:
        try:
            with warnings.catch_warnings(action="ignore"):
                return Expression(text, eval(text, {"np": np}, self.variables))
        except (ArithmeticError, LookupError, TypeError, ValueError, AttributeError, MemoryError) as error:
            raise Invalid(text) from error

    def names(self, fits: Callable[[np.ndarray], object] = lambda _: True) -> list[str]:
        """Returns the variables that hold fitting arrays."""
        return [name for name, value in self.variables.items() if isinstance(value, np.ndarray) and fits(value)]

    def variable(self, fits: Callable[[np.ndarray], object] = lambda _: True) -> Expression:
        """Returns an array variable, the latest more often than the others."""
        names = self.names(lambda array: array.size and fits(array))
        require(names, "no variable fits")
        name = self.choices.pick([*names, names[-1]])
        return Expression(name, self.variables[name], self.variables[name].shape)

    def view(self, base: Expression, rank: int | None = None) -> Expression:
        """Returns a subscript of a variable that is an array, of `rank` dimensions if that is given."""
        axes = base.value.ndim
        families = [self.choices.weighted(_FAMILIES) for _ in range(axes)]
        if rank is not None or all(family is _ELEMENT for family in families):
            kept = self.choices.sample(range(axes), rank or 1)
            families = [
                _ELEMENT if axis not in kept else _SHORTER if family is _ELEMENT else family
                for axis, family in enumerate(families)
            ]
        return self._subscript(base.text, families)

    def _subscript(self, name: str, families: Sequence[Sequence[str]], fixed: Sequence[str] = ()) -> Expression:
        """Returns a subscript with a part from each family. Its single indices are those of `fixed`, if any."""
        chosen = tuple(
            fixed[axis] if fixed and family is _ELEMENT else self._part(family) for axis, family in enumerate(families)
        )
        parts = list(chosen)
        while len(parts) > 1 and parts[-1] == ":":
            parts.pop()
        if len(parts) > 1 and self.choices.chance(0.15):
            first = "[...," if parts[0] == ":" and len(parts) == len(families) else f"[{parts[0]},"
            first = f"[{parts[0]}][" if families[0] is _ELEMENT else f"{first} "
            text = f"{name}{first}{', '.join(parts[1:])}]"
        else:
            text = f"{name}[{', '.join(parts)}]"
        return Expression(text, self.of(text).value, self.variables[name].shape, tuple(families), chosen)

    def _part(self, family: Sequence[str]) -> str:
        return self.choices.pick(family).replace("I", self.index).replace("N", self.count)

    def neighbours(self, base: Expression) -> list[Expression]:
        """Returns two subscripts of a variable that have one shape, and differ along one axis."""
        moved, family = self.choices.below(base.value.ndim), self.choices.pick((_PAIRS, _PAIRS, _WINDOW, _SHORTER))
        parts = [self._part(self.choices.pick((_ELEMENT, _ELEMENT, _WHOLE))) for _ in range(base.value.ndim)]
        windows = (self._part([each]) for each in self.choices.sample(dict.fromkeys(family), 2))
        return [self.of(f"{base}[{', '.join([*parts[:moved], each, *parts[moved + 1 :]])}]") for each in windows]

    def view_of_view(self) -> Expression:
        inner = self.view(self.variable())
        parts = [self._part(self.choices.weighted(_FAMILIES)) for _ in range(self.choices.between(1, inner.value.ndim))]
        if self.choices.chance(0.4):
            parts.insert(self.choices.between(0, len(parts)), self.choices.pick(("None", "None", "...")))
        return self.of(f"{inner}{'.T' * self.choices.chance(0.2)}[{', '.join(parts)}]")

    def array(self, rank: int | None = None, kinds: str = "biufc") -> Expression:
        """Returns an operand: a variable, a view of one, or at times a whole expression."""
        if self.may_nest and self.choices.chance(_NESTED_SHARE):
            made = replace(self, may_nest=False).expression()
            if (
                isinstance(made.value, np.ndarray)
                and rank in (None, made.value.ndim)
                and made.value.dtype.kind in kinds
            ):
                return made
        if not self.names(lambda array: array.dtype.kind in kinds):
            wide = {"f": "float64", "i": "int64", "c": "complex128"}[kinds[0]]
            return self.of(f"{self.array(rank)}.astype(np.{wide})")
        base = self.variable(lambda array: array.ndim >= (rank or 1) and array.dtype.kind in kinds)
        if rank not in (None, base.value.ndim) or self.choices.chance(0.3):
            return self.view(base, rank)
        return self.of(f"{base}.T") if base.value.ndim > 1 and self.choices.chance(0.12) else base

    def like(self, other: Expression) -> Expression:
        """Returns an array of the same shape. For a subscript it is often another part of the same variable."""
        require(isinstance(other.value, np.ndarray), "a scalar has no shape")
        if other.families:
            own = other.text.partition("[")[0]
            name = self.choices.pick([own, *self.names(lambda array: array.shape == other.shape)])
            # An axis that is fixed is often fixed alike, so that the two parts lie in one row or column.
            return self._subscript(name, other.families, other.parts if self.choices.chance(0.5) else ())
        shape = other.value.shape
        options = [f"{other}[::-1]", *2 * self.names(lambda array: array.shape == shape)]
        options += [f"{name}.T" for name in self.names(lambda array: array.ndim > 1 and array.shape == shape[::-1])]
        options += [f"{name}[{self.index}]" for name in self.names(lambda array: array.shape[1:] == shape)]
        return self.of(self.choices.pick(options))

    def beside(self, other: Expression) -> Expression:
        """Returns a scalar, or an array that broadcasts to the shape of `other`."""
        share = self.choices.fraction()
        if share < 0.5 and isinstance(other.value, np.ndarray):
            return self.like(other)
        if share < 0.75 or np.ndim(other.value) < 2:
            return self.scalar(np.asarray(other.value).dtype)
        part = self.choices.pick(("[0]", "[-1:]", "[:, :1]", "[:, 0][:, None]", f"[{self.index}][None, :]"))
        rows = self.names(lambda array: array.shape == other.value.shape[1:])
        return self.of(self.choices.pick([f"{self.like(other)}{part}", *rows]))

    def mask(self, other: Expression) -> Expression:
        """Returns booleans of the same shape."""
        left = other if self.choices.chance(0.5) else self.like(other)
        return self.of(f"({left} {self.choices.pick(_COMPARISONS)} {self.beside(left)})")

    def indices(self, other: Expression, axis: int = 0) -> Expression:
        """Returns integers that can index an axis."""
        side = f"{other}.shape[{axis}]" if axis else f"len({other})"
        options = ["np.array([1, 0])", "np.array([-1, 0, 1])", f"np.arange(0, {side}, 2)", f"np.arange({side})[::-1]"]
        options += [f"np.array([{self.index}, -2])", "np.array([[0, 2], [1, -1]])"]
        options += [f"({name} % {side})" for name in self.names(lambda array: array.dtype.kind in "iu")]
        return self.of(self.choices.pick(options))

    def element(self) -> Expression:
        base = self.variable()
        return self._subscript(base.text, [_ELEMENT] * base.value.ndim)

    def scalar(self, beside: np.dtype | None = None) -> Expression:
        """Returns a literal, a variable or an element. A literal is often of the kind of the dtype `beside` it."""
        share, is_float = self.choices.fraction(), beside is None or beside.kind in "fc" or self.choices.chance(0.2)
        if share < 0.45:
            literal = self.choices.pick(
                (2, 0.5, 1, 2.0, -1.5, 0.25, 0.0, -3) if is_float else (2, 1, 3, 0, -1, -2, 4, 10)
            )
            is_typed = beside is not None and beside.kind != "b" and self.choices.chance(0.25)
            return self.of(f"np.{beside}({literal})" if is_typed else f"({literal})" if literal < 0 else str(literal))
        if share < 0.8:
            names = [name for name, value in self.variables.items() if not isinstance(value, np.ndarray)]
            return self.of(self.choices.pick([*names, names[-1]]))
        return self.element()

    def condition(self) -> str:
        options = (f"{self.index} > 0", f"{self.count} == 2", self.index)
        if self.choices.chance(0.5):
            return f"{self.element()} {self.choices.pick(_COMPARISONS[:4])} {self.scalar()}"
        return self.choices.pick(options)

    def operator(self, left: Expression) -> str:
        kind = np.asarray(left.value).dtype.kind
        is_bitwise = kind in "biu" and self.choices.chance(0.7 if kind == "b" else 0.2)
        return self.choices.pick(BITWISE) if is_bitwise else self.choices.weighted(ARITHMETIC)

    def arithmetic(self, left: Expression) -> Expression:
        """Returns operators on an array, with a result of the same shape. Compilers fuse these."""
        made = left
        for _ in range(self.choices.pick((1, 1, 2, 2, 3))):
            if self.choices.chance(0.15):
                forms = ("(-{})", "({} ** 2)", "({} ** 3)", "abs({})", f"({{}} ** {self.count})", "({} > 0)")
                forms += ("(~{})", "({} << 1)", "({} >> 1)") * (made.value.dtype.kind in "biu")
                made = self.of(self.choices.pick(forms).format(made))
            else:
                pair = [made, self.beside(left)][:: -1 if self.choices.chance(0.25) else 1]
                made = self.of(f"({pair[0]} {self.operator(made)} {pair[1]})")
        return made

    def scalar_arithmetic(self, left: Expression | None = None) -> Expression:
        left = left or (self.element() if self.choices.chance(0.3) else self.scalar(np.dtype(int)))
        right = self.scalar(np.asarray(left.value).dtype)
        if self.choices.chance(0.3):
            return self.of(self.choices.pick(_SCALAR_FUNCTIONS).format(left, right, self._operand("dtype", None)))
        if self.choices.chance(0.3):
            right = self.of(f"(-{self.count})")
        operator = self.choices.pick(_SCALAR_OPERATORS)
        require(operator not in ("**", "<<") or abs(right.value) <= LARGEST_EXPONENT, "a huge integer")
        return self.of(f"({left} {operator} {right})")

    def selection(self, base: Expression) -> Expression:
        """Returns a subscript of `base` in which at least one axis has a mask or an array of indices."""
        if self.choices.chance(0.2):
            return self.of(f"{base}[{self.mask(base)}]")
        axes = base.value.ndim
        chosen = self.choices.sample(range(axes), 2 if self.choices.chance(0.25) else 1)
        parts = []
        for axis in range(self.choices.between(max(chosen) + 1, axes)):
            if axis not in chosen:
                parts.append(self._part(self.choices.weighted(_FAMILIES)))
            elif self.choices.chance(0.4):
                line = ", ".join(":" if each == axis else "0" for each in range(axes))
                parts.append(self.mask(self.of(f"{base}[{line}]") if axes > 1 else base).text)
            else:
                parts.append(self.indices(base, axis).text)
        return self.of(f"{base}[{', '.join(parts)}]")

    def call(self, rows: Sequence[Row]) -> str:
        """Returns a call of one of the rows, with its holes filled."""
        draws = []
        while len(draws) < _DRAWS and all(self.agreed & names for _, names in draws):
            draws.append(self._filled(self.choices.pick(rows)))
        text, names = min(draws, key=lambda draw: len(self.agreed & draw[1]))
        self.calls += names
        return text

    def _filled(self, row: Row) -> tuple[str, set[str]]:
        """Returns a call with its holes filled, and its names among `calls`."""
        call = self.choices.pick(row.calls)
        subjects: list[Expression] = []

        def fill(hole: re.Match[str]) -> str:
            made = self._operand(hole[1], subjects[0] if subjects else None)
            if isinstance(made, Expression) and (hole[1] == "u" or isinstance(made.value, np.ndarray)):
                subjects.append(made)
            return str(made)

        text = re.sub(r"\{(\w+)\}", fill, call)
        return text, {row.name, call, f"{call} {np.asarray(subjects[0].value).dtype if subjects else ''}"}

    def _operand(self, hole: str, subject: Expression | None) -> Expression | str:
        match hole, subject:
            case (("x" | "v" | "w" | "m"), _):
                return self.array({"x": None, "m": 2}.get(hole, 1))
            case "u", _:
                return self.element() if self.choices.chance(0.15) else self.array()
            case "flag", _:
                return self.choices.pick(("False", "True"))
            case (("f" | "i" | "z"), _):
                return self.array(kinds={"f": "f", "i": "iu", "z": "c"}[hole])
            case "square", _:
                return self.of(f"{self.array(2)}[:2, :2]")
            case "s", _:
                return self.scalar(subject and subject.value.dtype)
            case "n", _:
                return self.choices.pick((self.count, self.index, "1", "2"))
            case "k", _:
                return str(self.choices.between(1, 3))
            case "dtype", _:
                return f"np.{self.choices.pick(_DTYPES)}"
            case "axis", Expression(value=value):
                return str(self.choices.pick([*range(value.ndim), *range(-value.ndim, 0)]))
            case "t", Expression(value=value):
                fitting = self.names(lambda array: array.ndim < 3 and array.shape[:1] == value.shape[-1:])
                return self.of(self.choices.pick([f"{self.like(subject)}.T", *fitting]))
            case _:
                assert subject is not None, hole
                fitted = {"y": self.beside, "like": self.like, "mask": self.mask, "idx": self.indices}
                return subject if hole == "same" else fitted[hole](subject)

    def expression(self) -> Expression:
        share = self.choices.fraction()
        if share < 0.2:
            return self.arithmetic(self.array())
        if share < 0.25:
            return self.view(self.variable())
        if share < 0.31:
            return self.view_of_view()
        if share < 0.43:
            return self.selection(self.array())
        if share < 0.46:
            return self.mask(self.array())
        return self.of(self.call(VALUES))

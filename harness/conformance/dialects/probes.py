"""The kernels with which a compiler is probed: one for each kind of entry, type, operation, construct and layout."""

from __future__ import annotations

import textwrap
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from ....generators.conformance.calls import inputs_in_every_layout
from ....generators.conformance.edges import edge_values
from ....generators.features import layout_features
from ....generators.features.vocabulary import Layout
from ....oracles import tree as t
from ....oracles.case import Case, contiguous_input
from ....oracles.checker import check
from ....oracles.cpython import LibmMath, Oracle, gaps
from ....oracles.cpython.gaps import Gap
from ....oracles.dtypes import BOOL, DTYPES, DType
from ....oracles.errors import KernelError
from ....oracles.mathnames import FUNCTIONS
from ....oracles.reader import read_text
from ...targets import kit

# Where compilers are known to depart by design. An operand that meets several is put down to the first.
_GAP_NAMES = """gaps.ZERO_DIVISOR gaps.FLOAT_ZERO_DIVISOR gaps.WIDE_SHIFT gaps.NEGATIVE_EXPONENT gaps.SIGNED_OVERFLOW
gaps.UNSIGNED_OVERFLOW gaps.FLOAT_OUT_OF_RANGE gaps.INTEGER_OUT_OF_RANGE gaps.SIGN_OF_NAN gaps.COMPLEX_ALGORITHM
gaps.COMPLEX_NOT_FINITE gaps.COMPLEX_ZERO kit.NEGATIVE_DIVISION gaps.NOT_FINITE gaps.SUBNORMAL gaps.INEXACT_FUNCTION"""
GAPS: Mapping[str, Gap] = {
    name: getattr(kit if name.startswith("kit.") else gaps, name.partition(".")[2]) for name in _GAP_NAMES.split()
}
KIND_PATTERNS = {"b": "Bool", "i": "Int*", "u": "UInt*", "f": "Float*", "c": "Complex*"}
_IMPORTS = "import math\nfrom postpyc import guvectorize, vectorize\nfrom postpyc.math import *\nfrom postyp import *\n"
_TAME = ((3, 2), (1, 4), (2, 2), (2, 3))
_MOST_PLAIN_CALLS = 150


@dataclass(frozen=True)
class Probe:
    """A case that stands for `feature`. For an `operation`, such as "%", all its operands meet `gap`, or else none."""

    feature: str
    text: str
    case: Case
    operation: str = ""
    gap: str = ""


def entry_probes() -> Iterator[Probe]:
    """A kernel of each kind and type that only hands on its argument. Its feature is both."""
    for kind, dtype in product(("vectorize", "plain", "guvectorize"), DTYPES):
        if kind == "guvectorize":
            program = _array_kernel(kind, dtype, "out[0] = x[1]")
            case = _array_case(program, dtype)
        else:
            case = _scalar_case(_scalar_kernel(kind, [dtype], dtype, "return a"), [np.array([0, 1], dtype.numpy_name)])
        yield Probe(f"kind:{kind} type:{dtype}", f"a kernel that hands on its {dtype}", case)


def operation_probes(kind: str, dtypes: Sequence[DType]) -> Iterator[Probe]:
    """Each operation and cast on edge values of each of `dtypes`, with a probe of its own for those in each gap."""
    for feature, name, expression, operands in _operations(dtypes):
        try:
            program = _scalar_kernel("vectorize", operands, _type_of(expression, operands), f"return {expression}")
        except KernelError:
            continue
        columns = [grid.ravel() for grid in np.meshgrid(*map(edge_values, operands), indexing="ij")]
        met = _gaps_met(_scalar_case(program, columns))
        program = program.with_function(replace(program.function("kernel"), kind=kind))
        for gap in sorted(set(met), key=["", *GAPS].index):
            case = _scalar_case(program, [column[met == gap] for column in columns])
            yield Probe(feature, f"`{expression}` on {operands[0]}", case, name, gap)


def construct_probes(scalar_kind: str, array_kind: str | None, dtype: DType) -> Iterator[Probe]:
    tables = tomllib.loads(Path(__file__).with_name("constructs.toml").read_text(encoding="utf-8"))
    for feature, body in tables["scalars"].items():
        program = _scalar_kernel(scalar_kind, [dtype, dtype], dtype, body)
        yield Probe(feature, _in_a_line(body), _scalar_case(program, list(np.array(_TAME, dtype.numpy_name).T)))
    for feature, body in tables["arrays"].items() if array_kind else ():
        yield Probe(feature, _in_a_line(body), _array_case(_array_kernel(str(array_kind), dtype, body), dtype))


def layout_probes(kind: str, dtype: DType) -> Iterator[Probe]:
    """For each layout, the inputs that have it and the fewest others."""
    if kind == "vectorize":
        program = _scalar_kernel(kind, [dtype, dtype], dtype, "return b")
    else:
        program = _array_kernel(kind, dtype, "out[0] = T(0)\nfor i in range(len(x)):\n    out[0] = x[i]")
    function, params = program.function("kernel"), check(program).entries["kernel"].params
    inputs = [*inputs_in_every_layout(function, params), *inputs_in_every_layout(function, params, overlapping=True)]
    oracle = Oracle(program, "kernel", LibmMath())
    found = [(given, layout_features(given, function)) for given in inputs if oracle.run(given).judged]
    # A ufunc of nothing has no element to judge.
    for layout in (each for each in Layout if kind != "vectorize" or each is not Layout.EMPTY):
        fewest = min((len(features) for _, features in found if layout.text in features), default=0)
        if chosen := [given for given, features in found if layout.text in features and len(features) == fewest]:
            yield Probe(f"kind:{kind} {layout.text}", "a kernel that copies", Case(program, "kernel", tuple(chosen)))


def _operations(dtypes: Sequence[DType]) -> Iterator[tuple[str, str, str, list[DType]]]:
    """Yields the feature, the oracle's name, the expression and the operands' types of each operation."""
    for dtype in dtypes:
        kind = KIND_PATTERNS[dtype.kind]
        for sign, name in t.OPERATION_NAMES.items():
            # Arithmetic on Bool is a construct of its own.
            if dtype is not BOOL or sign in (*t.BITWISE, *t.COMPARISONS):
                yield f"op:{name}:{kind}", sign, f"a {sign} b", [dtype, dtype]
        for name in ("min", "max"):
            yield f"op:{name}:{kind}", name, f"{name}(a, b)", [dtype, dtype]
        for sign, name in t.UNARY_NAMES.items():
            if (dtype is BOOL) == (name == "not"):
                yield f"op:{name}:{kind}", name, f"{sign}{' ' * (name == 'not')}a", [dtype]
        if dtype is not BOOL:
            yield f"op:abs:{kind}", "abs", "abs(a)", [dtype]
        for other in dtypes:
            if other is not dtype:
                yield f"cast:{kind}:{KIND_PATTERNS[other.kind]}", "cast", f"{other}(a)", [dtype]
        if dtype.is_float:
            yield "math:round:*", "round", "round(a)", [dtype]
            yield "math:trunc:*", "trunc", "math.trunc(a)", [dtype]
            for name, arity in FUNCTIONS["postpyc.math"].items():
                yield f"math:{name}:*", name, f"{name}({', '.join('ab'[:arity])})", [dtype] * arity
        if dtype.is_complex:
            for name, expression in (("real", "a.real"), ("imag", "a.imag"), ("conjugate", "a.conjugate()")):
                yield f"op:{name}:*", name, expression, [dtype]
            yield "op:complex:*", "complex", f"{dtype}(a, b)", [dtype.part, dtype.part]


def _gaps_met(case: Case) -> np.ndarray:
    """The name of the gap that each element of a ufunc's one call meets, or ""."""
    (given,) = case.inputs
    verdict = Oracle(case.program, case.entry, LibmMath(), gaps=list(GAPS.values())).run(given)
    names = {gap.reason: name for name, gap in GAPS.items()}
    met = np.full(given.outputs[0].size, "", object)
    for element, reason in verdict.unpromised:
        met[element] = names[reason]
    return met


def _type_of(expression: str, operands: Sequence[DType]) -> DType:
    program = _scalar_kernel("plain", operands, None, expression)
    (statement,) = program.function("kernel").body
    found = check(program).entries["kernel"].scalar_type(t.children(statement)[0])
    assert found is not None
    return found


def _program(header: str, body: str, dtype: DType) -> t.Program:
    above, _, body = body.rpartition("---\n")
    source = f"{_IMPORTS}T = {dtype}\n{above}\n{header}\n{textwrap.indent(body, '    ')}\n"
    return read_text(source).program


def _scalar_kernel(kind: str, operands: Sequence[DType], returns: DType | None, body: str) -> t.Program:
    params = ", ".join(f"{name}: {dtype}" for name, dtype in zip("ab", operands, strict=False))
    return _program("@vectorize\n" * (kind == "vectorize") + f"def kernel({params}) -> {returns}:", body, operands[0])


def _array_kernel(kind: str, dtype: DType, body: str) -> t.Program:
    decorator = '@guvectorize("(n),(n,k)->()")\n' * (kind == "guvectorize")
    header = f"{decorator}def kernel(x: Array[T], m: Array[T, Shape[None, None]], out: Array[T]) -> None:"
    return _program(header, body, dtype)


def _scalar_case(program: t.Program, columns: Sequence[np.ndarray]) -> Case:
    function = program.function("kernel")
    assert function.returns is not None
    if function.kind == "vectorize":
        return Case(program, "kernel", (contiguous_input(columns, [(function.returns, columns[0].shape)]),))
    rows = list(zip(*columns, strict=True))
    return Case(program, "kernel", tuple(map(contiguous_input, rows[:: 1 + len(rows) // _MOST_PLAIN_CALLS])))


def _array_case(program: t.Program, dtype: DType) -> Case:
    arrays = [np.arange(4).astype(dtype.numpy_name), np.arange(5, 13).reshape(4, 2).astype(dtype.numpy_name)]
    if program.function("kernel").kind == "plain":
        return Case(program, "kernel", (contiguous_input([*arrays, np.zeros(1, dtype.numpy_name)]),))
    return Case(program, "kernel", (contiguous_input(arrays, [(dtype, ())]),))


def _in_a_line(body: str) -> str:
    return f"`{'; '.join(map(str.strip, body.rpartition('---')[2].strip().splitlines())).replace(':;', ':')}`"

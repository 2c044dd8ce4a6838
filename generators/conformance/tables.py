"""Kernels that compute a list of expressions, each into an output of its own."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence

import numpy as np

from ...oracles import tree as t
from ...oracles.case import contiguous_input
from ...oracles.casefile import StoredCase
from ...oracles.checker import check
from ...oracles.dtypes import COMPLEX128, FLOAT64, INT64, UINT64, ArrayType, DType
from ...oracles.errors import KernelError
from ...oracles.printer import print_expression, print_program
from ...oracles.reader import read_text

Values = Callable[[DType], np.ndarray]
Filter = Callable[..., bool]

_IMPORTS = "import math\nfrom postpyc.math import *\nfrom postyp import *\n"
_OPERANDS = "abc"


def table(
    dtypes: Sequence[DType], expressions: Sequence[str], values: Values, keep: Filter | None = None
) -> StoredCase:
    """A case that computes each valid expression over `a`, `b` and `c`, on every combination of the values.

    Each is stored in the widest type of its kind, so that a result which was not wrapped or rounded shows.
    """
    params = tuple(t.Param(name, dtype) for name, dtype in zip(_OPERANDS, dtypes, strict=False))
    checked = check(t.Program((t.Function("operands", params, None, ()),)))
    rows = []
    for expr in _parsed(expressions):
        with contextlib.suppress(KernelError):
            found = checked.type_of("operands", expr)
            assert isinstance(found, DType)
            rows.append((expr, _widest(found)))
    return _case(params, rows, _combinations([values(dtype) for dtype in dtypes], keep))


def stores(source: DType, targets: Sequence[DType], values: Values) -> StoredCase:
    """A case that stores `a`, with no cast, into an output of each target type."""
    return _case((t.Param("a", source),), [(t.Name("a"), target) for target in targets], [values(source)])


def rows_apart(stored: StoredCase) -> list[StoredCase]:
    """Splits a case from `table` into one ufunc for each expression. Returns [] for any other case."""
    if "expressions" not in stored.notes:
        return []
    function, (given,) = stored.case().function, stored.inputs
    params = function.params[: len(given.arguments)]
    arguments = [operand.view(given.buffers) for operand in given.arguments]
    rows = []
    for store, output, label in zip(function.body, given.outputs, stored.notes["expressions"], strict=True):
        assert isinstance(store, t.Assign)
        program = t.Program((t.Function("kernel", params, output.dtype, (t.Return(store.value),), "vectorize"),))
        call = contiguous_input(arguments, [(output.dtype, output.shape)])
        rows.append(StoredCase(print_program(program), "kernel", (call,), (), notes={"expressions": [label]}))
    return rows


def _parsed(expressions: Sequence[str]) -> list[t.Expr]:
    body = "".join(f"    {expression}\n" for expression in expressions)
    function = read_text(f"{_IMPORTS}def operands(a: int, b: int, c: int) -> None:\n{body}").program.functions[0]
    return [statement.value for statement in function.body if isinstance(statement, t.Evaluate)]


def _widest(dtype: DType) -> DType:
    if dtype.is_bool or dtype is UINT64:
        return dtype
    return INT64 if dtype.is_integer else FLOAT64 if dtype.is_float else COMPLEX128


def _combinations(columns: Sequence[np.ndarray], keep: Filter | None) -> list[np.ndarray]:
    grids = [grid.ravel() for grid in np.meshgrid(*columns, indexing="ij")]
    if keep is None:
        return grids
    kept = np.array([keep(*row) for row in zip(*(grid.tolist() for grid in grids), strict=True)])
    return [grid[kept] for grid in grids]


def _case(params: tuple[t.Param, ...], rows: Sequence[tuple[t.Expr, DType]], arguments: list[np.ndarray]) -> StoredCase:
    outputs = tuple(t.Param(f"out{n}", ArrayType(dtype)) for n, (_, dtype) in enumerate(rows))
    body = tuple(
        t.Assign((t.Index(t.Name(output.name), (t.Literal(0),)),), expr)
        for output, (expr, _) in zip(outputs, rows, strict=True)
    )
    layout = t.Layout(((),) * len(params), ((),) * len(outputs))
    program = t.Program((t.Function("kernel", params + outputs, None, body, "guvectorize", layout),))
    given = contiguous_input(arguments, [(dtype, arguments[0].shape) for _, dtype in rows])
    labels = [print_expression(expr) for expr, _ in rows]
    return StoredCase(print_program(program), "kernel", (given,), (), notes={"expressions": labels})

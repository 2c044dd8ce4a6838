"""Faults of lavapipe and SwiftShader, each with a probe that shows it and a rewrite that keeps clear of it.

Most are false identities. The driver folds constants after inlining every call, so any operand might turn out to be
the constant that sets one off. The cure is an `opaque` barrier on each operand that is not known to be safe.
"""

from collections.abc import Callable, Iterable, Sequence
from math import inf, nan

from ...ir.builder import Builder
from ...ir.nodes import Function, Module, Op
from ...ir.rewrite import Rule, map_functions, rewrite, rewrite_module
from ...ir.types import BOOL, F32, F64, I32, I64, U64, Const, Operand
from ..protocol import Probe, Workaround
from .bypasses import add_bypasses
from .counters import hide_loop_starts
from .cutoff import report_cut_loops
from .exits import add_decoy_exits
from .features import BUFFER_ATOMICS
from .glsl import round_by_adding
from .intrinsics import Intrinsic
from .nesting import flatten_deep_nesting

Rewrite = Callable[[Module], Module]

_ARITHMETIC = frozenset({"add", "sub", "mul", "div", "neg", "sqrt"})
_HIDING = frozenset({"opaque", "load"})  # The emitter hides each float that it stores.


def _probe(
    expression: str, argument: int | float, expected: int | float, result: str = "Float64", before: str = ""
) -> Probe:
    source = (
        "from postpyc import vectorize\n"
        "from postyp import Float32, Float64, Int32, Int64\n\n\n"
        "@vectorize\n"
        f"def kernel(x: {'Int64' if isinstance(argument, int) else 'Float64'}) -> {result}:\n"
        f"{before}    return {expression}\n"
    )
    return Probe(source, (argument,), expected)


def _each(names: str, rule: Rule) -> Rewrite:
    return lambda module: rewrite_module(module, rule, frozenset(names.split()))


def _hide_operands(names: str, at_risk: Callable[[Op, set[Operand]], Iterable[int]]) -> Rewrite:
    """Hides the operands that `at_risk` picks. It also gets the floats that the driver cannot take for constants."""
    guarded = frozenset(names.split())

    def transform(function: Function) -> Function:
        unknowable: set[Operand] = set()

        def rule(builder: Builder, op: Op) -> Sequence[Operand] | None:
            args = list(op.args)
            for position in at_risk(op, unknowable) if op.name in guarded else ():
                args[position] = builder.unary("opaque", args[position])
                unknowable.add(args[position])
            if op.name in _HIDING or (op.name in _ARITHMETIC and args[0].type.is_float and unknowable & {*args}):
                unknowable.add(op.results[0])
            return None if tuple(args) == op.args else builder.append(op._replace(args=tuple(args)))

        return rewrite(function, rule, guarded | _ARITHMETIC | _HIDING)

    return lambda module: map_functions(module, transform)


def _hide_possible_zeros(names: str, positions: Sequence[int]) -> Rewrite:
    def at_risk(op: Op, unknowable: set[Operand]) -> list[int]:
        floats = positions if op.args[0].type.is_float else ()
        return [position for position in floats if _may_be(op.args[position], (0.0,), unknowable)]

    return _hide_operands(names, at_risk)


def _possible_ones(op: Op, unknowable: set[Operand]) -> list[int]:
    """The driver turns branches into selects, so whatever a branch hands on may become an arm of one."""
    if op.name == "select" and op.args[1].type.is_integer and sum(isinstance(arm, Const) for arm in op.args[1:]) == 1:
        # Once inlined, the other arm may be the bits of a one, as in `(-1.0) ** x`.
        return [position for position in (1, 2) if _may_be(op.args[position], (0.0, 1.0, -1.0), unknowable)]
    if op.name == "select" and not all(_may_be(arm, (0.0, 1.0, -1.0), unknowable) for arm in op.args[1:]):
        return []
    return [position for position, arg in enumerate(op.args) if _may_be(arg, (1.0, -1.0), unknowable)]


def _wide_atomic_operands(op: Op, _: set[Operand]) -> list[int]:
    return [n for n, arg in enumerate(op.args) if n and arg.type.bits == 64 and not isinstance(arg, Const)]


def _may_be(operand: Operand, values: tuple[float, ...], unknowable: set[Operand]) -> bool:
    """The driver's constants have no type: an integer with the bits of one of `values` counts too."""
    if isinstance(operand, Const) and operand.type is not BOOL:
        return Const(F64 if operand.type.bits == 64 else F32, operand.bits).value in values
    return operand.type.is_float and operand not in unknowable


def _hide_result(names: str, when: Callable[[Op], bool] = lambda _: True) -> Rewrite:
    """Makes opaque the result of each operation among the space-separated `names` for which `when` holds."""

    def rule(builder: Builder, op: Op) -> list[Operand] | None:
        if not when(op):
            return None
        return [builder.unary("opaque", builder.op(op.name, op.results[0].type, *op.args))]

    return _each(names, rule)


def _round_by_adding(builder: Builder, op: Op) -> list[Operand] | None:
    """`guard_glsl` has left `rint` only on a magnitude, and uses the result only if that is small."""
    return [round_by_adding(builder, op.args[0])] if op.results[0].type is F64 else None


_LEAVES_EARLY = Probe(
    "from postpyc import vectorize\n\n\n"
    "@vectorize\n"
    "def kernel(x: int) -> int:\n"
    "    table = [7, x, 9]\n"
    "    while True:\n"
    "        item = table[x]\n"
    "        if x == 0:\n"
    "            return item\n"
    "        x -= 1\n",
    (0,),
    7,
    neighbours=((2,),),
)

# Neither element needs the whole budget, so the workaround gives the right answer by running each alone.
_LOOPS_IN_TURN = Probe(
    "from postpyc import vectorize\n\n\n"
    "@vectorize\n"
    "def kernel(first: int, second: int) -> int:\n"
    "    total = 0\n"
    "    for i in range(first):\n"
    "        total += i & 1\n"
    "    for i in range(second):\n"
    "        total += i & 1\n"
    "    return total\n",
    (0, 40_000),
    20_000,
    neighbours=((40_000, 0),),
)

_BRANCHES_IN_A_LOOP = Probe(
    "from postpyc import vectorize\n"
    "from postyp import Int32\n\n\n"
    "@vectorize\n"
    "def kernel(x: Int32) -> Int32:\n"
    "    total = [Int32(0)]\n"
    "    while x > Int32(0):\n"
    + "".join(f"        if x > Int32({n}):\n            total[0] += x\n" for n in range(32))
    + "        x -= Int32(1)\n"
    "    return total[0]\n",
    (3,),
    14,
    seconds=5,
)

_FENCES_IN_A_LOOP = Probe(
    "from postyp import Array, Int64\n"
    "from samebits.compiler import gpu\n\n\n"
    "@gpu.kernel\n"
    "def kernel(total: Array[Int64]) -> None:\n"
    "    gpu.atomic_add(total, 0, 1)\n",
    (0,),
    64,
    launch=(1, 64),
    hidden_features=frozenset({BUFFER_ATOMICS}),
)

_EXCHANGE_OF_A_SUM = Probe(
    "from postyp import Array, Float64\n"
    "from samebits.compiler import gpu\n\n\n"
    "@gpu.kernel\n"
    "def kernel(old: Array[Float64], cell: Array[Float64]) -> None:\n"
    "    old[0] = gpu.atomic_exchange(cell, gpu.local_id(0), old[0] + cell[0])\n",
    (1.0, 2.0),
    2.0,
    launch=(1, 1),
)

WORKAROUNDS = (
    # This is first so that a finding is named after any other fault that made a loop run too long.
    Workaround(
        "lavapipe-loop-limit",
        "loops are silently cut short after 65,535 iterations in all, which eight invocations share",
        _LOOPS_IN_TURN,
        report_cut_loops,
    ),
    Workaround(
        "lavapipe-round-even",
        "RoundEven of an f64 takes 1.5 to 1.0, and is wrong above 2^24",
        _probe("round(x)", 1.5, 2, "Int64"),
        _each("rint", _round_by_adding),
    ),
    Workaround(
        "lavapipe-multiply-by-zero",
        "x * 0.0 is folded to 0.0, even for an infinite or negative x",
        _probe("x * 0.0", inf, nan),
        _hide_possible_zeros("mul", (0, 1)),
    ),
    Workaround(
        "lavapipe-add-zero",
        "x + 0.0 is folded to x and 0.0 - x to -x, which gives a zero the wrong sign",
        _probe("x + 0.0", -0.0, 0.0),
        _hide_possible_zeros("add sub", (0, 1)),
    ),
    Workaround(
        "lavapipe-zero-dividend",
        "0.0 / x is folded to 0.0, even for a negative, zero or NaN x",
        _probe("0.0 / x", -1.0, -0.0),
        _hide_possible_zeros("div", (0,)),
    ),
    Workaround(
        "lavapipe-zero-divisor",
        "x / 0.0 is taken to be undefined, and its result is never stored",
        _probe("x / 0.0", 1.0, inf),
        _hide_possible_zeros("div", (1,)),
    ),
    Workaround(
        "lavapipe-skipped-rounding",
        "a conversion to f32 that is followed by one to f64 does not round",
        _probe("Float64(Float32(x))", 16777217, 16777216.0),
        _hide_result("convert", lambda op: op.results[0].type is F32),
    ),
    Workaround(
        "lavapipe-merged-conversions",
        "a 64-bit integer that is converted to f64 and then to f32 is rounded once, not twice",
        _probe("Float32(Float64(x))", 2**62 + 2**38 + 1, 2.0**62, "Float32"),
        _hide_result("convert", lambda op: op.args[0].type in (I64, U64) and op.results[0].type is F64),
    ),
    Workaround(
        "lavapipe-select-of-one",
        "a choice between 1.0 or -1.0 and a zero gives the zero the sign of the one",
        _probe("-1.0 if x else 0.0", 0, 0.0),
        _hide_operands("select yield break return", _possible_ones),
    ),
    Workaround(
        "lavapipe-extended-comparison",
        "an i32 extended to i64 always compares as greater than a constant",
        _probe("Int64(Int32(x)) < 0", -1, 1, "Int64"),
        _hide_result("convert", lambda op: op.args[0].type is I32 and op.results[0].type in (I64, U64)),
    ),
    Workaround(
        "lavapipe-wrapping-counter",
        "a loop that ends when its counter wraps is unrolled too many times",
        _probe("i", 0, 2**63 - 1, "Int64", f"    i = {5 - 2**63}\n    while i < {2**63 - 21}:\n        i -= 2\n"),
        hide_loop_starts,
    ),
    Workaround(
        "lavapipe-deep-nesting",
        "a condition nested more than 80 deep is ignored, and each early return, continue or break adds a level",
        _probe("-1", 85, 170, "Int64", "".join(f"    if x == {n}:\n        return x + {n}\n" for n in range(90))),
        flatten_deep_nesting,
    ),
    Workaround(
        "lavapipe-value-after-loop",
        "a value made in a loop is made again, wrongly, for an invocation that has left while its neighbours go on",
        _LEAVES_EARLY,
        add_decoy_exits,
    ),
    Workaround(
        "lavapipe-memory-barrier",
        "a memory barrier waits as a control barrier does, and a group ends as soon as one of its subgroups has",
        _FENCES_IN_A_LOOP,
        # Lavapipe's own atomics order all memory, so a lock needs no more there.
        _each("intrinsic", lambda _, op: [] if op.attr is Intrinsic.FENCE else None),
        only_for="llvmpipe",
    ),
    Workaround(
        "lavapipe-atomic-of-float-bits",
        "LLVM stops the process at a 64-bit atomic whose operand is the bits of a float that was just computed",
        _EXCHANGE_OF_A_SUM,
        _hide_operands("atomic", _wide_atomic_operands),
        only_for="llvmpipe",
    ),
    # This is last, as it counts the branches that the others add.
    Workaround(
        "swiftshader-branches-in-loop",
        "the time to compile a loop doubles with each branch that follows another in it",
        _BRANCHES_IN_A_LOOP,
        add_bypasses,
        only_for="SwiftShader",
    ),
)

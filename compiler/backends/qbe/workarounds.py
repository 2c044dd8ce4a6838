"""Faults of QBE 1.2, and the rewrites that keep clear of them.

One more needs no rewrite: arm64 gets invalid assembly for a dynamic `alloc`, and the IR has only static ones.
"""

import math
import platform
from collections.abc import Callable, Sequence
from functools import partial

from ...ir.builder import Builder
from ...ir.nodes import Function, Module, Op, Region, walk
from ...ir.operations import COMPARISONS
from ...ir.rewrite import map_functions, rewrite, rewrite_module, with_body, with_functions
from ...ir.types import F32, I64, PTR, U32, U64, Const, Operand, Value, const
from ...options import Options
from ..protocol import Probe, Workaround
from .merges import escape_allocations, limit_merges
from .pressure import AMD64_FLOATS, ARM64_FLOATS, CALLS, RV64, Bank, may_spill

_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "riscv64": "rv64"}
# QBE takes a float constant for the integer with the same bits, and so for the identity of these operations.
_IDENTITY_BITS = {"add": 0, "mul": 1, "div": 1}
_INTEGER_IDENTITIES = {"add": 0, "sub": 0, "xor": 0, "or": 0, "shl": 0, "shr": 0, "offset": 0, "mul": 1}
_NEVER_COPIES = COMPARISONS | {"call", "libm", "sqrt", "div", "neg"}
_FARTHEST_COPY = 16  # steps; past them a value is simply recomputed
_FAR = 1 << 29  # bytes; an address may gather a few constants, and their sum must fit 32 bits


def architecture_of(options: Options) -> str:
    """The architecture that the code is for: the options', or else this machine's."""
    machine = platform.machine()
    return options.architecture or _ARCHITECTURES.get(machine, machine)


def _on(*architectures: str) -> Callable[[Options], bool]:
    return lambda options: architecture_of(options) in architectures


def _probe(signature: str, lines: Sequence[str], arguments: tuple[int | float, ...], expected: int | float) -> Probe:
    head = f"from postpyc import vectorize\nfrom postyp import f64, i64, u64\n\n\n@vectorize\ndef kernel{signature}:\n"
    return Probe(head + "".join(f"    {line}\n" for line in lines), arguments, expected)


def _hide_false_identities(module: Module) -> Module:
    """Make opaque each float constant whose bits QBE would take for its operation's integer identity."""

    def rule(builder: Builder, op: Op) -> Sequence[Operand] | None:
        left, right = op.args
        if right.type.is_float and right == Const(right.type, _IDENTITY_BITS[op.name]):
            return [builder.binary(op.name, left, builder.unary("opaque", right))]
        return None

    return rewrite_module(module, rule, frozenset(_IDENTITY_BITS))


def _escape_merged_slots(module: Module) -> Module:
    def convert(function: Function) -> Function:
        merged = (
            value for op in walk(function.body) for region in op.regions for value in (*op.results, *region.params)
        )
        return escape_allocations(function) if any(value.type is PTR for value in merged) else function

    return map_functions(module, convert)


def _break_move_cycles(module: Module, of_floats: bool = False) -> Module:
    """Recompute each integer, or each float, that goes round a loop unchanged, so that QBE sees no cycle of moves."""

    def convert(function: Function) -> Function:
        ops = list(walk(function.body))
        loops = [op for op in ops if op.name == "loop"]
        if not loops or (of_floats and not may_spill(function, AMD64_FLOATS)):
            return function
        made: dict[Operand, Op] = {result: op for op in ops for result in op.results}
        places: dict[Operand, int] = {
            param: index for loop in loops for index, param in enumerate(loop.regions[0].params)
        }

        def rule(builder: Builder, op: Op) -> Sequence[Operand] | None:
            args = list(op.args)
            for index in range(op.name == "store", len(args)):
                sources = _copied_from(args[index], made) if args[index].type.is_float == of_floats else ()
                if op.name == "continue":
                    # What a load gives was recomputed when it was stored.
                    loaded = [each for each in sources if each in made and made[each].name == "load"]
                    sources = [each for each in sources if places.get(each) != index and each not in loaded]
                if sources:
                    args[index] = _recomputed(builder, args[index])
            if tuple(args) == op.args:
                return None
            builder.effect(op.name, *args, attr=op.attr)
            return ()

        return rewrite(function, rule, frozenset({"continue", "store"}))

    return map_functions(module, convert)


def _copied_from(value: Operand, made: dict[Operand, Op]) -> list[Operand]:
    """The values, not themselves computed, of which QBE may find this one to be a copy."""
    found, pending, steps = [], [value], 0
    while pending:
        op, steps = made.get(value := pending.pop()), steps + 1
        if isinstance(value, Const) or (op and (_is_real_arithmetic(op) or op.name in _NEVER_COPIES)):
            continue
        if op and op.name in ("convert", "narrow") and steps < _FARTHEST_COPY:
            pending += [] if op.args[0].type.is_float or value.type.is_float else op.args
        elif op and op.name == "if" and steps < _FARTHEST_COPY:
            ends = [arm.ops[-1] for arm in op.regions]
            pending += [end.args[op.results.index(value)] for end in ends if end.name == "yield"]  # pyright: ignore
        else:
            found.append(value)
    return found


def _is_real_arithmetic(op: Op) -> bool:
    """Whether `op` is arithmetic that QBE cannot reduce to a copy."""
    identity = _INTEGER_IDENTITIES.get(op.name)
    return identity is not None and not any(isinstance(arg, Const) and arg.bits == identity for arg in op.args)


def _recomputed(builder: Builder, value: Operand) -> Operand:
    """The same value, as the result of two operations that cancel."""
    if value.type.is_float:
        return builder.unary("neg", builder.unary("neg", value))
    if value.type is PTR:
        return builder.offset(builder.offset(value, const(I64, 1)), const(I64, -1))
    return builder.binary("xor", builder.binary("xor", value, 1), 1)


def _end_flags_at_conversions(module: Module) -> Module:
    """Follow each conversion between UInt64 and a float with an operation that QBE knows to change the flags."""

    def rule(builder: Builder, op: Op) -> Sequence[Operand] | None:
        source, result = op.args[0].type, op.results[0].type
        if not ((source is U64 and result.is_float) or (source.is_float and result is U64)):
            return None
        return [_recomputed(builder, builder.op("convert", result, *op.args))]

    return rewrite_module(module, rule, frozenset({"convert"}))


def _hide_far_displacements(module: Module) -> Module:
    """Mix a zero that QBE cannot know into each distance that has a huge constant term."""

    def convert(function: Function) -> Function:
        far: set[Operand] = set()

        def rule(builder: Builder, op: Op) -> Sequence[Operand] | None:
            terms = op.args if op.args[-1].type is I64 else ()
            if not any(abs(arg.value) >= _FAR if isinstance(arg, Const) else arg in far for arg in terms):
                return None
            if op.name == "add":
                far.add(op.results[0])
                return None
            address, distance = op.args
            nothing = builder.op("distance", I64, address, address)
            return [builder.offset(address, builder.binary("or", nothing, distance))]

        return rewrite(function, rule, frozenset({"add", "offset"}))

    return map_functions(module, convert)


def _detach_float_comparisons(module: Module) -> Module:
    """Put an operation between a float comparison and its branch, so that QBE does not fuse them wrongly."""

    def rule(builder: Builder, op: Op) -> Sequence[Operand] | None:
        if not op.args[0].type.is_float:
            return None
        return [builder.negate(builder.negate(builder.binary(op.name, *op.args)))]

    return rewrite_module(module, rule, frozenset({"lt", "le"}))


def _subtract_in_place_of_adding(module: Module) -> Module:
    """Rewrite float additions as subtractions, since QBE gives only `add` a float immediate."""

    def rule(builder: Builder, op: Op) -> Sequence[Operand] | None:
        left, right = op.args
        return [builder.binary("sub", left, builder.unary("neg", right))] if right.type.is_float else None

    return rewrite_module(module, rule, frozenset({"add"}))


def _merge_in_memory(module: Module, bank: Bank) -> Module:
    crowded = {name: function for name, function in module.functions.items() if may_spill(function, bank)}
    return with_functions(module, {**module.functions, **limit_merges(Module(crowded), most=0).functions})


def _use_arriving_floats(module: Module) -> Module:
    """Use each float parameter or result at once, so that a store spills it and not the move that receives it."""

    def received(builder: Builder, values: Sequence[Value]) -> tuple[Value, ...]:
        """Defines the floats among `values`, from the fresh values that it returns in their place."""
        fresh = tuple(Value(value.type) if value.type.is_float else value for value in values)
        pairs = [(old, new) for old, new in zip(values, fresh, strict=True) if old is not new]
        bits = [builder.op("bitcast", U32 if new.type is F32 else U64, new) for _, new in pairs]
        builder.ops += [Op("bitcast", (each,), (old,)) for each, (old, _) in zip(bits, pairs, strict=True)]
        return fresh

    def rule(builder: Builder, op: Op) -> Sequence[Operand]:
        after = Builder()
        builder.ops += [op._replace(results=received(after, op.results)), *after.ops]
        return op.results

    def convert(function: Function) -> Function:
        if not may_spill(function):
            return function
        entry, body = Builder(), rewrite(function, rule, CALLS).body
        return with_body(function, Region(received(entry, body.params), (*entry.ops, *body.ops)))

    return map_functions(module, convert)


def _keep_conditions_live(module: Module) -> Module:
    """Store each branch's condition in both arms, so that it has a register before the branch needs one."""

    def convert(function: Function) -> Function:
        if not any(op.name == "if" for op in walk(function.body)) or not may_spill(function):
            return function
        entry = Builder()
        slot = entry.op("alloc", PTR, attr=8)
        # Once its address has escaped, stores to it are not dropped.
        entry.store(slot, slot)

        def rule(builder: Builder, op: Op) -> Sequence[Operand]:
            use = Builder()
            use.store(slot, op.args[0])
            return builder.append(
                op._replace(regions=tuple(Region(arm.params, (*use.ops, *arm.ops)) for arm in op.regions))
            )

        body = rewrite(function, rule, frozenset({"if"})).body
        return with_body(function, Region(body.params, (*entry.ops, *body.ops)))

    return map_functions(module, convert)


def _crowded_branch(count: int) -> Probe:
    """A branch that `count` integers must outlive."""
    names = [f"v{index}" for index in range(count)]
    starts = [f"{name} = n * {index + 3}" for index, name in enumerate(names)]
    lines = [*starts, "if n > 2:", f"    return {' + '.join(names)}", f"return {' ^ '.join(names)}"]
    return _probe("(n: i64) -> i64", lines, (3,), 3 * sum(range(3, count + 3)))


def _spilled_merge(count: int, dtype: str) -> Probe:
    """An outer loop carries a value past an inner one that needs every register."""
    names = [f"v{index}" for index in range(count)]
    starts = ["a = x * x", *(f"{name} = x * {index + 3}" for index, name in enumerate(names)), "total = x"]
    inner = ["    for i in range(n):", f"        total += {' + '.join(f'({name} - i)' for name in names)}"]
    lines = [*starts, "for j in range(n):", *inner, "    a += j", "return i64(total + a)"]
    total = 3 * sum(2 * (index + 3) - i for index in range(count) for i in range(3))
    return _probe(f"(n: i64, x: {dtype}) -> i64", lines, (3, 2), total + 2 + 4 + 3)


def _spilled_result(count: int) -> Probe:
    """More results of calls than there are registers to keep them in."""
    names = [f"v{index}" for index in range(count)]
    calls = [f"{name} = x // {index + 1}.0" for index, name in enumerate(names)]
    total = sum(100.0 // (index + 1) for index in range(count))
    return _probe("(x: f64) -> f64", [*calls, f"return {' + '.join(names)}"], (100.0,), total)


def _carrying(count: int, update: str, expected: float, dtype: str = "i64", step: int = 2) -> Probe:
    """A loop that carries `count` values in pairs, each set to `update` of its partner. It sums one in `step`."""
    names = [f"v{index}" for index in range(count)]
    updates = ", ".join(update.format(names[index ^ 1]) for index in range(count))
    starts = [f"{name} = {dtype}(n + {index})" for index, name in enumerate(names)]
    loop = ["for _ in range(n):", f"    {', '.join(names)} = {updates}"]
    return _probe(f"(n: i64) -> {dtype}", [*starts, *loop, f"return {' + '.join(names[::step])}"], (3,), expected)


_MANY_MERGES = _carrying(70, "{} * 2", 8 * (35 * 3 + 35 * 35))
_TOO_MANY_MOVES = "QBE 1.2 aborts when one edge of control needs more than 64 moves, as with many loop-carried values"

WORKAROUNDS = (
    Workaround(
        "qbe-float-identity",
        "QBE 1.2 drops `x + 0.0`, and `x * c` and `x / c` where c is the smallest subnormal",
        _probe("(x: f64) -> f64", ["return x + 0.0"], (-0.0,), 0.0),
        _hide_false_identities,
    ),
    Workaround(
        "qbe-slot-through-loop",
        "QBE 1.2 aborts when the address of a stack slot is carried round a loop",
        _probe(
            "(n: i64) -> i64",
            ["a = [n]", "b = [2]", "for _ in range(n):", "    a[0] += 1", "    a = b", "return a[0]"],
            (3,),
            4,
        ),
        _escape_merged_slots,
    ),
    Workaround(
        "qbe-swap-in-memory",
        "QBE 1.2 emits invalid assembly to swap two spilled integers, as when many values rotate round a loop",
        _carrying(40, "{}", 20 * 3 + 20 * 20),
        _break_move_cycles,
    ),
    Workaround(
        "qbe-float-swap-in-memory",
        "On amd64, QBE 1.2 swaps two spilled floats through one register, and so loses one of them",
        _carrying(24, "{}", 24 * 3.0 + sum(range(24)), "f64", step=1),
        partial(_break_move_cycles, of_floats=True),
        _on("amd64"),
    ),
    Workaround(
        "qbe-stale-flags",
        "On amd64, QBE 1.2 branches on flags that a conversion between UInt64 and a float has since changed",
        _probe(
            "(a: i64) -> f64",
            [
                "low = a < 2",
                "x = f64(u64(a))",
                *["if low:", "    while x < 8.0:", "        x *= 3.0", "x += 5.0"] * 2,
                "return x",
            ],
            (1,),
            19.0,
        ),
        _end_flags_at_conversions,
        _on("amd64"),
    ),
    Workaround(
        "qbe-far-displacement",
        "On amd64, QBE 1.2 emits invalid assembly for an address with a constant term beyond 32 bits",
        _probe("(n: i64) -> i64", ["a = [n, 2]", "return a[4294967296] if n > 2**40 else a[1]"], (3,), 2),
        _hide_far_displacements,
        _on("amd64"),
    ),
    # Each live register may need a move too, and there are twice as many of them on the RISC machines.
    Workaround("qbe-many-merges", _TOO_MANY_MOVES, _MANY_MERGES, partial(limit_merges, most=32), _on("amd64")),
    Workaround(
        "qbe-risc-many-merges", _TOO_MANY_MOVES, _MANY_MERGES, partial(limit_merges, most=8), _on("arm64", "rv64")
    ),
    Workaround(
        "qbe-arm64-nan-branch",
        "On arm64, QBE 1.2 enters a loop or a branch on a float `<`, `<=`, `>` or `>=` when an operand is NaN",
        _probe(
            "(a: f64, b: f64) -> i64",
            ["n = 0", "while a < b:", "    n += 1", "    a = b", "return n"],
            (math.nan, 1.0),
            0,
        ),
        _detach_float_comparisons,
        _on("arm64"),
    ),
    Workaround(
        "qbe-arm64-spilled-merge",
        "On arm64, QBE 1.2 aborts when one spilled float must move to another, where two ways of control meet",
        _spilled_merge(40, "f64"),
        partial(_merge_in_memory, bank=ARM64_FLOATS),
        _on("arm64"),
    ),
    Workaround(
        "qbe-rv64-tiny-constant",
        "On rv64, QBE 1.2 makes an invalid immediate of a tiny float constant",
        _probe("(x: f64) -> f64", ["return x + 1e-323"], (0.0,), 1e-323),
        _subtract_in_place_of_adding,
        _on("rv64"),
    ),
    Workaround(
        "qbe-rv64-spilled-merge",
        "On rv64, QBE 1.2 aborts when one spilled value must move to another, where two ways of control meet",
        _spilled_merge(40, "i64"),
        partial(_merge_in_memory, bank=RV64),
        _on("rv64"),
    ),
    Workaround(
        "qbe-rv64-spilled-float",
        "On rv64, QBE 1.2 aborts when a float parameter, or the float result of a call, is spilled as it arrives",
        _spilled_result(20),
        _use_arriving_floats,
        _on("rv64"),
    ),
    Workaround(
        "qbe-rv64-crowded-branch",
        "On rv64, QBE 1.2 crashes or aborts at a branch when every integer register holds a value that outlives it",
        _crowded_branch(40),
        _keep_conditions_live,
        _on("rv64"),
    ),
)

"""On one thread, an atomic is a load and a store, `print` fills a record, and a helper is passed the ids it reads."""

from collections.abc import Mapping, Sequence
from functools import partial

from ... import limits
from ...ir.builder import Builder
from ...ir.nodes import Function, Op, Region, reachable, reaching, walk
from ...ir.operations import WORKGROUP
from ...ir.rewrite import rewrite
from ...ir.types import I64, PTR, U32, UNSIGNED_OF_WIDTH, Operand, Value, const
from ...ir.workgroups import RECORD_HEADER_WORDS, Id, IdName, Workgroup
from .block import Header
from .subgroups import combine


def expand_for_one_thread(
    functions: Mapping[str, Function], core: str, workgroup: Workgroup, block: Value
) -> tuple[Function, dict[str, Function]]:
    """The core function and all that it calls, with no `atomic` and no `print`.

    The core finds the launch block in `block`, and has every `invocation`, each once, at its start. The kernel gets
    its own copy of each helper that needs either, with further parameters for them.
    """
    reached = reachable(functions, [core])
    involved = reaching(reached, WORKGROUP)
    blocks = {name: Value(PTR) for name in reached if name in involved} | {core: block}
    for name, address in blocks.items():
        reached[name] = rewrite(reached[name], _atomic, frozenset({"atomic"}))
        reached[name] = rewrite(reached[name], partial(_print, workgroup, address), frozenset({"print"}))
    passed = _ids([reached[name] for name in blocks if name != core])

    def with_ids(name: str) -> Function:
        function = reached[name]
        ids = {each: Value(I64) for each in (*passed, *_ids([function]))}

        def rule(builder: Builder, op: Op) -> Sequence[Operand] | None:
            if op.name == "invocation":
                return [ids[op.attr]]
            if op.attr not in blocks:
                return None
            args = (*op.args, blocks[name], *(ids[each] for each in passed))
            return builder.append(op._replace(args=args, attr=f"{core}/{op.attr}"))

        params, ops = rewrite(function, rule, frozenset({"invocation", "call"})).body
        if name != core:
            return Function(f"{core}/{name}", Region((*params, blocks[name], *ids.values()), ops), function.results)
        return Function(core, Region(params, (*(Op("invocation", (), (ids[each],), each) for each in ids), *ops)), ())

    helpers = [with_ids(name) if name in blocks else function for name, function in reached.items() if name != core]
    return with_ids(core), {each.name: each for each in helpers}


def _ids(functions: Sequence[Function]) -> list[Id]:
    return sorted({op.attr for each in functions for op in walk(each.body) if op.name == "invocation"})


def _atomic(builder: Builder, op: Op) -> list[Operand]:
    (address, *_, value), (kind, type_) = op.args, op.attr
    old = builder.load(type_, address)
    if kind == "compare_exchange":
        pair = [old, op.args[1]]
        if type_.is_float:
            pair = [builder.op("bitcast", UNSIGNED_OF_WIDTH[type_.bits], each) for each in pair]
        value = builder.select(builder.binary("eq", *pair), value, old)
    elif kind != "exchange":
        value = combine(builder, kind, old, value)
    builder.store(address, value)
    return [old]


def _print(workgroup: Workgroup, block: Operand, builder: Builder, op: Op) -> list[Operand]:
    def linear(position: IdName, extent: IdName) -> Operand:
        index = builder.op("invocation", I64, attr=Id(position, 2))
        for axis in (1, 0):
            index = builder.binary("mul", index, builder.op("invocation", I64, attr=Id(extent, axis)))
            index = builder.binary("add", index, builder.op("invocation", I64, attr=Id(position, axis)))
        return index

    def fill() -> None:
        start = builder.binary("add", builder.binary("mul", number, 4 * workgroup.record_words), 8 * Header.END)
        record = builder.offset(block, start)
        builder.store(record, linear("group_id", "num_groups"))
        local = builder.op("cast", U32, linear("local_id", "local_size"))
        words = (local, const(U32, workgroup.lines.index(op.attr)), *op.args)
        for position, word in enumerate(words, RECORD_HEADER_WORDS - 2):
            builder.store(builder.offset(record, const(I64, 4 * position)), word)

    counter = builder.offset(block, const(I64, 8 * Header.PRINT_CALLS))
    number = builder.load(I64, counter)
    builder.store(counter, builder.binary("add", number, 1))
    builder.if_(builder.binary("lt", number, limits.PRINTED_LINES), fill)
    return []

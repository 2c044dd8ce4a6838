"""The baseline's C: one statement for each of the kernel's, inside the plainest ufunc loop."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import cast

from .....oracles import promotion
from .....oracles import tree as t
from .....oracles.checker import Instance, check
from .....oracles.checker.statements import stores, unpack
from .....oracles.dtypes import INT64, ArrayType, Type, array_of
from .....oracles.nesting import deep_recursion
from .expressions import Expressions, c_type, convert, view

LOOP_SYMBOL = "baseline_loop"


@deep_recursion()
def baseline_source(program: t.Program, entry: str) -> str:
    checked = check(program)
    instances = [checked.entries[entry]]

    def refer(instance: Instance) -> str:
        if instance not in instances:
            instances.append(instance)
        return f"f{instances.index(instance)}_{cast(t.Function, instance.function).name}"

    constants = []
    for constant in program.constants:
        writer, kind = Expressions(checked.top_level, checked.top_level, refer), checked.constant_types[constant.name]
        value = writer.converted(constant.value, kind)
        value = f"({{ {' '.join(writer.declarations)} {value}; }})" if writer.declarations else value
        constants.append(f"#define c_{constant.name} {value}")
    # `instances` grows as calls are met.
    functions = [_Function(instance, checked.top_level, refer).definition() for instance in instances]
    ranks = [kind.rank or 0 for each in instances for kind in each.params if isinstance(kind, ArrayType)]
    views = [
        f"typedef struct {{ address at; int64_t n[{n}], step[{n}]; }} view{n};" for n in range(1, max([1, *ranks]) + 1)
    ]
    heads = [f"{'KERNEL ' * (not number)}{head};" for number, (head, *_) in enumerate(functions)]
    headers = ["prelude.c", "slices.c"] if t.contains(program, t.Slice) else ["prelude.c"]
    lines = [*(Path(__file__).with_name(name).read_text() for name in headers), *views, *constants, *heads]
    lines += [line for function in functions for line in ("", *function)]
    return "\n".join([*lines, "", *_ufunc_loop(instances[0], refer(instances[0])), ""])


def _ufunc_loop(instance: Instance, name: str) -> list[str]:
    function = cast(t.Function, instance.function)
    kinds = [*instance.params, *filter(None, [function.returns])]
    cores = function.ufunc_layout.inputs + function.ufunc_layout.outputs
    dimensions = list(dict.fromkeys(dimension for core in cores for dimension in core))
    inner_steps = iter(range(len(kinds), len(kinds) + sum(map(len, cores))))
    lines = [f"void {LOOP_SYMBOL}(char **args, const intptr_t *dimensions, const intptr_t *steps, void *data)", "{"]
    lines += [f"    int64_t n{number} = dimensions[{number}];" for number in range(len(dimensions) + 1)]
    lines += [f"    int64_t s{number} = steps[{number}];" for number in range(len(kinds) + sum(map(len, cores)))]
    lines += [f"    char *p{number} = args[{number}];" for number in range(len(kinds))]
    operands = []
    for number, (kind, core) in enumerate(zip(kinds, cores, strict=True)):
        at = f"p{number} + i * s{number}"
        extents = [f"n{1 + dimensions.index(dimension)}" for dimension in core] or ["1"]
        steps = [f"s{next(inner_steps)}" for _ in core] or ["0"]
        operands.append(view(at, extents, steps) if isinstance(kind, ArrayType) else f"*({c_type(kind)} *)({at})")
    result = f"{operands.pop()} = " if function.returns else ""
    return [*lines, "    for (int64_t i = 0; i < n0; i++)", f"        {result}{name}({', '.join(operands)});", "}"]


class _Function(Expressions):
    def __init__(self, instance: Instance, top_level: Instance, refer: Callable[[Instance], str]) -> None:
        super().__init__(instance, top_level, refer)
        self.function = cast(t.Function, instance.function)
        self.labels = 0

    def definition(self) -> list[str]:
        """Returns the lines of the function's C definition, its signature first."""
        body = self._block(self.function.body, "break;")
        variables = [f"{c_type(kind)} v_{name}" for name, kind in self.instance.locals.items()]
        count = len(self.function.params)
        head = f"static {c_type(self.function.returns)} {self.refer(self.instance)}({', '.join(variables[:count])})"
        declarations = [*(f"{variable};" for variable in variables[count:]), *self.declarations]
        return [head, "{", *(f"    {line}" for line in declarations), *body, "}"]

    def _block(self, block: t.Block, leave: str) -> list[str]:
        """Returns a block's indented lines of C. `leave` is what a `break` becomes."""
        return [f"    {line}" for statement in block for line in self._statement(statement, leave)]

    def _statement(self, statement: t.Stmt, leave: str) -> Iterator[str]:
        match statement:
            case t.Assign(targets, value):
                yield from self._assign(targets, value)
            case t.Declare(name, _, value) if value:
                yield f"v_{name} = {self.converted(value, self.instance.locals[name])};"
            case t.AugAssign(target, op, value):
                dtype = self.instance.operator_types[id(statement)]
                yield self._store(target, self.operate(op, target, value, dtype), dtype)
            case t.If(test, body, orelse):
                yield from (f"if ({self.truth(test)}) {{", *self._block(body, leave))
                yield from ("} else {", *self._block(orelse, leave), "}") if orelse else "}"
            case t.While() | t.ForRange() | t.ForEach():
                self.labels += 1
                label = f"after{self.labels}"
                yield from self._loop_head(statement)
                yield from (*self._block(statement.body, f"goto {label};" if statement.orelse else "break;"), "}")
                yield from ("{", *self._block(statement.orelse, leave), "}", f"{label}:;") if statement.orelse else ()
            case t.Return(value) if value and self.function.returns:
                yield f"return {self.converted(value, self.function.returns)};"
            case t.Return(value):
                yield f"{self.expr(value)}; return;" if value else "return;"
            case t.Assert(test):
                yield f"(void){self.truth(test)};"
            case t.Evaluate(value):
                yield f"{self.expr(value)};"
            case t.Break():
                yield leave
            case t.Continue():
                yield "continue;"

    def _loop_head(self, loop: t.While | t.ForRange | t.ForEach) -> list[str]:
        if isinstance(loop, t.While):
            return [f"while ({self.truth(loop.test)}) {{"]
        i = self.temporary(INT64)
        if isinstance(loop, t.ForEach):
            kind = cast(ArrayType, self.type(loop.array))
            array = self.temporary(kind)
            item = kind.dtype if kind.rank == 1 else array_of(kind.dtype, (kind.rank or 0) - 1)
            head = f"for ({array} = {self.expr(loop.array)}, {i} = 0; {i} < {array}.n[0]; {i}++) {{"
            return [head, f"    {self._store(t.Name(loop.name), self.element(array, kind, [i]), item)}"]
        args = [self.converted(arg, INT64) for arg in loop.args]
        start, stop, step = (["0", *args, "1"] if len(args) == 1 else [*args, "1"])[:3]
        end, by = self.temporary(INT64), self.temporary(INT64)
        test = f"{by} > 0 ? {i} < {end} : {i} > {end}" if len(args) == 3 else f"{i} < {end}"
        if len(args) == 3 and isinstance(known := promotion.literal_value(loop.args[2]), int):
            test = f"{i} {'<' if known > 0 else '>'} {end}"
        return [
            f"for ({i} = {start}, {end} = {stop}, {by} = {step}; {test}; {i} += {by}) {{",
            f"    v_{loop.name} = {i};",
        ]

    def _assign(self, targets: tuple[t.Expr, ...], value: t.Expr) -> Iterator[str]:
        pairs = unpack(targets, value)
        order, codes = stores(pairs), [self.expr(item) for item, _ in pairs]
        if len(order) > 1:
            kept = [self.temporary(self.type(item)) for item, _ in pairs]
            yield from (f"{name} = {code};" for name, code in zip(kept, codes, strict=True))
            codes = kept
        yield from (self._store(target, codes[n], self.type(pairs[n][0])) for n, target in order)

    def _store(self, target: t.Expr, code: str, source: Type) -> str:
        if isinstance(target, t.Name):
            return f"v_{target.name} = {convert(code, source, self.instance.locals[target.name])};"
        return f"{self.expr(target)} = {convert(code, source, self.type(target))};"

"""Legal IR as one C99 translation unit, which includes no header."""

import math
from collections.abc import Sequence
from itertools import count

from ...ir.nodes import VECTORS, Function, Module, Op, Region, Table
from ...ir.types import F32, FLOATS, I32, I64, INTEGERS, U32, Const, Operand, Type, Value
from ...passes.loops.shapes import COLD
from ..moves import Exit, sequential_moves
from ..native.spelling import C_NAMES, FAIL_SYMBOL, FAILURE_KINDS, TYPEDEFS, c_result, mangle, quoted
from ..selection import select
from .selection import EXACT_FUNCTIONS, SELECTION
from .vectors import VECTOR_MACROS

# C99 promises 127 levels of blocks, so deeper regions are written with `goto` alone.
_DEEPEST_BLOCK = 60


# A cell may be unaligned, and may lie on a value of any type. With memcpy, gcc would hold floats as integers.
_PRELUDE = "\n".join(
    [
        TYPEDEFS,
        "void *memcpy(void *, const void *, __SIZE_TYPE__);",
        "void abort(void);",
        f"void {FAIL_SYMBOL}(int, const char *);",
        *(f"f64 {name}(f64); f32 {name}f(f32);" for name in EXACT_FUNCTIONS.values()),
        *(
            f"typedef struct __attribute__((packed, may_alias)) {{ {t} x; }} {t}_cell;\n"
            f"#define load_{t}(at) ((({t}_cell *)(at))->x)\n"
            f"#define store_{t}(at, value) (load_{t}(at) = (value))"
            for t in (*INTEGERS, *FLOATS)
        ),
        *(
            f"static inline {to} {source}_as_{to}({source} x) {{ {to} y; memcpy(&y, &x, sizeof y); return y; }}"
            for source, to in (("f32", "u32"), ("u32", "f32"), ("f64", "u64"), ("u64", "f64"))
        ),
    ]
)


def emit_c(module: Module) -> str:
    declarations: dict[str, str] = {}
    if vector_functions := [function for function in module.functions.values() if function.vector]:
        declarations = {"vectors": VECTOR_MACROS, **dict(_tuple_type(each.results) for each in vector_functions)}
    bodies = [_FunctionEmitter(declarations).function(function) for function in module.functions.values()]
    prototypes = [f"{_heading(each, [''] * len(each.params))};" for each in module.functions.values()]
    return "\n".join([_PRELUDE, *declarations.values(), *prototypes, "", *bodies])


def _result(types: Sequence[Type]) -> str:
    """The C type of a function's results. Only a vector function returns several integers."""
    return "_".join(["tuple", *map(str, types)]) if len(types) > 1 and not types[0].is_float else c_result(types)


def _tuple_type(types: Sequence[Type]) -> tuple[str, str]:
    fields = " ".join(f"{C_NAMES[type_]} r{index};" for index, type_ in enumerate(types))
    return _result(types), f"typedef struct {{ {fields} }} {_result(types)};" * (len(types) > 1)


def _heading(function: Function, names: Sequence[str]) -> str:
    linkage = '__attribute__((visibility("hidden")))' if function.exported else "static"
    linkage += " VECTOR_FUNCTION" * function.vector
    parameters = [f"{C_NAMES[param.type]} {name}".rstrip() for param, name in zip(function.params, names, strict=True)]
    return f"{linkage} {_result(function.results)} {mangle(function.name)}({', '.join(parameters) or 'void'})"


def _literal(constant: Const) -> str:
    type_, value = constant.type, constant.value
    if isinstance(value, float):
        if not math.isfinite(value):
            return f"u{type_.bits}_as_{type_}({constant.bits:#x}U)"
        text = value.hex().replace("0000000p", "p") + "f" * (type_ is F32)
    elif type_.signed:
        suffix = "LL" * (type_ is I64)
        text = f"{value + 1}{suffix} - 1" if value == type_.min else f"{value}{suffix}"
    else:
        text = f"{value}{'' if C_NAMES[type_] == I32.name else 'U' if type_ is U32 else 'ULL'}"
    return f"({text})" if text.startswith("-") else text


class _FunctionEmitter:
    def __init__(self, declarations: dict[str, str]) -> None:
        self.declarations = declarations
        self.names: dict[Operand, str] = {}
        self.numbers = count()
        self.lines: list[str] = []
        self.depth = 1
        self.result = "void"
        self.is_vector = False

    def function(self, function: Function) -> str:
        self.result, self.is_vector = _result(function.results), function.vector
        heading = _heading(function, [self.define(param) for param in function.params])
        self.region(function.body, {})
        return "\n".join([f"{heading} {{", *self.lines, "}\n"])

    def line(self, text: str) -> None:
        self.lines.append("  " * min(self.depth, _DEEPEST_BLOCK) + text)

    def define(self, value: Value) -> str:
        name = self.names[value] = f"v{next(self.numbers)}"
        return name

    def use(self, operand: Operand) -> str:
        return _literal(operand) if type(operand) is Const else self.names[operand]

    def bind(self, value: Value, expression: str) -> None:
        self.line(f"{C_NAMES[value.type]} {self.define(value)} = {expression};")

    def region(self, region: Region, exits: dict[str, Exit]) -> None:
        for op in region.ops:
            args = [self.use(arg) for arg in op.args]
            match op.name:
                case "if":
                    self.branch(op, args[0], exits)
                case "loop" if self.is_vector and self.depth == 1 and op.regions[0].ops[0].name == "le":
                    self.vector_loop(op, args)
                case "loop":
                    self.loop(op, args)
                case "yield" | "break" | "continue":
                    self.leave(exits[op.name], op.args)
                case "return":
                    value = f"({self.result}){{{', '.join(args)}}}" if len(args) > 1 else "".join(args)
                    self.line(f"return {value}".rstrip() + ";")
                case "unreachable":
                    self.line("abort();")
                case "fail":
                    self.line(f"{FAIL_SYMBOL}({FAILURE_KINDS[op.attr.kind]}, {quoted(op.attr.message)}); abort();")
                case "call":
                    self.call(op, f"{mangle(op.attr)}({', '.join(args)})")
                case "alloc":
                    memory = f"m{next(self.numbers)}"
                    self.line(f"u64 {memory}[{(op.attr + 7) // 8}];")
                    self.bind(op.results[0], f"(u64){memory}")
                case "libm":
                    type_ = op.results[0].type
                    self.declarations[op.attr] = f"{type_} {op.attr}({', '.join([type_.name] * len(args))});"
                    self.bind(op.results[0], f"{op.attr}({', '.join(args)})")
                case "lookup":
                    self.bind(op.results[0], f"load_{op.attr.type}((u64)&{self.table(op.attr)}[{args[0]}])")
                case "opaque":
                    cell = f"o{next(self.numbers)}"
                    self.line(f"volatile {C_NAMES[op.args[0].type]} {cell} = {args[0]};")
                    self.bind(op.results[0], cell)
                case "intrinsic" if op.attr == VECTORS:
                    self.declarations.setdefault("vectors", VECTOR_MACROS)
                    self.bind(op.results[0], "HAS_VECTORS")
                case "store":
                    self.line(f"{select(SELECTION, op, args)};")
                case _:
                    self.bind(op.results[0], select(SELECTION, op, args))

    def table(self, table: Table) -> str:
        name = mangle(table.name)
        entries = ", ".join(f"{bits:#x}U" for bits in table.bits)
        self.declarations[name] = f"static const u{table.type.bits} {name}[] = {{{entries}}};"
        return name

    def call(self, op: Op, call: str) -> None:
        if not op.results:
            self.line(f"{call};")
        elif len(op.results) == 1:
            self.bind(op.results[0], call)
        else:
            pair = f"p{next(self.numbers)}"
            self.line(f"{_result([result.type for result in op.results])} {pair} = {call};")
            for index, result in enumerate(op.results):
                self.bind(result, f"{pair}.r{index}")

    def declare(self, values: Sequence[Value]) -> None:
        for value in values:
            self.line(f"{C_NAMES[value.type]} {self.define(value)};")

    def nested(self, region: Region, exits: dict[str, Exit]) -> None:
        self.depth += 1
        self.region(region, exits)
        self.depth -= 1

    def branch(self, op: Op, condition: str, exits: dict[str, Exit]) -> None:
        self.declare(op.results)
        then, otherwise = op.regions
        if self.depth >= _DEEPEST_BLOCK:
            label = f"if{next(self.numbers)}"
            exits = exits | {"yield": Exit(op.results, f"goto {label}_end;")}
            self.line(f"if (!{condition}) goto {label}_else;")
            self.nested(then, exits)
            self.line(f"{label}_else:;")
            self.nested(otherwise, exits)
            self.line(f"{label}_end:;")
            return
        exits = exits | {"yield": Exit(op.results, "")}
        self.line(f"if (__builtin_expect({condition}, 0)) {{" if op.attr == COLD else f"if ({condition}) {{")
        self.nested(then, exits)
        if otherwise.ops != (Op("yield"),):
            self.line("} else {")
            self.nested(otherwise, exits)
        self.line("}")

    def loop(self, op: Op, inits: Sequence[str]) -> None:
        """Emit a loop without `for (;;)` and `break`, so that it adds no level of blocks."""
        (body,) = op.regions
        label = f"loop{next(self.numbers)}"
        self.declare(op.results)
        for param, init in zip(body.params, inits, strict=True):
            self.bind(param, init)
        self.line(f"{label}:;")
        self.nested(
            body, {"continue": Exit(body.params, f"goto {label};"), "break": Exit(op.results, f"goto {label}_end;")}
        )
        self.line(f"{label}_end:;")

    def vector_loop(self, op: Op, inits: Sequence[str]) -> None:
        """A counted loop with no other way out. The pragma needs a real `while`, with the test in its head."""
        ((params, (test, exit_, *ops)),) = op.regions
        for param, init in zip(params, inits, strict=True):
            self.bind(param, init)
        stop, index = map(self.use, test.args)
        self.line(f"INDEPENDENT while ({index} < {stop}) {{")
        self.nested(Region((), tuple(ops)), {"continue": Exit(params, "")})
        self.line("}")
        for result, operand in zip(op.results, exit_.regions[0].ops[-1].args, strict=True):
            self.bind(result, self.use(operand))

    def leave(self, exit_: Exit, operands: Sequence[Operand]) -> None:
        saves, moves = sequential_moves(exit_.variables, operands)
        for copy, source in saves:
            self.bind(copy, self.use(source))
        for to, source in moves:
            self.line(f"{self.use(to)} = {self.use(source)};")
        if exit_.jump:
            self.line(exit_.jump)

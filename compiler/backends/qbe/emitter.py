"""Legal IR as QBE's intermediate language. Region results are plain reassigned temporaries: QBE builds its own SSA."""

from collections.abc import Sequence
from itertools import count

from ...ir.nodes import Function, Module, Op, Region, Table
from ...ir.operations import COMPARISONS
from ...ir.types import PTR, Const, Operand, Value
from ...passes.loops.shapes import PREDICTABLE
from ..moves import Exit, sequential_moves
from ..native.spelling import FAIL_SYMBOL, FAILURE_KINDS, mangle, quoted
from ..selection import select
from .selection import CLASSES, SELECTION

_DATA_CLASSES = {1: "b", 2: "h", 4: "w", 8: "l"}


def emit_il(module: Module) -> str:
    data: dict[str, str] = {}
    functions = [_FunctionEmitter(data).function(function) for function in module.functions.values()]
    return "\n".join([*(f"data ${name} = {content}\n" for name, content in data.items()), *functions])


class _FunctionEmitter:
    def __init__(self, data: dict[str, str]) -> None:
        self.data = data
        self.names: dict[Operand, str] = {}
        self.numbers = count()
        self.lines: list[str] = []
        self.tests: dict[Operand, Op] = {}
        self.short_circuits: dict[Operand, Op] = {}

    def function(self, function: Function) -> str:
        result = "".join(f"{CLASSES[type_]} " for type_ in function.results)
        heading = (
            f"{'export ' * function.exported}function {result}${mangle(function.name)}({self.typed(function.params)})"
        )
        self.region(function.body, {})
        return "\n".join([f"{heading} {{", "@start", *self.lines, "}\n"])

    def use(self, operand: Operand) -> str:
        # A float is written as its bits, since QBE does not round an `s_` literal the way a C compiler would.
        if type(operand) is Const:
            return str(operand.bits if operand.type.is_float else operand.value)
        return self.names.get(operand) or self.names.setdefault(operand, f"%v{next(self.numbers)}")

    def typed(self, operands: Sequence[Operand]) -> str:
        return ", ".join(f"{CLASSES[operand.type]} {self.use(operand)}" for operand in operands)

    def line(self, text: str) -> None:
        self.lines.append(f"\t{text}")

    def assign(self, value: Value, instruction: str) -> None:
        self.line(f"{self.use(value)} ={CLASSES[value.type]} {instruction}")

    def region(self, region: Region, exits: dict[str, Exit]) -> None:
        for op in region.ops:
            match op.name:
                case "if":
                    self.branch(op, exits)
                case "loop":
                    self.loop(op)
                case "yield" | "break" | "continue":
                    self.move(exits[op.name].variables, op.args)
                    self.line(f"jmp {exits[op.name].jump}")
                case "return":
                    self.line(" ".join(["ret", *map(self.use, op.args)]))
                case "unreachable":
                    self.line("hlt")
                case "fail":
                    message = mangle(op.attr.message)
                    self.data[message] = f"{{ b {quoted(op.attr.message)}, b 0 }}"
                    self.line(f"call ${FAIL_SYMBOL}(w {FAILURE_KINDS[op.attr.kind]}, l ${message})")
                    self.line("hlt")
                case "call" | "libm":
                    self.call(op, op.attr if op.name == "libm" else mangle(op.attr))
                case "alloc":
                    self.assign(op.results[0], f"alloc8 {(op.attr + 7) // 8 * 8}")
                case "lookup":
                    self.lookup(op, op.attr)
                case "convert" if op.args[0] in self.tests and op.results[0].type.bits == 64:
                    # A comparison can give a long, which saves extending it.
                    self.selected(self.tests[op.args[0]]._replace(results=op.results))
                    self.lines[-1] = self.lines[-1].replace(" =w ", " =l ")
                case "and" | "or" if op.attr == PREDICTABLE:
                    self.short_circuits[op.results[0]] = op
                case _:
                    if op.name in COMPARISONS:
                        self.tests[op.results[0]] = op
                    self.selected(op)

    def selected(self, op: Op) -> None:
        result = self.use(op.results[0]) if op.results else ""
        self.line(select(SELECTION, op, [self.use(arg) for arg in op.args], r=result))

    def call(self, op: Op, symbol: str) -> None:
        call = f"call ${symbol}({self.typed(op.args)})"
        if op.results:
            (result,) = op.results
            self.assign(result, call)
        else:
            self.line(call)

    def lookup(self, op: Op, table: Table) -> None:
        name, distance, address = mangle(table.name), Value(PTR), Value(PTR)
        self.data[name] = f"align 8 {{ {_DATA_CLASSES[table.type.size]} {' '.join(map(str, table.bits))} }}"
        self.assign(distance, f"mul {self.use(op.args[0])}, {table.type.size}")
        self.assign(address, f"add ${name}, {self.use(distance)}")
        self.selected(Op("load", (address,), op.results, table.type))

    def branch(self, op: Op, exits: dict[str, Exit]) -> None:
        label = f"@if{next(self.numbers)}"
        if both := self.short_circuits.get(op.args[0]):
            ways = (f"{label}.then", f"{label}.second") if both.name == "or" else (f"{label}.second", f"{label}.else")
            self.line(f"jnz {self.tested_afresh(both.args[0])}, {', '.join(ways)}")
            self.lines.append(f"{label}.second")
        condition = self.tested_afresh(both.args[1]) if both else self.use(op.args[0])
        self.line(f"jnz {condition}, {label}.then, {label}.else")
        for region, arm in zip(op.regions, ("then", "else"), strict=True):
            self.lines.append(f"{label}.{arm}")
            self.region(region, exits | {"yield": Exit(op.results, f"{label}.end")})
        self.lines.append(f"{label}.end")

    def tested_afresh(self, condition: Operand) -> str:
        """Emit the comparison again and return its name: just before a jump, it needs no register."""
        if test := self.tests.get(condition):
            self.selected(test._replace(results=(condition := Value(condition.type),)))
        return self.use(condition)

    def loop(self, op: Op) -> None:
        (body,) = op.regions
        label = f"@loop{next(self.numbers)}"
        self.move(body.params, op.args)
        self.lines.append(label)
        self.region(body, {"continue": Exit(body.params, label), "break": Exit(op.results, f"{label}.end")})
        self.lines.append(f"{label}.end")

    def move(self, variables: Sequence[Value], operands: Sequence[Operand]) -> None:
        saves, moves = sequential_moves(variables, operands)
        for to, source in (*saves, *moves):
            self.assign(to, f"copy {self.use(source)}")

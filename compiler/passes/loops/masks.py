"""Picks one of two values by integer arithmetic, with no branch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...ir.builder import Builder
from ...ir.nodes import Function, Op, Region, walk
from ...ir.rewrite import rewrite
from ...ir.types import BOOL, UNSIGNED_OF_WIDTH, Const, Operand, Type, const, zero


@dataclass(frozen=True)
class Picker:
    builder: Builder
    source: Callable[[Operand, str], tuple[Operand, ...]]  # the operands of what made a value, if it has this name
    is_urgent: bool  # the next iteration waits for the result, so latency counts for more than instructions

    def pick(self, condition: Operand, a: Operand, b: Operand) -> Operand:
        """Emit `a if condition else b` without a branch."""
        binary, type_ = self.builder.binary, a.type
        if a == b:
            return a
        if type_.is_float:
            return self.builder.op("bitcast", type_, self.pick(condition, self._bits(a), self._bits(b)))
        if type_ is BOOL:
            return binary("xor", b, binary("and", binary("xor", a, b), condition))
        test = self.source(condition, "lt") if type_.signed else ()
        if test == (b, zero(type_)) and self.source(a, "sub") == (zero(type_), b):
            sign = binary("shr", b, type_.bits - 1)
            return binary("xor", binary("add", b, sign), sign)
        if test and test[1] == zero(type_):
            return self._blend(binary("shr", test[0], type_.bits - 1), a, b)
        if bit := self._tested_bit(condition, type_):
            return self._blend(binary("sub", bit[0], 1), *((a, b) if bit[1] else (b, a)))
        flag = self.builder.op("cast", type_, condition)
        if (terms := self.source(a, "add"))[:1] == (b,):
            return binary("add", b, binary("mul", flag, terms[1]))
        if self.is_urgent or a == zero(type_):
            return self._blend(binary("sub", flag, 1), b, a)
        return binary("add", binary("mul", flag, binary("sub", a, b)), b)

    def _tested_bit(self, condition: Operand, type_: Type) -> tuple[Operand, bool] | None:
        """For a test of `n % 2` or `n & 1`: that value, and whether the condition holds when it is 0."""
        equal, one = self.source(condition, "eq"), const(type_, 1)
        if (test := equal or self.source(condition, "ne"))[1:] not in ((zero(type_),), (one,)):
            return None
        if self.source(test[0], "mod")[1:] != (const(type_, 2),) and self.source(test[0], "and")[1:] != (one,):
            return None
        return test[0], bool(equal) == (test[1] == zero(type_))

    def _blend(self, mask: Operand, if_set: Operand, if_clear: Operand) -> Operand:
        binary = self.builder.binary
        if (terms := self.source(if_set, "add"))[:1] == (if_clear,):
            return binary("add", if_clear, binary("and", terms[1], mask))
        return binary("add", binary("and", if_set, mask), binary("and", if_clear, binary("xor", mask, -1)))

    def _bits(self, value: Operand) -> Operand:
        unsigned = UNSIGNED_OF_WIDTH[value.type.bits]
        return Const(unsigned, value.bits) if type(value) is Const else self.builder.op("bitcast", unsigned, value)


def keep_bits_in_integers(body: Region) -> Region:
    """Load and store as integers the floats that are only masked, to save moves between register files."""
    wanted = {op.args[0] for op in walk(body) if op.name == "bitcast"}
    bits: dict[Operand, Operand] = {}

    def rule(builder: Builder, op: Op) -> Sequence[Operand] | None:
        if op.name == "load" and op.attr.is_float and op.results[0] in wanted:
            bits[op.results[0]] = builder.load(UNSIGNED_OF_WIDTH[op.attr.bits], op.args[0])
            return builder.append(Op("bitcast", (bits[op.results[0]],), op.results))
        if op.name == "store" and op.args[1] in bits:
            builder.store(op.args[0], bits[op.args[1]])
            return ()
        if op.name == "bitcast" and op.results[0].type.is_float:
            bits[op.results[0]] = op.args[0]
        return [bits[op.args[0]]] if op.name == "bitcast" and op.args[0] in bits else None

    return rewrite(Function("", body, ()), rule, frozenset({"load", "bitcast", "store"})).body if wanted else body

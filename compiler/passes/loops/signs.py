"""Which integers cannot be negative at a place, given the tests that control has passed to get there."""

from collections.abc import Callable, Mapping

from ...ir.nodes import Function, Op, Region
from ...ir.types import BOOL, FALSE, TRUE, Const, Operand

_DEEPEST = 6  # how far a condition or a difference is followed

# The least that each value can be, and the least by which the first of a pair exceeds the second.
_Lows = dict[Operand | tuple[Operand, Operand], int]
_Undo = list[tuple[Operand | tuple[Operand, Operand], int]]


def never_negative(
    function: Function, operands: Mapping[Operand, Operand], lowest: Callable[[Operand], int]
) -> set[Operand]:
    """Those keys of `operands` whose value is not negative where the key is made. `lowest` holds everywhere."""
    finder = _Finder(operands, lowest)
    finder.visit(function.body, {})
    return finder.found


class _Finder:
    def __init__(self, operands: Mapping[Operand, Operand], lowest: Callable[[Operand], int]) -> None:
        self.operands, self.lowest = operands, lowest
        self.made: dict[Operand, Op] = {}
        self.found: set[Operand] = set()

    def visit(self, region: Region, lows: _Lows) -> None:
        learned: _Undo = []
        for op in region.ops:
            if op.name == "if":
                for arm, holds in zip(op.regions, (True, False), strict=True):
                    undo = self.assume(op.args[0], holds, lows)
                    self.visit(arm, lows)
                    lows.update(reversed(undo))
                then_goes_on, else_goes_on = (arm.ops[-1].name == "yield" for arm in op.regions)
                if then_goes_on != else_goes_on:
                    learned += self.assume(op.args[0], then_goes_on, lows)
            elif op.regions:
                self.visit(op.regions[0], lows)
            if len(op.results) == 1:
                self.made[result := op.results[0]] = op
                if result in self.operands and self.low(self.operands[result], lows) >= 0:
                    self.found.add(result)
        lows.update(reversed(learned))

    def low(self, value: Operand, lows: _Lows, depth: int = _DEEPEST) -> int:
        low, op = lows.get(value), self.made.get(value)
        low = self.lowest(value) if low is None else low
        if depth and op and op.name in ("add", "sub") and type(amount := op.args[1]) is Const:
            change = int(amount.value if op.name == "add" else -amount.value)
            # Taking away cannot wrap if what is left is not negative.
            if change <= 0 <= (left := self.low(op.args[0], lows, depth - 1) + change):
                return max(low, left)
        elif depth and op and op.name == "sub" and (gap := lows.get((op.args[0], op.args[1]), -1)) >= 0:
            return max(low, gap) if self.low(op.args[1], lows, depth - 1) >= 0 else low
        return low

    def assume(self, condition: Operand, holds: bool, lows: _Lows, depth: int = _DEEPEST) -> _Undo:
        """Raise `lows` by what follows if `condition` has the value `holds`, and return the entries' old values."""
        if not depth or not (op := self.made.get(condition)):
            return []
        if op.name in ("lt", "le", "eq", "ne"):
            return self.compare(op, holds, lows) if op.args[0].type.is_integer else []
        if op.name == "xor" and op.args[1] == TRUE:
            return self.assume(op.args[0], not holds, lows, depth - 1)
        parts = op.args if op.name == ("and" if holds else "or") else ()
        if op.name == "if" and condition.type is BOOL:
            # Both parts of a lazy `and` hold, or neither part of a lazy `or`.
            taken, other = (arm.ops[-1] for arm in op.regions[:: 1 if holds else -1])
            if taken.name == other.name == "yield" and other.args[0] in (FALSE if holds else TRUE, op.args[0]):
                parts = op.args[0], taken.args[0]
        return [undo for part in parts for undo in self.assume(part, holds, lows, depth - 1)]

    def compare(self, test: Op, holds: bool, lows: _Lows) -> _Undo:
        undo: _Undo = []
        if test.name in ("lt", "le"):
            (bound, value), gap = test.args[:: 1 if holds else -1], int((test.name == "lt") == holds)
            old, new = self.low(value, lows), self.low(bound, lows) + gap
            undo.append(((value, bound), lows.get((value, bound), -1)))
            lows[value, bound] = gap
        else:
            value, bound = test.args
            old = self.low(value, lows)
            new = old + ((test.name == "ne") == holds and type(bound) is Const and bound.value == old)
        if new <= old:
            return undo
        lows[value] = new
        return [*undo, (value, old)]

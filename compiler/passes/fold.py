"""Constant folding, integer identities, and branches that are decided or small enough to be selects.

No float identity is used: `x + 0.0` and `x * 1.0` reach the backend as written.
"""

from collections.abc import Sequence
from operator import is_

from ..ir.evaluate import evaluate
from ..ir.nodes import Function, Module, Op, Region, walk_level
from ..ir.operations import OPERATIONS, Effect
from ..ir.rewrite import map_functions, substitute, with_body
from ..ir.types import BOOL, FALSE, TRUE, Const, Operand

# Pure operations that cost less than a branch.
_CHEAP = frozenset({"add", "sub", "neg", "and", "or", "xor", "eq", "ne", "lt", "le", "abs", "select", "bitcast"})
_MOST_SPECULATED = 2
_FOLDABLE = frozenset(name for name, row in OPERATIONS.items() if row.effect <= Effect.GUARDED)


def fold(module: Module, make_selects: bool = True) -> Module:
    return map_functions(module, lambda function: fold_function(function, make_selects))


def fold_function(function: Function, make_selects: bool = True) -> Function:
    return with_body(function, _Folder(make_selects).region(function.body))


class _Folder:
    def __init__(self, make_selects: bool) -> None:
        self.make_selects = make_selects
        self.replaced: dict[Operand, Operand] = {}

    def region(self, region: Region) -> Region:
        ops: list[Op] = []
        ops.append(self.sequence(region.ops, ops))
        unchanged = len(ops) == len(region.ops) and all(map(is_, ops, region.ops))
        return region if unchanged else Region(region.params, tuple(ops))

    def sequence(self, source: Sequence[Op], ops: list[Op]) -> Op:
        """Fold all but the terminator into `ops`, and return the terminator that control reaches."""
        for original in source[:-1]:
            op = substitute(original, self.replaced) if self.replaced else original
            if op.name == "if" and isinstance(op.args[0], Const):
                last = self.sequence(op.regions[0 if op.args[0].bits else 1].ops, ops)
                if last.name != "yield":
                    return last
                self.replaced.update(zip(op.results, last.args, strict=True))
            elif op.name == "for" and _is_empty_range(*op.args[:2]):
                self.replaced.update(zip(op.results, op.args[2:], strict=True))
            elif op.regions:
                self.compound(op, ops)
                if ops and ops[-1].regions and not _falls_through(ops[-1]):
                    ops[-1] = ops[-1]._replace(results=()) if ops[-1].results else ops[-1]
                    return source[-1] if source[-1].name == "unreachable" else Op("unreachable")
            else:
                self.simple(op, ops)
        return substitute(source[-1], self.replaced)

    def compound(self, op: Op, ops: list[Op]) -> None:
        regions = tuple([self.region(region) for region in op.regions])
        if self.make_selects and op.name == "if" and _is_speculable(regions):
            then, otherwise = regions
            ops += (*then.ops[:-1], *otherwise.ops[:-1])
            for result, *arms in zip(op.results, then.ops[-1].args, otherwise.ops[-1].args, strict=True):
                self.simple(Op("select", (op.args[0], *arms), (result,)), ops)
        elif op.name == "loop" and len(regions[0].ops) == 1 and regions[0].ops[0].name == "break":
            starts: dict[Operand, Operand] = dict(zip(regions[0].params, op.args, strict=True))
            self.replaced.update(zip(op.results, substitute(regions[0].ops[0], starts).args, strict=True))
        elif all(map(is_, regions, op.regions)):
            ops.append(op)
        else:
            ops.append(op._replace(regions=regions))

    def simple(self, op: Op, ops: list[Op]) -> None:
        simplified = _simplify(op) if op.name in _FOLDABLE else op
        if isinstance(simplified, Op):
            ops.append(simplified)
        else:
            self.replaced[op.results[0]] = simplified


def _is_empty_range(start: Operand, stop: Operand) -> bool:
    return type(start) is Const and type(stop) is Const and stop.value <= start.value


def _falls_through(op: Op) -> bool:
    """Whether control can get past an `if` or a loop. If it cannot, nothing defines its results."""
    if op.name == "if":
        return any(region.ops[-1].name == "yield" for region in op.regions)
    return op.name == "for" or any(inner.name == "break" for inner in walk_level(op.regions[0]))


def _is_speculable(regions: Sequence[Region]) -> bool:
    if sum(len(region.ops) - 1 for region in regions) > _MOST_SPECULATED:
        return False
    return all(each.ops[-1].name == "yield" and all(op.name in _CHEAP for op in each.ops[:-1]) for each in regions)


def _simplify(op: Op) -> Op | Operand:
    if op.name == "select":
        return _simplify_select(op)
    constants = [arg for arg in op.args if type(arg) is Const]
    if not constants:
        return op
    if len(constants) == len(op.args):
        return evaluate(op.name, constants, op.results[0].type, op.attr) or op
    if len(op.args) != 2 or op.args[0].type.is_float:
        return op
    left, right = op.args
    if isinstance(left, Const) and OPERATIONS[op.name].commutative:
        left, right = right, left
    return (_identity(op.name, left, right) if isinstance(right, Const) else None) or op


def _identity(name: str, left: Operand, right: Const) -> Operand | None:
    all_ones = (1 << right.type.bits) - 1
    if right.bits == 0:
        if name in ("add", "sub", "or", "xor", "shl", "shr", "lshift", "rshift", "offset"):
            return left
        if name in ("mul", "and"):
            return right
    if right.bits == 1 and name in ("mul", "quot", "floordiv"):
        return left
    if right.bits == all_ones and name in ("and", "or"):
        return left if name == "and" else right
    return None


def _simplify_select(op: Op) -> Op | Operand:
    condition, if_true, if_false = op.args
    if isinstance(condition, Const):
        return if_true if condition.bits else if_false
    if if_true == if_false:
        return if_true
    if if_true.type is not BOOL:
        return op
    # `a or b` gives `a` itself where that is true, and `a and b` where it is false.
    if_true, if_false = TRUE if if_true is condition else if_true, FALSE if if_false is condition else if_false
    if if_false == FALSE:
        return condition if if_true == TRUE else Op("and", (condition, if_true), op.results)
    return Op("or", (condition, if_false), op.results) if if_true == TRUE else op

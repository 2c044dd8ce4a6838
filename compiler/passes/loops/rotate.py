"""Moves the test at the top of an innermost loop to its end, so that an iteration takes one jump and not two."""

from collections.abc import Sequence

from ...ir.builder import Builder
from ...ir.nodes import Module, Op, Region, walk, walk_level
from ...ir.operations import COMPARISONS
from ...ir.rewrite import copy_ops, rewrite_module
from ...ir.types import FALSE, Operand, Value
from .shapes import LOOPS, fits, holds

_LARGEST = 60


def rotate_loops(module: Module) -> Module:
    return rewrite_module(module, _improve, frozenset({"loop"}))


def part_loop_tests(module: Module) -> Module:
    """Give each test of `while a and b` an exit of its own, so that the body can share what `b` has computed."""

    def rule(builder: Builder, loop: Op) -> Sequence[Operand] | None:
        parted = fits(loop.regions[0], _LARGEST) and _with_tests_apart(loop.regions[0])
        return builder.append(loop._replace(regions=(parted,))) if parted else None

    return rewrite_module(module, rule, frozenset({"loop"}))


def _improve(builder: Builder, loop: Op) -> Sequence[Operand] | None:
    (body,) = loop.regions
    if len(body.ops) < 4 or not fits(body, _LARGEST) or holds(body, LOOPS):
        return None
    if not (parted := _with_tests_apart(body)):
        return _rotate(builder, loop)
    loop = loop._replace(regions=(parted,))
    if _rotate(builder, loop) is None:
        builder.ops.append(loop)
    return loop.results


def _with_tests_apart(body: Region) -> Region | None:
    """The body of `while a and b` with a separate exit for each test, or None for any other loop."""
    place = next((at for at, op in enumerate(body.ops[:-2]) if op.regions), None)
    if place is None:
        return None
    both, exit_, *rest = body.ops[place:]
    if not (both.name == exit_.name == "if" and both.results == exit_.args and not exit_.results):
        return None
    (*second, last), (otherwise, *_) = (arm.ops for arm in both.regions)
    if [arm.ops[0].name for arm in exit_.regions] != ["yield", "break"] or not last.name == otherwise.name == "yield":
        return None
    if otherwise.args not in ((FALSE,), both.args):
        return None
    if any(both.results[0] in op.args for op in walk(body) if op is not exit_):
        return None
    ways_out = [Op("if", condition, (), None, exit_.regions) for condition in (both.args, last.args)]
    return Region(body.params, (*body.ops[:place], *copy_ops(ways_out[:1], {}), *second, ways_out[1], *rest))


def _rotate(builder: Builder, loop: Op) -> Sequence[Operand] | None:
    (body,) = loop.regions
    test, exit_, *rest, last = body.ops
    if test.name not in COMPARISONS or exit_.name != "if" or exit_.args != test.results or exit_.results:
        return None
    arms = [arm.ops[0].name for arm in exit_.regions]
    remainder = Region((), (*rest, last))
    if sorted(arms) != ["break", "yield"] or last.name != "continue":
        return None
    if any(op.name == "continue" and op is not last for op in walk_level(remainder)):
        return None
    if any(test.results[0] in op.args for op in walk(remainder)):
        return None

    def head(params: Sequence[Operand]) -> tuple[Op, ...]:
        return copy_ops((test, exit_), dict(zip(body.params, params, strict=True)))

    results = tuple([Value(result.type) for result in loop.results])
    rotated = Op("loop", loop.args, results, None, (Region(body.params, (*rest, *head(last.args), last)),))
    first_test, first_exit = head(loop.args)
    regions = [
        Region((), (Op("yield", arm.ops[0].args),) if name == "break" else (rotated, Op("yield", results)))
        for name, arm in zip(arms, first_exit.regions, strict=True)
    ]
    builder.ops += first_test, Op("if", first_exit.args, loop.results, None, tuple(regions))
    return loop.results

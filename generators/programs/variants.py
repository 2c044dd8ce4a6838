"""Metamorphic variants: changes to a case that leave its results as they were, but not the code that computes them."""

from __future__ import annotations

from dataclasses import replace

from ...oracles import tree as t
from ...oracles.case import Case
from ...oracles.dtypes import INT64, DType
from ..choices import Choices
from ..features import vocabulary as feat
from ..features.steering import Bans
from ..inputs.calls import laid_out_anew
from .constants import literal
from .kernels import Kernel


def reachable_statements(function: t.Function) -> list[tuple[t.Path, t.Stmt, t.Block]]:
    """Each statement that does not follow a jump, with the path to it and the statements before it in its block."""
    found = []
    for path, node in t.walk_paths(function):
        if isinstance(node, t.Stmt):
            field, position = path[-1]
            earlier = getattr(t.node_at(function, path[:-1]), field)[:position]
            if not any(isinstance(item, t.Break | t.Continue | t.Return) for item in earlier):
                found.append((path, node, earlier))
    return found


def other_layouts(choices: Choices, kernel: Kernel, case: Case, bans: Bans) -> Case:
    return replace(case, inputs=tuple(laid_out_anew(choices, kernel.signature, call, bans) for call in case.inputs))


def constant_argument(choices: Choices, kernel: Kernel, case: Case, bans: Bans) -> Case:
    """Sets scalar parameters to the values that they have at one point. The result there must not change."""
    function = case.function
    call = choices.pick(
        [call for call in case.inputs if all(operand.size for operand in call.arguments)] or case.inputs
    )
    scalars = [
        (param.name, operand)
        for param, operand in zip(function.params, call.arguments, strict=False)
        if isinstance(param.type, DType) and not param.type.is_complex and operand.size
    ]
    settings = tuple(
        t.Assign((t.Name(name),), literal(operand.view(call.buffers).flat[0].item(), operand.dtype))
        for name, operand in choices.sample(scalars, choices.pick((1, 1, 2, len(scalars))))
    )
    return replace(case, program=case.program.with_function(replace(function, body=settings + function.body)))


def dead_code(choices: Choices, kernel: Kernel, case: Case, bans: Bans) -> Case:
    """Adds code under tests that never hold: earlier statements over again, and a failing assertion."""
    function = case.function
    for _ in range(choices.between(1, 3)):
        path, statement, earlier = choices.pick(reachable_statements(function))
        start = choices.below(len(earlier) + 1)
        again = [each for each in (*earlier[start : start + 3], statement) if not t.contains(each, t.Shared)]
        trap = (t.Assert(t.Literal(False)),) if choices.chance(0.3) and bans.allows(feat.Flow.ASSERT) else ()
        dead = t.If(_never(choices, choices.pick(function.params)), (*again, *trap) or (t.Pass(),))
        function = t.replace_at(function, path, (dead, statement))
    return replace(case, program=case.program.with_function(function))


def _never(choices: Choices, param: t.Param) -> t.Expr:
    """A test that is false for every value of the parameter, in a way that few compilers can see."""
    name = t.Name(param.name)
    if not isinstance(param.type, DType):
        return t.Compare((">",), (t.Builtin("len", (name,)), t.Literal(100_000)))
    number = t.Cast(INT64, t.Compare(("==",), (name, name)) if param.type.is_complex else name)
    # No square leaves 2 or 3 when divided by 4, however it wraps.
    return t.Compare(
        ("==",), (t.Binary("%", t.Binary("*", number, number), t.Literal(4)), t.Literal(choices.between(2, 3)))
    )

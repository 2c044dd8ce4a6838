"""The rules that depend on control flow alone: bound locals, returns, and the places of `break` and `continue`."""

from __future__ import annotations

from .. import tree as t
from ..errors import KernelError

# The names that are certainly bound at a point, or None where no path leads.
Bound = frozenset[str] | None


def check_flow(function: t.Function) -> tuple[frozenset[str], list[t.Declare]]:
    """Gives the names of the function's locals, and its annotated statements."""
    flow = _Flow(function)
    end = flow.block(function.body, frozenset(flow.assigned))
    for name, line in flow.maybe_unbound_reads:
        if name in flow.assigned:
            raise KernelError("PP104", f"{name} may be unbound here", function.file, line)
    if end is not None and function.returns is not None:
        raise KernelError("PP106", f"{function.name} may end without returning a value", function.file, function.line)
    return frozenset(flow.assigned), flow.declarations


def _meet(*states: Bound) -> Bound:
    reached = [state for state in states if state is not None]
    return frozenset.intersection(*reached) if reached else None


class _Flow:
    def __init__(self, function: t.Function) -> None:
        self.file = function.file
        self.line = function.line
        self.assigned = {param.name for param in function.params}
        self.declarations: list[t.Declare] = []
        # Whether a name is a local or a constant is known only at the end of the function.
        self.maybe_unbound_reads: list[tuple[str, int]] = []
        self.breaks: list[list[Bound]] = []

    def bind(self, name: str, bound: Bound) -> Bound:
        self.assigned.add(name)
        return bound if bound is None or name in bound else bound | {name}

    def block(self, block: t.Block, bound: Bound) -> Bound:
        for statement in block:
            self.line = statement.line
            bound = self.statement(statement, bound)
        return bound

    def statement(self, statement: t.Stmt, bound: Bound) -> Bound:
        match statement:
            case t.Assign(targets, value):
                bound = self.expr(value, bound)
                for target in targets:
                    bound = self.target(target, bound)
                return bound
            case t.Declare(name, _, value):
                self.declarations.append(statement)
                self.assigned.add(name)
                return bound if value is None else self.bind(name, self.expr(value, bound))
            case t.AugAssign(target, _, value):
                bound = self.expr(value, self.expr(target, bound))
                return self.bind(target.name, bound) if isinstance(target, t.Name) else bound
            case t.If(test, body, orelse):
                true, false = self.test(test, bound)
                return _meet(self.block(body, true), self.block(orelse, false))
            case t.While(test, body, orelse):
                true, false = self.test(test, bound)
                endless = isinstance(test, t.Literal) and test.value is True
                return self.loop(body, true, orelse, None if endless else false)
            case t.ForRange(name, args, body, orelse):
                for arg in args:
                    bound = self.expr(arg, bound)
                return self.loop(body, self.bind(name, bound), orelse, bound)
            case t.ForEach(name, array, body, orelse):
                bound = self.expr(array, bound)
                return self.loop(body, self.bind(name, bound), orelse, bound)
            case t.Assert(test):
                return self.test(test, bound)[0]
            case t.Break() | t.Continue():
                if not self.breaks:
                    raise KernelError("PP000", "break or continue outside a loop", self.file, self.line)
                if isinstance(statement, t.Break):
                    self.breaks[-1].append(bound)
                return None
        for child in t.children(statement):
            bound = self.expr(child, bound)
        return None if isinstance(statement, t.Return) else bound

    def loop(self, body: t.Block, entered: Bound, orelse: t.Block, exhausted: Bound) -> Bound:
        self.breaks.append([])
        self.block(body, entered)
        return _meet(*self.breaks.pop(), self.block(orelse, exhausted))

    def target(self, target: t.Expr, bound: Bound) -> Bound:
        if isinstance(target, t.Name):
            return self.bind(target.name, bound)
        if not isinstance(target, t.TupleOf):
            return self.expr(target, bound)
        for element in target.elements:
            bound = self.target(element, bound)
        return bound

    def expr(self, node: t.Node, bound: Bound) -> Bound:
        match node:
            case t.Name(name):
                if bound is not None and name not in bound:
                    self.maybe_unbound_reads.append((name, self.line))
            case t.Literal():
                pass
            case t.Binary(_, left, right):
                return self.expr(right, self.expr(left, bound))
            case t.Walrus(name, value):
                return self.bind(name, self.expr(value, bound))
            case t.Logical() | t.Compare():
                return _meet(*self.test(node, bound))
            case t.Conditional(test, then, otherwise):
                true, false = self.test(test, bound)
                return _meet(self.expr(then, true), self.expr(otherwise, false))
            case _:
                for child in t.children(node):
                    bound = self.expr(child, bound)
        return bound

    def test(self, expr: t.Expr, bound: Bound) -> tuple[Bound, Bound]:
        """The names that are surely bound if the expression is true, and those if it is false."""
        exits: list[Bound] = []
        match expr:
            case t.Unary("not", operand):
                true, false = self.test(operand, bound)
                return false, true
            case t.Logical(op, operands):
                for operand in operands:
                    true, false = self.test(operand, bound)
                    bound = true if op == "and" else false
                    exits.append(false if op == "and" else true)
                return (bound, _meet(*exits)) if op == "and" else (_meet(*exits), bound)
            case t.Compare(_, operands):
                for operand in operands:
                    bound = self.expr(operand, bound)
                    exits.append(bound)
                return bound, _meet(*exits[1:])
        bound = self.expr(expr, bound)
        return bound, bound

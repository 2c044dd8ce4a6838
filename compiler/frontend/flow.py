"""Finds reads of locals that may be unbound, and whether a function can fall off its end, on control flow alone."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

# The locals that are certainly bound, one bit each. Everything is bound where control never gets.
Bound = int
_UNREACHED: Bound = -1


def is_forever(loop: ast.While) -> bool:
    return isinstance(loop.test, ast.Constant) and loop.test.value is True


@dataclass
class _Flow:
    bits: dict[str, int]
    unbound: list[ast.Name] = field(default_factory=list)
    at_break: Bound = _UNREACHED

    def block(self, statements: Sequence[ast.stmt], bound: Bound) -> Bound:
        for statement in statements:
            bound = self.statement(statement, bound)
        return bound

    def statement(self, node: ast.stmt, bound: Bound) -> Bound:
        match node:
            case ast.Assign(targets=targets, value=value):
                return self.each([value, *targets], bound)
            case ast.AnnAssign(target=target, value=value):
                return self.each([value, target], bound) if value else bound
            case ast.AugAssign(target=target, value=value):
                if isinstance(target, ast.Name):
                    self.read(target, bound)
                return self.each([target, value], bound)
            case ast.Expr(value=value):
                return self.expression(value, bound)
            case ast.Assert(test=test):
                return self.test(test, bound)[0]
            case ast.If(test=test, body=body, orelse=orelse):
                if_true, if_false = self.test(test, bound)
                return self.block(body, if_true) & self.block(orelse, if_false)
            case ast.While(test=test):
                if_true, if_false = self.test(test, bound)
                return self.loop(node, if_true, _UNREACHED if is_forever(node) else if_false)
            case ast.For(target=target, iter=iterable):
                bound = self.expression(iterable, bound)
                return self.loop(node, self.expression(target, bound), bound)
            case ast.Return(value=value):
                self.each([value] if value else [], bound)
            case ast.Break():
                self.at_break &= bound
            case ast.Pass():
                return bound
        # Control leaves here; or this statement is refused, and should cause no further errors.
        return _UNREACHED

    def loop(self, node: ast.For | ast.While, entering: Bound, exhausted: Bound) -> Bound:
        outer, self.at_break = self.at_break, _UNREACHED
        self.block(node.body, entering)
        broken, self.at_break = self.at_break, outer
        return self.block(node.orelse, exhausted) & broken

    def each(self, nodes: Iterable[ast.AST], bound: Bound) -> Bound:
        for node in nodes:
            bound = self.expression(node, bound)
        return bound

    def read(self, node: ast.Name, bound: Bound) -> None:
        if node.id in self.bits and not bound >> self.bits[node.id] & 1:
            self.unbound.append(node)

    def expression(self, node: ast.AST, bound: Bound) -> Bound:
        match node:
            case ast.Name(ctx=ast.Store()):
                return bound | 1 << self.bits[node.id]
            case ast.Name():
                self.read(node, bound)
                return bound
            case ast.BinOp():
                return self.expression(node.right, self.expression(node.left, bound))
            case ast.NamedExpr():
                return self.each([node.value, node.target], bound)
            case ast.BoolOp() | ast.IfExp() | ast.Compare():
                if_true, if_false = self.test(node, bound)
                return if_true & if_false
            case ast.Constant() | ast.Lambda() | ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                return bound
        return self.each(ast.iter_child_nodes(node), bound)

    def test(self, node: ast.expr, bound: Bound) -> tuple[Bound, Bound]:
        """What is bound if `node` turns out true, and if false."""
        match node:
            case ast.UnaryOp(op=ast.Not()):
                if_true, if_false = self.test(node.operand, bound)
                return if_false, if_true
            case ast.BoolOp():
                goes_on, cut_short = (0, 1) if isinstance(node.op, ast.And) else (1, 0)
                early = _UNREACHED
                for operand in node.values:
                    outcomes = self.test(operand, bound)
                    bound, early = outcomes[goes_on], early & outcomes[cut_short]
                return (early, bound) if goes_on else (bound, early)
            case ast.IfExp():
                if_true, if_false = self.test(node.test, bound)
                first, second = self.test(node.body, if_true), self.test(node.orelse, if_false)
                return first[0] & second[0], first[1] & second[1]
            case ast.Compare():
                bound = self.each([node.left, node.comparators[0]], bound)
                return self.each(node.comparators[1:], bound), bound
        bound = self.expression(node, bound)
        return bound, bound


def check_flow(
    body: Sequence[ast.stmt], parameters: Sequence[str], others: Iterable[str]
) -> tuple[list[ast.Name], bool]:
    """The reads that may find their local unbound, and whether control can reach the end of `body`."""
    names = dict.fromkeys([*parameters, *others])
    flow = _Flow({name: bit for bit, name in enumerate(names)})
    at_end = flow.block(body, (1 << len(set(parameters))) - 1)
    return flow.unbound, at_end != _UNREACHED

"""Each index and address in a counted loop, as a polynomial in the iteration's number and values from outside the loop.

Arithmetic on `Int64` and on addresses wraps, so it is that of a ring, and rearranging it is exact whatever overflows.
"""

from typing import NamedTuple

from ...ir.builder import Builder
from ...ir.nodes import Op, walk
from ...ir.types import I64, PTR, Const, Operand, Value, const

# The coefficient, never 0, of each product of symbols. A symbol is a place in `Forms.symbols`.
Polynomial = dict[tuple[int, ...], int]

ITERATION = 0  # the symbol for how many iterations the loop has made
_MOST_TERMS = 12
_HIGHEST_DEGREE = 4


def plus(a: Polynomial, b: Polynomial, factor: int = 1) -> Polynomial:
    total = dict(a)
    for term, coefficient in b.items():
        total[term] = (total.get(term, 0) + factor * coefficient - I64.min) % (1 << 64) + I64.min
    return {term: coefficient for term, coefficient in total.items() if coefficient}


def times(a: Polynomial, b: Polynomial) -> Polynomial:
    product: Polynomial = {}
    for left, factor in a.items():
        product = plus(product, {tuple(sorted(left + right)): each for right, each in b.items()}, factor)
    return product


def constant_of(polynomial: Polynomial) -> int | None:
    return polynomial.get((), 0) if polynomial.keys() <= {()} else None


class Line(NamedTuple):
    """`first + step * count`."""

    first: Polynomial
    step: Polynomial


def line_in(polynomial: Polynomial | None, symbol: int = ITERATION) -> Line | None:
    if polynomial is None or any(term.count(symbol) > 1 for term in polynomial):
        return None
    first = {term: each for term, each in polynomial.items() if symbol not in term}
    moving = {term: each for term, each in polynomial.items() if symbol in term}
    return Line(first, {tuple([at for at in term if at != symbol]): each for term, each in moving.items()})


class Forms:
    """`inductions` has the step of each carried address that moves by the same amount in every iteration.

    They are found only if `whole_nest`, which is for a body that runs to its end. Then each inner loop with fixed
    bounds also has a symbol for its own iterations, in `inner`.
    """

    def __init__(self, loop: Op, whole_nest: bool = False) -> None:
        (body,) = loop.regions
        ops = list(walk(body))
        self.symbols: list[Operand] = [Value(I64)]
        self.inside: set[Operand] = {*body.params}
        for op in ops:
            self.inside.update(op.results, *(region.params for region in op.regions))
        self.inductions: dict[Operand, Operand] = {}
        self.inner: dict[int, Op] = {}
        self._forms: dict[Operand, Polynomial] = {}
        self._emitted: dict[frozenset[tuple[tuple[int, ...], int]], Operand] = {}
        self._forms[body.params[0]] = plus(self._outside(loop.args[0]), {(ITERATION,): 1})
        if whole_nest:
            self._find_inductions(loop)
        for op in ops:
            if op.name in ("add", "sub", "mul", "shl", "offset") and op.results[0].type in (I64, PTR):
                self._combine(op)
            elif op.name == "for" and whole_nest and self.inside.isdisjoint(op.args[:2]):
                symbol = self._symbol(Value(I64))
                self.inner[symbol] = op
                self._forms[op.regions[0].params[0]] = plus(self._outside(op.args[0]), {(symbol,): 1})

    def of(self, operand: Operand) -> Polynomial | None:
        return self._forms.get(operand) if operand in self.inside else self._outside(operand)

    def line(self, operand: Operand) -> Line | None:
        return line_in(self.of(operand))

    def root(self, address: Polynomial) -> tuple[int, ...]:
        """The term of the address that this one is an offset from."""
        return next(term for term in address if term and self.symbols[term[0]].type is PTR)

    def emit(self, builder: Builder, polynomial: Polynomial) -> Operand:
        """Emit the value of a loop-invariant polynomial. All calls must emit into one region, before the loop."""
        key = frozenset(polynomial.items())
        if key not in self._emitted:
            self._emitted[key] = self._sum(builder, polynomial)
        return self._emitted[key]

    def _sum(self, builder: Builder, polynomial: Polynomial) -> Operand:
        root = total = None
        for term, coefficient in polynomial.items():
            factors = [self.symbols[symbol] for symbol in term]
            if factors and factors[0].type is PTR:
                root = factors[0]
                continue
            product, *others = [*factors, *[const(I64, coefficient)] * (coefficient != 1 or not factors)]
            for factor in others:
                product = builder.binary("mul", product, factor)
            total = builder.binary("add", total, product) if total else product
        return builder.offset(root, total) if root and total else root or total or const(I64, 0)

    def _symbol(self, operand: Operand) -> int:
        self.symbols.append(operand)
        return len(self.symbols) - 1

    def _outside(self, operand: Operand) -> Polynomial:
        if type(operand) is Const:
            return {(): int(operand.value)} if operand.bits else {}
        if operand not in self._forms:
            self._forms[operand] = {(self._symbol(operand),): 1}
        return self._forms[operand]

    def _find_inductions(self, loop: Op) -> None:
        (body,) = loop.regions
        moves: dict[Operand, tuple[Operand, ...]] = {op.results[0]: op.args for op in body.ops if op.name == "offset"}
        for param, init, following in zip(body.params[1:], loop.args[2:], body.ops[-1].args, strict=True):
            source, step = moves.get(following, (None, param))
            if source is param and step not in self.inside:
                self.inductions[param] = step
                self._forms[param] = plus(self._outside(init), times(self._outside(step), {(ITERATION,): 1}))

    def _combine(self, op: Op) -> None:
        a, b = map(self.of, op.args)
        if op.name == "shl":
            b = {(): 1 << op.args[1].bits % 64} if type(op.args[1]) is Const else None
        if a is None or b is None:
            return
        form = times(a, b) if op.name in ("mul", "shl") else plus(a, b, -1 if op.name == "sub" else 1)
        if len(form) <= _MOST_TERMS and all(len(term) <= _HIGHEST_DEGREE for term in form):
            self._forms[op.results[0]] = form

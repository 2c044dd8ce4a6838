"""The checker refuses each kind of wrong allocation, by hand and from every mutant of the allocator."""

from functools import cache

import pytest
from samebits.compiler import driver
from samebits.compiler.backends.direct.checker import check_allocation
from samebits.compiler.backends.direct.mir import (
    ENTRY,
    GENERAL,
    VECTOR,
    AllocatedBlock,
    Allocation,
    Block,
    Move,
    Op,
    Placed,
    Procedure,
    Registers,
    Role,
    Stack,
    Virtual,
)
from samebits.compiler.errors import InvalidIR
from samebits.compiler.options import Options
from samebits.harness.mutation.edits import written_mutants

# 2 and 3, and 11, are callee-saved.
REGISTERS = Registers(((0, 1, 2, 3), (10, 11)), (4, 12), frozenset({2, 3, 11}), ((0, 1), (10,)), ((0,), (10,)))
A, B, C, D, WIDE = (*(Virtual(GENERAL) for _ in range(4)), Virtual(VECTOR, 16))
START = Placed(Op(ENTRY, (), (A, B), (), (), (0, 1)), (0, 1), ())
CALL = Placed(Op("call", (), (), (), (), (), frozenset({0, 1, 10})), (), ())
SPILL, OUTGOING = (lambda offset: Stack("spill", offset)), Stack("outgoing", 0)


def define(value, at):
    return Placed(Op("define", (), (value,), (), ()), (at,), ())


def use(value, at, role=Role.REGISTER):
    return Placed(Op("use", (), (), (value,), (role,)), (), (at,))


def tied(result, at, value, source):
    return Placed(Op("add", (), (result,), (value,), (Role.TIED,)), (at,), (source,))


def block(*steps, params=()):
    return AllocatedBlock(Block(params, [step.op for step in steps if isinstance(step, Placed)]), (), steps)


def link(source, *targets, args=()):
    source.block.successors, source.block.args = tuple(each.block for each in targets), args


def check(*blocks):
    procedure = Procedure("f", [each.block for each in blocks], 0, 8, True)
    check_allocation(Allocation(procedure, blocks, 32, (2, 11)), REGISTERS)


@pytest.mark.parametrize(
    "steps",
    [
        [use(A, 0), use(B, 1)],
        [Move(4, 0, 8), Move(0, 1, 8), Move(1, 4, 8), use(A, 1), use(B, 0)],
        [Move(2, 0, 8), Move(SPILL(24), 1, 8), CALL, use(A, 2), use(B, SPILL(24), Role.ANY)],
        [Move(2, 0, 8), tied(C, 2, A, 2), use(A, 0), use(C, 2)],
        [
            define(WIDE, 10),
            Move(SPILL(8), 10, 16),
            Move(SPILL(0), 0, 8),
            Move(SPILL(24), 0, 8),
            use(WIDE, SPILL(8), Role.ANY),
        ],
    ],
)
def test_right_code_passes(steps):
    check(block(START, *steps))


@pytest.mark.parametrize(
    ("steps", "complaint"),
    [
        ([use(A, 1)], "reads register 1, which may not hold"),
        ([define(C, 0), use(A, 0)], "may not hold"),
        ([Move(0, 1, 8), Move(1, 0, 8), use(A, 1)], "may not hold"),
        ([CALL, use(A, 0)], "may not hold"),
        ([Move(OUTGOING, 0, 8), CALL, use(A, OUTGOING, Role.ANY)], "may not hold"),
        ([define(WIDE, 11), CALL, use(WIDE, 11)], "may not hold"),
        ([define(WIDE, 10), Move(11, 10, 8), use(WIDE, 11)], "may not hold"),
        ([define(WIDE, 10), Move(SPILL(0), 10, 16), Move(SPILL(8), 0, 8), use(WIDE, SPILL(0), Role.ANY)], "spill\\+0"),
        ([define(WIDE, 10), Move(SPILL(8), 0, 8), Move(SPILL(0), 10, 16), use(A, SPILL(8), Role.ANY)], "spill\\+8"),
        ([Move(4, 0, 8), use(B, 1), Move(0, 4, 8), use(A, 0)], "may not hold"),
        ([tied(C, 0, A, 0), use(A, 0)], "may not hold"),
        ([tied(C, 2, A, 0)], "cannot read an operand from register 0"),
        ([use(A, 0, 1)], "cannot read"),
        ([Move(SPILL(0), 0, 8), use(A, SPILL(0))], "cannot read"),
        ([Move(10, 0, 8), use(A, 10)], "cannot read"),
        ([define(C, 10)], "cannot put its result"),
        ([define(C, 4)], "cannot put its result"),
        ([define(C, 3)], "was not saved"),
        ([Move(3, 0, 8)], "was not saved"),
        ([Move(SPILL(32), 0, 8)], "outside that area"),
        ([Move(Stack("local", 0), 0, 8)], "outside that area"),
        ([Move(SPILL(0), 0, 8), Move(SPILL(8), SPILL(0), 8)], "no instruction can do"),
        ([Placed(Op("two", (), (C, D), (), ()), (2, 2), ())], "its own for each result"),
    ],
)
def test_wrong_code_is_refused(steps, complaint):
    with pytest.raises(InvalidIR, match=f"after allocation: in block 0 of f, .*{complaint}"):
        check(block(START, *steps))


def test_an_instruction_or_a_block_may_not_be_lost():
    whole, end = block(START, use(A, 0)), block()
    with pytest.raises(InvalidIR, match="instructions are not those"):
        check(whole._replace(steps=whole.steps[:1]))
    with pytest.raises(InvalidIR, match="blocks are not those"):
        check_allocation(Allocation(Procedure("f", [whole.block, end.block], 0, 0, False), [whole], 0, ()), REGISTERS)


def test_a_value_must_be_there_on_every_path():
    def diamond(*in_the_second_arm):
        top, left, right, join = block(START), block(Move(2, 0, 8)), block(*in_the_second_arm), block(use(A, 2))
        link(top, left, right), link(left, join), link(right, join)
        check(top, left, right, join)

    diamond(Move(2, 0, 8))
    with pytest.raises(InvalidIR, match="in block 3"):
        diamond()


def test_a_loop_must_carry_its_parameters_and_keep_what_it_uses_from_outside():
    def loop(*in_the_body, args):
        """C is in register 2, and D in 1."""
        top, header = block(START, Move(2, 0, 8)), block(use(A, 0), use(C, 2), use(D, 1), params=(C, D))
        body, end = block(*in_the_body), block()
        link(top, header, args=(A, B)), link(header, body, end), link(body, header, args=args)
        check(top, header, body, end)

    loop(args=(C, D))
    loop(Move(4, 1, 8), Move(1, 2, 8), Move(2, 4, 8), args=(D, C))
    # The swap is not made; a parameter keeps the last iteration's value; and A is lost only on the way round.
    new = Virtual(GENERAL)
    not_passed = Move(SPILL(0), 0, 8), define(new, 0), Move(0, SPILL(0), 8)
    for steps, args in [((), (D, C)), (not_passed, (new, D)), ((Move(0, 1, 8),), (C, D))]:
        with pytest.raises(InvalidIR, match="in block 1"):
            loop(*steps, args=args)


NAMES = [f"v{number}" for number in range(34)]
CROWDED = f"""
import math
from postyp import *

def crowded(a: Array[Int64], n: Int64, x: Float64) -> Float64:
    {"; ".join(f"{name} = a[{number}]" for number, name in enumerate(NAMES))}
    for i in range(n):
        x += math.sin(x) * x
        {", ".join(NAMES)} = {", ".join([*NAMES[1:], NAMES[0]])}
        a[i] = (v1 - v2) * (v3 - v30) + (v31 ^ v32) + a[v33]
    return x + {" + ".join(NAMES)}

def swapped(a: Array[Int64], n: Int64) -> Int64:
    {"; ".join(f"{name} = a[{number}]" for number, name in enumerate(NAMES))}
    while a[v0] != n:
        {", ".join(NAMES)} = {", ".join(reversed(NAMES))}
    {"; ".join(f"a[{a}] = {b}" for a, b in zip(NAMES, reversed(NAMES), strict=True))}
    return {" + ".join(NAMES)}

def nested(a: Array[Int64], n: Int64, k: Int64) -> Int64:
    total = 0
    for i in range(n):
        while a[0] < k:
            a[0] += 1
        {"; ".join(f"{name} = a[{number}]" for number, name in enumerate(NAMES))}
        a[1] = total
        if v0 > 0:
            total += {" + ".join(f"({a} - {b}) * {a}" for a, b in zip(NAMES, reversed(NAMES), strict=True))}
    return total
"""


@cache
def lowered(architecture):
    options = Options("direct", architecture=architecture, check_allocation=True)
    return driver.lower(driver.analyze_text(CROWDED), options), options


@pytest.mark.parametrize("architecture", ["amd64", "arm64"])
def test_the_allocator_passes(architecture):
    assert driver.emit(*lowered(architecture))


# With an interval that ends too soon, the allocator itself finds a value missing, and so has no result to check.
MUTANTS = [each for each in written_mutants() if each.stage == "direct allocation" and "interval-ends" not in each.name]


@pytest.mark.parametrize("mutant", MUTANTS, ids=lambda each: each.name)
def test_each_mutant_of_the_allocator_is_refused(mutant):
    module, options = lowered("amd64")
    mutant.apply()
    try:
        with pytest.raises(InvalidIR, match="after allocation"):
            driver.emit(module, options)
    finally:
        mutant.revert()

"""The forms that strain a code generator are valid, and reach what they are for."""

from functools import cache

import pytest
from samebits.compiler import driver
from samebits.compiler.backends.direct.assembly import Instruction
from samebits.compiler.backends.direct.backend import machine_for
from samebits.compiler.backends.direct.codegen import generate
from samebits.compiler.options import Options
from samebits.generators.choices import RandomChoices
from samebits.generators.programs import straining
from samebits.generators.programs.kernels import write_kernel
from samebits.oracles.printer import print_program

FORMS = (straining.crowded_loop, straining.edge_immediates, straining.far_elements, straining.long_branch)
OPTIONS = Options("direct", architecture="amd64", check_allocation=True)


@cache
def kernels(form):
    return [write_kernel(RandomChoices(seed), largest=2, opening=form) for seed in range(14)]


def compiled(form):
    """The instructions and the allocations of all the form's kernels."""
    instructions, allocations = [], []
    for kernel in kernels(form):
        module = driver.lower(driver.analyze_text(print_program(kernel.program)), OPTIONS)
        items, _ = generate(module, machine_for(OPTIONS), OPTIONS, lambda _, each: allocations.append(each))
        instructions += [item for item in items if isinstance(item, Instruction)]
    return instructions, allocations


@pytest.mark.parametrize("form", FORMS)
def test_every_input_is_judged(form, verdicts_of):
    for kernel in kernels(form)[:6]:
        assert all(verdict.judged for verdict in verdicts_of(kernel.case(0)))


def test_loops_run_out_of_registers_and_make_calls():
    _, allocations = compiled(straining.crowded_loop)
    in_loops = [block for each in allocations for block in each.blocks if block.block.depth]
    assert any(not isinstance(place, int) for block in in_loops for place in block.params)
    assert any(op.row.startswith("call") for block in in_loops for op in block.block.ops)


def test_constants_lie_on_both_sides_of_the_edges_of_fields():
    numbers = {
        each
        for seed in range(300)
        for each in write_kernel(RandomChoices(seed), largest=2, opening=straining.edge_immediates).numbers
    }
    assert numbers >= {2**width + step for width in (7, 12, 31, 32) for step in (-1, 0)} | {-(2**7), -(2**31)}

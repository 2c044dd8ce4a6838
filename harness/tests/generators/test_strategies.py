from random import Random

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, find, given, settings
from samebits.generators import case_features, strategies
from samebits.generators.features.measures import count_operations
from samebits.oracles import tree as t
from samebits.oracles.dtypes import FLOAT32
from samebits.oracles.printer import print_program

QUIET = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))


def smallest(strategy, condition):
    return find(
        strategy,
        condition,
        settings=settings(QUIET, max_examples=1000, phases=[Phase.generate, Phase.shrink]),
        random=Random(0),
    )


@settings(QUIET, max_examples=30)
@given(case=strategies.cases(avoid=["type:Float*", ("flow:if", "flow:while")]))
def test_cases_are_judged_and_steered(verdicts_of, case):
    found = case_features(case)
    assert not {"type:Float64", "type:Float32"} & found and not {"flow:if", "flow:while"} <= found
    assert all(verdict.judged for verdict in verdicts_of(case))


def test_a_large_kernel_shrinks_to_the_operation_that_matters():
    large = []

    def fails(program):
        # Nothing fails until a large kernel has, so that the shrinker has work to do.
        if count_operations(program) >= 25:
            large.append(program)
        return bool(large) and any(isinstance(node, t.Binary) for node in t.walk(program))

    program = smallest(strategies.kernels(), fails)
    assert t.count_statements(program) <= 2 and count_operations(program) <= 3, print_program(program)


@settings(QUIET, max_examples=60)
@given(strategies.strided_arrays("float32", (2, 3)))
def test_an_array_has_the_type_and_shape_asked_for(array):
    assert (array.dtype, array.shape, array.flags.writeable) == (np.float32, (2, 3), True)


@pytest.mark.parametrize(
    "condition",
    [
        lambda a: a.size and min(a.strides) < 0,
        lambda a: a.size and 0 in a.strides,
        lambda a: not a.flags.aligned,
        lambda a: a.flags.f_contiguous and not a.flags.c_contiguous,
    ],
)
def test_arrays_come_in_odd_layouts_and_shrink(condition):
    array = smallest(strategies.strided_arrays(FLOAT32), condition)
    assert array.size <= 4 and not array.any()


def test_a_wrong_name_is_explained():
    with pytest.raises(ValueError, match=r"unknown dtype 'real'.*float64"):
        smallest(strategies.strided_arrays("real"), bool)

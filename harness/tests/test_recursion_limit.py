import sys

import pytest
from samebits.compiler import limits
from samebits.oracles import nesting


@pytest.mark.parametrize("deep_recursion", [limits.deep_recursion, nesting.deep_recursion])
def test_the_limit_stays_raised_until_the_last_thread_leaves(deep_recursion):
    before = sys.getrecursionlimit()
    first, second = deep_recursion(), deep_recursion()
    first.__enter__()
    raised = sys.getrecursionlimit()
    second.__enter__()
    first.__exit__(None, None, None)
    while_second_is_inside = sys.getrecursionlimit()
    second.__exit__(None, None, None)
    assert before < raised == while_second_is_inside
    assert sys.getrecursionlimit() == before

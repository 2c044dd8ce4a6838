import textwrap

import numpy as np
import pytest
from samebits.oracles.case import contiguous_input
from samebits.oracles.checker import check
from samebits.oracles.cpython import LibmMath, Oracle
from samebits.oracles.dtypes import BY_NUMPY_NAME
from samebits.oracles.reader import read_text

IMPORTS = "import math\nfrom postpyc import guvectorize, vectorize\nfrom postpyc.math import *\nfrom postyp import *\n"


@pytest.fixture(scope="session")
def libm():
    return LibmMath()


@pytest.fixture(scope="session")
def program_of():
    return lambda source: read_text(IMPORTS + textwrap.dedent(source)).program


@pytest.fixture(scope="session")
def oracle_of(program_of, libm):
    """The oracle for the function `f` of some source."""
    return lambda source, **options: Oracle(program_of(source), "f", libm, **options)


@pytest.fixture(scope="session")
def evaluate(program_of, libm):
    """The value of an expression over `a`, `b` and `c`, elementwise, in the type that the checker gives it."""

    def run(expression, *operands, math=libm, **options):
        arrays = np.broadcast_arrays(*operands)
        params = ", ".join(f"{name}: {BY_NUMPY_NAME[x.dtype.name]}" for name, x in zip("abc", arrays, strict=False))
        draft = program_of(f"def f({params}) -> None:\n    {expression}")
        dtype = check(draft).type_of("f", draft.functions[0].body[0].value)
        program = program_of(f"@vectorize\ndef f({params}) -> {dtype}:\n    return {expression}")
        verdict = Oracle(program, "f", math, **options).run(contiguous_input(arrays, [(dtype, arrays[0].shape)]))
        assert verdict.judged, verdict.reason
        return verdict.results[0].array()

    return run

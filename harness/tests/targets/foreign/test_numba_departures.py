"""The models of Numba's departures, against Numba itself."""

import numpy as np
import pytest
from samebits.harness.targets.foreign.numba_departures import DEPARTURES
from samebits.oracles.ordinary.intercepting import Interceptor, parsed

numba = pytest.importorskip("numba")


def outcome(function, arguments):
    try:
        with np.errstate(all="ignore"):
            return float(function(*arguments))
    except ZeroDivisionError:
        return "raises"


@pytest.mark.parametrize(
    ("operator", "function", "arguments"),
    [
        ("x % y", "np.remainder(x, y)", (np.float32(-1.5338563), np.int64(4))),
        ("x + y", "np.add(x, y)", (np.int8(100), np.int8(100))),
        ("x ** y", "np.power(x, y)", (np.float64(0), -1)),
    ],
)
def test_an_operator_on_scalars_follows_other_rules_than_its_ufunc(operator, function, arguments):
    outcomes = set()
    for expression in (operator, function):
        text, namespace = f"import numpy as np\ndef kernel(x, y):\n    return {expression}", {}
        exec(text, namespace)
        modelled = Interceptor([each.model for each in DEPARTURES if each.model]).load(parsed(text))
        outcomes.add(got := outcome(numba.njit(namespace["kernel"]), arguments))
        assert outcome(modelled, arguments) == got
    assert len(outcomes) == 2

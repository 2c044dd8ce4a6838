"""Calls of undecorated functions: the quick way must take, refuse and convert just as `bind_arguments` does."""

import inspect
import pickle
from unittest import mock

import numpy as np
import pytest
from samebits.compiler import load
from samebits.compiler.arguments import bind_arguments
from samebits.compiler.backends import get_backend
from samebits.compiler.backends.native import functions
from samebits.compiler.ir.dtypes import DTYPES

pytestmark = pytest.mark.filterwarnings("error")

SOURCE = """
from postyp import *

def digits(packed: Int64, pack: Int64 = 2, *, box: Int64, function: Int64 = 4) -> Int64:
    "Its parameters have names that the caller's own code has too."
    return packed * 1000 + pack * 100 + box * 10 + function

def put(to: Array[Float64, Shape[None, 2]], source: Array[Float64]) -> None:
    to[-1, -1] = source[-1] + len(to)
"""
INTEGERS = [sign * 2**bits + step for bits in (0, 7, 8, 15, 16, 31, 32, 63, 64) for sign in (1, -1) for step in (-1, 0)]
# Through a double, the first would be a tie between two singles.
INTEGERS += [2**60 + 2**36 + 1, 2**53 - 1, 65520, 10**400]
FLOATS = [
    0.0,
    -0.0,
    0.1,
    5e-324,
    1e-45,
    6e-8,
    65519.9,
    65520.0,
    3.5e38,
    1e308,
    np.inf,
    -np.inf,
    np.nan,
    1 + 2**-11 + 2**-40,
]
with np.errstate(all="ignore"):
    SCALARS = [
        np.array(each).astype(code)[()] for each in (-1, 0.1, 300, 2**60 + 2**36 + 1) for code in "?bBhiqQefdgFD"
    ]
VALUES = [*INTEGERS, *FLOATS, *SCALARS, True, 1 - 0.1j, complex(1e308, -0.0), np.array(2.5), np.ones(1), None, "1"]


@pytest.fixture(scope="module", params=["c", "qbe", "direct"])
def kernels(request, tmp_path_factory):
    dtypes = [each for each in DTYPES if each not in get_backend(request.param).lacks]
    path = tmp_path_factory.mktemp("calls") / "kernels.py"
    path.write_text(SOURCE + "".join(f"def same_{each}(x: {each}) -> {each}:\n    return x\n" for each in dtypes))
    return load(path, request.param, use_cache=False, verify=True)


def outcome(function, *args):
    try:
        result = function(*args)
    except (TypeError, OverflowError) as error:
        return repr(error)
    return type(result), result.tobytes()


def test_a_scalar_is_converted_or_refused_as_in_any_call(kernels):
    for name in (each for each in kernels if each.startswith("same_")):
        for value in VALUES:
            expected = outcome(lambda *args, name=name: bind_arguments(kernels.exports[name], args, {})[0][()], value)
            with np.errstate(all="raise"):
                assert outcome(kernels[name], value) == expected, (name, value)


def test_the_usual_calls_go_the_quick_way(kernels):
    with mock.patch.object(functions, "bind_arguments", side_effect=bind_arguments) as slowly:
        assert kernels.digits(1, box=np.int32(3)) == 1234
        assert kernels.same_Float32(3) == kernels.same_Float64(3) == kernels.same_Float32(np.float32(3)) == 3.0
        assert kernels.put(np.zeros((3, 2)), pickle.loads(pickle.dumps(np.ones(3)))[::2]) is None
        assert not slowly.called
        assert kernels.same_Float64(np.array(3.0)) == 3.0
        assert slowly.called


def test_parameters_keep_their_names_and_defaults(kernels):
    assert str(inspect.signature(kernels.digits)) == "(packed, pack=2, *, box, function=4)"
    assert kernels.digits(function=8, box=7, pack=6, packed=np.array(5)) == 5678
    for args, kwargs in [((1,), {}), ((1, 2, 3), {}), ((1,), {"box": 1, "packed": 1}), ((1,), {"box": 1, "x": 1})]:
        with pytest.raises(TypeError, match=r"^digits\(\) "):
            kernels.digits(*args, **kwargs)


def test_an_array_is_used_in_place_whatever_its_layout_or_class(kernels):
    whole, source = np.zeros((4, 6)), np.arange(5.0)
    kernels.put(whole[::-1, 1:4:2], source[::-2])
    kernels.put(whole.T[:, :2].view(np.recarray), np.broadcast_to(7.0, 3))
    assert {(*at, whole[at]) for at in zip(*whole.nonzero(), strict=True)} == {(0, 3, 4.0), (1, 5, 13.0)}
    for error, to in [
        (ValueError, np.zeros((2, 3))),
        (ValueError, np.zeros(2)),
        (ValueError, np.broadcast_to(0.0, (2, 2))),
        (TypeError, np.zeros((2, 2), ">f8")),
        (TypeError, [[0.0, 0.0]]),
    ]:
        with pytest.raises(error, match="argument 'to' of put"):
            kernels.put(to, source)

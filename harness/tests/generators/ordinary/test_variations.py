import numpy as np
import pytest
from samebits.generators.ordinary.variations import Promises, variations
from samebits.oracles.ordinary.calls import Call, Unrecordable


def varied(*arguments, promises=Promises(), folder=None):  # noqa: B008
    calls = variations([Call.of(arguments, folder)], 64, np.random.default_rng(0), promises)
    assert len(set(map(repr, calls))) == len(calls)
    return [call.values() for call in calls]


def test_a_call_keeps_layouts_aliasing_and_identity():
    base = np.arange(24.0).reshape(4, 6)
    a, b, again, other = Call.of([row := base[1, ::-2], base.T, row, base.copy()]).values()
    assert (a.strides, b.strides) == ((-16,), (8, 48))
    assert a is again and np.shares_memory(a, b) and not np.shares_memory(a, other) and not np.shares_memory(a, base)
    assert a.tolist() == [11, 9, 7]


def test_arguments_past_the_limits_are_refused_before_they_are_copied():
    huge = np.lib.stride_tricks.as_strided(np.zeros(1), (1 << 30,), (8,))
    with pytest.raises(Unrecordable, match="the limit is 4,294,967,296"):
        Call.of([huge])
    endless = []
    endless.append(endless)
    with pytest.raises(Unrecordable, match="nested"):
        Call.of([endless])


def test_every_kind_of_variation_is_made_and_types_are_kept():
    calls = varied(np.ones((3, 4), "f4"), np.ones((3, 4), "f4"), 4, 0.5)
    assert {(a.dtype.name, a.ndim, type(n), type(x)) for a, _, n, x in calls} == {("float32", 2, int, float)}
    assert any(np.isfortran(a) for a, *_ in calls) and any(a.strides[0] < 0 for a, *_ in calls)
    assert any(a is b for a, b, *_ in calls) and any(a is not b and np.shares_memory(a, b) for a, b, *_ in calls)
    assert any(a.shape == (3, 17) and n == 17 for a, _, n, _ in calls) and any(not a.size for a, *_ in calls)
    assert any(np.isnan(a).any() for a, *_ in calls) and any(np.isinf(x) for *_, x in calls)


def test_what_the_options_promise_is_kept():
    calls = varied(np.ones(5), np.ones(5), np.arange(5), 0.5, promises=Promises(finite=True, distinct=True))
    assert len(calls) > 30
    for a, b, _, x in calls:
        assert np.isfinite([*a, *b, x]).all() and not np.shares_memory(a, b)
    assert all(len(set(indices)) == 5 for _, _, indices, _ in calls if len(indices) == 5)


def test_a_large_call_is_varied_on_a_corner(tmp_path):
    calls = varied(np.ones((500, 501)), 500, folder=tmp_path)
    assert max(a.size for a, _ in calls) < 5000
    a, n = calls[0]
    assert a.shape == (n, n + 1)

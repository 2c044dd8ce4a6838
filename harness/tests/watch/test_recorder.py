"""The recorder, in this process. Most functions are called on types that Numba has compiled already, which is quick."""

import collections
import pickle
import threading
import traceback

import numpy as np
import pytest
from samebits.harness.testing import watching
from samebits.harness.tests.judge.ordinary.editing import Editing
from samebits.harness.watch import recorder, recording
from samebits.harness.watch.running import new_recording, watching_this_process
from samebits.harness.watch.tasks import tasks_of
from samebits.oracles.ordinary.calls import built
from samebits.oracles.ordinary.standalone import Place, standalone
from samebits.oracles.ordinary.subjects import function_of

numba = pytest.importorskip("numba")


@numba.njit("void(f8[:], f8[:])")
def bump(a, b):
    a[0] += 1


@pytest.fixture
def watched():
    with new_recording() as made, watching_this_process(made):
        yield made


def tasks(watched):
    return {name.rpartition(".")[2]: task for (_, name), task in tasks_of(watched).items()}


def calls(watched, name):
    return [built(call.values()) for call in tasks(watched)[name].calls]


def test_arguments_are_copied_before_the_call_with_their_layout_and_aliasing(watched):
    a = np.arange(6.0)
    bump(b=a[::-2], a=a)
    ((first, second),) = calls(watched, "bump")
    assert (a[0], first.tolist(), second.strides) == (1, [0, 1, 2, 3, 4, 5], (-16,))
    assert np.shares_memory(first, second)
    assert watched.folder.stat().st_mode & 0o077 == 0


def test_the_sample_is_bounded_and_prefers_what_is_new(watched):
    for number in range(500):
        bump(np.full(1 + number % 40, float(number)), np.zeros(1))
    a = np.zeros(3)
    bump(a, a)
    found = calls(watched, "bump")
    assert len(found) == recording.MOST_CALLS
    assert found[1][0] is found[1][1]
    assert len({len(a) for a, _ in found[2:]}) == recording.MOST_CALLS - 2


def test_after_large_calls_only_smaller_ones_are_kept(watched):
    for length in (2**21 + 1, 2**21 + 2, 3):
        bump(np.zeros(length), np.zeros(1))
    assert [len(a) for a, _ in calls(watched, "bump")] == [3, 2**21 + 1]


def test_a_full_sample_is_left_alone_until_numba_compiles_again(watched, monkeypatch):
    monkeypatch.setattr(recorder, "MOST_LOOKS", 2)
    same = numba.njit(lambda x, y=1: x)
    for value in (1, 2, 3, -4, 0.5):
        same(value)
    assert sorted(calls(watched, "<lambda>")) == [(0.5,), (1,), (2,)]
    assert type(same.__call__).__name__ == "method-wrapper"


def test_each_call_goes_with_the_constants_that_numba_froze(watched):
    scale, table = 2, np.array([10])

    @numba.njit("i8(i8)")
    def early(x):
        return x * scale + table[0]

    scale = table[0] = 3

    @numba.njit
    def late(x):
        return early(1) + scale

    results = [late(1)]
    scale = 4
    results += [late(1.5), late(2)]
    assert results == [15, 16, 15]
    first, second = tasks(watched).values()
    assert [call.arguments for call in first.calls] == [(1,), (2,)]
    assert [call.arguments for call in second.calls] == [(1.5,)]
    assert function_of(first.subject)(1) == 15
    assert function_of(second.subject).py_func(1.5) == 16
    # Its text, written out again as triage does, still knows the user's lines.
    line = late.py_func.__code__.co_firstlineno + 2
    assert Place(__file__, line) in standalone(function_of(first.subject)).places.values()


def test_ufuncs_stay_what_they_are_and_axes_become_views(watched):
    @numba.guvectorize(["(f8[:], f8[:])"], "(n)->()", target="parallel")
    def last(a, out):
        out[0] = a[-1]

    @numba.vectorize(["f8(f8)"])
    def half(x):
        return x / 2

    a = np.arange(6.0).reshape(2, 3)
    assert type(last) is np.ufunc
    assert last(a, axis=0).tolist() == [3, 4, 5]
    with pytest.raises(TypeError, match="not supported for the input types"):
        last(np.array(["x"]))
    half(a, out=a)
    half(a[0], dtype=float)
    assert calls(watched, "last")[0][0].tolist() == [[0, 3], [1, 4], [2, 5]]
    assert "target='parallel'" in tasks(watched)["last"].subject.source.text
    ((given, out),) = calls(watched, "half")
    assert given is out
    assert [reason for _, reason in watched.missed()] == ["a ufunc's `dtype=` is not recorded"]


def test_arguments_that_no_other_process_could_import(watched):
    point = collections.namedtuple("Point", "x y")
    inner = numba.njit(lambda x: x + 1)

    @numba.njit
    def outer(f, p):
        return f(p.y)

    assert outer(inner, point(1, 2)) == 3
    assert list(tasks(watched)) == ["outer"]
    ((f, p),) = calls(watched, "outer")
    assert (f.py_func(1), p.y) == (2, 2)


def test_what_is_past_a_limit_is_counted_and_the_call_is_still_made(watched, monkeypatch):
    monkeypatch.setattr(recorder, "FUNCTION_BYTES", 1000)
    monkeypatch.setattr(recording, "ALL_BYTES", 0)
    large, small = np.zeros(200), np.zeros(2)
    bump(large, small)
    bump(small, small)
    assert large[0] == small[0] == 1
    assert [reason for _, reason in watched.missed()] == [
        "the arrays span 1,616 bytes, and the limit is 1,000",
        "the recording has reached its limit of 0 bytes",
    ]
    assert tasks(watched)["bump"].problem.startswith("no call could be recorded: the arrays span")


def test_errors_pickles_and_threads_are_as_without_it(watched):
    with pytest.raises(TypeError, match="No matching definition") as raised:
        bump(1, 2)
    assert not [frame for frame in traceback.extract_tb(raised.tb) if "interception" in frame.filename]
    assert pickle.loads(pickle.dumps(bump)) is bump
    threads = [threading.Thread(target=bump, args=(np.zeros(n), np.zeros(1))) for n in range(1, 7)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(calls(watched, "bump")) == 7


def test_nothing_is_left_afterwards():
    with new_recording() as made:
        with watching_this_process(made):
            pass
        bump(np.zeros(1), np.zeros(1))
        assert not made.functions()
    assert not made.folder.exists()


@numba.njit("i8(i8)")
def plus_two(x):
    return x + 2


def test_a_block_of_a_test_is_watched_and_checked():
    faulty = Editing(old="x + 2", new="x + 3")
    with pytest.raises(AssertionError) as raised, watching([faulty], only_given=True):
        assert plus_two(5) == 7
        bump(np.zeros(1), np.zeros(1))
    assert "plus_two on editing: wrong-value: result: expected 7, got 8" in str(raised.value)
    assert "bump" not in str(raised.value)
    with pytest.raises(AssertionError, match="no function of Numba's was called"), watching():
        pass

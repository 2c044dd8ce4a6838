import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samebits.oracles.ordinary.calls import Built, Call, Pickled
from samebits.oracles.ordinary.literals import Unwritable, inputs_source

DTYPES = ["?", "i1", "u2", ">i4", "i8", "u8", "f2", "f4", "f8", ">f8", "c8", "c16", "M8[s]", "S3", "i2,f4"]


def rebuilt(*arguments, names=()):
    namespace = {"np": np}
    exec(inputs_source(Call.of(arguments), names), namespace)
    return namespace["inputs"]()


@st.composite
def views_of_one_buffer(draw):
    noise = np.random.default_rng(draw(st.integers(0, 99)))
    memory = draw(st.sampled_from([noise.integers(0, 256, 4096, np.uint8), np.full(4096, 0xFF, np.uint8)]))
    views = []
    for _ in range(draw(st.integers(1, 3))):
        dtype = np.dtype(draw(st.sampled_from(DTYPES)))
        shape = draw(st.lists(st.integers(0, 4), max_size=3))
        steps = st.tuples(*[st.integers(-5, 5).map(lambda step, size=dtype.itemsize: step * size) for _ in shape])
        offset = 2048 + draw(st.sampled_from([0, 0, 1, 8, 16, 512]))
        view = np.ndarray(shape, dtype, memory, offset, draw(st.none() | steps), draw(st.sampled_from("CF")))
        view.flags.writeable = draw(st.booleans())
        views.append(view)
    return views


@settings(max_examples=150, derandomize=True, deadline=None)
@given(views_of_one_buffer())
def test_arrays_come_back_with_their_bits_layouts_and_aliasing(views):
    again = rebuilt(*views)
    assert Call.of(again).arguments == Call.of(views).arguments
    assert [array.tobytes() for array in again] == [array.tobytes() for array in views]


def test_scalars_and_containers_keep_their_types():
    plain = (None, True, -(2**70), -0.0, math.inf, complex(-0.0, math.inf), np.float32(0.1), np.uint8(3), np.True_)
    nested = ([1, (2.5,)], {"a": {1, 2}}, slice(1, None), range(3), np.dtype("f4"), np.datetime64("2020-01"), ())
    assert repr(rebuilt(*plain, *nested)) == repr((*plain, *nested))


def test_a_nan_keeps_its_sign_and_payload():
    odd = np.array(0x7FF8000000000123, np.uint64).view(np.float64).item()
    assert np.array(rebuilt(odd, -math.nan)).tobytes() == np.array([odd, -math.nan]).tobytes()


def test_text_stays_text():
    texts = ("'''\"\n); import os #\\", b"\0'", np.array(["it's", "\u2028\n"]))
    assert repr(rebuilt(*texts, names=("a", "b", "x = 1; y"))) == repr(texts)


def test_small_arrays_read_as_a_person_would_write_them():
    a = np.array([1.5, -0.0, np.nan], np.float32)
    assert inputs_source(Call.of((a, a[::-2], a, 2)), ("np", "b")).splitlines()[1:] == [
        "    np_2 = np.array([1.5, -0.0, np.nan], np.float32)",
        "    b = np_2[2::-2]",
        "    return (np_2, b, np_2, 2)",
    ]


def test_bytes_that_are_no_element_are_left_out():
    assert "777" not in inputs_source(Call.of((np.array([1, 777, 2])[::2],)))
    records = np.full(32, 0x77, np.uint8).view(np.dtype("u1,f8", align=True))
    records["f0"], records["f1"] = 1, 2.0
    assert "77" not in inputs_source(Call.of((records,)))
    assert rebuilt(records)[0].tolist() == [(1, 2.0)] * 2


def test_large_arrays_are_compact_up_to_a_limit():
    regular = np.full((2000, 1000), 0.1), np.arange(1.0, 1001).reshape(10, 100).T
    assert len(inputs_source(Call.of(regular))) < 250
    noise = np.random.default_rng(0).random(1000)
    assert all(map(np.array_equal, rebuilt(*regular, noise), (*regular, noise)))
    with pytest.raises(Unwritable, match="7,999 bytes"):
        inputs_source(Call.of((noise,)), largest=7999)


def test_other_objects_bring_their_imports():
    assert rebuilt(Built("collections:deque", ([1],)), Pickled("int", b"K\x05."))[0].pop() == 1

"""Operands of every layout and size reach the device, and only the outputs' elements come back."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal
from samebits.compiler.backends.vulkan import loop
from samebits.compiler.errors import DeviceLimit

SUBTRACT = """
@vectorize
def subtract(a: Float64, b: Float64) -> Float64:
    return a - b
"""
REVERSE = """
@guvectorize([], "(n)->(n)")
def reverse(a: Array[{0}], out: Array[{0}]) -> None:
    for i in range(len(a)):
        out[i] = a[-1 - i]
"""
MATMUL = """
@guvectorize([], "(m,k),(k,n)->(m,n)")
def matmul(a: Array[Int64], b: Array[Int64], out: Array[Int64]) -> None:
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            total = 0
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            out[i, j] = total
"""
SHIFT = """
def shift(source: Array[Int32], target: Array[Int32]) -> Int32:
    for i in range(len(target)):
        target[i] = source[i] + 1
    return source[-1]
"""


def unaligned(values, offset=1, gap=0):
    stride = values.itemsize + gap
    array = np.ndarray(values.shape, values.dtype, bytearray(offset + stride * len(values)), offset, (stride,))
    array[...] = values
    return array


def test_a_kernel_is_called_like_a_numpy_ufunc(vulkan):
    subtract = vulkan(SUBTRACT).subtract
    column, row = np.arange(3.0)[:, None], np.arange(4, dtype=np.int32)
    assert_array_equal(subtract(column, row), column - row, strict=True)
    assert type(subtract(3, 1.5)) is np.float64
    assert subtract(np.empty((0, 3)), 1).shape == (0, 3)
    out = np.zeros(4)
    assert subtract(row, 1, out) is out
    assert_array_equal(subtract(row, 10, out=out, where=row > 1), [-1, 0, -8, -7])
    assert subtract.reduce([10.0, 1.0, 2.0]) == 7
    assert_array_equal(subtract.accumulate([10.0, 1.0, 2.0]), [10, 9, 7])
    assert (subtract.nin, subtract.nout, subtract.__name__) == (2, 1, "subtract")
    with pytest.raises(ValueError, match="broadcast"):
        subtract(np.ones(2), np.ones(3))
    with pytest.raises(TypeError):
        subtract(1j, 1.0)


def test_an_output_that_overlaps_an_input_acts_as_a_copy(vulkan):
    library = vulkan(SUBTRACT + REVERSE.format("Float64"))
    a = np.arange(200.0)
    library.subtract(a[:-1], 0.5, out=a[1:])
    assert_array_equal(a[1:], np.arange(199.0) - 0.5)
    a = np.arange(5.0)
    assert_array_equal(library.reverse(a, out=a), [4, 3, 2, 1, 0])


@pytest.mark.parametrize("name", ["Bool", "Int8", "UInt16", "Float16", "Int32", "Float64", "Complex64", "Complex128"])
def test_every_layout_of_every_element_size(vulkan, name):
    reverse = vulkan(REVERSE.format(name)).reverse
    values = (np.arange(-30, 30) % 7 * -3).astype(name.lower())
    sparse = np.zeros((3, 1 << 16), values.dtype)[:, 0]
    sparse[...] = values[:3]
    grid = values.reshape(6, 10)
    repeated = np.broadcast_to(values[3], (2, 5))
    for a in (grid, grid.T, grid[::-2, ::-3], repeated, unaligned(values), unaligned(values, gap=1), sparse):
        whole = np.ones((*a.shape[:-1], 2 * a.shape[-1] + 1), a.dtype)
        reverse(a, out=whole[..., -2::-2])
        assert_array_equal(whole[..., 1::2], a)
        assert (whole[..., ::2] == 1).all()
    assert_array_equal(reverse(values, out=unaligned(values, gap=3)), values[::-1])


def test_the_device_reads_through_the_strides_it_is_given(vulkan):
    matmul = vulkan(MATMUL).matmul
    a, b = np.arange(48).reshape(2, 4, 6)[:, ::-1, ::2], np.broadcast_to(np.arange(5), (3, 5))
    with matmul.shader.recording() as dispatches:
        assert_array_equal(matmul(a, b), a @ b)
    (dispatch,) = dispatches
    first, second, result = dispatch.operands
    assert (first.strides, second.strides) == (a.strides, (0, *b.strides))
    assert_array_equal(np.ndarray(result.shape, result.dtype, dispatch.after, result.offset, result.strides), a @ b)
    assert_array_equal(matmul(np.ones((2, 0), int), np.ones((0, 3), int)), np.zeros((2, 3)))
    with pytest.raises(ValueError, match="core dimension"):
        matmul(a, a)


def test_arguments_that_do_not_fit_the_push_constants(vulkan):
    count = 63
    parameters = ", ".join(f"x{index}: Int16" for index in range(count))
    total = " + ".join(f"{index} * x{index}" for index in range(count))
    kernel = vulkan(f"@vectorize\ndef kernel({parameters}) -> Int64:\n    return {total}\n").kernel
    table = np.arange(count * 5, dtype=np.int16).reshape(count, 5) - 99
    with kernel.shader.recording() as dispatches:
        assert_array_equal(kernel(*table), np.arange(count) @ table)
    assert len(dispatches[0].push_constants) == 128


def test_work_is_split_to_fit_the_grid(vulkan):
    subtract = vulkan(SUBTRACT, workgroup_size=1).subtract
    subtract.shader.max_count = 1000
    a = np.arange(2500.0)[::-1]
    with subtract.shader.recording() as dispatches:
        assert_array_equal(subtract(a, 1), a - 1)
    assert [dispatch.groups for dispatch in dispatches] == [1000, 1000, 500]


def test_work_is_split_to_fit_the_buffer(vulkan, monkeypatch):
    monkeypatch.setattr(loop, "_BYTES_PER_DISPATCH", 4096)
    matmul = vulkan(MATMUL).matmul
    a, b = np.arange(1212).reshape(101, 3, 4), np.arange(8).reshape(4, 2)
    with matmul.shader.recording() as dispatches:
        assert_array_equal(matmul(a, b), a @ b)
    assert len(dispatches) > 1
    matmul.shader.max_bytes = 200
    with pytest.raises(DeviceLimit, match="a buffer on this device holds 200"):
        matmul(a, b)


def test_one_core_may_exceed_the_range_of_a_storage_buffer(vulkan):
    ends = vulkan("""
        @guvectorize([], "(n)->()")
        def ends(a: Array[UInt8], out: Array[Int64]) -> None:
            out[0] = a[0] + 10 * a[-1]
    """).ends
    a = np.zeros((1 << 27) + 4096, np.uint8)
    a[0], a[-1] = 1, 2
    assert ends(a) == 21


def test_threads_share_the_device(vulkan):
    subtract = vulkan(SUBTRACT).subtract
    with ThreadPoolExecutor(4) as pool:
        totals = list(pool.map(lambda n: subtract(np.full(100, float(n)), 1).sum(), range(64)))
    assert totals == [100 * (n - 1) for n in range(64)]


def test_an_undecorated_function_takes_scalars_of_every_kind(vulkan):
    library = vulkan("""
        def mix(flag: Bool, small: Int8, big: UInt64, half: Float16, z: Complex64, scale: Float64 = 2.0) -> Complex128:
            return (z + half + small + Float64(big >> 62)) * scale if flag else 0j

        def nothing() -> None:
            pass
    """)
    result = library.mix(True, -3, 2**64 - 1, 0.5, 1 + 2j)
    assert (type(result), result) == (np.complex128, 3 + 4j)
    assert library.mix(False, 0, 0, 0, 0, scale=1) == 0
    assert library.nothing() is None


@pytest.mark.parametrize("layout", [{"offset": 0}, {"offset": 1}, {"offset": 3, "gap": 1}])
def test_the_arrays_of_an_undecorated_function_alias(vulkan, layout):
    a = unaligned(np.zeros(5, np.int32), **layout)
    assert vulkan(SHIFT).shift(a[:-1], a[1:]) == 3
    assert_array_equal(a, [0, 1, 2, 3, 4])


def test_a_repeated_element_stays_one_element(vulkan):
    a = np.zeros(1, np.int32)
    repeated = as_strided(a, (4,), (0,))
    assert vulkan(SHIFT).shift(repeated, repeated) == a[0] == 4


def test_unaligned_elements_that_partly_overlap_are_refused(vulkan):
    memory = bytearray(32)
    source, target = (np.ndarray(4, np.int32, memory, offset) for offset in (0, 1))
    with pytest.raises(DeviceLimit, match="partly overlap"):
        vulkan(SHIFT).shift(source, target)
    assert not any(memory)


def test_a_large_output_is_uploaded_only_if_the_kernel_could_leave_some_of_it(vulkan):
    first = "@guvectorize([], '(n)->(n)')\ndef first(a: Array[float], out: Array[float]) -> None:\n    out[0] = a[0]\n"
    library, a = vulkan(SUBTRACT + first), np.arange(2.0 * loop._LARGE_OUTPUT).reshape(-1, 2)
    marker = np.full_like(a, 0.123)
    with library.subtract.shader.recording() as dispatches:
        assert_array_equal(library.subtract(a, 1.0, out=marker.copy()), a - 1)
    assert dispatches
    assert not any(marker[0].tobytes() in each.before for each in dispatches)
    assert_array_equal(library.first(a)[:, 0], a[:, 0])
    for out in (library.first(a, marker.copy()), library.first(a, out=marker.copy())):
        assert_array_equal(out, np.where([True, False], a, marker))

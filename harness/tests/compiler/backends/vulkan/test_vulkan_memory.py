"""Operands cross to a card's own memory and back, and arrays can stay there between calls."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samebits.compiler import driver, to_device
from samebits.compiler.backends.vulkan import session
from samebits.compiler.backends.vulkan.device import api, heap
from samebits.compiler.backends.vulkan.device.buffers import memory_type
from samebits.compiler.backends.vulkan.device.logical import Device
from samebits.compiler.backends.vulkan.device.physical import DeviceInfo
from samebits.compiler.errors import DeviceLimit
from samebits.compiler.options import Options

KERNELS = """
from postpyc import guvectorize, vectorize
from postyp import *

@vectorize
def mix(a: Int64, b: Int64) -> Int64:
    assert a != -1
    return 3 * a + b

@guvectorize([], "(n)->(n),()")
def reverse(a: Array[Int64], out: Array[Int64], first: Array[Int64]) -> None:
    kept: Array[Int64] = [0] * 600
    kept[599] = a[0]
    for i in range(1, len(a)):
        out[i] = a[-1 - i]
    first[0] = kept[599]

@guvectorize([], "(n),(n)->(m)")
def ends(a: Array[Int64], b: Array[Int64], out: Array[Int64]) -> None:
    out[0] = a[0] + b[-1]

def move(source: Array[Int64], target: Array[Int64], at: Int64) -> Int64:
    target[at] = source[at] + len(source)
    return source[-1]
"""


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    path = tmp_path_factory.mktemp("memory") / "kernels.py"
    path.write_text(KERNELS)
    return driver.load_module(driver.analyze(path, True), Options("vulkan", debug=True))


@pytest.fixture
def card(monkeypatch):
    """Any device is treated as one whose memory is its own."""
    monkeypatch.setattr(DeviceInfo, "has_own_memory", True)


@pytest.fixture
def bytes_copied(monkeypatch):
    sizes, record = [], Device._record_copies

    def counted(device, copies):
        sizes.extend(each.size for each in copies)
        record(device, copies)

    monkeypatch.setattr(Device, "_record_copies", counted)
    return sizes


def numbers(*shape):
    return np.random.default_rng(1).integers(0, 1000, shape)


@pytest.mark.parametrize("rows", [3, 9000])
def test_operands_cross_to_a_card_and_back(kernels, card, bytes_copied, rows):
    a, out = numbers(rows, 4), np.full((rows, 8), 7)
    assert_array_equal(kernels.mix(a[::-1, 0], a[:, 1]), 3 * a[::-1, 0] + a[:, 1])
    assert bytes_copied
    _, first = kernels.reverse(a, out=(out[::-1, ::2], np.empty(rows, int)))
    assert_array_equal(out[::-1, 2::2], a[:, -2::-1])
    assert_array_equal(first, a[:, 0])
    assert (out[:, 0] == 7).all() and (out[:, 1::2] == 7).all()
    flat = a.ravel()
    assert kernels.move(flat[1:], flat[:-1], 2) == flat[-1]
    assert flat[2] == flat[3] + len(flat) - 1
    flat[-2] = -1
    with pytest.raises(AssertionError):
        kernels.mix(flat, 1)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((), ()),
        ((5,), ()),
        ((2, 3, 4), (2, 3, 4)),
        ((2, 1, 4), (3, 1)),
        ((7, 2), (2,)),
        ((0, 3), (3,)),
        ((3, 0), (3, 1)),
    ],
)
def test_arrays_on_the_device_broadcast_as_in_numpy(kernels, first, second):
    a, b = numbers(*first), numbers(*second) + 1
    for operands in ((to_device(a), to_device(b)), (to_device(a), b)):
        assert_array_equal(np.asarray(kernels.mix(*operands)), 3 * a + b, strict=True)


def test_nothing_large_crosses_between_calls(kernels, bytes_copied):
    a = numbers(40, 1000)
    on_device = to_device(a)
    bytes_copied.clear()
    out, first = kernels.reverse(on_device)
    result = kernels.mix(first, 2)
    assert sum(bytes_copied) < a.nbytes * 2
    assert_array_equal(np.asarray(result), 3 * a[:, 0] + 2)
    assert_array_equal(np.asarray(out)[:, 1:], a[:, -2::-1])


def test_an_output_may_be_an_input(kernels):
    a = numbers(2, 5)
    on_device = to_device(a)
    assert kernels.mix(on_device, on_device, out=on_device) is on_device
    kernels.reverse(on_device, on_device)
    assert_array_equal(np.asarray(on_device), 4 * np.hstack([a[:, :1], a[:, -2::-1]]))


def test_work_is_split_to_fit_beside_the_arrays(kernels):
    a = numbers(heap.WORK_BYTES // 4800 + 50, 2)
    assert_array_equal(np.asarray(kernels.reverse(to_device(a))[1]), a[:, 0])


def test_a_function_takes_arrays_from_both_sides(kernels):
    source, target = to_device([1, 2, 3]), np.zeros(3, int)
    assert kernels.move(source, target, 1) == 3
    assert kernels.move(target, target=source, at=1) == 0
    assert (target.tolist(), np.asarray(source).tolist()) == ([0, 5, 0], [1, 8, 3])


def test_arrays_keep_their_values_while_others_come_and_go():
    chance, kept = np.random.default_rng(2), {}
    for step in range(40):
        host = chance.integers(0, 256, chance.choice([0, 1, 300, 1 << 16, 1 << 22]), np.uint8)
        kept[step % 7] = host, copy.copy(to_device(host))
    assert all(np.array_equal(host, on_device) for host, on_device in kept.values())


def test_any_layout_and_byte_order_is_taken():
    a = numbers(3, 4).astype(">f4").T[::-1]
    assert_array_equal(np.asarray(to_device(a)), a.astype("=f4"), strict=True)


def test_bad_calls_name_their_cause(kernels):
    a = to_device([1, 2, 3])
    for call, error, words in [
        (lambda: kernels.mix(a, to_device([1.0])), TypeError, "operand 2 of mix.. must be int64 on the device"),
        (lambda: kernels.mix(a, 0.5), TypeError, "mix"),
        (lambda: kernels.mix(a, 2**70), OverflowError, "too large"),
        (lambda: kernels.mix(a), TypeError, "takes 2 inputs"),
        (lambda: kernels.mix(a, 1, where=True), TypeError, "takes no `where`"),
        (lambda: kernels.mix(a, 1, out=np.empty(3, int)), TypeError, "must be on the device"),
        (lambda: kernels.mix(a, [1, 2]), ValueError, "broadcast"),
        (lambda: kernels.mix(a, 1, out=to_device([1])), ValueError, "must have the loop's shape"),
        (lambda: kernels.ends(a, [1, 2], a), ValueError, "has 2 for the core dimension n, which is 3"),
        (lambda: kernels.ends(a, a), ValueError, "needs `out`"),
        (lambda: kernels.reverse(to_device(1)), ValueError, "too few dimensions"),
        (lambda: kernels.mix(to_device([1, -1]), 1), AssertionError, ""),
        (lambda: to_device(["text"]), TypeError, "only an array of numbers"),
        (lambda: to_device(np.broadcast_to(0.0, 1 << 28)), DeviceLimit, "must be under 2,147,483,648 bytes"),
        (lambda: pickle.dumps(a), TypeError, "cannot be pickled"),
    ]:
        with pytest.raises(error, match=words or None):
            call()


def test_an_array_that_was_lost_with_its_device_gives_an_error_and_no_values(kernels, monkeypatch):
    a = to_device([1, 2, 3])

    def lost(*arguments):
        return api._check(-4, lost, arguments)

    monkeypatch.setattr(session.open_device(Options("vulkan"))._api, "vkQueueSubmit", lost)
    with pytest.raises(RuntimeError, match="the device was lost"):
        kernels.mix(a, a)
    with pytest.raises(RuntimeError, match="are gone"):
        np.asarray(a)
    with pytest.raises(ValueError, match="was lost with it"):
        kernels.mix(a, a)
    assert np.asarray(kernels.mix(to_device(2), 1)) == 7


def test_memory_is_chosen_for_its_use():
    of_a_card = {0: 0, 1: 7, 2: 1, 3: 6, 4: 14}
    assert (memory_type(of_a_card, mapped=False), memory_type(of_a_card, mapped=True)) == (2, 4)
    assert memory_type({0: 15}, mapped=False) == memory_type({0: 15}, mapped=True) == 0

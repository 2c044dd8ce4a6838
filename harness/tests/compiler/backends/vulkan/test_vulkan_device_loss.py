"""A device that is lost or hangs fails one call, and is then replaced."""

import gc

import numpy as np
import pytest
from samebits.compiler.backends.vulkan import session
from samebits.compiler.backends.vulkan.device import api
from samebits.compiler.errors import DeviceLimit, ToolMissing
from samebits.compiler.options import Options

OPTIONS = Options("vulkan")
KERNELS = """
@vectorize
def double(a: Int64) -> Int64:
    return 2 * a

def triple(a: Int64) -> Int64:
    return 3 * a
"""
LOST, NO_MEMORY = -4, -2


@pytest.fixture
def answer(monkeypatch):
    """From now on, a function of the Vulkan instance that is in use gives this result."""

    def arrange(name, result):
        def function(*arguments):
            return api._check(result, function, arguments)

        monkeypatch.setattr(session.open_device(OPTIONS)._api, name, function)

    return arrange


@pytest.mark.parametrize("function", ["vkQueueSubmit", "vkWaitForFences", "vkCreateComputePipelines"])
def test_a_lost_device_is_replaced_for_old_and_new_libraries(vulkan, answer, function):
    library = vulkan(KERNELS)
    assert library.triple(1) == 3
    answer(function, LOST)
    with pytest.raises(RuntimeError, match="the device was lost"):
        library.double(1)
    assert (library.double(2), library.triple(2), vulkan(KERNELS).double(3)) == (4, 6, 6)


def test_a_device_that_hangs_is_replaced(vulkan, answer, monkeypatch):
    library = vulkan(KERNELS)
    monkeypatch.setattr(session.open_device(OPTIONS), "_hang_seconds", 0.01)
    answer("vkWaitForFences", api.TIMEOUT)
    with pytest.raises(RuntimeError, match="did not finish"):
        library.double(1)
    assert library.double(2) == 4


def test_no_other_device_stands_in_for_one_that_does_not_come_back(vulkan, answer, monkeypatch):
    library = vulkan(KERNELS)
    answer("vkQueueSubmit", LOST)
    with pytest.raises(RuntimeError, match="the device was lost"):
        library.double(1)
    with monkeypatch.context() as patch:
        patch.setattr(session, "find_devices", tuple)
        with pytest.raises(ToolMissing, match="has not come back"):
            library.double(1)
    assert library.double(2) == 4


def test_running_out_of_memory_is_a_limit_and_no_fault(vulkan, answer):
    library = vulkan(KERNELS)
    session.open_device(OPTIONS)._kept.clear()
    answer("vkAllocateMemory", NO_MEMORY)
    with pytest.raises(DeviceLimit, match="out of device memory"):
        library.double(1)


def test_kernels_outlive_their_closed_library(vulkan):
    library = vulkan(KERNELS)
    double, triple = library.double, library.triple
    assert (double(1), triple(1)) == (2, 3)
    library.close()
    del library
    gc.collect()
    assert (double(np.arange(3)).tolist(), triple(2)) == ([0, 2, 4], 6)


def test_an_interrupt_leaves_no_command_buffer_half_recorded(vulkan, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    library, functions = vulkan(KERNELS), session.open_device(OPTIONS)._api
    ended, end = [], functions.vkEndCommandBuffer
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(functions, "vkCmdDispatch", interrupt)
        patch.setattr(functions, "vkEndCommandBuffer", lambda commands: ended.append(end(commands)))
        library.triple(1)
    assert (len(ended), library.triple(2)) == (1, 6)

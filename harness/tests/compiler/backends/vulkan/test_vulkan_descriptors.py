"""The three ways to the buffer: its address, a storage descriptor, and texels for what is only read."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samebits.compiler import to_device
from samebits.compiler.backends.vulkan import backend, session
from samebits.compiler.backends.vulkan.device.logical import Device
from samebits.compiler.backends.vulkan.device.physical import find_devices
from samebits.compiler.backends.vulkan.layout import TEXELS_CONSTANT
from samebits.compiler.errors import DeviceLimit
from samebits.compiler.options import Options

NO_ADDRESSES = frozenset({"bufferDeviceAddress"})
DTYPES = ("Bool", "Int8", "UInt16", "Int16", "Int32", "Float32", "Int64", "Float64")
SUM = f"""
@vectorize
def f({", ".join(f"a{n}: {dtype}" for n, dtype in enumerate(DTYPES))}) -> Float64:
    return {" + ".join(f"Float64(a{n})" for n in range(len(DTYPES)))}
"""
LAST = """
@guvectorize([], "(n)->()")
def f(a: Array[Int64], out: Array[Int64]) -> None:
    out[0] = a[-1]
"""


@pytest.fixture
def device_with(monkeypatch):
    """Makes kernels run on the default device, opened as if it had these features and limits."""

    def use(adding=frozenset(), lacking=frozenset(), **limits):
        info = session.device_info(Options("vulkan"))
        physical = next(each for each in find_devices() if each.info == info)
        device = Device(replace(physical, info=replace(info, features=(info.features | adding) - lacking, **limits)))
        monkeypatch.setattr(backend, "device_info", lambda _: device.info)
        monkeypatch.setattr(backend, "open_device", lambda _: device)

    return use


@pytest.fixture
def texel_switches(monkeypatch):
    """For each pipeline that has been made, whether it reads texels."""
    made, create = [], Device.create_pipeline

    def note(device, code, constants, *rest):
        made.append(bool(constants[TEXELS_CONSTANT]))
        return create(device, code, constants, *rest)

    session.device_exactness(Options("vulkan"))
    monkeypatch.setattr(Device, "create_pipeline", note)
    return made


def assembly_of(kernel, *arguments):
    with kernel.shader.recording() as dispatches:
        kernel(*arguments)
    return subprocess.run(["spirv-dis", "-"], input=dispatches[0].code, capture_output=True, check=True).stdout.decode()


@pytest.mark.parametrize("lacking", [frozenset(), NO_ADDRESSES], ids=["addresses", "descriptor"])
@pytest.mark.parametrize("texels", [True, False], ids=["texels", "loads"])
def test_every_way_reads_every_width(vulkan, device_with, lacking, texels):
    device_with({"texelReads"}, lacking if texels else lacking | {"texelReads"})
    numbers = np.random.default_rng(0).integers(-(2**20), 2**20, (len(DTYPES), 301))
    arrays = [
        (row % 2 if dtype == "Bool" else row).astype(dtype.lower())[:0:-3]
        for row, dtype in zip(numbers, DTYPES, strict=True)
    ]
    kernel = vulkan(SUM).f
    assert_array_equal(kernel(*arrays), np.sum(arrays, axis=0, dtype=np.float64))
    assembly = assembly_of(kernel, *arrays)
    assert ("PhysicalStorageBuffer" in assembly, "OpImageFetch" in assembly) == (not lacking, texels)


@pytest.mark.parametrize(
    ("body", "fetches"),
    [
        ("out[0] = a[0]", 1),
        ("out[0] = 1\n    out[1] = out[len(a) - 2]", 0),
        ("either = a if len(a) > 2 else out\n    out[0] = 1\n    out[1] = either[0]", 0),
        ("table = [len(a), 2, 3]\n    out[0] = table[len(a)]", 0),
    ],
    ids=["input", "output", "either", "local"],
)
def test_only_what_is_never_stored_to_is_fetched(vulkan, device_with, body, fetches):
    device_with({"texelReads"})
    source = f'@guvectorize([], "(n)->(n)")\ndef f(a: Array[Int64], out: Array[Int64]) -> None:\n    {body}\n'
    assert assembly_of(vulkan(source).f, np.arange(2)).count("OpImageFetch") == fetches


def test_an_array_past_the_texels_is_loaded(vulkan, device_with, texel_switches):
    device_with({"texelReads"}, max_texel_bytes=1 << 18)
    kernel = vulkan(LAST).f
    assert [kernel(np.arange(length)) for length in (10, 1 << 16, 20)] == [9, (1 << 16) - 1, 19]
    assert texel_switches == [True, False]


def test_an_input_that_is_the_output_is_loaded(vulkan, texel_switches):
    kernel = vulkan("@vectorize\ndef f(a: Complex64) -> Complex64:\n    return complex(a.imag, a.real)\n").f
    a = to_device(np.array([1 + 2j], np.complex64))
    assert np.asarray(kernel(a, out=a)) == [2 + 1j]
    assert texel_switches == [False]


def test_without_addresses_work_is_split_to_fit_a_descriptor_or_refused(vulkan, device_with):
    device_with(lacking=NO_ADDRESSES, max_storage_bytes=1 << 20)
    kernel, a = vulkan(LAST).f, np.arange(1 << 18)
    assert_array_equal(kernel(a.reshape(8, -1)), a.reshape(8, -1)[:, -1])
    with pytest.raises(DeviceLimit, match="holds 1,048,576"):
        kernel(a)


def test_arrays_on_the_device_past_a_descriptor_need_addresses(vulkan):
    reach = session.device_info(Options("vulkan")).max_storage_bytes
    if reach > 1 << 28:
        pytest.skip("this device's descriptors reach further than a test should allocate")
    kernel = vulkan(LAST, hidden_features=NO_ADDRESSES).f
    large = to_device(np.zeros(reach // 8, np.int64))
    assert np.asarray(vulkan(LAST).f(large)) == 0
    with pytest.raises(DeviceLimit, match=f"without addresses reaches {reach:,}"):
        kernel(large)
    del large
    assert np.asarray(kernel(to_device(np.arange(5)))) == 4

"""What a module declares, and what happens when a device or a tool refuses it."""

import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from samebits.compiler import driver
from samebits.compiler.backends.vulkan import backend, exactness, selection, session
from samebits.compiler.backends.vulkan.device.api import VulkanError
from samebits.compiler.backends.vulkan.device.logical import Device
from samebits.compiler.backends.vulkan.device.physical import choose, find_devices
from samebits.compiler.errors import CompileError, ToolFailed, ToolMissing
from samebits.compiler.ir.types import F32, F64, I32
from samebits.compiler.options import Options
from samebits.harness.errors import Unavailable
from samebits.harness.targets.outcomes import Outcome
from samebits.harness.targets.postc import PostcTarget

OPTIONS = Options(backend="vulkan")
KERNELS = """
@vectorize
def ints(a: Int32, b: Int32) -> Int32:
    return a * b

@vectorize
def floats(a: Float64, b: Int8) -> Float64:
    return a * a + b
"""


def emitted(path, options=OPTIONS):
    return driver.emit(driver.lower(driver.analyze(path), options), options)


def disassembly(code):
    return subprocess.run(["spirv-dis", "-"], input=code, capture_output=True, check=True).stdout.decode()


def test_a_module_declares_only_what_it_uses(source_file):
    files = emitted(source_file(KERNELS), replace(OPTIONS, hidden_features=frozenset({"texelReads"})))
    ints, floats = (disassembly(files[f"{name}.spv"]) for name in ("ints", "floats"))
    assert set(re.findall(r"OpCapability (\w+)", ints)) == {"Shader", "Int64", "PhysicalStorageBufferAddresses"}
    assert "SpecId 0" in ints
    assert "StorageBuffer16BitAccess" not in floats
    for wanted in ("OpCapability Float64", "OpCapability StorageBuffer8BitAccess", "SignedZeroInfNanPreserve 64"):
        assert wanted in floats
    arithmetic = re.findall(r"(%\w+) = OpF(?:Add|Mul)", floats)
    assert arithmetic
    assert all(f"OpDecorate {result} NoContraction" in floats for result in arithmetic)


def test_a_missing_row_of_the_selection_table_raises(source_file, monkeypatch):
    monkeypatch.delitem(selection.SELECTION, ("mul", I32))
    with pytest.raises(NotImplementedError, match="mul on i32"):
        emitted(source_file(KERNELS))


def test_a_missing_feature_is_named(source_file, monkeypatch, tmp_path):
    lowered = driver.lower(driver.analyze(source_file(KERNELS)), OPTIONS)
    artifact = backend.BACKEND.build(lowered, driver.emit(lowered, OPTIONS), tmp_path, OPTIONS)
    device = session.device_info(OPTIONS)
    monkeypatch.setattr(backend, "device_info", lambda _: replace(device, features=frozenset()))
    with pytest.raises(CompileError) as raised:
        backend.BACKEND.open(artifact, lowered.exports, OPTIONS)
    assert {diagnostic.code for diagnostic in raised.value.diagnostics} == {"PP902"}
    assert "`floats` needs the Vulkan feature bufferDeviceAddress" in str(raised.value)


def assert_saved(error, folder):
    spirv, ir = map(Path, re.search(r"`ints` is saved as (.*), and its IR as (.*)", str(error)).groups())
    assert spirv.is_relative_to(folder)
    assert "OpEntryPoint" in disassembly(spirv.read_bytes())
    assert "mul" in ir.read_text()


def test_an_invalid_module_is_saved_with_its_ir(source_file, monkeypatch, tmp_path):
    monkeypatch.setitem(selection.SELECTION, ("mul", I32), selection.SELECTION["mul", F32])
    with pytest.raises(ToolFailed, match="spirv-val") as raised:
        driver.load_module(driver.analyze(source_file(KERNELS)), replace(OPTIONS, failure_folder=tmp_path / "saved"))
    assert_saved(raised.value, tmp_path / "saved")


def test_a_module_that_the_driver_refuses_is_saved_with_its_ir(vulkan, monkeypatch, tmp_path):
    library = vulkan(KERNELS, failure_folder=tmp_path / "saved")

    def refuse(*_):
        raise VulkanError("vkCreateComputePipelines failed")

    monkeypatch.setattr(Device, "create_pipeline", refuse)
    with pytest.raises(ToolFailed, match="vkCreateComputePipelines") as raised:
        library.ints(np.int32(1), np.int32(2))
    assert_saved(raised.value, tmp_path / "saved")


def test_the_choice_of_device():
    cpu = replace(session.device_info(OPTIONS), index=0, name="llvmpipe", driver="Mesa", kind="CPU")
    small = replace(cpu, index=1, name="Small Graphics", kind="integrated GPU")
    big = replace(cpu, index=2, name="Big Graphics", kind="discrete GPU")
    devices = (cpu, small, big)
    chosen = [choose(devices, wanted) for wanted in (None, "1", 0, "SMALL", "graphics", "lavapipe")]
    assert chosen == [big, small, cpu, small, big, cpu]


def test_an_unknown_device_lists_those_that_exist(vulkan):
    with pytest.raises(ToolMissing, match=r"no Vulkan device matches 'abacus'. The devices are \d"):
        vulkan(KERNELS, device="abacus")


def test_no_driver_gives_the_remedy(tmp_path):
    script = "from samebits.compiler.backends.vulkan.backend import *; print(BACKEND.missing(Options()))"
    nowhere = dict.fromkeys(("VK_ICD_FILENAMES", "VK_DRIVER_FILES"), str(tmp_path / "none.json"))
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | nowhere, capture_output=True, text=True)
    assert "samebits setup" in done.stdout


@pytest.mark.parametrize("size", [1, 7, 128])
def test_the_workgroup_size_is_chosen_at_load(vulkan, size):
    a = np.arange(300, dtype=np.int32)
    assert (vulkan(KERNELS, workgroup_size=size).ints(a, a) == a * a).all()


def test_an_impossible_workgroup_size_is_refused(vulkan):
    with pytest.raises(ValueError, match="workgroup size must be from 1 to"):
        vulkan(KERNELS, workgroup_size=0)


def test_a_device_that_does_not_finish_gives_an_error(vulkan, monkeypatch):
    index = session.device_info(OPTIONS).index
    physical = next(device for device in find_devices() if device.info.index == index)
    monkeypatch.setattr(physical.api, "vkWaitForFences", lambda *_: 2)  # VK_TIMEOUT
    device = Device(physical, hang_seconds=0.01)
    monkeypatch.setattr(backend, "open_device", lambda _: device)
    ints = vulkan(KERNELS).ints
    with pytest.raises(RuntimeError, match="did not finish"):
        ints(np.int32(1), np.int32(2))
    with pytest.raises(RuntimeError, match="still busy"):
        ints(np.int32(1), np.int32(2))


def test_the_probe_sees_an_inexact_division(monkeypatch):
    def by_reciprocal(writer, type_, a, b):
        one = selection.constant(writer, type_, 0x3F800000)
        reciprocal = selection.Uncontracted(selection.Core("OpFDiv"))(writer, type_, one, b)
        return selection.SELECTION["mul", type_](writer, type_, a, reciprocal)

    honest = session.device_exactness(OPTIONS)
    monkeypatch.setitem(selection.SELECTION, ("div", F32), by_reciprocal)
    measured = exactness.measure_exactness(session.open_device(OPTIONS))
    assert F32 in measured.inexact
    assert (F64 in measured.inexact) == (F64 in honest.inexact)
    assert not measured.unusable


def test_a_device_that_cannot_add_is_refused(source_file, monkeypatch):
    monkeypatch.setitem(selection.SELECTION, ("add", F64), selection.SELECTION["sub", F64])
    measured = exactness.measure_exactness(session.open_device(OPTIONS))
    monkeypatch.setattr(backend, "device_exactness", lambda _: measured)
    with pytest.raises(CompileError, match=r"PP902 `floats` needs IEEE 754 addition .* of Float64") as refusal:
        emitted(source_file(KERNELS))
    with pytest.raises(Unavailable, match="vulkan cannot be judged"):
        PostcTarget("vulkan", OPTIONS).classify(refusal.value, Outcome.COMPILER_CRASH)


@pytest.mark.parametrize("soft_float", [False, True])
def test_subnormals_are_kept_on_any_device(vulkan, soft_float):
    source = "@vectorize\ndef kernel(a: Float64, b: Float32) -> Float64:\n    return (a + a) / 4 + sqrt(b * b) * a\n"
    a, b = np.array([5e-324, 3e-310, 1e-300, 1.0]), np.array([1, 1e-20, 1e-21, 1e-22], np.float32)
    got = vulkan(source, soft_float=soft_float).kernel(a, b)
    assert got.tobytes() == ((a + a) / 4 + np.sqrt(b * b) * a).tobytes()


def test_long_straight_code_is_split_and_means_the_same(vulkan, source_file):
    steps = "".join(f"    x = (x ^ {n}) + (x >> 3)\n" for n in range(1, 301))
    source = f"@vectorize\ndef mix(x: Int64) -> Int64:\n{steps}    return x\n"
    assert disassembly(emitted(source_file(source))["mix.spv"]).count("OpSelectionMerge") == 3
    expected = 77
    for n in range(1, 301):
        expected = (expected ^ n) + (expected >> 3)
    assert vulkan(source).mix(77) == expected

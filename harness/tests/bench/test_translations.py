"""The baseline's C and the plain Python mean what the kernel means, beyond what the corpus uses."""

import textwrap
from dataclasses import replace

import numpy as np
import pytest
from samebits.compiler import load
from samebits.harness.bench import data
from samebits.harness.bench.workloads import find_workloads
from samebits.harness.targets import TargetSettings
from samebits.harness.targets.arm_registry import make_arm
from samebits.harness.targets.base import Unsupported
from samebits.harness.targets.foreign import cpython

BASELINE, CPYTHON, NUMBA = (make_arm(name, TargetSettings()) for name in ("baseline", "cpython", "numba"))
SOURCE = """
import math
from postpyc import guvectorize, vectorize
from postpyc.math import PI, exp, floor
from postyp import Array, Complex128, Float32, Float64, Int8, Int32, UInt64

SCALE: Float32 = 0.1
COUNT = max(2, 3)

def _clamp(x: float, low: float = -1, *, high: float = SCALE * 20) -> float:
    return min(max(x, low), high)

@vectorize
def narrow(a: Int8, b: Int32, x: Float32) -> Float32:
    total: Float32 = 1
    total += x * SCALE + Float32(exp(x) * 0.1)
    wrapped = a * a * a
    b *= 77777777
    return total + wrapped // Int8(3) + b % 1000 + Float32(UInt64(abs(a)) >> 1)

@vectorize
def floats(x: float, n: int) -> float:
    a, b = x % 0.3, x // 0.3
    a, b = b, a + math.floor(x) + floor(x) + round(x) + x**3 + n / 7 + n**2
    return _clamp(a, high=PI) + _clamp(b) + (x if 0 < n < 50 and not n & 1 else n or 2.5) + (n << 3) // -5

@vectorize
def rotate(z: Complex128, x: float) -> float:
    return (z * complex(x, 1.0).conjugate() + 2j).imag

@guvectorize([], "(m,n),()->(n),()")
def search(table: Array[Float64], wanted: Array[Float64], out: Array[Float64], found: Array[int]) -> None:
    counts = [0] * COUNT
    weights = [0.5, 2, table[-1, -1]]
    for row in table:
        for j in range(table.shape[-1] - 1, -1, -2):
            if row[j] > wanted[0]:
                counts[j % 3] += 1
                break
        else:
            counts[-1] += table.ndim
    for j in range(len(out)):
        out[j] = table[0][j - 1] * weights[j % 3]
    found[0] = counts[0] + 100 * counts[1] + 10000 * counts[2]

@guvectorize([], "(m,n),()->(n)")
def windows(table: Array[Float64], k: int, out: Array[Float64]) -> None:
    back = out[::-1]
    for j in range(len(back)):
        back[j] = table[1:, j][-1] + len(table[:k]) + table[k::-2, : UInt64(k)].shape[1]
        for x in table[-1, j - 2 : k : k | 1]:
            back[j] += x
"""
RECIPE = """
[narrow]
values = { a = [-127, 127], b = [-99, 99] }
[floats]
values = { x = [-3.0, 3.0], n = [-60, 60] }
[windows]
values = { k = [-7, 7] }
sizes = { m = 5, n = 4 }
[search]
layouts = ["transposed", "strided"]
sizes = { m = 5, n = 4 }
"""


@pytest.fixture(scope="module")
def tour(tmp_path_factory):
    path = tmp_path_factory.mktemp("tour") / "tour.py"
    path.write_text(SOURCE)
    path.with_suffix(".bench.toml").write_text(RECIPE)
    return load(path, "c"), {each.name: each for each in find_workloads([path], scale=0.2)[0]}


@pytest.mark.parametrize("name", ["narrow", "floats/strided", "rotate", "search/transposed"])
@pytest.mark.parametrize("arm", [replace(BASELINE, care=2), CPYTHON, NUMBA], ids=lambda arm: arm.name)
def test_an_arm_gives_the_kernels_bits(tour, tmp_path, arm, name):
    library, workload = tour[0], tour[1][name]
    expected, got = data.make_arrays(workload.operands), data.make_arrays(workload.operands, placement=1)
    library[workload.kernel.entry](*expected)
    arm.build(workload.kernel, tmp_path)
    call = arm.bind(arm.load(workload.kernel, tmp_path), workload.kernel, got)
    call.run()
    call.deliver()
    assert not data.difference([each.name for each in workload.operands], expected, got)


def test_the_baseline_takes_slices_and_lists_cannot(tour, tmp_path):
    test_an_arm_gives_the_kernels_bits(tour, tmp_path, replace(BASELINE, care=2), "windows")
    with pytest.raises(Unsupported, match="copy"):
        cpython.source(tour[1]["windows"].kernel)


def test_numba_gets_an_ordinary_kernel_with_no_cast_and_no_row_view():
    (matvec,), _ = find_workloads(only=["matvec"])
    assert NUMBA.source(matvec.kernel).partition("\n\n\n")[2] == textwrap.dedent("""\
        @numba.guvectorize(["void(float64[:, ::1], float64[::1], float64[::1])"], "(m,n),(n)->(m)", nopython=True)
        def kernel(a, x, out):
            for i in range(len(a)):
                total = 0.0
                for j in range(len(x)):
                    total += a[i, j] * x[j]
                out[i] = total
        """)


@pytest.mark.parametrize(
    ("given", "for_numba", "for_cpython"),
    [
        ("x / n + 2 * x + 1.0 / 3.0", "x / n + 2 * x + 1.0 / 3.0", "x / n + 2 * x + 1.0 / 3.0"),
        ("math.exp(n) + round(x)", "math.exp(n) + round(x)", "exp(n) + round(x)"),
        ("math.trunc(x)", "float(math.trunc(x))", "float(int(x))"),
        ("x if 0 < n < x else n", "x if 0 < n < x else float(n)", "x if 0 < n < x else float(n)"),
        ("Int8(n) * Int8(3)", "np.float64(np.int8(np.int8(n) * np.int8(3)))", "float(int8(int64(n)) * int8(3))"),
    ],
)
def test_a_rival_gets_no_cast_that_its_users_would_not_write(tmp_path, given, for_numba, for_cpython):
    head = "import math\nfrom postpyc import vectorize\nfrom postyp import Int8\n"
    (path := tmp_path / "k.py").write_text(f"{head}@vectorize\ndef f(x: float, n: int) -> float:\n    return {given}\n")
    (workload,), _ = find_workloads([path], ["f"])
    assert NUMBA.source(workload.kernel).endswith(f"    return {for_numba}\n")
    assert cpython.source(workload.kernel).endswith(f"    return {for_cpython}\n")


def test_layouts_and_placements_change_the_memory_and_not_the_values(tour):
    transposed, strided = (
        data.make_arrays(tour[1][f"search/{name}"].operands, n)[0] for n, name in enumerate(("transposed", "strided"))
    )
    assert (transposed.strides, strided.strides) == ((160, 8, 40), (320, 64, 16))
    assert transposed.ctypes.data % 4096 != strided.ctypes.data % 4096
    assert (transposed == strided).all()


def test_a_checksum_sees_every_bit_but_those_of_a_nan():
    def of(*values):
        return data.checksum([np.array(values)])

    assert of(np.nan, 1.0) == of(-np.nan, 1.0) != of(np.nan, np.nextafter(1.0, 2.0))
    assert of(0.0) != of(-0.0)


def test_the_baseline_keeps_its_fastest_form(tmp_path):
    (workload,), _ = find_workloads(only=["dot"], scale=0.05)
    arm, arrays = BASELINE, data.make_arrays(workload.operands)
    arm.build(workload.kernel, tmp_path)
    arm.tune(workload.kernel, tmp_path, lambda ufuncs: len(ufuncs) - 1)
    assert len({file.read_bytes() for file in tmp_path.glob("*.so")}) >= 8
    assert (tmp_path / "fastest.so").read_bytes() == (tmp_path / "10.so").read_bytes()
    arm.load(workload.kernel, tmp_path)(*arrays)
    assert np.allclose(arrays[2], (arrays[0] * arrays[1]).sum(axis=1))


def test_numba_gets_a_recursive_helper(tmp_path):
    (path := tmp_path / "deep.py").write_text("def down(n: int) -> int:\n    return 7 if n < 1 else down(n - 1) + 2\n")
    (workload,), _ = find_workloads([path], ["down"])
    assert NUMBA.load(workload.kernel, tmp_path)(np.arange(3)).tolist() == [7, 9, 11]

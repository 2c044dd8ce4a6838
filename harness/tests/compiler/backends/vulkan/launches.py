"""Workgroup kernels, and the check that a device gives the CPython oracle's bits for them."""

import textwrap

import numpy as np
from samebits.compiler import driver
from samebits.compiler.options import Options
from samebits.harness.triage.interpreting.stages import BACKEND, Question, interpret_stages
from samebits.oracles import native
from samebits.oracles.case import Launch, contiguous_input
from samebits.oracles.compare import compare
from samebits.oracles.cpython import LibmMath, Oracle
from samebits.oracles.reach import can_print
from samebits.oracles.reader import read_text

IMPORTS = "from postyp import *\nfrom samebits.compiler import gpu\n"


def load(source, debug=False, **options):
    module = driver.analyze_text(IMPORTS + textwrap.dedent(source), debug=debug)
    return driver.load_module(module, Options("vulkan", verify=True, debug=debug, **options)).f


def check(source, launches, *arguments, interpret=False, **options):
    program, kernel = read_text(IMPORTS + textwrap.dedent(source)).program, load(source, **options)
    oracle = Oracle(program, "f", LibmMath())
    function = next(each for each in program.functions if each.name == "f")
    for groups, size in launches:
        launch = Launch((*groups, 1, 1)[:3], (*size, 1, 1)[:3], kernel.subgroup_size)
        given = contiguous_input(arguments, launch=launch)
        expected = oracle.run(given)
        assert expected.judged, expected.reason
        got = native.call(kernel, function, given, can_print(program, "f"))
        assert compare(expected.results, got).agrees, launch
        if interpret:
            text = IMPORTS + textwrap.dedent(source)
            (found,) = interpret_stages([Question(text, "f", Options("vulkan", **options), given, expected.results)])
            assert (found.stage, found.emitted_is_right) == (BACKEND, True), found.symptom
    return kernel


def numbers(dtype, count):
    rng = np.random.default_rng(16)
    if np.dtype(dtype.lower()).kind in "iu":
        return np.frombuffer(rng.bytes(8 * count), dtype.lower(), count).copy()
    values = (rng.standard_normal(count) * 10.0 ** rng.integers(-3, 4, count)).astype(dtype.lower())
    values[[2, 3, 9, 12]] = -0.0, 0.0, np.nan, np.finfo(values.dtype).smallest_subnormal
    return values


def check_shared(**options):
    """Arrays of every width change hands at a barrier."""
    dtypes = ["Bool", "Int8", "UInt16", "Float16", "Float32", "Int64", "Complex128"]
    lines = [
        *(f"s{n} = gpu.shared({dtype}, 21)" for n, dtype in enumerate(dtypes)),
        "me = gpu.local_id(0)",
        *(f"s{n}[me] = a{n}[gpu.global_id(0)]" for n in range(len(dtypes))),
        "gpu.barrier()",
        *(f"a{n}[gpu.global_id(0)] = s{n}[20 - me]" for n in range(len(dtypes))),
    ]
    parameters = ", ".join(f"a{n}: Array[{dtype}]" for n, dtype in enumerate(dtypes))
    source = f"@gpu.kernel\ndef f({parameters}) -> None:\n" + "".join(f"    {line}\n" for line in lines)
    arrays = [(np.arange(42) % 5 * -30).astype(dtype.lower()) for dtype in dtypes]
    check(source, [((2,), (21,))], *arrays, **options)


def atomics(dtype):
    """Each invocation uses every atomic on cells of its own, and then all use those that commute on the same ones."""
    is_float = dtype.startswith("Float")
    kinds = ["add", "min", "max"] + ([] if is_float else ["and", "or", "xor"])
    lines = [f"tile = gpu.shared({dtype}, 32)", "me = gpu.local_id(0)", "cell = gpu.global_id(0)"]
    lines += ["tile[me] = a[cell]", "if me < 8:", "    tile[24 + me] = a[me]", "gpu.barrier()"]
    for n, kind in enumerate([*kinds, "exchange"]):
        array, index = ("tile", "me") if n % 2 else ("own", "cell")
        lines.append(f"old[cell][{n}] = gpu.atomic_{kind}({array}, {index}, a[(cell + {n}) % 16])")
    lines.append("old[cell][7] = gpu.atomic_compare_exchange(tile, me, tile[me] if tile[me] > a[1] else a[0], a[5])")
    value = f"{dtype}(me + 1)" if is_float else "a[cell]"
    for n, kind in enumerate(kinds):
        array, index = ("common", n) if n % 2 == 0 else ("tile", 24 + n)
        lines.append(f"gpu.atomic_{kind}({array}, {index}, {value})")
    lines += ["gpu.barrier()", "old[cell][8] = tile[me]", "old[cell][9] = tile[24 + me % 8]"]
    parameters = ", ".join(f"{name}: Array[{dtype}]" for name in ("a", "own", "common", "old"))
    return f"@gpu.kernel\ndef f({parameters}) -> None:\n" + "".join(f"    {line}\n" for line in lines)


def check_atomics(dtype, **options):
    a = numbers(dtype, 26)
    arguments = a, a[::-1].copy(), np.arange(6).astype(a.dtype), np.zeros((26, 10), a.dtype)
    check(atomics(dtype), [((2,), (13,))], *arguments, **options)


def check_subgroups(dtype, **options):
    """Every operation, in a group of two dimensions whose last subgroup is partial."""
    folds = [
        f"{scan}{kind}(x)" for scan in ("", "inclusive_", "exclusive_") for kind in ("sum", "product", "min", "max")
    ]
    calls = [*folds, "broadcast(x, 0)", "shuffle(x, gpu.subgroup_lane() // 2)"]
    source = f"""
        @gpu.kernel
        def f(a: Array[{dtype}], out: Array[{dtype}], votes: Array[UInt64]) -> None:
            me = gpu.local_id(0) + 7 * gpu.local_id(1)
            x = a[me]
            {"; ".join(f"out[me][{n}] = gpu.subgroup_{call}" for n, call in enumerate(calls))}
            votes[me][0] = gpu.subgroup_ballot(x > a[0])
            votes[me][1] = UInt64(gpu.subgroup_any(me == 9)) + UInt64(2) * UInt64(gpu.subgroup_all(me != 3))
    """
    a = numbers(dtype, 21)
    arguments = a, np.zeros((21, len(calls)), a.dtype), np.zeros((21, 2), np.uint64)
    check(source, [((1,), (7, 3))], *arguments, **options)

"""`samebits bench`, with real compilers and workers."""

import json
from dataclasses import replace

import pytest
from samebits.compiler.options import Tools
from samebits.harness.bench import data, running
from samebits.harness.bench.running import gaps
from samebits.harness.bench.workloads import find_workloads
from samebits.harness.cli import main
from samebits.harness.commands.output.bench import omissions
from samebits.harness.targets import TargetSettings
from samebits.harness.targets.arm_registry import make_arm
from samebits.reports.benchmarks import BenchRun

SOURCE = """\
from postpyc import guvectorize, vectorize
from postyp import Array

def helper(x: float) -> float:
    return x * 3.0

@vectorize
def triple(x: float) -> float:
    return helper(x)

@vectorize
def remainder(a: int) -> int:
    return (a - 50) % 7 >> 1

@guvectorize([], "(n)->()")
def overrun(a: Array[float], out: Array[float]) -> None:
    out[0] = a[len(a)]
"""


@pytest.fixture
def source(tmp_path):
    (path := tmp_path / "mine.py").write_text(SOURCE)
    return path


@pytest.fixture
def bench(tmp_path, capsys):
    def run(*arguments):
        status = main(["bench", *map(str, arguments), "--out", str(tmp_path / "out"), "--json"])
        out, err = capsys.readouterr()
        assert "Traceback" not in err
        return status, json.loads(out), err

    return run


def statuses(reply):
    return {(each["kernel"], each["arm"]): each["status"] for each in reply["run"]["measurements"]}


def test_a_run_is_stored_and_compared(bench, source, tmp_path):
    arguments = [source, "--only", "triple,remainder", "--scale", "0.1", "--rounds", "3"]
    status, reply, shown = bench(*arguments, "--targets", "qbe,qbe/no-cse,postpyc", "--compare")
    assert status == 0
    # The baseline needs floor division here, and postpyc has no shifts.
    assert {key for key, each in statuses(reply).items() if each != "timed"} == {("remainder", "postpyc")}
    assert "Unsupported: postpyc on remainder" in shown
    assert "Nothing was compared: there is no earlier run" in shown
    assert ("qbe/no-cse", "qbe") in [(each["arm"], each["against"]) for each in reply["ratios"]]
    run = BenchRun.from_json(reply["run"])
    assert len(run.times("triple", "baseline-again")) == 3
    assert run.measurement("triple", "qbe").compile_seconds > 0
    assert {"qbe", "cc", "postpyc", "baseline cc"} <= run.versions.keys()

    def saved(name, factor, **changes):
        times = {"qbe": [factor, factor * 1.01, factor * 0.99]}
        made_up = [replace(each, seconds=times.get(each.arm, [1.0] * 3)) for each in run.measurements]
        (tmp_path / name).write_text(json.dumps(replace(run, measurements=made_up, **changes).to_json()))
        return tmp_path / name

    before = saved("before.json", 1.0, commit="1" * 40)
    status, reply, shown = bench("--show", saved("after.json", 1.15, commit="2" * 40), "--against", before)
    assert (status, [each["arm"] for each in reply["comparison"]["regressions"]]) == (1, ["qbe"])
    assert "qbe takes 15% more time on the geomean of 2 kernels in 111111111111..222222222222" in shown
    assert bench("--show", saved("same.json", 1.0), "--against", before)[0] == 0
    assert bench("--show", saved("far.json", 2.0, machine={}), "--against", before)[0] == 3
    assert bench("--show", run.id[:6])[1]["run"] == run.to_json()


@pytest.mark.parametrize(
    ("edit", "outcome", "detail"),
    [("s/=d mul/=d add/", "differs", "elements differ"), ("s/=d mul.*/=d loadd 0/", "failed", "SIGSEGV")],
)
def test_an_arm_that_goes_wrong_is_a_finding_and_has_no_time(
    bench, source, tmp_path, monkeypatch, edit, outcome, detail
):
    wrapper = tmp_path / "wrong-qbe"
    wrapper.write_text(f'#!/bin/sh\nsed -i "{edit}" kernels.ssa\nexec "{Tools.from_environment().qbe[0]}" "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("QBE", str(wrapper))
    status, reply, _ = bench(source, "--only", "triple", "--targets", "qbe", "--rounds", "1", "--scale", "0.01")
    (finding,) = reply["findings"]
    assert (status, finding["arm"], finding["status"]) == (1, "qbe", outcome)
    assert detail in finding["detail"]
    assert [each["geomean"] is None for each in reply["ratios"]] == [False, True]


def test_what_is_not_timed_is_shown(source, tmp_path, monkeypatch):
    settings = TargetSettings(tools=replace(Tools.from_environment(), qbe=(str(tmp_path / "no-qbe"),)))
    monkeypatch.setattr("samebits.harness.targets.arm_registry.DEFAULT_NAMES", ["qbe"])
    monkeypatch.setattr("samebits.harness.targets.arm_registry._RIVALS", ["cpython"])
    run = running.run_benchmarks(running.Plan([], settings, *find_workloads([source], ["helper", "overrun"]), rounds=1))
    assert not run.measurements
    absent, overrun, helper = omissions(run)
    assert absent.startswith("Absent: qbe: ")
    assert "overrun: the reference did not run on this data: IndexError" in overrun
    assert "helper: it is a helper of a ufunc" in helper
    assert gaps(run) == ["no arm ran overrun"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--only", "nothing"], "no kernel or kind matches 'nothing'"),
        (["--targets", "nothing"], "no target named 'nothing'"),
        (["--targets", "c/no-such", "--only", "axpy"], "no optional pass 'such'"),
        (["--targets", "c:asan"], "cannot be timed"),
        (["--against", "nothing"], "no stored benchmark run"),
        (["--scale", "1e6"], "the limit is 1,024"),
        (["absent.py"], "there is no file"),
    ],
)
def test_bad_usage(bench, arguments, message):
    status, reply, _ = bench(*arguments)
    assert status == 2
    assert message in reply["error"]


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ("[triple", "not valid TOML"),
        ("format = 2", "has format 2"),
        ("[tripel]", "no public function 'tripel'"),
        ("triple = 1", "must be a table"),
        ("[triple]\nloops = 1", "no key 'loops'"),
        ("[triple]\nloop = 0", "a positive integer"),
        ("[triple]\nlayouts = ['odd']", "layouts must be"),
        ("[triple]\nsizes = { n = 3 }", "no core dimension 'n'"),
        ("[triple]\nvalues = { x = [1, nan] }", "finite ranges"),
        ("[remainder]\nvalues = { a = [0.5, 2] }", "integers that fit Int64"),
    ],
)
def test_a_bad_recipe_is_named(bench, source, recipe, message):
    source.with_suffix(".bench.toml").write_text(recipe)
    status, reply, _ = bench(source, "--list")
    assert status == 2
    assert "mine.bench.toml" in reply["error"]
    assert message in reply["error"]


def test_a_recipe_from_windows_works(bench, source):
    source.with_suffix(".bench.toml").write_bytes(b"\xef\xbb\xbf[overrun]\r\nloop = 2\r\nsizes = { n = 3 }\r\n")
    assert bench(source, "--list", "--only", "overrun")[1]["kernels"][0]["data"] == "float64[2, 3]; contiguous"


def test_an_undecorated_function_is_timed_inside_a_ufunc(tmp_path):
    def outputs_of(workload):
        (folder := tmp_path / workload.name).mkdir()
        arm, arrays = make_arm("qbe", TargetSettings()), data.make_arrays(workload.operands)
        arm.build(workload.kernel, folder)
        arm.load(workload.kernel, folder)(*arrays)
        return arrays

    (path := tmp_path / "plain.py").write_text(
        "from postyp import Array\n"
        "def half(x: float, *, by: float) -> float:\n    return x / by\n"
        "def rows(result: Array[float], a: Array[float]) -> int:\n"
        "    for i in range(len(a)):\n        result[i] = a[i][0]\n    return 1\n"
        "def clear(a: Array[float]) -> None:\n    a[0] = 0.0\n"
    )
    (half, rows), (clear,) = find_workloads([path], ["half", "rows", "clear"], scale=0.1)
    assert "it needs an input that it only reads" in clear.skipped
    x, by, halves = outputs_of(half)
    assert (halves == x / by).all()
    a, firsts, returned = outputs_of(rows)
    assert (firsts == a[:, :, 0]).all()
    assert returned.tolist() == [1, 1]

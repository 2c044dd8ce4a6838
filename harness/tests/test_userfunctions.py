import numpy as np
import pytest
from samebits.harness.errors import BadInput
from samebits.harness.userfunctions import choose, modules_in, parse_arguments, task_for
from samebits.oracles.ordinary.subjects import Source

MODULE = """\
from __future__ import annotations
import numpy as np
import numpy.typing as npt

def helper(a): return a
def entry(a, n, scale=2.0, *, last=1): return helper(a)
def annotated(a: npt.NDArray[np.float32], k: int, pair: tuple[int, float], names: list[str]): return a[k, 0]
def untold(x, y): return x
def _private(x): return x
def main(): raise SystemExit
"""
EXPORTED = """\
#pythran export f(float32[:, 3] order(F), int list,
#                 str:int dict, float or uint8)
def f(a, items, table, x): return x
def plot(x): pass
"""
ARGUMENTS = """\
import numpy as np
def one(): return np.ones(3), 2
def many(): return [(np.ones(3), 2), {"a": np.ones(1), "n": 5, "last": 7}]
def bare(): return np.ones(3)
def broken(): raise ValueError("no data")
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    for name, text in {"module.py": MODULE, "exported.py": EXPORTED, "arguments.py": ARGUMENTS}.items():
        (folder / name).write_text("\ufeff" + text, newline="\r\n")
    return folder


def task_of(runner, path, name, arguments=None, only_given=False):
    (choice,), _ = choose(runner, Source.of_file(path), [name], arguments and parse_arguments(str(arguments)))
    return task_for(runner, choice, 0, 8, only_given)


@pytest.mark.parametrize(
    ("file", "chosen", "left_out"),
    [("module.py", ["entry", "annotated", "untold"], ["main"]), ("exported.py", ["f"], ["plot"])],
)
def test_which_functions_are_checked(runner, folder, file, chosen, left_out):
    choices, rest = choose(runner, Source.of_file(folder / file), (), None)
    assert ([each.found.name for each in choices], rest) == (chosen, left_out)


def test_arguments_from_annotations_have_a_rank_that_the_function_takes(runner, folder):
    a, k, pair, names = task_of(runner, folder / "module.py", "annotated").calls[0].values()
    assert (a.dtype, a.ndim, type(k), [*map(type, pair)], type(names[0])) == ("f4", 2, int, [int, float], str)


def test_arguments_from_an_export_comment(runner, folder):
    task = task_of(runner, folder / "exported.py", "f")
    given = [call.values() for call in task.calls[: task.given]]
    assert {type(x) for *_, x in given} == {float, np.uint8}
    for a, items, table, _ in given:
        assert (a.dtype, a.shape[1], np.isfortran(a), type(items[0])) == ("f4", 3, True, int)
        assert {(type(key), type(value)) for key, value in table.items()} == {(str, int)}


def test_where_nothing_tells_the_arguments_the_message_shows_how(runner, folder):
    task = task_of(runner, folder / "module.py", "untold")
    assert not task.calls and "def untold_inputs(): return (x, y,)" in task.problem and "--args" in task.problem


def test_given_arguments_come_first_and_as_they_are(runner, folder):
    task = task_of(runner, folder / "module.py", "entry", f"{folder}/arguments.py:many")
    assert (task.given, len(task.calls)) == (2, 10)
    assert [call.values()[1:] for call in task.calls[:2]] == [(2,), (5, 2.0, 7)]
    assert len(task_of(runner, folder / "module.py", "entry", f"{folder}/arguments.py:one", True).calls) == 1


@pytest.mark.parametrize(
    "saved", [{"n": 2, "other": 0, "a": [1.5]}, {"arr_0": [1.5], "arr_1": 2}, {"p": [1.5], "q": 2}]
)
def test_an_npz_is_matched_by_name_or_else_by_position(runner, folder, tmp_path, saved):
    np.savez(tmp_path / "a.npz", **saved)
    a, n = task_of(runner, folder / "module.py", "entry", tmp_path / "a.npz").calls[0].values()
    assert (a.tolist(), n, type(n)) == ([1.5], 2, int)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("entri", "arguments.py:one", "defines no function 'entri'"),
        ("helper", "arguments.py:one", "do not fit helper: too many"),
        ("entry", "arguments.py:bare", "not a tuple of arguments"),
        ("entry", "arguments.py:broken", "ValueError: no data"),
        ("entry", "arguments.py:absent", "absent"),
        ("entry", "arguments.py", "FILE.npz or FILE.py:FUNCTION"),
        ("entry", "damaged.npz", "not a zip file"),
        ("entry", "misnamed.npz", "it has n, b, and the parameters are a, n"),
    ],
)
def test_bad_arguments_are_named(runner, folder, name, arguments, message):
    (folder / "damaged.npz").write_text("text")
    np.savez(folder / "misnamed.npz", n=1, b=[1])
    with pytest.raises(BadInput, match=message):
        task_of(runner, folder / "module.py", name, folder / arguments)


def test_a_package_is_its_modules_without_tests_scripts_or_post_python(tmp_path):
    for name in ("__init__", "a", "sub/__init__", "sub/b", "tests/c", "test_d", "__main__", "post", ".hidden/e"):
        (path := tmp_path / "pack" / f"{name}.py").parent.mkdir(exist_ok=True, parents=True)
        path.write_text("from postyp import Int64" * (name == "post"))
    assert [Source.of_file(file).module for file in modules_in(tmp_path / "pack")[0]] == [
        "pack",
        "pack.a",
        "pack.sub",
        "pack.sub.b",
    ]

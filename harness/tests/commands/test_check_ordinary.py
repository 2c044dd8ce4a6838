"""Ordinary Python on the line that POST Python takes. The compiler is CPython, with two faults."""

import functools
import signal
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from samebits.harness.selection import Selection, is_ordinary
from samebits.harness.tests.judge.ordinary.editing import Editing
from samebits.harness.tests.reports.filing.github import FakeGitHub
from samebits.harness.triage.ordinary.findings import _says_nothing
from samebits.oracles.ordinary.calls import Call
from samebits.oracles.ordinary.subjects import Source, Subject, function_of

# `gcd` is wrong on one value alone, so no reduction can replace it. `hypot` is off by one in the last place.
EDITS = {
    "np.gcd(": "(lambda x, y: np.gcd(x, y) + (x == 31337))(",
    "np.hypot(": "(lambda x, y: np.nextafter(np.hypot(x, y), 9e9))(",
}


class Faulty(Editing):
    def compile_function(self, subject, arguments):
        text = functools.reduce(lambda text, edit: text.replace(*edit), EDITS.items(), subject.source.read())
        return function_of(Subject(Source.of_text(text), subject.name))


faulty, fast = Faulty("faulty"), Faulty("fast", asks=("fastmath",))
FAULTY, FAST = (f"samebits.harness.tests.commands.test_check_ordinary:{name}" for name in ("faulty", "fast"))

HEADER = "import numpy as np\n"
POST = "from postyp import f64\nopen('executed', 'w')\ndef f(x: f64) -> f64:\n    return x\n"
GOOD = "def good(a):\n    return a * 2\ndef good_inputs():\n    return (np.arange(4),)\n"
SECRET = "def bad(a):\n    return np.gcd(a, 2)\ndef bad_inputs():\n    return (np.array([31337, 5]),)\n"
ROUNDS = """
def total(a):
    return np.hypot(a, 0.3) if len(a) == 3 else np.gcd(a, 2)
def inputs():
    return (np.array([0.1, 0.2, 0.7]),)
def both_inputs():
    return [inputs(), (np.array([31337, 5]),)]
"""


@pytest.fixture
def check(project, samebits):
    def run(text, *options, target=FAULTY, reference="mine.py"):
        (project / "mine.py").write_text(HEADER + text)
        return samebits("check", reference, "--targets", target, "--jobs", 1, "--only-given", *options)

    return run


def test_both_languages_in_one_run(project, samebits):
    (project / "mine.py").write_text(HEADER + GOOD)
    (project / "post.py").write_text("def f(x: int) -> int:\n    return x\n")
    status, data = samebits("check", "mine.py", "post.py", "--targets", "c", "--jobs", 1, "--inputs", 4)
    assert data["functions"] == {"post.py: f": {"c": "agreed"}, "mine.py: good": {"c": "unsupported"}}
    assert status == 3 and "mine.py: good is unsupported on c: it takes only POST Python" in data["error"]


def test_a_file_that_is_valid_in_both_languages_is_checked_as_it_stands_on_given_arguments(project, samebits):
    (project / "both.py").write_text("def f(x: float, n: int) -> float:\n    return x * n\n")
    np.savez(project / "given.npz", x=2.5, n=3)
    status, data = samebits("check", "both.py::f", "--targets", FAULTY, "--args", "given.npz", "--only-given")
    assert status == 0 and data["function_inputs"]["both.py: f"][FAULTY]["judged"] == 1
    assert "--args" in samebits("check", "both.py", "--only-given")[1]["error"]
    [note] = Selection({project / "both.py": ["f"]}).rewritten_for([faulty])
    assert "faulty gets it rewritten" in note


def test_a_file_that_slices_a_list_stays_ordinary_since_python_copies_it(project):
    copying = "def f(x: int) -> int:\n    a = [1, 2]\n    a[:][0] = x\n    return a[0]\n"
    files = {
        "copying.py": (copying, True),
        "calling.py": ("import copying\ndef g(x: int) -> int:\n    return copying.f(x)\n", True),
        "marked.py": (f"import postyp\n{copying}", False),
        "script.py": ("def f(x: int) -> int:\n    return x\nif __name__ == '__main__':\n    print([1][1:])\n", False),
    }
    for name, (text, expected) in files.items():
        (project / name).write_text(text)
        assert is_ordinary(project / name, has_arguments=False) is expected, name


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("my model-1.2.py", b"\xef\xbb\xbf" + (HEADER + GOOD).replace("\n", "\r\n").encode()),
        ("random.py", f"# coding: latin-1\n# \xe9\n{HEADER}{GOOD}".encode("latin-1")),
        ("script.py", f"import argparse\nargparse.ArgumentParser().parse_args()\n{HEADER}{GOOD}".encode()),
    ],
    ids=["dots", "latin-1", "argparse"],
)
def test_files_as_people_save_them(project, samebits, name, data):
    (project / name).write_bytes(data)
    status, data = samebits("check", name, "--targets", FAULTY, "--only-given", "--jobs", 1)
    assert (status, data["functions"]) == (0, {f"{name}: good": {FAULTY: "agreed"}})


def test_numba_is_the_default_and_the_first_verdict_comes_before_the_table(shell):
    pytest.importorskip("numba")
    (shell.folder / "mine.py").write_text(HEADER + GOOD + "def main():\n    raise SystemExit\n")
    done = shell("check", "mine.py", "--only-given")
    assert done.status == 0 and done.data["functions"] == {"mine.py: good": {"numba": "agreed"}}
    assert "Left out of mine.py: main." in done.errors
    assert done.errors.index("good on numba, with its first arguments: agreed") < done.errors.index("Inputs judged")


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({"k.py": POST}, ["k.py"], "k.py:2"),
        ({"k.py": POST, "user.py": "import k\nimport numpy\n"}, ["user.py"], "not executed"),
        ({"k.py": POST, "m.py": HEADER + GOOD}, ["m.py", "--args", "k.py:f"], "never executed"),
        ({"kernel.py": "open('executed', 'w')\n", "case.json": "{}"}, ["kernel.py"], "kernel.py:1"),
        ({"k.py": "open('executed', 'w')\ndef f(:\n"}, ["k.py"], "k.py:2"),
        ({"k.py": "def f(x: int) -> int:\n    return x\n"}, ["k.py", "--allow-ulps", 1], "no effect on POST"),
        ({"k.py": "def f(x: int) -> int:\n    return x\n"}, ["k.py::g"], "no public function 'g'"),
    ],
)
def test_what_is_never_executed(project, samebits, files, arguments, message):
    for name, text in files.items():
        (project / name).write_text(text)
    status, data = samebits("check", *arguments, "--targets", FAULTY)
    assert status == 2 and message in data["error"] and not (project / "executed").exists()


def test_a_package_by_name_loses_only_the_module_that_cannot_be_imported(project, samebits, monkeypatch):
    (package := project / "site" / "pack").mkdir(parents=True)
    texts = {"__init__": "", "a": "import absent_module\n", "b": HEADER + GOOD + "def vague(x):\n    return x\n"}
    for name, text in (texts | {"post": POST}).items():
        (package / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(project / "site")
    status, data = samebits("check", "pack", "--targets", FAULTY, "--only-given", "--jobs", 2)
    assert [own[FAULTY] for own in data["functions"].values()] == ["agreed", "unjudged"]
    assert status == 3 and "absent_module" in data["error"] and "--args" in data["error"]
    assert "pack" not in sys.modules and not (project / "executed").exists()


@pytest.mark.parametrize(("options", "target"), [(["--allow-ulps", 1], FAULTY), ([], FAST)])
def test_rounding_that_is_allowed_passes_and_is_shown(check, options, target):
    status, data = check(ROUNDS, *options, target=target)
    assert (status, data["findings"], data["functions"]) == (0, [], {"mine.py: total": {target: "rounding"}})
    shown = data["function_inputs"]["mine.py: total"][target]
    assert shown["ulps"] == 1 and shown["nearer"] and shown["allowed"] and data["targets"][target]["allowed"] == 1
    assert data["targets"][target]["agreed"] == data["targets"][target]["failed"] == 0


def test_rounding_fails_unless_allowed_and_hides_no_fault(check):
    status, data = check(ROUNDS)
    assert status == 1 and [(each["kind"], each["ulps"]) for each in data["findings"]] == [("rounding", 1)]
    status, data = check(ROUNDS, "--allow-ulps", 9, "--args", "mine.py:both_inputs")
    assert status == 1 and [each["kind"] for each in data["findings"]] == ["wrong-value"]


def test_a_finding_goes_down_the_whole_line(project, samebits, check):
    status, data = check(SECRET)
    [finding] = data["findings"]
    name, folder = finding["id"], Path(finding["folder"])
    assert (status, finding["kind"], finding["documented"]) == (1, "wrong-value", None)
    assert samebits("replay", name)[0] == 1
    assert "ordinary Python" in samebits("promote", name, "--into", "cases")[1]["error"]
    assert samebits("merge", ".samebits", "--out", "all")[1]["findings"][0]["id"] == name
    assert (
        "31337" in (Path(samebits("report", "--out", "all")[1]["index"]).parent / f"findings/{name}.html").read_text()
    )

    with FakeGitHub() as github:
        assert samebits("file", name, "--repo", github.repo, "--send", **github.environment)[0] == 0
        [issue] = github.issues
        assert "Withheld" in issue["body"] and "3133" not in issue["title"] + issue["body"].partition("\n")[2]
    assert "31337" in samebits("file", name, "--repo", "a/b", "--with-values")[1]["actions"][0]["body"]

    assert samebits("known", "add")[1]["added"] == [name]
    assert [each["state"] for each in samebits("known", "check")[1]["known"]] == ["present"]
    status, data = check(SECRET)
    assert (status, data["findings"], data["known"][0]["hits"]) == (0, [], 1)

    (folder / "kernel.py").write_text((folder / "kernel.py").read_text() + "\nimport postyp\n")
    assert "imports POST Python" in samebits("replay", folder)[1]["error"]


def test_a_value_that_reduction_lifts_into_the_code_is_private_too():
    def is_plain(body, *arguments):
        reduced = SimpleNamespace(
            text=f"def kernel(a):\n    {body}\n", call=Call.of(arguments), unreduced="", imported=()
        )
        return _says_nothing(reduced, "")

    assert is_plain("a[0, 2:4] = a[0, 1:3].astype('int64')", np.array([[0, 0, 1, 0]]))
    assert not any(is_plain(f"return a + {value}", 1) for value in ("31337", "0.37", "len('name')", [1] * 20))
    assert not is_plain("return a", {"name": 1})


def test_ctrl_c_leaves_nothing_behind(shell):
    text = "import os, time\ndef f(a):\n    open('pid', 'w').write(str(os.getpid()))\n    time.sleep(600)\n"
    (shell.folder / "mine.py").write_text(HEADER + text + "def inputs():\n    return (np.ones(1 << 18),)\n")
    process, pid = shell.start("check", "mine.py", "--targets", FAULTY), shell.folder / "pid"
    while not (pid.exists() and pid.read_text()):
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    assert shell.finish(process).status == 130 and not psutil.pid_exists(int(pid.read_text()))

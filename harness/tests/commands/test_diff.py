import shutil
import subprocess
from pathlib import Path

import pytest
from samebits import compiler
from samebits.harness.diffing.texts import size_of, unified_diff
from samebits.reports.dashboard.site import diff_page
from samebits.reports.diffs import Diff, KernelDiff, summary

QUICK = ("--targets", "qbe", "--only", "bench/dot,bench/histogram,generated/*", "--kernels", "3", "--jobs", "1")


def git(*arguments):
    command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def checkout(project):
    shutil.copytree(Path(compiler.__file__).parent, project / "compiler", ignore=shutil.ignore_patterns("__pycache__"))
    (project / ".gitignore").write_text(".samebits\n")
    git("init", "-q")
    git("add", "-A")
    git("commit", "-qm", "first")
    return project


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def test_a_pass_that_is_off_changes_size_and_speed_and_the_work_tree_is_left_alone(samebits, checkout):
    edit(
        checkout / "compiler/backends/qbe/backend.py",
        'Pass("strength", reduce_strength,',
        'Pass("strength", lambda m: m,',
    )
    status, data = samebits("diff", "HEAD", *QUICK)
    dot = next(each for each in data["kernels"] if each["name"] == "bench/dot")
    assert (status, data["results_differ"]) == (0, 0)
    assert dot["old_size"] != dot["new_size"]
    assert next(each for each in data["kernels"] if each["name"] == "bench/histogram")["speed_ratio"] > 0
    assert 0 < dot["speed_low"] <= dot["speed_ratio"] <= dot["speed_high"]
    assert "bench/dot" in Path(data["page"]).read_text()
    assert git("status", "--short", "--ignored") == " M compiler/backends/qbe/backend.py\n!! .samebits/\n"


def test_a_commit_is_the_same_as_itself_whatever_the_work_tree_holds_and_a_wrong_result_fails(samebits, checkout):
    wrong = " {'sub' if (mnemonic, type_) == ('mul', F64) else mnemonic} "
    edit(checkout / "compiler/backends/qbe/selection.py", " {mnemonic} ", wrong)
    status, data = samebits("diff", "HEAD", "HEAD", *QUICK)
    assert (status, data["changed"], data["unchanged"] > 1, data["kernels"]) == (0, 0, True, [])
    status, data = samebits("diff", "HEAD", "--no-speed", *QUICK)
    assert (status, data["kernels"][0]["speed_ratio"]) == (1, None)
    assert any(each["name"] == "bench/dot" and each["result"] for each in data["kernels"])


def test_flags_are_part_of_the_code_and_the_sign_of_a_zero_is_part_of_a_result(samebits, checkout):
    (checkout / "compiler/.#driver.py").symlink_to("nowhere")
    arguments = "diff", "HEAD", "--no-speed", "--targets", "c", "--only", "bench/tax*", "--kernels", "0", "--jobs", "1"
    edit(checkout / "compiler/backends/c/backend.py", '"-O2",', '"-O1",')
    status, data = samebits(*arguments)
    assert (status, data["changed"]) == (0, 1)
    edit(checkout / "compiler/backends/c/selection.py", "({memory}){{1}})", "{{1}} == 0 ? -0.0 : {{1}})")
    status, data = samebits(*arguments)
    assert (status, data["results_differ"]) == (1, 1)


def test_bad_input_is_named(samebits, checkout, tmp_path_factory):
    for arguments, words in {
        ("nowhere",): "no commit 'nowhere'",
        ("HEAD", "--targets", "cpython"): "cpython",
        ("HEAD", "--repo", tmp_path_factory.mktemp("empty")): "git checkout of postc",
    }.items():
        status, data = samebits("diff", *arguments)
        assert (status, words in data["error"]) == (2, True), data


def test_numbering_is_no_change_but_swapped_operands_and_registers_are():
    old = "function f(%0, %1) {\n%2 = add %0, %1\n%3 = sub %2, %0\nreturn %3\n}"
    new = "function f(%0, %1) {\n%2 = neg %1\n%3 = add %0, %1\n%4 = sub %3, %0\nreturn %4\n}"

    def changes(a, b):
        return [line for line in unified_diff(a, b).splitlines() if line[0] in "+-"]

    assert changes(old, new) == ["+%2 = neg %1"]
    assert changes(old, old.replace("%3", "%9")) == []
    assert changes(old, old.replace("sub %2, %0", "sub %0, %2")) == ["-%3 = sub %2, %0", "+%3 = sub %0, %2"]
    assert changes("add %r8, %r9", "add %r9, %r8") == ["-add %r8, %r9", "+add %r9, %r8"]
    assert size_of("f:\n  add\n\n  # why\n}\n@l1\n  ret") == 2


def test_names_stay_text_in_the_page_and_the_summary():
    evil = "<script>alert(1)</script>"
    diff = Diff(evil, "b", (KernelDiff(evil, "c", 1, 2, result=evil, code=f"+{evil}", source=evil),), {})
    assert "<script>" not in diff_page(diff)
    assert "<script>" not in summary(diff).replace("\\<", "")

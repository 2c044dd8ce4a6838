"""The known-faults file: reading it, changing it, and living with it."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from samebits.harness.errors import BadInput
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.triage.known import KnownFault, State, load_known, review
from samebits.harness.triage.known.editing import save

WRITTEN = """\
# Ours.
format = 1

# About one.
[[fault]]
id = "one"
reason = '''
[[fault]]
is only text here'''

# --- Those below are slow to fix ---

# About two.
[[fault]]
id = "two"  # see the tracker
reason = "old"  # as of March
avoid = [["op:min:*"]]
"""
KERNELS = "from postyp import i32\n\n\ndef mix(a: i32, b: i32) -> i32:\n    return a ^ b\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_changes_keep_comments_and_line_endings(tmp_path, ending):
    path = tmp_path / "known.toml"
    path.write_text(WRITTEN, "utf-8-sig", newline=ending)
    awkward = KnownFault("three", "'''\"\"\" \\e \x1b \x7f é\n[[fault]]\n", link='a"b')
    save(path, [replace(load_known(path).faults[1], reason="new", link="there"), awkward], dropped=["one"])
    two, three = load_known(path).faults
    assert (two.reason, two.link, two.avoid, three) == ("new", "there", {frozenset(["op:min:*"])}, awkward)
    text = path.read_bytes().decode()
    assert text.startswith(f"\ufeff# Ours.{ending}") and "About one" not in text
    assert all(comment in text for comment in ("slow to fix", "About two", "see the tracker", "as of March"))


def test_comments_after_a_subtable_belong_to_the_next_entry(tmp_path):
    path = tmp_path / "known.toml"
    first = "format = 1\n[[fault]]\nid = 'a'\nreason = 'b'\n[fault.settings]\nmath = 'libm'\n# Inside a.\n\n"
    path.write_text(first + "# About c.\n[[fault]]\nid = 'c'\nreason = 'd'\n# Inside c.\n\n# The end.\n")
    save(path, dropped=["c"])
    assert path.read_text() == first + "# The end.\n"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("format = 2", "has format 2"),
        ("[[fault]]\nid = 'a'\nreason = 'b'", "must start with"),
        ("format = 1\n[fault]\nid = 'a'", "two brackets"),
        ("format = 1\n[[fault]]\nid = 'a'", "fault a needs 'reason'"),
        ("format = 1\n[[fault]]\nid = 'a'\nreasons = 'b'", "did you mean 'reason'"),
        ("format = 1\n" + "[[fault]]\nid = 'a'\nreason = 'b'\n" * 2, "twice"),
        ("format = 1\n[[fault]]\nid = 'a'\nreason = 'b'\navoid = ['op:*']", "list of lists"),
        ("format = 1\n[[fault]]\nid = 'a'\nreason = 'b'\nkernel = 'x'\ncase = '['", "reproducer that cannot be read"),
        ("format = 1\n[[fault]]\nid = 'a'\nreason = 'b'\nrecognition = '[]'", "'recognition' that cannot be read"),
        ("format = 1\n[[fault]]\nid = 'a'\nreason = 'b'\nflaky = 1", r"known\.toml: fault a .*`bool`.*flaky"),
        ("format = 1\nfault = [{id = 'a', reason = 'b'}]", "only if each fault is headed"),
        ("format = 1\nx = " + "[" * 50_000, "nested too deeply"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_bad_file_is_refused_and_left_alone(tmp_path, text, complaint):
    path = tmp_path / "known.toml"
    path.write_text(text)
    with pytest.raises(BadInput, match=complaint):
        save(path, [KnownFault("new", "why")])
    assert path.read_text() == text


def test_the_file_is_the_projects_unless_one_is_named(project):
    (project / "below").mkdir()
    assert load_known(folder=project / "below").faults == ()
    (project / "known-faults.toml").write_text(WRITTEN)
    assert len(load_known(folder=project / "below").faults) == 2
    (project / "pyproject.toml").write_text("[tool.samebits]\nknown = 'ci/faults.toml'")
    with pytest.raises(BadInput, match=r"ci/faults\.toml does not exist"):
        load_known(folder=project / "below")


def test_a_fault_is_listed_lived_with_and_then_fixed(samebits, faulty, judge, monkeypatch):
    Path("kernels.py").write_text(KERNELS)
    check = ("check", "kernels.py", "--targets", "qbe", "--jobs", 1)
    with monkeypatch.context() as broken:
        broken.setenv("QBE", str(faulty("qbe", "s/=w xor /=w or /")))
        status, found = samebits(*check)
        (finding,) = found["findings"]
        assert status == 1
        assert samebits("known", "add", "--reason", "upstream", "--link", "there")[1]["added"] == [finding["id"]]
        assert samebits("known", "add")[1]["added"] == []
        shutil.rmtree(".samebits")

        status, again = samebits(*check)
        assert (status, again["findings"], again["fixed"]) == (0, [], [])
        assert [(each["reason"], each["link"], each["hits"]) for each in again["known"]] == [("upstream", "there", 1)]

    # Only a reproducer that has run and agreed, as it was found, shows that the fault has gone.
    (fault,) = load_known().faults
    targets = make_targets(["qbe"], TargetSettings())
    others = [
        replace(fault, id="elsewhere", targets=("qbe", "c:gcc-1")),
        replace(fault, id="flaky", flaky=True),
        replace(fault, id="bare", kernel="", case=""),
        replace(fault, id="another target's", targets=("vulkan",)),
    ]
    states = [each.state for each in review(judge, [fault, *others], targets).standings]
    assert states == [State.FIXED, State.DORMANT, State.UNCHECKED, State.UNCHECKED]
    save(Path("known-faults.toml"), [replace(fault, id="elsewhere", targets=("c:gcc-1",))])
    status, pruned = samebits("known", "prune")
    assert (status, pruned["removed"], pruned["error"]) == (3, [fault.id], "could not check elsewhere")
    assert [each["id"] for each in samebits("known")[1]["known"]] == ["elsewhere"]

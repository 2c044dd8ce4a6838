"""`samebits bisect`, on the history of a `qbe` that is built from a sed script."""

import subprocess
from pathlib import Path

import pytest
from samebits import corpus
from samebits.harness.errors import BadInput
from samebits.harness.triage.bisection.checkout import Checkout
from samebits.harness.triage.bisection.search import Bisection
from samebits.harness.triage.bisection.trial import AGREES, FAILS, SKIPPED, Result

BUILD = "sh -n qbe.sh && cp qbe.sh qbe && echo more >>notes && touch litter"


def git(*arguments):
    identity = ("-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false")
    return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout.strip()


def history(texts, name="state"):
    git("init", "--initial-branch=work")
    Path(".gitignore").write_text("/qbe\n")
    commits = []
    for number, text in enumerate(texts):
        Path(name).write_text(text)
        Path("notes").write_text(str(number))
        git("add", "--all")
        git("commit", "--message", f"Step {number}")
        commits.append(git("rev-parse", "HEAD"))
    Path("mine").write_text("untracked")
    return commits


def snapshot():
    files = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    return files, git("status", "--porcelain=v2", "--branch"), git("for-each-ref"), list(Path(".git").glob("BISECT*"))


class Written:
    """A trial whose result is in the checkout."""

    build = None

    def run(self, log):
        verdict, _, kind = Path("state").read_text().partition(" ")
        if verdict == "interrupt":
            raise KeyboardInterrupt
        return Result(verdict, kind=kind)

    def built(self, log):
        return None


def search(commits, seeks_fix=False):
    return Bisection(Checkout.at(Path()), Written(), lambda *_: None).run(commits[0], commits[-1], seeks_fix)


def test_the_commit_is_found_past_one_that_does_not_build(samebits, faulty, monkeypatch, project):
    right, wrong = (faulty("qbe", edit, "qbe.sh").read_text() for edit in ("", "s/=w sub /=w add /"))
    commits = history([right, "if broken", right, wrong], "qbe.sh")
    Path("qbe").write_text(wrong)
    Path("qbe").chmod(0o755)
    monkeypatch.setenv("QBE", str(project / "qbe"))
    before = snapshot()
    case = corpus.ROOT / "conformance" / "int_modulo_signs"
    status, reply = samebits("bisect", case, "--targets", "qbe", "--good", commits[0], "--build", BUILD)
    assert status == 0, reply
    assert (reply["commit"], reply["change"]) == (commits[3], "introduced")
    assert {step["commit"]: step["verdict"] for step in reply["steps"]}.get(commits[1], SKIPPED) == SKIPPED
    assert snapshot() == before
    status, reply = samebits("bisect", case, "--targets", "qbe", "--good", commits[0], "--build", "exit 7")
    assert status == 3 and "the build exited with status 7" in reply["error"]
    assert snapshot() == before


@pytest.mark.parametrize(
    ("states", "seeks_fix", "found"),
    [
        ([AGREES, SKIPPED, AGREES, SKIPPED, AGREES, "fails a", SKIPPED, "fails a"], False, [5]),
        ([AGREES, AGREES, SKIPPED, "fails b", "fails a", "fails a"], False, [4, 3, 2]),
        (["fails a", "fails a", AGREES, AGREES, AGREES], True, [2]),
        ([AGREES, FAILS], False, [1]),
    ],
)
def test_a_commit_that_cannot_judge_or_fails_otherwise_is_skipped(project, states, seeks_fix, found):
    commits = history(states)
    git("checkout", "--detach")
    before = snapshot()
    assert search(commits, seeks_fix) == [commits[number] for number in found]
    assert snapshot() == before


@pytest.mark.parametrize(
    ("states", "error"),
    [([AGREES, "interrupt", FAILS], KeyboardInterrupt), ([FAILS, FAILS], BadInput), ([AGREES, AGREES], BadInput)],
)
def test_the_checkout_is_given_back_however_it_ends(project, states, error):
    commits = history(states)
    before = snapshot()
    with pytest.raises(error):
        search(commits)
    assert snapshot() == before


def test_it_refuses_to_start_where_work_could_be_lost(project):
    Path("old").write_text("tracked once")
    commits = history([AGREES, FAILS])
    git("rm", "old")
    with pytest.raises(BadInput, match="uncommitted changes, in old"):
        search(commits)
    git("commit", "--message", "Drop it")
    Path("old").write_text("mine now")
    with pytest.raises(BadInput, match="overwrite the untracked old"):
        search(commits)
    assert Path("old").read_text() == "mine now"

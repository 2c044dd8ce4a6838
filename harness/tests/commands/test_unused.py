"""Nothing that a user asks for is passed over without a word."""

import errno
import os
import re
from pathlib import Path

import pytest
from samebits import corpus, generators
from samebits.generators.features import case_features
from samebits.generators.features.vocabulary import Family, all_features, misspelling, parse, parse_typed
from samebits.generators.traits import program_features
from samebits.harness.bench.recipes import recipes_for
from samebits.harness.errors import BadInput
from samebits.harness.setup.project import find_project
from samebits.harness.targets import TargetSettings
from samebits.harness.targets.dialect import Dialect
from samebits.harness.targets.usage import chosen_targets
from samebits.harness.triage.findings import recorded_targets
from samebits.harness.triage.interpreting import shapes
from samebits.harness.triage.known import load_known
from samebits.harness.triage.probing import diagnosis
from samebits.oracles import casefile
from samebits.reports.findings import Finding, write_finding

OWN = """
from dataclasses import dataclass
from samebits.harness.targets.base import BaseTarget

@dataclass(frozen=True)
class Mine(BaseTarget):
    cflags: str | None = None

def with_flags(settings):
    return Mine("mine", settings.cflags)
"""


@pytest.mark.parametrize(
    "line",
    [
        "fuzz --targets qbe,vulkan --cflags=-O3",
        "check k.py --targets c --soft-float",
        "conform --targets c,qbe --device=0",
        "doctor --targets vulkan:lavapipe --device=1",
        "nightly --targets numba --no-passes",
        "reduce k.py --targets postpyc --no-workarounds",
        "fuzz --targets own:Mine --cflags=-O3",
        "bench --list --targets qbe,numba --cflags=-O3",
        "bench --list --targets cpython --math=portable",
        "bench --list --targets cpython --each-pass",
        "bench --show abc --rounds=3",
        "bisect aa --good main --build-time=1m",
    ],
)
def test_an_option_without_effect_is_refused(project, samebits, line):
    (project / "own.py").write_text(OWN)
    (project / "k.py").write_text("def f(x: int) -> int:\n    return x\n")
    status, reply = samebits(*line.split())
    assert status == 2 and f"{line.split()[-1].partition('=')[0]} has no effect" in reply["error"]


@pytest.mark.parametrize(
    ("names", "option"),
    [
        ("qbe,c:O3", {"cflags": "-g"}),
        ("numba,vulkan", {"soft_float": True, "device": "0", "no_passes": True}),
        ("vulkan:lavapipe", {"device": "lavapipe"}),
        ("bare", {"no_workarounds": True}),
        ("numba", {"math": "libm"}),
        ("own:with_flags", {"cflags": "-g"}),
    ],
)
def test_an_option_that_one_target_uses_or_has_already_is_fine(project, names, option):
    (project / "own.py").write_text(OWN)
    (project / "pyproject.toml").write_text("[tool.samebits.variants.bare]\nbase = 'qbe'\nno_workarounds = true")
    assert [target.name for target in chosen_targets(names.split(","), TargetSettings(**option))] == names.split(",")


def test_a_findings_own_options_are_not_held_against_another_target():
    finding = Finding("aa", "c", "crash", "", settings={"cflags": "-O3"})
    assert recorded_targets(finding, ["qbe"], TargetSettings())[0].name == "qbe"
    with pytest.raises(BadInput, match="--cflags has no effect on qbe"):
        recorded_targets(finding, ["qbe"], TargetSettings(cflags="-O3"))


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"lacks": ("type:float16",)}, "did you mean 'type:Float16'"),
        ({"lacks": ("kind:plain layout:steped",)}, "did you mean 'layout:stepped'"),
        ({"lacks": ("op:pow",)}, "did you mean 'op:pow:*'"),
        ({"lacks": ("maths:exp:*",)}, "did you mean 'math:exp:*'"),
        ({"lacks": ("",)}, "matches no feature"),
        ({"lacks": "type:Float16"}, "must be a tuple"),
        ({"gaps": ("SIGNED_OVERFLOW",)}, "tuple of Gap"),
        ({"refuses": ("P101",)}, "no diagnostic's code"),
        ({"pins": {"floor-divison": "§1"}}, "did you mean 'floor-division'"),
        ({"leaves_open": {"wrapping": "§1"}}, "unknown key 'wrapping'"),
        ({"largest": 0}, "positive integer"),
    ],
)
def test_a_misspelt_dialect_is_refused(fields, said):
    with pytest.raises(BadInput, match=re.escape(said)):
        Dialect(**fields)


def test_a_dialect_takes_any_collection_and_a_lone_star():
    dialect = Dialect(lacks={"type:Float16": "no halves"}.keys(), refuses="PP*")
    assert dialect.first_lacking(frozenset(["type:Float16"])) and dialect.promises_to_refuse("PP101")


def test_a_misspelt_feature_to_avoid_is_refused(project):
    (project / "known-faults.toml").write_text("format = 1\n[[fault]]\nid = 'a'\nreason = 'b'\navoid = [['op:mim:*']]")
    with pytest.raises(BadInput, match=r"fault a: in 'avoid', 'op:mim:\*' matches no feature"):
        load_known()


def test_every_feature_that_is_found_or_written_down_is_in_the_vocabulary():
    in_post_python = {*corpus.ROOT.rglob("case.json")} - {*(corpus.ROOT / "faults/numpy").rglob("case.json")}
    stored = (casefile.read_case(path.parent) for path in sorted(in_post_python))
    cases = [each.case() for each in stored if each.inputs]
    cases += [trial.case for index in range(40) if (trial := generators.generate(0, index)).case]
    found = {feature for case in cases for feature in case_features(case) | program_features(case.program)}
    assert len(found) > 300 and found <= all_features()
    written = {feature for case in cases for feature in shapes.essential_features(case)}
    written |= {each.pattern(diagnosis._ALIKE) for each in parse_typed(found, *Family)}
    assert not any(map(misspelling, written))
    assert all(parse(text).text == text for text in found)


@pytest.mark.parametrize("name", ["k.bench.TOML", "K.Bench.toml", "k.py.bench.toml", "k_bench.toml", "k.bench.tml"])
def test_a_recipe_that_is_nearly_named_right_is_refused(project, name):
    (project / name).write_text("[f]\nloop = 5\n")
    with pytest.raises(BadInput, match=r"rename it to k\.bench\.toml"):
        recipes_for(project / "k.py", ["f"])


def test_another_files_recipe_is_no_near_miss(project):
    for name in ("a_b.py", "a_b.bench.toml"):
        (project / name).touch()
    assert recipes_for(project / "ab.py", ["f"])["f"].loop is None


@pytest.mark.parametrize("name", ["known-faults.TOML", "known_faults.toml", ".known-faults.toml"])
def test_known_faults_that_are_nearly_named_right_are_refused_unless_named(project, name):
    (project / name).write_text("format = 1")
    with pytest.raises(BadInput, match=r"rename it to known-faults\.toml"):
        load_known()
    assert load_known(project / name).faults == ()


@pytest.mark.parametrize("table", ["tool.SameBits", "tools.samebits", "tool.same-bits"])
def test_a_misspelt_table_of_settings_is_refused(project, table):
    (project / "pyproject.toml").write_text(f"[{table}]\ntargets = ['qbe']")
    with pytest.raises(BadInput, match=r"rename it to \[tool\.samebits\]"):
        find_project(project)


def test_promote_on_a_full_disk_leaves_nothing(project, samebits, monkeypatch):
    case = corpus.ROOT / "regressions/round_to_plus_zero"
    write_finding(
        project / "aa", Finding("aa", "c", "crash", ""), {path.name: path.read_text() for path in case.glob("*.*")}
    )
    write = Path.write_text

    def until_full(path, text, **options):
        write(path, text[:20] if path.name == "case.json" else text, **options)
        if path.name == "case.json":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_text", until_full)
        status, reply = samebits("promote", "aa", "--into", "cases")
    assert (status, list((project / "cases").iterdir())) == (3, []) and "No space left" in reply["error"]
    assert samebits("promote", "aa", "--into", "cases")[0] == 0


@pytest.mark.parametrize("command", ["replay", "reduce"])
def test_an_option_that_a_findings_own_target_ignores_is_refused(project, samebits, command):
    files = {path.name: path.read_text() for path in (corpus.ROOT / "regressions/round_to_plus_zero").glob("*.*")}
    write_finding(project / "aa", Finding("aa", "qbe", "crash", ""), files)
    status, reply = samebits(command, "aa", "--cflags=-O3")
    assert status == 2 and "--cflags has no effect on qbe" in reply["error"]

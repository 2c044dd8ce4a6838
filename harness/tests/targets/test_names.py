"""From a name, or from a project's settings, to a target and to what installs its tools."""

import os

import pytest
from samebits.harness.errors import BadInput
from samebits.harness.setup.packages import plan_for
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.extras import needs_of
from samebits.harness.targets.registry import default_names
from samebits.harness.targets.toolchains import ARCHITECTURES

OTHER = next(name for name in ("arm64", "rv64") if not ARCHITECTURES[name].is_native)
VARIANTS = """\
[tool.samebits]
targets = ["fast", "vulkan:own"]

[tool.samebits.variants.fast]
base = "c:clang-O3"
cflags = "-funroll-loops '-DA=b c'"

[tool.samebits.variants."qbe:next"]
qbe = "build/qbe"
no_workarounds = true

[tool.samebits.variants."vulkan:own"]
driver = "icd.json"
env = { GALLIVM_PERF = "" }
"""


def target(name, **settings):
    return make_targets([name], TargetSettings(**settings))[0]


@pytest.mark.parametrize(
    ("name", "cc", "flags"),
    [
        ("c:gcc-O0", "gcc", ("-O0",)),
        ("c:clang-16-O3-native", "clang-16", ("-O3", "-march=native")),
        ("c:tcc", "tcc", ()),
        ("c:clang-asan", "clang", ("-fsanitize=address",)),
    ],
)
def test_a_name_spells_out_a_compiler_and_its_flags(name, cc, flags):
    made = target(name, cflags="-g")
    assert (made.name, made.options.tools.cc, made.options.cflags) == (name, (cc,), (*flags, "-g"))
    assert target(name, cflags=made.settings()["cflags"]) == made


@pytest.mark.parametrize(
    "name", ["c:", "c:icc", "c:gcc-", "c:gcc-O9", "c:tcc-asan", f"c:clang-{OTHER}", "qbe:mips", "cc"]
)
def test_a_name_that_means_nothing_is_refused(name):
    with pytest.raises(BadInput, match="there is no target"):
        target(name)


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_a_projects_variants_are_found_from_a_folder_below(project, saved):
    (project / "pyproject.toml").write_bytes(saved(VARIANTS))
    (project / "tests").mkdir()
    settings = TargetSettings(folder=project / "tests")
    fast, full, qbe, vulkan = make_targets(["fast", "c:fast", "qbe:next", "own"], settings)
    assert fast.options == full.options and fast.options.cflags == ("-O3", "-funroll-loops", "-DA=b c")
    assert qbe.options.tools.qbe == (str(project / "build/qbe"),) and qbe.settings()["no_workarounds"]
    assert "build/qbe does not exist" in qbe.missing() and "icd.json does not exist" in vulkan.missing()
    assert default_names(settings) == ["fast", "vulkan:own"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[tool.samebits]\nvariant = 1", "did you mean 'variants'"),
        ("[tool.samebits.variants.x]\ncc = 'gcc'", "needs 'base'"),
        ("[tool.samebits.variants.x]\nbase = 'numba'", "'base' must be"),
        ("[tool.samebits.variants.x]\nbase = 'qbe'\ncflags = '-O3'", "unknown key 'cflags'"),
        ("[tool.samebits.variants.x]\nbase = 'c'\ncflags = 3", "must be a list of strings"),
        ("[tool.samebits.variants.x]\nbase = 'c'\nmath = 'fast'", "must be one of"),
        ("[tool.samebits.variants.c]\nbase = 'c'", "not a backend's"),
        ("[tool.samebits\n", "not valid TOML"),
    ],
)
def test_a_mistake_in_the_project_is_named(project, text, complaint):
    (project / "pyproject.toml").write_text(text)
    with pytest.raises(BadInput, match=complaint):
        target("x")


def test_a_variants_variables_reach_its_own_worker_alone(project, judge):
    (project / "pyproject.toml").write_text("[tool.samebits.variants.x]\nbase = 'c'\nenv = { MARK = 'a=b c' }")

    assert [judge.call(os.getenv, "MARK", worker=target(name).worker) for name in ("x", "c")] == ["a=b c", None]


def test_a_missing_tool_gives_its_remedy_and_status_3(samebits):
    status, reply = samebits("conform", "--targets", "c:gcc-1")
    assert status == 3 and "gcc-1 was not found: run `samebits setup --targets c:gcc-1`" in reply["error"]


def test_a_sanitizer_that_reports_nothing_is_unavailable(monkeypatch):
    assert target("c:sanitize").missing() is None
    monkeypatch.setenv("CC", "tcc")
    assert "its tools fail on a trial program" in target("c:sanitize").missing()


def test_setup_knows_the_packages_of_variants():
    needs = [need for name in ("c:tcc", "c:clang-ubsan", f"qbe:{OTHER}") for need in needs_of(target(name))]
    machine = ARCHITECTURES[OTHER]
    wanted = {"tcc", "clang", "libclang-rt-dev", "qemu-user", f"gcc-{machine.machine}-linux-gnu"}
    assert wanted < set(plan_for(needs, {"ID": "debian", "VERSION_ID": "13"}).commands[-1])

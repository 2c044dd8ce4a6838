"""The commands as users run them, on the real tools and on faulty ones."""

import signal

import click
import psutil
import pytest
from samebits.harness import cli
from samebits.harness.tests.judge.fakes import still_running
from samebits.oracles.casefile import read_case
from samebits.oracles.tree import count_statements

SUB_TO_ADD = """sed -i 's/ sub / add /' "$file" """
KERNELS = """from postpyc import guvectorize, vectorize
from postpyc.math import exp
from postyp import Array, Float64, Int64


@vectorize
def marked(x: Int64, y: Int64) -> Int64:
    return (x ^ 987654321) - y


@guvectorize([], "(n)->(n)")
def running_sum(a: Array[Float64], out: Array[Float64]) -> None:
    total = 0.0
    for i in range(len(a)):
        total += a[i]
        out[i] = total


def scale(a: Array[Float64], *, by: Float64) -> Float64:
    for i in range(len(a)):
        a[i] *= by
    return exp(by)
"""
ENDLESS = """from postyp import Int64


def endless(x: Int64) -> Int64:
    while {test}:
        x |= 1
    return x
"""


def counts(agreed=0, failed=0, unsupported=0, unjudged=0):
    return {"agreed": agreed, "failed": failed, "unsupported": unsupported, "unjudged": unjudged}


@pytest.fixture
def kernels(tmp_path):
    path = tmp_path / "my [bold] kernels.py"
    path.write_bytes(b"\xef\xbb\xbf" + KERNELS.replace("\n", "\r\n").encode())
    return path


def test_a_clean_campaign_judges_on_every_backend(shell, tmp_path):
    done = shell("fuzz", "--seed", 1, "--kernels", 16, "--jobs", 1)
    assert (done.status, done.data["kernels"], done.data["findings"]) == (0, 16, [])
    assert list(done.data["targets"]) == ["c", "qbe", "direct", "vulkan"]
    for name, target in done.data["targets"].items():
        assert sum(target.values()) == 16 and target["agreed"] >= 12
        assert 0 < done.data["coverage"][name]["run"] < done.data["coverage"][name]["of"]
    assert done.data["comparisons"] > 16 * 32
    assert "cqdv" in (tmp_path / ".samebits/coverage.txt").read_text()


def test_a_qbe_that_adds_for_sub_is_caught_reduced_replayed_and_promoted(shell, tmp_path):
    qbe = shell.faulty("qbe", SUB_TO_ADD)
    done = shell("fuzz", "--targets", "qbe", "--seed", 1, "--stop-after", 1, QBE=qbe)
    [finding] = done.data["findings"]
    assert (done.status, finding["target"], done.data["ending"]) == (1, "qbe", "stop-after")
    assert done.data["oracles"]["c"]["failed"] == 0
    folder = tmp_path / finding["folder"]
    assert count_statements(read_case(folder).case().program) <= 6
    assert finding["id"] in (folder / "report.md").read_text()

    again = shell("replay", finding["id"], QBE=qbe)
    assert (again.status, [item["id"] for item in again.data["findings"]]) == (1, [finding["id"]])
    mended = shell("replay", folder.parent)
    assert (mended.status, mended.data["targets"]) == (0, {"qbe": counts(agreed=1)})

    assert shell("promote", finding["id"], "--into", "cases").status == 0
    regression = shell("replay", "cases", "--targets", "c,qbe", QBE=qbe)
    assert regression.data["targets"] == {"c": counts(agreed=1), "qbe": counts(failed=1)}


def test_ctrl_c_keeps_the_findings_so_far(shell, tmp_path):
    process = shell.start("fuzz", "--targets", "qbe", "--time", "1h", QBE=shell.faulty("qbe", "exit 1"))
    assert any("report.md" in line for line in process.stderr)
    family = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    done = shell.finish(process)
    assert (done.status, done.data["ending"]) == (1, "interrupted")
    assert all((tmp_path / finding["folder"] / "case.json").exists() for finding in done.data["findings"])
    assert "Unsupported" in done.errors
    assert not still_running(family)


def test_check_passes_on_a_users_file(shell, kernels):
    done = shell("check", kernels, "--jobs", 1)
    assert (done.status, done.data["kernels"]) == (0, 3)
    assert done.data["targets"] == dict.fromkeys(["c", "qbe", "direct", "vulkan"], counts(agreed=3))
    assert "[bold]" in done.errors


def test_check_finds_an_installed_package_by_its_name(shell, tmp_path):
    package = tmp_path / "site/installed"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("from installed.kernels import marked\nraise SystemExit('imported')")
    (package / "kernels.py").write_text(KERNELS)
    done = shell("check", "installed", "--targets", "c", "--inputs", 2, PYTHONPATH=str(package.parent))
    assert (done.status, done.data["functions"]) == (0, {f"{package}: marked": {"c": "agreed"}})


@pytest.mark.parametrize(
    ("kind", "script"),
    [
        ("compiler-crash", 'grep -q 987654321 "$file" && kill -SEGV $$'),
        ("invalid-output", """sed -i 's/987654321/nonsense/' "$file" """),
        ("crash", """sed -i '/987654321/i storel 0, 8' "$file" """),
        (
            "hang",
            """awk '/987654321/ { print "@spin" NR "\\njmp @spin" NR "\\n@on" NR } 1' "$file" >x; mv x "$file" """,
        ),
    ],
    ids=lambda value: value if " " not in value else "",
)
def test_one_bad_kernel_does_not_hide_the_others(shell, kernels, kind, script):
    done = shell("check", kernels, "--targets", "qbe", "--jobs", 1, "--inputs", 4, QBE=shell.faulty("qbe", script))
    assert (done.status, done.data["targets"]) == (1, {"qbe": counts(agreed=2, failed=1)})
    assert [finding["kind"] for finding in done.data["findings"]] == [kind]


def test_a_store_that_is_too_wide_is_a_stray_write(shell, tmp_path):
    (tmp_path / "k.py").write_text("from postyp import Array, Int32\ndef k(a: Array[Int32]) -> None:\n    a[-1] = 7\n")
    qbe = shell.faulty("qbe", """sed -i 's/storew 7,/storel 7,/' "$file" """)
    done = shell("check", "k.py", "--targets", "qbe", QBE=qbe)
    assert [finding["kind"] for finding in done.data["findings"]] == ["stray-write"]


def test_a_wrong_c_oracle_is_blamed_and_the_target_is_not(shell, kernels):
    cc = shell.faulty("cc", """sed -i 's/987654321/987654320/' "$file" """)
    done = shell("check", kernels, "--targets", "vulkan", "--jobs", 1, CC=cc)
    assert (done.status, done.data["targets"]) == (1, {"vulkan": counts(agreed=3)})
    assert {finding["target"] for finding in done.data["findings"]} == {"c"}


@pytest.mark.parametrize(
    ("test", "status", "tally"), [("x > 0", 0, counts(agreed=1)), ("x == x", 3, counts(unjudged=1))]
)
def test_inputs_that_never_end_are_unjudged(shell, tmp_path, test, status, tally):
    (tmp_path / "k.py").write_text(ENDLESS.format(test=test))
    done = shell("check", "k.py", "--targets", "c", "--inputs", 8)
    assert (done.status, done.data["targets"]["c"]) == (status, tally)
    assert done.data["inputs"]["c"]["unjudged"] > 0


def test_a_file_that_does_not_compile_shows_its_diagnostics(shell, tmp_path):
    (tmp_path / "k.py").write_text("from postyp import i64\ndef k(x: i64) -> i64:\n    return y\n")
    done = shell("check", "k.py")
    assert done.status == 2
    assert "k.py:3:12: error: PP105" in done.errors and "PP105" in done.data["error"]


@pytest.mark.parametrize(
    "variables", [{"QBE": "/nowhere/qbe"}, {"VK_ICD_FILENAMES": "/nowhere", "VK_DRIVER_FILES": "/nowhere"}]
)
def test_a_missing_tool_gives_its_remedy(shell, variables):
    done = shell("fuzz", "--kernels", 1, "--jobs", 1, **variables)
    assert done.status == 3
    assert "samebits setup" in done.data["error"]


@pytest.mark.parametrize(
    "arguments",
    [
        "fuzz --targets llvm",
        "fuzz --targets vulkan --math libm",
        "fuzz --time soon",
        "fuzz --shard 3/2",
        "fuzz --kernels 1 --out /dev/null/out",
        "check absent.py",
        "replay 3fa9c1d2",
        "frobnicate",
    ],
)
def test_bad_usage_is_still_one_json_object(shell, arguments):
    done = shell(*arguments.split())
    assert done.status == 2
    assert done.data["error"] in done.errors


def test_doctor_names_the_tools_and_probes_the_workarounds(shell):
    done = shell("doctor")
    assert done.status == 0
    assert done.data["tools"]["qbe"]["path"].endswith("qbe") and done.data["device"]["name"]
    assert {item["target"] for item in done.data["workarounds"]} >= {"qbe", "vulkan"}
    assert all(item["works"] for item in done.data["workarounds"])


def test_doctor_notices_a_tool_that_is_there_but_broken(shell):
    done = shell("doctor", "--targets", "c,qbe", QBE=shell.faulty("qbe", "exit 1"))
    assert (done.status, [target["available"] for target in done.data["targets"].values()]) == (3, [True, False])


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_every_help_has_an_example(name):
    context = click.Context(cli.samebits)
    text = cli.samebits.get_command(context, name).get_help(context)
    assert "--json" in text and f"samebits {name}" in text.partition("Example:")[2]

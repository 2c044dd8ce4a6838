import json
import os
import signal
import sys
import time

import pytest
from samebits.harness.cli import main
from samebits.harness.tests.shell import Shell

pytest.importorskip("numba")

# It has no main guard. Its fork is killed in the middle of its work, and its other child is a new Python.
SCRIPT = """\
import os, subprocess, sys
import numba
from numba.extending import overload

print("started", sys.argv[1:])
STEP = 1
STEP += 1

def scaled(x):
    pass

@overload(scaled)
def _(x):
    return lambda x: x * STEP

@numba.njit("i8(i8)")
def in_fork(x):
    return scaled(x)

@numba.njit
def in_child(x):
    return x * x

if sys.argv[1:]:
    in_child(2**40)
    os._exit(0)
if not os.fork():
    in_fork(3)
    os.kill(os.getpid(), 9)
os.wait()
subprocess.run([sys.executable, __file__, "child"])
with open("runs", "a") as file:
    file.write("once")
"""


@pytest.fixture
def watch(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    handler = signal.getsignal(signal.SIGTERM)

    def run(*words):
        status = main(["watch", "--json", *words])
        output, errors = capfd.readouterr()
        return status, json.loads(output), errors

    yield run
    signal.signal(signal.SIGTERM, handler)


def test_a_script_and_its_children_are_checked_and_it_is_not_run_again(watch, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    status, data, errors = watch("--only-given", "--jobs", "1", "--", sys.executable, "script.py")
    assert data["functions"] == {
        "script.py: in_fork": {"numba": "agreed"},
        "script.py: in_child": {"numba": "wrong-value"},
    }
    assert (status, data["command_status"], len(data["findings"])) == (1, 0, 1)
    assert "started []" in errors
    assert (tmp_path / "runs").read_text() == "once"


def test_a_python_that_never_imports_numba_is_as_it_was(watch, tmp_path, monkeypatch):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "sitecustomize.py").write_text("MINE = 'mine'")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "own"))
    monkeypatch.setenv("GITHUB_TOKEN", "kept")
    code = (
        "import os, sys, sitecustomize; ours = [n for n in sys.modules if n.startswith(('numpy', 'samebits'))];"
        "print(sitecustomize.MINE, ours, os.listdir(), os.environ['GITHUB_TOKEN'], 'samebits-watch' in str(sys.path));"
        "sys.exit(5)"
    )
    status, data, errors = watch("--", sys.executable, "-B", "-c", code)
    assert "mine [] ['own'] kept False\n" in errors
    assert (status, data["command_status"]) == (3, 5)
    assert "the command exited with status 5" in data["error"]
    assert "no function of Numba's was called" in data["error"]


def test_another_environment_is_named(watch, tmp_path):
    (tmp_path / "numba.py").touch()
    status, data, _ = watch("--", sys.executable, "-c", "import numba")
    assert status == 3
    assert data["error"].startswith(f"cannot watch {sys.executable}: ")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--", sys.executable, "-I", "-c", ""], 3, "no Python could be watched"),
        (["--", "./missing"], 2, "cannot run ./missing: No such file"),
        (["--targets", "c", "--", "true"], 2, "c takes only POST Python"),
    ],
)
def test_what_cannot_be_watched_is_no_success(watch, words, status, message):
    got, data, _ = watch(*words)
    assert got == status
    assert message in data["error"]


def test_a_signal_reaches_the_command_and_the_recording_is_removed(tmp_path):
    shell = Shell(tmp_path)
    # `Shell` adds --json at the end, where it would be the command's.
    process = shell.start("watch", "--json", "--", "sh", "-c", "echo $$ > new; mv new pid; exec sleep 600")
    while not (tmp_path / "pid").exists() and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(signal.SIGTERM)
    assert shell.finish(process).status == 130
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)

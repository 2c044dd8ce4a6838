"""What the tests of JAX and PyTorch share."""

import json
import subprocess
import sys
from importlib.metadata import version

from samebits import corpus
from samebits.harness.judge.ordinary.verdicts import FunctionTask, judge_function
from samebits.harness.targets import TargetSettings, make_targets
from samebits.oracles.ordinary.calls import Call
from samebits.oracles.ordinary.subjects import Source, Subject


def verdict_of(runner, name, text, *calls):
    subject = Subject(Source.of_text(f"import numpy as np\n{text}\n"), "kernel")
    task = FunctionTask(subject, tuple(map(Call.of, calls)), len(calls))
    return judge_function(runner, task, make_targets([name], TargetSettings())).verdicts[name]


def samebits(folder, *arguments):
    """Returns the JSON of a command that ran to its end."""
    command = [sys.executable, "-m", "samebits.harness.cli", *map(str, arguments), "--jobs", "1", "--json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=1800)
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)


def check_that_a_reproducer_shows_its_fault(name, folder, text):
    (folder / "mine.py").write_text(f"import numpy as np\n{text}\n")
    (finding,) = samebits(folder, "check", "mine.py::kernel", "--targets", name, "--only-given")["findings"]
    script = folder / finding["folder"] / "reproduce.py"
    assert "samebits" not in script.read_text()
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "They differ."), done.stderr
    return finding


def check_a_short_campaign(name, folder, programs):
    extent = "--seed", 1, "--kernels", programs, "--stop-after", 1
    counts = samebits(folder, "fuzz", "--language", "numpy", "--targets", name, *extent)["targets"][name]
    assert counts["agreed"] + counts["failed"] > counts["unsupported"]


def check_that_the_corpus_shows_its_faults(runner, name):
    """In the version in which they were seen. A later one may have mended some, but a case must still be judged."""
    folders = sorted((corpus.ROOT / "faults/numpy" / name).glob("*/"))
    assert folders
    for folder in folders:
        names = {}
        exec(text := (folder / "kernel.py").read_text(), names)
        outcome = verdict_of(runner, name, text, names["inputs"]()).outcome
        notes = json.loads((folder / "case.json").read_text())["notes"]
        is_that_version = f"{name}: {version(name)};" in notes["versions"]
        assert outcome == notes["kind"] if is_that_version else outcome.judged, folder.name

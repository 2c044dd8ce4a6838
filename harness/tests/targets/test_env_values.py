"""The names in a variant's `env` may leave the machine, and the values may not."""

import json
import os
import random
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from samebits.harness.targets import TargetSettings, make_targets
from samebits.harness.targets.loading import own_tools
from samebits.harness.targets.reproducers import vulkan_runner
from samebits.harness.triage.findings import read_folder
from samebits.harness.triage.known import load_known
from samebits.reports.findings import Finding
from samebits.reports.redaction import Redactor
from samebits.reports.reproducers import asking_by_name
from samebits.reports.store import BENCH, open_store, read_store, scrubbing

KEY = "hunter-2024-zebra's key"
KERNEL = "from postpyc import vectorize\n@vectorize\ndef kernel(a: float, b: float) -> float:\n    return a - b\n"
ECHOING = """#!/bin/sh
case "$*" in
    *--version*) echo "cc 1.0, licensed to $LICENCE" ;;
    *kernels.c*) echo "error: licence $LICENCE has expired" >&2; exit 1 ;;
    *) exec cc "$@" ;;
esac
"""
# Reproducers as they were when they held the values.
OLD_FILES = {
    "shell": {"reproduce.sh": f'#!/bin/sh\nrun() {{\n    :\n}}\nexport LICENCE={shlex.quote(KEY)}\necho "$LICENCE"\n'},
    "python": {"reproduce.py": f"OPTIONS = dict(backend='c', tools={ {'environment': (('LICENCE', KEY),)}!r})\n"},
    "vulkan": {
        "reproduce.py": "import json, os, sys\nif run := json.load(open('dispatch.json')):\n"
        '    for variable, value in run["environment"].items():\n        os.environ.setdefault(variable, value)\n',
        "dispatch.json": json.dumps({"environment": {"GALLIVM_PERF": "nopt", "LICENCE": KEY}}),
    },
}


def variant(project, **keys):
    lines = [f"{name} = {json.dumps(value)}" for name, value in keys.items()]
    text = "\n".join(["[tool.samebits.variants.v]", *lines, f'env = {{ LICENCE = "{KEY}", LEVEL = "1" }}'])
    (project / "pyproject.toml").write_text(text)
    (project / "k.py").write_text(KERNEL)


def leaks(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name != "pyproject.toml"]
    return [path.name for path in files if re.search(b"hunter|zebra", path.read_bytes())]


def run_in(folder, script, **variables):
    command = ["sh" if script.endswith(".sh") else sys.executable, script]
    return subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)


def test_no_output_or_file_has_the_value_and_the_reproducer_asks_for_it(project, samebits):
    variant(project, base="c", cc="./echoing")
    (project / "echoing").write_text(ECHOING)
    (project / "echoing").chmod(0o755)
    status, checked = samebits("check", "k.py", "--targets", "v", "--jobs", "1")
    [finding] = checked["findings"]
    assert status == 1 and "licence [LICENCE] has expired" in finding["cause"]
    [draft] = samebits("file", "--repo", "team/compiler")[1]["actions"]
    assert "exit status 1\n" in draft["body"] and "licensed to \\[LICENCE]" in draft["body"]
    assert samebits("known", "add", finding["id"], "--reason", "no licence")[0] == samebits("report")[0] == 0
    (project / "printed.json").write_text(json.dumps([checked, draft]))
    assert leaks(project) == []

    folder = project / ".samebits/findings" / finding["id"]
    assert "LICENCE: set it" in run_in(folder, "reproduce.sh").stderr
    assert "licence mine has expired" in run_in(folder, "reproduce.sh", LICENCE="mine", LEVEL="1").stderr


def test_pythons_reproducer_asks_too_but_keeps_a_drivers_manifest(project, monkeypatch):
    variant(project, base="vulkan", driver="icd.json")
    [target] = make_targets(["v"], TargetSettings())
    variables = dict(own_tools(target.options.tools)["environment"])
    assert (variables["LICENCE"], variables["VK_DRIVER_FILES"]) == (None, str(project / "icd.json"))
    assert "hunter" not in repr(target)
    (project / "dispatch.json").write_text(json.dumps({"environment": {"LICENCE": None}}))
    (project / "reproduce.py").write_text(Path(vulkan_runner.__file__).read_text())
    assert "LICENCE: set it" in run_in(project, "reproduce.py").stderr


def write_old_store(out, files, monkeypatch):
    said = f"error: licence {KEY} has expired"
    finding = Finding("aa", "v", "crash", said, detail=f"exit status 1\n{said}", source=KERNEL, reproducer=list(files))
    finding.versions["cc"] = f"cc 1.0 {KEY}"
    finding.recognition["key"] = said.replace("2024", "N")
    case = json.dumps({"format": 1, "entry": "kernel", "inputs": []})
    with monkeypatch.context() as patch:
        patch.setattr(scrubbing, "project_secrets", lambda *_: set())
        with open_store(out) as store:
            run = store.start_run("fuzz")
            store.save_finding(run, finding, {**files, "kernel.py": KERNEL, "case.json": case})
            store.claim(run)
            store.put_checkpoint(run, {"errors": [said]})
            store.update_run(run, {"targets": {"v": {"unjudged": {said: 3}}}})
            store.add_record(BENCH, {"measurements": [{"detail": said[:27]}]})


@pytest.mark.parametrize("kind", [*OLD_FILES, "no reproducer"])
def test_an_old_store_is_read_clean_and_then_rewritten(project, monkeypatch, kind):
    out = project / "out"
    if kind not in OLD_FILES:
        variant(project, base="c")
    write_old_store(out, OLD_FILES.get(kind, {}), monkeypatch)
    assert {"store.sqlite", "finding.json", "report.md"} <= set(leaks(out))
    assert read_folder(out / "findings/aa")[0].cause == "error: licence [LICENCE] has expired"
    with read_store(out) as store:
        [entry] = store.findings()
        assert not re.search("hunter|zebra", repr([entry, store.files("aa"), store.runs(), store.records(BENCH)]))
    with open_store(out) as store:
        assert store.findings() == [entry] and (entry.finding.id, entry.finding.source) == ("aa", KERNEL)
    assert leaks(out) == []
    before = (out / "store.sqlite").read_bytes()
    open_store(out).close()
    assert (out / "store.sqlite").read_bytes() == before


@pytest.mark.parametrize(("kind", "script"), [("shell", "reproduce.sh"), ("vulkan", "reproduce.py")])
def test_an_old_reproducer_still_runs(tmp_path, kind, script):
    files, taken = asking_by_name(OLD_FILES[kind])
    assert taken == {("LICENCE", KEY)}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert "LICENCE: set it" in run_in(tmp_path, script).stderr
    assert run_in(tmp_path, script, LICENCE=KEY).returncode == 0


def test_an_old_known_fault_reads_as_todays_message_does(project):
    variant(project, base="c")
    cause = {"format": 1, "culprit": "cc", "stage": "", "basis": "", "broken": [], "key": "no hunter-N-zebra's key"}
    entry = f'id = "aa"\nreason = "r"\ncause = "no {KEY}"\nrecognition = {json.dumps(json.dumps(cause))}'
    (project / "known-faults.toml").write_text(f"format = 1\n[[fault]]\n{entry}")
    [fault] = load_known().faults
    assert (fault.id, fault.cause, fault.as_cause().key) == ("aa", "no [LICENCE]", "no [LICENCE]")


def test_a_value_is_hidden_however_it_is_quoted_or_cut():
    choose = random.Random(0)
    for _ in range(200):
        value = "QZ" + "".join(choose.choices("ab1 '\"\\$é[].", k=choose.randint(6, 20))) + "ZQ"
        redactor = Redactor(frozenset([("KEY", value)]))
        for shown in (value, repr(value), json.dumps(value), shlex.quote(value), value[:7], f"\n{value[-7:]}"):
            text = redactor.text(f"cc failed: {shown}")
            assert not re.search("QZ|ZQ", text) and redactor.text(text) == text, (value, shown)
            assert redactor.may_occur_in(json.dumps(shown))


def test_an_ordinary_word_is_hidden_only_after_its_name():
    redactor = Redactor(frozenset([("PIN", "1"), ("LOG", "error"), ("MODE", "wrong-value")]))
    assert (
        redactor.text("exit status 1\nerror: PIN=1 'LOG': 'error'") == "exit status 1\nerror: PIN=[PIN] 'LOG': '[LOG]'"
    )
    record = {"kind": "wrong-value", "source": "x = 1  # wrong-value"}
    assert redactor.record(record) == record


def test_a_dying_workers_last_words_are_redacted(project):
    from samebits.harness.judge import Judge
    from samebits.harness.workers.process import WorkerDied

    variant(project, base="c")
    [target] = make_targets(["v"], TargetSettings())
    with Judge() as judge, pytest.raises(WorkerDied, match=r"refused \[LICENCE\]"):
        judge.call(os.system, 'echo "refused $LICENCE"; kill -9 $PPID', worker=target.worker)

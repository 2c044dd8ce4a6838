import json
import os
import shlex
import sys
from pathlib import Path
from unittest import mock

import pytest
from samebits.compiler.options import Tools
from samebits.harness.cli import main
from samebits.harness.judge import Judge
from samebits.harness.judge.ordinary.runner import Runner
from samebits.harness.tests.shell import Shell
from samebits.harness.workers.supervisor import collect_seldom

# As in the command and its workers. At Python's default, the collector takes up to a quarter of a test's time.
collect_seldom()


@pytest.fixture(scope="module")
def judge():
    with Judge() as judge:
        yield judge


@pytest.fixture(scope="module")
def runner():
    runner = Runner()
    yield runner
    runner.close()


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty project, as the current folder. What is imported from it is forgotten afterwards."""
    (tmp_path / "pyproject.toml").write_text("")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__", "")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def samebits(project, capsys):
    """Runs a command in this process, and gives its status and its JSON."""

    def run(*arguments, **variables):
        capsys.readouterr()
        with mock.patch.dict(os.environ, variables):
            status = main([*map(str, arguments), "--json"])
        printed = capsys.readouterr()
        assert "Traceback" not in printed.err, printed.err
        return status, json.loads(printed.out)

    return run


@pytest.fixture
def shell(tmp_path):
    """For what needs a process of its own: signals, the start-up, and what is left behind at the exit."""
    return Shell(tmp_path)


@pytest.fixture
def faulty(project):
    """Makes a `cc` or `qbe` that first edits the kernels with a sed script."""
    tools = Tools.from_environment()

    def make(tool, edit, name="faulty tool"):
        path = Path(project, name)
        real = shlex.join(getattr(tools, tool))
        script = f'sed -i -E {shlex.quote(edit)} "$file"'
        loop = f'for file; do case "$file" in *kernels.ssa | *kernels.c) {script};; esac; done'
        path.write_text(f'#!/bin/sh\n{loop}\nexec {real} "$@"\n')
        path.chmod(0o755)
        return path

    return make

import json
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest
from click.testing import CliRunner
from samebits.harness.commands import file
from samebits.harness.tests.reports.filing.github import FakeGitHub
from samebits.harness.tests.reports.filing.samples import FILES, finding
from samebits.reports.store import open_store


@dataclass
class Finished:
    status: int
    data: dict
    shown: str

    @property
    def done(self):
        return [(step["action"], step["finding"]) for step in self.data["actions"] if step["done"]]

    @property
    def reasons(self):
        return {step["finding"]: step["reason"] for step in self.data["left_alone"]}


@dataclass
class Machine:
    """A folder of results, and `samebits file` on it."""

    out: Path
    github: FakeGitHub

    def finds(self, name, files=FILES, **fields):
        with open_store(self.out) as store:
            store.save_finding(store.start_run("fuzz"), finding(name, **fields), files, at=time.time())

    def replays(self, name, failed):
        with open_store(self.out) as store:
            store.record_replay(store.start_run("replay"), name, failed, at=time.time())

    def previews(self, *arguments, **variables):
        arguments = ["--repo", self.github.repo, "--out", str(self.out), "--json", *arguments]
        environment = self.github.environment | variables
        result = CliRunner().invoke(file.command, arguments, env=environment, standalone_mode=False)
        assert result.exception is None and "Traceback" not in result.output, result.output
        return Finished(result.return_value, json.loads(result.output.splitlines()[-1]), result.output)

    def sends(self, *arguments, **variables):
        return self.previews("--send", *arguments, **variables)


@pytest.fixture
def github():
    with FakeGitHub() as server:
        yield server


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that the command would have slept."""
    asked = []
    monkeypatch.setattr(file, "Client", partial(file.Client, sleep=asked.append))
    return asked


@pytest.fixture
def here(tmp_path, github):
    return Machine(tmp_path / "here", github)


@pytest.fixture
def there(tmp_path, github):
    return Machine(tmp_path / "there", github)

"""Builds whatever is checked out, and replays the finding on it."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

FAILS, AGREES, SKIPPED = "fails", "agrees", "skipped"


class Result(NamedTuple):
    """The outcome at one commit. `kind` is the kind of failure, if it failed."""

    verdict: str
    detail: str = ""
    kind: str = ""


@dataclass(frozen=True)
class CommitTest:
    """Tests a commit: runs `build` in `root`, then `samebits replay` with the arguments `replay` in `folder`."""

    root: Path
    folder: Path
    build: str | None
    seconds: float | None
    replay: Sequence[str]

    def run(self, log: Path) -> Result:
        if problem := self.built(log):
            return Result(SKIPPED, problem)
        # A new process, since the compiler may be a Python package that this one has imported.
        command = [sys.executable, "-P", "-m", f"{str(__package__).rsplit('.', 2)[0]}.cli", "replay", *self.replay]
        with log.open("ab") as errors:
            done = subprocess.run(
                [*command, "--no-known", "--json"],
                cwd=self.folder if self.folder.is_dir() else self.root,
                env=_environment(),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        try:
            return _result(json.loads(done.stdout))
        except (ValueError, LookupError, TypeError):
            return Result(SKIPPED, f"the replay exited with status {done.returncode}, and gave no result")

    def built(self, log: Path) -> str | None:
        """Runs the build command. Returns why it failed, or None."""
        if not self.build:
            return None
        with log.open("ab") as output:
            try:
                status = _run_group(self.build, self.root, output, self.seconds)
            except subprocess.TimeoutExpired:
                return f"the build took more than {self.seconds:g} s"
        return f"the build exited with status {status}" if status else None


def _result(reply: dict[str, Any]) -> Result:
    if "error" in reply:
        return Result(SKIPPED, reply["error"].partition("\n")[0])
    if reply["findings"]:
        kind = reply["findings"][0]["kind"]
        return Result(FAILS, kind, kind)
    return Result(AGREES)


def _environment() -> dict[str, str]:
    # Python takes cached bytecode for fresh if its source has the same size and was written in the same second.
    return os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}


def _run_group(command: str, folder: Path, output: IO[bytes], seconds: float | None) -> int:
    """Runs a shell command for its status, then kills all that it started, lest that write to the checkout later."""
    process = subprocess.Popen(
        command,
        shell=True,
        cwd=folder,
        env=_environment(),
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    try:
        return process.wait(seconds)
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

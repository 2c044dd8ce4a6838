"""Runs the outside tools."""

import os
import shutil
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from .errors import ToolFailed, ToolMissing

_OUTPUT_LIMIT = 4000


def missing_tool(command: Sequence[str], what: str, variable: str) -> str | None:
    """The remedy, if `command` cannot be started."""
    if shutil.which(command[0]):
        return None
    return f"{what} was not found as {command[0]!r}: run `samebits setup`, or set {variable} to its path"


def run_tool(command: Sequence[str], arguments: Sequence[str], folder: Path) -> str:
    """Run a tool in `folder`, and return what it prints. Raises ToolFailed unless it succeeds."""
    tool = Path(command[0]).name
    try:
        done = subprocess.run([*command, *arguments], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        raise ToolMissing(f"cannot run {command[0]!r} ({error.strerror}): run `samebits setup`") from None
    if done.returncode:
        ending = signal.strsignal(-done.returncode) if done.returncode < 0 else f"exit status {done.returncode}"
        output = (done.stderr or done.stdout).decode(errors="replace").strip()[:_OUTPUT_LIMIT]
        raise ToolFailed(tool, f"{ending}\n{output}".strip())
    return done.stdout.decode(errors="replace")


def tool_identity(command: Sequence[str]) -> str:
    """Text that changes when the tool is replaced or edited, or when it reports another version."""
    files = [Path(found).resolve() for word in command if (found := shutil.which(word) or _existing(word))]
    stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    version = subprocess.run([*command, "--version"], stdin=subprocess.DEVNULL, capture_output=True)
    return repr((tuple(command), stamps, version.stdout))


def _existing(word: str) -> str | None:
    return word if os.path.isfile(word) else None

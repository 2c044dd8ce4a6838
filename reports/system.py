"""Calls on the operating system: atomic replacement, locks, and the output and CPU time of processes."""

from __future__ import annotations

import fcntl
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write, which takes the place of `path` if the block succeeds.

    The caller keeps other writers out. What a kill leaves half written, the next call removes.
    """
    new = path.with_name(f".{path.name}.new")
    new.unlink(missing_ok=True)
    try:
        yield new
        new.replace(path)
    finally:
        new.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Waits for an exclusive lock on the folder, and holds it for the block."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def output_of(*command: str) -> str:
    """Returns what the command prints, stripped, or "" if it is missing, fails or hangs."""
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace").strip()


def cpu_seconds(pid: int | None = None) -> float:
    """Returns the CPU time of a process, by default this one, and of all its descendants, running or ended."""
    total = 0.0
    with suppress(psutil.Error):
        for each in [(process := psutil.Process(pid)), *process.children(recursive=True)]:
            with suppress(psutil.Error):
                total += sum(each.cpu_times()[:4])
    return total

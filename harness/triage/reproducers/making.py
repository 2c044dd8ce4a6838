"""Chooses the reproducer that fits the culprit, and tries those that leave postc out."""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ....compiler.backends.vulkan.session import device_info
from ....compiler.options import Options
from ...interpreters.machine import NotUnderstood
from ...judge import Judge
from ...targets.postc import PostcTarget
from ..records import Failure
from ..stages import WrongStage
from .native import native_reproducer
from .vulkan import vulkan_reproducer

_SECONDS = 30
# The harness sets it for its workers, and it changes how Mesa compiles a shader.
_DRIVER_VARIABLES = ("GALLIVM_PERF",)


def toolchain_reproducer(judge: Judge, failure: Failure, target: PostcTarget, located: WrongStage) -> dict[str, str]:
    """Returns the files of a reproducer in the outside tool's own language, or none if it cannot be made."""
    expected = failure.verdict.expected
    if target.options.backend != "vulkan":
        return native_reproducer(target.options, located.files, located.staged, expected) if located.files else {}
    if not (located.files and located.staged and expected):
        return {}
    try:
        return vulkan_reproducer(
            located.files, located.staged, expected, *judge.call(_driver, target.options, worker=target.worker)
        )
    except NotUnderstood:
        return {}


def _driver(options: Options) -> tuple[str, dict[str, str]]:
    variables = {name: os.environ[name] for name in _DRIVER_VARIABLES if name in os.environ}
    return device_info(options).name, variables | dict(options.tools.environment)


def reproduces(files: Mapping[str, str], options: Options) -> bool:
    """Runs a toolchain reproducer, with the tools that showed the fault."""
    tools = {"CC": options.tools.cc, "QBE": options.tools.qbe}
    environment = (
        os.environ
        | dict(options.tools.environment)
        | {name: words[0] if len(words) == 1 else shlex.join(words) for name, words in tools.items()}
    )
    command = ["sh", "reproduce.sh"] if "reproduce.sh" in files else [sys.executable, "-S", "reproduce.py"]
    with tempfile.TemporaryDirectory(prefix="samebits-") as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        try:
            done = subprocess.run(
                command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS
            )
        except subprocess.TimeoutExpired:
            return True
    return done.returncode != 0

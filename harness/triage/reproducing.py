"""Has a backend's reproducers written for a failure, and tries those that leave postc out."""

import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ...compiler.options import Options
from ..judge import Judge
from ..targets.postc import PostcTarget
from ..targets.reproducers.python import kernel_script, refusal_script
from .records import Failure
from .stages import WrongStage

_SECONDS = 30


def python_reproducer(failure: Failure, options: Options) -> dict[str, str]:
    """Returns a `reproduce.py` that compiles the `kernel.py` beside it with postc, and checks for the failure."""
    if failure.task.case is None:
        return {"reproduce.py": refusal_script(options, failure.task.refusal)}
    case = failure.task.case if failure.needs_a_call else None
    return {"reproduce.py": kernel_script(options, failure.export, case, failure.verdict.expected)}


def toolchain_reproducer(judge: Judge, failure: Failure, target: PostcTarget, located: WrongStage) -> dict[str, str]:
    """Returns the files of a reproducer in the outside tool's own language, or none if it cannot be made."""
    if not located.files:
        return {}
    arguments = target.options, located.files, located.staged, failure.verdict.expected
    return judge.call(target.adapter.reproducer, *arguments, worker=target.worker)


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

"""Writes the reproducer that fits a failure's target and culprit, and tries one that leaves samebits out."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ...compiler.options import Options
from ..judge import Judge
from ..targets.backends import toolchain_owner
from ..targets.base import NEEDS_SAMEBITS, BaseTarget
from ..targets.outcomes import Outcome, Trouble
from ..targets.postc import PostcTarget
from ..targets.reproducers.python import kernel_script, refusal_script
from ..targets.reproducers.script import accepting_script, calling_script, compiling_script
from .interpreting.blame import Basis, find_wrong_stage
from .interpreting.stages import WrongStage
from .promised import promised_part
from .records import Cause, Failure

_SCRIPT = "reproduce.py"
_SECONDS = 30
_BROKEN_SCRIPT = re.compile(
    r"(?m)^(NameError|ModuleNotFoundError|ImportError: cannot import|SyntaxError|Indentation|AttributeError: 'Record')"
)


class Reproducer(NamedTuple):
    """A reproducer's files by name, and what a run of it showed. It `casts_doubt` if that leaves the culprit open."""

    files: Mapping[str, str]
    evidence: str = ""
    casts_doubt: bool = False


def write_reproducer(judge: Judge, failure: Failure, cause: Cause) -> Reproducer:
    """Returns a reproducer that needs only the culprit. If that is not postc, it has been run once."""
    target = failure.target
    if isinstance(target, BaseTarget):
        script, doubt = tried_script(failure, target)
        evidence = f"The reproducer was run once, and {doubt or 'shows the fault'}."
        if need := re.search(rf"(?m)^{NEEDS_SAMEBITS}(.*)", script):
            evidence += f" It needs samebits{need[1]}"
        return Reproducer({_SCRIPT: script}, evidence, bool(doubt)) if script else Reproducer({})
    if not isinstance(target, PostcTarget) or not toolchain_owner(cause.culprit):
        return Reproducer(untried_files(failure))
    if not (files := toolchain_reproducer(judge, failure, target, find_wrong_stage(judge, failure))):
        return Reproducer(untried_files(failure))
    if reproduces(files, target.options):
        return Reproducer(files, "The reproducer fails with nothing of ours in it.")
    # Only another toolchain that was right behind the same loader, or a workaround that cures it, clears the loader.
    is_cleared = target.adapter.has_independent_toolchains or cause.basis == Basis.WORKAROUND
    return Reproducer(untried_files(failure), "Called without our loader, the same code does not fail.", not is_cleared)


def untried_files(failure: Failure) -> dict[str, str]:
    """Returns a script that puts the failure to its target, or no files if the target cannot be scripted."""
    target = failure.target
    if isinstance(target, BaseTarget) and (script := foreign_script(failure, target)):
        return {_SCRIPT: script}
    return python_reproducer(failure, target.options) if isinstance(target, PostcTarget) else {}


def foreign_script(failure: Failure, target: BaseTarget, with_surroundings: bool = False) -> str:
    """Returns a script that shows the failure, or "" if the target cannot script compiling an invalid program."""
    case, verdict = failure.task.case, failure.verdict
    if case is None:
        return accepting_script(target, failure.source)
    script = compiling_script(target, case, failure.source)
    if failure.needs_a_call:
        trouble = Trouble(verdict.outcome, verdict.detail)
        script += calling_script(target, promised_part(case, target), verdict.expected, trouble, with_surroundings)
    return script


def tried_script(failure: Failure, target: BaseTarget) -> tuple[str, str]:
    """The shortest script that shows the fault; or if none does, the shortest and what it did."""
    short = foreign_script(failure, target)
    if not (doubt := short and doubt_about(short, failure)):
        return short, ""
    long = foreign_script(failure, target, with_surroundings=True)
    return (short, doubt) if long == short or doubt_about(long, failure) else (long, "")


def doubt_about(script: str, failure: Failure) -> str:
    """Runs the script. Returns "" if it shows the fault, and otherwise says what it did."""
    done = run_script(script)
    errors = done.stderr.decode(errors="replace").strip()
    if done.returncode == 0:
        return "exits with status 0"
    is_about_values = failure.verdict.outcome in (Outcome.WRONG_VALUE, Outcome.STRAY_WRITE)
    if _BROKEN_SCRIPT.search(errors) or (is_about_values and "Traceback (most recent call last)" in errors):
        return f"fails in another way: {errors.splitlines()[-1]}"
    return ""


def python_reproducer(failure: Failure, options: Options) -> dict[str, str]:
    """Returns a `reproduce.py` that compiles the `kernel.py` beside it with postc, and checks for the failure."""
    if failure.task.case is None:
        return {_SCRIPT: refusal_script(options, failure.task.refusal)}
    case = failure.task.case if failure.needs_a_call else None
    return {_SCRIPT: kernel_script(options, failure.export, case, failure.verdict.expected)}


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
    command = ["sh", "reproduce.sh"] if "reproduce.sh" in files else [sys.executable, "-S", _SCRIPT]
    try:
        return _run(files, command, environment, _SECONDS).returncode != 0
    except subprocess.TimeoutExpired:
        return True


def run_script(script: str, seconds: float | None = None) -> subprocess.CompletedProcess[bytes]:
    """Runs another compiler's reproducer. That compiler need not be installed: it may lie beside its target."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    # One that goes through samebits finds its target by name, from the user's folder.
    start = f"import os; os.chdir({os.getcwd()!r})\n" * (NEEDS_SAMEBITS in script)
    return _run({_SCRIPT: start + script}, [sys.executable, _SCRIPT], environment, seconds)


def _run(
    files: Mapping[str, str], command: list[str], env: Mapping[str, str] | None = None, seconds: float | None = None
) -> subprocess.CompletedProcess[bytes]:
    with tempfile.TemporaryDirectory(prefix="samebits-") as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        return subprocess.run(
            command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds
        )

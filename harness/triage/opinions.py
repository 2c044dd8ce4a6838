"""Tells an emitter's fault from its toolchain's, by giving the same emitted code to other tools."""

from __future__ import annotations

import os
import shutil
from dataclasses import replace
from typing import NamedTuple

from ...compiler.options import Tools
from ..judge import Judge
from ..targets.hosting.host import SANITIZER
from ..targets.outcomes import Outcome
from ..targets.postc import PostcTarget
from .records import Failure
from .variants import rerun

# Code that is only right by luck must not count against a compiler, so undefined behaviour is made to trap.
_LITERALLY = ("-O0", "-fsanitize=undefined,float-cast-overflow", "-fsanitize-undefined-trap-on-error")


class Opinions(NamedTuple):
    """The other tools that get the same code right, and those that get it wrong too."""

    right: list[str]
    wrong: list[str]


def other_opinions(judge: Judge, failure: Failure, target: PostcTarget) -> Opinions:
    if failure.verdict.culprit == SANITIZER:
        return _reported(failure)
    opinions = Opinions([], [])
    for name, other in _other_toolchains(target).items():
        outcome = rerun(judge, failure, other).verdict.outcome
        if outcome is Outcome.AGREED:
            return _sanitizers_opinion(judge, failure, target) or opinions._replace(right=[name])
        if outcome.failed and _tool_of(other) != _tool_of(target):
            opinions.wrong.append(name)
    return opinions if opinions.wrong else opinions._replace(wrong=["tcc"] * _fails_under_tcc(judge, failure, target))


def _fails_under_tcc(judge: Judge, failure: Failure, target: PostcTarget) -> bool:
    """Whether tcc fails too, for machines without clang. It traps no undefined behaviour, so a pass clears nothing."""
    tools, path = target.options.tools, shutil.which("tcc")
    if target.options.backend != "c" or tools.emulator or path is None:
        return False
    other = target.with_options(tools=replace(tools, cc=(path,)), cflags=())
    return _tool_of(other) != _tool_of(target) and rerun(judge, failure, other).verdict.outcome.failed


def _reported(failure: Failure) -> Opinions:
    """Counts a sanitizer's report against the emitted code, even if some compiler gets that code right."""
    return Opinions([], [f"a build in which {failure.verdict.headline}"])


def _sanitizers_opinion(judge: Judge, failure: Failure, target: PostcTarget) -> Opinions | None:
    """Reruns the failure under AddressSanitizer. Returns its report, or None if there is none or it cannot run."""
    tools = _system_tools(target)
    sanitized = target.with_options(tools=tools, cflags=("-O0", "-fsanitize=address"))
    if target.options.backend != "c" or tools.emulator or not failure.at_run_time or sanitized.missing():
        return None
    again = rerun(judge, failure, sanitized)
    return _reported(again) if again.verdict.culprit == SANITIZER else None


def is_the_linkers_fault(judge: Judge, failure: Failure, target: PostcTarget) -> bool:
    """Whether qbe's output is right once the system's own C compiler assembles and links it, in place of `CC`."""
    tools = replace(target.options.tools, cc=_system_tools(target).cc)
    if tools == target.options.tools or not shutil.which(tools.cc[0]):
        return False
    return rerun(judge, failure, target.with_options(tools=tools)).verdict.outcome is Outcome.AGREED


def _system_tools(target: PostcTarget) -> Tools:
    """Returns the target's tools with the system's qbe and cc. A cross compiler stays, as only it links its code."""
    tools, system = target.options.tools, Tools.from_environment({"PATH": os.pathsep.join(os.get_exec_path())})
    return replace(tools, cc=tools.cc if tools.emulator else system.cc, qbe=system.qbe)


def _other_toolchains(target: PostcTarget) -> dict[str, PostcTarget]:
    tools = target.options.tools
    if target.options.backend == "qbe":
        plain = _system_tools(target)
        is_other = plain != tools and shutil.which(plain.qbe[0]) and shutil.which(plain.cc[0])
        return {"the system's own qbe and cc": target.with_options(tools=plain)} if is_other else {}
    if tools.emulator:
        return {"the same compiler at -O0, with undefined behaviour trapped": target.with_options(cflags=_LITERALLY)}
    found = {os.path.realpath(path): name for name in ("cc", "gcc", "clang") if (path := shutil.which(name))}
    return {
        f"{name} -O0, with undefined behaviour trapped": target.with_options(
            tools=replace(tools, cc=(shutil.which(name) or path,)), cflags=_LITERALLY
        )
        for path, name in found.items()
    }


def _tool_of(target: PostcTarget) -> list[str]:
    tools = target.options.tools
    return [os.path.realpath(word) for word in (*tools.cc, *tools.qbe)]

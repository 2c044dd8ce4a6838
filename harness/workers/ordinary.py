"""What runs in the workers of ordinary Python: one for CPython, and one for each target."""

from __future__ import annotations

import contextlib
import os
import resource
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...oracles.ordinary import unjit
from ...oracles.ordinary.calls import Call, built
from ...oracles.ordinary.descriptions import Description, describe, python_of
from ...oracles.ordinary.effects import Effect, describe_error, effect_of
from ...oracles.ordinary.oracle import Dropped, Oracle
from ...oracles.ordinary.subjects import Subject, function_of, positional
from ..errors import BadInput
from .link import Link
from .process import Allowance

if TYPE_CHECKING:
    from ..targets.base import BaseTarget
    from ..targets.outcomes import Trouble

# `link.progress[STEP]` tells the owner what a worker that died was doing.
STEP = 0
COMPILING, RUNNING = range(2)
_MEMORY_BYTES, _COPIES = 4 << 30, 8


def start(link: Link, folder: Path, is_oracle: bool, hook: Callable[[], None] | None) -> None:
    link.kept["folder"] = folder
    # `cache=True` must neither load stale code nor write beside the user's files.
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "numba")
    if is_oracle:
        unjit.install()
    else:
        # Or CPython would be compared with itself.
        os.environ["NUMBA_DISABLE_JIT"] = "0"
    if hook is not None:
        hook()


def imported(subject: Subject) -> Any:
    """Returns a function. Raises BadInput if its module cannot be imported."""
    try:
        return function_of(subject)
    except BaseException as error:
        raise BadInput(f"cannot import {subject}: {describe_error(error)}") from None


def description(_: Link, subject: Subject) -> Description:
    return describe(imported(subject))


def oracle_of(link: Link, subject: Subject, call: Call) -> Oracle:
    function = imported(subject)
    _limit_memory(call)
    return Oracle(positional(function, python_of(function)), describe(function).parameters, link.kept["folder"])


def expected(link: Link, subject: Subject, call: Call, running: Allowance) -> Effect | Dropped:
    oracle = oracle_of(link, subject, call)
    link.send(running)
    return oracle.expected(call)


def doubt(link: Link, subject: Subject, call: Call, effect: Effect, fills: Sequence[int]) -> Dropped | None:
    return oracle_of(link, subject, call).doubt(call, effect, fills)


def compiled(
    link: Link, target: BaseTarget, subject: Subject, call: Call, names: Sequence[str], running: Allowance
) -> Effect | Trouble:
    """Has the target compile the function for these arguments, and calls it."""
    link.progress[STEP] = COMPILING
    _limit_memory(call)
    try:
        function = target.compile_function(subject, built(call.values()))
    except Exception as error:
        return target.refusal(error)
    errors: list[Exception] = []

    def watched(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            errors.append(error)
            raise

    link.progress[STEP] = RUNNING
    link.send(running)
    effect = effect_of(watched, call, names, link.kept["folder"])
    return target.refusal(errors[0]) if errors and target.is_refusal(errors[0]) else effect


def _limit_memory(call: Call) -> None:
    with contextlib.suppress(ValueError):
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES + _COPIES * call.size, hard))

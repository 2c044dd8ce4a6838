"""Whether targets can run here."""

from __future__ import annotations

from collections.abc import Sequence

from ..errors import Unavailable
from ..targets import Target
from ..targets.foreign import FOREIGN_NAMES
from ..targets.postc import redactor_of
from ..workers.process import WorkerDied
from . import Judge


def remedy_for(judge: Judge, target: Target) -> str | None:
    """Returns what is missing for the target and how to get it, or None if it can run."""
    remedy = _missing(judge, target)
    if remedy and target.name in FOREIGN_NAMES and "samebits setup" not in remedy:
        return f"{remedy}; or run `samebits setup --targets {target.name}`"
    return remedy


def _missing(judge: Judge, target: Target) -> str | None:
    if target.forks:
        return target.missing()
    # Looking for a device loads its driver, which is native code.
    try:
        return judge.call(target.missing, worker=target.worker)
    except WorkerDied as death:
        return redactor_of(target).text(f"the process that looked for it {death}")


def require_with(judge: Judge, targets: Sequence[Target]) -> None:
    """Raises Unavailable unless every target can run in this judge's workers."""
    judge.start([target for target in targets if not target.forks])
    remedies = {target.name: remedy_for(judge, target) for target in targets}
    if missing := [f"the target {name} is unavailable: {remedy}" for name, remedy in remedies.items() if remedy]:
        raise Unavailable("\n".join(missing))


def require(targets: Sequence[Target]) -> None:
    with Judge() as judge:
        require_with(judge, targets)

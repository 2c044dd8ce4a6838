"""Drives `git bisect`."""

from __future__ import annotations

import contextlib
import shutil
import signal
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ...errors import BadInput, Unavailable
from .checkout import Checkout
from .trial import AGREES, FAILS, SKIPPED, CommitTest, Result

_ONLY_SKIPPED_LEFT = 2
_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Bisection:
    """One bisection. `results` are by commit, in the order tried. `warnings` say how the checkout may differ after."""

    def __init__(self, checkout: Checkout, trial: CommitTest, on_result: Callable[[str, Result], None]) -> None:
        self.results: dict[str, Result] = {}
        self.warnings: list[str] = []
        self.logs = checkout.private / "samebits-bisect"
        self._checkout = checkout
        self._trial = trial
        self._on_result = on_result
        self._kind = ""

    def run(self, old: str, new: str, seeks_fix: bool) -> list[str]:
        """Returns the first commit that behaves as `new` does, or all candidates if commits next to it were skipped."""
        self._checkout.require_safe(old, new)
        self.logs.mkdir(exist_ok=True)
        for log in self.logs.glob("*.log"):
            log.unlink()
        with self._borrowed():
            failing, agreeing = (old, new) if seeks_fix else (new, old)
            self._require(failing, FAILS)
            self._kind = self.results[failing].kind
            self._require(agreeing, AGREES)
            return self._narrow(old, new)

    def _require(self, commit: str, verdict: str) -> None:
        result = self._try(commit)
        if result.verdict == SKIPPED:
            raise Unavailable(f"{commit[:12]} cannot be an end of the search: {result.detail}. See {self._log(commit)}")
        if result.verdict == AGREES != verdict:
            raise BadInput(
                f"the finding does not fail at {commit[:12]}. Does its target use what this checkout builds? "
                "To find the commit that fixed it, give a --bad commit that is older than --good"
            )
        if result.verdict != verdict:
            raise BadInput(f"the finding fails at {commit[:12]} too: give another --good")

    def _narrow(self, old: str, new: str) -> list[str]:
        git = self._checkout.git
        git("bisect", "start", "--no-checkout", "--term-old=old", "--term-new=new", new, old, "--")
        while True:
            left = git("rev-list", "refs/bisect/new", "--not", "--glob=refs/bisect/old-*", "--").split()
            if all(commit in self.results for commit in left):
                return left
            commit = self._checkout.commit("BISECT_HEAD")
            if commit in self.results:
                commit = next(each for each in left if each not in self.results)
            verdict = self._try(commit).verdict
            term = "skip" if verdict == SKIPPED else "new" if verdict == self.results[new].verdict else "old"
            git("bisect", term, commit, allowed=(0, _ONLY_SKIPPED_LEFT))

    def _try(self, commit: str) -> Result:
        self._checkout.go_to(commit)
        result = self._trial.run(self._log(commit))
        if result.verdict == FAILS and self._kind not in ("", result.kind):
            # Another fault is in the way, so nothing is learnt about this one.
            result = Result(SKIPPED, f"it gives a {result.kind}, not a {self._kind}")
        self.results[commit] = result
        self._on_result(commit, result)
        return result

    def _log(self, commit: str) -> Path:
        return self.logs / f"{commit[:12]}.log"

    @contextlib.contextmanager
    def _borrowed(self) -> Iterator[None]:
        checkout = self._checkout
        before = checkout.untracked(ignored_too=True)
        is_rebuilt = not self._trial.build
        try:
            with _handling(signal.default_int_handler):
                try:
                    yield
                except (BadInput, Unavailable):
                    is_rebuilt = self._rebuild()
                    raise
                is_rebuilt = self._rebuild()
        finally:
            with _handling(signal.SIG_IGN):
                checkout.go_back()
                if made := checkout.untracked(ignored_too=False) - before:
                    shutil.rmtree(self.logs / "untracked", ignore_errors=True)
                    checkout.set_aside(made, self.logs / "untracked")
                    self.warnings.append(f"the untracked files that appeared are now in {self.logs / 'untracked'}")
                if not is_rebuilt:
                    self.warnings.append("what is built in the checkout may be of another commit: build it again")

    def _rebuild(self) -> bool:
        """Rebuilds the user's own commit, so that ignored build files match it again. Returns whether that worked."""
        self._checkout.go_back()
        return self._trial.built(self.logs / "restore.log") is None


@contextlib.contextmanager
def _handling(handler: Any) -> Iterator[None]:
    signals = _ENDINGS if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.getsignal(number) for number in signals}
    for number in signals:
        # Under nohup, a hang-up stays ignored.
        if before[number] != signal.SIG_IGN:
            signal.signal(number, handler)
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)

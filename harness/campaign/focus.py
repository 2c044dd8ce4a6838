"""`--focus`: steers a campaign to kernels that have a feature, or that a pass changes.

It knows nothing of what a pass looks for. It generates kernels, asks which of them hit, and mutates those.
"""

from __future__ import annotations

import contextlib
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import filter as matching
from typing import NamedTuple

from ...generators import Constraints, Trial, case_features, generate_from
from ...generators.features.vocabulary import Kind, misspelling, needs_workgroups
from ...generators.mutating import MutatedChoices, Recording
from ..engines import Engine
from ..errors import BadInput
from ..judge import Judge
from ..judge.availability import require_with
from ..targets import Target
from ..targets.postc import PostcTarget
from ..workers.process import WorkerDied

PASS = "pass:"
# Every chunk may mutate the first hits of the seed. The search for them ends at either number.
_SHARED_HITS, _MOST_SEARCHED = 6, 3000
_FRESH_SHARE = 0.4  # of a chunk's attempts, so that new kinds of hit keep coming
_ATTEMPTS_A_KERNEL = 12
_RATES = (0.05, 0.1, 0.2, 0.4)
# A process repeats no search. The hits depend only on the key, so no chunk depends on who ran it.
_shared_hits: dict[object, list[Recording]] = {}


class _Candidate(NamedTuple):
    trial: Trial
    recording: Recording


@dataclass(frozen=True, slots=True)
class Focus:
    """`text` is `pass:NAME`, a feature, or a pattern of features."""

    text: str

    @staticmethod
    def parse(text: str) -> Focus:
        if not text.startswith(PASS) and (problem := misspelling(text)):
            raise BadInput(f"--focus takes pass:NAME or a feature, and {problem}")
        return Focus(text)

    def require_possible(self, targets: Sequence[Target]) -> None:
        """Raises BadInput for a pass that none of the targets runs, or for workgroup kernels if none has those."""
        if not (self.text.startswith(PASS) or needs_workgroups(self.text)):
            return
        with Judge() as judge:
            require_with(judge, targets)
            if needs_workgroups(self.text):
                if judge.runs_workgroups(targets):
                    return
                raise BadInput(f"{self.text} is a feature of workgroup kernels, which none of the targets runs")
            names = dict.fromkeys(name for each in targets for name in _passes(judge, each))
        if (name := self.text.removeprefix(PASS)) not in names:
            known = f"they have {', '.join(names)}" if names else "only a backend of postc has passes"
            raise BadInput(f"none of the targets has the pass {name!r}: {known}")

    def trials(
        self, judge: Judge, targets: Sequence[Target], seed: int, start: int, count: int, avoid: Constraints
    ) -> list[Trial]:
        """The `count` trials that a campaign numbers from `start`. Where hits are too rare, misses make up the rest."""
        if needs_workgroups(self.text):
            avoid = avoid.only_workgroups() if avoid.subgroup_sizes else avoid
        if (is_hit := self._test(judge, targets)) is None:
            return Engine("random").trials(seed, start, count, avoid)
        key = (self, tuple(targets), seed, avoid)
        if key not in _shared_hits:
            found = _first_hits(judge, is_hit, seed, avoid)
            _shared_hits.update({key: found} if judge.in_time else {})
        parents, rng = list(_shared_hits.get(key, ())), random.Random(f"{seed} {start} focus")
        hits: dict[str, Trial] = {}
        misses: list[Trial] = []
        for attempt in range(count * (_ATTEMPTS_A_KERNEL if parents else 1)):
            parent = rng.choice(parents) if parents and rng.random() >= _FRESH_SHARE else None
            trial, recording = _candidate(f"{seed} {start} {attempt}", avoid, parent, rng.choice(_RATES))
            if trial.source not in hits and judge.in_time and is_hit(trial):
                hits[trial.source] = trial
                parents.append(recording)
            elif len(misses) < count:
                misses.append(trial)
            if len(hits) == count or (len(misses) == count and not judge.in_time):
                break
        return [*hits.values(), *misses][:count]

    def _test(self, judge: Judge, targets: Sequence[Target]) -> Callable[[Trial], bool] | None:
        """Returns the test for a hit, or None if there is nothing to search for: all kernels hit, or none can."""
        if self.text == Kind.WORKGROUP.text or (needs_workgroups(self.text) and not judge.runs_workgroups(targets)):
            return None
        if not self.text.startswith(PASS):
            return lambda trial: trial.case is not None and bool(matching(case_features(trial.case), self.text))
        name = self.text.removeprefix(PASS)
        target = next((each for each in targets if name in _passes(judge, each)), None)
        if not isinstance(target, PostcTarget):
            return None

        def is_changed(trial: Trial) -> bool:
            if trial.case is None or trial.passes_off:
                return False
            # A kernel that ends the compiler is worth judging.
            with contextlib.suppress(WorkerDied):
                return judge.call(target.is_changed_by, name, trial.source, trial.case.entry, worker=target.worker)
            return True

        return is_changed


def _passes(judge: Judge, target: Target) -> list[str]:
    return judge.call(target.passes, worker=target.worker) if isinstance(target, PostcTarget) else []


def _candidate(seed: str, avoid: Constraints, parent: Recording | None = None, rate: float = 0.0) -> _Candidate:
    choices = MutatedChoices(seed, parent, rate)
    return _Candidate(generate_from(choices, avoid), choices.recording)


def _first_hits(judge: Judge, is_hit: Callable[[Trial], bool], seed: int, avoid: Constraints) -> list[Recording]:
    """Returns the first hits among fresh kernels. Once it has one, it looks for the others for only as long again."""
    hits, number, most = [], 0, _MOST_SEARCHED
    while number < most and len(hits) < _SHARED_HITS and judge.in_time:
        trial, recording = _candidate(f"{seed} search {number}", avoid)
        number += 1
        if is_hit(trial):
            hits.append(recording)
            most = min(most, 2 * number + 100)
    return hits

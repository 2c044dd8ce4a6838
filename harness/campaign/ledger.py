"""A campaign's findings, one for each root cause, and how many reductions it may still spend."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse
from typing import Any, TypedDict

from ...reports.findings import Finding, Language
from ..triage import Cause
from ..triage.findings import Discovery, FindingBundle
from ..triage.steps import unreduced_bundle
from .work import Hit, PendingFailure

# Reductions for each target and kind of failure, so that a compiler that fails everywhere cannot stall a campaign.
_REDUCTIONS_AT_FIRST = 8
_KERNELS_FOR_ANOTHER = 60
_COST_OF_A_REPEAT = 2
# Up to this many reductions that find a new cause are free, and each earns another.
_REWARDED = 48


@dataclass(frozen=True, slots=True)
class Prior:
    """What is known before the first kernel. Meeting one of these causes is a hit, and no finding.

    `categories` are the targets and kinds of those that are open findings, and so fail the run as it is.
    """

    causes: tuple[Cause, ...] = ()
    categories: frozenset[str] = frozenset()


class SavedLedger(TypedDict):
    """A ledger in a checkpoint. `hits` has each cause's count and targets."""

    causes: list[dict[str, Any]]
    given: list[str]
    found: list[str]
    hits: dict[str, tuple[int, list[str]]]
    unexamined: Counter[str]
    new: Counter[str]
    repeats: Counter[str]
    sorts: list[str]


class Ledger:
    """A campaign's causes and findings. `hits` and `targets` are by cause, given or found. `unexamined` counts, by
    target and kind, the failures neither recognised nor reduced. The journal empties `unsaved` and `recounted`."""

    def __init__(self, prior: Prior) -> None:
        self.causes = list(prior.causes)
        self.hits: Counter[str] = Counter()
        self.targets: dict[str, set[str]] = {}
        self.unexamined: Counter[str] = Counter()
        self.unsaved: list[FindingBundle] = []
        self.recounted: set[str] = set()
        self._given = {cause.id for cause in prior.causes}
        self._found: dict[str, Finding] = {}
        self._new: Counter[str] = Counter()
        self._repeats: Counter[str] = Counter()
        self._reported = set(prior.categories)

    def __len__(self) -> int:
        return len(self._found)

    def __contains__(self, cause_id: str) -> bool:
        return cause_id in self._found or cause_id in self._given

    @property
    def findings(self) -> list[Finding]:
        return [self._counted(finding) for finding in self._found.values()]

    def put_first(self, listed: Sequence[Cause]) -> None:
        self.causes = list(dict.fromkeys([*listed, *self.causes]))
        self._given.update(cause.id for cause in listed)

    def learns_from(self, cause: Cause) -> bool:
        """Whether a cause is new, or says how to recognise a known fault of which only the id is listed."""
        bases = {each.basis for each in self.causes if each.id == cause.id}
        # In ordinary Python a repeat that was not recognised comes with the means to recognise it.
        if cause.language is Language.NUMPY and not cause.listed and cause not in self.causes:
            return True
        return cause.id not in self or (bool(cause.basis) and not cause.listed and bases == {""})

    def reducible(self, failures: Sequence[PendingFailure], kernels: int) -> frozenset[str]:
        """The categories of failure that no finding reports, or that have reductions left after this many `kernels`."""
        allowed = _REDUCTIONS_AT_FIRST + kernels // _KERNELS_FOR_ANOTHER
        return self.unreported(failures) | {each.category for each in failures if self._spent(each.category) < allowed}

    def unreported(self, failures: Sequence[PendingFailure]) -> frozenset[str]:
        """The categories of these failures that no finding reports."""
        return frozenset(filterfalse(self.reports, {each.category for each in failures}))

    def discover(self, pending: PendingFailure, discovery: Discovery, counted: set[tuple[str, str]]) -> None:
        """Records a reduction. It gives a finding if its cause is new, or now has a worse symptom."""
        cause, bundle = discovery.cause, discovery.bundle
        is_new, category = cause.id not in self, pending.category
        (self._new if is_new else self._repeats)[category] += 1
        if not any(each.listed and each.id == cause.id for each in self.causes):
            self._reported.add(category)
        # A repeat that was not recognised shows its cause in another form, which is worth knowing too.
        if not bundle.finding.flaky and cause not in self.causes:
            self.causes.append(cause)
        is_worse = cause.id in self._found and self._found[cause.id].is_milder_than(bundle.finding)
        if is_new or is_worse:
            self._add_finding(bundle)
        self.count([Hit(cause.id, pending.origin, pending.failure.target.name)], counted)

    def count(self, hits: Iterable[Hit], counted: set[tuple[str, str]]) -> None:
        """Counts hits, and adds them to `counted`. A kernel that meets one cause on several targets is one hit."""
        for hit in hits:
            self.hits[hit.cause_id] += (hit.cause_id, hit.origin) not in counted
            self.targets.setdefault(hit.cause_id, set()).add(hit.target)
            self.recounted.add(hit.cause_id)
            counted.add((hit.cause_id, hit.origin))

    def reports(self, category: str) -> bool:
        """Whether a finding that fails the run has this target and kind. A listed fault never counts."""
        found = (f"{name} {finding.kind}" for finding in self._found.values() for name in self.targets[finding.id])
        return category in self._reported or category in found

    def keep_unreduced(self, failures: Sequence[PendingFailure]) -> None:
        """Keeps, unreduced, the smallest failure of each target and kind with no finding. For when time is up."""
        for pending in sorted(failures, key=lambda pending: pending.failure.size):
            if self.reports(pending.category):
                self.unexamined[pending.category] += 1
            else:
                self._add_finding(bundle := unreduced_bundle(pending.failure, pending.origin))
                self.count([Hit(bundle.finding.id, pending.origin, pending.failure.target.name)], set())

    def adopt(self, finding: Finding) -> None:
        """Adds a finding that is already in the store, with its hits and targets."""
        self._found[finding.id] = finding
        self.hits[finding.id], self.targets[finding.id] = finding.hits, set(finding.targets)

    def to_json(self) -> SavedLedger:
        return {
            "causes": [cause.to_json() for cause in self.causes],
            "given": sorted(self._given),
            "found": list(self._found),
            "hits": {name: (hits, sorted(self.targets[name])) for name, hits in self.hits.items()},
            "unexamined": self.unexamined,
            "new": self._new,
            "repeats": self._repeats,
            "sorts": sorted(self._reported),
        }

    def restore(self, record: SavedLedger, stored: Mapping[str, Finding]) -> None:
        # An older checkpoint does not say which of its causes are listed.
        listed = {(cause.id, cause.stage): cause for cause in self.causes if cause.listed}
        causes = map(Cause.from_json, record["causes"])
        self.causes = [cause if cause.listed else listed.get((cause.id, cause.stage), cause) for cause in causes]
        self._given, self._reported = set(record["given"]), set(record["sorts"])
        self._found = {name: stored[name] for name in record["found"]}
        self.hits = Counter({name: hits for name, (hits, _) in record["hits"].items()})
        self.targets = {name: set(targets) for name, (_, targets) in record["hits"].items()}
        self.unexamined, self._new, self._repeats = record["unexamined"], record["new"], record["repeats"]

    def _spent(self, category: str) -> int:
        new, repeats = self._new[category], self._repeats[category]
        return _COST_OF_A_REPEAT * repeats + new - 2 * min(new, _REWARDED)

    def _add_finding(self, bundle: FindingBundle) -> None:
        self._found[bundle.finding.id] = bundle.finding
        self.unsaved.append(bundle)

    def _counted(self, finding: Finding) -> Finding:
        targets = [finding.target, *sorted(self.targets[finding.id] - {finding.target})]
        return replace(finding, hits=self.hits[finding.id], targets=targets)

"""Finds a fault of a generated program with few compiles, by running its expressions alone.

CPython's run gives each expression's operands, with their dtypes, layouts and aliasing. A fragment is an expression cut
out as a function of those. The wrong outputs say which statements to try, and within one that fails alone the search
goes down to the fewest operations that do. What needs control flow or several statements is left to the reducer.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ....generators.ordinary.reduction import suspects as text
from ....oracles.ordinary.intercepting import parsed, site_of
from ....oracles.ordinary.operations import IDLE
from ...judge.verdicts import Verdict
from ...targets.outcomes import Outcome
from ...workers.emulating import Emulated
from ..records import Cause
from .accounting import account, alike, suspects
from .cases import Case
from .sites import Sites, expressions_in, names_at, subtree

# Of a statement with so few operations, each is tried without asking first whether the whole fails.
_FEW = 2


@dataclass(frozen=True, slots=True)
class Fragment:
    """An expression that fails alone. `names` are those of its operations."""

    case: Case
    verdict: Verdict
    names: frozenset[str]


@dataclass(frozen=True, slots=True)
class Isolation:
    """The first `fragment` that no known cause explains. If there is none, the failure `repeats` some known causes if
    each wrong output depends on an expression that shows one of them."""

    fragment: Fragment | None = None
    repeats: tuple[Cause, ...] = ()


def isolate(case: Case, verdict: Verdict, known: Sequence[Cause]) -> Isolation:
    if case.source is None or case.observation is None:
        return Isolation()
    # Generated programs round off what is not exact, so an operation alone may differ where the program does not.
    search = _Search(case, known, counts_rounding=verdict.outcome is Outcome.ROUNDING and not case.options)
    tree, comparison = search.tree, case.comparison
    body, wrong = text.kernel_in(tree).body, text.variables_of(tree, comparison.paths)
    # Wrong values come before wrong dtypes.
    worst = text.variables_of(tree, comparison.paths - {each.path for each in comparison.types}) or wrong
    positions = list(map(body.index, dict.fromkeys([*text.suspects(tree, worst), *text.suspects(tree, wrong)])))
    met: dict[int, list[Cause]] = {}
    for attempt in _attempts(search):
        for position in [each for each in positions if each not in met]:
            if fragment := attempt.in_statement(position):
                return Isolation(fragment)
            if attempt.met:
                met[position] = attempt.met
                if not wrong:
                    break
        if met and wrong <= text.reached_by(tree, [body[position] for position in met]):
            return Isolation(repeats=tuple(dict.fromkeys(cause for causes in met.values() for cause in causes)))
    return Isolation()


def _attempts(search: _Search) -> Iterator[_Search]:
    """Yields a search, and then one of the program with its variables' expressions in the place of their uses.

    A compiler may give a variable the type of a view, or of an expression that is yet to be computed. No argument has
    such a type.
    """
    yield search
    case, names, best = search.case, [], None
    for name in text.inlinings(search.tree):
        other = case.rewritten(lambda _, tried=(*names, name): text.inlined(search.tree, tried))
        if other.expected and case.gives(Emulated(other.expected), case.expected):
            names, best = [*names, name], other
    if best and best.observation:
        yield _Search(best, search.known, search.counts_rounding)


class _Search:
    """Tries the fragments of one program. `met` has the known causes that those of the latest statement showed."""

    def __init__(self, case: Case, known: Sequence[Cause], counts_rounding: bool) -> None:
        assert case.source is not None and case.observation is not None
        self.case, self.known, self.counts_rounding = case, known, counts_rounding
        self.tree, self._observation = parsed(case.source.read()), case.observation
        self.met: list[Cause] = []
        self._nodes = {site_of(node): node for node in ast.walk(self.tree)}

    def in_statement(self, position: int) -> Fragment | None:
        self.met = []
        parts = text.with_helpers(self.tree, text.kernel_in(self.tree).body[position])
        expressions = (sites for part in parts for sites in expressions_in(part, self._observation))
        return next(filter(None, map(self._in_expression, expressions)), None)

    def _in_expression(self, whole: Sites) -> Fragment | None:
        ran = [site for site in reversed(self._observation.operations) if site in whole]
        busy = [frozenset({site}) for site in ran if names_at(self._observation, {site}) - IDLE]
        views = [frozenset({site}) for site in ran if site in self._observation.arrays and {site} not in busy]
        if not busy and not views:
            return None
        if len(busy + views) > _FEW:
            fragment = self._failing(whole)
            if self._is_explained(fragment) if fragment else self._was_judged(whole):
                return None
        before = len(self.met)
        for singles in (busy, views):
            self.case.compile_together([each for sites in singles for each in self.case.fragments(sites)[:1]])
            if fragment := next(filter(None, map(self._new, singles)), None):
                return fragment
        return None if len(self.met) > before or len(whole) == 1 else self._smallest(whole)

    def _smallest(self, sites: Sites) -> Fragment | None:
        """Returns the fewest nested operations that fail, of some of which none fails alone."""
        best, tried = self._failing(sites), {sites}
        while best and (smaller := next((each for each in self._parts(sites) if each not in tried), None)):
            tried.add(smaller)
            if fragment := self._failing(smaller):
                sites, best = smaller, fragment
        return best and self._new(sites)

    def _parts(self, sites: Sites) -> list[Sites]:
        """Returns what is below each operation but the outermost, and what is left without that, the smallest first."""
        below = [subtree(self._nodes[site], sites) for site in sorted(sites)[1:]]
        return sorted([*below, *(sites - each for each in below)], key=len)

    def _new(self, sites: Sites) -> Fragment | None:
        """Returns the fragment of some sites, of which no part fails, if it fails for a cause that is not known."""
        if (fragment := self._failing(sites)) is None:
            return None
        self.met += (causes := alike(fragment.case, fragment.verdict, self.known)[:1])
        return None if causes or self._is_explained(fragment) else fragment

    def _is_explained(self, fragment: Fragment) -> bool:
        found = account(fragment.case, fragment.verdict, self.known)
        unlisted = [cause for cause in self.known if not cause.listed]
        causes = found.causes if found.complete else suspects(fragment.case, fragment.verdict, unlisted)[:1]
        self.met += causes
        return bool(causes)

    def _failing(self, sites: Sites) -> Fragment | None:
        for given in self.case.fragments(sites):
            # A compiler may take as a view in the text what it cannot take as an argument.
            case = given.in_c_order() if given.judged_once().outcome is Outcome.UNSUPPORTED else given
            outcome = (verdict := case.judged_once()).outcome
            if outcome.failed and (self.counts_rounding or outcome is not Outcome.ROUNDING):
                names = names_at(self._observation, sites)
                # `a[i] += x` also reads `a[i]`.
                return Fragment(case, verdict, frozenset(names - IDLE or names if len(sites) == 1 else names))
        return None

    def _was_judged(self, sites: Sites) -> bool:
        return any(case.judged_once().outcome.judged for case in self.case.fragments(sites))

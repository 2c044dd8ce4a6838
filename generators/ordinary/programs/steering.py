"""What a program for one target must keep clear of, and how that is learned from the target's refusals."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ....oracles.ordinary.intercepting import Model
from ....oracles.ordinary.operations import Operation
from ...choices import Choices, Weights
from ...features.steering import Steering

# The operations of a cause, or of a departure, may have other faults too. So some programs are let meet it.
_UNSTEERED_SHARE = 0.1
# A wrong type or rounding does not keep a wrong value from being seen, and may turn out to be one.
_UNSTEERED_IF_MILD = 0.5


@dataclass(frozen=True, slots=True)
class Lesson:
    """A target compiled the features `accepted`, and refused a statement whose features are `refused`, if any.

    `agreed` are the `Statement.calls` of a program on which it was right.
    """

    target: str
    accepted: frozenset[str]
    refused: frozenset[str] = frozenset()
    agreed: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Fault:
    """A known cause, which a program meets if it does all the `operations` and, where it `rebinds`, that too."""

    operations: tuple[Operation, ...]
    rebinds: bool = False
    is_mild: bool = False


@dataclass(frozen=True, slots=True)
class Avoid:
    """No statement has all the features of a set in `refused`, or an operation whose result one of `models` changes.

    Each of `suspects` has a feature that the target refuses, and it is not yet known which. With `only_exact`, every
    float that a program computes is exact and finite, and no zero is negative. With `one_shape`, its inputs differ only
    in the values of arrays and of NumPy's scalars, and in aliasing. Calls that have not `agreed` yet are favoured.
    """

    refused: Steering = frozenset()
    suspects: tuple[frozenset[str], ...] = ()
    faults: tuple[Fault, ...] = ()
    models: tuple[Model, ...] = ()
    only_exact: bool = False
    one_shape: bool = False
    no_aliasing: bool = False
    agreed: frozenset[str] = frozenset()

    def after(self, lessons: Sequence[Lesson]) -> Avoid:
        """Adds what one target's lessons show. A feature that it has ever compiled is no longer a suspect."""
        accepted = accepted_in(lessons)
        refusals = [lesson.refused for lesson in lessons if lesson.refused]
        together = {features for features in refusals if features <= accepted}
        suspects = tuple(features - accepted for features in refusals if features not in together)
        agreed = self.agreed.union(*(lesson.agreed for lesson in lessons))
        return replace(self, refused=self.refused | together, suspects=self.suspects + suspects, agreed=agreed)

    def for_one_program(self, choices: Choices) -> Avoid:
        """Bans one suspect of each refusal, most likely one that many share. Other programs may clear the rest."""
        counts = Counter(feature for features in self.suspects for feature in features)
        banned: set[str] = set()
        for features in self.suspects:
            if banned.isdisjoint(features):
                banned.add(choices.weighted(Weights((each, counts[each] ** 3) for each in sorted(features))))
        faults = tuple(
            x for x in self.faults if not choices.chance(_UNSTEERED_IF_MILD if x.is_mild else _UNSTEERED_SHARE)
        )
        models = () if choices.chance(_UNSTEERED_SHARE) else self.models
        refused = self.refused | {frozenset([each]) for each in banned}
        return replace(self, refused=refused, suspects=(), faults=faults, models=models)


def accepted_in(lessons: Iterable[Lesson]) -> frozenset[str]:
    return frozenset().union(*(lesson.accepted for lesson in lessons))

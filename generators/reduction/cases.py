"""Reduces a case: the order of the passes, and which candidates are worth testing."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from ...oracles.case import Case
from ...oracles.cpython import MathMode
from ...oracles.tree import Call, ForRange, While, contains
from . import expressions, functions, inputs, lifting, retyping, statements, workgroups
from .driver import Budget, Pass, Reduction, Space, minimize
from .names import canonical_names, without_one_awkward_name
from .subject import Subject
from .tidying import tidy

# Passes that keep the program need one compilation for a whole batch.
_SAME_PROGRAM = 8
_MOST_STEPS, _SPARE_STEPS = 4_000_000, 500


def _tidy(subject: Subject) -> Iterator[Case]:
    yield tidy(subject.case)


def _rename(subject: Subject) -> Iterator[Case]:
    yield canonical_names(subject.case)
    yield from without_one_awkward_name(subject.case)


def _pass(propose: Callable[[Subject], Iterable[Case]], batch: int = 1, restarts: bool = False) -> Pass[Subject]:
    def candidates(subject: Subject) -> Iterator[Subject]:
        return (Subject(workgroups.with_needed_launch(case), subject.math) for case in propose(subject))

    return Pass(candidates, batch, restarts)


_PASSES = (
    _pass(inputs.pick_one_call, _SAME_PROGRAM),
    # Every later test costs less for these.
    _pass(workgroups.shrink_launch, restarts=True),
    _pass(inputs.shorten_with_counts, _SAME_PROGRAM, restarts=True),
    _pass(inputs.shorten, _SAME_PROGRAM, restarts=True),
    _pass(workgroups.lift_group_operations),
    _pass(lifting.lift_expressions),
    _pass(workgroups.lift_positions),
    _pass(workgroups.without_launch),
    _pass(workgroups.fold_positions),
    _pass(_tidy),
    _pass(statements.drop_unexecuted),
    _pass(lifting.lift_helpers),
    _pass(inputs.pick_one_call, _SAME_PROGRAM),
    _pass(functions.simplify_kind),
    _pass(functions.return_early),
    _pass(statements.delete_statements),
    _pass(statements.simplify_statements),
    _pass(inputs.shrink_shapes, _SAME_PROGRAM),
    _pass(workgroups.replace_by_own_values),
    _pass(expressions.replace_expressions),
    _pass(functions.inline_calls),
    _pass(functions.simplify_helpers),
    _pass(functions.drop_helper_parameters),
    _pass(statements.inline_locals),
    _pass(statements.inline_constants),
    _pass(expressions.reuse_names),
    _pass(inputs.simplify_layouts, _SAME_PROGRAM),
    _pass(retyping.simplify_types),
    _pass(expressions.simplify_operators),
    _pass(expressions.simplify_literals),
    _pass(inputs.simplify_values, _SAME_PROGRAM),
    _pass(lifting.lift_parameters, _SAME_PROGRAM),
    _pass(_rename),
)


def reduce_case(
    case: Case, first_failing: Callable[[Sequence[Case]], int | None], math: MathMode, budget: Budget
) -> Reduction[Case]:
    """The simplest case found that still fails. `case` has one input, and so has every candidate.

    `first_failing` is given well-typed candidates, simplest first, and returns the position of the first that fails.
    """

    @lru_cache(maxsize=1)
    def is_tidy(subject: Subject) -> bool:
        return tidy(subject.case) == subject.case

    start = Subject(case, math)
    steps = start.steps(_MOST_STEPS)

    def is_sound(candidate: Subject) -> bool:
        """Whether the candidate is valid and ends soon. Many edits make a race, or a loop that is slow to judge."""
        if not candidate.valid:
            return False
        needs_a_run = candidate.input.launch or contains(candidate.program, While, ForRange, Call)
        return steps is None or not needs_a_run or candidate.steps(2 * steps + _SPARE_STEPS) is not None

    def admit(candidate: Subject, best: Subject) -> Subject | None:
        # Once the failure is known not to need dead code, every candidate sheds its own.
        should_tidy = candidate.program is not best.program and is_tidy(best)
        options = (replace(candidate, case=tidy(candidate.case)), candidate) if should_tidy else (candidate,)
        return next((each for each in options if each.simplicity < best.simplicity and is_sound(each)), None)

    space = Space(_PASSES, lambda subject: subject.simplicity, lambda each: (each.case, each.program.style), admit)
    found = minimize(start, space, lambda batch: first_failing([each.case for each in batch]), budget)
    return Reduction(found.best.case, found.tests, found.minimal)

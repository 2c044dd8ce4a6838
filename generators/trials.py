"""The stream of cases in a campaign: fresh kernels, variants of them, and invalid programs."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..oracles.case import Case
from ..oracles.printer import print_program
from .choices import Choices, RandomChoices, Weights
from .features import case_features, features, layout_features
from .features.steering import Bans, Constraints, Steering, choose_bans, runs_into
from .features.vocabulary import Kind, refusal
from .programs import variants
from .programs.fitting import fitted_case
from .programs.invalid import make_invalid
from .programs.kernels import LARGEST, Kernel, write_kernel
from .programs.long_calls import long_calls
from .programs.tight.kernels import write_tight_kernel
from .programs.workgroups.kernels import write_workgroup_kernel
from .traits import program_features

_VARIANTS = {
    "other-layouts": variants.other_layouts,
    "constant-argument": variants.constant_argument,
    "dead-code": variants.dead_code,
}
_ORIGINS = Weights(
    {"fresh": 87, "passes-off": 3, "constant-argument": 4, "dead-code": 2.5, "other-layouts": 1.5, "invalid": 2}.items()
)
_ATTEMPTS = 24
_TIGHT_SHARE, _WORKGROUP_SHARE = 0.35, 0.025
# Every workgroup kernel has some features, and no number of attempts gets round a fault in those.
_WORKGROUP_ATTEMPTS = 6


@dataclass(frozen=True, slots=True)
class Trial:
    """One generated test of a compiler: a case to run, or text that must be refused with the code `refusal`."""

    case: Case | None
    source: str
    refusal: str | None = None
    passes_off: bool = False
    origin: str = "fresh"


def generate(seed: int, index: int, avoid: Steering | Constraints = frozenset()) -> Trial:
    """One trial of a campaign. If it is not fresh, it is made from the last fresh one before it."""
    avoid, fresh = Constraints.of(avoid), index
    # Where compiling is slow and most variants cannot be made, each trial has a kernel of its own.
    while _origin(seed, fresh) != "fresh" and not avoid.has_dialect:
        fresh -= 1
    is_tight = RandomChoices(f"{seed} {fresh} tight").chance(_TIGHT_SHARE)
    is_workgroup = _is_workgroup(RandomChoices(f"{seed} {fresh} workgroup"), avoid)
    base = steered_case(RandomChoices(f"{seed} {fresh}"), avoid, is_tight=is_tight, is_workgroup=is_workgroup)
    trial = _vary(RandomChoices(f"{seed} {index} variant"), _origin(seed, index), *base, avoid)
    return _with_long_calls(trial, RandomChoices(f"{seed} {fresh} long").below(2**24), base, avoid, is_tight)


def generate_from(choices: Choices, avoid: Steering | Constraints = frozenset(), largest: int = LARGEST) -> Trial:
    avoid, origin = Constraints.of(avoid), choices.weighted(_ORIGINS)
    is_tight = choices.chance(_TIGHT_SHARE)
    base = steered_case(choices, avoid, largest, is_tight, _is_workgroup(choices, avoid))
    trial = _vary(choices, origin, *base, avoid)
    seed = choices.below(2**16)
    # 0 is the simplest choice, and the one that shrinking ends at.
    return _with_long_calls(trial, seed, base, avoid, is_tight) if seed else trial


def _is_workgroup(choices: Choices, avoid: Constraints) -> bool:
    return Kind.WORKGROUP in avoid.kinds and (len(avoid.kinds) == 1 or choices.chance(_WORKGROUP_SHARE))


def _with_long_calls(
    trial: Trial, seed: int, base: tuple[Kernel, Case, Bans], avoid: Constraints, is_tight: bool
) -> Trial:
    """The trial, at times with long calls added. A tight loop or a target with a dialect always gets them."""
    if (case := trial.case) is None:
        return trial
    kernel, _, bans = base
    calls = long_calls(kernel, case, seed, bans, always=is_tight or avoid.has_dialect)
    longer = replace(case, inputs=(*case.inputs, *calls))
    return trial if calls and avoid.names_layouts and _runs_into_fault(longer, avoid) else replace(trial, case=longer)


def _origin(seed: int, index: int) -> str:
    return RandomChoices(f"{seed} {index} origin").weighted(_ORIGINS) if index > 0 else "fresh"


def steered_case(
    choices: Choices, avoid: Constraints, largest: int = LARGEST, is_tight: bool = False, is_workgroup: bool = False
) -> tuple[Kernel, Case, Bans]:
    """A case that runs into none of the faults.

    Bans keep most features out, but not those of a loop's index or a checksum, so the result is checked and may be
    written again, ever smaller. If no attempt gets round the faults, the last is given: hitting a known fault again
    is better than judging nothing.
    """
    if avoid.largest:
        return fitted_case(choices, avoid, min(avoid.largest, largest), is_workgroup)
    attempt = 0
    while True:
        seed = choices.below(2**24)
        # Not from `choices`, so that the same bytes give much the same kernel whatever is being steered round.
        bans = choose_bans(RandomChoices(f"{seed} {attempt}"), avoid)
        size = largest if attempt < 8 else min(largest, 3 * (_ATTEMPTS - attempt))
        if is_workgroup and (attempt < _WORKGROUP_ATTEMPTS or len(avoid.kinds) == 1):
            kernel = write_workgroup_kernel(choices, bans, size)
        else:
            kernel = write_tight_kernel(choices) if is_tight and not attempt else write_kernel(choices, bans, size)
        case = kernel.case(seed, bans)
        attempt += 1
        if attempt == _ATTEMPTS or not _runs_into_fault(case, avoid):
            return kernel, case, bans


def _runs_into_fault(case: Case, avoid: Constraints) -> bool:
    if avoid.has_dialect:
        found = program_features(case.program)
        return any(runs_into(found | layout_features(call, case.function), avoid.faults) for call in case.inputs)
    # Finding the features costs about as much as writing the kernel, so only what is asked about is found.
    if avoid.names_layouts:
        return runs_into(case_features(case), avoid.faults)
    return bool(avoid.faults) and runs_into(features(case.program), avoid.faults)


def _vary(choices: Choices, origin: str, kernel: Kernel, case: Case, bans: Bans, avoid: Constraints) -> Trial:
    if origin == "invalid" and not (kernel.grid and avoid.has_dialect):
        source, code = make_invalid(choices, case.program)
        if not runs_into(frozenset([refusal(code)]), avoid.faults):
            return Trial(None, source, code, origin=origin)
    elif origin in _VARIANTS:
        varied = _VARIANTS[origin](choices, kernel, case, bans)
        if varied != case and not _runs_into_fault(varied, avoid):
            return Trial(varied, print_program(varied.program), origin=origin)
    # A variant that cannot be made is replaced by the one that changes no feature.
    passes_off = origin != "fresh"
    return Trial(case, print_program(case.program), None, passes_off, "passes-off" if passes_off else origin)

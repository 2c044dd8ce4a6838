"""The stream of cases in a campaign: fresh kernels, variants of them, and invalid programs."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..oracles.case import Case
from ..oracles.printer import print_program
from .choices import Choices, RandomChoices, Weights
from .features import case_features, features, layout_features
from .features.steering import NO_BANS, Bans, Steering, choose_bans, runs_into
from .programs import variants
from .programs.fitting import fitted_case, largest_asked
from .programs.invalid import spoil
from .programs.kernels import LARGEST, Kernel, write_kernel
from .programs.long_calls import long_calls
from .programs.tight import write_tight_kernel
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
_TIGHT_SHARE = 0.1


@dataclass(frozen=True, slots=True)
class Trial:
    """What to put to a compiler: a case to run, or text that must be refused with the code `refusal`."""

    case: Case | None
    source: str
    refusal: str | None = None
    passes_off: bool = False
    origin: str = "fresh"


def generate(seed: int, index: int, avoid: Steering = frozenset()) -> Trial:
    """One trial of a campaign. If it is not fresh, it is made from the last fresh one before it."""
    fresh = index
    # Where compiling is slow and most variants cannot be made, each trial has a kernel of its own.
    while _origin(seed, fresh) != "fresh" and not largest_asked(avoid):
        fresh -= 1
    is_tight = RandomChoices(f"{seed} {fresh} tight").chance(_TIGHT_SHARE)
    base = steered_case(RandomChoices(f"{seed} {fresh}"), avoid, is_tight=is_tight)
    trial = _vary(RandomChoices(f"{seed} {index} variant"), _origin(seed, index), *base, avoid)
    return _with_long_calls(trial, RandomChoices(f"{seed} {fresh} long").below(2**24), base, avoid, is_tight)


def generate_from(choices: Choices, avoid: Steering = frozenset(), largest: int = LARGEST) -> Trial:
    origin = choices.weighted(_ORIGINS)
    is_tight = choices.chance(_TIGHT_SHARE)
    base = steered_case(choices, avoid, largest, is_tight)
    trial = _vary(choices, origin, *base, avoid)
    seed = choices.below(2**16)
    # 0 is the simplest choice, and the one that shrinking ends at.
    return _with_long_calls(trial, seed, base, avoid, is_tight) if seed else trial


def _with_long_calls(
    trial: Trial, seed: int, base: tuple[Kernel, Case, Bans], avoid: Steering, is_tight: bool
) -> Trial:
    """Perhaps adds long calls: always for a tight loop, or for a compiler so slow that they cost nothing beside it."""
    if (case := trial.case) is None:
        return trial
    kernel, _, bans = base
    calls = long_calls(kernel, case, seed, bans, always=is_tight or bool(largest_asked(avoid)))
    longer = replace(case, inputs=(*case.inputs, *calls))
    names_layouts = any(feature.startswith("layout") for fault in avoid for feature in fault)
    return trial if calls and names_layouts and _hits(longer, avoid) else replace(trial, case=longer)


def _origin(seed: int, index: int) -> str:
    return RandomChoices(f"{seed} {index} origin").weighted(_ORIGINS) if index > 0 else "fresh"


def steered_case(
    choices: Choices, avoid: Steering, largest: int = LARGEST, is_tight: bool = False
) -> tuple[Kernel, Case, Bans]:
    """A case that runs into none of the faults.

    Bans keep most features out, but not those of a loop's index or a checksum, so the result is checked and may be
    written again, ever smaller. If no attempt gets round the faults, the last is given: hitting a known fault again
    is better than judging nothing.
    """
    if asked := largest_asked(avoid):
        return fitted_case(choices, avoid, min(asked, largest))
    attempt = 0
    while True:
        seed = choices.below(2**24)
        # Not from `choices`, so that the same bytes give much the same kernel whatever is being steered round.
        bans = choose_bans(RandomChoices(f"{seed} {attempt}"), avoid) if avoid else NO_BANS
        size = largest if attempt < 8 else min(largest, 3 * (_ATTEMPTS - attempt))
        kernel = write_tight_kernel(choices) if is_tight and not attempt else write_kernel(choices, bans, size)
        case = kernel.case(seed, bans)
        attempt += 1
        if attempt == _ATTEMPTS or not _hits(case, avoid):
            return kernel, case, bans


def _hits(case: Case, avoid: Steering) -> bool:
    if largest_asked(avoid):
        found = program_features(case.program)
        return any(runs_into(found | layout_features(call, case.function), avoid) for call in case.inputs)
    # Finding the features costs about as much as writing the kernel, so only what is asked about is found.
    if any(feature.startswith("layout") for fault in avoid for feature in fault):
        return runs_into(case_features(case), avoid)
    return bool(avoid) and runs_into(features(case.program), avoid)


def _vary(choices: Choices, origin: str, kernel: Kernel, case: Case, bans: Bans, avoid: Steering) -> Trial:
    if origin == "invalid":
        source, code = spoil(choices, case.program)
        if not runs_into(frozenset({f"refusal:{code}"}), avoid):
            return Trial(None, source, code, origin=origin)
    elif origin in _VARIANTS:
        varied = _VARIANTS[origin](choices, kernel, case, bans)
        if varied != case and not _hits(varied, avoid):
            return Trial(varied, print_program(varied.program), origin=origin)
    # A variant that cannot be made is replaced by the one that changes no feature.
    passes_off = origin != "fresh"
    return Trial(case, print_program(case.program), None, passes_off, "passes-off" if passes_off else origin)

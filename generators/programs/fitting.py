"""Kernels for a compiler that lacks much of the language, or has dozens of known faults.

Writing kernels until one happens to lack them all would never end. So what the bans let through is repaired.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from ...oracles.case import Case
from ...oracles.checker import check
from ...oracles.cpython import LibmMath, judge
from ...oracles.errors import KernelError
from ...oracles.reach import prune, uses_subgroups
from ...oracles.tree import Program
from ..choices import Choices, RandomChoices
from ..features import layout_features, texts
from ..features.steering import Bans, Constraints, Steering, choose_bans, runs_into
from ..features.vocabulary import Family, family_of
from ..traits import sites
from .kernels import ENTRY, Kernel, write_kernel
from .repairs import repaired
from .templates import choose_template
from .workgroups.kernels import write_workgroup_kernel

_ATTEMPTS, _REPAIRS = 40, 6
# A failure in a small kernel is quick to reduce, and a large one tries more for each compilation.
_SHARES_OF_LARGEST = (0.15, 0.3, 0.5, 0.5, 1.0, 1.0)
_TEMPLATE_SHARE, _SIZE_AFTER_A_TEMPLATE = 0.3, 4


def fitted_case(
    choices: Choices, constraints: Constraints, largest: int, is_workgroup: bool
) -> tuple[Kernel, Case, Bans]:
    """Writes and repairs kernels until one avoids every known fault, or else returns the last attempt."""
    avoid, attempt = constraints.faults, 0
    while True:
        attempt += 1
        seed = choices.below(2**24)
        tuning = RandomChoices(f"{seed} {attempt}")
        bans = choose_bans(tuning, replace(constraints, faults=_of_programs(avoid)))
        size = max(round(largest * tuning.pick(_SHARES_OF_LARGEST) * min(1, 8 / attempt)), 1)
        template = choose_template(tuning, bans) if tuning.chance(_TEMPLATE_SHARE) else None
        if is_workgroup and (attempt < _ATTEMPTS // 2 or len(constraints.kinds) == 1):
            kernel = write_workgroup_kernel(choices, bans, 2 * size)
        else:
            kernel = write_kernel(choices, bans, min(size, _SIZE_AFTER_A_TEMPLATE) if template else size, template)
        program, features = without(kernel.program, ENTRY, avoid, bans) or (None, frozenset[str]())
        if program and kernel.grid and not _is_still_valid(replace(kernel, program=program), seed):
            program = None
        if program is None and attempt < _ATTEMPTS:
            continue
        kernel = replace(kernel, program=program or kernel.program)
        bans = Bans(_layouts_to_ban(features, avoid))
        case = kernel.case(seed, bans)
        # The bans let a few layouts through, such as the steps that come with a packed array.
        kept = (call for call in case.inputs if not runs_into(features | layout_features(call, case.function), avoid))
        return kernel, replace(case, inputs=tuple(kept) or case.inputs), bans


def _is_still_valid(kernel: Kernel, seed: int) -> bool:
    """Whether a repaired workgroup kernel is still one, with no race. A repair may have changed who owns a cell."""
    case = kernel.case(seed)
    is_launched_rightly = uses_subgroups(case.program, ENTRY) == bool(kernel.grid and kernel.grid.subgroup_sizes)
    return is_launched_rightly and all(verdict.judged for verdict in judge(case, LibmMath()))


def without(program: Program, entry: str, avoid: Steering, bans: Bans) -> tuple[Program, frozenset[str]] | None:
    """The program with banned features rewritten until it avoids every fault, and its features; None on failure."""
    for _ in range(_REPAIRS):
        try:
            checked = check(program)
        except KernelError:
            return None
        found = sites(checked)
        features = texts(found)
        if not runs_into(features, avoid):
            return program, features
        program = prune(repaired(checked, [site for site in found if not bans.allows(site[1])]), entry)
        if program == checked.program and program.style == checked.program.style:
            break
    return None


@cache
def _of_programs(avoid: Steering) -> Steering:
    """The faults that involve no layout. The others are avoided by the choice of inputs, not of the program."""
    return frozenset(fault for fault in avoid if not any(map(_is_layout, fault)))


def _layouts_to_ban(features: frozenset[str], avoid: Steering) -> list[str]:
    """One layout of each fault whose other features the kernel has."""
    banned = []
    for fault in avoid - _of_programs(avoid):
        rest = frozenset(item for item in fault if not _is_layout(item))
        if not rest or runs_into(features, frozenset([rest])):
            banned.append(min(fault - rest))
    return banned


def _is_layout(pattern: str) -> bool:
    return family_of(pattern) in (Family.LAYOUT, Family.LAUNCH)

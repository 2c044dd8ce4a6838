"""Respellings in QBE's x86-64 assembly of what its intermediate language has no way to ask for.

Each gives the results of what QBE wrote, and text that is not recognized stays, so the program is right with or
without them.
"""

import re
from itertools import pairwise
from pathlib import Path

from ...options import ALL, Options
from ...passes.arithmetic import reciprocal
from .choices import OPPOSITES, without_small_branches

RESPELL = "respell"  # its name among the passes

# These keep the upper part of their destination, which is never used, and so wait for whatever last wrote it. In a
# loop that is often the end of the previous pass.
_REGISTER_MOVE = re.compile(r"\tmovs[sd](?= %xmm\d+, %xmm\d+\n)")
_FROM_INTEGER = re.compile(r"\tcvtsi2s[sd]\w? .*, (%xmm\d+)\n")
_FLAG = re.compile(r"(\tset\w+ (%\w+)\n)\tmovzb([lq]) \2, (%\w+)\n")

# QBE puts a constant divisor in a register that has no other use. The emitter asks for no unsigned remainder, so
# %rdx is free too.
_DIVISION = re.compile(
    r"\tmov[lq] \$(?P<divisor>\d+), %(?:e(?P<low>\w+)|r(?P<whole>\w+?)d?)\n(?P<dividend>\tmovq [^\n]*, %rax\n)?"
    r"\tmovl \$0, %edx\n\tdivq %r(?:(?P=low)|(?P=whole))\n"
)


# The emitter's `abs`, by way of an integer register.
_ABSOLUTE = re.compile(r"\tmovq (%xmm\d+), (%r\w+)\n\tshl([lq]) \$1, (%\w+)\n\tshr\3 \$1, \4\n\tmovq \2, (%xmm\d+)\n")
_ABSOLUTE_MASKS = (
    ".section .rodata\n.balign 16\n.Labsq:\n\t.quad 0x7fffffffffffffff, 0\n.Labsl:\n\t.quad 0x7fffffff, 0\n"
)

_LABEL_OR_BRANCH = re.compile(r"\.Lbb(\d+)(:?)\n")
_TWO_JUMPS = re.compile(rf"\tj({'|'.join(OPPOSITES)}) \.Lbb(\d+)\n\tjmp \.Lbb(\d+)\n")


def tidy_assembly(file: Path, options: Options) -> None:
    if options.passes_off.isdisjoint((RESPELL, ALL)) and options.architecture in (None, "amd64"):
        file.write_text(tidied(file.read_text(encoding="latin-1")), encoding="latin-1")


def tidied(assembly: str) -> str:
    assembly = _REGISTER_MOVE.sub("\tmovaps", without_small_branches(assembly))
    assembly = _FLAG.sub(r"\tmov\3 $0, \4\n\1", _FROM_INTEGER.sub(r"\txorps \1, \1\n\g<0>", assembly))
    assembly = assembly.replace("\tcallq sqrt\n", "\tsqrtsd %xmm0, %xmm0\n")
    assembly = assembly.replace("\tcallq sqrtf\n", "\tsqrtss %xmm0, %xmm0\n")
    assembly, count = _ABSOLUTE.subn(_by_mask, assembly)
    assembly += _ABSOLUTE_MASKS * bool(count)
    assembly = _DIVISION.sub(_by_reciprocal, assembly) if "\tdivq" in assembly else assembly
    return _with_loops_aligned(_TWO_JUMPS.sub(_earlier_first, assembly))


def _by_mask(absolute: re.Match[str]) -> str:
    source, whole, width, shifted, result = absolute.groups()
    if shifted[2:].removesuffix("d") != whole[2:]:
        return absolute[0]
    return f"\tmovaps {source}, {result}\n" * (source != result) + f"\tandps .Labs{width}(%rip), {result}\n"


def _earlier_first(jumps: re.Match[str]) -> str:
    """A pass of a loop then takes one jump and not two. Labels are numbered in order."""
    condition, first, second = jumps.groups()
    return f"\tj{OPPOSITES[condition]} .Lbb{second}\n\tjmp .Lbb{first}\n" if int(second) < int(first) else jumps[0]


def _with_loops_aligned(assembly: str) -> str:
    """Each innermost loop starts where the processor fetches the most of it at once."""
    labels: dict[str, int] = {}
    cuts, end_of_last = [0], 0
    for found in _LABEL_OR_BRANCH.finditer(assembly):
        if found[2]:
            labels[found[1]] = found.start()
        elif (head := labels.get(found[1])) is not None:
            cuts += [head] * (head > end_of_last)
            end_of_last = found.end()
    return ".p2align 5\n".join(assembly[start:stop] for start, stop in pairwise([*cuts, None]))


def _by_reciprocal(division: re.Match[str]) -> str:
    """The quotient is in the upper half of a product."""
    divisor, spare = int(division["divisor"]), f"%r{division['low'] or division['whole']}"
    if divisor.bit_count() < 2 or spare in (division["dividend"] or ""):
        return division[0]
    factor, shift = reciprocal(divisor, 2**64 - 1, least_shift=64)
    lines = []
    if factor >= 2**64 and divisor % 2 == 0:
        factor, shift = reciprocal(divisor // 2, 2**63 - 1, least_shift=64)
        lines.append("shrq $1, %rax")
    if factor < 2**64:
        lines += [f"movabsq ${factor}, %rdx", "mulq %rdx", f"shrq ${shift - 64}, %rdx", "movq %rdx, %rax"]
    else:
        # The factor's top bit adds the dividend once more, and the sum is halved on the way so that it fits.
        lines += [f"movq %rax, {spare}", f"movabsq ${factor - 2**64}, %rdx", "mulq %rdx", f"subq %rdx, {spare}"]
        lines += [f"shrq $1, {spare}", f"leaq (%rdx, {spare}), %rax", f"shrq ${shift - 65}, %rax"]
    return (division["dividend"] or "") + "".join(f"\t{line}\n" for line in lines)

"""Respellings in QBE's x86-64 assembly of what its intermediate language has no way to ask for.

Each means just what QBE wrote, and text that is not recognized stays, so the program is right with or without them.
"""

import re
from pathlib import Path

from ...options import ALL, Options

RESPELL = "respell"  # its name among the passes

# These keep the upper part of their destination, which is never used, and so wait for whatever last wrote it. In a
# loop that is often the end of the previous pass.
_REGISTER_MOVE = re.compile(r"^\tmovs[sd](?= %xmm\d+, %xmm\d+$)", re.MULTILINE)
_FROM_INTEGER = re.compile(r"^\tcvtsi2s[sd]\w? .*, (%xmm\d+)$", re.MULTILINE)
_FLAG = re.compile(r"^(\tset\w+ (%\w+)\n)\tmovzb([lq]) \2, (%\w+)\n", re.MULTILINE)

_FLOAT = r'(?:%xmm\d+|"?\.Lfp\d+"?\(%rip\))'
# A branch on `high > low` over one move, or between two moves to the same register.
_CHOICE = re.compile(
    rf"^(?P<load>\tmovs[sd] (?P<constant>\S+\(%rip\)), (?P<holder>%xmm\d+)\n)?"
    rf"\tucomis(?P<width>[sd]) (?P<low>{_FLOAT}), (?P<high>%xmm\d+)\n"
    rf"\t(?P<jump>ja|jbe) (?P<label>\.Lbb\d+)\n"
    rf"\tmovs(?P=width) (?P<near>{_FLOAT}), (?P<result>%xmm\d+)\n"
    rf"(?:(?=(?P=label):\n)|\tjmp (?P<end>\.Lbb\d+)\n(?P=label):\n"
    rf"\tmovs(?P=width) (?P<far>{_FLOAT}), (?P=result)\n(?=(?P=end):\n))",
    re.MULTILINE,
)
_SCRATCH = "%xmm15"  # QBE keeps it for swaps


def tidy_assembly(file: Path, options: Options) -> None:
    if options.passes_off.isdisjoint((RESPELL, ALL)) and options.architecture in (None, "amd64"):
        file.write_text(tidied(file.read_text(encoding="latin-1")), encoding="latin-1")


def tidied(assembly: str) -> str:
    functions = [each if _SCRATCH in each else _CHOICE.sub(_extreme, each) for each in assembly.split("\n\n")]
    assembly = _REGISTER_MOVE.sub("\tmovaps", "\n\n".join(functions))
    return _FLAG.sub(r"\tmov\3 $0, \4\n\1", _FROM_INTEGER.sub(r"\txorps \1, \1\n\g<0>", assembly))


def _extreme(choice: re.Match[str]) -> str:
    """`maxsd b, a` is `a if a > b else b`, and `minsd` is its like, NaNs and zeros included."""
    arms = choice["near"], choice["far"] or choice["result"]
    if_true, if_false = arms if choice["jump"] == "jbe" else arms[::-1]

    def values(*operands: str) -> list[str]:
        return [choice["constant"] if operand == choice["holder"] else operand for operand in operands]

    picked, compared = values(if_true, if_false), values(choice["high"], choice["low"])
    is_shared = choice["far"] and choice.string.count(f" {choice['label']}\n") > 1
    if is_shared or picked not in (compared, compared[::-1]):
        return choice[0]
    width, result = choice["width"], choice["result"]
    work = result if if_false != result else _SCRATCH
    lines = [f"\tmovs{width} {if_true}, {work}\n"] * (if_true != work)
    lines.append(f"\t{'max' if picked == compared else 'min'}s{width} {if_false}, {work}\n")
    lines += [f"\tmovs{width} {work}, {result}\n"] * (work != result)
    return "".join([choice["load"] or "", *lines])

"""Respells a branch over nothing but moves, in QBE's x86-64 assembly, as instructions that need no branch."""

import re
from functools import partial

OPPOSITES = {"z": "nz", "l": "ge", "g": "le", "b": "ae", "a": "be"}
OPPOSITES |= {opposite: condition for condition, opposite in OPPOSITES.items()}
_SCRATCH = "%xmm15"  # QBE keeps it for swaps, so it holds nothing at a branch

# Both ways into a label end with the same move.
_COMMON_MOVE = re.compile(r"(\tmovs[sd] .*\n)\tjmp (\.Lbb\d+)\n(\.Lbb\d+:\n)\1(?=\2:\n)")

_FLOAT = r'(?:%xmm\d+|"?\.Lfp\d+"?\(%rip\))'
# A branch on `high > low` over one move, or between two moves to the same register.
_FLOAT_CHOICE = re.compile(
    rf"\t(?:(?P<load>movs[sd] (?P<constant>\S+\(%rip\)), (?P<holder>%xmm\d+))\n\t)?"
    rf"ucomis(?P<width>[sd]) (?P<low>{_FLOAT}), (?P<high>%xmm\d+)\n"
    rf"\t(?P<jump>ja|jbe) (?P<label>\.Lbb\d+)\n"
    rf"\tmovs(?P=width) (?P<near>{_FLOAT}), (?P<result>%xmm\d+)\n"
    rf"(?:(?=(?P=label):\n)|\tjmp (?P<end>\.Lbb\d+)\n(?P=label):\n"
    rf"\tmovs(?P=width) (?P<far>{_FLOAT}), (?P=result)\n(?=(?P=end):\n))"
)

# Each sets a whole register. A `movl` from a register is not among them: as a `cmovl` it would clear the upper half
# even when it is not taken.
_MOVES = r"(?:\tmov(?:q (?:%r\w+|\$-?\d+)|l \$\d+), %[re]\w+\n){1,3}"
_MOVE = re.compile(r"\tmov[lq] (\S+), %(?:e(\w+)|r(\w+?)d?)\n")
_INTEGER_CHOICE = re.compile(
    rf"(?P<test>\tcmp[lq] .*\n)\tj(?P<condition>{'|'.join(OPPOSITES)}) (?P<label>\.Lbb\d+)\n(?P<near>{_MOVES})"
    rf"(?:(?=(?P=label):\n)|\tjmp (?P<end>\.Lbb\d+)\n(?P=label):\n(?P<far>{_MOVES})(?=(?P=end):\n))"
)


def without_small_branches(assembly: str) -> str:
    constants: set[int] = set()
    functions = []
    for function in assembly.split("\n\n"):
        if "ucomis" in function:
            function = _FLOAT_CHOICE.sub(_extreme, _COMMON_MOVE.sub(r"\3\1", function))
        functions.append(_INTEGER_CHOICE.sub(partial(_conditional_moves, constants), function))
    pool = "".join(f".Lint{bits}:\n\t.quad {bits}\n" for bits in sorted(constants))
    return "\n\n".join(functions) + (pool and f".section .rodata\n.balign 8\n{pool}")


def _has_another_way_in(choice: re.Match[str]) -> bool:
    return bool(choice["far"]) and choice.string.count(f" {choice['label']}\n") > 1


def _extreme(choice: re.Match[str]) -> str:
    """`maxsd b, a` is `a if a > b else b`, and `minsd` is its like, NaNs and zeros included."""
    arms = choice["near"], choice["far"] or choice["result"]
    if_true, if_false = arms if choice["jump"] == "jbe" else arms[::-1]

    def values(*operands: str) -> list[str]:
        return [choice["constant"] if operand == choice["holder"] else operand for operand in operands]

    picked, compared = values(if_true, if_false), values(choice["high"], choice["low"])
    if picked not in (compared, compared[::-1]) or _has_another_way_in(choice):
        return choice[0]
    width, result = choice["width"], choice["result"]
    work = result if if_false != result else _SCRATCH
    lines = [choice["load"]] if choice["load"] else []
    lines += [f"movs{width} {if_true}, {work}"] * (if_true != work)
    lines.append(f"{'max' if picked == compared else 'min'}s{width} {if_false}, {work}")
    lines += [f"movs{width} {work}, {result}"] * (work != result)
    return "".join(f"\t{line}\n" for line in lines)


def _conditional_moves(constants: set[int], choice: re.Match[str]) -> str:
    """`cmov` takes no immediate, so one is read from memory, and added to `constants`."""
    if _has_another_way_in(choice):
        return choice[0]

    def conditional(condition: str, source: str, register: str) -> str:
        if source.startswith("$"):
            constants.add(bits := int(source[1:]) % 2**64)
            source = f".Lint{bits}(%rip)"
        return f"\tcmov{condition} {source}, {register}\n"

    arms = [(OPPOSITES[choice["condition"]], choice["near"]), (choice["condition"], choice["far"] or "")]
    moves = [
        (condition, source, f"%r{low or whole}") for condition, arm in arms for source, low, whole in _MOVE.findall(arm)
    ]
    head = choice["test"]
    if len(moves) == 2 and choice["far"]:
        plain, other = sorted(moves, key=lambda move: not move[1].startswith("$"))
        if plain[2] == other[2] != other[1]:
            head, moves = f"{head}\tmovq {plain[1]}, {plain[2]}\n", [other]
    return head + "".join(conditional(*move) for move in moves)

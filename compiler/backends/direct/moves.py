"""Orders a parallel move: a set of copies that are meant to happen all at once.

A copy may go ahead once no other still needs what its destination holds. When none can, those that remain form cycles.
Setting one value aside breaks a cycle, and the rest of it then unwinds.
"""

from collections import Counter
from collections.abc import Callable, Iterable

from .mir import Location, Move, Stack, Virtual

Copy = tuple[Location, Location, Virtual]  # to, from, and the value, which gives the bank and the size


def sequence_moves(copies: Iterable[Copy], scratch: tuple[int, int], spare_slot: Callable[[], Stack]) -> list[Move]:
    """Moves with the effect of `copies`, whose destinations differ. They may change `scratch` and the spare slot."""
    pending = {to: (source, value) for to, source, value in copies if to != source}
    if not pending:
        return []
    readers = Counter([source for source, _ in pending.values()])
    moves: list[Move] = []

    def copy(to: Location, source: Location, value: Virtual) -> None:
        if type(to) is Stack and type(source) is Stack:
            moves.append(Move(scratch[value.bank], source, value.size))
            source = scratch[value.bank]
        moves.append(Move(to, source, value.size))

    def unwind(to: Location) -> None:
        while to in pending and not readers[to]:
            source, value = pending.pop(to)
            copy(to, source, value)
            readers[source] -= 1
            to = source

    destinations = list(pending)
    for to in destinations:
        unwind(to)
    # A copy from stack to stack goes through the scratch register, which then cannot hold the value set aside.
    needs_scratch = any(type(to) is type(source) is Stack for to, (source, _) in pending.items())
    for to in destinations:
        if to in pending:
            source, value = pending[to]
            aside = spare_slot() if needs_scratch else scratch[value.bank]
            copy(aside, source, value)
            pending[to] = aside, value
            readers[source] -= 1
            unwind(source)
    return moves

"""Finds the pointers through which a shader only reads, by Steensgaard's analysis.

Pointers that flow into one another are in one class. A class is written if any member is used for more than a load.
The host must still see to it that what the other classes point at does not overlap what is written.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping

from ...ir.nodes import Function, Op, walk
from ...ir.stores import address_sources
from ...ir.types import PTR
from .layout import Field

_WRITTEN = "written"
_HANDING_ON = frozenset({"offset", "select", "if", "loop", "yield", "continue", "break"})


def read_only_pointers(functions: Mapping[str, Function]) -> set[Hashable]:
    """The values that point into an argument's array, which no operation in `functions` can store to."""
    pairs = [pair for function in functions.values() for op in walk(function.body) for pair in _links(op)]
    pairs += [(pointer, source) for pointer, sources in address_sources(functions).items() for source in sources]
    links: defaultdict[Hashable, list[Hashable]] = defaultdict(list)
    for one, other in pairs:
        links[one].append(other)
        links[other].append(one)
    pending: list[Hashable] = [_WRITTEN]
    while pending:
        pending += links.pop(pending.pop(), ())
    return set(links)


def _links(op: Op) -> Iterator[tuple[Hashable, Hashable]]:
    """Joins a pointer to the argument that it is read from, or to `_WRITTEN` if `op` makes it or may write by it."""
    if op.name not in _HANDING_ON:
        pointers = op.results if op.name in ("load", "call") else (*op.args, *op.results)
        yield from (
            (each, op.attr if isinstance(op.attr, Field) else _WRITTEN) for each in pointers if each.type is PTR
        )

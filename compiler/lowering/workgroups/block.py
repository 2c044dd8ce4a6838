"""The launch block: the one array of Int64 through which a CPU is given a launch, and in which it works.

It starts with a header. The records of `print` follow, then what the compiled code needs: shared arrays, the values
that live across collectives, and each invocation's local arrays.
"""

from enum import IntEnum

from ... import limits
from ...ir.types import I64
from ...ir.workgroups import Workgroup


class Header(IntEnum):
    """The positions of the header's fields. The caller sets them all, and the count of `print` calls to 0."""

    GROUPS = 0  # three of them
    SIZE = 3  # three of them
    SUBGROUP_SIZE = 6
    PRINT_CALLS = 7
    END = 8


# A launch returns 0, or 1 more than a position in `Workgroup.divergences`. If it has run nothing, it returns minus
# the length that the block must have, or this:
PAST_LIMITS = I64.min


def records_end(workgroup: Workgroup) -> int:
    """The position in the block after the records of `print`."""
    return Header.END + (limits.PRINTED_LINES * workgroup.record_words // 2 if workgroup.lines else 0)

"""The faults that a project knows of and lives with."""

from .records import KnownFault, KnownFaults, load_known
from .standings import Review, Standing, State, review

__all__ = [
    "KnownFault",
    "KnownFaults",
    "Review",
    "Standing",
    "State",
    "load_known",
    "review",
]

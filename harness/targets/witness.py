"""How a black box's fault is told from that of a tool under it."""

from __future__ import annotations

from dataclasses import dataclass

from .protocol import Target


@dataclass(frozen=True)
class Witness:
    """`target` is the same compiler, with something that it stands on replaced by a reference.

    If a failure goes away there, `culprit` is at fault and the report says `if_right`. If it stays, it says `if_wrong`.
    Where it is known which `features` go through the thing replaced, they are one fault, which `words` name.
    """

    target: Target
    culprit: str
    if_right: str
    if_wrong: str
    features: tuple[str, ...] = ()
    words: str = ""

"""Related targets that tell a black box's fault from that of a tool which it depends on."""

from __future__ import annotations

from dataclasses import dataclass

from .protocol import Target


@dataclass(frozen=True)
class StandIn:
    """`target` is the same compiler, with something that runs its code replaced by a reference.

    If a failure goes away there, `culprit` is at fault and the report says `if_right`. If it stays, it says `if_wrong`.
    If it is known which `features` go through the thing replaced, all such failures are one cause, which `words` name.
    """

    target: Target
    culprit: str
    if_right: str
    if_wrong: str
    features: tuple[str, ...] = ()
    words: str = ""


@dataclass(frozen=True)
class BuiltOn:
    """`target` is another compiler whose code this one uses. A failure that is just the same there is that one's."""

    target: Target


Witness = StandIn | BuiltOn

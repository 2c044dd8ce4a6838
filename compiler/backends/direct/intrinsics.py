"""The attributes of the `intrinsic` operations that selection knows, besides `VECTORS`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CallC:
    """Call a function of another library, with the operation's own signature."""

    name: str


@dataclass(frozen=True)
class CallPointer:
    """Call the address that is the first argument."""


@dataclass(frozen=True)
class AddressOf:
    label: str


@dataclass(frozen=True)
class Text:
    """The address of a read-only copy of these bytes."""

    content: bytes


CALL_POINTER = CallPointer()

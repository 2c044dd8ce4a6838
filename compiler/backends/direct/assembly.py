"""The assembler: turns a list of instructions and labels into bytes, or into text for GNU as.

All that is the same for every machine is here, and a machine's `Encoder` gives the bytes of one instruction.

The size of a branch depends on how far it goes, which depends on the sizes of the branches that it jumps over. Branch
relaxation solves that from below: give every branch its shortest form, lay the code out, lengthen each branch that
does not reach, and repeat until none is left. A branch never shrinks again, so this ends.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple


class Mem(NamedTuple):
    """The memory at `base + index * scale + disp`, or at `label + disp`.

    `base` and `index` are registers or None. Until allocation they are virtual ones.
    """

    base: Any = None
    disp: int = 0
    index: Any = None  # pyright: ignore[reportIncompatibleMethodOverride] - no one searches a Mem
    scale: int = 1
    label: str | None = None


Operand = int | str | Mem  # the row says whether an int is a register or an immediate; a str is a label


class Instruction(NamedTuple):
    row: str
    operands: tuple[Operand, ...] = ()


class Label(NamedTuple):
    name: str


class Align(NamedTuple):
    """Instructions that do nothing, up to the next multiple of `boundary` bytes."""

    boundary: int


class Data(NamedTuple):
    content: bytes


Item = Instruction | Label | Align | Data


class Slot(NamedTuple):
    """One operand of a row."""

    kind: str  # as in the row's name
    access: str  # "r", "w" or "rw" for a register or memory; "" for an immediate, a label or a mere address
    size: int = 0  # the bytes that it reads or writes, if it is memory


class Reference(NamedTuple):
    """An instruction whose bytes depend on where a label is."""

    label: str
    size: int
    reach: range  # the distances from the instruction's first byte to the label that it can hold
    encode: Callable[[int, int], bytes]  # from its own address and the label's
    longer: Instruction | None = None  # what takes its place if the label is out of reach


class Encoder(NamedTuple):
    encode: Callable[[Instruction], bytes | Reference]
    spell: Callable[[Instruction], str]
    padding: Callable[[int], bytes]  # so many bytes of instructions that do nothing
    directives: tuple[str, ...]  # with which a listing starts


class Code(NamedTuple):
    content: bytes
    labels: dict[str, int]  # each one's offset


class EncodingError(RuntimeError):
    """A bug in the compiler: it asked for an instruction that the machine does not have."""


class _Layout(NamedTuple):
    items: list[Item]  # with the branches lengthened
    pieces: list[bytes | Reference]  # for each item
    offsets: list[int]  # of each item
    labels: dict[str, int]


def slot_label(symbol: str) -> str:
    """The label of the 8 bytes in which the dynamic loader puts the address of another library's symbol."""
    return f"{symbol}.address"


def assemble(items: Sequence[Item], encoder: Encoder, outside: Mapping[str, int] | None = None) -> Code:
    """The code, which must be placed at the start of a page. `outside` has the offsets of labels that it lacks."""
    layout = _relax(items, encoder, outside or {})
    content = [
        piece if isinstance(piece, bytes) else piece.encode(offset, layout.labels[piece.label])
        for piece, offset in zip(layout.pieces, layout.offsets, strict=True)
    ]
    return Code(b"".join(content), layout.labels)


def listing(items: Sequence[Item], encoder: Encoder, outside: Iterable[str] = ()) -> str:
    """The same code as text, for GNU as. `outside` has the labels that it lacks."""
    lines = [f"    {directive}" for directive in encoder.directives]
    for item in _relax(items, encoder, dict.fromkeys(outside, 0)).items:
        match item:
            case Label(name):
                lines.append(f"{name}:")
            case Align(boundary):
                lines.append(f"    .balign {boundary}")
            case Data(content):
                lines += [
                    f"    .byte {', '.join(map(hex, content[at : at + 16]))}" for at in range(0, len(content), 16)
                ]
            case Instruction():
                lines.append(f"    {encoder.spell(item)}")
    return "\n".join(lines) + "\n"


def _relax(given: Sequence[Item], encoder: Encoder, outside: Mapping[str, int]) -> _Layout:
    items = list(given)
    pieces = _encode_each(items, encoder)
    references = [index for index, piece in enumerate(pieces) if isinstance(piece, Reference)]
    sizes = [len(piece) if isinstance(piece, bytes) else piece.size for piece in pieces]
    aligned = [(index, item.boundary) for index, item in enumerate(items) if type(item) is Align]
    places = _places_of_labels(items, outside)
    while True:
        offsets = _lay_out(sizes, aligned)
        labels = {**outside, **{name: offsets[index] for name, index in places.items()}}
        is_settled = True
        for index in references:
            piece = pieces[index]
            assert isinstance(piece, Reference)
            if piece.label not in labels:
                raise EncodingError(f"the label {piece.label} is not defined")
            if labels[piece.label] - offsets[index] not in piece.reach:
                if piece.longer is None:
                    raise EncodingError(f"{items[index]} cannot reach its label")
                longer = encoder.encode(piece.longer)
                assert isinstance(longer, Reference)
                items[index], pieces[index], sizes[index], is_settled = piece.longer, longer, longer.size, False
        if is_settled:
            for index, _ in aligned:
                pieces[index] = encoder.padding(sizes[index])
            return _Layout(items, pieces, offsets, labels)


def _encode_each(items: Sequence[Item], encoder: Encoder) -> list[bytes | Reference]:
    known: dict[Instruction, bytes | Reference] = {}  # most instructions occur more than once
    pieces: list[bytes | Reference] = []
    for item in items:
        if isinstance(item, Instruction):
            if (piece := known.get(item)) is None:
                piece = known[item] = encoder.encode(item)
            pieces.append(piece)
        else:
            pieces.append(item.content if isinstance(item, Data) else b"")
    return pieces


def _places_of_labels(items: Sequence[Item], outside: Mapping[str, int]) -> dict[str, int]:
    """The index of each label among the items."""
    places: dict[str, int] = {}
    for index, item in enumerate(items):
        if type(item) is Label:
            if item.name in places or item.name in outside:
                raise EncodingError(f"the label {item.name} is defined twice")
            places[item.name] = index
    return places


def _lay_out(sizes: list[int], aligned: Sequence[tuple[int, int]]) -> list[int]:
    """The offset of each item. It sets the size of each `Align`, given by index and boundary, to the padding needed."""
    here = start = 0
    for index, boundary in aligned:
        here += sum(sizes[start:index])
        sizes[index], start = -here % boundary, index
    return list(accumulate(sizes, initial=0))[:-1]

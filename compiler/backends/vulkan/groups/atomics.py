"""Makes every atomic operation of those on 32-bit integers, and on 64-bit ones where the device has them.

Floats and narrow integers go by compare-and-swap, on their bits and on the word that holds them. A device's own float
atomics would not do: Vulkan promises nothing of their rounding or their subnormals.
"""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from ....ir.builder import Builder
from ....ir.nodes import Op
from ....ir.types import I32, NARROW, U32, U64, UNSIGNED_OF_WIDTH, Operand, Type, const, zero
from ....ir.workgroups import Atomic, AtomicKind
from ....lowering.workgroups.subgroups import combine
from ..features import BUFFER_ATOMICS, SHARED_ATOMICS, lacking_types
from ..intrinsics import LOCK_COUNT, LOCKS, GroupInDispatch, Intrinsic, control_word, read_word
from ..layout import SHARED_START

Update = Callable[[Operand], Operand]  # from a cell's old value to its new one


def expand_atomic(builder: Builder, op: Op, features: Collection[str]) -> Operand:
    address, *operands = op.args
    kind, type_ = op.attr
    if type_ in NARROW:
        return _within_word(builder, address, type_, lambda old: _updated(builder, kind, old, operands))
    has_wide = [name in features and U64 not in lacking_types(features) for name in (SHARED_ATOMICS, BUFFER_ATOMICS)]
    shared, device = (_by_instruction if has or type_.bits == 32 else _under_lock for has in has_wide)
    if shared is device:
        return shared(builder, kind, address, operands)
    (old,) = builder.if_(
        _is_shared(builder, address),
        lambda: [shared(builder, kind, address, operands)],
        lambda: [device(builder, kind, address, operands)],
    )
    return old


def bits_of(builder: Builder, value: Operand) -> Operand:
    """A float's bits, or an integer as it is."""
    return builder.op("bitcast", UNSIGNED_OF_WIDTH[value.type.bits], value) if value.type.is_float else value


def from_bits(builder: Builder, bits: Operand, type_: Type) -> Operand:
    return builder.op("bitcast", type_, bits) if type_.is_float else bits


def _updated(builder: Builder, kind: AtomicKind, old: Operand, operands: Sequence[Operand]) -> Operand:
    if kind == "compare_exchange":
        is_expected = builder.binary("eq", bits_of(builder, old), bits_of(builder, operands[0]))
        return builder.select(is_expected, operands[1], old)
    return operands[0] if kind == "exchange" else combine(builder, kind, old, operands[0])


def _instruction(builder: Builder, kind: AtomicKind, address: Operand, *operands: Operand) -> Operand:
    type_ = operands[0].type
    return builder.op("atomic", type_, address, *operands, attr=Atomic(kind, type_))


def _by_instruction(builder: Builder, kind: AtomicKind, address: Operand, operands: Sequence[Operand]) -> Operand:
    type_ = operands[0].type

    def update(bits: Operand) -> Operand:
        return bits_of(builder, _updated(builder, kind, from_bits(builder, bits, type_), operands))

    if type_.is_float and kind in ("add", "min", "max"):
        old = _swap_until_done(builder, address, UNSIGNED_OF_WIDTH[type_.bits], update)
    else:
        old = _instruction(builder, kind, address, *map(partial(bits_of, builder), operands))
    return from_bits(builder, old, type_)


def _swap_until_done(builder: Builder, address: Operand, type_: Type, update: Update) -> Operand:
    """Starts by guessing that the cell holds 0. A wrong guess reads it, which a plain load must not."""

    def attempt(guess: Operand) -> list[Operand]:
        found = _instruction(builder, "compare_exchange", address, guess, update(guess))
        builder.exit_if(builder.binary("eq", found, guess), "break", guess)
        return [found]

    return builder.loop([zero(type_)], [type_], attempt)[0]


def _within_word(builder: Builder, address: Operand, type_: Type, update: Update) -> Operand:
    byte = builder.binary("and", _address_bits(builder, address), 3)
    shift = builder.binary("mul", byte, 8)
    mask = builder.binary("shl", const(U32, (1 << type_.bits) - 1), shift)

    def element(word: Operand) -> Operand:
        return builder.op("convert", type_, builder.binary("shr", word, shift))

    def update_word(word: Operand) -> Operand:
        placed = builder.binary("shl", builder.op("convert", U32, update(element(word))), shift)
        return builder.binary("xor", word, builder.binary("and", builder.binary("xor", word, placed), mask))

    start = builder.offset(address, builder.op("convert", I32, builder.binary("sub", zero(U32), byte)))
    return element(_swap_until_done(builder, start, U32, update_word))


def _under_lock(builder: Builder, kind: AtomicKind, address: Operand, operands: Sequence[Operand]) -> Operand:
    """The lock is taken and given back in one iteration, so its holder never waits for a lane that runs in step."""
    type_ = operands[0].type
    # Each group has its shared cells at the same addresses, and should not wait for the others.
    salt = builder.select(_is_shared(builder, address), read_word(builder, GroupInDispatch(0)), zero(U32))
    cell = builder.binary("add", builder.binary("shr", _address_bits(builder, address), 3), salt)
    lock = control_word(builder, LOCKS, builder.binary("and", cell, LOCK_COUNT - 1))

    def holding() -> list[Operand]:
        builder.effect("intrinsic", attr=Intrinsic.FENCE)
        old = builder.load(type_, address)
        builder.store(address, _updated(builder, kind, old, operands))
        builder.effect("intrinsic", attr=Intrinsic.FENCE)
        _instruction(builder, "exchange", lock, zero(U32))
        return [old]

    def attempt() -> list[Operand]:
        held = _instruction(builder, "compare_exchange", lock, zero(U32), const(U32, 1))
        (old,) = builder.if_(builder.binary("eq", held, 0), holding, lambda: [zero(type_)])
        # A driver that saw the same test twice could move the release past the loop, where its holder never arrives.
        builder.exit_if(builder.binary("eq", builder.unary("opaque", held), 0), "break", old)
        return []

    return builder.loop([], [type_], attempt)[0]


def _address_bits(builder: Builder, address: Operand) -> Operand:
    return builder.op("intrinsic", U32, address, attr=Intrinsic.ADDRESS)


def _is_shared(builder: Builder, address: Operand) -> Operand:
    return builder.binary("le", const(U32, SHARED_START), _address_bits(builder, address))

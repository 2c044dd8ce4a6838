"""Emits what a shader reads from outside its own code: arguments, its index, and the buffer.

A shader reaches the buffer by its device address, which has no limit on size, or else through a descriptor.
"""

from collections.abc import Callable, Collection, Iterable

from ...ir.exports import Export
from ...ir.nodes import Function, Table, walk
from ...ir.types import BOOL, NARROW, PTR, U32, U64, Type
from . import layout
from .device.descriptors import STORAGE_BINDING, TEXEL_BINDINGS
from .device.logical import PUSH_CONSTANT_BYTES
from .features import STORAGE_FEATURES, TEXEL_READS, has_addresses
from .layout import Field
from .narrow import is_set, load_in_word, part_of_word, store_in_word
from .selection import constant, type_id, width
from .spirv.instructions import BuiltIn, Decoration, Glsl, Instruction, MemoryAccess, StorageClass
from .spirv.scopes import Scope
from .spirv.writer import Writer


class Memory:
    """Serves one module. Call `enter` at the start of each function."""

    coherent = False  # whether invocations read what others have stored

    def __init__(
        self, writer: Writer, export: Export, functions: Iterable[Function], features: Collection[str]
    ) -> None:
        self._writer = writer
        self._word = type_id(writer, U32)
        self.tables_offset = layout.argument_bytes(export)
        self.tables = b""
        self.scratch_bytes = 0
        self._table_offsets: dict[str, int] = {}
        self._scratch_used = 0
        self._features = features
        self._has_addresses = has_addresses(features)
        # A texel is fetched for each lane, busy or not, which does not pay for an undecorated function's one.
        self.reads_texels = TEXEL_READS in features and bool(export.layout or export.workgroup)
        self._globals: dict[object, int] = {}
        fields = {field for field in layout.HEADER if self._has_addresses or field != layout.BASE}
        for function in functions:
            for op in walk(function.body):
                if op.name == "alloc":
                    self.scratch_bytes += layout.align(op.attr, 8)
                elif isinstance(op.attr, Field) and op.attr.offset < PUSH_CONSTANT_BYTES:
                    fields.add(op.attr)
        pushed = sorted(fields, key=lambda field: field.offset)
        self._members = {field: index for index, field in enumerate(pushed)}
        self._push_constants = writer.push_constants({field.offset: type_id(writer, field.type) for field in pushed})
        self._prologue: list[Instruction] = []
        self._known: dict[object, int] = {}

    def enter(self) -> list[Instruction]:
        """The list that will receive the function's prologue, which reads each argument once."""
        self._prologue, self._known = [], {}
        return self._prologue

    def argument(self, field: Field) -> int:
        return self._once(field, self._read_count if field == layout.COUNT else lambda: self._read_argument(field))

    def invocation(self) -> int:
        return self.built_in(BuiltIn.GlobalInvocationId, 0)

    def built_in(self, name: BuiltIn, axis: int | None = None) -> int:
        """Reads an input of the shader: a word, or one of a vector of three."""
        writer, word = self._writer, self._word

        def read() -> int:
            type_ = word if axis is None else writer.type("OpTypeVector", word, 3)
            whole = writer.value("OpLoad", type_, writer.input_variable(name, type_))
            return whole if axis is None else writer.value("OpCompositeExtract", word, whole, axis)

        return self._once((name, axis), read)

    def scratch_index(self) -> int:
        """A number that no other invocation of the dispatch has."""
        return self.invocation()

    def allocate(self, size: int) -> int:
        """Reserve a fixed place in the invocation's scratch, which is safe as no function is active twice at once."""
        writer, word = self._writer, self._word
        offset, self._scratch_used = self._scratch_used, self._scratch_used + layout.align(size, 8)
        own = writer.value("OpIMul", word, self.scratch_index(), constant(writer, U32, self.scratch_bytes))
        start = writer.value("OpIAdd", word, self.argument(layout.SCRATCH), own)
        return writer.value("OpIAdd", word, start, constant(writer, U32, offset))

    def load(self, stored: Type, address: int) -> int:
        writer = self._writer
        if self._shares_word(stored):
            return load_in_word(writer, stored, self._word_pointer(address), address, Scope.Device)
        value = writer.value("OpLoad", self._stored_id(stored), self.pointer(stored, address), *_aligned(stored))
        if stored is BOOL or stored in NARROW:
            value = writer.value("OpSConvert" if stored.signed else "OpUConvert", self._word, value)
        return is_set(writer, value) if stored is BOOL else value

    def load_unchanging(self, stored: Type, address: int) -> int:
        """Loads what the shader never stores to. The host turns texels off if that overlaps what it does store to."""
        writer, loaded = self._writer, self.load(stored, address)
        if not self.reads_texels:
            return loaded
        switch = self._global("switch", lambda: writer.switch(layout.TEXELS_CONSTANT))
        # The driver drops the load or the fetch. Until then, the fetch must stay within a view that may be too short.
        inside = writer.value("OpSelect", self._word, switch, address, constant(writer, U32, 0))
        held = type_id(writer, U32 if stored in NARROW else stored)
        return writer.value("OpSelect", held, switch, self._fetch(stored, inside), loaded)

    def store(self, stored: Type, address: int, value: int) -> None:
        writer = self._writer
        if self._shares_word(stored):
            store_in_word(writer, stored, self._word_pointer(address), address, value, Scope.Device)
            return
        if stored is BOOL:
            value = writer.value("OpSelect", self._word, value, constant(writer, U32, 1), constant(writer, U32, 0))
        if stored is BOOL or stored in NARROW:
            value = writer.value("OpUConvert", self._stored_id(stored), value)
        if stored.is_float:
            # Lavapipe stores for one invocation at a time, and would move the arithmetic before it into that loop.
            # It could also hand a constant on to a later load, which the workarounds take to be no constant.
            value = self.opaque(stored, value)
        writer.emit("OpStore", self.pointer(stored, address), value, *_aligned(stored))

    def lookup(self, table: Table, index_type: Type, index: int) -> int:
        """Load a table's entry from the buffer. Drivers would turn a constant array into a tree of branches."""
        writer, word, size = self._writer, self._word, table.type.size
        if table.name not in self._table_offsets:
            self._table_offsets[table.name] = self.tables_offset + len(self.tables)
            data = b"".join((bits % (1 << 8 * size)).to_bytes(size, "little") for bits in table.bits)
            self.tables += data.ljust(layout.align(len(data)), b"\0")
        index = writer.value("OpUConvert", word, index) if index_type.bits == 64 else index
        distance = writer.value("OpIMul", word, index, constant(writer, U32, size))
        start = constant(writer, U32, self._table_offsets[table.name])
        return self.load_unchanging(table.type, writer.value("OpIAdd", word, start, distance))

    def opaque(self, type_: Type, value: int) -> int:
        """ORs in a zero that only the host knows to be zero. Two XORs would cancel."""
        writer = self._writer
        if type_ is BOOL:
            # Not a test for equality: past a branch on that, the driver would know the zero and drop every barrier.
            never = writer.value("OpULessThan", type_id(writer, BOOL), self.argument(layout.LIMIT), self._zero(32))
            return writer.value("OpLogicalOr", type_id(writer, BOOL), value, never)
        integer, zero = writer.integer_type(width(type_)), self._zero(width(type_))
        if not type_.is_float:
            return writer.value("OpBitwiseOr", integer, value, zero)
        bits = writer.value("OpBitwiseOr", integer, writer.value("OpBitcast", integer, value), zero)
        # Lavapipe would pull an OR that ends both arms of a select out of it, but not a shift.
        bits = writer.value("OpShiftRightLogical", integer, bits, self._zero(32))
        return writer.value("OpBitcast", type_id(writer, type_), bits)

    def _zero(self, bits: int) -> int:
        """A zero whose bits the driver cannot know, and that seems to differ between invocations."""
        writer = self._writer
        if bits == 64:
            # A hidden 0 is this very value, and lavapipe 22 compares a bare extension wrongly. Hence the shift.
            long, word = writer.integer_type(64), self._zero(32)
            return self._once(
                bits, lambda: writer.value("OpShiftLeftLogical", long, writer.value("OpSConvert", long, word), word)
            )
        return self._once(
            bits, lambda: writer.value("OpIMul", self._word, self.invocation(), self.argument(layout.ZERO))
        )

    def _once(self, key: object, compute: Callable[[], int]) -> int:
        if key not in self._known:
            body, self._writer.code = self._writer.code, self._prologue
            self._known[key] = compute()
            self._writer.code = body
        return self._known[key]

    def _global(self, key: object, declare: Callable[[], int]) -> int:
        if key not in self._globals:
            self._globals[key] = declare()
        return self._globals[key]

    def _read_count(self) -> int:
        """Makes the count seem to depend on every push constant, so that all are read before `main` first branches.

        The driver then shares those reads with the later ones. Past a branch, lavapipe 22 reads a push constant once
        for each invocation, which was half the time of a short kernel.
        """
        writer, word = self._writer, self._word
        mixed = self._read_argument(layout.COUNT)
        for field in self._members:
            value = self._read_argument(field)
            value = writer.value("OpUConvert", word, value) if width(field.type) == 64 else value
            mixed = mixed if field == layout.ZERO else writer.value("OpBitwiseXor", word, mixed, value)
        nothing = writer.value("OpBitwiseAnd", word, mixed, self._read_argument(layout.ZERO))
        return writer.value("OpBitwiseOr", word, self._read_argument(layout.COUNT), nothing)

    def _read_argument(self, field: Field) -> int:
        writer, result = self._writer, type_id(self._writer, field.type)
        if field not in self._members:
            return self.load(field.type, constant(writer, PTR, field.offset))
        pointer = writer.type("OpTypePointer", StorageClass.PushConstant, result)
        member = constant(writer, U32, self._members[field])
        return writer.value("OpLoad", result, writer.value("OpAccessChain", pointer, self._push_constants, member))

    def _stored_id(self, stored: Type) -> int:
        return self._writer.integer_type(8) if stored is BOOL else type_id(self._writer, stored)

    def _clamped(self, address: int) -> int:
        """An offset inside the buffer, so that not even a loop that was cut short can lead outside it."""
        return self._writer.extended(Glsl.UMin, self._word, address, self.argument(layout.LIMIT))

    def _index(self, address: int, size: int) -> int:
        """The position of the element at `address`, if the whole buffer is elements of `size` bytes."""
        count = constant(self._writer, U32, size.bit_length() - 1)
        return self._writer.value("OpShiftRightLogical", self._word, self._clamped(address), count)

    def pointer(self, stored: Type, address: int) -> int:
        writer, element = self._writer, self._stored_id(stored)
        if self._has_addresses:
            long = type_id(writer, U64)
            distance = writer.value("OpUConvert", long, self._clamped(address))
            absolute = writer.value("OpIAdd", long, self.argument(layout.BASE), distance)
            if not self.coherent:
                return writer.value("OpConvertUToPtr", writer.address_type(element), absolute)
            cell = self._global(("cell", element), lambda: writer.coherent_cell(element))
            block = writer.value("OpConvertUToPtr", writer.address_type(cell), absolute)
            return writer.value("OpAccessChain", writer.address_type(element), block, constant(writer, U32, 0))
        block = self._global(("storage", element), lambda: self._storage_buffer(element, _size(stored)))
        pointer = writer.type("OpTypePointer", StorageClass.StorageBuffer, element)
        index = self._index(address, _size(stored))
        return writer.value("OpAccessChain", pointer, block, constant(writer, U32, 0), index)

    def _storage_buffer(self, element: int, size: int) -> int:
        variable = self._writer.storage_buffer(STORAGE_BINDING, element, size)
        if self.coherent:
            self._writer.decorate(variable, Decoration.Coherent)
        return variable

    def _fetch(self, stored: Type, address: int) -> int:
        """Reads an element from the texel that holds it."""
        writer, word, size = self._writer, self._word, max(_size(stored), 4)
        variable = self._global(("texels", size), lambda: writer.texel_buffer(TEXEL_BINDINGS[size]))
        view = writer.value("OpLoad", writer.texel_buffer_type(), variable)
        texel = writer.value("OpImageFetch", writer.type("OpTypeVector", word, 4), view, self._index(address, size))
        bits = writer.value("OpCompositeExtract", word, texel, 0)
        if _size(stored) < 4:
            return part_of_word(writer, stored, bits, address)
        if size == 8:
            high = writer.value("OpCompositeExtract", word, texel, 1)
            bits = writer.value("OpCompositeConstruct", writer.type("OpTypeVector", word, 2), bits, high)
        return bits if type_id(writer, stored) == word else writer.value("OpBitcast", type_id(writer, stored), bits)

    def _shares_word(self, stored: Type) -> bool:
        """Whether the device reaches an element of this type only through the word that holds it."""
        feature = STORAGE_FEATURES.get(8 * stored.size)
        return feature is not None and feature not in self._features

    def _word_pointer(self, address: int) -> int:
        """A pointer to the word that holds the byte at `address`."""
        start = self._writer.value("OpBitwiseAnd", self._word, address, constant(self._writer, U32, U32.max - 3))
        return self.pointer(U32, start)


def _size(stored: Type) -> int:
    return max(width(stored) // 8, 1)


def _aligned(stored: Type) -> tuple[int, int]:
    return MemoryAccess.Aligned, _size(stored)

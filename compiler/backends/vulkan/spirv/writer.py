"""Collects the sections of a SPIR-V compute module. It declares a capability only when something needs it."""

from collections.abc import Collection

from ..features import ADDRESSES, NEEDED_CONTROLS, TEXEL_READS
from ..layout import SIZE_CONSTANT
from .instructions import (
    AddressingModel,
    BuiltIn,
    Capability,
    Decoration,
    Dim,
    ExecutionMode,
    ExecutionModel,
    Glsl,
    ImageFormat,
    Instruction,
    MemoryModel,
    StorageClass,
    Wide,
    Word,
    encode,
)

DEFAULT_WORKGROUP_SIZE = 64

_ADDRESSES = "PhysicalStorageBufferAddresses"
_FLOAT_CONTROLS = (*NEEDED_CONTROLS, "DenormPreserve")
_EXTENSIONS = {
    _ADDRESSES: "SPV_KHR_physical_storage_buffer",
    "StorageBuffer8BitAccess": "SPV_KHR_8bit_storage",
    **dict.fromkeys(_FLOAT_CONTROLS, "SPV_KHR_float_controls"),
}
_INTEGER_CAPABILITIES = {8: "StorageBuffer8BitAccess", 16: "StorageBuffer16BitAccess", 64: "Int64"}

# The Vulkan feature that a device needs for each capability.
_FEATURES = {
    "Float64": "shaderFloat64",
    "Int64": "shaderInt64",
    _ADDRESSES: ADDRESSES,
    "SampledBuffer": TEXEL_READS,
    "StorageBuffer8BitAccess": "storageBuffer8BitAccess",
    "StorageBuffer16BitAccess": "storageBuffer16BitAccess",
}


class Writer:
    """Instructions go to `code`, which the caller may point at another list for a while."""

    def __init__(self) -> None:
        self.code: list[Instruction] = []
        self._bound = 2
        self._glsl = 1
        self._capabilities = {"Shader"}
        self._float_widths: set[int] = set()
        self._names: list[Instruction] = []
        self._decorations: list[Instruction] = []
        self._globals: list[Instruction] = []
        self._interned: dict[tuple[Word, ...], int] = {}
        self._inputs: dict[BuiltIn, int] = {}
        self._specializations: dict[int, int] = {}
        self._required: set[str] = set()

    @property
    def features(self) -> list[str]:
        """The Vulkan features that the module needs."""
        controls = [f"shader{control}Float{bits}" for control in NEEDED_CONTROLS for bits in self._float_widths]
        return sorted(
            [*controls, *self._required, *(_FEATURES[name] for name in self._capabilities if name in _FEATURES)]
        )

    def require(self, feature: str = "", capability: str = "") -> None:
        """For a feature of the device that no capability implies, and a capability that no type does."""
        self._required.update(filter(None, [feature]))
        self._capabilities.update(filter(None, [capability]))

    def new_id(self) -> int:
        self._bound += 1
        return self._bound - 1

    def emit(self, name: str, *operands: Word) -> None:
        self.code.append((name, operands))

    def value(self, name: str, type_id: int, *operands: Word) -> int:
        result = self.new_id()
        self.code.append((name, (type_id, result, *operands)))
        return result

    def extended(self, instruction: Glsl, type_id: int, *operands: int) -> int:
        return self.value("OpExtInst", type_id, self._glsl, instruction, *operands)

    def decorate(self, target: int, *decoration: Word) -> None:
        self._decorations.append(("OpDecorate", (target, *decoration)))

    def name(self, target: int, text: str) -> None:
        self._names.append(("OpName", (target, text)))

    def type(self, name: str, *operands: Word) -> int:
        key = (name, *operands)
        if key not in self._interned:
            self._interned[key] = self.new_id()
            self._globals.append((name, (self._interned[key], *operands)))
        return self._interned[key]

    def integer_type(self, bits: int) -> int:
        """The id of the integer type of this width. It has no sign: the instructions do."""
        if bits in _INTEGER_CAPABILITIES:
            self._capabilities.add(_INTEGER_CAPABILITIES[bits])
        return self.type("OpTypeInt", bits, 0)

    def float_type(self, bits: int) -> int:
        if bits == 64:
            self._capabilities.add("Float64")
        self._float_widths.add(bits)
        return self.type("OpTypeFloat", bits)

    def constant(self, name: str, type_id: int, *operands: Word) -> int:
        key = (name, type_id, *operands)
        if key not in self._interned:
            self._interned[key] = self._global(name, type_id, *operands)
        return self._interned[key]

    def number(self, type_id: int, width: int, bits: int) -> int:
        return self.constant("OpConstant", type_id, Wide(bits) if width == 64 else bits)

    def push_constants(self, members: dict[int, int]) -> int:
        """The push-constant block, from the type at each byte offset."""
        return self._variable(StorageClass.PushConstant, self._block(members))

    def address_type(self, type_id: int) -> int:
        """The type of a pointer that is made from a device address."""
        self._capabilities.add(_ADDRESSES)
        return self.type("OpTypePointer", StorageClass.PhysicalStorageBuffer, type_id)

    def storage_buffer(self, binding: int, type_id: int, size: int) -> int:
        """A block that is one array of elements of `size` bytes. Others may show the same memory as other types."""
        elements = self.type("OpTypeRuntimeArray", type_id)
        self.decorate(elements, Decoration.ArrayStride, size)
        variable = self._bound_variable(StorageClass.StorageBuffer, self._block({0: elements}), binding)
        self.decorate(variable, Decoration.Aliased)
        return variable

    def texel_buffer_type(self) -> int:
        self._capabilities.add("SampledBuffer")
        return self.type("OpTypeImage", self.integer_type(32), Dim.Buffer, 0, 0, 0, 1, ImageFormat.Unknown)

    def texel_buffer(self, binding: int) -> int:
        return self._bound_variable(StorageClass.UniformConstant, self.texel_buffer_type(), binding)

    def switch(self, spec_id: int) -> int:
        """A Boolean specialization constant, which is true unless the pipeline says otherwise."""
        result = self._global("OpSpecConstantTrue", self.type("OpTypeBool"))
        self.decorate(result, Decoration.SpecId, spec_id)
        return result

    def specialization(self, spec_id: int, default: int = 1) -> int:
        """A specialization constant of 32 bits."""
        if spec_id not in self._specializations:
            self._specializations[spec_id] = self._global("OpSpecConstant", self.integer_type(32), default)
            self.decorate(self._specializations[spec_id], Decoration.SpecId, spec_id)
        return self._specializations[spec_id]

    def input_variable(self, built_in: BuiltIn, type_id: int) -> int:
        if built_in not in self._inputs:
            self._inputs[built_in] = self._variable(StorageClass.Input, type_id)
            self.decorate(self._inputs[built_in], Decoration.BuiltIn, built_in)
        return self._inputs[built_in]

    def shared_array(self, type_id: int, length: int) -> int:
        array = self.type("OpTypeArray", type_id, self.number(self.integer_type(32), 32, length))
        return self._variable(StorageClass.Workgroup, array)

    def coherent_cell(self, type_id: int) -> int:
        """A block of one element. Memory that is reached by its address can be made coherent in no other way."""
        block = self._block({0: type_id})
        self._decorations.append(("OpMemberDecorate", (block, 0, Decoration.Coherent)))
        return block

    def finish(self, entry: int, device_features: Collection[str]) -> bytes:
        """The binary module, with every float control that keeps IEEE 754 and that the device has."""
        self._declare_workgroup_size()
        modes: list[Instruction] = [("OpExecutionMode", (entry, ExecutionMode.LocalSize, DEFAULT_WORKGROUP_SIZE, 1, 1))]
        for control in _FLOAT_CONTROLS:
            for bits in sorted(self._float_widths):
                if f"shader{control}Float{bits}" in device_features:
                    self._capabilities.add(control)
                    modes.append(("OpExecutionMode", (entry, ExecutionMode[control], bits)))
        extensions = sorted({_EXTENSIONS[name] for name in self._capabilities if name in _EXTENSIONS})
        addressing = AddressingModel["PhysicalStorageBuffer64" if _ADDRESSES in self._capabilities else "Logical"]
        preamble: list[Instruction] = [
            *(("OpCapability", (Capability[name],)) for name in sorted(self._capabilities)),
            *(("OpExtension", (name,)) for name in extensions),
            ("OpExtInstImport", (self._glsl, "GLSL.std.450")),
            ("OpMemoryModel", (addressing, MemoryModel.GLSL450)),
            ("OpEntryPoint", (ExecutionModel.GLCompute, entry, "main", *self._inputs.values())),
        ]
        return encode(preamble + modes + self._names + self._decorations + self._globals + self.code, self._bound)

    def _declare_workgroup_size(self) -> None:
        word = self.integer_type(32)
        width = self.specialization(SIZE_CONSTANT, DEFAULT_WORKGROUP_SIZE)
        one = self.number(word, 32, 1)
        size = self._global("OpSpecConstantComposite", self.type("OpTypeVector", word, 3), width, one, one)
        self.decorate(size, Decoration.BuiltIn, BuiltIn.WorkgroupSize)

    def _block(self, members: dict[int, int]) -> int:
        block = self.new_id()  # Not interned: an undecorated structure may have the same members.
        self._globals.append(("OpTypeStruct", (block, *members.values())))
        self.decorate(block, Decoration.Block)
        for index, offset in enumerate(members):
            self._decorations.append(("OpMemberDecorate", (block, index, Decoration.Offset, offset)))
        return block

    def _bound_variable(self, storage: StorageClass, type_id: int, binding: int) -> int:
        variable = self._variable(storage, type_id)
        self.decorate(variable, Decoration.DescriptorSet, 0)
        self.decorate(variable, Decoration.Binding, binding)
        return variable

    def _variable(self, storage: StorageClass, type_id: int) -> int:
        return self._global("OpVariable", self.type("OpTypePointer", storage, type_id), storage)

    def _global(self, name: str, type_id: int, *operands: Word) -> int:
        result = self.new_id()
        self._globals.append((name, (type_id, result, *operands)))
        return result

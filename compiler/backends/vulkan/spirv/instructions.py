"""Every SPIR-V instruction and enumerant that the backend can emit, and their binary and text forms."""

import struct
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

MAGIC = 0x07230203
VERSION = 0x00010300  # With extensions, 1.3 is accepted from Vulkan 1.1 on.

Capability = IntEnum(
    "Capability",
    {
        "Shader": 1,
        "Float64": 10,
        "Int64": 11,
        "Int64Atomics": 12,
        "GroupNonUniform": 61,
        "GroupNonUniformVote": 62,
        "GroupNonUniformArithmetic": 63,
        "GroupNonUniformBallot": 64,
        "GroupNonUniformShuffle": 65,
        "SampledBuffer": 46,
        "StorageBuffer16BitAccess": 4433,
        "StorageBuffer8BitAccess": 4448,
        "DenormPreserve": 4464,
        "SignedZeroInfNanPreserve": 4466,
        "RoundingModeRTE": 4467,
        "PhysicalStorageBufferAddresses": 5347,
    },
)
AddressingModel = IntEnum("AddressingModel", {"Logical": 0, "PhysicalStorageBuffer64": 5348})
MemoryModel = IntEnum("MemoryModel", {"GLSL450": 1})
ExecutionModel = IntEnum("ExecutionModel", {"GLCompute": 5})
ExecutionMode = IntEnum(
    "ExecutionMode",
    {"LocalSize": 17, "DenormPreserve": 4459, "SignedZeroInfNanPreserve": 4461, "RoundingModeRTE": 4462},
)
StorageClass = IntEnum(
    "StorageClass",
    {
        "UniformConstant": 0,
        "Input": 1,
        "Workgroup": 4,
        "PushConstant": 9,
        "StorageBuffer": 12,
        "PhysicalStorageBuffer": 5349,
    },
)
Decoration = IntEnum(
    "Decoration",
    {
        "SpecId": 1,
        "Block": 2,
        "ArrayStride": 6,
        "BuiltIn": 11,
        "Aliased": 20,
        "Coherent": 23,
        "Binding": 33,
        "DescriptorSet": 34,
        "Offset": 35,
        "NoContraction": 42,
    },
)
BuiltIn = IntEnum(
    "BuiltIn",
    {
        "NumWorkgroups": 24,
        "WorkgroupSize": 25,
        "WorkgroupId": 26,
        "GlobalInvocationId": 28,
        "LocalInvocationIndex": 29,
        "SubgroupId": 40,
        "SubgroupLocalInvocationId": 41,
    },
)
GroupOperation = IntEnum("GroupOperation", {"Reduce": 0, "InclusiveScan": 1, "ExclusiveScan": 2})
Dim = IntEnum("Dim", {"Buffer": 5})
ImageFormat = IntEnum("ImageFormat", {"Unknown": 0})
MemoryAccess = IntEnum("MemoryAccess", {"Aligned": 2})
Control = IntEnum("Control", {"None": 0})  # of a function, a selection or a loop
Glsl = IntEnum("Glsl", {"RoundEven": 2, "Sqrt": 31, "UMin": 38})


class Wide(NamedTuple):
    """A 64-bit literal."""

    bits: int


Word = int | str | Wide
Instruction = tuple[str, tuple[Word, ...]]  # a name from FORMATS, and the operands in their binary order


class Format(NamedTuple):
    """`operands` has a letter for each: `t` the result's type, `r` the result, `i` another id, `l` a literal or an
    enumerant. A last letter followed by `*` stands for any number of operands."""

    opcode: int
    operands: str


_UNARY = {
    "OpConvertFToU": 109,
    "OpConvertFToS": 110,
    "OpConvertSToF": 111,
    "OpConvertUToF": 112,
    "OpUConvert": 113,
    "OpSConvert": 114,
    "OpFConvert": 115,
    "OpConvertUToPtr": 120,
    "OpBitcast": 124,
    "OpFNegate": 127,
}
_BINARY = {
    "OpIAdd": 128,
    "OpFAdd": 129,
    "OpISub": 130,
    "OpFSub": 131,
    "OpIMul": 132,
    "OpFMul": 133,
    "OpUDiv": 134,
    "OpSDiv": 135,
    "OpFDiv": 136,
    "OpLogicalEqual": 164,
    "OpLogicalNotEqual": 165,
    "OpLogicalOr": 166,
    "OpLogicalAnd": 167,
    "OpIEqual": 170,
    "OpINotEqual": 171,
    "OpULessThan": 176,
    "OpSLessThan": 177,
    "OpULessThanEqual": 178,
    "OpSLessThanEqual": 179,
    "OpFOrdEqual": 180,
    "OpFUnordNotEqual": 183,
    "OpFOrdLessThan": 184,
    "OpFOrdLessThanEqual": 188,
    "OpShiftRightLogical": 194,
    "OpShiftRightArithmetic": 195,
    "OpShiftLeftLogical": 196,
    "OpBitwiseOr": 197,
    "OpBitwiseXor": 198,
    "OpBitwiseAnd": 199,
}
_ATOMIC = {
    "OpAtomicExchange": 229,
    "OpAtomicIAdd": 234,
    "OpAtomicSMin": 236,
    "OpAtomicUMin": 237,
    "OpAtomicSMax": 238,
    "OpAtomicUMax": 239,
    "OpAtomicAnd": 240,
    "OpAtomicOr": 241,
    "OpAtomicXor": 242,
}
SUBGROUP_FOLDS = {
    "OpGroupNonUniformIAdd": 349,
    "OpGroupNonUniformIMul": 351,
    "OpGroupNonUniformSMin": 353,
    "OpGroupNonUniformUMin": 354,
    "OpGroupNonUniformSMax": 356,
    "OpGroupNonUniformUMax": 357,
}
FORMATS = {
    "OpUndef": Format(1, "tr"),
    "OpName": Format(5, "il"),
    "OpExtension": Format(10, "l"),
    "OpExtInstImport": Format(11, "rl"),
    "OpExtInst": Format(12, "trili*"),
    "OpMemoryModel": Format(14, "ll"),
    "OpEntryPoint": Format(15, "lili*"),
    "OpExecutionMode": Format(16, "il*"),
    "OpCapability": Format(17, "l"),
    "OpTypeVoid": Format(19, "r"),
    "OpTypeBool": Format(20, "r"),
    "OpTypeInt": Format(21, "rll"),
    "OpTypeFloat": Format(22, "rl"),
    "OpTypeVector": Format(23, "ril"),
    "OpTypeImage": Format(25, "rillllll"),
    "OpTypeArray": Format(28, "rii"),
    "OpTypeRuntimeArray": Format(29, "ri"),
    "OpTypeStruct": Format(30, "ri*"),
    "OpTypePointer": Format(32, "rli"),
    "OpTypeFunction": Format(33, "rii*"),
    "OpConstantTrue": Format(41, "tr"),
    "OpConstantFalse": Format(42, "tr"),
    "OpConstant": Format(43, "trl"),
    "OpSpecConstantTrue": Format(48, "tr"),
    "OpSpecConstant": Format(50, "trl"),
    "OpSpecConstantComposite": Format(51, "tri*"),
    "OpFunction": Format(54, "trli"),
    "OpFunctionParameter": Format(55, "tr"),
    "OpFunctionEnd": Format(56, ""),
    "OpFunctionCall": Format(57, "trii*"),
    "OpVariable": Format(59, "trl"),
    "OpLoad": Format(61, "tril*"),
    "OpStore": Format(62, "iil*"),
    "OpAccessChain": Format(65, "trii*"),
    "OpDecorate": Format(71, "il*"),
    "OpMemberDecorate": Format(72, "ill*"),
    "OpCompositeConstruct": Format(80, "tri*"),
    "OpCompositeExtract": Format(81, "tril"),
    "OpImageFetch": Format(95, "trii"),
    **{name: Format(opcode, "tri") for name, opcode in _UNARY.items()},
    **{name: Format(opcode, "trii") for name, opcode in _BINARY.items()},
    "OpSelect": Format(169, "triii"),
    "OpControlBarrier": Format(224, "iii"),
    "OpMemoryBarrier": Format(225, "ii"),
    "OpAtomicLoad": Format(227, "triii"),
    "OpAtomicStore": Format(228, "iiii"),
    "OpAtomicCompareExchange": Format(230, "triiiiii"),
    **{name: Format(opcode, "triiii") for name, opcode in _ATOMIC.items()},
    "OpPhi": Format(245, "tri*"),
    "OpLoopMerge": Format(246, "iil"),
    "OpSelectionMerge": Format(247, "il"),
    "OpLabel": Format(248, "r"),
    "OpBranch": Format(249, "i"),
    "OpBranchConditional": Format(250, "iii"),
    "OpReturn": Format(253, ""),
    "OpReturnValue": Format(254, "i"),
    "OpUnreachable": Format(255, ""),
    "OpGroupNonUniformAll": Format(334, "trii"),
    "OpGroupNonUniformAny": Format(335, "trii"),
    "OpGroupNonUniformBallot": Format(339, "trii"),
    "OpGroupNonUniformShuffle": Format(345, "triii"),
    **{name: Format(opcode, "trili") for name, opcode in SUBGROUP_FOLDS.items()},
}
# Those whose literals may be strings or 64 bits wide. Every operand of the others is one word.
_WITH_LONG_LITERALS = frozenset({"OpName", "OpExtension", "OpExtInstImport", "OpEntryPoint", "OpConstant"})


def encode(instructions: Iterable[Instruction], bound: int) -> bytes:
    """A module in which every id is below `bound`."""
    words: list = [MAGIC, VERSION, 0, bound, 0]
    for name, operands in instructions:
        opcode, letters = FORMATS[name]
        if len(operands) != len(letters) and not (letters.endswith("*") and len(operands) >= len(letters) - 2):
            raise ValueError(f"{name} cannot take {len(operands)} operands")
        if name in _WITH_LONG_LITERALS:
            operands = [word for operand in operands for word in _words(operand)]
        words.append((len(operands) + 1) << 16 | opcode)
        words += operands
    return struct.pack(f"<{len(words)}I", *words)


def _words(operand: Word) -> tuple[int, ...]:
    if isinstance(operand, Wide):
        return operand.bits & 0xFFFFFFFF, operand.bits >> 32
    if isinstance(operand, str):
        text = operand.encode()
        count = len(text) // 4 + 1  # There is always a closing zero byte.
        return struct.unpack(f"<{count}I", text.ljust(4 * count, b"\0"))
    return (operand,)


def format_instruction(instruction: Instruction) -> str:
    """The instruction as `spirv-dis --raw-id` prints it. Numbers are printed as integers."""
    name, operands = instruction
    letters = FORMATS[name].operands.rstrip("*")
    result, words = "", [name]
    for position, operand in enumerate(operands):
        letter = letters[min(position, len(letters) - 1)]
        if letter == "r":
            result = f"%{operand} = "
        else:
            words.append(_format_literal(operand) if letter == "l" else f"%{operand}")
    return result + " ".join(words)


def _format_literal(literal: Word) -> str:
    if isinstance(literal, IntEnum):
        return literal.name
    if isinstance(literal, str):
        return '"' + literal.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return str(literal.bits if isinstance(literal, Wide) else literal)

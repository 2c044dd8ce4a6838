"""Checks the encoder against SPIRV-Tools, for every instruction and enumerant that it can emit.

Run it with `python -m samebits.compiler.backends.vulkan.spirv.check`.
"""

import subprocess
import sys

from ....options import find_program
from .instructions import (
    FORMATS,
    SUBGROUP_FOLDS,
    AddressingModel,
    BuiltIn,
    Capability,
    Control,
    Decoration,
    Dim,
    ExecutionMode,
    ExecutionModel,
    Glsl,
    GroupOperation,
    ImageFormat,
    Instruction,
    MemoryAccess,
    MemoryModel,
    StorageClass,
    Wide,
    Word,
    encode,
    format_instruction,
)

_HEADER_BYTES = 20
_WORD, _LONG, _GLSL, _FIRST_FREE_ID = 1, 2, 3, 4
_BOUND = 1000

# The tools need these to make sense of a constant or an extended instruction.
_PRELUDE: list[Instruction] = [
    ("OpTypeInt", (_WORD, 32, 0)),
    ("OpTypeInt", (_LONG, 64, 0)),
    ("OpExtInstImport", (_GLSL, "GLSL.std.450")),
]

_NONE = Control["None"]
_STRINGS = ("", "abc", "main", "größe", 'a "quoted" \\ name')
_DECORATIONS: list[tuple[Word, ...]] = [
    *((Decoration.BuiltIn, builtin) for builtin in BuiltIn),
    *((decoration, 8) for decoration in (Decoration.SpecId, Decoration.Offset, Decoration.ArrayStride)),
    *((decoration, 1) for decoration in (Decoration.Binding, Decoration.DescriptorSet)),
    *(
        (decoration,)
        for decoration in (Decoration.Block, Decoration.NoContraction, Decoration.Aliased, Decoration.Coherent)
    ),
]

# The literals to try in each instruction that has any. The ids are filled in.
_LITERALS: dict[str, list[tuple[Word, ...]]] = {
    "OpName": [(text,) for text in _STRINGS],
    "OpExtension": [("SPV_KHR_float_controls",)],
    "OpExtInstImport": [("OpenCL.std",)],
    "OpMemoryModel": [(addressing, memory) for addressing in AddressingModel for memory in MemoryModel],
    "OpEntryPoint": [(model, text) for model in ExecutionModel for text in _STRINGS],
    "OpExecutionMode": [(mode, 64, 1, 2) if mode.name == "LocalSize" else (mode, 32) for mode in ExecutionMode],
    "OpCapability": [(capability,) for capability in Capability],
    "OpTypeInt": [(8, 0), (16, 0)],
    "OpTypeFloat": [(32,), (64,)],
    "OpTypeVector": [(3,)],
    "OpTypeImage": [(Dim.Buffer, 0, 0, 0, 1, ImageFormat.Unknown)],
    "OpTypePointer": [(storage,) for storage in StorageClass],
    "OpSpecConstant": [(64,)],
    "OpFunction": [(_NONE,)],
    "OpVariable": [(storage,) for storage in StorageClass],
    "OpLoad": [(), *((access, 8) for access in MemoryAccess)],
    "OpStore": [(access, 2) for access in MemoryAccess],
    "OpDecorate": _DECORATIONS,
    "OpMemberDecorate": [(5, *decoration) for decoration in _DECORATIONS],
    "OpCompositeExtract": [(2,)],
    "OpLoopMerge": [(_NONE,)],
    "OpSelectionMerge": [(_NONE,)],
    **{name: [(each,) for each in GroupOperation] for name in SUBGROUP_FOLDS},
}


def samples() -> dict[str, list[Instruction]]:
    """Uses of each instruction, extended ones included, by its name."""
    found: dict[str, list[Instruction]] = {}
    for name in FORMATS:
        if name == "OpExtInst":
            for each in Glsl:
                found[f"{name} {each.name}"] = [
                    (name, (_WORD, 4, _GLSL, each, *((5, 6) if each.name == "UMin" else (5,))))
                ]
        elif name == "OpConstant":
            found[name] = [(name, (_WORD, 4, 0xFEDCBA98)), (name, (_LONG, 5, Wide(0xFEDCBA9876543210)))]
        else:
            literals = _LITERALS.get(name, [()])
            found[name] = [_fill(name, each, _FIRST_FREE_ID + 10 * index) for index, each in enumerate(literals)]
    return found


def _fill(name: str, literals: tuple[Word, ...], first_id: int) -> Instruction:
    letters = FORMATS[name].operands.replace("i*", "ii").replace("l*", "")
    remaining = list(literals)
    operands = [
        remaining.pop(0) if letter == "l" else _WORD if letter == "t" else first_id + position
        for position, letter in enumerate(letters)
    ]
    return name, (*operands, *remaining)


def check_encoder() -> dict[str, str | None]:
    """For each instruction, how the tools disagree with us, or None."""
    return {name: _disagreement(_PRELUDE + uses) for name, uses in samples().items()}


def _disagreement(instructions: list[Instruction]) -> str | None:
    binary = encode(instructions, _BOUND)
    text = "".join(f"{format_instruction(instruction)}\n" for instruction in instructions).encode()
    assembled = _run(["spirv-as", "--preserve-numeric-ids", "-o", "-", "-"], text)
    if assembled[_HEADER_BYTES:] != binary[_HEADER_BYTES:]:
        return f"spirv-as gave {assembled[_HEADER_BYTES:]!r}, not {binary[_HEADER_BYTES:]!r}"
    disassembled = _run(["spirv-dis", "--raw-id", "--no-header", "--no-indent", "--no-color", "-"], binary)
    if disassembled != text:
        return f"spirv-dis gave {disassembled!r}, not {text!r}"
    return None


def _run(command: list[str], given: bytes) -> bytes:
    done = subprocess.run([find_program(command[0]) or command[0], *command[1:]], input=given, capture_output=True)
    return done.stdout if done.returncode == 0 else bytes(_HEADER_BYTES) + done.stderr


def main() -> int:
    if not (find_program("spirv-as") and find_program("spirv-dis")):
        print("spirv-as and spirv-dis were not found: run `samebits setup`", file=sys.stderr)
        return 3
    results = check_encoder()
    problems = {name: problem for name, problem in results.items() if problem}
    for name, problem in problems.items():
        print(f"{name}: {problem}")
    print(f"{len(results) - len(problems)} of {len(results)} instructions agree with spirv-as and spirv-dis")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())

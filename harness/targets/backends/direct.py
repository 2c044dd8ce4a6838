"""The direct backend: its variants, and which of selection, allocation and encoding is at fault.

Allocation is proved right or wrong by the checker. Encoding is tried by giving the same instructions, as text, to an
outside assembler. What is still wrong then is the choice of instructions.
"""

from __future__ import annotations

import shutil
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ....compiler.backends.direct.assembly import EncodingError
from ....compiler.backends.direct.backend import SSE2
from ....compiler.options import Options
from ..hosting.library import is_hosted
from ..outcomes import Outcome
from ..toolchains import Variant
from .adapter import EMITTER, Part
from .linked import LinkedAdapter

SELECTION, ALLOCATION, ENCODING = "selection", "allocation", "encoding"
# By the module that `codegen.py` or `backend.py` was calling. Any other chooses instructions.
_PARTS = {"intervals": ALLOCATION, "scan": ALLOCATION, "checker": ALLOCATION, "elf": ENCODING}


class DirectAdapter(LinkedAdapter):
    """A C compiler links only the program that runs another machine's code."""

    name = "direct"
    language = "machine code"
    selection_readers = (("direct", "x86.machine"), ("direct:arm64", "arm64.machine"))
    selecting_part = SELECTION
    variant_keys = ("cc", "emulator")
    examples = ("direct:arm64", "direct:sse2")
    suggestion = "direct:amd64, direct:arm64, direct:sse2"
    rivals = ("numba",)

    def variant(self, spelling: str, folder: Path) -> Variant:
        if spelling == "sse2":
            return replace(Variant(self.name).for_machine("amd64"), architecture=SSE2)
        if spelling in ("amd64", "arm64"):
            return Variant(self.name).for_machine(spelling)
        return super().variant(spelling, folder)

    def versions(self, options: Options) -> dict[str, str]:
        return super().versions(options) if is_hosted(options) else {}

    def part_that_raised(self, error: Exception) -> str:
        if isinstance(error, EncodingError):  # it was asked for an instruction that the machine lacks
            return SELECTION
        modules = [Path(frame.filename).stem for frame in traceback.extract_tb(error.__traceback__)]
        return next((_PARTS[each] for each in modules if each in _PARTS), SELECTION)

    def part_at_fault(self, options: Options, outcome_with: Callable[[Options], Outcome]) -> Part:
        proved = "The checker proves that each instruction gets the values that selection meant."
        if not shutil.which(options.tools.cc[0]):
            return Part(EMITTER, f"{proved} There is no C compiler here to assemble them another way.")
        outcome = outcome_with(replace(options, external_assembler=True))
        if outcome is Outcome.AGREED:
            return Part(
                ENCODING, "Through an outside assembler and linker, the same instructions give the right answer."
            )
        if outcome.failed and outcome not in (Outcome.INVALID_OUTPUT, Outcome.COMPILER_CRASH):
            return Part(SELECTION, f"{proved} They fail too through an outside assembler and linker.")
        return Part(EMITTER, f"{proved} They could not be run through an outside assembler.")


ADAPTER = DirectAdapter()

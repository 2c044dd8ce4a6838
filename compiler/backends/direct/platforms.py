"""The facts of Linux's ABI on each machine that a shared library must keep to."""

from typing import NamedTuple


class Platform(NamedTuple):
    elf_machine: int
    address_relocation: int  # the relocation that stores a symbol's address in 8 bytes
    reported_exceptions: int  # the flags of <fenv.h> that NumPy turns into warnings: all but FE_INEXACT
    general_arguments: int  # how many go in registers
    float_arguments: int
    packs_complex64: bool  # both parts of a `float _Complex` are in one register
    backfills: bool  # a float may take the last register after a complex has gone on the stack for want of two


PLATFORMS = {
    "amd64": Platform(62, 1, 0x1D, 6, 8, packs_complex64=True, backfills=True),
    "arm64": Platform(183, 257, 0x0F, 8, 8, packs_complex64=False, backfills=False),
}

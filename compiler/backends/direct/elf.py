"""The linker: makes an ELF shared library of one list of instructions, or the text from which other tools would.

Every reference inside the library is relative, and is settled by the assembler. One to another library goes through a
slot of 8 bytes, which the dynamic loader fills. So the code needs no relocation, and no page is both writable and
executable. There are three segments:

    read-only     the headers, and the loader's tables: symbols, their names, hash and versions, and relocations
    writable      `.dynamic`, which lists those tables; the slots, and the variables
    executable    the code and its constants

The loader reads only the program headers. The section headers are there for linkers and debuggers.
"""

import platform
import struct
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..native.wrapper import LIBRARY_MARK
from .assembly import Encoder, Instruction, Item, Mem, assemble, listing, slot_label
from .platforms import Platform


class Interface(NamedTuple):
    """What a library offers and needs, besides the symbols whose slots its code names."""

    platform: Platform
    exports: Mapping[str, str]  # the label of each public function, by its symbol
    variables: Sequence[str] = ()  # the labels of 8 writable bytes each, which start as 0
    weak: frozenset[str] = frozenset()  # the imports that a program may lack
    initializer: str | None = None  # the label of a function to run on loading


_LIBM, _LIBC = "libm.so.6", "libc.so.6"
# With no version, glibc gives the oldest, and for these that is a slower wrapper. Each has the release that dropped it.
_NEWER_IN_GLIBC = {
    **dict.fromkeys(["exp", "exp2", "log", "log2", "pow"], (2, 29)),
    "powf": (2, 27),
    "hypot": (2, 35),
    "fmod": (2, 38),
}

_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")
_SECTION_HEADER = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATION = struct.Struct("<QIIq")
_DYNAMIC_ENTRY = struct.Struct("<qQ")
_VERSIONED_FILE, _VERSION = struct.Struct("<HHIII"), struct.Struct("<IHHII")

_IDENTITY = b"\x7fELF\x02\x01\x01"  # 64 bits, little-endian, version 1
_SHARED_OBJECT = 3
_PT_LOAD, _PT_DYNAMIC, _PT_GNU_STACK = 1, 2, 0x6474E551
_EXECUTE, _WRITE, _READ = 1, 2, 4
_SECTION_FLAGS = {0: 0, _READ: 2, _READ | _WRITE: 3, _READ | _EXECUTE: 6}
_SEGMENTS = (_READ, _READ | _WRITE, _READ | _EXECUTE)
_GLOBAL, _WEAK, _FUNCTION = 0x10, 0x20, 2
_UNVERSIONED = 1
_DYNAMIC_TAGS = {
    "NEEDED": 1, "HASH": 4, "STRTAB": 5, "SYMTAB": 6, "RELA": 7, "RELASZ": 8, "RELAENT": 9, "STRSZ": 10, "SYMENT": 11,
    "INIT": 12, "VERSYM": 0x6FFFFFF0, "VERNEED": 0x6FFFFFFE, "VERNEEDNUM": 0x6FFFFFFF,
}  # fmt: skip
_LARGEST_PAGE = 1 << 16  # AArch64 has such kernels


class _Section(NamedTuple):
    type: int
    permissions: int
    link: str = ""  # the section that it refers to
    info: int = 0
    entry_size: int = 0
    alignment: int = 8


_SECTIONS = {
    ".hash": _Section(5, _READ, ".dynsym", entry_size=4),
    ".dynsym": _Section(11, _READ, ".dynstr", 1, _SYMBOL.size),
    ".dynstr": _Section(3, _READ),
    ".gnu.version": _Section(0x6FFFFFFF, _READ, ".dynsym", entry_size=2),
    ".gnu.version_r": _Section(0x6FFFFFFE, _READ, ".dynstr", 1),
    ".rela.dyn": _Section(4, _READ, ".dynsym", entry_size=_RELOCATION.size),
    ".dynamic": _Section(6, _READ | _WRITE, ".dynstr", entry_size=_DYNAMIC_ENTRY.size),
    ".data": _Section(1, _READ | _WRITE),
    ".text": _Section(1, _READ | _EXECUTE, alignment=4096),  # AArch64 addresses data by its page
    ".shstrtab": _Section(3, 0),
}
_PROGRAM_HEADERS = len(_SEGMENTS) + 2


def libc_release() -> tuple[int, ...]:
    """That of this machine's glibc, which a library that is linked here needs. It is empty for another libc."""
    name, version = platform.libc_ver()
    return tuple(map(int, version.split(".")[:2])) if name == "glibc" else ()


def write_library(items: Sequence[Item], encoder: Encoder, interface: Interface) -> bytes:
    imports = _imports(items)
    # The sizes of the tables do not depend on the addresses in them, and the code comes after them all.
    addresses = _addresses(_offsets(_contents(interface, imports, defaultdict(int), defaultdict(int), b"")))
    data = [*map(slot_label, imports), *interface.variables]
    outside = {label: addresses[".data"] + 8 * index - addresses[".text"] for index, label in enumerate(data)}
    code = assemble(items, encoder, outside)
    return _file(interface.platform, _contents(interface, imports, addresses, code.labels, code.content))


def write_listing(items: Sequence[Item], encoder: Encoder, interface: Interface) -> str:
    """The same library as text, for `cc -shared FILE.s -lm`."""
    imports = _imports(items)
    data = {slot_label(name): name for name in imports} | dict.fromkeys(interface.variables, "0")
    lines = [f"    .weak {name}" for name in imports if name in interface.weak]
    for symbol, label in interface.exports.items():
        lines += [f'    .globl "{symbol}"', f'    .type "{symbol}", %function', f'    .set "{symbol}", {label}']
    lines += ['    .section .note.GNU-stack, "", %progbits']
    if interface.initializer:
        lines += ['    .section .init_array, "aw"', "    .balign 8", f"    .quad {interface.initializer}"]
    lines += ["    .data", "    .balign 8", *(f"{label}: .quad {value}" for label, value in data.items()), "    .text"]
    return "\n".join([*lines, listing(items, encoder, data)])


def _imports(items: Sequence[Item]) -> list[str]:
    """The symbols whose slots the code names."""
    labels = {
        operand.label if type(operand) is Mem else operand
        for item in items
        if type(item) is Instruction
        for operand in item.operands
    }
    suffix = slot_label("")
    return sorted(each.removesuffix(suffix) for each in labels if type(each) is str and each.endswith(suffix))


def _contents(
    interface: Interface, imports: Sequence[str], addresses: Mapping[str, int], labels: Mapping[str, int], code: bytes
) -> dict[str, bytes]:
    """The bytes of each section that the library has. `labels` has offsets in the code."""
    symbols = [*imports, *interface.exports]
    newest = libc_release()
    releases = {name: release for name, release in _NEWER_IN_GLIBC.items() if name in imports and release <= newest}
    version_of = {name: f"GLIBC_{major}.{minor}" for name, (major, minor) in releases.items()}
    versions = {version: number for number, version in enumerate(sorted(set(version_of.values())), _UNVERSIONED + 1)}
    strings, names = _string_table([LIBRARY_MARK, _LIBM, _LIBC, *symbols, *versions])
    relocations = b"".join(
        _RELOCATION.pack(addresses[".data"] + 8 * index, interface.platform.address_relocation, index + 1, 0)
        for index in range(len(imports))
    )

    dynamic = [("NEEDED", names[_LIBM]), ("NEEDED", names[_LIBC]), ("HASH", addresses[".hash"])]
    dynamic += [("STRTAB", addresses[".dynstr"]), ("STRSZ", len(strings))]
    dynamic += [("SYMTAB", addresses[".dynsym"]), ("SYMENT", _SYMBOL.size)]
    contents = {".hash": _hash_table(symbols), ".dynsym": bytes(_SYMBOL.size), ".dynstr": strings}
    if versions:
        numbers = [versions[version_of[name]] if name in version_of else _UNVERSIONED for name in symbols]
        contents[".gnu.version"] = struct.pack(f"<{1 + len(numbers)}H", 0, *numbers)
        contents[".gnu.version_r"] = _needed_versions(versions, names)
        dynamic += [("VERSYM", addresses[".gnu.version"]), ("VERNEED", addresses[".gnu.version_r"]), ("VERNEEDNUM", 1)]
    if imports:
        contents[".rela.dyn"] = relocations
        dynamic += [("RELA", addresses[".rela.dyn"]), ("RELASZ", len(relocations)), ("RELAENT", _RELOCATION.size)]
    if interface.initializer:
        dynamic.append(("INIT", addresses[".text"] + labels[interface.initializer]))
    entries = [_DYNAMIC_ENTRY.pack(_DYNAMIC_TAGS[tag], value) for tag, value in dynamic]
    contents[".dynamic"] = b"".join(entries) + bytes(_DYNAMIC_ENTRY.size)
    contents[".data"] = bytes(8 * (len(imports) + len(interface.variables)))
    contents[".text"] = code
    text_number = len(contents)
    contents[".dynsym"] += b"".join(
        [_SYMBOL.pack(names[name], _WEAK if name in interface.weak else _GLOBAL, 0, 0, 0, 0) for name in imports]
        + [
            _SYMBOL.pack(names[name], _GLOBAL | _FUNCTION, 0, text_number, addresses[".text"] + labels[label], 0)
            for name, label in interface.exports.items()
        ]
    )
    return contents | {".shstrtab": _string_table(list(_SECTIONS))[0]}


def _string_table(texts: Sequence[str]) -> tuple[bytes, dict[str, int]]:
    """The table, and the offset of each text in it."""
    table, offsets = bytearray(1), {}
    for text in texts:
        offsets[text] = len(table)
        table += text.encode() + b"\0"
    return bytes(table), offsets


def _hash(name: str) -> int:
    """System V's hash of a symbol's name."""
    value = 0
    for byte in name.encode():
        value = (value << 4) + byte
        value = (value ^ (value >> 24 & 0xF0)) & 0x0FFFFFFF
    return value


def _hash_table(symbols: Sequence[str]) -> bytes:
    """A bucket has the number of its first symbol, and `chain` has each symbol's next. Symbols count from 1."""
    buckets, chain = [0] * (len(symbols) | 1), [0]
    for number, name in enumerate(symbols, 1):
        bucket = _hash(name) % len(buckets)
        chain.append(buckets[bucket])
        buckets[bucket] = number
    return struct.pack(f"<{2 + len(buckets) + len(chain)}I", len(buckets), len(chain), *buckets, *chain)


def _needed_versions(versions: Mapping[str, int], names: Mapping[str, int]) -> bytes:
    """A linked list of the versions of libm, each with the number by which `.gnu.version` names it."""
    last = max(versions.values())
    entries = [
        _VERSION.pack(_hash(version), 0, number, names[version], _VERSION.size * (number != last))
        for version, number in versions.items()
    ]
    return _VERSIONED_FILE.pack(1, len(entries), names[_LIBM], _VERSIONED_FILE.size, 0) + b"".join(entries)


def _offsets(contents: Mapping[str, bytes]) -> dict[str, int]:
    """Where each section is in the file."""
    offsets, here = {}, _HEADER.size + _PROGRAM_HEADERS * _PROGRAM_HEADER.size
    for name, content in contents.items():
        offsets[name] = here + -here % _SECTIONS[name].alignment
        here = offsets[name] + len(content)
    return offsets


def _addresses(offsets: Mapping[str, int]) -> dict[str, int]:
    """Where each section is in memory. Each segment is a page further on than the last, so that they share none."""
    return {
        name: offset + _SEGMENTS.index(permissions) * _LARGEST_PAGE
        if (permissions := _SECTIONS[name].permissions)
        else 0
        for name, offset in offsets.items()
    }


def _file(target: Platform, contents: Mapping[str, bytes]) -> bytes:
    offsets = _offsets(contents)
    addresses = _addresses(offsets)

    def segment(type_: int, permissions: int, sections: Sequence[str], alignment: int) -> bytes:
        first, last = sections[0], sections[-1]
        offset, address = (0, 0) if permissions == _READ else (offsets[first], addresses[first])
        size = offsets[last] + len(contents[last]) - offset
        return _PROGRAM_HEADER.pack(type_, permissions, offset, address, address, size, size, alignment)

    body = bytearray(_HEADER.size)
    for permissions in _SEGMENTS:
        sections = [name for name in contents if _SECTIONS[name].permissions == permissions]
        body += segment(_PT_LOAD, permissions, sections, _LARGEST_PAGE)
    body += segment(_PT_DYNAMIC, _READ | _WRITE, [".dynamic"], 8)
    body += _PROGRAM_HEADER.pack(_PT_GNU_STACK, _READ | _WRITE, 0, 0, 0, 0, 0, 16)  # or the stack is made executable
    for name, content in contents.items():
        body += bytes(offsets[name] - len(body)) + content
    body += bytes(-len(body) % 8)

    table, numbers, names = len(body), ["", *contents], _string_table(list(_SECTIONS))[1]
    body += bytes(_SECTION_HEADER.size)
    for name, content in contents.items():
        type_, permissions, link, info, entry_size, alignment = _SECTIONS[name]
        place = (addresses[name], offsets[name], len(content))
        details = (numbers.index(link), info, alignment, entry_size)
        body += _SECTION_HEADER.pack(names[name], type_, _SECTION_FLAGS[permissions], *place, *details)
    program_headers = (_PROGRAM_HEADER.size, _PROGRAM_HEADERS)
    section_headers = (_SECTION_HEADER.size, len(numbers), numbers.index(".shstrtab"))
    start = (_IDENTITY, _SHARED_OBJECT, target.elf_machine, 1, 0, _HEADER.size, table, 0, _HEADER.size)
    _HEADER.pack_into(body, 0, *start, *program_headers, *section_headers)
    return bytes(body)

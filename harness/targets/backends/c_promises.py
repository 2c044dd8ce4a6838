"""Checks that the emitted C, and postc's own flags, let a C compiler assume nothing that the IR does not hold.

A false promise leaves the code right at -O0 and wrong when optimized, just as a faulty optimizer does, so no second
opinion tells the two apart. The IR has one fact to offer, that the iterations of a `vector` function's loop are
independent, and the IR interpreter checks it. Any other promise is the emitter's invention.

The lists here are written apart from the emitter's on purpose. Add to them only what is true of every kernel.
"""

import re
from collections.abc import Iterator, Sequence

from ....compiler.backends.native.spelling import FAIL_SYMBOL, mangle
from ....compiler.ir.nodes import Module, walk

# They choose how code is made, or make the compiler assume less.
_ATTRIBUTES = frozenset({"visibility", "target", "optimize", "packed", "may_alias", "noinline", "always_inline"})
# No kernel can see the floating-point flags or errno.
_OPTIONS = re.compile(
    r"-(O[0-3sg]|g|[DU]\w+|fPIC|ffp-contract=off|fvect-cost-model=\w+|fno-(?!signed-zeros|honor-)[\w-]+)"
    r"|-funroll-loops|-falign-loops=\d+|--param|max-unroll-times=\d+"
)
_ASSUMPTIONS = re.compile(r"\b(?:(?:__)?restrict(?:__)?|_Noreturn|__builtin_(?:assume\w*|unreachable))\b")
_PRAGMA = re.compile(r'_Pragma\("(.*?)"\)|#\s*pragma (.*)')
_INDEPENDENT = '#define INDEPENDENT _Pragma("GCC ivdep")'


def false_promise(text: str, flags: Sequence[str], module: Module) -> str:
    """Returns what the C for `module` wrongly lets a compiler assume, as the end of a sentence, or "".

    `flags` are those that postc adds, without the user's.
    """
    code = re.sub(rf"\b{FAIL_SYMBOL}\(\d.*", "", text)  # a failure's message is the user's text
    found = (*_in_code(code), *_in_accesses(code), *_in_loops(code, module), *_in_flags(flags, module))
    return next(iter(found), "")


def _in_code(code: str) -> Iterator[str]:
    words = _ASSUMPTIONS.findall(code)
    words += ["".join(pragma) for pragma in _PRAGMA.findall(code.replace(_INDEPENDENT, ""))]
    for attributes in re.findall(r"__attribute__\(\(((?:[^()]|\([^()]*\))*)\)\)", code):
        for name, arguments in re.findall(r"(\w+)(\([^()]*\))?", attributes):
            options = re.findall(r'[^\s(),"]+', arguments) if name == "optimize" else []
            words += [name] * (name not in _ATTRIBUTES)
            words += [each for each in options if not _OPTIONS.fullmatch(_as_flag(each))]
    return (f"lets the C compiler assume more than the IR holds, with `{word}`" for word in words)


def _as_flag(option: str) -> str:
    """The flag that an option of gcc's `optimize` attribute stands for."""
    return option if option.startswith("-") else f"-{option}" if option.startswith("O") else f"-f{option}"


def _in_accesses(code: str) -> Iterator[str]:
    """Yields a complaint for each typed pointer cast, since an element may be unaligned or alias another type."""
    cells = {
        name
        for attributes, name in re.findall(r"typedef struct __attribute__\(\((.*?)\)\) \{.*?\} (\w+);", code)
        if "packed" in attributes and "may_alias" in attributes
    }
    for pointee in re.findall(r"\((?:const |volatile )*(\w+) ?\*\)", code):
        if pointee not in (*cells, "void", "char", "u8", "i8"):
            yield f"reaches memory as `{pointee}`, which promises that it is aligned and holds no other type"


def _in_loops(code: str, module: Module) -> Iterator[str]:
    checked = {mangle(function.name) for function in module.functions.values() if function.vector}
    for name, body in re.findall(r"^\w.*?\b(postc_\w+)\(.*\) \{\n((?: .*\n)*)", code, re.MULTILINE):
        if "INDEPENDENT" in body and name not in checked:
            yield "promises with `ivdep` that a loop's iterations are independent, which no pass has shown"


def _in_flags(flags: Sequence[str], module: Module) -> Iterator[str]:
    yield from (f"is compiled with postc's own flag {flag}" for flag in flags if not _OPTIONS.fullmatch(flag))
    called = {op.attr for function in module.functions.values() for op in walk(function.body) if op.name == "libm"}
    for flag in ("-ffp-contract=off", *(f"-fno-builtin-{name}" for name in sorted(called))):
        if flag not in flags:
            yield f"is compiled without {flag}, which leaves the C compiler free to round otherwise"

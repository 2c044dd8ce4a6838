"""Names for the things in a kernel."""

from __future__ import annotations

from collections import Counter

from .choices import Choices

# Fine in Python, and taken in C, libc, assembly or QBE's language, or like the names that a compiler makes up.
_AWKWARD = (
    *("double", "long", "short", "char", "signed", "unsigned", "void", "auto", "const", "static", "struct", "union"),
    *("switch", "case", "default", "do", "goto", "register", "restrict", "inline", "sizeof", "typedef", "volatile"),
    *("main", "errno", "stdin", "free", "malloc", "memcpy", "abort", "index", "step", "gamma", "y0", "y1", "j0", "jn"),
    *("exp", "fmod", "powf", "NULL", "I", "EOF", "INT_MAX", "M_PI", "NAN", "int8_t", "size_t", "true", "linux", "asm"),
    *("rax", "rip", "xmm0", "sp", "lr", "start", "ret", "jmp", "phi", "call", "env", "data", "function", "export"),
    *("args", "steps", "dimensions", "shape", "strides", "result", "tmp", "t0", "t1", "v", "L1", "pp_kernel"),
    *("self", "cls", "Generic", "Pragma", "Atomic", "new", "this", "template"),
    *("π", "größe", "数", "x" * 120),
)

# The reducer makes up a few of them itself.
_AWKWARD_NAMES = frozenset(_AWKWARD).union(f"_{name}" for name in _AWKWARD) - {"t0", "t1", "v"}


def is_awkward(name: str) -> bool:
    return name in _AWKWARD_NAMES or not name.isascii()


class Names:
    """Hands out names, each once in a program."""

    def __init__(self, choices: Choices, awkward: bool) -> None:
        self._choices = choices
        self._is_awkward = awkward
        self._awkward = list(_AWKWARD)
        self._counts: Counter[str] = Counter()

    def new(self, stem: str) -> str:
        if self._is_awkward and self._awkward and self._choices.chance(0.7):
            return self.awkward(stem)
        while True:
            self._counts[stem] += 1
            if (name := f"{stem}{self._counts[stem]}") not in _AWKWARD:
                return name

    def awkward(self, stem: str) -> str:
        name = self._awkward.pop(self._choices.below(len(self._awkward)))
        # A public function must not take the symbol that exports another.
        is_private = stem.startswith("_") or (stem == "helper" and name.startswith("pp_"))
        return f"_{name}" if is_private else name

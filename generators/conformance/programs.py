"""The checks that are whole programs: written kernels, layouts, invalid programs and stored cases."""

from __future__ import annotations

import tomllib
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from ...oracles.casefile import StoredCase, read_case
from ...oracles.checker import check
from ...oracles.dtypes import DTYPES
from ...oracles.errors import CaseError
from ...oracles.gpunames import DEFAULT_SUBGROUP_SIZE
from ...oracles.printer import print_program
from ...oracles.reach import prune, uses_subgroups
from ...oracles.reader import read_path, read_text
from ...oracles.tree import Program
from .calls import inputs_at_every_launch, inputs_in_every_layout
from .rules import RULES, Check

_REFUSALS_FORMAT = 1
_OVERLAPPING_RULES = ("aliasing", "overlap")
_LAYOUT_KERNELS = """
from postpyc import guvectorize, vectorize
from postyp import Array, {T}

@vectorize
def elementwise(a: {T}, b: {T}, pick: bool) -> {T}:
    return a if pick else b

@guvectorize("(n),(m,n),(k,m,n)->(n),(k,n,m)")
def cores(a: Array[{T}], b: Array[{T}], c: Array[{T}], mirrored: Array[{T}], turned: Array[{T}]) -> None:
    for i in range(len(a)):
        mirrored[i] = a[-1 - i]
        for j in range(len(b)):
            for k in range(len(c)):
                turned[k, i, j] = c[k][j][i] if k % 2 else b[j, i]
"""
_REFUSAL_IMPORTS = "from postpyc import guvectorize, vectorize\nfrom postyp import *\n\n"


def program_checks(folder: Path) -> Iterator[Check]:
    """A check for each public function of each file in the folder. A file is named for the rule that it checks."""
    for file in sorted(folder.glob("*.py")):
        unit = read_path(file, search=())
        for name, entry in unit.exports.items():
            make = partial(_case, prune(unit.program, entry), entry, file.stem in _OVERLAPPING_RULES)
            yield Check(f"{file.stem}/{name}", file.stem, make)


def layout_checks() -> Iterator[Check]:
    for dtype in DTYPES:
        program = read_text(_LAYOUT_KERNELS.format(T=dtype)).program
        for rule, entry in (("layouts", "elementwise"), ("layouts", "cores"), ("overlap", "elementwise")):
            make = partial(_case, prune(program, entry), entry, rule in _OVERLAPPING_RULES)
            yield Check(f"{rule}/{entry}/{dtype}", rule, make)


def refusal_checks(file: Path) -> Iterator[Check]:
    document = tomllib.loads(file.read_text(encoding="utf-8"))
    if document.pop("format", None) != _REFUSALS_FORMAT:
        raise CaseError(f"{file} must have format = {_REFUSALS_FORMAT}")
    for code, sources in document.items():
        rule = "subset" if code < "PP100" else "diagnostics"
        for name, source in sources.items():
            make = partial(StoredCase, f"{_REFUSAL_IMPORTS}{source}\n", "f", (), (), notes={"refusal": code})
            yield Check(f"{rule}/{code}/{name}", rule, make)


def stored_checks(folders: Iterable[Path]) -> Iterator[Check]:
    for folder in folders:
        rule = str(read_case(folder).notes.get("rule", "regressions"))
        if rule not in RULES:
            raise CaseError(f"{folder} names the unknown rule {rule}")
        yield Check(f"{rule}/corpus/{folder.name}", rule, partial(read_case, folder))


def _case(program: Program, entry: str, overlapping: bool) -> StoredCase:
    function, params = program.function(entry), check(program).entries[entry].params
    if function.kind == "workgroup":
        inputs = inputs_at_every_launch(params, DEFAULT_SUBGROUP_SIZE if uses_subgroups(program, entry) else None)
    else:
        inputs = inputs_in_every_layout(function, params, overlapping)
    return StoredCase(print_program(program), entry, inputs, ())

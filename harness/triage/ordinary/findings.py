"""The record and the files of a finding in ordinary Python."""

from __future__ import annotations

import ast
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ....oracles.ordinary.calls import Built, Call, Pickled, leaves_of
from ....oracles.ordinary.literals import Unwritable, inputs_source
from ....oracles.ordinary.memory import View
from ....oracles.ordinary.standalone import KERNEL
from ....reports.findings import Finding, Language
from ...judge import Judge
from ...judge.verdicts import Verdict
from ...setup.versions import host_versions
from ...targets import Target
from ...targets.base import BaseTarget
from ...targets.outcomes import Outcome
from ..findings import FindingBundle, versions_of
from ..records import FunctionFailure, cause_id
from ..stored import function_case
from .identifying import Identity
from .reducing import Reduced
from .reproducing import given_text, reproducer

_VALUES_SHOWN = 12
# The values that a reduction puts in, and how many of them are too few to spell out anything of a user's.
_PLAIN, _FEW = (0, 1, 2, -1, -2, np.inf, -np.inf), 8


def unreduced_bundle(failure: FunctionFailure, origin: str) -> FindingBundle:
    """Returns a finding of the failure as it is. It runs nothing, since it is for when there is no time left."""
    task, verdict, name = failure.task, failure.verdict, failure.target.name
    source = task.subject.source
    text = source.text or f"import importlib\n\nmodule = importlib.import_module({source.module!r})\n"
    if source.text is None or task.subject.name != KERNEL:
        text += f"kernel = {'module.' * (source.text is None)}{task.subject.name}\n"
    finding = Finding(
        id=cause_id(name, verdict.outcome, source.module, task.subject.name),
        target=name,
        kind=verdict.outcome.value,
        cause=f"{task.subject.name}: {verdict.headline}",
        targets=[name],
        reduced=False,
        origin=origin,
        source=text,
        given=_given(failure.target, source.text, task.subject.name, failure.call),
        detail=verdict.detail,
        inputs=_input_rows(failure.call, ()),
        differences=_difference_rows(verdict),
        settings=failure.target.settings(),
        versions=host_versions(),
        language=Language.NUMPY,
        ulps=verdict.rounding.ulps if verdict.rounding else None,
        private=task.private,
    )
    kernel = f"{_with_numpy(text)}\n\n{_inputs(failure.call, ())[0]}"
    return FindingBundle(finding, {"kernel.py": kernel, "case.json": function_case(source.roots, task.private)})


def explained_bundle(
    judge: Judge, failure: FunctionFailure, reduced: Reduced, identity: Identity, varies: bool, origin: str
) -> FindingBundle:
    """Returns the finding of a reduced failure. Its result `varies` if it is not the same in every run."""
    task, target, verdict, cause = failure.task, failure.target, reduced.verdict, identity.cause
    assert isinstance(target, BaseTarget)
    base = unreduced_bundle(failure, origin)
    is_parallel = "parallel" in judge.runner.reordering(target, reduced.subject)
    described = judge.runner.describe(reduced.subject)
    inputs, is_kept = _inputs(reduced.call, described.parameters)
    private = task.private and not _says_nothing(reduced, inputs)
    files = dict(base.files)
    if reduced.text and reduced.subject.name == KERNEL and reduced.subject.source.text == reduced.text:
        docstring = _docstring(f"{cause.summary}.", _right_and_wrong(verdict, target))
        files["kernel.py"] = f"{docstring}\n{_with_numpy(reduced.text)}\n\n{inputs}"
        files["case.json"] = function_case(reduced.subject.source.roots if _imports(reduced, inputs) else (), private)
        if is_kept:
            parts = reduced.text, reduced.call, inputs, verdict.outcome, described.typed, varies or is_parallel
            files["reproduce.py"] = reproducer(target, docstring, *parts)
    line, certainty = _line(reduced, identity) if task.subject.source.path or task.subject.source.places else (None, "")
    sizes = [
        each.rounding.ulps for each in (failure.verdict, verdict) if each.rounding and each.outcome is verdict.outcome
    ]
    evidence = [
        identity.evidence,
        certainty,
        *([f"It differs by {verdict.rounding}.", *verdict.rounding.evidence] if verdict.rounding else ()),
        f"Before it was reduced, it differed by up to {sizes[0]:,} ULPs." if len(set(sizes)) > 1 else "",
        f"Its result is not the same in every run{': this is a race' * is_parallel}." * varies,
        f"It was not reduced: {reduced.unreduced}." if reduced.unreduced else "",
        "The reduction was cut short." * (not reduced.minimal and not reduced.unreduced),
        f"It still imports {', '.join(reduced.imported)}." * bool(reduced.imported),
        "Its arguments are too large to write out, so it has no reproducer." * (not is_kept),
    ]
    finding = replace(
        base.finding,
        id=cause.id,
        kind=verdict.outcome.value,
        cause=cause.summary,
        culprit=cause.culprit,
        reduced=True,
        statements=reduced.statements,
        source=reduced.text or base.finding.source,
        given=_given(target, reduced.text, KERNEL, reduced.call),
        detail=verdict.detail,
        inputs=_input_rows(reduced.call, described.parameters),
        differences=_difference_rows(verdict),
        first_difference=f"`{ast.unparse(identity.blamed)}`" if identity.blamed else "",
        evidence=list(filter(None, evidence)),
        versions={name: text for name, text in versions_of(judge, target).items() if name != "flags"},
        reproducer=[name for name in files if name == "reproduce.py"],
        recognition=cause.to_json(),
        ulps=max(sizes, default=None),
        documented=identity.documented,
        line=line,
        private=private,
    )
    return FindingBundle(finding, files)


def _given(target: Target, text: str | None, name: str, call: Call) -> str:
    return given_text(target, text, name, call) if text and isinstance(target, BaseTarget) else ""


def _line(reduced: Reduced, identity: Identity) -> tuple[str | None, str]:
    """Returns the user's line at which the two sides first part, and a sentence on how sure that is."""
    if identity.blamed and (place := reduced.places.get(identity.blamed.lineno)):
        return str(place), ""
    if reduced.location is None:
        return None, ""
    return str(reduced.location.place), f"Of its line in your file: {reduced.location.certainty}."


def _with_numpy(text: str) -> str:
    gap = "\n\n" * text.startswith(("def ", "#"))
    return text if "import numpy as np" in text.splitlines() else f"import numpy as np\n{gap}{text}"


def _inputs(call: Call, names: Sequence[str]) -> tuple[str, bool]:
    """Returns the source of `inputs()`, and whether it makes the call."""
    try:
        return inputs_source(call, names), True
    except Unwritable as error:
        return f"def inputs():\n    raise ValueError({f'the arguments were not kept: {error}'!r})\n", False


def _docstring(summary: str, values: str) -> str:
    escaped = f"{summary}\n\n{values}\n".replace("\\", "\\\\").replace('"""', '\\"\\"\\"').replace("\0", "")
    return f'"""{escaped}"""\n'


def _right_and_wrong(verdict: Verdict, target: BaseTarget) -> str:
    if not verdict.mismatches or verdict.outcome in (Outcome.CRASH, Outcome.HANG):
        return f"On {target.name}, {verdict.headline}."
    first = verdict.mismatches[0]
    return f"Right: {first.path} is {first.expected}. {target.name} gives {first.got}."


def _imports(reduced: Reduced, inputs: str) -> bool:
    """Whether the text or its `inputs` may need the user's own modules."""
    return bool(reduced.imported) or any(word in inputs for word in ("import ", "pickle"))


def _says_nothing(reduced: Reduced, inputs: str) -> bool:
    """Whether a reduced case is certain to hold no value of the user's: in its call, or lifted into its text."""
    if reduced.unreduced or _imports(reduced, inputs) or not all(map(_is_plain, leaves_of(reduced.call.values()))):
        return False
    keys = [key for value in reduced.call.arguments for key in _keys_in(value)]
    tree = ast.parse(reduced.text)
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    # A decorator's signature and options are the user's code.
    declared = {node for function in functions for each in function.decorator_list for node in ast.walk(each)}
    literals = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in declared]
    telling = [each for each in (*literals, *keys) if each not in (None, ..., *np.sctypeDict)]
    return len(telling) <= 2 * _FEW and all(each in range(_FEW + 1) for each in telling)


def _keys_in(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        yield from value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, tuple | list) else ():
        yield from _keys_in(item)


def _is_plain(value: Any) -> bool:
    """Whether a value of a reduced call can say nothing of the user's arguments."""
    if not isinstance(value, int | float | complex | np.generic | np.ndarray):
        return value is None
    flat = np.asarray(value).ravel()
    if flat.dtype.kind not in "biufc":
        return False
    is_small = np.all(np.isin(flat, _PLAIN) | np.isnan(flat)) and (flat.size <= _FEW or np.all(flat == flat[0]))
    return bool(is_small) or np.array_equal(flat, np.arange(1, flat.size + 1))


def _input_rows(call: Call, names: Sequence[str]) -> list[dict[str, str]]:
    labels = [*names, *(f"argument {number + 1}" for number in range(len(names), len(call.arguments)))]
    named = list(zip(labels, call.arguments, strict=False))
    rows = []
    for (label, argument), value in zip(named, call.values(), strict=True):
        row = {"Name": label, "Type": type(value).__name__, "Shape": "()", "Layout": "scalar", "Values": _shown(value)}
        if isinstance(argument, View):
            shared = [name for name, other in named if name != label and getattr(other, "block", -1) == argument.block]
            layout = f"strides {argument.strides}" + f", overlaps {' and '.join(shared)}" * bool(shared)
            row |= {"Type": str(argument.dtype), "Shape": str(argument.shape), "Layout": layout}
        rows.append(row)
    return rows


def _shown(value: Any) -> str:
    if isinstance(value, Built | Pickled):
        return value.name if isinstance(value, Built) else value.type_name
    if isinstance(value, np.ndarray | list | tuple):
        items = value.flat[: _VALUES_SHOWN + 1] if isinstance(value, np.ndarray) else value[: _VALUES_SHOWN + 1]
        return ", ".join([*map(_shown, items[:_VALUES_SHOWN]), *["…"] * (len(items) > _VALUES_SHOWN)])
    return textwrap.shorten(str(value), 200, placeholder="…")


def _difference_rows(verdict: Verdict) -> list[dict[str, str]]:
    return [
        {
            "Element": each.path,
            "Type": each.dtype,
            "Expected": each.expected,
            "Got": each.got,
            "Expected bits": each.expected_bits,
            "Got bits": each.got_bits,
        }
        for each in verdict.mismatches
    ]

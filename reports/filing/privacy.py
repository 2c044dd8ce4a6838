"""What may be filed of a finding that could hold values from a user's arguments."""

from __future__ import annotations

import ast

from ..findings import Finding

FLAG = "--with-values"
NOTICE = (
    "**Withheld:** this finding comes from a user's own arguments. Its inputs, its results, the literals of its code "
    f"(shown as `...`), its messages and its files were left out. `samebits file {FLAG}` includes them."
)
_NAMED_VALUES = ("nan", "inf", "nanj", "infj")


def without_values(finding: Finding) -> Finding:
    """Returns a new record with only the fields that no argument can have reached. So a new field is withheld too."""
    return Finding(
        finding.id,
        finding.target,
        finding.kind,
        f"{finding.kind} in a function of ordinary Python ({finding.id})",
        hits=finding.hits,
        targets=finding.targets,
        culprit=finding.culprit,
        flaky=finding.flaky,
        reduced=finding.reduced,
        source=_without_literals(finding.source),
        settings=finding.settings,
        versions=finding.versions,
        language=finding.language,
        documented=finding.documented,
        private=True,
    )


def _without_literals(source: str) -> str:
    """Returns the code with `...` for each literal, since reduction lifts values from a run into it."""
    try:
        return ast.unparse(_Masking().visit(ast.parse(source))) + "\n"
    except (SyntaxError, ValueError, RecursionError):
        return ""


class _Masking(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> ast.AST:
        return ast.Constant(...) if _is_literal(node) else self.generic_visit(node)


def _is_literal(node: ast.AST) -> bool:
    """Whether a node spells a value. A sign, and the length of a list, are part of the value."""
    match node:
        case ast.Constant() | ast.JoinedStr():
            return True
        case ast.Attribute(attr=name) | ast.Name(id=name):
            return name in _NAMED_VALUES
        case ast.UnaryOp(operand=operand):
            return _is_literal(operand)
        case ast.List(elts=items) | ast.Set(elts=items):
            return all(map(_is_literal, items))
    return False

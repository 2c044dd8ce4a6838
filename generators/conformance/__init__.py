"""The fixed conformance suite. Nothing in it depends on a seed or on the random generator."""

from .operators import operator_checks
from .programs import layout_checks, program_checks, refusal_checks, stored_checks
from .rules import RULES, Check
from .tables import rows_apart
from .workgroups import workgroup_checks

__all__ = [
    "RULES",
    "Check",
    "layout_checks",
    "operator_checks",
    "program_checks",
    "refusal_checks",
    "rows_apart",
    "stored_checks",
    "workgroup_checks",
]

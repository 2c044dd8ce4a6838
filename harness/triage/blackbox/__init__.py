"""Explains the failures of a compiler whose stages cannot be seen, by the rule that the reduced kernel depends on."""

from .investigation import explain_black_box
from .repeats import recognise_black_box, trace_black_box
from .signs import with_symptoms

__all__ = ["explain_black_box", "recognise_black_box", "trace_black_box", "with_symptoms"]

"""Explains the failures of a compiler whose stages cannot be seen, by the rule that the reduced kernel leans on."""

from .investigation import explain_black_box
from .repeats import recognise_black_box

__all__ = ["explain_black_box", "recognise_black_box"]

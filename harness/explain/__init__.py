"""Turns a failure into one small, explained finding, and knows a repeat when it sees one."""

from .investigation import explain, recognise
from .records import Cause, Explanation, Failure

__all__ = ["Cause", "Explanation", "Failure", "explain", "recognise"]

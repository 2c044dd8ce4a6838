"""Turns a failure into one small, explained finding, and knows a repeat when it sees one."""

from .pipeline import explain
from .records import Cause, Explanation, Failure
from .tracing import recognise, trace

__all__ = ["Cause", "Explanation", "Failure", "explain", "recognise", "trace"]

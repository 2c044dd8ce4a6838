"""A compiler of ordinary Python that is CPython, with a fault put in by editing the text."""

import re
from dataclasses import dataclass

from samebits.harness.targets.base import BaseTarget, Unsupported
from samebits.oracles.ordinary.subjects import Source, Subject, function_of


@dataclass(frozen=True)
class Editing(BaseTarget):
    name: str = "editing"
    old: str = ""
    new: str = ""
    asks: tuple[str, ...] = ()
    also: tuple[str, str] = ("", "")
    run_seconds = 0.02

    @property
    def reordering(self):
        return frozenset(self.asks)

    def compile_function(self, subject, arguments):
        text = subject.source.read().replace(*self.also)
        edited = Source.of_text(text.replace(self.old, self.new) if self.old else text)
        return function_of(Subject(edited, subject.name))


@dataclass(frozen=True)
class Referring(Editing):
    """Its reference has `in_reference` in the place of `old`."""

    in_reference: str = ""

    @property
    def reference(self):
        return Editing(self.name, self.old, self.in_reference)


class Picky(Editing):
    refuses = ("form:prange", "op:*-by-*")

    def compile_function(self, subject, arguments):
        if re.search(r"\.T\b", subject.source.read()):
            raise Unsupported("no transposes")
        return super().compile_function(subject, arguments)

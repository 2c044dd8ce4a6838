"""From a recording to the tasks that check it."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...oracles.ordinary.standalone import KERNEL
from ...oracles.ordinary.subjects import Source, Subject
from .recording import Origin, Watched


def label_of(origin: Origin) -> str:
    """Returns "FILE.py::NAME", with the file relative to the current folder if it is inside it."""
    path = Path(origin.place.path)
    return f"{path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path}::{origin.name}"


def subjects_of(functions: Sequence[Watched]) -> list[Subject]:
    """Returns a subject for each function. Where several have one label, the later ones get "#2" and so on."""
    # All get the same roots, since workers are restarted when those change.
    wanted = [root for each in functions for sampled in each.calls for root in sampled.roots]
    roots = tuple(dict.fromkeys(root for root in wanted if root not in sys.path))
    subjects, counts = [], Counter[str]()
    for each in functions:
        counts[label := label_of(each.origin)] += 1
        places = tuple((line, place.path, place.line) for line, place in each.module.places.items())
        source = Source.of_text(each.module.text, roots if any(sampled.roots for sampled in each.calls) else ())
        label += f"#{counts[label]}" if counts[label] > 1 else ""
        subjects.append(Subject(replace(source, places=places), KERNEL, label))
    return subjects

"""Puts a finding on another compiler in corpus/faults. Run scripts/list_faults.py afterwards.

python scripts/add_fault.py .samebits/findings/1032f325 shifted_row '`a[0, 1:] = a[0, :-1]` repeats an element'
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

from samebits import corpus
from samebits.oracles import casefile
from samebits.oracles.cpython import LibmMath, Oracle
from samebits.reports.findings import Language, read_finding


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("finding", type=Path, help="the finding's folder")
    parser.add_argument("name", help="of the case's folder")
    parser.add_argument("about", help="what goes wrong, in one line")
    parser.add_argument("--report", nargs="*", metavar="ADDRESS", help="what a search of the tracker found, if any")
    parser.add_argument("--gone", metavar="VERSION", help="a later version of the compiler that is right")
    asked = parser.parse_args()
    finding = read_finding(asked.finding)
    case = json.loads((asked.finding / "case.json").read_text(encoding="utf-8"))
    if not finding.reduced or case.get("private") or case.get("roots"):
        parser.error("it must be a reduced finding, with nothing of a user's in it")
    notes = {
        "about": asked.about,
        "finding": finding.id,
        "target": finding.target,
        "breaks": finding.rule or None,
        "standing": finding.standing or None,
        "kind": finding.kind,
        "versions": "; ".join(f"{name}: {text}" for name, text in finding.versions.items()),
        "documented": finding.documented,
        "report": None if asked.report is None else " ".join(asked.report),
        "gone": asked.gone,
    }
    notes = {name: text for name, text in notes.items() if text is not None}
    is_numpy = finding.language is Language.NUMPY
    folder = corpus.ROOT / ("faults/numpy" if is_numpy else "faults") / finding.target.partition(":")[0] / asked.name
    folder.mkdir(parents=True, exist_ok=True)
    if is_numpy:
        text = json.dumps(case | {"notes": notes}, indent=2, ensure_ascii=False) + "\n"
    else:
        # A kernel that does not compile was stored with no results.
        stored = casefile.read_case(asked.finding)
        oracle = Oracle(stored.case().program, stored.entry, LibmMath())
        expected = tuple(oracle.run(given).results for given in stored.inputs)
        text = casefile.dumps(replace(stored, expected=expected, got=(), notes=notes))
    (folder / "case.json").write_text(text, encoding="utf-8")
    (folder / "kernel.py").write_bytes((asked.finding / "kernel.py").read_bytes())


if __name__ == "__main__":
    main()

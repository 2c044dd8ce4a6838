"""Prints the table of a tool's faults for the docs, from their cases in corpus/faults.

python scripts/list_faults.py postpyc
"""

import sys
from pathlib import Path

from samebits import corpus
from samebits.oracles.casefile import StoredCase, read_case


def pinned_by(standing: str) -> str:
    pinners = [name for name in ("Python", "The specification") if f"{name} pins it" in standing]
    text = " and ".join(pinners).replace("The ", "the ") or "neither"
    return text + "; the specification leaves it open" * ("The specification leaves it open" in standing)


def row(folder: Path, case: StoredCase) -> str:
    notes = case.notes
    fault = str(notes["about"]).removeprefix(f"{notes['target']} ").replace("|", "\\|")
    rule = str(notes["breaks"]).partition(":")[0]
    link = f"[{folder.name}](../../{folder.relative_to(corpus.ROOT.parent).as_posix()}/kernel.py)"
    return f"| {fault[0].upper()}{fault[1:]} | {notes['kind']} | {rule} | {pinned_by(notes['standing'])} | {link} |"


def main() -> None:
    folders = corpus.fault_folders(sys.argv[1]) if len(sys.argv) == 2 else []
    if not folders:
        sys.exit(f"name one of: {', '.join(sorted({folder.parent.name for folder in corpus.fault_folders()}))}")
    print("| Fault | Shows as | Rule | Pinned by | Kernel |\n|---|---|---|---|---|")
    for folder in folders:
        print(row(folder, read_case(folder)))


if __name__ == "__main__":
    main()

"""Writes the table at the end of docs/reference/faults.md from the cases in corpus/faults.

python scripts/list_faults.py
"""

import json
import re
from pathlib import Path

from samebits import corpus

PAGE = corpus.ROOT.parent / "docs/reference/faults.md"
_DISTRIBUTIONS = {"warp": "warp-lang"}
_HEAD = "| Compiler | Version | Fault | Shows as | Standing | Program | Report |\n|---|---|---|---|---|---|---|\n"


def version(notes: dict[str, str]) -> str:
    versions = dict(each.split(": ", 1) for each in notes["versions"].split("; ") if ": " in each)
    compiler = notes["target"].partition(":")[0]
    found_in = versions[_DISTRIBUTIONS.get(compiler, compiler)]
    return f"{found_in}, gone in {notes['gone']}" if "gone" in notes else found_in


def standing(notes: dict[str, str]) -> str:
    if "standing" not in notes:
        return f"[Documented]({notes['documented']})" if "documented" in notes else "Undocumented"
    pinners = [name for name in ("Python", "The specification") if f"{name} pins it" in notes["standing"]]
    pinned_by = " and ".join(pinners).replace("The ", "the ") or "neither"
    is_open = "The specification leaves it open" in notes["standing"]
    return (
        f"{notes['breaks'].partition(':')[0]}, pinned by {pinned_by}" + "; the specification leaves it open" * is_open
    )


def reports(notes: dict[str, str]) -> str:
    """Returns a link to each address in the note `report`, which is empty if a search found nothing."""
    if "report" not in notes:
        return "Not searched"
    numbers = {address: re.search(r"/(?:issues|pull)/(\d+)", address) for address in notes["report"].split()}
    links = [f"[{number[1] if number else 'notes'}]({address})" for address, number in numbers.items()]
    return ", ".join(links) or "None found"


def row(folder: Path) -> list[str]:
    notes = json.loads((folder / "case.json").read_text(encoding="utf-8"))["notes"]
    fault = notes["about"].removeprefix(f"{notes['target']} ").replace("|", "\\|")
    link = f"[{folder.name}](../../{folder.relative_to(corpus.ROOT.parent).as_posix()}/kernel.py)"
    cells = version(notes), fault[0].upper() + fault[1:], notes["kind"], standing(notes), link, reports(notes)
    return [notes["target"], *cells]


def page() -> str:
    """Returns the page with today's table."""
    rows = sorted(map(row, [*corpus.numpy_fault_folders(), *corpus.fault_folders()]), key=lambda cells: cells[:2])
    introduction = PAGE.read_text(encoding="utf-8").partition(_HEAD)[0]
    return introduction + _HEAD + "".join(f"| {' | '.join(cells)} |\n" for cells in rows)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

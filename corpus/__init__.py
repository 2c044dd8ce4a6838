"""Cases with known right answers, as data. Each is a folder with `kernel.py` and `case.json`."""

from pathlib import Path

ROOT = Path(__file__).parent


def case_folders() -> list[Path]:
    return sorted(path.parent for group in ("conformance", "regressions") for path in ROOT.glob(f"{group}/*/case.json"))

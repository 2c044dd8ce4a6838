"""Cases with known right answers, as data. Each is a folder with `kernel.py` and `case.json`."""

from pathlib import Path

ROOT = Path(__file__).parent


def case_folders() -> list[Path]:
    return sorted(path.parent for group in ("conformance", "regressions") for path in ROOT.glob(f"{group}/*/case.json"))


def fault_folders(tool: str = "*") -> list[Path]:
    """The reduced kernels, in POST Python, of the faults that were found in other people's compilers."""
    return sorted(path.parent for path in ROOT.glob(f"faults/{tool}/*/case.json"))


def numpy_fault_folders(compiler: str = "*") -> list[Path]:
    """The same for NumPy programs, whose `kernel.py` is ordinary Python."""
    return sorted(path.parent for path in ROOT.glob(f"faults/numpy/{compiler}/*/case.json"))

"""Copied into a recording as `sitecustomize.py`, so that every Python of the watched command runs it first.

That Python may be of any version and may lack samebits. Nothing of ours is loaded unless the program imports Numba.
"""

import os
import sys

# These are the names in `recording`, which cannot be imported yet.
_STARTED, _FOREIGN, _ENVIRONMENT = "started", "foreign", "environment"


def environment() -> str:
    """Returns a text that is the same in two processes only if they have one Python, samebits, NumPy and Numba."""
    from importlib.util import find_spec

    names = ("numpy", "numba", "samebits.harness") if find_spec("samebits") else ()
    return ascii((sys.version, [(spec := find_spec(name)) and os.path.realpath(spec.origin or "") for name in names]))


def _watch(folder: str) -> None:
    def append(name: str, text: str) -> None:
        with open(os.path.join(folder, name), "ab") as file:
            file.write(os.fsencode(text))

    def record(_: object) -> None:
        try:
            with open(os.path.join(folder, _ENVIRONMENT), "rb") as file:
                is_ours = file.read().decode() == environment()
            if is_ours:
                __import__("samebits.harness.watch.interception", fromlist=["start"]).start(folder)
            else:
                append(_FOREIGN, sys.executable + "\n")
        except Exception as error:
            # The folder is gone if this process has outlived the command.
            if os.access(folder, os.W_OK):
                append(_FOREIGN, f"{sys.executable} ({type(error).__name__}: {error})\n")

    hooks: dict = {}
    with open(os.path.join(folder, "hooks.py"), "rb") as file:
        exec(compile(file.read(), file.name, "exec"), hooks)
    append(_STARTED, "")
    hooks["when_imported"]("numba", record)


if __name__ == "sitecustomize":
    _own = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != _own]
    if os.access(_own, os.W_OK):
        _watch(os.path.dirname(_own))
    # The module that this one hides takes its place. If there is none, `site` expects the ImportError.
    _hidden = sys.modules.pop(__name__)
    __import__(__name__)

"""Takes the values of a variant's `env` out of reproducers that were written when those still held them."""

from __future__ import annotations

import ast
import json
import re
import shlex
from collections.abc import Collection, Mapping

from .redaction import asking_in_shell

Secrets = set[tuple[str, str]]

# A variant's `driver` gives these, and they are no secret unless its `env` does.
_DRIVER_VARIABLES = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")
_SET_BY_THE_HARNESS = ("GALLIVM_PERF", "nopt")
_EXPORTS = re.compile(r"(?<=\n\}\n)(?:export \w+=[^\n]*\n)+")
_TOOLS = re.compile(r"^(OPTIONS = dict\(.*, tools=\{.*?'environment': )(\(\(.*\))(\}\))$", re.MULTILINE)
_SETTING = "        os.environ.setdefault(variable, value)\n"
_ASKING = """\
        if value is None and variable not in os.environ:
            sys.exit(f"{variable}: set it to its value in the env of the variant")
        os.environ.setdefault(variable, value or "")
"""


def asking_by_name(files: Mapping[str, str], known: Collection[tuple[str, str]] = ()) -> tuple[dict[str, str], Secrets]:
    """The files, changed to ask for each variable by name, and the names and values that were taken out."""
    taken: Secrets = set()

    def kept(name: str, value: str | None) -> str | None:
        is_public = (name, value) == _SET_BY_THE_HARNESS or (name in _DRIVER_VARIABLES and (name, value) not in known)
        if isinstance(value, str) and not is_public:
            taken.add((name, value))
        return value if is_public else None

    def in_shell(match: re.Match[str]) -> str:
        pairs = [line.removeprefix("export ").split("=", 1) for line in match[0].rstrip("\n").split("\n")]
        taken.update((name, _unquoted(value)) for name, value in pairs)
        return "".join(f"{asking_in_shell(name)}\n" for name, _ in pairs)

    def in_python(match: re.Match[str]) -> str:
        try:
            pairs = tuple((name, kept(name, value)) for name, value in ast.literal_eval(match[2]))
        except (ValueError, SyntaxError, TypeError):
            pairs = ()  # Someone has edited it, and it may still hold a value.
        return f"{match[1]}{pairs!r}{match[3]}"

    changed = dict(files)
    if "reproduce.sh" in files:
        changed["reproduce.sh"] = _EXPORTS.sub(in_shell, files["reproduce.sh"], 1)
    if script := files.get("reproduce.py"):
        changed["reproduce.py"] = _TOOLS.sub(in_python, script, 1)
    if script and _SETTING in script and (run := _dispatch(files)):
        variables = {name: kept(name, value) for name, value in run["environment"].items()}
        if variables != run["environment"]:
            changed["dispatch.json"] = json.dumps(run | {"environment": variables}, indent=1) + "\n"
            changed["reproduce.py"] = script.replace(_SETTING, _ASKING)
    return changed, taken


def _unquoted(word: str) -> str:
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word


def _dispatch(files: Mapping[str, str]) -> dict | None:
    try:
        run = json.loads(files.get("dispatch.json", ""))
    except ValueError:
        return None
    return run if isinstance(run, dict) and isinstance(run.get("environment"), dict) else None

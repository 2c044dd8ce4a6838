"""Each folder imports only what the architecture allows it."""

import ast
from pathlib import Path

import pytest
from samebits import harness

ROOT = Path(harness.__file__).parent.parent
MAY_IMPORT = {"compiler": set(), "oracles": set(), "generators": {"oracles"}, "corpus": set(), "reports": set()}


def folders_imported(source, package):
    """The folders of ours that a module of `package`, such as ("compiler", "ir"), imports."""
    found = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = ["samebits", *package][: len(package) + 2 - node.level] if node.level else []
            names = [[*base, *filter(None, (node.module or "").split(".")), alias.name] for alias in node.names]
        else:
            continue
        found |= {name[1] for name in names if name[0] == "samebits" and len(name) > 1}
        found |= {name[0] for name in names} & {*MAY_IMPORT, "harness"}
    return found


@pytest.mark.parametrize(
    "line",
    [
        "import samebits.oracles.tree",
        "from samebits import oracles",
        "from ... import oracles",
        "def f():\n    from ...oracles.tree import walk",
        "import oracles",
    ],
)
def test_every_spelling_of_an_import_is_seen(line):
    assert folders_imported(line, ("compiler", "ir")) == {"oracles"}


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_folder_keeps_to_its_imports(folder):
    files = list((ROOT / folder).rglob("*.py"))
    assert files
    for file in files:
        if folder == "corpus" and file.name == "kernel.py":
            continue
        imported = folders_imported(file.read_bytes(), file.relative_to(ROOT).parent.parts)
        assert imported <= {folder, *MAY_IMPORT[folder]}, file

"""What is particular to a compiler is in its adapter, so nothing outside harness/targets/ may ask which one it has."""

import ast
from pathlib import Path

import pytest
from samebits import harness, reports
from samebits.compiler.backends import BACKEND_NAMES
from samebits.harness.targets.backends import adapter_for
from samebits.harness.targets.foreign import FOREIGN_NAMES

NAMES = {*BACKEND_NAMES, *FOREIGN_NAMES}
# It reads what an earlier version stored, so no new backend concerns it.
MIGRATION = "_migrated"
SEARCHES = ("startswith", "endswith", "removeprefix", "removesuffix", "get", "pop", "index", "count")


def holds_a_name(node, constants):
    """Whether the expression is a target's name or its variant's, a collection of such, or a constant that is one."""
    match node:
        case ast.Constant(str(text)):
            return text.partition(":")[0] in NAMES
        case ast.Name(name):
            return name in constants
        case ast.Tuple(items) | ast.List(items) | ast.Set(items) | ast.Call(ast.Name("set" | "frozenset"), items):
            return any(holds_a_name(item, constants) for item in items)
    return False


def is_a_dtypes_kind(node):
    """NumPy's letter for a complex number is "c" too."""
    return "kind" in (getattr(node, "attr", None), getattr(node, "id", None))


def are_dtype_kinds(keys):
    return len(keys) > 1 and all(getattr(key, "value", None) in tuple("biufc") for key in keys)


def lines_that_test_a_name(source):
    tree, constants, lines = ast.parse(source), {"C_ORACLE"}, []
    tree.body = [node for node in tree.body if getattr(node, "name", "") != MIGRATION]
    for node in tree.body:
        if isinstance(node, ast.Assign) and holds_a_name(node.value, constants):
            constants |= {target.id for target in node.targets if isinstance(target, ast.Name)}
    for node in ast.walk(tree):
        match node:
            case ast.Compare(left, _, others) if not is_a_dtypes_kind(left):
                operands = [left, *others]
            case ast.MatchValue(value) | ast.Subscript(_, value):
                operands = [value]
            case ast.Call(ast.Attribute(_, method), [first, *_]) if method in SEARCHES:
                operands = [first]
            case ast.Dict(keys) if not are_dtype_kinds(keys):
                operands = keys
            case _:
                continue
        if any(holds_a_name(operand, constants) for operand in operands):
            lines.append(node.lineno)
    return sorted(lines)


def test_no_file_outside_targets_tests_the_name_of_a_target():
    top = Path(harness.__file__).parent
    files = [*top.rglob("*.py"), *Path(reports.__file__).parent.rglob("*.py")]
    files = [path for path in files if not any(path.is_relative_to(top / name) for name in ("targets", "tests"))]
    assert len(files) > 100
    assert [f"{path}:{line}" for path in files for line in lines_that_test_a_name(path.read_text("utf-8"))] == []


@pytest.mark.parametrize(
    "source",
    [
        "options.backend == 'c'",
        "'vulkan' != target.name",
        "name in ('cpython', 'numba')",
        "name.startswith('qbe:')",
        "TOOLCHAINS['c']",
        "TOOLCHAINS.get('pythran')",
        "{'c': 1, 'qbe': 2}[backend]",
        "{'c': 1}.get(backend)",
        "match name:\n    case 'qbe' | 'other': pass",
        "OURS = frozenset(['qbe'])\nname in OURS",
        "name == C_ORACLE",
    ],
)
def test_the_scan_sees_each_way_to_test_a_name(source):
    assert lines_that_test_a_name(source)


@pytest.mark.parametrize("source", ["array.dtype.kind == 'c'", "{'f': 1, 'c': 2}[kind]", "make_targets(['qbe'], s)"])
def test_the_scan_passes_what_tests_no_name(source):
    assert not lines_that_test_a_name(source)


def test_every_backend_has_its_adapter():
    assert tuple(adapter_for(name).name for name in BACKEND_NAMES) == BACKEND_NAMES

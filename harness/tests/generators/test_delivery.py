import ast

from samebits.generators.delivery import _checksum
from samebits.oracles.dtypes import INT64
from samebits.oracles.printer import print_expression
from samebits.oracles.tree import Name


def test_a_checksum_of_many_values_is_python_and_uses_them_all():
    names = [f"v{number}" for number in range(350)]
    checksum, _ = _checksum([(Name(name), INT64) for name in names])
    used = [node.id for node in ast.walk(ast.parse(print_expression(checksum))) if isinstance(node, ast.Name)]
    assert sorted(used) == sorted(names)

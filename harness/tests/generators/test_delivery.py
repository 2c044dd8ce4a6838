import ast

from samebits.generators.choices import RandomChoices
from samebits.generators.names import Names
from samebits.generators.programs.calls import helper_call
from samebits.generators.programs.delivery import _checksum
from samebits.generators.programs.kernels import LARGEST, NO_BANS
from samebits.generators.programs.policy import choose_policy
from samebits.generators.programs.primitives import primitives
from samebits.generators.programs.scope import FunctionDraft, ProgramDraft, Scope
from samebits.oracles.dtypes import INT64
from samebits.oracles.printer import print_expression
from samebits.oracles.tree import Name


def test_a_checksum_of_many_values_is_python_and_uses_them_all():
    names = [f"v{number}" for number in range(350)]
    checksum, _ = _checksum([(Name(name), INT64) for name in names], INT64)
    used = [node.id for node in ast.walk(ast.parse(print_expression(checksum))) if isinstance(node, ast.Name)]
    assert sorted(used) == sorted(names)


def test_a_helper_of_a_table_kernel_takes_no_array_that_it_is_not_passed():
    helpers = 0
    for seed in range(600):
        choices = RandomChoices(str(seed))
        policy = choose_policy(choices, NO_BANS, LARGEST)
        if [form for form, _ in policy.statements.options] == [primitives]:
            program = ProgramDraft(choices, policy, Names(choices, False), policy.costly_operations)
            scope = Scope(program, FunctionDraft(policy.kind, policy.inputs, policy.outputs))
            if call := helper_call(scope, INT64, 1):
                helpers += 1
                required = [param for param in program.functions[-1].params if param.default is None]
                assert len(call.args) + len(call.keywords) >= len(required)
    assert helpers > 20

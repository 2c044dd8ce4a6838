"""A pass that changes nothing returns the module that it was given, which is how its changes are counted."""

import pytest
from samebits.compiler import driver
from samebits.compiler.backends import BACKEND_NAMES
from samebits.compiler.ir.printer import format_function
from samebits.compiler.options import Options
from samebits.generators import generate


@pytest.fixture(scope="module")
def modules():
    trials = (generate(1, index) for index in range(16))
    return [driver.analyze_text(trial.source) for trial in trials if trial.case]


def texts(module):
    return {name: (function.exported, format_function(function)) for name, function in module.functions.items()}


@pytest.mark.parametrize("backend", BACKEND_NAMES)
def test_an_optional_pass_returns_a_new_module_only_if_the_code_differs(backend, modules):
    options, outcomes = Options(backend), set()
    for module in modules:
        for step in () if driver.unsupported(module, options) else driver.pipeline(options):
            before, module = module, step.run(module)
            if step.optional:
                assert module is before or texts(module) != texts(before), step.name
                outcomes.add(module is before)
    assert outcomes == {True, False}

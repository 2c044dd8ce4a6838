"""Every backend's pipeline keeps the order that the passes depend on."""

from dataclasses import replace

import pytest
from samebits.compiler import driver
from samebits.compiler.backends import BACKEND_NAMES
from samebits.compiler.options import ALL, Options


@pytest.fixture(scope="module")
def pipelines():
    settings = [Options(backend, soft_float=True, workarounds_off=frozenset({ALL})) for backend in BACKEND_NAMES]
    settings.append(replace(settings[0], backend="vulkan", hidden_features=frozenset({"shaderInt64"})))
    return [[step.name for step in driver.pipeline(options)] for options in settings]


@pytest.mark.parametrize(("earlier", "later", "why"), driver.PASS_ORDER)
def test_a_pass_comes_after_one_that_it_depends_on(pipelines, earlier, later, why):
    with_both = [names for names in pipelines if earlier in names and later in names]
    assert with_both
    assert all(names.index(earlier) < names.index(later) for names in with_both), why


def test_every_pass_has_a_place_in_the_order(pipelines):
    declared = {name for earlier, later, _ in driver.PASS_ORDER for name in (earlier, later)}
    assert declared == {name for names in pipelines for name in names}

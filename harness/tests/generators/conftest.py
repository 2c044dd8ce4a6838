import pytest
from samebits.generators import case_features, generate
from samebits.oracles.cpython import LibmMath, judge


@pytest.fixture(scope="session")
def trials():
    return [generate(1, index) for index in range(700)]


@pytest.fixture(scope="session")
def fresh(trials):
    return [trial.case for trial in trials if trial.origin == "fresh"]


@pytest.fixture(scope="session")
def fresh_features(fresh):
    return [case_features(case) for case in fresh]


@pytest.fixture(scope="session")
def verdicts_of():
    math = LibmMath()
    return lambda case: judge(case, math)

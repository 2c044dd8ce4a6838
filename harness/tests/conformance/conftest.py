import pytest
from samebits.harness.judge import Judge


@pytest.fixture(scope="session")
def judge():
    with Judge() as judge:
        yield judge

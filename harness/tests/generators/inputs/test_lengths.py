import numpy as np
from samebits.generators.inputs.lengths import _ends_in_extreme


def test_an_extreme_at_the_end_stays_within_its_type():
    values = np.array([0, 255, 7], np.uint8)
    assert [_ends_in_extreme(values, is_largest)[-1] for is_largest in (True, False)] == [255, 0]

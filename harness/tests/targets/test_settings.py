import pytest
from samebits.harness.errors import BadInput
from samebits.harness.targets import TargetSettings


@pytest.mark.parametrize("record", [{"cflags": 3}, {"device": [1]}, {"no_passes": "no"}])
def test_a_recorded_setting_of_the_wrong_type_is_bad_input(record):
    with pytest.raises(BadInput, match=next(iter(record))):
        TargetSettings().updated_from_json(record)

import pytest
from samebits.harness.errors import BadInput
from samebits.harness.triage.findings import find_folders


def test_an_empty_reference_does_not_stand_for_the_working_folder(tmp_path):
    with pytest.raises(BadInput, match="neither a folder nor the id"):
        find_folders("", tmp_path)

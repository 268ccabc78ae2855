import pytest
from fuzzing import TARGETS, trials


@pytest.mark.usefixtures("in_scratch_folder")
@pytest.mark.parametrize("target", TARGETS)
def test_a_damaged_file_gives_a_result_or_our_error(target):
    refused = [*map(trials(target), range(200))]
    assert any(refused) and not all(refused)

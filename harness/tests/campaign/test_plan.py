import itertools

import pytest
from samebits.harness.campaign.plan import index_rounds
from samebits.harness.commands.common import duration
from samebits.harness.commands.fuzz import shard_of


def indices(rounds):
    return [index for ranges in rounds for span in ranges for index in span]


@pytest.mark.parametrize("kernels", [1, 7, 50, 1000, 12345])
@pytest.mark.parametrize("shards", [1, 3])
def test_the_shards_cover_each_index_once(kernels, shards):
    shares = [indices(index_rounds(kernels, shard, shards)) for shard in range(shards)]
    assert sorted(itertools.chain(*shares)) == list(range(kernels))


@pytest.mark.parametrize("kernels", [8, 50, None])
def test_the_first_round_has_work_for_many_cores(kernels):
    assert len(next(index_rounds(kernels))) >= 8


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("1.5s", 1.5), ("10m", 600), ("1h30m", 5400)])
def test_durations(text, seconds):
    assert duration(text) == seconds


@pytest.mark.parametrize("text", ["", "0", "-1s", "ten", "5x", "m", "1e9"])
def test_bad_durations(text):
    with pytest.raises(ValueError, match="length of time"):
        duration(text)


def test_shards_may_be_counted_from_0_or_1():
    assert (
        {shard_of(f"{n}/3") for n in (0, 1, 2)} == {shard_of(f"{n}/3") for n in (1, 2, 3)} == {(0, 3), (1, 3), (2, 3)}
    )

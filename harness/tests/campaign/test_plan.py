import itertools

import pytest
from samebits.harness.campaign.plan import Generated, TargetSet, index_rounds
from samebits.harness.campaign.work import judge_chunk
from samebits.harness.commands.common import duration
from samebits.harness.commands.fuzz import shard_of
from samebits.harness.engines import Engine
from samebits.harness.judge import Judge
from samebits.harness.targets import TargetSettings, make_targets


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


def c_verdicts_and_failures(start):
    settings = TargetSettings()
    targets = TargetSet.of(make_targets(["qbe"], settings), settings)
    with Judge() as judge:
        result = judge_chunk(judge, Generated(Engine("random"), 1, start, 3), targets, (), None)
    return sum("c" in verdicts for verdicts in result.verdicts.values()), len(result.failures)


def test_the_c_oracle_judges_a_sample_of_a_campaign_and_each_kernel_that_fails(faulty, monkeypatch):
    assert c_verdicts_and_failures(14) == (2, 0)
    monkeypatch.setenv("QBE", str(faulty("qbe", "s/function/nonsense/")))
    asked, failed = c_verdicts_and_failures(16)
    assert asked == failed > 0

import math
from pathlib import Path

import pytest
from samebits.generators import inputs_for
from samebits.generators.inputs import launch_search
from samebits.harness.testing import assert_same_bits
from samebits.oracles.cpython.oracle import STEP_LIMIT, Oracle
from samebits.oracles.reach import prune
from samebits.oracles.reader import read_path

KERNELS = Path(__file__).parents[2] / "data" / "workgroup_kernels.py"
PROGRAM = read_path(KERNELS).program
HAZARDS = {"race": "a data race", "divergence": "a divergent barrier", "order": "order dependence"}
# The largest group of each valid kernel.
LARGEST = {
    **{"total": 64, "one_group_scan": 64, "fixed_block": 64, "said_to_be_one_group": 256, "group_of_48": 48},
    **{"flat_transpose": 256, "rows_of_eight": 256, "stencil": 256, "scatter": 256, "with_preconditions": 8},
    **{"group_a_row": 1, "backwards": 256, "one_subgroup": 8, "halo": 64, "rows_of_twelve": 16, "segments": 256},
    **{"said_to_be_alone": 1, "cell_a_subgroup": 256, "swapped_pairs": 256},
    **{"pairs_of_a_power_of_two": 16, "gather_from_a_tile": 32},
}


def line_of(remark):
    return next(n for n, line in enumerate(KERNELS.read_text().splitlines(), 1) if line.endswith(remark))


def search(name, count=8):
    return launch_search.search_launches(inputs_for(prune(PROGRAM, name), name, 0, count), 0, [8])


@pytest.fixture(autouse=True)
def _less_effort(monkeypatch):
    monkeypatch.setattr(launch_search, "_SIZES_REPAIRED", 1)
    monkeypatch.setattr(launch_search, "_EFFORT_OF_VARYING", 60_000)


@pytest.mark.parametrize("name", LARGEST)
def test_a_valid_kernel_gets_real_launches_and_no_alarm(name):
    found = search(name)
    assert (found.hazard, found.doubt) == ("", "")
    assert len(found.calls) >= found.needed
    assert max(math.prod(call.launch.size) for call, _ in found.calls) == LARGEST[name]


@pytest.mark.parametrize("name", [each.name for each in PROGRAM.functions if each.name.partition("_")[0] in HAZARDS])
def test_a_kernels_own_hazard_is_found(name):
    assert search(name).hazard.startswith(HAZARDS[name.partition("_")[0]])


@pytest.mark.parametrize(
    ("name", "test"), [("race_between_groups", "num_groups(0) == 1"), ("race_with_no_position", "local_size(0) == 1")]
)
def test_a_hazard_comes_with_the_assert_that_would_rule_it_out(name, test):
    assert search(name).hazard.endswith(f"`assert gpu.{test}`")


@pytest.mark.parametrize("name", ["unwritten_past_the_end", "unwritten_for_zeros"])
def test_a_shared_cell_that_only_some_arrays_leave_unwritten_is_found(name):
    found, line = search(name), line_of(f"# reads {name}")
    assert found.hazard.startswith(f"line {line} reads a cell of the shared array")
    assert [place.line for place in found.places] == [line]


def test_a_kernel_that_may_wait_for_ever_costs_few_whole_step_limits(monkeypatch):
    steps, run = [], Oracle.run
    monkeypatch.setattr(Oracle, "run", lambda *args: steps.append((verdict := run(*args)).steps) or verdict)
    assert search("waiting", 1).calls
    assert sum(each >= STEP_LIMIT for each in steps) == 2


def test_groups_of_one_invocation_are_no_evidence(monkeypatch):
    monkeypatch.setattr(launch_search, "_EFFORT_A_REPAIR", 20_000)
    assert (
        search("alone_only").doubt == "no launch with groups of more than 1 could be judged: an index is out of range"
    )


def test_check_names_the_two_lines_of_a_race_and_judges_the_rest(samebits):
    status, reply = samebits(
        "check", f"{KERNELS}::total", f"{KERNELS}::race_total", "--targets", "direct", "--inputs", 8, "--jobs", 1
    )
    assert status == 3
    assert [own["direct"] for own in reply["functions"].values()] == ["agreed", "unjudged"]
    reader, writer = line_of("# the other side"), line_of("# one side")
    assert f"a data race: line {reader} reads `tile` and line {writer} stores to it" in reply["error"]
    assert reply["error"].endswith(f".py:{writer}: tile[me] = a[gpu.global_id(0)]  # one side")


def test_assert_same_bits_fails_on_a_hazard(judge):
    assert assert_same_bits(KERNELS, "direct", functions="one_subgroup", inputs=8, judge=judge) == []
    with pytest.raises(AssertionError, match=r"order_of_tickets on direct: unjudged: order dependence"):
        assert_same_bits(KERNELS, "direct", functions="order_of_tickets", inputs=8, judge=judge)

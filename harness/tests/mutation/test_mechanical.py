import ast
import random

from samebits.harness.mutation.mechanical import mechanical_mutants
from samebits.harness.mutation.records import Conditions
from samebits.harness.mutation.running import MutantJudge, run_mutant

MUTANTS = mechanical_mutants()


def test_mutants_have_their_own_names_and_each_is_another_program():
    assert len({each.name for each in MUTANTS}) == len(MUTANTS) > 1000
    assert {each.name.rpartition(":")[2].partition("-")[0] for each in MUTANTS} == {
        "flip",
        "bound",
        "condition",
        "statement",
    }
    assert {each.target for each in MUTANTS} == {"c", "qbe", "direct", "vulkan"}
    for mutant in random.Random(0).sample(MUTANTS, 40):
        clean, mutated = (ast.dump(ast.parse(text)) for text in mutant.texts())
        assert clean != mutated, mutant.name


def test_one_is_caught():
    mutant = next(
        each for each in MUTANTS if "fold:_identity:flip" in each.name and "right.bits == 0" in each.description
    )
    with MutantJudge() as judge:
        result = run_mutant(judge, mutant, Conditions(0, 120, reduce=False))
    assert (result.caught, "pass fold" in mutant.stage) == (True, True)

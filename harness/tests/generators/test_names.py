from samebits.generators.choices import RandomChoices
from samebits.generators.names import Names


def test_a_numbered_name_never_repeats_an_awkward_one():
    names = Names(RandomChoices(0), awkward=True)
    given = [names.new(stem) for _ in range(100) for stem in "ty"]
    assert len(set(given)) == len(given)

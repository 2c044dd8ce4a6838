from samebits.generators.choices import RandomChoices
from samebits.generators.names import Names


def test_a_numbered_name_never_repeats_an_awkward_one():
    names = Names(RandomChoices(0), awkward=True)
    given = [names.new(stem) for _ in range(100) for stem in "ty"]
    assert len(set(given)) == len(given)


def test_no_public_helper_is_named_like_an_export_symbol():
    names = Names(RandomChoices(0), awkward=True)
    given = {names.new("helper") for _ in range(500)}
    assert {"pp_kernel", "_pp_kernel"} & given == {"_pp_kernel"}

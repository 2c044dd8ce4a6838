"""Every case of the corpus gives its stored bits, on the oracle and on every backend."""

import functools

import pytest
from samebits import corpus
from samebits.compiler.runtime import library_sources
from samebits.generators.conformance import stored_checks
from samebits.harness.judge.tasks import Task
from samebits.harness.targets import DEFAULT_NAMES, TargetSettings, make_targets
from samebits.harness.targets.outcomes import Outcome
from samebits.oracles import cpython
from samebits.oracles.casefile import read_case
from samebits.oracles.checker import check
from samebits.oracles.compare import compare
from samebits.oracles.errors import KernelError
from samebits.oracles.reader import read_text

FOLDERS = corpus.case_folders()
every_case = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


@pytest.fixture(scope="module")
def modes():
    return {"libm": cpython.LibmMath(), "portable": cpython.PortableMath(library_sources())}


@pytest.fixture(scope="module")
def verdicts(judge):
    @functools.cache
    def on(name):
        judgements = judge.judge(
            [Task.of_stored(read_case(folder)) for folder in FOLDERS], make_targets([name], TargetSettings())
        )
        return {folder: judgement.verdicts[name] for folder, judgement in zip(FOLDERS, judgements, strict=True)}

    return on


@every_case
def test_the_oracle_gives_the_stored_bits(modes, folder):
    stored = read_case(folder)
    if "refusal" in stored.notes:
        with pytest.raises(KernelError):
            check(read_text(stored.source).program)
        return
    for mode in [stored.math] if stored.math else modes:
        verdicts = cpython.judge(stored.case(), modes[mode], step_limit=10_000_000)
        for expected, verdict in zip(stored.expected, verdicts, strict=True):
            assert expected is None or compare(expected, verdict.results).differences == ()


@pytest.mark.parametrize("target", DEFAULT_NAMES)
@every_case
def test_a_backend_gives_the_stored_bits(verdicts, marks_of, target, folder):
    verdict = verdicts(target)[folder]
    if verdict.outcome.failed and (known := marks_of(list(stored_checks([folder])), target)[0].known):
        pytest.xfail(f"the known fault {known}")
    if (target, folder.name, verdict.outcome) == ("vulkan", "long_loop", Outcome.UNJUDGED):
        assert "cut a loop short" in f"{verdict.detail} {verdict.unjudged}"
    elif verdict.outcome is Outcome.UNSUPPORTED:
        assert target != "c"
        assert any(word in verdict.detail for word in ("Float16", "Complex")), verdict.detail
    else:
        assert verdict.outcome is Outcome.AGREED, verdict.headline or verdict.unjudged

import pickle
import random
import subprocess
import sys

import pytest
from samebits.generators import features, generate
from samebits.harness.engines import EngineUnavailable, libfuzzer, open_engine, readers

NO_FLOATS = frozenset({frozenset({"type:Float*"})})
REMEDY = libfuzzer.atheris_remedy(sys.platform, libfuzzer.platform.machine(), sys.version_info[:2])
HAS_BUILD = "no build" not in REMEDY


def in_new_process(out, count):
    """What a run of the Atheris engine prints: the number of different kernels that it gave."""
    code = (
        "import sys, pathlib; from samebits.harness.engines import open_engine\n"
        f"trials = open_engine('atheris', pathlib.Path(sys.argv[1])).trials(1, 0, {count}, frozenset())\n"
        "print(len({trial.source for trial in trials}))"
    )
    return subprocess.run([sys.executable, "-c", code, out], capture_output=True, text=True, timeout=600)


def test_the_random_engine_is_the_seeded_stream(tmp_path):
    engine = pickle.loads(pickle.dumps(open_engine("random", tmp_path)))
    assert engine.trials(4, 10, 2, NO_FLOATS) == [generate(4, 10, NO_FLOATS), generate(4, 11, NO_FLOATS)]


def test_the_hypothesis_engine_gives_different_steered_kernels(tmp_path):
    engine = open_engine("hypothesis", tmp_path)
    first, second = (engine.trials(4, start, 8, NO_FLOATS) for start in (0, 8))
    assert len({trial.source for trial in first}) == len(second) == 8 and first != second
    assert not any("type:Float64" in features(trial.case.program) for trial in first if trial.case)


def test_the_hypothesis_engine_does_not_depend_on_what_was_imported(tmp_path):
    (tmp_path / "numbers_of_mine.py").write_text(f"NUMBERS = {list(range(100, 1000))}")
    code = (
        "import tempfile; from samebits.harness.engines import open_engine\n"
        "tempfile.tempdir = '.'\n"
        "before = open_engine('hypothesis', None).trials(1, 0, 4, frozenset())\n"
        "import numbers_of_mine\n"
        "assert open_engine('hypothesis', None).trials(1, 0, 4, frozenset()) == before"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, timeout=600)


@pytest.mark.slow
def test_the_atheris_engine_adds_to_its_corpus_or_says_why_it_cannot_run(tmp_path):
    corpus = tmp_path / "corpus" / "atheris"
    corpus.mkdir(parents=True)
    (corpus / "earlier").write_bytes(b"\x80" * 100)
    finished = in_new_process(tmp_path, 6)
    if HAS_BUILD:
        assert finished.stdout == "6\n", finished.stderr
        assert (corpus / "earlier").exists() and len(list(corpus.iterdir())) > 2
    else:
        assert REMEDY in finished.stderr


def test_a_missing_atheris_has_a_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(libfuzzer, "find_spec", lambda name: None)
    with pytest.raises(EngineUnavailable, match="Atheris"):
        open_engine("atheris", tmp_path)
    assert "samebits[atheris]" in libfuzzer.atheris_remedy("linux", "x86_64", (3, 13))
    assert "no build for Python 3.13 on linux aarch64" in libfuzzer.atheris_remedy("linux", "aarch64", (3, 13))


def test_the_corpus_is_bounded(tmp_path):
    for number in range(450):
        (tmp_path / str(number)).touch()
    assert len(list(libfuzzer.prepare_corpus(tmp_path).iterdir())) == 400


@pytest.mark.parametrize("name", readers.TARGETS)
def test_damaged_files_are_refused_without_another_exception(name):
    target, chance = readers.TARGETS[name](), random.Random(0)
    for example in readers.examples(name, 20):
        for _ in range(15):
            target(readers.mutate_tokens(example, chance))


def test_a_reader_runs_under_atheris(tmp_path):
    command = [sys.executable, "-m", readers.__name__, "case", tmp_path / "corpus", "-runs=200", "-seed=1"]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert finished.returncode == (0 if HAS_BUILD else 3), finished.stderr
    assert ("Done 200 runs" if HAS_BUILD else REMEDY) in finished.stderr

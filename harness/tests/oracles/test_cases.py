"""Comparison, and cases on disk."""

import json
import random
from dataclasses import replace

import numpy as np
import pytest
from samebits.generators import generate
from samebits.oracles.case import Result
from samebits.oracles.casefile import dumps, loads, read_case, stored, write_case
from samebits.oracles.compare import compare, describe
from samebits.oracles.cpython import judge
from samebits.oracles.dtypes import BOOL, COMPLEX64
from samebits.oracles.errors import CaseError


def results(values, dtype):
    return [Result.of(np.array(values, dtype))]


def test_comparison_is_by_bits_but_all_nans_are_one():
    expected = results([[0.0, np.nan], [np.nan, 1.0]], "f4")
    comparison = compare(expected, results([[-0.0, -np.nan], [np.inf, 1.0000001]], "f4"), limit=2)
    assert (comparison.compared, comparison.differing) == (4, 3)
    assert list(map(str, comparison.differences)) == [
        "result 0[0, 0]: expected 0.0 (0x00000000), got -0.0 (0x80000000)",
        "result 0[1, 0]: expected nan (0x7fc00000), got inf (0x7f800000)",
    ]


def test_each_part_of_a_complex_counts():
    expected = results([complex(np.nan, 1)] * 2, "c8")
    (difference,) = compare(expected, results([complex(-np.nan, 1), complex(np.nan, -2)], "c8")).differences
    assert (difference.index, describe(COMPLEX64, difference.got)) == ((1,), "nan-2.0j (0x7fc00000 0xc0000000)")


def test_unwritten_elements_are_not_compared_and_a_bool_is_one_byte_value():
    expected = [Result(BOOL, (2,), b"\1\1", written=b"\1\0")]
    assert compare(expected, [Result(BOOL, (2,), b"\1\7")]).compared == 1
    assert [compare(expected, [Result(BOOL, (2,), data)]).agrees for data in (b"\1\7", b"\2\1")] == [True, False]


def test_results_of_another_form_never_agree():
    with pytest.raises(ValueError, match="form"):
        compare(results([1], "i4"), results([1], "u4"))


@pytest.fixture(scope="module")
def samples(libm):
    cases = [replace(case, inputs=case.inputs[:3]) for case in filter(None, (generate(5, n).case for n in range(15)))]
    expected = [[verdict.results if verdict.judged else None for verdict in judge(case, libm)] for case in cases]
    return [stored(case, results, "libm", notes={"é": [1]}) for case, results in zip(cases, expected, strict=True)]


def test_a_case_comes_back_as_it_was_stored(tmp_path, samples):
    for sample in samples:
        write_case(tmp_path / "a case", replace(sample, got=sample.expected))
        assert read_case(tmp_path / "a case") == replace(sample, got=sample.expected)


def test_a_case_saved_by_an_editor_reads_the_same(tmp_path, samples):
    write_case(tmp_path, samples[0])
    for file in tmp_path.iterdir():
        file.write_text(file.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    assert read_case(tmp_path) == samples[0]


@pytest.mark.parametrize(
    ("text", "error"),
    [("", "not JSON"), ("[" * 100_000, "not JSON"), ("{}", "`format`"), ('{"format": 2}', "reads format 1")],
    ids=["empty", "deep", "list", "newer"],
)
def test_malformed_text_names_its_cause(text, error):
    with pytest.raises(CaseError, match=error):
        loads(text, "")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(CaseError, match=r"cannot read .*kernel\.py"):
        read_case(tmp_path)


def test_a_damaged_case_is_refused_or_is_safe_to_use(samples):
    chance, refused = random.Random(0), 0
    for _ in range(600):
        holder = document = json.loads(dumps(chance.choice(samples)))
        key = "inputs"
        while isinstance(holder[key], dict | list) and holder[key] and chance.random() < 0.95:
            holder = holder[key]
            key = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        holder[key] = chance.choice([None, -1, 1, 10**30, 1.5, True, "", "zz", "00", [], [-1], {}])
        try:
            for given in loads(json.dumps(document), "").inputs:
                given.arrays()
        except CaseError:
            refused += 1
    assert refused > 400

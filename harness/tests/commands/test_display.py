"""What the console says of a failure."""

import io
import json

from click.testing import CliRunner
from rich.console import Console
from samebits.harness.commands.common import subcommand
from samebits.harness.commands.output.tables import show_finding, verdict_cell
from samebits.harness.judge import Judge
from samebits.harness.replies import Exit, Reply
from samebits.harness.tests.judge.fakes import Fake, task
from samebits.reports.findings import Finding


def test_a_failure_counts_the_inputs_that_failed():
    with Judge() as judge:
        found = [each.verdicts["fake"] for each in judge.judge([task("wrong"), task("between")], [Fake()])]
    wanted = ["wrong-value (1 of 12 inputs failed)", "stray-write (3 of 12 inputs failed)"]
    assert [str(verdict_cell(verdict)) for verdict in found] == wanted


def test_a_finding_shows_strides_and_aliasing(tmp_path):
    rows = [
        {"Name": "a", "Shape": "(2,)", "Layout": "strides (-16,), overlaps out", "Values": "1, 2"},
        {"Name": "n", "Shape": "()", "Layout": "scalar", "Values": "3"},
        {"Name": "out", "Shape": "(2,)", "Layout": "strides (8,), overlaps a", "Values": "(output)"},
    ]
    text = io.StringIO()
    show_finding(Console(file=text), Finding("aa", "qbe", "crash", "", inputs=rows), tmp_path)
    assert [line.strip() for line in text.getvalue().splitlines()[2:5]] == [
        "a = 1, 2; shape (2,), strides (-16,), overlaps out",
        "n = 3",
        "out: shape (2,), strides (8,), overlaps a",
    ]


def test_an_error_is_printed_once_on_one_line_and_is_in_the_json():
    @subcommand(example="")
    def command(ui):
        return Reply({"findings": ["aa"]}, Exit.FINDINGS).with_errors(["", "word " * 60 + "end"])

    done = CliRunner().invoke(command, ["--json"], standalone_mode=False)
    assert done.return_value is Exit.UNAVAILABLE
    assert done.stderr.splitlines() == [f"error: {json.loads(done.stdout)['error']}"]

"""The conformance suite as tests: `pytest -n auto --pyargs samebits.harness.conformance --target NAME`."""

import pytest
from samebits.harness.conformance.plugin import state_of
from samebits.harness.triage.known import State
from samebits.harness.triage.known.standings import as_run, standing_of

_BATCH = 8
_PRUNE = "If it is fixed, run `samebits known prune`"


class Disagreement(AssertionError):
    """The only error that a known fault's xfail expects, so that a failure of the harness itself still shows."""


def pytest_generate_tests(metafunc):
    state = state_of(metafunc.config)
    cases = []
    for name, check in state.checks:
        # A check that was listed under other options may well agree under these.
        listing = [
            each for each in state.known.on(name) if each.covers(check.name) and _is_as_listed(state, name, each)
        ]
        cases.append(pytest.param(name, check, id=f"{name}-{check.name}", marks=_expected(state, listing)))
    for name in dict.fromkeys(name for name, _ in state.checks):
        for fault in state.known.on(name):
            if fault.kernel:
                cases.append(pytest.param(name, fault, id=f"{name}-known/{fault.id}", marks=_expected(state, [fault])))
    metafunc.parametrize(("target", "subject"), cases)


def _is_as_listed(state, name, fault):
    settings = {key: value for key, value in state.targets[name].settings().items() if value}
    return not fault.settings or settings == {"math": settings.get("math"), **fault.settings}


def _expected(state, faults):
    reason = f"{state.excuse(faults)}. {_PRUNE}"
    return [pytest.mark.xfail(reason=reason, strict=True, raises=Disagreement)] if faults else []


def test_conformance(request, target, subject):
    """Runs one conformance check, or one known fault's reproducer, on a target."""
    state = state_of(request.config)
    request.node.user_properties.append(("samebits.target", target))
    (_run_check if hasattr(subject, "rule") else _run_reproducer)(request, state, target, subject)


def _run_check(request, state, target, check):
    __tracebackhide__ = True
    result = state.result(target, check, _next_checks(request.node))
    request.node.user_properties += [("samebits.rule", check.rule), ("samebits.outcome", result.outcome.value)]
    request.node.user_properties += [("samebits.abandoned", True)] * result.is_abandoned
    if not result.outcome.judged:
        pytest.skip(f"{result.outcome}: {result.detail}")
    if result.known and not request.node.get_closest_marker("xfail"):
        pytest.xfail(state.excuse(fault for fault in state.known.faults if fault.id == result.known))
    if result.outcome.failed:
        again = f"samebits conform --targets {target} --only {check.name}"
        # A listed check that fails in a new way is no expected failure.
        error = Disagreement if result.known else AssertionError
        raise error(f"{result.outcome}: {result.detail}\nTo save it as a case, for `samebits known add`: {again}")


def _run_reproducer(request, state, target, fault):
    __tracebackhide__ = True
    standing = standing_of(state.judge, fault, as_run(fault, [state.targets[target]]))
    if standing.state is State.PRESENT:
        raise Disagreement(standing.detail)
    if standing.state is not State.FIXED:
        pytest.skip(f"the known fault is {standing.state}: {standing.detail}")


def _next_checks(item):
    """The checks that follow on the same target, up to a fixed boundary, so that xdist's processes overlap little."""
    items = item.session.items
    position = items.index(item)
    following = items[position + 1 : position + _BATCH - position % _BATCH]
    given = [each.callspec.params for each in following if each.parent is item.parent]
    target = item.callspec.params["target"]
    return [each["subject"] for each in given if each["target"] == target and hasattr(each["subject"], "rule")]

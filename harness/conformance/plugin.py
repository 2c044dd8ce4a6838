"""The pytest plugin. Every pytest run beside samebits loads it, so it imports the harness only once it is needed."""

from __future__ import annotations

import argparse
import contextlib
import functools
import importlib
import warnings
from collections import Counter
from collections.abc import Callable, Generator
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pytest

from ..errors import BadInput, Unavailable

if TYPE_CHECKING:
    from .state import PluginState

_TESTS = Path(__file__).resolve().with_name("test_conformance.py")
_TARGET = {"dest": "samebits_targets", "action": "append", "metavar": "NAME,…", "help": "A target to test."}
_UNAVAILABLE = 3
_STATE = pytest.StashKey["PluginState"]()
_EXCUSES = pytest.StashKey[list[str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("samebits")
    group.addoption("--samebits-target", **_TARGET)
    group.addoption("--samebits-math", choices=("libm", "portable"), help="One math mode for all targets.")
    group.addoption("--samebits-no-workarounds", action="store_true", help="Leave the faults of outside tools exposed.")
    group.addoption("--samebits-known", metavar="FILE", help="The known-faults file, in place of the project's.")
    group.addoption("--samebits-no-known", action="store_true", help="Treat no fault as known.")
    group.addoption(
        "--samebits-only", action="append", metavar="RULE|CHECK", help="Just these conformance checks; may be repeated."
    )


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser, args: list[str]) -> Generator[None, Any, Any]:
    """Adds our --target after conftests load, and only if the name is free: a compiler's tests may have their own."""
    result = yield
    is_wanted = any(argument.partition("=")[0] in ("--target", "--help", "-h") for argument in args)
    if is_wanted and not _has_target_option(parser):
        parser.getgroup("samebits").addoption("--target", **_TARGET)
    return result


def _has_target_option(parser: pytest.Parser) -> bool:
    with contextlib.suppress(pytest.UsageError, argparse.ArgumentError):
        return "--target=" not in parser.parse_known_and_unknown_args(["--target="])[1]
    return True


@contextlib.contextmanager
def _errors_ending_the_run() -> Generator[None]:
    try:
        yield
    except BadInput as error:
        raise pytest.UsageError(f"samebits: {error}") from None
    except Unavailable as error:
        pytest.exit(f"samebits: {error}", _UNAVAILABLE)


def state_of(config: pytest.Config) -> PluginState:
    if _STATE not in config.stash:
        from .state import PluginState

        with _errors_ending_the_run():
            config.stash[_STATE] = PluginState(config.option, config.invocation_params.dir)
        config.add_cleanup(config.stash[_STATE].judge.close)
    return config.stash[_STATE]


def pytest_sessionstart(session: pytest.Session) -> None:
    """Sets up scoring and checks the targets, so that a bad name or missing tool is reported once, not by each test."""
    config = session.config
    if hasattr(config, "workerinput"):
        return
    config.pluginmanager.register(_Scores())
    if config.option.samebits_targets or any(argument.startswith(str(__package__)) for argument in config.args):
        with _errors_ending_the_run():
            state_of(config).require_targets()


@pytest.hookimpl(tryfirst=True)
def pytest_collect_directory(path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    """Collects our folders as plain directories, or pytest would import them under names that users' projects have."""
    return pytest.Dir.from_parent(parent, path=path) if path.resolve() in _TESTS.parents[:2] else None


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makemodule(module_path: Path, parent: pytest.Collector) -> pytest.Module | None:
    return _Suite.from_parent(parent, path=module_path) if module_path.resolve() == _TESTS else None


class _Suite(pytest.Module):
    def _getobj(self) -> ModuleType:
        return importlib.import_module(f".{_TESTS.stem}", __package__)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "samebits_target" in metafunc.fixturenames:
        metafunc.parametrize("samebits_target", list(state_of(metafunc.config).targets))


@pytest.fixture
def assert_same_bits(request: pytest.FixtureRequest) -> Callable[..., None]:
    """`samebits.harness.testing.assert_same_bits`, on this run's targets. A known fault makes the test xfail."""
    from .. import testing

    state = state_of(request.config)

    @functools.wraps(testing.assert_same_bits)
    def check(source: testing.Source, targets: Any = (), **options: Any) -> None:
        __tracebackhide__ = True
        options = {"settings": state.settings, "known": state.known, "judge": state.judge} | options
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", testing.KnownFaultWarning)
            met = testing.assert_same_bits(source, targets or state.named, **options)
        if met:
            request.node.stash.setdefault(_EXCUSES, []).append(state.excuse(met))

    return check


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """A known fault makes a test xfail only at its end, so that its later assertions still run."""
    yield
    if excuses := item.stash.get(_EXCUSES, None):
        pytest.xfail("; ".join(dict.fromkeys(excuses)))


class _Scores:
    """Adds up the suite's reports, which under xdist come from other processes."""

    def __init__(self) -> None:
        self._outcomes: dict[str, Counter[str]] = {}
        self._abandoned = 0

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        facts = dict(report.user_properties)
        if report.when == "call" and "samebits.rule" in facts:
            self._outcomes.setdefault(str(facts["samebits.target"]), Counter())[str(facts["samebits.outcome"])] += 1
            self._abandoned += "samebits.abandoned" in facts

    def _idle(self) -> list[str]:
        return [name for name, counts in self._outcomes.items() if set(counts) <= {"unsupported", "unjudged"}]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if (self._idle() or self._abandoned) and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = _UNAVAILABLE

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for name, counts in self._outcomes.items():
            figures = ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items()))
            terminalreporter.write_line(f"samebits conformance of {name}: {figures}")
        for name in self._idle():
            terminalreporter.write_line(f"error: {name} judged nothing", red=True)
        if self._abandoned:
            terminalreporter.write_line(f"error: {self._abandoned} checks were not run, after repeated hangs", red=True)

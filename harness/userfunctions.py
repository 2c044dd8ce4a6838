"""A user's ordinary Python as tasks: which functions to check, and on which arguments."""

from __future__ import annotations

import itertools
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..generators.ordinary.values import calls_for, with_ranks
from ..generators.ordinary.variations import Promises, variations
from ..oracles.ordinary.calls import Call
from ..oracles.ordinary.discovery import Found, Misfit
from ..oracles.ordinary.effects import Effect
from ..oracles.ordinary.subjects import Source, Subject
from .errors import BadInput
from .judge.ordinary.runner import Runner
from .judge.ordinary.verdicts import FunctionTask
from .languages import DEFAULT_INPUTS, reaching_post
from .setup.tomlfiles import closest
from .targets import Target
from .workers import ordinary
from .workers.process import WorkerDied

T = TypeVar("T")

# A module that defines `inputs()` or `NAME_inputs()` needs no --args.
INPUTS = "inputs"
_TRIAL_SECONDS = 2.0
_MAKING_SECONDS = 600.0
_SEEDS_A_SIGNATURE = 2
_VALUES_SHOWN = 8

# An `.npz` file, a function that returns arguments, or a call whose one argument is what such a function would return.
Arguments = Path | Subject | Call


@dataclass(frozen=True, slots=True)
class Choice:
    """A function to check, and where its arguments are, if the user gave any."""

    subject: Subject
    found: Found
    arguments: Arguments | None

    @property
    def name(self) -> str:
        return self.subject.label or self.subject.name

    @property
    def is_exported(self) -> bool:
        """Whether it is marked for Pythran, and not for Numba."""
        return self.found.exported and not self.found.jitted


@dataclass(frozen=True, slots=True)
class Plan:
    """How functions are checked. With `may_misfit`, arguments that one cannot have do not stop the others."""

    seed: int = 0
    inputs: int = DEFAULT_INPUTS
    only_given: bool = False
    allow_ulps: int = 0
    may_misfit: bool = False

    def task(self, runner: Runner, choice: Choice, targets: Sequence[Target]) -> FunctionTask:
        try:
            task = task_for(runner, choice, self.seed, self.inputs, self.only_given, targets)
        except BadInput as error:
            if not self.may_misfit:
                raise
            task = task_for(runner, replace(choice, arguments=None), self.seed, self.inputs, self.only_given, targets)
            return replace(task, problem=str(error), allow_ulps=self.allow_ulps, private=False)
        return replace(task, allow_ulps=self.allow_ulps, private=choice.arguments is not None)

    def with_variations(self, runner: Runner, sample: FunctionTask, targets: Sequence[Target]) -> FunctionTask:
        """Returns a task on recorded calls with variations of them, or with the reason why it cannot be run."""
        if not sample.calls:
            return sample
        runner.start(sample.subject.source, targets)
        try:
            runner.describe(sample.subject)
        except BadInput as error:
            return FunctionTask(sample.subject, (), 0, str(error))
        task = varied(runner, sample.subject, sample.calls, 0 if self.only_given else self.inputs, self.seed, targets)
        return replace(task, sample=True, allow_ulps=self.allow_ulps)


def modules_in(path: Path) -> tuple[list[Path], list[Path]]:
    """Returns a folder's modules of ordinary Python, and those that are or import POST Python.

    Its tests, its hidden folders and scripts such as `setup.py` are in neither.
    """

    def is_module(file: Path) -> bool:
        *folders, _ = parts = file.relative_to(path).with_suffix("").parts
        is_test = {"tests", "test"} & set(parts) or file.stem.startswith("test_") or file.stem.endswith("_test")
        is_environment = any(path.joinpath(*folders[: n + 1], "pyvenv.cfg").exists() for n in range(len(folders)))
        is_script = file.stem in ("setup", "conftest", "noxfile", "__main__")
        return all(part.isidentifier() for part in parts) and not (is_test or is_script or is_environment)

    modules = list(filter(is_module, sorted(path.rglob("*.py"))))
    post = reaching_post(modules)
    return [file for file in modules if file not in post], post


def parse_arguments(text: str) -> Arguments:
    """Reads `FILE.npz` or `FILE.py:FUNCTION`."""
    file, colon, name = text.replace(".py::", ".py:").rpartition(".py:")
    path = Path(f"{file}.py" if colon else text)
    if not (name.isidentifier() if colon else path.suffix.lower() == ".npz"):
        raise BadInput(f"--args takes FILE.npz or FILE.py:FUNCTION, not {text!r}")
    if not path.is_file():
        raise BadInput(f"--args: there is no file {path}")
    return Subject(Source.of_file(path), name) if colon else path.absolute()


def choose(
    runner: Runner, source: Source, names: Sequence[str], arguments: Arguments | None
) -> tuple[list[Choice], list[str]]:
    """Returns the functions called `names`, or else all that a user would want checked, and the public ones left out.

    Those are the public ones, and the private ones that are marked for a compiler and that no other calls. Left out
    are those that make arguments, helpers that tell nothing of their own, and in a module with marked functions, plain
    ones that tell nothing.
    """
    found = {
        each.name: each
        for each in _in_python(runner, source, f"cannot import {_shown(source)}", ordinary.functions, source)
    }
    makers = {name for name, each in found.items() if name.rpartition("_")[2] == INPUTS and not each.needs_arguments}
    if isinstance(arguments, Subject) and arguments.source.path and arguments.source.path.samefile(source.path or "."):
        makers.add(arguments.name)
    called = {
        name
        for each in found.values()
        if each.name not in makers and _is_candidate(each, found)
        for name in each.calls
        if each.name not in found[name].calls
    }

    def choice(name: str) -> Choice:
        is_entry = bool(names) or name not in called
        maker = next((own for own in (f"{name}_{INPUTS}", INPUTS * is_entry) if own in makers), None)
        given = arguments if arguments and is_entry else maker and Subject(source, maker)
        return Choice(Subject(source, name), found[name], given or None)

    for name in names:
        if name not in found:
            raise BadInput(f"{_shown(source)} defines no function {name!r}{closest(name, list(found))}")
    if names:
        return [choice(name) for name in names], []
    chosen = [choice(name) for name, each in found.items() if name not in makers and _is_candidate(each, found)]
    chosen = [
        each
        for each in chosen
        if each.arguments or each.found.name not in called or (each.found.has_signature and not _is_private(each.found))
    ]
    covered = makers | called | {each.found.name for each in chosen}
    return chosen, [name for name, each in found.items() if name not in covered and not _is_private(each)]


def _is_private(found: Found) -> bool:
    return found.name.rpartition(".")[2].startswith("_")


def _is_candidate(found: Found, module: dict[str, Found]) -> bool:
    if found.jitted or found.exported:
        return True
    # A plain function with no parameters, such as `main`, is there for what it does, and not for what it gives.
    has_marked = any(each.jitted or each.exported for each in module.values())
    is_plausible = bool(found.parameters) or found.name == "kernel"
    return not _is_private(found) and is_plausible and (not has_marked or found.has_signature or found.name == "kernel")


def task_for(
    runner: Runner,
    choice: Choice,
    seed: int,
    count: int,
    only_given: bool,
    targets: Sequence[Target] = (),
) -> FunctionTask:
    """Returns a function with the given arguments or else generated ones, and up to `count` variations a target.

    Arguments that it does not take raise BadInput. With none, the task has no call, and says why.
    """
    subject = choice.subject
    try:
        given = _given(runner, subject, choice.arguments) if choice.arguments else []
    except Misfit as error:
        raise BadInput(f"the arguments in {_shown(choice.arguments)} do not fit {choice.name}: {error}") from None
    if not given and not choice.found.parameters:
        given = [Call(())]
    if given:
        return varied(runner, subject, given, 0 if only_given else count, seed, targets)
    if only_given or not choice.found.has_signature:
        return FunctionTask(subject, (), 0, _how_to_give(choice.found))
    taken, refused = _generated(runner, subject, np.random.default_rng(seed))
    return varied(runner, subject, taken or refused, count if taken else 0, seed, targets)


def varied(
    runner: Runner, subject: Subject, given: Sequence[Call], count: int, seed: int, targets: Sequence[Target] = ()
) -> FunctionTask:
    """Returns a task on the `given` calls, and then up to `count` variations of them for each of the `targets`.

    Each gets those that it would get alone, so what one target's options promise hides no fault of another.
    """
    names_by_reordering: dict[frozenset[str], set[str]] = {}
    for target in targets if count else ():
        names_by_reordering.setdefault(runner.reordering(target, subject), set()).add(target.name)
    if count and not targets:
        names_by_reordering[runner.describe(subject).reordering] = set()
    streams = [
        [(call, names) for call in variations(given, count, np.random.default_rng(seed), _promises(reordering))]
        for reordering, names in names_by_reordering.items()
    ]
    more: dict[str, tuple[Call, set[str]]] = {}
    for call, names in filter(None, itertools.chain(*itertools.zip_longest(*streams))):
        more.setdefault(repr(call), (call, set()))[1].update(names)
    only_for = {
        index: frozenset(names) for index, (_, names) in enumerate(more.values(), len(given)) if len(streams) > 1
    }
    return FunctionTask(subject, (*given, *(call for call, _ in more.values())), len(given), only_for=only_for)


def describe_call(runner: Runner, task: FunctionTask, index: int | None) -> list[str]:
    """Returns a line that says which of a task's calls this is, and one for each argument with its first values."""
    if index is None:
        return []
    lines = [f"on its input {index + 1}:" if index < task.given else "on a variation of its inputs:"]
    for name, value in zip(runner.describe(task.subject).parameters, task.calls[index].values(), strict=False):
        if isinstance(value, np.ndarray):
            shown = ", ".join([*map(str, value.flat[:_VALUES_SHOWN]), *["…"] * (value.size > _VALUES_SHOWN)])
            lines.append(f"{name} ({value.dtype}, shape {value.shape}, strides {value.strides}) = {shown}")
        else:
            lines.append(f"{name} = {reprlib.repr(value)}")
    return lines


def _promises(reordering: frozenset[str]) -> Promises:
    return Promises(finite="fastmath" in reordering, distinct="parallel" in reordering)


def _given(runner: Runner, subject: Subject, arguments: Arguments) -> list[Call]:
    context = f"cannot take arguments from {_shown(arguments)}"
    return _in_python(runner, subject.source, context, ordinary.given_calls, arguments, subject)


def _generated(runner: Runner, subject: Subject, rng: np.random.Generator) -> tuple[list[Call], list[Call]]:
    """Returns a few calls of each signature that the Python takes, and one that it does not, for the reason."""
    taken: list[Call] = []
    refused: list[Call] = []
    for signature in _in_python(runner, subject.source, f"cannot read {subject}", ordinary.signatures, subject):
        enough = len(taken) + _SEEDS_A_SIGNATURE
        for ranked in with_ranks(signature):
            for call in calls_for(ranked, rng):
                effect = runner.expected(subject, call, _TRIAL_SECONDS)
                (taken if isinstance(effect, Effect) else refused).append(call)
                if len(taken) == enough or (not isinstance(effect, Effect) and effect.is_death):
                    break
            if len(taken) > enough - _SEEDS_A_SIGNATURE:
                break
    return taken, refused[:1]


def _how_to_give(found: Found) -> str:
    maker = f"{found.name.rpartition('.')[2]}_{INPUTS}"
    return (
        f"nothing tells its arguments. Write `def {maker}(): return ({', '.join(found.parameters)},)` with real "
        f"values, and give `--args FILE.py:{maker}`; or give `--args FILE.npz`; or annotate its parameters; "
        "or run `samebits watch -- COMMAND`"
    )


def _in_python(runner: Runner, source: Source, context: str, function: Callable[..., T], *args: Any) -> T:
    try:
        return runner.in_python(source, function, *args, seconds=_MAKING_SECONDS)
    except (BadInput, WorkerDied) as error:
        raise BadInput(f"{context}: {'the process ' * isinstance(error, WorkerDied)}{error}") from None


def _shown(place: Source | Arguments | None) -> str:
    if isinstance(place, Call):
        return "`args`"
    if isinstance(place, Subject):
        return f"{_shown(place.source)}:{place.name}"
    path = place.path if isinstance(place, Source) else place
    return str(path.relative_to(Path.cwd()) if path and path.is_relative_to(Path.cwd()) else path)

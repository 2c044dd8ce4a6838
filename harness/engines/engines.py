"""The three engines. Each is a small picklable value, and does its work in the process that asks it for trials."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...generators import Constraints, Trial, generate, generate_from
from ...generators.choices import ByteChoices
from ...reports.findings import Language
from .libfuzzer import LARGEST, mutants, prepare_corpus, require_atheris

if TYPE_CHECKING:
    from ...generators.ordinary.programs.programs import Program
    from ...generators.ordinary.programs.steering import Avoid

ENGINE_NAMES = ("random", "hypothesis", "atheris")


@dataclass(frozen=True, slots=True)
class Engine:
    """One of ENGINE_NAMES. Atheris keeps in `corpus` the choices that reached new code in the compiler.

    With no `corpus`, each process keeps its own for as long as it lives.
    """

    name: str
    corpus: Path | None = None

    def trials(self, seed: int, start: int, count: int, avoid: Constraints) -> list[Trial]:
        """The `count` trials that a campaign numbers from `start`."""
        if self.name == "random":
            return [generate(seed, index, avoid) for index in range(start, start + count)]
        if self.name == "hypothesis":
            return _drawn(lambda strategies: strategies.trials(avoid), seed, start, count, max(count // 4, 10))
        corpus = self.corpus or _scratch("atheris")
        return [generate_from(ByteChoices(data), avoid, LARGEST) for data in mutants(corpus, seed + start, count)]

    def programs(self, seed: int, start: int, count: int, avoid: Avoid) -> list[Program]:
        """The `count` NumPy programs that a campaign numbers from `start`."""
        # Not at the top, since Atheris's child can instrument only what it imports itself.
        from ...generators.ordinary.programs import programs

        if self.name == "random":
            return [programs.generate(seed, index, avoid) for index in range(start, start + count)]
        if self.name == "hypothesis":
            # A program takes a tenth of a second to draw.
            return _drawn(lambda strategies: strategies.numpy_programs(avoid), seed, start, count, 2)
        found = mutants(self.corpus or _scratch("atheris-numpy"), seed + start, count, Language.NUMPY)
        return [programs.generate_from(ByteChoices(data), avoid) for data in found]


def _drawn(strategy_in: Callable[[Any], Any], seed: int, start: int, count: int, spare: int) -> list[Any]:
    """Examples with different sources, from the strategy that `strategy_in` finds in the module of strategies.

    Hypothesis copies parts of an example, so its kernels repeat themselves inside.
    """
    import hypothesis
    from hypothesis.configuration import set_hypothesis_home_dir
    from hypothesis.internal.conjecture import providers

    from ...generators import strategies

    # Hypothesis keeps caches, by default in the user's working folder.
    set_hypothesis_home_dir(_scratch("hypothesis"))
    # It also draws the constants of whichever modules this process has imported, and has no setting against that.
    providers.is_local_module_file = lambda _: False  # pyright: ignore
    checks = hypothesis.HealthCheck
    drawn: dict[str, Trial | Program] = {}

    @hypothesis.settings(
        # A run opens with its simplest examples, which are the same in every run. So some are spare.
        max_examples=count + spare,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=[
            checks.too_slow,
            checks.data_too_large,
            checks.large_base_example,
            checks.filter_too_much,
        ],
    )
    @hypothesis.given(strategy_in(strategies))
    def collect(trial: Trial | Program) -> None:
        drawn[trial.source] = trial

    run = 0
    while len(drawn) < count:
        hypothesis.seed(f"{seed} {start} {run}")(collect)()
        run += 1
    return [*drawn.values()][len(drawn) - count :]


def _scratch(name: str) -> Path:
    """Returns a folder of this name in the worker's own temporary folder, which is removed when the worker ends."""
    folder = Path(tempfile.gettempdir(), name)
    folder.mkdir(exist_ok=True)
    return folder


def open_engine(name: str, out: Path | None, language: Language = Language.POST) -> Engine:
    """Returns the named engine, or raises EngineUnavailable with the remedy. `out` is None if workers cannot see it."""
    if name not in ENGINE_NAMES:
        raise ValueError(f"unknown engine {name!r}: choose one of {', '.join(ENGINE_NAMES)}")
    if name != "atheris" or out is None:
        return Engine(name)
    require_atheris()
    folder = "atheris" if language is Language.POST else f"atheris-{language}"
    return Engine(name, prepare_corpus(out.resolve() / "corpus" / folder))

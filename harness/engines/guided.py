"""The child process in which Atheris mutates the generator's choices, guided by coverage of the compiler.

It only compiles. Each mutant goes to the campaign, which runs and judges it like any other trial. A compiler of
NumPy programs takes seconds for each, so for those the guide is coverage of their generator and its rules.
"""

from __future__ import annotations

import contextlib
import os
import random
import sys
from collections import deque
from collections.abc import Callable
from pathlib import Path

from ...generators import generate_from
from ...generators.choices import ByteChoices
from ...reports.findings import Language
from .libfuzzer import LARGEST, instrumented

_INPUT_BYTES = 2048
# Left to itself libFuzzer starts from a few bytes, and those make a kernel of one operation.
_FRESH_SHARE = 0.15


def _compiler() -> Callable[[str], None]:
    from ...compiler import driver
    from ...compiler.backends import BACKEND_NAMES, get_backend
    from ...compiler.options import Options, Tools

    every = [Options(backend=name, tools=Tools.from_environment(os.environ)) for name in BACKEND_NAMES]
    usable = [options for options in every if not get_backend(options.backend).missing(options)] or every[:1]

    def compile_source(source: str) -> None:
        options = usable[len(source) % len(usable)]
        # Whatever goes wrong here will go wrong for the campaign too, which knows how to report it.
        with contextlib.suppress(Exception):
            module = driver.analyze_text(source)
            driver.check_support(module, options)
            driver.emit(driver.lower(module, options), options)

    return compile_source


def _post_source(data: bytes) -> str:
    return generate_from(ByteChoices(data), largest=LARGEST).source


def _numpy_generator() -> Callable[[bytes], str]:
    from ...generators.ordinary.programs import programs, steering

    return lambda data: programs.generate_from(ByteChoices(data), steering.Avoid()).source


def main(corpus: Path, seed: int, language: Language) -> None:
    import atheris

    # POST Python's generator is already imported, so only the compiler's coverage counts.
    with instrumented():
        is_post = language is Language.POST
        source_of = _post_source if is_post else _numpy_generator()
        compile_source = _compiler() if is_post else lambda _: None
    rng = random.Random(seed)
    recent: deque[str] = deque(maxlen=1000)
    mutated = False

    def mutate(data: bytes, most: int, _: int) -> bytes:
        nonlocal mutated
        mutated = True
        if len(data) < 16 or rng.random() < _FRESH_SHARE:
            return rng.randbytes(rng.randrange(most // 8, most // 2))
        return atheris.Mutate(data, most)

    def try_one(data: bytes) -> None:
        source = source_of(data)
        # Many mutations change no decision.
        if source in recent:
            return
        recent.append(source)
        # Until the first mutation, libFuzzer is reading the corpus, which earlier runs have judged.
        if mutated:
            if not os.read(0, 1):
                os._exit(0)
            os.write(1, data.hex().encode() + b"\n")
        compile_source(source)

    flags = {"seed": seed % (2**31 - 1) + 1, "max_len": _INPUT_BYTES, "len_control": 0, "verbosity": 0, "reload": 0}
    # The campaign keeps the time, since this process spends most of it waiting to be asked.
    flags |= {"timeout": 10**8, "report_slow_units": 10**8, "exact_artifact_path": os.devnull}
    arguments = [sys.argv[0], str(corpus), *(f"-{flag}={value}" for flag, value in flags.items())]
    atheris.Setup(arguments, try_one, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), Language(sys.argv[3]))

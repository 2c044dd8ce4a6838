"""Atheris targets for what reads users' files. Each may refuse its input; any other exception is a bug.

python -m samebits.harness.engines.readers frontend|reader|case CORPUS [libFuzzer flags, such as -max_total_time=60]
"""

from __future__ import annotations

import contextlib
import random
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from ...generators import generate
from .libfuzzer import EngineUnavailable, instrumented, require_atheris

Target = Callable[[bytes], None]

_TOKEN = re.compile(rb'"[^"\n]*"|[\w.]+|\s+|[-+*/<>=!:]+|.', re.DOTALL)
# Tokens that generated text never has.
_EXTRA_TOKENS = (
    *(b"None", b"...", b"()", b"[]", b"{}", b"*", b"-1", b"0", b"1e999", b"2j", b"10**30", b"99999999999999999999"),
    *(b'""', b'"f64"', b'"(n)->()"', b"f'{x}'", b"is", b"in", b"@", b"[:]", b"[None]", b".T", b"lambda: 0", b"print"),
    *(b"Array", b"Shape", b"Strides", b"COrder", b"__all__", b"class", b"import", b"as", b"return", b"break", b"with"),
    *(b"null", b"true", b"1.5", b'"00"', b"\xef\xbb\xbf", b"\r\n", b"\t", b"\0", b"# coding: latin-1\n", b"\xff"),
)


def frontend_target() -> Target:
    from ...compiler.driver import analyze
    from ...compiler.errors import CompileError
    from ...compiler.ir.verifier import verify

    def run(data: bytes) -> None:
        with _as_file(data) as path:
            try:
                verify(analyze(path), "frontend")
            except CompileError as error:
                assert str(error), "a refusal says why"

    return run


def reader_target() -> Target:
    from ...oracles.checker import check
    from ...oracles.errors import KernelError
    from ...oracles.printer import print_program
    from ...oracles.reader import read_path

    def run(data: bytes) -> None:
        with _as_file(data) as path, contextlib.suppress(KernelError):
            program = read_path(path).program
            check(program)
            print_program(program)

    return run


def case_target() -> Target:
    from ...oracles.casefile import dumps, loads
    from ...oracles.errors import CaseError

    def run(data: bytes) -> None:
        try:
            case = loads(data.decode(errors="replace"), "")
        except CaseError:
            return
        # What was accepted must be usable.
        dumps(case)
        for call in case.inputs:
            call.arrays()

    return run


TARGETS = {"frontend": frontend_target, "reader": reader_target, "case": case_target}


@contextlib.contextmanager
def _as_file(data: bytes) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.py")
        path.write_bytes(data)
        yield path


def examples(target: str, count: int) -> list[bytes]:
    """Small inputs to start from."""
    from ...oracles.casefile import dumps, stored
    from ...oracles.cpython import LibmMath, judge

    trials = sorted((generate(0, index) for index in range(2 * count)), key=lambda trial: len(trial.source))[:count]
    if target != "case":
        return [trial.source.encode() for trial in trials]
    cases = [replace(trial.case, inputs=trial.case.inputs[:1]) for trial in trials if trial.case]
    return [dumps(stored(case, (judge(case, LibmMath())[0].results,))).encode() for case in cases]


def mutate_tokens(data: bytes, rng: random.Random) -> bytes:
    """Changes whole tokens or lines. Changing bytes alone seldom gets past the parser."""
    if rng.random() < 0.2:
        parts, others = data.splitlines(keepends=True) or [b""], data.splitlines(keepends=True) or [b""]
    else:
        parts = _TOKEN.findall(data) or [b""]
        others = _EXTRA_TOKENS if rng.random() < 0.3 else parts
    place = rng.randrange(len(parts))
    # Mostly a word for a word and a sign for a sign, which keeps the syntax.
    alike = [other for other in others if _token_class(other) == _token_class(parts[place])]
    new = rng.choice(alike if alike and rng.random() < 0.8 else others)
    parts[place] = rng.choice((new, new, new, new, b"", parts[place] + new))
    return b"".join(parts)


def _token_class(token: bytes) -> tuple[bool, bool, bool]:
    return token[:1].isalnum(), token.isspace(), token[:1] in b"()[],"


def main(arguments: list[str]) -> int:
    if len(arguments) < 2 or arguments[0] not in TARGETS:
        print(__doc__, file=sys.stderr)
        return 2
    try:
        require_atheris()
    except EngineUnavailable as error:
        print(error, file=sys.stderr)
        return 3
    import atheris

    name, corpus, *flags = arguments
    with instrumented():
        target = TARGETS[name]()
    Path(corpus).mkdir(parents=True, exist_ok=True)
    for number, example in enumerate(examples(name, 40)):
        Path(corpus, f"generated-{number}").write_bytes(example)

    def mutate(data: bytes, most: int, seed: int) -> bytes:
        rng = random.Random(seed)
        return atheris.Mutate(data, most) if rng.random() < 0.15 else mutate_tokens(data, rng)[:most]

    warnings.simplefilter("ignore")
    defaults = [f"-artifact_prefix={Path(corpus).resolve()}-", "-timeout=20", "-mutate_depth=2"]
    atheris.Setup([sys.argv[0], corpus, *defaults, *flags], target, custom_mutator=mutate)
    atheris.Fuzz()
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

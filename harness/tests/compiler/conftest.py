from textwrap import dedent

import pytest
from samebits.compiler import CompileError, driver
from samebits.compiler.options import Options

PRELUDE = "from postyp import *\nfrom postpyc import vectorize, guvectorize\nimport math\n"


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("POSTC_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("POSTC_BACKEND", raising=False)


@pytest.fixture
def analyzed():
    return lambda text, debug=False: driver.analyze_text(PRELUDE + dedent(text), debug)


@pytest.fixture
def compiled(analyzed):
    def compile_text(text, backend="c", **options):
        options = Options(backend, verify=True, **options)
        return driver.load_module(analyzed(text, options.debug), options)

    return compile_text


@pytest.fixture
def written(tmp_path):
    """Writes {relative path: text}, and returns the first file."""

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(dedent(text), encoding="utf-8")
        return tmp_path / next(iter(files))

    return write


@pytest.fixture
def refusal():
    """The diagnostics with which a call is refused."""

    def diagnostics(function, *args, **kwargs):
        with pytest.raises(CompileError) as caught:
            function(*args, **kwargs)
        return caught.value.diagnostics

    return diagnostics

import itertools
import textwrap

import pytest
from samebits.compiler import driver
from samebits.compiler.options import Options

IMPORTS = "from postpyc import guvectorize, vectorize\nfrom postpyc.math import *\nfrom postyp import *\n"


@pytest.fixture
def source_file(tmp_path):
    numbers = itertools.count()

    def write(source):
        path = tmp_path / f"kernels{next(numbers)}.py"
        path.write_text(IMPORTS + textwrap.dedent(source))
        return path

    return write


@pytest.fixture
def vulkan(source_file):
    """Loads source text on Vulkan, verifying the IR after every pass."""
    return lambda source, **options: driver.load_module(
        driver.analyze(source_file(source), options.get("debug", False)), Options("vulkan", verify=True, **options)
    )

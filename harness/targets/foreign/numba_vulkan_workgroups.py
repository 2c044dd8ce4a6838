"""Workgroup kernels in numba-vulkan: its spellings of the functions of `gpu`, and its launches."""

from __future__ import annotations

from ....generators.features.vocabulary import atomic, subgroup
from ....oracles.case import Launch
from ....oracles.dtypes import DTYPES
from ....oracles.gpunames import BITWISE_ATOMICS, FOLDS, POSITIONS, SHUFFLES

_INTEGERS = ("int32", "uint32", "int64", "uint64")
_NUMBERS = (*_INTEGERS, "float32", "float64")
_OWN_NAMES = {"and": "and_", "or": "or_", "exchange": "exch", "compare_exchange": "cas"}
# It says nothing of NaNs and signed zeros in a minimum or a maximum, nor in which order a subgroup adds floats.
_ATOMIC_TYPES = {
    **dict.fromkeys(("add", "exchange", "compare_exchange"), ("int32", "uint32", "float32")),
    **dict.fromkeys(("min", "max", *BITWISE_ATOMICS), ("int32", "uint32")),
}
_SUBGROUP_TYPES = {**dict.fromkeys(FOLDS, _INTEGERS), **dict.fromkeys(SHUFFLES, _NUMBERS)}
BALLOT = "ballot_bits"
_BALLOT_HELPER = f"""

@nv.jit
def {BALLOT}(vote):
    words = nv.subgroup.ballot(vote)
    return np.uint64(words[0]) | np.uint64(words[1]) << np.uint64(32)
"""


def _subgroup(name: str) -> str:
    return f"nv.subgroup.{name.removeprefix('subgroup_').replace('product', 'prod')}({{args}})"


GPU_ROWS = {
    **dict.fromkeys((*POSITIONS, "barrier"), "nv.{name}({args})"),
    "shared": "nv.shared.array({args})",
    **{
        f"atomic_{name} of {dtype}": f"nv.atomic.{_OWN_NAMES.get(name, name)}({{args}})"
        for name, dtypes in _ATOMIC_TYPES.items()
        for dtype in dtypes
    },
    **{name: _subgroup(name) for name in ("subgroup_size", "subgroup_lane", "subgroup_any", "subgroup_all")},
    **{f"{name} of {dtype}": _subgroup(name) for name, dtypes in _SUBGROUP_TYPES.items() for dtype in dtypes},
    "subgroup_ballot": f"{BALLOT}({{args}})",
}
LACKS = (
    "gpu:print",
    *(
        feature(name, dtype).text
        for feature, types in ((atomic, _ATOMIC_TYPES), (subgroup, _SUBGROUP_TYPES))
        for name, own in types.items()
        for dtype in DTYPES
        if dtype.numpy_name not in own
    ),
)
# It goes after a caller, which has defined `kernel` in terms of `compiled`.
LAUNCHES = '''\
class Launches:
    """It gets three axes, since its code depends on their number, and never a subgroup size."""

    def __getitem__(self, launch, call=kernel):
        global compiled
        compiled = core[tuple((*np.ravel(axes).tolist(), 1, 1)[:3] for axes in launch[:2])]
        return call


kernel = Launches()
'''


def with_helpers(text: str) -> str:
    """A printed module, and after it the function that its ballots call."""
    return f"import numpy as np\n{text}{_BALLOT_HELPER}" if f"{BALLOT}(" in text else text


def why_other_subgroups(launch: Launch, subgroup_size: int) -> str:
    """Why its subgroups may not be the ones that the launch means. Empty if they are."""
    if launch.subgroup_size not in (None, subgroup_size):
        return f"its subgroups have {subgroup_size} invocations, not {launch.subgroup_size}"
    x, y, z = launch.size
    if launch.subgroup_size and y * z > 1 and x % subgroup_size:
        return "it leaves to the driver whether a subgroup goes on past the end of a row"
    return ""

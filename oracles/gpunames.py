"""What `samebits.compiler.gpu` offers to a workgroup kernel, and the limits of a launch."""

from __future__ import annotations

GPU_MODULE = "samebits.compiler.gpu"

# Each takes a constant axis.
POSITIONS = ("local_id", "local_size", "group_id", "num_groups", "global_id")
# What follows `atomic_`. The bitwise ones are for integers only.
BITWISE_ATOMICS = ("and", "or", "xor")
ATOMICS = ("add", "min", "max", *BITWISE_ATOMICS, "exchange", "compare_exchange")
# Each reduction and scan, with its kind and its operator.
FOLDS = {
    f"subgroup_{prefix}{operator}": (kind, operator)
    for kind, prefix in (("reduce", ""), ("inclusive", "inclusive_"), ("exclusive", "exclusive_"))
    for operator in ("sum", "product", "min", "max")
}
VOTES = ("subgroup_any", "subgroup_all", "subgroup_ballot")
SHUFFLES = ("subgroup_broadcast", "subgroup_shuffle")
# Those that all invocations of a subgroup must reach together.
SUBGROUP_OPERATIONS = (*FOLDS, *VOTES, *SHUFFLES)
SUBGROUP_FUNCTIONS = ("subgroup_size", "subgroup_lane", *SUBGROUP_OPERATIONS)

# The functions of a GpuCall, with the number of their arguments.
GPU_FUNCTIONS = {
    **dict.fromkeys(("barrier", "subgroup_size", "subgroup_lane"), 0),
    **dict.fromkeys((*POSITIONS, *FOLDS, *VOTES), 1),
    **dict.fromkeys(SHUFFLES, 2),
}

SUBGROUP_SIZES = (1, 2, 4, 8, 16, 32, 64)
DEFAULT_SUBGROUP_SIZE = 8
MAX_GROUP_SIZE = 1024
MAX_SHARED_BYTES = 64 << 10

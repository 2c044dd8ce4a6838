"""Which types a device computes on itself, by its features. The others are emulated."""

from collections.abc import Collection

from ...ir.types import F32, F64, I64, U64, Type

# Without these a driver may ignore NaNs, infinities and signed zeros, and round either way. No probe can rule that out.
NEEDED_CONTROLS = ("SignedZeroInfNanPreserve", "RoundingModeRTE")
STORAGE_FEATURES = {8: "storageBuffer8BitAccess", 16: "storageBuffer16BitAccess"}
ADDRESSES = "bufferDeviceAddress"
# Not a name of Vulkan's: a device has this if it reads a texel buffer much faster than it reads other memory.
TEXEL_READS = "texelReads"
BUFFER_ATOMICS, SHARED_ATOMICS = "shaderBufferInt64Atomics", "shaderSharedInt64Atomics"
WIDE_SUBGROUP_TYPES = "shaderSubgroupExtendedTypes"
# The classes of subgroup operations. The others can be made of shuffles, so that one alone cannot be hidden.
SUBGROUP_VOTE, SUBGROUP_BALLOT, SUBGROUP_ARITHMETIC = "subgroupVote", "subgroupBallot", "subgroupArithmetic"
SUBGROUP_SHUFFLE = "subgroupShuffle"
_OF_WORKGROUPS = (
    BUFFER_ATOMICS,
    SHARED_ATOMICS,
    WIDE_SUBGROUP_TYPES,
    SUBGROUP_VOTE,
    SUBGROUP_BALLOT,
    SUBGROUP_ARITHMETIC,
)

_NEEDS: dict[Type, tuple[str, ...]] = {
    I64: ("shaderInt64",),
    U64: ("shaderInt64",),
    F32: tuple(f"shader{control}Float32" for control in NEEDED_CONTROLS),
    # Signs, rounding and the workarounds all work on a float's bits.
    F64: ("shaderFloat64", "shaderInt64", *(f"shader{control}Float64" for control in NEEDED_CONTROLS)),
}
OPTIONAL_FEATURES = frozenset({*STORAGE_FEATURES.values(), ADDRESSES, TEXEL_READS}).union(
    _OF_WORKGROUPS, *_NEEDS.values()
)


def lacking_types(features: Collection[str]) -> frozenset[Type]:
    return frozenset(type_ for type_, needs in _NEEDS.items() if not all(name in features for name in needs))


def has_addresses(features: Collection[str]) -> bool:
    """Whether a shader can compute addresses. If not, it reaches the buffer through a descriptor."""
    return ADDRESSES in features and U64 not in lacking_types(features)


def check_optional(names: Collection[str]) -> None:
    if unknown := sorted(set(names) - OPTIONAL_FEATURES):
        raise ValueError(
            f"{unknown[0]!r} is no feature that can be hidden: choose {', '.join(sorted(OPTIONAL_FEATURES))}"
        )

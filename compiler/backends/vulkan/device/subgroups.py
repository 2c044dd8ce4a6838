"""Holds a driver to the subgroup size that it reports.

Left alone, one whose hardware has several widths, as Intel's has, may compile for fewer lanes and leave the rest idle.
"""

from types import SimpleNamespace
from typing import NamedTuple

from . import api as vk
from .api import STAGE_COMPUTE

EXTENSION = b"VK_EXT_subgroup_size_control"

_REQUIRE_FULL_SUBGROUPS = 2


class SubgroupControl(NamedTuple):
    """What a pipeline may ask of a device that has the extension."""

    size: int
    most_subgroups: int  # in a group whose subgroup size is required; 0 if it cannot be
    can_fill: bool

    def features(self) -> vk.Record:
        return vk.SubgroupSizeControlFeatures(
            subgroupSizeControl=self.most_subgroups > 0, computeFullSubgroups=self.can_fill
        )

    def stage_fields(self, invocations: int) -> dict[str, object]:
        """The fields of a shader stage that ask as much as Vulkan allows for a group of this size."""
        is_required = invocations <= self.size * self.most_subgroups
        is_full = self.can_fill and invocations % self.size == 0
        return {
            "pNext": vk.RequiredSubgroupSize(size=self.size) if is_required else None,
            "flags": _REQUIRE_FULL_SUBGROUPS * is_full,
        }


def query_control(api: SimpleNamespace, handle: int, size: int) -> SubgroupControl:
    """The device must offer the extension."""
    features, limits = vk.SubgroupSizeControlFeatures(), vk.SubgroupSizeControlProperties()
    api.vkGetPhysicalDeviceFeatures2(handle, vk.Features(pNext=features).address)
    api.vkGetPhysicalDeviceProperties2(handle, vk.Properties(pNext=limits).address)
    can_require = features.subgroupSizeControl and limits.stages & STAGE_COMPUTE and limits.least <= size <= limits.most
    return SubgroupControl(size, limits.mostSubgroups if can_require else 0, bool(features.computeFullSubgroups))

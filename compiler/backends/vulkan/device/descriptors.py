"""The one descriptor set, which shows a shader the one buffer: as storage, and where that pays as texels."""

import ctypes

from ..features import TEXEL_READS
from . import api as vk
from .api import STAGE_COMPUTE
from .buffers import Buffer
from .physical import PhysicalDevice

STORAGE_BINDING = 0
TEXEL_BINDINGS = {4: 1, 8: 2}  # by the bytes in a texel

_UNIFORM_TEXEL_BUFFER, _STORAGE_BUFFER = 4, 7
_TEXEL_FORMATS = {4: 98, 8: 101}  # R32_UINT and R32G32_UINT, which every device has
_TYPES = {STORAGE_BINDING: _STORAGE_BUFFER, **dict.fromkeys(TEXEL_BINDINGS.values(), _UNIFORM_TEXEL_BUFFER)}


class DescriptorSet:
    """Change it only while no dispatch is running. It shows as much of a buffer as the device's limits allow."""

    def __init__(self, physical: PhysicalDevice, device: int) -> None:
        self._api, self._info, self._device = physical.api, physical.info, device
        self._shown: Buffer | None = None
        self._views: list[int] = []
        api, count = self._api, len(_TYPES)
        bindings = [
            vk.DescriptorSetLayoutBinding(binding=binding, type=type_, count=1, stageFlags=STAGE_COMPUTE)
            for binding, type_ in _TYPES.items()
        ]
        info = vk.DescriptorSetLayoutCreateInfo(bindingCount=count, bindings=vk.array(bindings))
        self.layout = ctypes.c_void_p(vk.create(api.vkCreateDescriptorSetLayout, device, info.address, None))
        sizes = [vk.DescriptorPoolSize(type=type_, count=1) for type_ in _TYPES.values()]
        info = vk.DescriptorPoolCreateInfo(maxSets=1, sizeCount=count, sizes=vk.array(sizes))
        self._pool = vk.create(api.vkCreateDescriptorPool, device, info.address, None)
        info = vk.DescriptorSetAllocateInfo(pool=self._pool, count=1, layouts=self.layout)
        self._handle = ctypes.c_void_p(vk.create(api.vkAllocateDescriptorSets, device, info.address))
        self.pointer = ctypes.byref(self._handle)

    def show(self, buffer: Buffer) -> None:
        if buffer is self._shown:
            return
        self._destroy_views()
        info = self._info
        storage = vk.DescriptorBufferInfo(buffer=buffer.handle, range=min(buffer.size, info.max_storage_bytes))
        self._write(STORAGE_BINDING, bufferInfo=storage)
        for size, binding in TEXEL_BINDINGS.items() if TEXEL_READS in info.features else ():
            span = min(buffer.size, info.max_texel_bytes) // size * size
            view = vk.BufferViewCreateInfo(buffer=buffer.handle, format=_TEXEL_FORMATS[size], range=span)
            self._views.append(vk.create(self._api.vkCreateBufferView, self._device, view.address, None))
            self._write(binding, texelView=ctypes.c_void_p(self._views[-1]))
        self._shown = buffer

    def forget(self, buffer: Buffer) -> None:
        """Call this before a buffer is freed."""
        if buffer is self._shown:
            self._destroy_views()

    def destroy(self) -> None:
        self._destroy_views()
        self._api.vkDestroyDescriptorPool(self._device, self._pool, None)
        self._api.vkDestroyDescriptorSetLayout(self._device, self.layout, None)

    def _write(self, binding: int, **descriptor: object) -> None:
        write = vk.WriteDescriptorSet(
            set=self._handle.value, binding=binding, count=1, type=_TYPES[binding], **descriptor
        )
        self._api.vkUpdateDescriptorSets(self._device, 1, write.address, 0, None)

    def _destroy_views(self) -> None:
        self._shown = None
        while self._views:
            self._api.vkDestroyBufferView(self._device, self._views.pop(), None)

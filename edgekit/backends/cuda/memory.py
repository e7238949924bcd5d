"""Named tensors in one allocation on the device, so that neighbours cross the bus in one copy."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from edgekit.backends.cuda.device import Device
from edgekit.backends.executor import TensorSpec
from edgekit.records import Array

_ALIGNMENT = 256
"""TensorRT asks this of every address."""


class Arena:
    """It starts as zeros. With `mirrored`, `host` holds each tensor's twin in pinned memory."""

    def __init__(self, device: Device, tensors: Sequence[TensorSpec], *, mirrored: bool) -> None:
        self._device = device
        self.tensors = {tensor.name: tensor for tensor in tensors}
        self._spans: dict[str, slice] = {}
        size = 0
        for tensor in tensors:
            length = math.prod(tensor.shape) * tensor.dtype.itemsize
            self._spans[tensor.name] = slice(size, size + length)
            size += -(-length // _ALIGNMENT) * _ALIGNMENT
        self._pinned = device.driver.pagelocked_zeros(size, np.uint8) if mirrored else None
        self.host: dict[str, Array] = {
            name: self._pinned[self._spans[name]].view(tensor.dtype).reshape(tensor.shape)
            for name, tensor in self.tensors.items()
            if self._pinned is not None
        }
        self._allocation = device.driver.mem_alloc(size)
        self.addresses: dict[str, int] = {
            name: int(self._allocation) + span.start for name, span in self._spans.items()
        }
        device.driver.memset_d8_async(int(self._allocation), 0, size, device.stream)

    @classmethod
    def holding(cls, device: Device, values: Mapping[str, Array]) -> "Arena":
        arena = cls(device, [TensorSpec(name, each.shape, each.dtype) for name, each in values.items()], mirrored=True)
        for name, value in values.items():
            arena.host[name][...] = value
            arena.upload(name, name)
        return arena

    def upload(self, first: str, last: str) -> None:
        """Queue a copy of these two tensors and all between them."""
        self._device.driver.memcpy_htod_async(self.addresses[first], self._mirror(first, last), self._device.stream)

    def download(self, first: str, last: str) -> None:
        self._device.driver.memcpy_dtoh_async(self._mirror(first, last), self.addresses[first], self._device.stream)

    def read(self, name: str) -> Array:
        """A copy of any tensor, for checks. It waits for the stream."""
        value = np.empty(self.tensors[name].shape, self.tensors[name].dtype)
        self._device.stream.synchronize()
        self._device.driver.memcpy_dtoh(value, self.addresses[name])
        return value

    def close(self) -> None:
        # Pinned memory goes with its last view. Freeing it by force would leave any other view dangling.
        self.host.clear()
        self._pinned = None
        self._allocation.free()

    def _mirror(self, first: str, last: str) -> Array:
        assert self._pinned is not None, "the arena has no mirror"
        return np.asarray(self._pinned[self._spans[first].start : self._spans[last].stop])

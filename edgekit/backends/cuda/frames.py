"""A picture on the device."""

import threading

import numpy as np

from edgekit.backends.cuda.device import Device
from edgekit.backends.cuda.memory import Arena
from edgekit.backends.executor import GpuError, TensorSpec
from edgekit.records import Box, Image
from edgekit.vision.crops import fit_window, halvings

Job = tuple[int, int, int, int, int, int, float, float]
"""The fields of `source.JOB`."""


class FrameBuffer:
    """Holds one picture at a time. It allocates only for a picture larger than any before."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._arena: Arena | None = None
        self._size = self.width = self.height = 0
        self._is_uploaded = False
        self.filling = threading.Lock()
        """Held while pinned memory is written outside a session."""

    def fill(self, image: Image) -> None:
        """Call it outside a session: the copy then overlaps another frame's turn on the GPU."""
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
            raise ValueError(f"expected a height x width x 3 array of uint8, not {image.dtype} of shape {image.shape}")
        with self.filling:
            if self._arena is None or len(self._arena.host["pixels"]) < image.size:
                with self._device.session():
                    self.close()
                    pixels = TensorSpec("pixels", (image.size,), image.dtype)
                    self._arena = Arena(self._device, [pixels], mirrored=True)
            self._size, self._is_uploaded = image.size, False
            self.height, self.width = image.shape[:2]
            np.copyto(self._arena.host["pixels"][: image.size].reshape(image.shape), image)

    def upload(self) -> int:
        """Queue the copy to the device, unless that is done, and give its address."""
        if self._arena is None:
            raise GpuError("the GPU backend is closed")
        address = self._arena.addresses["pixels"]
        if not self._is_uploaded:
            pixels = self._arena.host["pixels"][: self._size]
            self._device.driver.memcpy_htod_async(address, pixels, self._device.stream)
            self._is_uploaded = True
        return address

    def job(self, window: Box, size_wh: tuple[int, int]) -> Job:
        """How the kernel crops a window. It checks no bounds, so this does."""
        left, top, right, bottom = window
        is_inside = 0 <= left < right <= self.width and 0 <= top < bottom <= self.height
        if not is_inside or fit_window(window, size_wh) != window:
            raise ValueError(f"{window} is not a window from `fit_window` in a {self.width} x {self.height} picture")
        across, down = halvings(right - left, size_wh[0]), halvings(bottom - top, size_wh[1])
        columns, rows, pitch = (right - left) >> across, (bottom - top) >> down, 3 * self.width
        # Inverted twice, as in OpenCV, to round alike.
        scales = 1 / (size_wh[0] / columns), 1 / (size_wh[1] / rows)
        return self.upload() + top * pitch + 3 * left, pitch, across, down, columns, rows, *scales

    def close(self) -> None:
        arena, self._arena = self._arena, None
        if arena:
            arena.close()

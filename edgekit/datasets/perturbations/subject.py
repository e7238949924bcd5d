"""What a perturbation takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from edgekit.records import Array, Image, Mask

ORGAN_PX = 512
"""Photos of longer organs are shrunk to this, so that noise and JPEG blocks are not lost in a fine sensor's pixels."""

Ground = Callable[[np.random.Generator, float], Image]
"""Gives a square of ground, one organ's length a side, with this share of it under weeds."""


@dataclass(frozen=True)
class Subject:
    """A photo and the organ in it that sizes and places are relative to."""

    image: Image
    organ: Mask
    """bool, and not empty."""
    foreground: Mask
    """bool: every organ, which a new background leaves alone."""
    ground: Ground

    @cached_property
    def hull_xy(self) -> Array:
        return np.asarray(cv2.convexHull(cv2.findNonZero(self.organ.view(np.uint8))), np.float32).reshape(-1, 2)

    @cached_property
    def centre_xy(self) -> Array:
        return np.asarray(np.argwhere(self.organ).mean(axis=0)[::-1])

    @cached_property
    def length_px(self) -> float:
        """The diameter of the smallest circle around the organ."""
        return 2 * cv2.minEnclosingCircle(self.hull_xy)[1] + 1

    def axes(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Each pixel's offset from the organ's centre in organ lengths, along a random direction and across it."""
        (height, width), angle = self.organ.shape, rng.uniform(0, 2 * np.pi)
        x = ((np.arange(width) - self.centre_xy[0]) / self.length_px).astype(np.float32)
        y = ((np.arange(height) - self.centre_xy[1]) / self.length_px).astype(np.float32)[:, None]
        cos, sin = float(np.cos(angle)), float(np.sin(angle))
        return x * cos + y * sin, y * cos - x * sin

    def with_organ_at_most(self, length_px: float) -> "Subject":
        scale = length_px / self.length_px
        if scale >= 1:
            return self
        organ, foreground = (shrunk(each.astype(np.float32), scale) for each in (self.organ, self.foreground))
        return Subject(shrunk(self.image, scale), organ >= organ.max() / 2, foreground >= 0.5, self.ground)


@dataclass(frozen=True)
class Perturbed:
    image: Image
    move: Callable[[Array], Array] = np.asarray
    """Takes a layer that lies over the subject's photo to where it lies over this one."""


def pixel_grid(size_hw: tuple[int, ...]) -> tuple[Array, Array]:
    """Each pixel's row and column, in the float32 that `cv2.remap` needs."""
    grid = np.indices(size_hw, np.float32)
    return grid[0], grid[1]


def shrunk(pixels: Array, scale: float) -> Array:
    size_wh = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
    return cv2.resize(pixels, size_wh, interpolation=cv2.INTER_AREA)

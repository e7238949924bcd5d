"""One cassava root cross-section, with its exact outline and necrosis."""

import math

import cv2
import numpy as np

from edgekit.records import Array, Image
from edgekit.scenes.leaves import Cutout
from edgekit.scenes.root_necrosis import Face, paint_necrosis
from edgekit.scenes.texture import blur, flat, noise, rough_noise, shade, tint, vary

BARKS = [(44, 66, 104), (34, 46, 70), (52, 76, 132), (84, 116, 150), (120, 152, 180), (62, 74, 90)]
_WHITE, _CREAM, _YELLOW = np.array([(232, 234, 234), (196, 226, 236), (112, 206, 236)])
_CORTICES = [(1.0, 1.0, 1.0), (0.94, 0.97, 0.98), (0.86, 0.95, 0.98), (0.88, 0.84, 0.97), (0.93, 0.93, 0.93)]
_UNDER_BARK = [(150, 130, 210), (110, 70, 150), (150, 196, 220), (200, 212, 220)]
_DIRTS = [(34, 44, 78), (30, 34, 44), (48, 62, 110), (70, 80, 92)]


def render_slice(rng: np.random.Generator, diameter_px: float, necrosis_pct: float) -> tuple[Cutout, Cutout]:
    """The root's bark and body, and the cut face that lies on it: two cutouts of one size, both centred on the face.

    The face is all that the bark encloses, so it includes the cortex.
    """
    radius = max(diameter_px / 2, 4)
    squash = 1 - 0.42 * rng.random() ** 2
    body_px = round(radius * rng.uniform(0, 1.2) * math.sqrt(1 - squash**2))
    face = _face(rng, radius, squash, body_px)
    bark = vary(rng, BARKS[rng.integers(len(BARKS))])
    image = _flesh(rng, face, bark)
    image, lesion = paint_necrosis(rng, image, face, necrosis_pct)
    image = _handled(rng, image, face)
    alpha = np.where(face.out <= 1, 128, 127) + (1 - face.out) * radius * 255
    return _body(rng, face, bark, body_px), Cutout(image, alpha.clip(0, 255).astype(np.uint8), lesion)


def _face(rng: np.random.Generator, radius: float, squash: float, body_px: int) -> Face:
    bearings = np.linspace(0, 2 * math.pi, 721)
    lobes = np.arange(1, 13)[:, None]
    sways = rng.normal(0, rng.uniform(0.02, 0.1), lobes.shape) / lobes**1.2
    outline = 1 + (sways * np.cos(lobes * bearings + rng.uniform(0, 7, lobes.shape))).sum(axis=0)
    if rng.random() < 0.25:  # a flat or a groove, where the root grew against something
        outline -= rng.uniform(0.04, 0.16) * np.exp(-(((bearings - math.pi) / rng.uniform(0.08, 0.5)) ** 2))
    reach = 1.1 * radius * outline.max() + 2
    half_width, half_height = math.ceil(reach), math.ceil(reach * squash) + body_px
    y, x = np.mgrid[-half_height : half_height + 1, -half_width : half_width + 1].astype(np.float32)
    distance, bearing = cv2.cartToPolar(x, y / squash)
    turn = bearing / (2 * math.pi)
    return Face(distance / (radius * outline).astype(np.float32)[(turn * 720).astype(np.intp)], turn, radius)


def _ring(face: Face, at: float | Array, width: float) -> Array:
    return np.asarray(np.maximum(1 - np.abs(face.out - at) / max(width, 1 / face.radius_px), 0))


def _flesh(rng: np.random.Generator, face: Face, bark: Array) -> Image:
    size, radius, out = face.out.shape, face.radius_px, face.out
    first, second = (_CREAM, _YELLOW) if rng.random() < 0.3 else (_WHITE, _CREAM)
    flesh = vary(rng, first + rng.random() * (second - first), 0.25)
    creamy = flesh * (0.8, 0.95, 0.99)
    middle = rng.uniform(0, 0.9) * np.maximum(1 - out / rng.uniform(0.2, 0.9), 0)
    growth_rings = rng.uniform(0, 0.14) * face.rays(rng, 3, rng.uniform(5, 14))
    image = tint(flat(size, flesh), creamy, middle + growth_rings + rng.uniform(0, 0.25) * noise(rng, size, radius / 2))

    cambium = rng.uniform(0.82, 0.93) + 0.008 * face.rays(rng, 16, 1)
    cortex = (flesh + rng.random() * (_WHITE - flesh)) * _CORTICES[rng.integers(len(_CORTICES))]
    image = tint(image, cortex, (out - cambium) * radius)
    seam = _ring(face, cambium, rng.uniform(0.008, 0.03))
    image = tint(image, flesh * vary(rng, (0.62, 0.78, 0.82), 0.6), seam * rng.uniform(0.1, 0.9))
    if rng.random() < 0.25:  # the cortex parts from the flesh, and the gap is dark
        image = tint(image, bark * 0.6 + 30, _ring(face, cambium, 0.016) * (2 * face.rays(rng, 6, 1) - 1.2))
    image = tint(image, _UNDER_BARK[rng.integers(len(_UNDER_BARK))], _ring(face, 1, rng.uniform(0.005, 0.05)))

    fibre = np.clip(2 - 2 * out / (rng.uniform(0.025, 0.09) * (1 + 0.2 * face.rays(rng, 9, 1))), 0, 1)
    image = tint(image, flesh * vary(rng, (0.58, 0.78, 0.86), 0.8), fibre * rng.uniform(0.15, 1))
    vessels = np.clip(noise(rng, size, radius * 0.018) - rng.uniform(1.4, 3), 0, 1)
    image = tint(image, creamy * 0.8, vessels * rng.uniform(0, 1))
    rays = face.rays(rng, int(rng.integers(60, 200)), 3) * np.minimum(3 * out, 1)
    return shade(image, 1 + rng.uniform(0, 0.022) * rays + rng.uniform(0.003, 0.025) * noise(rng, size, radius / 50))


def _handled(rng: np.random.Generator, image: Image, face: Face) -> Image:
    """What cutting and holding leave on the face, none of which is necrosis."""
    size, radius = face.out.shape, face.radius_px
    dirt = vary(rng, _DIRTS[rng.integers(len(_DIRTS))])
    knife = noise(rng, size, radius * rng.uniform(0.02, 0.12), rng.uniform(8, 40))
    patches = rough_noise(rng, size, radius * 0.5)
    light = 1 + rng.uniform(0, 0.03) * knife + rng.uniform(0, 0.03) * patches
    if rng.random() < 0.3:  # a step, where the knife stopped and the root snapped
        across = (np.arange(size[0], dtype=np.float32)[:, None] - size[0] / 2) / radius - rng.uniform(-0.8, 0.8)
        across = across + 0.02 * patches
        light -= rng.uniform(0.05, 0.25) * (across > 0) * np.exp(-np.abs(across) / rng.uniform(0.02, 0.2))
    if rng.random() < 0.3:
        smear = np.clip(0.6 * knife + 0.7 * patches + 2 * face.out - 2.2, 0, 1)
        image = tint(image, dirt * 1.5 + 20, rng.uniform(0.08, 0.3) * smear)
    if rng.random() < 0.15:  # dry cracks run out from the fibre
        cracks = np.clip(face.rays(rng, 110, 1.5) - 1.7, 0, 0.5) * (face.out < rng.uniform(0.2, 0.6))
        light -= rng.uniform(0.3, 0.8) * cracks
    if rng.random() < 0.55:
        crumbs = np.zeros(size, np.uint8)
        for _ in range(rng.geometric(0.17)):
            centre = np.divide(size[::-1], 2) + rng.uniform(-1, 1, 2) * radius
            corners = centre + rng.normal(0, radius * rng.uniform(0.003, 0.018), (5, 2))
            cv2.fillConvexPoly(crumbs, cv2.convexHull((16 * corners).astype(np.int32)), (255,), cv2.LINE_AA, 4)
        cover = crumbs.astype(np.float32) / 255
        light -= 0.3 * np.roll(blur(cover, max(radius / 100, 0.5)), max(1, round(radius / 80)), axis=0)
        image = tint(image, dirt, cover)
    image = shade(image, light)
    if rng.random() < 0.35:
        glints = noise(rng, size, radius * rng.uniform(0.012, 0.04)) + 0.7 * patches - rng.uniform(1.8, 3)
        image = tint(image, (255, 255, 255), 1.5 * glints)
    return image


def _body(rng: np.random.Generator, face: Face, bark: Array, body_px: int) -> Cutout:
    size, radius = face.out.shape, face.radius_px
    flakes = rough_noise(rng, size, radius * rng.uniform(0.03, 0.1), rng.uniform(1, 4))
    rim = (1 + rng.uniform(0.008, 0.05) + rng.uniform(0.003, 0.018) * flakes - face.out) * radius
    end = (255 * np.clip(rim + 0.5, 0, 1)).astype(np.uint8)
    alpha = cv2.dilate(end, np.ones((body_px + 1, 1), np.uint8), anchor=(0, 0))
    image = shade(flat(size, bark), 0.9 + rng.uniform(0.05, 0.2) * flakes + 0.2 * noise(rng, size, radius))
    return Cutout(image, alpha, np.zeros(size, bool))

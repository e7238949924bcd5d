"""Random changes of light and camera, for training."""

import cv2
import numpy as np

from edgekit.records import Image

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None]
_GAMMA = 2.2


def vary_lighting(rng: np.random.Generator, image: Image) -> Image:
    for change, chance in ((_shadow, 0.2), (_glare, 0.1), (_colour, 0.8), (_blur, 0.3), (_noise, 0.2), (_jpeg, 0.2)):
        if rng.random() < chance:
            image = change(rng, image)
    return image


def _colour(rng: np.random.Generator, image: Image) -> Image:
    saturation = np.exp(rng.normal(0, 0.18))
    image = cv2.transform(image, saturation * np.eye(3) + (1 - saturation) / 3)
    gains = np.exp(rng.normal(-0.08, 0.25) + rng.normal(0, 0.08) * np.array([-1.2, 0, 1]) + rng.normal(0, 0.035, 3))
    # Haze adds light, which lifts the shadows far more than the rest.
    haze = rng.uniform(0, 0.13) if rng.random() < 0.2 else 0
    table = (_LEVELS ** (_GAMMA * np.exp(rng.normal(0, 0.13))) * (1 - haze) + 0.8 * haze) ** (1 / _GAMMA) * gains
    return cv2.LUT(image, np.rint(255 * table.clip(0, 1)).astype(np.uint8)[None])


def _patches(rng: np.random.Generator, image: Image, level: float, sharpness: float) -> Image:
    """Smooth random regions as a three-channel weight, 0 to 255."""
    cells = int(rng.integers(2, 7))
    field = cv2.resize(
        rng.standard_normal((cells, cells), np.float32), image.shape[1::-1], interpolation=cv2.INTER_CUBIC
    )
    weight = ((field - level) * sharpness).clip(0, 1) * 255
    return np.asarray(cv2.cvtColor(weight.astype(np.uint8), cv2.COLOR_GRAY2BGR))


def _shadow(rng: np.random.Generator, image: Image) -> Image:
    shade = cv2.multiply(image, _patches(rng, image, 0.1, rng.uniform(2, 30)), scale=rng.uniform(0.25, 0.6) / 255)
    return cv2.subtract(image, shade)


def _glare(rng: np.random.Generator, image: Image) -> Image:
    return cv2.add(image, cv2.multiply(~image, _patches(rng, image, 0.5, 1.0), scale=rng.uniform(0.2, 0.7) / 255))


def _blur(rng: np.random.Generator, image: Image) -> Image:
    kind = rng.random()
    if kind < 0.2:  # phones sharpen
        amount = rng.uniform(0.5, 2)
        return cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (0, 0), 1), -amount, 0)
    if kind < 0.7:
        return cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.4))
    x, y = (int(offset) for offset in rng.integers(-3, 4, 2))
    streak = np.zeros((7, 7), np.float32)
    cv2.line(streak, (3 - x, 3 - y), (3 + x, 3 + y), (1,))
    return cv2.filter2D(image, -1, streak / streak.sum())


def _noise(rng: np.random.Generator, image: Image) -> Image:
    spread = int(rng.integers(2, 14))
    return cv2.add(image, rng.integers(-spread, spread + 1, image.shape, np.int16), dtype=cv2.CV_8U)


def _jpeg(rng: np.random.Generator, image: Image) -> Image:
    encoded = cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 90))))[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))

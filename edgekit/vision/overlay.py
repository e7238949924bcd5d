"""Findings drawn on their frame.

The marks differ in brightness and shape as well as hue, so they survive colour blindness and grey printing: a white
outline, lesions ringed in blue (a colour that no leaf has), and a tag with the explanation in the inferno scale.
"""

from functools import lru_cache

import cv2
import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from edgekit.records import BACKGROUND, LESION, Array, Box, Findings, Image, Mask, Organ

MIN_SIDE_PX, MAX_SIDE_PX = 800, 2400
"""The picture's long side is brought within these, so that its text is always legible."""

_WHITE, _PALE, _INK, _BLUE = (255, 255, 255), (214, 208, 204), (30, 24, 20), (255, 200, 40)
_LESION_TINT = 0.22
_FRACTION_BITS = 3  # of OpenCV's fixed-point coordinates


def annotate(image: Image, findings: Findings) -> Image:
    """A new picture. `image` is left as it is."""
    height, width = image.shape[:2]
    long_side = min(max(height, width, MIN_SIDE_PX), MAX_SIDE_PX)
    scale = long_side / max(height, width)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    picture = cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    line_px = max(1, round(long_side / 1000))
    for box in findings.too_small:
        left, top, right, bottom = _scaled(box, scale)
        cv2.rectangle(picture, (left, top), (right, bottom), _PALE, 1, cv2.LINE_AA)
    for organ in findings.organs:
        _draw_mask(picture, organ.mask, _scaled(organ.window_xyxy, scale), line_px)

    boxes = [_scaled(organ.box_xyxy, scale) for organ in findings.organs]
    typical_px = float(np.median([max(box[2] - box[0], box[3] - box[1]) for box in boxes])) if boxes else long_side
    text_px = round(np.clip(typical_px / 11, max(11, long_side / 130), long_side / 45))
    taken: list[Box] = []
    for organ, box in zip(findings.organs, boxes, strict=True):
        tag = _tag(f"{organ.severity_pct:.1f}%", organ.label or "", _explanation(organ), text_px)
        _paste(picture, tag, box, taken)
    if not findings.organs:
        why = "too small to measure" if findings.too_small else "nothing found to measure"
        _paste(picture, _tag("Unknown", why, None, text_px), (0, 0, *size), taken)
    return picture


def _scaled(box: Box, scale: float) -> Box:
    left, top, right, bottom = (round(edge * scale) for edge in box)
    return left, top, right, bottom


def _draw_mask(picture: Image, mask: Mask, window: Box, line_px: int) -> None:
    left, top, right, bottom = window
    view = picture[top:bottom, left:right]
    if view.size == 0:
        return
    outline, lesions = (_enlarged(part, view.shape[1], view.shape[0]) for part in (mask != BACKGROUND, mask == LESION))
    tinted = cv2.addWeighted(view, 1 - _LESION_TINT, np.full_like(view, _BLUE), _LESION_TINT, 0)
    np.copyto(view, tinted, where=lesions[..., None] > 0)
    edge = _contours(outline, left, top)
    cv2.polylines(picture, edge, True, _INK, line_px + 2, cv2.LINE_AA, _FRACTION_BITS)
    cv2.polylines(picture, edge, True, _WHITE, line_px, cv2.LINE_AA, _FRACTION_BITS)
    cv2.polylines(picture, _contours(lesions, left, top), True, _BLUE, max(1, line_px - 1), cv2.LINE_AA, _FRACTION_BITS)


def _enlarged(part: Mask, width: int, height: int) -> Mask:
    """Interpolating before the threshold rounds off the steps of the network's coarse pixels."""
    smooth = cv2.resize(part.astype(np.uint8) * np.uint8(255), (width, height), interpolation=cv2.INTER_CUBIC)
    return (smooth > 127).astype(np.uint8)


def _contours(part: Mask, left: int, top: int) -> list[Array]:
    contours, _ = cv2.findContours(part, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE, offset=(left, top))
    lines = []
    for contour in contours:
        reach = min(6, len(contour) // 16)
        smooth = np.mean([np.roll(contour, shift, axis=0) for shift in range(-reach, reach + 1)], axis=0)
        lines.append(np.rint(smooth[:: max(1, reach // 2)] * (1 << _FRACTION_BITS)).astype(np.int32))
    return lines


def _explanation(organ: Organ) -> Image:
    """The heat map inside the organ's silhouette, in the organ's true proportions."""
    side = organ.mask.shape[0]
    # Lifted off black, so that a healthy organ still shows its shape.
    heat = cv2.convertScaleAbs(cv2.resize(organ.explanation, (side, side)), alpha=0.78, beta=56)
    colours = cv2.applyColorMap(heat, cv2.COLORMAP_INFERNO)
    colours[organ.mask == BACKGROUND] = _INK
    left, top, right, bottom = organ.window_xyxy
    longer = max(right - left, bottom - top)
    width, height = max(1, side * (right - left) // longer), max(1, side * (bottom - top) // longer)
    square = np.full((side, side, 3), _INK, np.uint8)
    x, y = (side - width) // 2, (side - height) // 2
    square[y : y + height, x : x + width] = cv2.resize(colours, (width, height), interpolation=cv2.INTER_AREA)
    return square


@lru_cache(maxsize=32)
def _font(size_px: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size_px)


def _tag(headline: str, caption: str, thumbnail: Image | None, text_px: int) -> Image:
    large, small = _font(round(1.3 * text_px)), _font(round(0.9 * text_px))
    pad, height = round(0.3 * text_px), round(2.9 * text_px)
    text_left = 2 * pad if thumbnail is None else height + pad // 2
    width = text_left + round(max(large.getlength(headline), small.getlength(caption))) + 2 * pad
    tag = PIL.Image.new("RGB", (width, height), _INK)  # Pillow does not mind that the channels are blue first
    if thumbnail is not None:
        side = height - 2 * pad
        tag.paste(PIL.Image.fromarray(cv2.resize(thumbnail, (side, side), interpolation=cv2.INTER_AREA)), (pad, pad))
    draw = ImageDraw.Draw(tag)
    draw.text((text_left, height * (0.33 if caption else 0.5)), headline, _WHITE, large, anchor="lm")
    draw.text((text_left, height * 0.73), caption, _PALE, small, anchor="lm")
    return np.asarray(tag)


def _paste(picture: Image, tag: Image, box: Box, taken: list[Box]) -> None:
    """Puts a tag at the edge of its box, wherever it hides least of the tags before it."""
    tag = tag[: picture.shape[0], : picture.shape[1]]
    height, width = tag.shape[:2]
    left, top, right, bottom = box
    places = []
    for x in ((left + right - width) // 2, left, right - width):
        for y in (top - height // 2, bottom - height // 2, (top + bottom - height) // 2):
            x0, y0 = min(max(x, 0), picture.shape[1] - width), min(max(y, 0), picture.shape[0] - height)
            places.append((x0, y0, x0 + width, y0 + height))
    x0, y0, x1, y1 = min(places, key=lambda place: sum(_overlap(place, other) for other in taken))
    taken.append((x0, y0, x1, y1))
    shape = PIL.Image.new("L", (3 * width, 3 * height))  # drawn large and reduced, for smooth corners
    ImageDraw.Draw(shape).rounded_rectangle((0, 0, 3 * width - 1, 3 * height - 1), 3 * height // 6, fill=240)
    opacity = np.asarray(shape.reduce(3))[..., None] / 255
    picture[y0:y1, x0:x1] = tag * opacity + picture[y0:y1, x0:x1] * (1 - opacity)


def _overlap(one: Box, other: Box) -> int:
    across = min(one[2], other[2]) - max(one[0], other[0])
    down = min(one[3], other[3]) - max(one[1], other[1])
    return max(across, 0) * max(down, 0)

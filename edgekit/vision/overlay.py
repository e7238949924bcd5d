"""Findings drawn on their frame.

The marks differ in brightness and shape as well as hue, so they survive colour blindness and grey printing: a white
outline, lesions ringed in blue (a colour that no leaf has), and a tag with the explanation in the inferno scale.
"""

import math
from functools import lru_cache

import cv2
import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from edgekit.records import BACKGROUND, LESION, Array, Box, Findings, Image, Mask, Organ

Point = tuple[int, int]

MIN_SIDE_PX, MAX_SIDE_PX = 800, 2400
"""The picture's long side is brought within these, so that its text is always legible."""

_WHITE, _PALE, _INK, _BLUE = (255, 255, 255), (214, 208, 204), (30, 24, 20), (255, 200, 40)
_COST_OF_HIDING_A_TAG, _COST_OF_REACH = 20, 0.6  # against 1 for hiding an organ
_FRACTION_BITS = 3  # of OpenCV's fixed-point coordinates


def annotate(image: Image, findings: Findings) -> Image:
    """A new picture. `image` is left as it is."""
    height, width = image.shape[:2]
    long_side = min(max(height, width, MIN_SIDE_PX), MAX_SIDE_PX)
    scale = long_side / max(height, width)
    size = max(1, round(width * scale)), max(1, round(height * scale))
    picture = cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    line_px = max(1, round(long_side / 1000))
    for declined in findings.declined:
        left, top, right, bottom = _scaled(declined.box_xyxy, scale)
        cv2.rectangle(picture, (left, top), (right, bottom), _PALE, 1, cv2.LINE_AA)
    # What a tag should not hide: organs, and above all other tags.
    occupied = np.zeros(picture.shape[:2], np.uint8)
    anchors = [_draw_organ(picture, occupied, organ, scale, line_px) for organ in findings.organs]

    sides_px = [_long_side(organ.box_xyxy) * scale for organ in findings.organs]
    typical_px = float(np.median(sides_px)) if sides_px else long_side
    text_px = round(np.clip(typical_px / 12, max(11, long_side / 130), long_side / 45))
    placed = []
    for organ, anchor, side_px in zip(findings.organs, anchors, sides_px, strict=True):
        figure = f"{organ.severity_pct:.1f}"
        headline = f"index {figure}" if organ.severity_method == "explanation" else f"{figure}%"
        tag = _tag(headline, organ.label or "", _explanation(organ), text_px)
        tag = tag[: size[1], : size[0]]
        left, top = _claim_place(occupied, tag, anchor, side_px)
        _draw_pointer(picture, anchor, (left + tag.shape[1] // 2, top + tag.shape[0] // 2), line_px)
        placed.append((tag, left, top))
    if not findings.organs:
        why = findings.declined[0].reason.replace("_", " ") if findings.declined else "nothing found to measure"
        placed.append((_tag("Unknown", why, None, text_px), min(text_px, size[0] - 1), min(text_px, size[1] - 1)))
    for tag, left, top in placed:
        _paste(picture, tag, left, top)
    return picture


def _long_side(box: Box) -> int:
    return max(box[2] - box[0], box[3] - box[1])


def _scaled(box: Box, scale: float) -> Box:
    left, top, right, bottom = (round(edge * scale) for edge in box)
    return left, top, right, bottom


def _draw_organ(picture: Image, occupied: Mask, organ: Organ, scale: float, line_px: int) -> Point:
    """Draws the outline and the lesions, and returns a point deep inside the organ."""
    left, top, right, bottom = _scaled(organ.window_xyxy, scale)
    window = occupied[top:bottom, left:right]
    if window.size == 0:
        return left, top
    height, width = window.shape
    tissue, lesions = (_enlarged(part, width, height) for part in (organ.mask != BACKGROUND, organ.mask == LESION))
    window |= tissue
    outline, rings = _contours(tissue, left, top), _contours(lesions, left, top)
    # The dark edge lets the outline show on white paper too.
    for lines, colour, thickness in ((outline, _INK, line_px + 2), (outline, _WHITE, line_px), (rings, _BLUE, line_px)):
        cv2.polylines(picture, lines, True, colour, thickness, cv2.LINE_AA, _FRACTION_BITS)
    x, y = cv2.minMaxLoc(cv2.distanceTransform(np.pad(tissue, 1), cv2.DIST_L2, 3))[3]
    return left + x - 1, top + y - 1


def _enlarged(part: Mask, width: int, height: int) -> Mask:
    """Interpolating before the threshold rounds off the steps of the network's coarse pixels."""
    smooth = cv2.resize(part.astype(np.uint8) * np.uint8(255), (width, height), interpolation=cv2.INTER_CUBIC)
    return (smooth > 127).astype(np.uint8)


def _contours(part: Mask, left: int, top: int) -> list[Array]:
    contours, _ = cv2.findContours(part, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE, offset=(left, top))
    lines = []
    for contour in contours:
        reach = min(6, len(contour) // 16)
        neighbours = np.arange(0, len(contour), max(1, reach // 2))[:, None] + np.arange(-reach, reach + 1)
        smooth = contour[neighbours % len(contour)].mean(axis=1)
        lines.append(np.rint(smooth * (1 << _FRACTION_BITS)).astype(np.int32))
    return lines


def _explanation(organ: Organ) -> Image:
    """The heat map inside the organ's silhouette, in the organ's true proportions."""
    side = organ.mask.shape[0]
    # Lifted off black, so that a healthy organ still shows its shape.
    heat = cv2.convertScaleAbs(cv2.resize(organ.explanation, (side, side)), alpha=0.78, beta=56)
    colours = cv2.applyColorMap(heat, cv2.COLORMAP_INFERNO)
    colours[organ.mask == BACKGROUND] = _INK
    left, top, right, bottom = organ.window_xyxy
    longer = _long_side(organ.window_xyxy)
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


def _claim_place(occupied: Mask, tag: Image, anchor: Point, organ_px: float) -> Point:
    """The top left corner of the spot near an organ where its tag hides least."""
    height, width = tag.shape[:2]
    margin = height // 8

    def around(left: int, top: int) -> Mask:
        return occupied[max(top - margin, 0) : top + height + margin, max(left - margin, 0) : left + width + margin]

    costs: dict[Point, float] = {}
    for reach in (0.3, 0.45, 0.6, 0.8, 1.0):
        for angle in np.linspace(0, math.tau, 16, endpoint=False).tolist():
            left = round(anchor[0] + math.sin(angle) * (reach * organ_px + width / 4) - width / 2)
            top = round(anchor[1] - math.cos(angle) * (reach * organ_px + height / 4) - height / 2)
            place = min(max(left, 0), occupied.shape[1] - width), min(max(top, 0), occupied.shape[0] - height)
            costs.setdefault(place, cv2.mean(around(*place))[0] + _COST_OF_REACH * reach)
    best = min(costs, key=costs.__getitem__)
    around(*best)[:] = _COST_OF_HIDING_A_TAG
    return best


def _draw_pointer(picture: Image, anchor: Point, end: Point, line_px: int) -> None:
    cv2.line(picture, anchor, end, _INK, line_px, cv2.LINE_AA)
    cv2.circle(picture, anchor, 2 * line_px + 2, _INK, cv2.FILLED, cv2.LINE_AA)
    cv2.circle(picture, anchor, line_px + 1, _WHITE, cv2.FILLED, cv2.LINE_AA)


def _paste(picture: Image, tag: Image, left: int, top: int) -> None:
    view = picture[top : top + tag.shape[0], left : left + tag.shape[1]]
    height, width = view.shape[:2]
    shape = PIL.Image.new("L", (3 * width, 3 * height))  # drawn large and reduced, for smooth corners
    ImageDraw.Draw(shape).rounded_rectangle((0, 0, 3 * width - 1, 3 * height - 1), height // 2, fill=255)
    opacity = np.asarray(shape.reduce(3), np.float32) / 255
    view[:] = cv2.blendLinear(tag[:height, :width], view, opacity, 1 - opacity)

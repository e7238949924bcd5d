"""Pixels: decoding, crops, masks, explanations and overlays."""

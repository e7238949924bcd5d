"""Labelled images on disk, and their splits."""

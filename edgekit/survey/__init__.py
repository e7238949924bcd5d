"""The GeoPackage that holds a scouting result. Read one with `Survey`."""

from edgekit.survey.reader import Survey

__all__ = ["Survey"]
